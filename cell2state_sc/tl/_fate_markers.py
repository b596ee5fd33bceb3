from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter import nuisance
from .._adapter.columns import text
from .._adapter.measured import Measured
from .._adapter.question import Question
from .._core.assess.fold_changes import describe
from .._core.compute.arrays import Array
from .._core.design.units import MIN_CLONES, Units
from .._core.infer.estimate import MIN_TESTED, SIGNIFICANT, Estimate
from .._core.infer.model import FEW_FEATURES
from .._core.infer.multiple import adjusted_by_side
from .._core.infer.score import GIVEN, GROUPS
from .._core.predict.target import Target
from .._docs import shared_docs
from .._io.gene_sets import GeneSets
from .._store.stored import Stored
from ._shared import features, replicates
from ._shared.notes import column_notes, concluded

GENE_CELLS = 12_000  # A correlation of 0.06 is then plain, and the time stays in seconds.
MAX_SOLVED = 100  # findings, at up to a tenth of a second each. For smaller effects the first step is near.
FEWEST_CELLS = 2  # of a clone that has them. For the same cells, more clones give more power.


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
    The model is that of :func:`~cell2state_sc.tl.vertex_fates`, with genes in place of groups. See :doc:`/maths`.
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
        For a ``modality`` that is taken as it is, or sets with negative weights: the same contrast in its own units.
        They have no fold change.
    ``correlation``
        Between the clones' expression and their outcome.
    ``effect``, ``low``, ``high``
        The change in the outcome for one unit of log expression, and its 95% interval. It is a difference or, for
        growth and for survival with ``control``, a natural log ratio. Of more than 24 features, log ratios are
        exact for the findings, or for the 100 largest of them. The others are a first approximation.
    ``pvals``, ``pvals_adj``
        Two-sided, below 0.05 exactly where the interval excludes zero, and adjusted by Benjamini–Hochberg within
        the group, for higher and lower genes apart.
    ``n_clones``, ``n_subjects``, ``note``
        The clones in the test, their subjects if those are counted, and why values are missing or in doubt.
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
    tested = replace(target, models=tuple(model.with_depth(depth) for model in target.models))
    replicates.warn_if_alone(target.units, "genes")

    is_seen = np.diff(X.indptr) >= MIN_TESTED
    of_columns = column_notes(target)[:, None]
    notes = np.where((of_columns == "") & ~is_seen, f"detected in fewer than {MIN_TESTED} clones", of_columns)
    if len(names) <= FEW_FEATURES:
        are_groups = bool(np.isin(values.matrix.head.data, (0, 1)).all())
        readings = tested.readings(X, solved=True, are_groups=are_groups, features=GROUPS if are_groups else GIVEN)
    else:
        readings = _of_many(tested, X, is_seen)
    found, notes = concluded(tested, readings, notes, features.FIXED)
    described = {"scores": Estimate.spanning(readings).z} | describe(
        target, X, depth, is_logged=values.has_fold_changes
    )
    numbers = {name: np.where(np.isnan(found.effect), np.nan, each) for name, each in described.items()}
    numbers |= {"effect": found.effect, "low": found.low, "high": found.high, "pvals": found.pvalue}

    counts = {"n_clones": X.shape[0]} | replicates.count_columns(target.units)
    tables = []
    for i, group in enumerate(target.columns):
        table = pd.DataFrame({"group": group, "names": names} | {name: each[i] for name, each in numbers.items()})
        table["pvals_adj"] = adjusted_by_side(table["pvals"].to_numpy(), found.effect[i] > 0)
        table = table.assign(**counts, note=notes[i])
        tables.append(table.iloc[np.lexsort((-table["correlation"], -table["scores"]))])
    table = pd.concat(tables, ignore_index=True)
    arms = {name: text(arm) for name, arm in (("condition", condition), ("control", control)) if arm is not None}
    return table.assign(group=pd.Categorical(table["group"], target.columns), **arms)


def _of_many(target: Target, X: sp.csc_array, is_seen: Array) -> list[Estimate]:
    """One step from the null fit serves all features. Log ratios that are findings are then solved exactly."""
    features = target.pooled(X[:, is_seen]) if is_seen.any() else GIVEN
    readings = target.readings(X, solved=False, features=features)
    if all(model.link is None for model in target.models):
        return readings
    first = Estimate.spanning(readings).withheld(~is_seen)  # Counts have one column.
    findings = np.flatnonzero(adjusted_by_side(first.pvalue[0], first.effect[0] > 0) < SIGNIFICANT)
    if not len(findings):
        return readings
    sizes = np.abs(first.effect[0, findings]) * X[:, findings].max(0).toarray().ravel()  # over each one's range
    findings = findings[np.argsort(-sizes)[:MAX_SOLVED]]
    stacked = [reading.stacked for reading in readings]
    for own, solved in zip(stacked, target.readings(X[:, findings], solved=True, features=features), strict=True):
        own[..., findings] = solved.stacked
    return [Estimate(*own) for own in stacked]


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


def _clone_means(values: Measured, units: Units) -> tuple[sp.csc_array, Array]:
    """Clones x features of mean values, and each clone's mean log number of detected genes."""
    detected = np.zeros((len(units.rows), 2))
    cells, blocks = zip(*values.chunks(units.rows, detected), strict=True)
    averaging = units.averaging[:, np.concatenate(cells)].tocsr()
    return sp.csc_array(averaging @ sp.vstack(blocks, format="csr")), units.clone_means(np.log1p(detected))
