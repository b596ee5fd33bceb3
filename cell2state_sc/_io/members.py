"""The barcodes that a clone's name stands for, and their counts. `Barcodes.clones` makes such names."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import listed
from .._core.compute.arrays import Array
from .cell_names import BASES

N_INSPECTED = 50
_JOINT = re.compile(r"\s*[;,|/_ -]\s*")
_UNNAMED_MEMBERS = re.compile(r"\+\d+ more$")
_COLUMN_PREFIX = re.compile(rf"^.+:(?={BASES}$)")  # A sequence is itself in any column, but a number or name is not.


def is_listed(barcodes: Array, tables: Collection[pd.Series]) -> Array:
    """Whether any sample has a row for each."""
    indexes = {id(counts.index): counts.index for counts in tables}  # The samples of a wide table share theirs.
    return np.any([index.get_indexer(pd.Index(barcodes, dtype=object)) >= 0 for index in indexes.values()], axis=0)


@dataclass(frozen=True)
class Members:
    barcodes: Array
    clone: Array  # of each barcode
    in_table: Array  # for each barcode
    n_clones: int

    @classmethod
    def of(cls, clones: Array, tables: Collection[pd.Series]) -> "Members":
        """A name that the table has is taken as it stands, and only the others are taken apart."""
        is_whole = is_listed(clones, tables)
        pieces = [
            [name] if whole else _UNNAMED_MEMBERS.sub("", name).split("+")
            for name, whole in zip(clones, is_whole, strict=True)
        ]
        barcodes = np.array([piece for some in pieces for piece in some], dtype=object)
        is_absent = ~is_listed(barcodes, tables)
        barcodes[is_absent] = [_COLUMN_PREFIX.sub("", barcode) for barcode in barcodes[is_absent]]
        if cut := [name for name in clones[~is_whole] if _UNNAMED_MEMBERS.search(name)]:
            _log.warn(
                f"The names of {len(cut):,} merged clones ({listed(cut, 1)}) give only three of their barcodes, and "
                "only those are counted. To count all, add a row under each such name to the table."
            )
        absent = [name for name in clones[~is_whole] if _JOINT.search(name)][:N_INSPECTED]
        joined = [name for name in absent if is_listed(np.array(_JOINT.split(name)), tables).all()]
        if joined:
            _log.warn(
                f"Clones such as {joined[0]!r} join barcodes of the table, and count as vanished. Put '+' between the "
                "barcodes, or make the clones with `c2s.pp.add_clones(..., split=..., multiple='combine')`."
            )
        clone = np.repeat(np.arange(len(clones)), list(map(len, pieces)))
        return cls(barcodes, clone, is_listed(barcodes, tables), len(clones))

    def counts(self, sample: pd.Series) -> Array:
        """Each clone's mean over the barcodes that the table has: 0 if it has none, and NaN if all are left empty."""
        clone = self.clone[self.in_table]
        values = np.r_[sample.to_numpy(), 0][sample.index.get_indexer(pd.Index(self.barcodes[self.in_table]))]
        is_known = ~np.isnan(values)
        total = np.bincount(clone[is_known], values[is_known], self.n_clones)
        n_known = np.bincount(clone[is_known], minlength=self.n_clones)
        has_row = np.bincount(clone, minlength=self.n_clones) > 0
        return np.where(has_row, total / np.where(n_known > 0, n_known, np.nan), 0)

    def reads(self, sample: pd.Series, is_chosen: Array) -> float:
        """Those of the chosen clones' barcodes, each counted once though clones may share it."""
        rows = np.unique(sample.index.get_indexer(pd.Index(self.barcodes[is_chosen[self.clone]])))
        return float(np.nansum(sample.to_numpy()[rows[rows >= 0]]))
