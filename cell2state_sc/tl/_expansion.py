from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.clone_table import Table, two_sides
from .._adapter.columns import only_clones
from .._core.clonal import expansion as core
from .._core.compute.arrays import Array
from .._core.design.units import MIN_CLONES
from .._core.infer.estimate import Estimate
from .._core.infer.multiple import adjusted

NO_REPEATS = "each side has one sample, so the noise of PCR is unknown"
BORROWED = "one side has no repeats, and is taken to be as noisy as the other"


def expansion(table: AnnData, groupby: str, *, condition: Any, control: Any) -> pd.DataFrame:
    """Find the clones that grew or shrank between two times or arms. It needs no fit, and nothing is written.

    The change is relative to the typical clone, so neither depth nor another clone's takeover is a change. Cells are
    counted as they are, and all samples of a side are added up. Reads get their noise from the repeats, which are the
    samples of one side. Clones are compared within their replicate. See :doc:`/clones`.

    A finding says that this clone changed by more than sampling or PCR explains. Its luck in the dish is part of it.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.get.clone_table` or :func:`~cell2state_sc.pp.read_bulk`, with its counts unchanged.
    groupby
        Column of ``table.var``, such as the day or the arm.
    condition, control
        Two of its values. A positive effect is a gain in ``condition``.

    Returns
    -------
    A row for each ``clone`` and its replicate, in the table's order and with its index:

    ``n_condition``, ``n_control``
        Its cells or reads on each side.
    ``effect``, ``low``, ``high``
        The natural log ratio against the typical clone's, and its 95% interval. That is open where a side has none.
    ``pvalue``, ``pvalue_adj``
        Two-sided, and adjusted by Benjamini–Hochberg over the clones that are large enough to give a finding.
    ``note``
        Why values are missing, if they are.

    Examples
    --------
    >>> table = c2s.get.clone_table(adata, "clone", "day")
    >>> found = c2s.tl.expansion(table, "day", condition=6, control=2)
    >>> len(found) == table.n_obs
    True
    """
    found = Table.read(table)
    side = two_sides(found.groups(groupby), groupby, condition, control)
    entries = found.counts.data[~np.isnan(found.counts.data)]
    if np.any((entries % 1 != 0) | (entries < 0)):
        raise ValueError(
            "The table holds shares or normalised values, and the test needs the counts themselves. Make the table "
            "again from raw counts, and normalise only a copy."
        )
    numbers, notes = np.full((6, table.n_obs), np.nan), np.full(table.n_obs, "its replicate lacks a side", object)
    is_adjusted, n_shared = np.ones(table.n_obs, bool), 0
    for clones, samples in found.replicates().values():
        after, before = (found.counts[clones][:, samples & (side == i)].toarray().astype("f8") for i in (1, 0))
        after, before = (each[:, np.nansum(each, axis=0) > 0] for each in (after, before))
        if after.size and before.size:
            n_shared += np.sum((after.sum(1) > 0) & (before.sum(1) > 0))
            numbers[:2, clones] = after.sum(1), before.sum(1)
            numbers[2:, clones], notes[clones], is_adjusted[clones] = _compared(after, before, found.is_reads)
    if not n_shared:
        raise ValueError(
            f"No clone was seen in both {condition!r} and {control!r} of {groupby!r}, so none can be followed. Check "
            "that a clone has the same name on both sides, and that no replicate lies on one side alone."
        )
    if (notes == NO_REPEATS).any():
        _log.warn(f"Clones get no p-value where {NO_REPEATS}. Rank them by `effect`, or add repeats of one side.")
    pvalues = Estimate(*numbers[2:]).pvalue
    columns = dict(zip(("n_condition", "n_control", "effect", "low", "high"), numbers, strict=False))
    columns["pvalue"] = pvalues
    columns["pvalue_adj"] = np.where(is_adjusted, adjusted(np.where(is_adjusted, pvalues, np.nan)), 1 + 0 * pvalues)
    return table.obs[[*filter(None, [found.replicate_key]), "clone"]].assign(**columns, note=notes)


def _compared(after: Array, before: Array, is_reads: bool) -> tuple[Array, Array, Array]:
    """From one replicate's clones x samples: the estimates, the notes, and which clones are adjusted for."""
    totals = after.sum(1) + before.sum(1)
    seen, is_adjusted = totals > 0, np.ones(len(totals), bool)
    numbers = np.full((4, len(totals)), np.nan)
    notes = np.where(np.isnan(totals), "a sample has no entry for it", "seen on neither side").astype(object)
    if seen.sum() < MIN_CLONES:
        notes[seen] = f"{only_clones(seen.sum())} to tell what is typical"
    elif is_reads:
        numbers[:, seen] = core.of_reads(after[seen], before[seen]).stacked
        notes[seen] = (NO_REPEATS, BORROWED, "")[(after.shape[1] > 1) + (before.shape[1] > 1)]
    else:
        cells = after[seen].sum(1), before[seen].sum(1)
        numbers[:, seen], notes[seen], is_adjusted[seen] = (
            core.of_cells(*cells).stacked,
            "",
            core.could_be_found(*cells),
        )
    return numbers, notes, is_adjusted
