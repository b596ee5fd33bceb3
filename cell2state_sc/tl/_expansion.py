from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.clone_table import Table, check_size, known, summed
from .._adapter.columns import listed, only_clones, text
from .._core.clonal import expansion as core
from .._core.compute.arrays import Array
from .._core.design.libraries import alike
from .._core.design.units import MIN_CLONES
from .._core.infer.estimate import Estimate
from .._core.infer.multiple import adjusted
from .._io import libraries
from ._shared.notes import note_doubts, note_open_limits

NUMERIC_COLUMNS = ("n_condition", "n_control", "share_condition", "share_control", "effect", "low", "high")
SOMEWHAT_ALIKE = 1.4  # times, in squared distance. Libraries that are less alike understate the noise by under a fifth.
NO_REPEATS = "each side is one sample, so this stands against the spread of the other clones"
BORROWED = "one side is one sample, so its noise is inferred, with caution. A second one would show it"


def expansion(
    table: AnnData, groupby: str, *, condition: Any, control: Any, sample_key: str | None = None
) -> pd.DataFrame:
    """Find the clones that grew or shrank between two times or arms. It needs no fit, and nothing is written.

    The change is that of a clone's share of its sample, so depth is no change. A finding must also stand against the
    typical clone, so another clone's takeover is none either. Where a side has several samples, it must stand against
    the differences between them. Clones are compared within their replicate. See :doc:`/clones`.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.get.clone_table` or :func:`~cell2state_sc.pp.read_bulk`, with its counts unchanged.
        Keep all clones, and choose among the rows of the result, since the others show the noise and what is typical.
    groupby
        Column of ``table.var``, such as the day or the arm.
    condition, control
        Two of its values. A positive effect is a gain in ``condition``.
    sample_key
        Column of ``table.var`` with the mouse, well or blood draw. Columns of one side that share a value are added
        up. Without it each column is a sample, and some that are far more alike than the rest are refused.
        Those that are somewhat more alike are added up, with a warning.

    Returns
    -------
    A row for each ``clone`` and its replicate, in the table's order and with its index:

    ``n_condition``, ``n_control``
        Its cells, molecules or reads on each side.
    ``share_condition``, ``share_control``
        Its share of all on that side.
    ``effect``, ``low``, ``high``
        The natural log ratio of its shares, in totals where giant clones are capped, and the 95% interval. That is
        open where a side has next to nothing.
    ``pvalue``, ``pvalue_adj``
        Two-sided, and adjusted by Benjamini–Hochberg over the clones that are large enough to give a finding.
    ``note``
        Why values are missing or in doubt.
    ``condition``, ``control``
        As given.

    Examples
    --------
    >>> table = c2s.get.clone_table(adata, "clone", "day")
    >>> found = c2s.tl.expansion(table, "day", condition=6, control=2)
    >>> len(found) == table.n_obs
    True
    """
    found = Table.read(table)
    side = found.sides(groupby, condition, control)
    found, side = found.select(side >= 0), side[side >= 0]
    libraries.require_counts(found)
    replicates = found.replicates().values()
    check_size(max(len(samples) for _, samples in replicates))
    sample = found.samples(side, sample_key)
    totals, hidden = found.totals, libraries.filters(found)
    numbers, notes = np.full((8, len(found.obs)), np.nan), np.full(len(found.obs), "its replicate lacks a side", object)
    is_adjusted = np.ones(len(found.obs), bool)
    for clones, columns in replicates:
        counts = found.block(clones, columns)
        has_counts = counts[np.isfinite(counts.sum(1))].sum(0) > 0
        counts, columns = counts[:, has_counts], columns[has_counts]
        if len(set(side[columns])) < 2:
            continue
        own = sample[columns] if sample_key else alike(known(counts), side[columns], SOMEWHAT_ALIKE)
        facts = pd.DataFrame({"total": totals[columns], "hidden": hidden[columns]})
        sides = [
            (summed(counts[:, mask], own[mask]), facts[mask].groupby(own[mask]).sum())
            for mask in (side[columns] == 1, side[columns] == 0)
        ]
        numbers[:, clones], notes[clones], is_adjusted[clones] = _compared(sides, found.unit == "cells")
        if sample_key is None and (is_joined := pd.Series(own).duplicated(keep=False).to_numpy()).any():
            _log.warn(
                f"Some of {listed(found.var.index[columns[is_joined]])} are more alike than the others of their side, "
                "and were added up as libraries of one sample. Check whether those others have swapped labels. If "
                "not, pass `sample_key` to say which are one sample."
            )
    if not np.any(numbers[:2].min(0) > 0):
        raise ValueError(
            f"No clone was seen in both {condition!r} and {control!r} of {groupby!r}, so none can be followed. Check "
            "that a clone has the same name on both sides, and that no replicate lies on one side alone."
        )
    pvalues = Estimate(*numbers[4:]).pvalue
    results = dict(zip(NUMERIC_COLUMNS, numbers, strict=False)) | {"pvalue": pvalues}
    results["pvalue_adj"] = np.where(is_adjusted, adjusted(np.where(is_adjusted, pvalues, np.nan)), 1 + 0 * pvalues)
    names = found.obs[[*filter(None, [found.replicate_key]), "clone"]]
    return names.assign(**results, note=notes, condition=text(condition), control=text(control))


def _compared(sides: list[tuple[sp.csr_array, pd.DataFrame]], are_cells: bool) -> tuple[Array, Array, Array]:
    """From each side's counts and facts of its samples: the numbers, the notes, and which are adjusted for."""
    totals = np.array([counts.sum(1) for counts, _ in sides])  # 2 x clones
    seen, is_adjusted = totals.sum(0) > 0, np.ones(totals.shape[1], bool)
    numbers = np.full((8, len(seen)), np.nan)
    numbers[:4] = [*totals, *totals / np.array([[facts["total"].sum()] for _, facts in sides])]
    notes = np.where(np.isnan(totals.sum(0)), "a sample has no entry for it", "seen on neither side").astype(object)
    if seen.sum() < MIN_CLONES:
        notes[seen] = f"{only_clones(int(seen.sum()))} to tell what is typical"
        return numbers, notes, is_adjusted
    after, before = (core.Side.of(counts[seen], *facts.to_numpy().T) for counts, facts in sides)
    readings, is_adjusted[seen] = core.expansion(after, before, are_cells=are_cells)
    found, own_notes = Estimate.spanning([reading for _, reading in readings]), np.full(seen.sum(), "", object)
    note_doubts(own_notes, found, readings)
    note_open_limits(own_notes, found)
    own_notes[own_notes == ""] = (NO_REPEATS * (not are_cells), BORROWED, "")[after.is_repeated + before.is_repeated]
    numbers[4:, seen], notes[seen] = found.stacked, own_notes
    return numbers, notes, is_adjusted
