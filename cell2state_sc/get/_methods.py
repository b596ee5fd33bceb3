from collections.abc import Iterable
from importlib.metadata import version

import numpy as np
from anndata import AnnData

from .._adapter.bulk import Bulk
from .._adapter.columns import as_list
from .._adapter.empty_arms import in_words
from .._adapter.question import Question
from .._core.design.reads import LARGEST_SHARE, STRAY_READS, STRAY_SHARE
from .._core.design.units import N_FOLDS
from .._core.embed.heldout import Test
from .._docs import shared_docs
from .._store import format
from .._store.stored import Stored

PAPER = "Cell2State: Learning Cell State Representations From Barcoded Single-Cell Gene-Expression Transitions"
FDR = "Benjamini and Hochberg (1995)"
FEATURES = {"nystroem": "Nyström", "fourier": "Fourier", "exact": "exact kernel"}
TUNED = {"gamma": "width", "ridge": "penalty"}
DEFINED = {"survival": "whether any late cell of it was sampled", "growth": "its number of sampled late cells"}
DEFINED_IN_BULK = {"survival": "whether it was found there", "growth": "its amount"}
MARKER_TESTS = {
    "deseq2": "DESeq2 (Love et al. 2014), as implemented in PyDESeq2 (Muzellec et al. 2023), on pseudobulks of {units}",
    "wilcoxon": "a Wilcoxon rank-sum test with {units} as the units",
}


@shared_docs
def methods(adata: AnnData, *, key: str = "cell2state") -> str:
    """A paragraph for a methods section, true of this fit: version, counts, choices, tests and what to cite.

    It covers the fit, its predictions, markers and pathways, and the tests of states and genes that
    :func:`~cell2state_sc.pl.overview` shows. Add other tools that only return a table yourself, with your
    preprocessing. :doc:`/references` has the full citations.

    Parameters
    ----------
    adata
        Cells with a fit. Counts are of the cells it holds now, so call this before subsetting.
    {key}

    Returns
    -------
    The paragraph, as plain text.

    Examples
    --------
    >>> "held out" in c2s.get.methods(adata)
    True
    """
    fit = Stored(adata, key)
    made_by, current = fit.record.version, version("cell2state_sc")
    versions = made_by if made_by == current else f"{made_by} for the fit, and {current} afterwards"
    opening = (
        f'We analysed lineage barcodes with cell2state_sc (version {versions}), which builds on "{PAPER}" (anonymous).'
    )
    parts = (_data, _nuisance, _units, _method, _evidence, _vertices, _predictions, _overview, _markers)
    return " ".join([opening, *(sentence for part in parts for sentence in part(fit))])


def _joined(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _result(test: Test) -> str:
    if np.isnan(test.pvalue):
        return f"R² = {test.r2:.2g}, with no p-value"
    pvalue = f"p = {test.pvalue:.2g}" if test.pvalue > 1e-300 else "p < 1e-300"
    return f"R² = {test.r2:.2g}, {pvalue}"


def _held_out(test: Test) -> str:
    if test.units == "subjects":
        return f"{test.n_subjects:,} held-out subjects with {test.n_clones:,} clones"
    return f"{test.n_clones:,} held-out clones" + f" of only {test.n_subjects:,} subjects" * bool(test.n_subjects)


def _data(fit: Stored) -> Iterable[str]:
    params = fit.params
    source, target = (", ".join(params[name]) for name in ("source", "target"))
    times = f"early ({params['time_key']} {source}) and late ({params['time_key']} {target}) cells"
    if params["bulk_key"]:
        yield from _bulk(fit)
    elif fit.has_clones:
        futures, n_linked = fit.futures, fit.linked.units.n_clones  # It refuses cells of one time.
        yield (
            f"The {times} were linked by {n_linked:,} clones with {len(futures.ancestors):,} early and "
            f"{len(futures.late.rows):,} late cells; {(~futures.linked).sum():,} more clones had no late cell."
        )
    else:
        yield f"We projected {fit.adata.n_obs:,} cells onto a reference of {times}, fitted as follows."
    if (arms := fit.record.arms) and len(arms.names) > 1:
        design_text = "Each clone was followed in" if arms.paired else "Each clone belonged to one of"
        yield f"{design_text} the arms {_joined(arms.names)}, which were fitted together."
    if not fit.has_clones or fit.futures.cells is None:
        return
    futures, unseen = fit.futures, fit.as_sampled.unseen
    for places, how in ((futures.exposed, "counted as vanished"), (~futures.exposed, "were left out there")):
        if empty := in_words(unseen & places, futures, fit.clones):
            yield f"Where a replicate had no descendant ({empty}), its clones {how}."
    if futures.late.time is not None:
        yield "Late cells were compared within their time."
    if (fewest := futures.fewest_cells) > 1:
        yield f"Small clones had been filtered out, so survival and growth used clones of {fewest} or more early cells."


def _bulk(fit: Stored) -> Iterable[str]:
    params = fit.params
    times = f" ({params['time_key']} {', '.join(params['source'])})" if params["time_key"] else ""
    if not fit.has_clones:
        yield f"We projected {fit.adata.n_obs:,} cells onto a reference of early cells{times} with bulk barcode counts."
        return
    futures, sheet = fit.futures, Bulk.read(fit.adata, params["bulk_key"]).sheet
    yield (
        f"The barcodes of {futures.exposed.any(1).sum():,} clones with {len(futures.units.rows):,} early cells{times} "
        f"were later counted in bulk, in {len(sheet.columns):,} sample{'s' * (len(sheet.columns) > 1)}, where "
        f"{futures.linked.sum():,} of them were found."
    )
    if any("+" in name for name in sheet.columns):
        yield "Libraries of one sample were added up."
    if not sheet.normalize:
        yield "The counts were taken as comparable between samples, and averaged over those of an arm."
        return
    yield (
        f"{sheet.unit.capitalize()} were divided by each sample's total, with its two largest barcodes capped at "
        f"{LARGEST_SHARE:.0%}, and the samples of an arm were averaged with weights that rise with their depth."
    )
    if sheet.unit == "reads":
        few_reads = f" and {STRAY_READS} reads per sample" * sheet.is_counted
        yield f"To survive, a clone needed {STRAY_SHARE:.0%} of the average clone's reads{few_reads}."


def _nuisance(fit: Stored) -> Iterable[str]:
    params = fit.params
    removed = [] if params["covariates"] is None else list(params["covariates"])
    if len(params["source"]) > 1 and fit.record.version != "0.1.0":
        removed.insert(0, "the source time")
    if params["replicate_key"]:
        removed.insert(0, f"the replicates in {params['replicate_key']!r}")
    if removed:
        yield f"The held-out test allowed for {_joined(removed)}."


def _units(fit: Stored) -> Iterable[str]:
    params, test = fit.params, fit.evidence.test
    if test.units == "subjects":
        n_linked = fit.evidence.tests.get("fit:state", test).n_subjects
        linked = f", {n_linked:,} of them with descendants" * (n_linked < test.n_subjects)
        yield (
            f"The independent units were the {test.n_subjects:,} subjects in {params['subject_key']!r}{linked}: "
            "tests and intervals counted them"
            + ("." if fit.flavor.in_sample else ", and none weighed more than the median one.")
        )
    elif test.n_subjects:
        yield (
            f"The subjects in {params['subject_key']!r} were too few for a test, so the estimates count clones and "
            "hold for these subjects alone."
        )
    elif params["replicate_key"]:
        yield "Clones were the independent units of the fit, so its tests hold for these replicates alone."
    else:
        yield "Clones were the independent units" + " of the fit" * bool(fit.has_clones and fit.futures.samples) + "."
    if fit.has_clones and fit.record.arms and not fit.record.arms.paired:
        yield _units_of_arms(fit, fit.record.arms.names)
    if fit.has_clones:
        yield _samples(fit)


def _samples(fit: Stored) -> str:
    samples, arms = fit.futures.samples, fit.record.arms
    if samples is None:
        where = _joined(["arm"] * bool(arms) + ["replicate"] * bool(fit.params["replicate_key"]) or ["experiment"])
        return f"The late {'counts' if fit.params['bulk_key'] else 'cells'} of each {where} were taken as one sample."
    sizes = np.bincount(samples.arm[samples.sizes.any(0)], minlength=fit.futures.n_arms)
    names = [f" in {name}" for name in arms.names] if arms else [""]
    column = f" in {fit.params['sample_key']!r}" * bool(fit.params["sample_key"])
    counts = _joined(f"{n:,}{name}" for n, name in zip(sizes, names, strict=True))
    return (
        f"Clones were split over samples{column} ({counts}). "
        "Tests of states, genes and predictions added the variance between the samples of an arm, by a jackknife with "
        "Satterthwaite's degrees of freedom. Each R², and the fit's own test, holds for these samples alone."
    )


def _units_of_arms(fit: Stored, arms: list[str]) -> str:
    """For arms that have source cells of their own."""
    units, params = fit.futures.units, fit.params
    counted = fit.clones.counted(units, fit.futures.exposed.max(1), compares_arms=True)
    if counted is None:
        return "Comparisons of arms counted clones, and hold for these samples alone."
    column = params["subject_key" if counted is fit.clones.subjects else "replicate_key"]
    units, own_arm = units.with_subjects(counted.codes), np.asarray(units.arm)
    sizes = _joined(f"{units.count_subjects(np.equal(own_arm, i)):,} in {arm}" for i, arm in enumerate(arms))
    return f"Comparisons of arms counted the subjects in {column!r} ({sizes}), and were tested if each arm had two."


def _method(fit: Stored) -> Iterable[str]:
    params = fit.params
    width = len(fit.model.map.center)
    state = _joined(as_list(params["use_rep"]))
    start = f"Cells were embedded from {width:,} dimensions of {state} into {params['n_comps']}"
    kernel = f"{params['n_features']:,} {FEATURES[params['features']]} features"
    if fit.flavor.in_sample:
        ridges = ", ".join(f"{ridge:g}" for ridge in params["ridge"])
        yield (
            f"{start} by that paper's Algorithm 1 ({kernel}, {params['n_basis']:,} components, gamma "
            f"{params['gamma']:.3g}, ridges {ridges}, seed {params['rng']}), whose embedding is in-sample."
        )
        return
    tuned = _joined(["metric", *(word for name, word in TUNED.items() if name not in fit.record.given)])
    given = "".join(f", {name} fixed at {params[name]}" for name in TUNED if name in fit.record.given)
    future = "the state and number of each clone's late cells"
    future = "each clone's counts and their shares over the arms" if params["bulk_key"] else future
    yield (
        f"{start} by kernel ridge regression of {future} on its early cells "
        f"({kernel}{given}, seed {params['rng']}). The kernel's {tuned} came from leaving out clones, and each "
        f"barcoded early cell was embedded by maps that had not seen its {fit.evidence.test.units[:-1]}."
    )
    if fit.has_clones and fit.evidence.test.n_clones < fit.futures.exposed.max(1).sum():
        yield f"The fit learned from a random {fit.evidence.test.n_clones:,} of the clones."


def _evidence(fit: Stored) -> Iterable[str]:
    tests, test = fit.evidence.tests, fit.evidence.test
    n_folds = min(N_FOLDS, test.n_subjects) if test.units == "subjects" else N_FOLDS
    parts = [
        f"{name} alone: {_result(tests[row])}"
        for row, name in (("fit:state", "shares" if fit.params["bulk_key"] else "state"), ("fit:growth", "number"))
        if row in tests
    ]
    details = f" ({'; '.join(parts)})" if parts else ""
    yield (
        f"With {test.units} held out in {n_folds} folds, a one-sided test over {test.units} of whether early state "
        f"predicts the future gave {_result(test)}{details}."
    )


def _vertices(fit: Stored) -> Iterable[str]:
    names = fit.vertex_names
    if not names:
        yield f"No meta-states were named, as {fit.record.vertex_weakness}."
        return
    lens = fit.record.lens
    is_supported = (
        len(names) == lens.n_vertices
        if lens
        else fit.evidence.n_firm <= len(names) <= max(fit.evidence.n_vertices, fit.evidence.n_firm)
    )
    how = f"as many as the held-out {fit.evidence.test.units} supported" if is_supported else "a number that we set"
    shape = f"predicted {lens.outcome}" if lens else "simplex"
    yield f"We took {len(names)} meta-states ({_joined(names)}), {how}, as the corners of the early cells' {shape}."


def _predictions(fit: Stored) -> Iterable[str]:
    predictions = fit.record.predictions.values()
    by_method: dict[str, list[str]] = {}
    for prediction in predictions:
        condition = f" in {prediction.condition}" if prediction.condition else ""
        control = f" against {prediction.control}" if prediction.control else ""
        how = "a linear read-out of the embedding"
        if prediction.predictor.geometry is not None:
            how = "a mix of ridge regressions on the embedding, the representation and a distance kernel"
        test = f" ({_held_out(prediction.test)}: {_result(prediction.test)})" if prediction.test else ""
        fates = f" (among {_joined(prediction.categories)})" if prediction.categories else ""
        by_method.setdefault(how, []).append(f"{prediction.outcome}{fates}{condition}{control}{test}")
    for how, outcomes in by_method.items():
        yield f"We predicted {_joined(outcomes)} by {how}."

    of_clones = [each for each in predictions if Question(each.outcome).is_of_clones(fit.adata)]
    for outcome in dict.fromkeys(each.outcome for each in of_clones):
        is_compared = any(each.control for each in of_clones if each.outcome == outcome)
        scale = "Arms were compared by the log ratio of their amounts" if is_compared else "Clone size was allowed for"
        hazards = ", which the hazards of being sampled again had to confirm" * (is_compared and outcome == "survival")
        defined = DEFINED_IN_BULK if fit.params["bulk_key"] else DEFINED
        yield f"A clone's {outcome} was {defined[outcome]}. {scale}{hazards}."


def _overview(fit: Stored) -> Iterable[str]:
    """The tests of `tl.vertex_fates` and `tl.fate_markers`."""
    if not fit.has_clones:
        return
    tested = ["each meta-state's share of a clone's early cells"] * bool(fit.vertex_names)
    tested += ["a clone's mean early log expression of each gene (beside detected genes)"] * bool(fit.adata.n_vars)
    if not tested:
        return
    within = " within replicates" * bool(fit.params["replicate_key"])
    units = "subjects (with Bell and McCaffrey's correction)" if fit.params["subject_key"] else "clones"
    yield (
        f"Observed outcomes were regressed on {' and on '.join(tested)}{within}, in a quasi-likelihood model. "
        "Two-sided score tests took the larger of the model's variance, with a skewed tail, and the sandwich variance "
        f"over {units}, and 95% intervals came from inverting them. Where the data allowed two readings, the interval "
        f"spans both. The false discovery rate was controlled as by {FDR}, over all meta-states and outcomes together, "
        "and for genes within each outcome and direction."
    )


def _markers(fit: Stored) -> Iterable[str]:
    if fit.has_result("markers"):
        params = format.marker_params(fit.result("markers", "vertex_markers"))
        test = MARKER_TESTS[params["method"]].format(units=params.get("units", "clones" if fit.has_clones else "cells"))
        yield (
            f"Markers of each meta-state against the other early cells came from {test}, for "
            f"genes expressed in at least {100 * params['min_pct']:g}% of cells with a log2 fold change of at least "
            f"{params['min_logfc']:g}. The false discovery rate was controlled as by {FDR}, within each meta-state "
            "and direction."
        )
        if params["method"] == "deseq2":
            yield "Size factors were the pseudobulks' total counts over the genes that did not clearly differ."
    if fit.has_result("pathways"):
        yield "Gene sets were tested for over-representation among the markers by the hypergeometric test."
        yield "Their false discovery rate was controlled within each meta-state."
