"""Which fits made a grouping, told by its content, since users copy and rename columns."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..._adapter.columns import Labels, column
from ..._core.assess.grouping import nearest
from ..._core.compute.arrays import Array, group_means
from ..._store.ownership import fit_keys, owned
from ..._store.stored import Stored

MIN_AGREEMENT = 0.98  # Rounding can move a cell that lies on a border.


def _centers(fit: Stored, groups: Array) -> Array:
    cells = np.flatnonzero(fit.is_source & (groups >= 0))
    return group_means(fit.embedding[cells], np.unique(groups[cells], return_inverse=True)[1], np.ones(len(cells)))


def _groupings(fit: Stored, rows: Array, groups: Array) -> Iterator[Array]:
    """The fit's ways to group these cells. They are computed again too, as their columns may have been renamed."""
    for slot, name in owned(fit.adata, fit.keys.key):
        if slot == "obs" and name != fit.keys("role"):
            values = column(fit.adata, name, "key")
            if values.dtype.kind == "O":
                yield Labels.of(values).codes[rows]
        elif slot == "obsm" and (name == fit.keys("membership") or name.startswith(fit.keys.prediction(""))):
            if fit.obsm(name).size:
                yield fit.obsm(name)[rows].argmax(1)
        elif name == fit.keys.embedding:
            yield fit.polytope.assign(fit.placed[rows])[1]
            yield nearest(fit.embedding[rows], _centers(fit, groups))  # k-means clusters give themselves back


def _follows(groups: Array, ours: Array) -> bool:
    """Whether the groups are ours, renamed or merged."""
    table = np.zeros((ours.max() + 2, groups.max() + 1))
    np.add.at(table, (ours + 1, groups), 1)
    outside_largest = len(groups) - table.sum(0).max()
    misplaced = len(groups) - table.max(1).sum()
    return bool(outside_largest > 0 and misplaced <= (1 - MIN_AGREEMENT) * outside_largest)


def makers(fit: Stored, name: str) -> list[Stored]:
    """The fits in the same object from which this column's groups of ancestors come."""
    groups = Labels.of(column(fit.adata, name, "groupby")).codes
    rows = fit.linked.units.rows[groups[fit.linked.units.rows] >= 0]
    found = []
    for key in fit_keys(fit.adata):
        with suppress(KeyError, ValueError):  # Another fit may have lost the fields that would tell.
            other = Stored(fit.adata, key)
            is_input = other.record.encoding is not None and name in other.record.encoding.names
            if not is_input and any(_follows(groups[rows], ours) for ours in _groupings(other, rows, groups)):
                found.append(other)
    return found
