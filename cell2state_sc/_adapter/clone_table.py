"""Clones x samples, straight from the user's columns, and as the AnnData object that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.utils import make_index_unique

from .._core.compute.arrays import Array, count_pairs, indicator
from .._core.design.libraries import alike
from .clones import Clones
from .columns import Labels, column, listed, loaded, suggestion, text

ENTRY = "clone_table"  # in uns
TABLE_FORMAT = 2
UNITS = ("reads", "molecules", "cells")
FAILED = "failed"  # the column of var that marks a library which the tools leave out
OWN_COLUMNS = ("n_clones", "effective_clones", FAILED)  # of var, beside its total
MAX_TABLE_SAMPLES = 500  # Some steps take a number for every pair of them, or for every cell.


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
    """`unit` is one of the `UNITS`. Samples that have no index of text are named by their columns."""
    size = f"n_{unit}"
    if taken := {size, *OWN_COLUMNS} & set(samples.columns) | {"clone", size} & {replicate_key}:
        raise ValueError(f"The table has a column {listed(taken)} of its own. Rename yours.")
    seen = known(counts)
    totals, squares = seen.sum(0), seen.astype("f8").power(2).sum(0)
    pairs = squares - totals  # of cells of one clone
    var = samples.assign(**{size: totals}, n_clones=(seen > 0).sum(0))
    var["effective_clones"] = totals * (totals - 1.0) / np.where(pairs > 0, pairs, np.nan)
    var.index = samples.index if samples.index.dtype.kind == "O" else _names(samples, ", ")
    obs = clones.assign(**{size: seen.sum(1)}).set_axis(_names(clones, ":"))
    entry = {"table_version": TABLE_FORMAT, "unit": unit, "replicate_key": replicate_key or ""}
    return AnnData(sp.csr_matrix(counts), obs=obs, var=var, uns={ENTRY: entry})


def values_at(adata: AnnData, name: str, rows: Array, argument: str) -> pd.Series:
    """As the user's column has them, so that a table joins it again."""
    values = column(adata, name, argument).iloc[rows].reset_index(drop=True)
    return values.cat.remove_unused_categories() if isinstance(values.dtype, pd.CategoricalDtype) else values


@dataclass(frozen=True)
class Table:
    """What `get.clone_table` or `pp.read_bulk` gave, also after subsetting or saving."""

    obs: pd.DataFrame
    var: pd.DataFrame
    counts: sp.csr_array
    unit: str
    replicate_key: str | None
    failed: pd.DataFrame  # the rows of var that were left out

    @classmethod
    def read(cls, table: Any, *, with_failed: bool = False) -> "Table":
        entry = loaded(table.uns.get(ENTRY)) if isinstance(table, AnnData) else None
        if not isinstance(entry, Mapping) or "table_version" not in entry or "clone" not in table.obs.columns:
            raise TypeError("Pass the table of clones that `c2s.get.clone_table` or `c2s.pp.read_bulk` returns.")
        if entry["table_version"] > TABLE_FORMAT:
            raise ValueError("The table was stored by a newer cell2state_sc. Upgrade the package to read it.")
        counts = sp.csr_array(table.to_memory().X if table.isbacked else table.X)
        has_failed = _has_failed(table.var) & (not with_failed)
        facts = str(entry["unit"]), str(entry["replicate_key"]) or None, table.var[has_failed]
        return cls(table.obs, table.var, counts, *facts).select(~has_failed)

    @property
    def has_failed(self) -> Array:
        return _has_failed(self.var)

    @cached_property
    def totals(self) -> Array:
        """Of each column as it was made, also if clones have been dropped since."""
        return np.fmax(known(self.counts).sum(0), np.asarray(self.var.get(f"n_{self.unit}", 0), "f8"))

    def sides(self, groupby: str, condition: Any, control: Any) -> Array:
        """As `two_sides`, for each column."""
        labels = self.groups(groupby)
        for name, value in self.failed[groupby].map(text).items():
            if value in (text(condition), text(control)) and value not in labels.names:
                raise ValueError(f"{value!r} of {groupby!r} has only libraries that failed, such as {name!r}.")
        return two_sides(labels, groupby, condition, control)

    @cached_property
    def barcodes(self) -> pd.Index:
        """Of the rows, as text."""
        values = self.obs["clone"].to_numpy(object)
        return pd.Index(
            values if pd.api.types.infer_dtype(values) == "string" else list(map(text, values)), dtype=object
        )

    def select(self, samples: Array) -> "Table":
        return self if samples.all() else replace(self, var=self.var[samples], counts=self.counts[:, samples])

    def column(self, name: str, argument: str = "groupby") -> pd.Series:
        """Of the samples."""
        names = list(self.var.columns)
        if not isinstance(name, str) or name not in names:
            raise KeyError(
                f"`{argument}`: the table's var has no column {name!r}.{suggestion(name, names)} Its columns are "
                f"{listed(names)}."
            )
        return self.var[name]

    def groups(self, name: str, argument: str = "groupby") -> Labels:
        return Labels.sorted_of(self.column(name, argument))

    def replicates(self) -> dict[str, tuple[Array, Array]]:
        """For each, the numbers of its clones and of its samples."""
        if self.replicate_key is None:
            return {"": (np.arange(len(self.obs)), np.arange(len(self.var)))}
        samples = Labels.sorted_of(self.var[self.replicate_key])
        clones = Labels.of(self.obs[self.replicate_key]).select(samples.names).codes
        rows = pd.Series(clones).groupby(clones).indices
        none = np.zeros(0, int)
        return {name: (rows.get(i, none), np.flatnonzero(samples.codes == i)) for i, name in enumerate(samples.names)}

    def block(self, clones: Array, samples: Array) -> sp.csr_array:
        """A copy, in which unknown entries are NaN."""
        return self.counts[clones][:, samples].astype("f8")

    def samples(self, arm: Array, sample_key: str | None) -> Array:
        """For each column a number, which the libraries of one sample share. `arm` has a code for each."""
        if sample_key is None:
            self._refuse_alike(arm)
            return np.arange(len(arm))
        labels = self.groups(sample_key, "sample_key")
        if (labels.codes < 0).any():
            raise ValueError(
                f"`sample_key`: {listed(self.var.index[labels.codes < 0])} have no value in {sample_key!r}."
            )
        replicate = 0 * arm if self.replicate_key is None else self.groups(self.replicate_key).codes
        return pd.MultiIndex.from_arrays([replicate, arm, labels.codes]).factorize()[0]

    def _refuse_alike(self, arm: Array) -> None:
        for clones, samples in self.replicates().values():
            if np.bincount(arm[samples]).max(initial=0) < 3:  # It takes a third library to show that two are alike.
                continue
            group = pd.Series(alike(known(self.block(clones, samples)), arm[samples]), self.var.index[samples])
            if sets := [listed(own.index, 4) for _, own in group.groupby(group) if len(own) > 1]:
                raise ValueError(
                    f"Some libraries are far more alike than the others of their arm: {'; '.join(sets[:6])}. If they "
                    "come from one mouse, well or blood draw, they are one sample: pass the column that tells so as "
                    "`sample_key`. If each is a sample, pass a column in which they differ. Check too for "
                    "swapped labels."
                )


def _has_failed(var: pd.DataFrame) -> Array:
    return np.asarray(var.get(FAILED, np.zeros(len(var))), bool)


def check_size(n_columns: int) -> None:
    if n_columns > MAX_TABLE_SAMPLES:
        raise ValueError(
            f"There are {n_columns:,} columns to compare, and the limit is {MAX_TABLE_SAMPLES}. Make the table by the "
            "columns that tell your samples apart, and by no measurement."
        )


def known(counts: sp.csr_array) -> sp.csr_array:
    """With zeros for the entries that were left empty."""
    if not np.isnan(counts.data).any():
        return counts
    found = counts.copy()  # SciPy sorts indices in place, so they must not be shared.
    found.data = np.nan_to_num(found.data)
    return found


def summed(counts: sp.csr_array, sample: Array) -> sp.csr_array:
    """Clones x samples, from the number of each library's sample. Those are in ascending order."""
    number = pd.factorize(sample, sort=True)[0]
    if np.array_equal(number, np.arange(len(number))):
        return counts
    return sp.csr_array(counts @ indicator(number, number.max() + 1, np.ones(len(number))).T)


def by_column(counts: sp.csr_array) -> list[Array]:
    """Each sample's entries that are not zero."""
    columns = counts.tocsc()
    return np.split(columns.data, columns.indptr[1:-1])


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
