"""Which fits made a grouping, recognised by its content, since users copy and rename columns.

A fit can also recover a grouping that the user had before, so it keeps a sample of those.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._adapter.columns import Labels, column
from ..._core.assess.grouping import nearest
from ..._core.compute.arrays import Array, group_means
from ..._store.ownership import fit_keys, owned
from ..._store.record import Annotations
from ..._store.stored import Stored

MIN_AGREEMENT = 0.98  # Rounding can move a cell that lies on a border.
KEPT_CELLS = 500  # Two groupings that agree in so many differ in under 1% of all cells.
FEWEST_KEPT = 20  # of those that must be left after subsetting
MAX_ANNOTATION_GROUPS = 100  # A fit recovers no finer annotation.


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


def _is_annotation(fit: Stored, groups: Array) -> bool:
    """Whether the user had this grouping before the fit, under any name."""
    if (kept := fit.record.annotations) is None:
        return False
    place = pd.Index(kept.cells).get_indexer(pd.Index(fit.adata.obs_names))
    rows = np.flatnonzero(place >= 0)
    ours = pd.factorize(groups[rows])[0]
    return len(rows) >= FEWEST_KEPT and any(
        np.array_equal(pd.factorize(own[place[rows]])[0], ours) for own in kept.codes
    )


def _is_maker(fit: Stored, name: str, groups: Array, rows: Array) -> bool:
    """Whether the groups of these rows come from the fit."""
    is_input = fit.record.encoding is not None and name in fit.record.encoding.names
    is_written = ("obs", name) in owned(fit.adata, fit.keys.key)
    if is_input or (not is_written and _is_annotation(fit, groups)):
        return False
    rows = rows[groups[rows] >= 0]
    return any(_follows(groups[rows], ours) for ours in _groupings(fit, rows, groups))


def makers(fit: Stored, name: str) -> list[Stored]:
    """The fits in the same object from which this column's groups of ancestors come."""
    groups, found = Labels.of(column(fit.adata, name, "groupby")).codes, []
    for key in fit_keys(fit.adata):
        with suppress(KeyError, ValueError):  # Another fit may have lost the fields that would tell.
            if _is_maker(other := Stored(fit.adata, key), name, groups, fit.linked.units.rows):
                found.append(other)
    return found


def annotations(adata: AnnData, key: str, ancestors: Array) -> Annotations:
    """The groupings in obs before a fit of this key, but for those that come from the fit that it replaces."""
    rows = np.sort(np.random.default_rng(0).choice(ancestors, min(len(ancestors), KEPT_CELLS), replace=False))
    names = np.asarray(adata.obs_names[rows], dtype=object)
    is_unique = ~pd.Index(names).duplicated(keep=False)
    rows, ours, earlier = rows[is_unique], owned(adata, key), None
    with suppress(KeyError, ValueError):
        earlier = Stored(adata, key)
    kept = []
    for name in adata.obs.columns:
        with suppress(KeyError, TypeError, ValueError):  # It holds no labels, or the earlier fit has lost its fields.
            values = column(adata, name, "groupby")
            if ("obs", name) in ours or not 1 < values.iloc[rows].nunique() <= MAX_ANNOTATION_GROUPS:
                continue
            if earlier is None or not _is_maker(earlier, name, Labels.of(values).codes, rows):
                kept.append(Labels.of(values.iloc[rows]).codes)
    return Annotations(names[is_unique], np.array(kept, "i1").reshape(len(kept), len(rows)))
