from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.special import ndtri

from .. import _log
from .._adapter import nuisance
from .._adapter.columns import text
from .._adapter.measured import Measured
from .._adapter.question import Question
from .._core.assess.findings import Findings
from .._core.assess.slopes import slopes
from .._core.compute.arrays import Array
from .._core.design.units import MIN_CLONES, Units
from .._core.embed.evidence import SIGNIFICANT
from .._core.predict.association import MIN_WITNESSES, Association, adjusted_by_side
from .._core.predict.target import Target
from .._docs import shared_docs
from .._io.gene_sets import GeneSets
from .._store.stored import Stored
from ._shared import features, replicates
from ._shared.notes import SIZE_ALONE, column_notes

GENE_CELLS = 12_000  # A correlation of 0.06 is then plain, and the time stays in seconds.
FEWEST_CELLS = 2  # of a clone that has them. For the same cells, more clones give more power.
UNEVEN_GENES = 0.4  # of the leading ones. Among many, one or two rest on one replicate by chance.
LEADING_GENES = 10  # of each fate, in which the replicates should agree. They are the ones that get reported.


@shared_docs
def fate_markers(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    covariates: str | Sequence[str] | None = None,
    gene_sets: GeneSets | None = None,
    modality: str | AnnData | None = None,
    layer: str | None = None,
    key: str = "cell2state",
) -> pd.DataFrame:
    """Find the early genes that go with what the clones were seen to become. Nothing is written.

    Each clone's mean early expression is tested against its outcome, so the p-values are evidence of a link to fate.
    Replicate, source time, the number of detected genes and the covariates are taken out. It needs no vertices.
    With subjects, a gene must also hold from one subject to the next, by a t-test over them.
    Of more than 12,000 barcoded source cells, about that many are used. Large clones lose cells before
    clones are left out. Survivors and clones with a rare outcome are preferred, and weights undo that.

    Parameters
    ----------
    {adata}
    {outcome}
    covariates
        Columns of ``obs`` to take out, besides those of the fit. The source cells' values are read.
    {features}
    {key}

    Returns
    -------
    A row for each ``group`` (a fate, or the outcome) and gene. In each group the genes that go with it come first.

    ``names``, ``scores``
        The gene, and a z-score that is positive if clones that express it have more of the outcome.
    ``logfoldchanges``
        log2 of the early expression in clones that make only this fate against those that never do, or in those
        that survive against those that vanish. For other numbers, and with ``control``, in clones one standard
        deviation above the mean against those one below.
    ``difference``
        For a ``modality`` that is taken as it is: the same contrast in its own units. It has no fold change.
    ``correlation``
        Between the clones' expression and their outcome.
    ``pvals``, ``pvals_adj``
        Two-sided, and adjusted by Benjamini–Hochberg within the group, for higher and lower genes apart.
    ``n_clones``, ``n_subjects``, ``note``
        The clones in the test, their subjects if those are counted, and why values are missing or set aside.
    ``condition``, ``control``
        The arms, where they were given.

    Examples
    --------
    >>> table = c2s.tl.fate_markers(adata, "cell_type")
    >>> table.query("group == 'B'")["names"].iloc[0].startswith("primedB")
    True
    """
    fit = Stored(adata, key)
    whole = fit.target(Question(outcome, categories, condition, control), fit.adjusted(nuisance.names_of(covariates)))
    values = features.read(adata, gene_sets, modality, layer)
    target, _ = _measured(whole, values).sample(
        GENE_CELLS, np.random.default_rng(fit.params["rng"]), FEWEST_CELLS, purpose="for the genes"
    )
    X, depth = _clone_means(values, target.units)
    names = values.names
    _log.info(f"fate markers from the {values.matrix.scale} in {values.matrix.name}: {replicates.counted(target)}")
    tested = target.with_units(lambda units: units.with_covariates(depth))
    findings = Findings.of(tested, X)
    found = findings.association
    scores, pvalues = _by_subject(findings, X, tested) if target.units.by_subject else (found.scores, findings.pvalues)
    replicates.warn_if_alone(target.units, "genes")

    is_seen = np.bincount(X.indices, minlength=X.shape[1]) >= MIN_WITNESSES
    gene_notes = np.where(is_seen, "", f"detected in fewer than {MIN_WITNESSES} clones").astype(object)
    changes = _changes(found, target, X, is_logged=values.is_logged)
    tables, leading = [], np.zeros(scores.shape, bool)
    counts = {"n_clones": X.shape[0]} | replicates.count_columns(target.units)
    for i, (group, group_note) in enumerate(zip(target.columns, column_notes(target), strict=True)):
        notes = np.full(len(names), group_note, object) if group_note else gene_notes.copy()
        notes[(notes == "") & np.isnan(found.scores[i])] = features.FIXED
        numbers = {"scores": scores, **changes, "correlation": found.correlations}
        table = pd.DataFrame({name: each[i] for name, each in (numbers | {"pvals": pvalues}).items()})
        table[notes != ""] = np.nan
        table["pvals_adj"] = adjusted_by_side(table["pvals"].to_numpy(), found.scores[i] > 0)
        would_pass = adjusted_by_side(findings.unconfirmed[i], found.scores[i] > 0) < SIGNIFICANT
        notes[(notes == "") & would_pass & (findings.pvalues[i] >= SIGNIFICANT)] = SIZE_ALONE
        best = table["pvals"][table["pvals_adj"] < SIGNIFICANT].nsmallest(LEADING_GENES)
        leading[i, best.index] = True
        if target.units.lacks_subjects:
            table[["pvals", "pvals_adj"]] = np.nan
            notes[notes == ""] = replicates.ALONE
        table = table.assign(**counts, note=notes)
        table.insert(0, "names", names)
        table.insert(0, "group", group)
        evidence = np.sign(table["scores"]) * np.log(table["pvals"].clip(1e-300))
        tables.append(table.iloc[np.lexsort((-table["scores"], evidence))])
    replicates.warn_if_uneven(fit, tested, X, leading, share=UNEVEN_GENES)
    table = pd.concat(tables, ignore_index=True)
    arms = {name: text(arm) for name, arm in (("condition", condition), ("control", control)) if arm is not None}
    return table.assign(group=pd.Categorical(table["group"], target.columns), **arms)


def _by_subject(findings: Findings, X: sp.csr_array, target: Target) -> tuple[Array, Array]:
    """Scores and p-values: the weaker of those by subject and by clone."""
    found = findings.association
    by_subject = slopes(target.on_working_scale().linearised(), X)
    pvalues = np.where(by_subject.value * found.scores > 0, by_subject.pvalues(), 1)
    sizes = np.minimum(np.abs(found.scores), -ndtri(pvalues / 2))
    return np.sign(found.scores) * sizes, np.maximum(pvalues, findings.pvalues)


def _measured(target: Target, values: Measured) -> Target:
    """With only the early cells that have values."""
    cells = values.has(target.units.rows)
    if cells.all():
        return target
    clones = np.bincount(target.units.clone, cells) > 0
    if (n_left := np.sum(clones & target.observed.is_known)) < MIN_CLONES:
        raise ValueError(
            f"{values.matrix.name} has source cells of only {n_left} clones with the outcome, and this takes at least "
            f"{MIN_CLONES}. It must be measured in the early cells."
        )
    kept = np.flatnonzero(cells[clones[target.units.clone]])
    return target.select(clones).thinned(kept).refitted().balanced()


def _clone_means(values: Measured, units: Units) -> tuple[sp.csr_array, Array]:
    """Clones x features of mean values, and each clone's mean log number of detected genes."""
    detected = np.zeros((len(units.rows), 2))
    cells, blocks = zip(*values.chunks(units.rows, detected), strict=True)
    averaging = units.averaging[:, np.concatenate(cells)]
    return averaging @ sp.vstack(blocks, format="csr"), units.clone_means(np.log1p(detected))


def _changes(found: Association, target: Target, X: sp.csr_array, *, is_logged: bool) -> dict[str, Array]:
    """Outcomes x genes, from mean logs as in scanpy. The line stops at each gene's largest mean in a clone."""
    observed = target.working
    if target.family.is_probability:
        below = (observed.shares @ observed.values)[:, None]
        above = 1 - below
    else:
        below = above = np.sqrt(observed.shares @ np.square(observed.residuals))[:, None]
    if not is_logged:
        return {"logfoldchanges": np.full(found.slopes.shape, np.nan), "difference": found.slopes * (above + below)}
    largest = X.max(axis=0).toarray().ravel()
    floor = 0.01 * found.means + 1e-30  # A gene that one side lacks gets a large, finite fold change.
    high, low = ((found.means + found.slopes * step).clip(floor, largest + 1e-30) for step in (above, -below))
    return {"logfoldchanges": np.log2(np.expm1(high) / np.expm1(low))}
