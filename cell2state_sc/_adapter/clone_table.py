"""Clones x samples, straight from the user's columns, and as the AnnData object that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.utils import make_index_unique

from .._core.compute.arrays import Array, count_pairs
from .clones import Clones
from .columns import Labels, column, listed, loaded, suggestion, text

ENTRY = "clone_table"  # in uns
TABLE_FORMAT = 1


@dataclass(frozen=True)
class CloneCounts:
    """Of the cells that have a clone and a sample."""

    counts: sp.csr_array  # clones x samples
    cells: Array  # ascending rows of adata
    clone: Array  # of each of those cells
    sample: Array

    @classmethod
    def of(cls, clones: Clones, columns: Sequence[Labels]) -> "CloneCounts":
        """A sample is a combination of the `columns` that has such a cell. Samples are in the order of their labels."""
        cells = np.flatnonzero(np.all([clones.codes >= 0, *(labels.codes >= 0 for labels in columns)], axis=0))
        sample = np.zeros(len(cells), "i8")
        for labels in columns:
            sample = pd.factorize(sample * len(labels.names) + labels.codes[cells], sort=True)[0]
        clone = pd.factorize(clones.codes[cells], sort=True)[0]
        shape = clone.max(initial=-1) + 1, sample.max(initial=-1) + 1
        return cls(count_pairs(clone, sample, shape), cells, clone, sample)

    def _members(self, codes: Array) -> Array:
        rows = np.zeros(codes.max(initial=-1) + 1, int)
        rows[codes] = self.cells
        return rows

    @property
    def clone_rows(self) -> Array:
        """For each clone, the row of one of its cells."""
        return self._members(self.clone)

    @property
    def sample_rows(self) -> Array:
        return self._members(self.sample)


def _names(table: pd.DataFrame, joint: str) -> pd.Index:
    if table.shape[1] == 1 and pd.api.types.infer_dtype(table.iloc[:, 0]) == "string":  # far quicker, for millions
        return make_index_unique(pd.Index(table.iloc[:, 0].to_numpy(), dtype=object))
    parts = [list(map(text, values)) for _, values in table.items()]
    return make_index_unique(pd.Index([joint.join(row) for row in zip(*parts, strict=True)], dtype=object))


def as_anndata(
    counts: sp.csr_array, clones: pd.DataFrame, samples: pd.DataFrame, unit: str, replicate_key: str | None
) -> AnnData:
    """`unit` is "cells" or "reads". Samples that have no index of text are named by their columns."""
    size = f"n_{unit}"
    if taken := {size, "n_clones", "effective_clones"} & set(samples.columns) | {"clone", size} & {replicate_key}:
        raise ValueError(f"The table has a column {listed(taken)} of its own. Rename yours.")
    known = sp.csr_array((np.nan_to_num(counts.data), counts.indices, counts.indptr), counts.shape)
    totals, squares = known.sum(0), known.astype("f8").power(2).sum(0)
    pairs = squares - totals  # of cells of one clone
    var = samples.assign(**{size: totals}, n_clones=(known > 0).sum(0))
    var["effective_clones"] = totals * (totals - 1.0) / np.where(pairs > 0, pairs, np.nan)
    var.index = samples.index if samples.index.dtype.kind == "O" else _names(samples, ", ")
    obs = clones.assign(**{size: known.sum(1)}).set_axis(_names(clones, ":"))
    entry = {"table_version": TABLE_FORMAT, "unit": unit, "replicate_key": replicate_key or ""}
    return AnnData(sp.csr_matrix(counts), obs=obs, var=var, uns={ENTRY: entry})


def values_at(adata: AnnData, name: str, rows: Array, argument: str) -> pd.Series:
    """As the user's column has them, so that a table joins it again."""
    values = column(adata, name, argument).iloc[rows].reset_index(drop=True)
    return values.cat.remove_unused_categories() if isinstance(values.dtype, pd.CategoricalDtype) else values


@dataclass(frozen=True)
class Table:
    """What `get.clone_table` or `pp.read_bulk` gave, also after subsetting or saving."""

    adata: AnnData
    counts: sp.csr_array
    is_reads: bool
    replicate_key: str | None

    @classmethod
    def read(cls, table: Any) -> "Table":
        entry = loaded(table.uns.get(ENTRY)) if isinstance(table, AnnData) else None
        if not isinstance(entry, Mapping) or "table_version" not in entry or "clone" not in table.obs.columns:
            raise TypeError("Pass the table of clones that `c2s.get.clone_table` or `c2s.pp.read_bulk` returns.")
        if entry["table_version"] > TABLE_FORMAT:
            raise ValueError("The table was stored by a newer cell2state_sc. Upgrade the package to read it.")
        counts = sp.csr_array(table.to_memory().X if table.isbacked else table.X)
        return cls(table, counts, entry["unit"] == "reads", str(entry["replicate_key"]) or None)

    def groups(self, groupby: str) -> Labels:
        """Of the samples."""
        names = list(self.adata.var.columns)
        if not isinstance(groupby, str) or groupby not in names:
            raise KeyError(
                f"`groupby`: the table's var has no column {groupby!r}.{suggestion(groupby, names)} Its columns are "
                f"{listed(names)}."
            )
        return Labels.sorted_of(self.adata.var[groupby])

    def replicates(self) -> dict[str, tuple[Array, Array]]:
        """For each, the masks of its clones and of its samples."""
        if self.replicate_key is None:
            return {"": (np.ones(self.adata.n_obs, bool), np.ones(self.adata.n_vars, bool))}
        clones, samples = (Labels.sorted_of(each[self.replicate_key]) for each in (self.adata.obs, self.adata.var))
        return {name: (clones.mask(name), samples.mask(name)) for name in samples.names}


def two_sides(labels: Labels, groupby: str, condition: Any, control: Any) -> Array:
    """For each label's row 1 in the condition, 0 in the control, and else -1."""
    for argument, name in (("condition", condition), ("control", control)):
        if text(name) not in labels.names:
            raise ValueError(
                f"`{argument}`: {name!r} is no value of {groupby!r}.{suggestion(name, labels.names)} Choose from "
                f"{listed(labels.names, 30)}."
            )
    if text(condition) == text(control):
        raise ValueError(f"`condition` and `control` are both {condition!r}. Pass two different values.")
    return labels.select([text(control), text(condition)]).codes
