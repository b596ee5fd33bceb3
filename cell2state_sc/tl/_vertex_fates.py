from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._adapter.columns import Labels, as_list, only_clones, text
from .._adapter.question import Question
from .._core.compute.arrays import Array
from .._core.learn.heldout import MUTUAL
from .._core.model.target import Target
from .._core.stats.association import MIN_WITNESSES, adjusted, associate
from .._core.stats.grouping import shares
from .._core.stats.intervals import group_intervals
from .._docs import shared_docs
from .._store.colors import vertex_palette
from .._store.stored import Stored
from ._shared.groupings import of_column
from ._shared.notes import column_notes
from ._shared.provenance import makers

IN_SAMPLE = "these groups come from flavor='paper', which saw the descendants"


@shared_docs
def vertex_fates(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None,
    control: str | None = None,
    groupby: str | None = None,
    key: str = "cell2state",
) -> pd.DataFrame:
    """What the clones of each vertex were seen to become, with intervals and a test. Nothing is written.

    Each clone counts once, split among the groups of its source cells. A cell's vertex comes from maps that never saw
    its clone, and the test allows for the clones' having placed each other.

    Parameters
    ----------
    {adata}
    {outcome}
        ``condition`` may list several arms here.
    groupby
        A column of ``obs`` that groups the source cells in place of the vertices.
    {key}

    Returns
    -------
    A row for each ``group`` and ``outcome`` (a fate, or the outcome). With arms, ``condition`` and ``control``
    name them.

    ``n_clones``
        The clones that have a source cell in the group, and a value of the outcome.
    ``mean``, ``low``, ``high``
        Their mean as observed, and its 95% interval. With ``control``, the difference or the natural log ratio.
    ``pvalue``, ``pvalue_adj``
        Two-sided against the other source cells, with replicate, source time and covariates taken out, and for
        survival and growth the clone's size. Adjusted by Benjamini–Hochberg over the table.
    ``note``
        Why values are missing, if they are.

    Examples
    --------
    >>> table = c2s.tl.vertex_fates(adata, "cell_type")
    >>> sorted(table.query("mean > 0.5 and pvalue_adj < 0.001")["outcome"])
    ['A', 'B', 'C', 'D']
    """
    fit = Stored(adata, key)
    conditions = [None] if condition is None else list(dict.fromkeys(as_list(condition))) or [None]
    futures = fit.adjusted()
    targets = [fit.target(Question(outcome, categories, arm, control), futures) for arm in conditions]
    groups, sources = _groups(fit, groupby)
    by_clone = shares(groups.codes, futures.units.clone, futures.units.n_clones, len(groups.names))

    tables = []
    for arm, target in zip(conditions, targets, strict=True):
        table = _table(target, by_clone, groups.names, MUTUAL if sources else 1)
        arms = {"condition": arm, "control": control}
        tables.append(table.assign(**{name: text(value) for name, value in arms.items() if value is not None}))
    table = pd.concat(tables, ignore_index=True)

    table["pvalue"] = table["pvalue"].clip(max((source.pvalue for source in sources), default=0))
    if any(source.flavor.in_sample for source in sources) and groupby not in (None, fit.keys("vertex")):
        table["note"] = IN_SAMPLE
        table[["low", "high"]] = np.nan
    table.loc[table["note"] != "", "pvalue"] = np.nan
    table.insert(table.columns.get_loc("note"), "pvalue_adj", adjusted(table["pvalue"].to_numpy()))
    table["group"] = pd.Categorical(table["group"], groups.names)
    if groupby in (None, fit.keys("vertex")):
        table.attrs["colors"] = vertex_palette(fit)  # for its plot
    table.attrs["is_of_clones"] = Question(outcome).is_of_clones(adata)  # for its plot's unit
    return table


def _groups(fit: Stored, groupby: str | None) -> tuple[Labels, list[Stored]]:
    """The early cells' groups, and the fits that made them."""
    early = fit.futures.units.rows
    if groupby is not None and groupby != fit.keys("vertex"):
        return of_column(fit, groupby, early), makers(fit, groupby)
    fit.require_vertices()
    vertices = fit.vertices()
    codes = vertices.codes[early]
    if fit.flavor.in_sample:
        codes = np.where(codes >= 0, fit.polytope.assign(fit.heldout[early])[1], -1)
    return Labels(codes, vertices.names), [fit]


def _table(target: Target, by_clone: sp.csr_array, names: Array, inflation: float) -> pd.DataFrame:
    known = target.observed.is_known
    mean, low, high = group_intervals(target, by_clone)

    grouped = known & (by_clone.sum(1) > 0)
    pvalues = np.full(mean.shape, np.nan)
    if grouped.any():
        parts = sp.csr_array(by_clone[grouped].multiply(1 / by_clone[grouped].sum(1)[:, None]))
        tested = target.select(grouped).sharing(parts)
        pvalues = associate(parts, tested.working, tested.information).pvalues(inflation).T

    fewest = np.min([(by_clone[known & arm.observed.is_known] > 0).sum(0) for arm in target.arms], axis=0)
    is_small = fewest < MIN_WITNESSES
    notes = np.tile(np.array(column_notes(target, grouped), dtype=object), (len(names), 1))
    notes[is_small] = np.array([f"{only_clones(count)} in this group" for count in fewest[is_small]], object)[:, None]
    notes[(notes == "") & np.isnan(pvalues)] = "nothing to compare with, within replicates and covariates"
    low[is_small] = high[is_small] = np.nan
    columns = {
        "group": np.repeat(names, len(target.columns)),
        "outcome": np.tile(np.array(target.columns, dtype=object), len(names)),
        "n_clones": np.repeat((by_clone[known] > 0).sum(0), len(target.columns)),
    }
    numbers = {"mean": mean, "low": low, "high": high, "pvalue": pvalues, "note": notes}
    return pd.DataFrame(columns | {name: values.ravel() for name, values in numbers.items()})
