"""The barcodes that a clone's name stands for, and their counts. `Barcodes.clones` makes such names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .. import _log
from .._adapter.columns import listed
from .._core.compute.arrays import Array, group_sums
from .cell_names import BASES
from .counts import Counts
from .programs import JUNCTION

N_INSPECTED = 50
N_SAMPLED_BARCODES = 2000  # barcodes, which show the characters of all
_JOINTS = ";,|/_ -"
_UNNAMED_MEMBERS = re.compile(r"\+\d+ more$")
_COLUMN_PREFIX = re.compile(rf"^.+:(?=({BASES}|{JUNCTION})$)")  # Only a sequence is itself in any column.


def _rows(index: pd.Index, barcodes: Array) -> Array:
    return index.get_indexer(pd.Index(barcodes, dtype=object))


def spellings(clones: Array) -> pd.Index:
    """Whatever a table could call these clones or their barcodes."""
    barcodes = [_COLUMN_PREFIX.sub("", piece) for name in clones for piece in name.split("+")]
    return pd.Index(
        [*barcodes, *filter(None, map(_trimmed, barcodes)), *(name for name in clones if name.isalnum())], dtype=object
    ).unique()


def are_junctions(barcodes: pd.Index) -> bool:
    some = barcodes[:N_INSPECTED]
    return 2 * sum(bool(re.fullmatch(JUNCTION, name)) for name in some) > len(some)


def _trimmed(barcode: str) -> str:
    """A junction without its first and last amino acid, as iRepertoire writes it."""
    if re.fullmatch(JUNCTION, barcode):
        return barcode[1:-1]
    return barcode[3:-3] if re.fullmatch("TG[TC]([ACGT]{3}){4,}(TT[TC]|TGG)", barcode) else ""


def untrimmed(tables: dict[str, Counts], barcodes: pd.Index) -> dict[str, Counts]:
    """A table that has more of these junctions trimmed than whole gets them whole."""
    pairs = {trimmed: name for name in barcodes if (trimmed := _trimmed(name))}
    short, whole = np.array(list(pairs), object), np.array(list(pairs.values()), object)
    found = {}
    for sample, counts in tables.items():
        rows, has_whole = _rows(counts.index, short), _rows(counts.index, whole) >= 0
        if np.sum(rows >= 0) > has_whole.sum():
            names, is_renamed = counts.index.to_numpy().copy(), (rows >= 0) & ~has_whole
            names[rows[is_renamed]] = whole[is_renamed]
            found[sample] = replace(counts, index=pd.Index(names, dtype=object))
    return tables | found


def _as_in_table(barcodes: Array, index: pd.Index) -> Array:
    """Some programs trim their junctions, and the cells' or the table's may be those."""
    trimmed = np.array(list(map(_trimmed, barcodes)), object)
    barcodes = np.where((_rows(index, barcodes) < 0) & (_rows(index, trimmed) >= 0), trimmed, barcodes)
    if np.mean(trimmed != "") > 0.5 or not any(map(_trimmed, index[:N_INSPECTED])):
        return barcodes
    wanted = set(barcodes[_rows(index, barcodes) < 0])
    whole = {short: name for name in index[::-1] if (short := _trimmed(name)) and short in wanted}
    return np.array([whole.get(name, name) for name in barcodes], object)


def _joining_marks(absent: Array, index: pd.Index) -> str:
    """The plus, and each mark that no barcode of the table has, and that joins several of those in a clone's name."""
    usual, marks = "".join(index[:: 1 + len(index) // N_SAMPLED_BARCODES]), "+"
    for mark in (mark for mark in _JOINTS if mark not in usual):
        names = [name for name in absent if mark in name][:N_INSPECTED]
        marks += mark * any(
            (_rows(index, np.array([own.strip() for own in name.split(mark)])) >= 0).all() for name in names
        )
    return marks


@dataclass(frozen=True)
class Members:
    barcodes: Array
    clone: Array  # of each barcode
    in_table: Array  # for each barcode
    n_clones: int
    chains: Array  # of each barcode, or ""

    @classmethod
    def of(cls, clones: Array, index: pd.Index, chains_of: Callable[[Array, bool], Array]) -> "Members":
        """`index` has the table's barcodes. Only a name that is not among them is taken apart."""
        is_whole = _rows(index, clones) >= 0
        marks = _joining_marks(clones[~is_whole], index)
        pieces = [
            [name] if whole else re.split(f" *[{re.escape(marks)}] *", _UNNAMED_MEMBERS.sub("", name))
            for name, whole in zip(clones, is_whole, strict=True)
        ]
        barcodes = np.array([piece for some in pieces for piece in some], dtype=object)
        chains = chains_of(barcodes, len(barcodes) > len(clones))
        is_absent = _rows(index, barcodes) < 0
        barcodes[is_absent] = [_COLUMN_PREFIX.sub("", barcode) for barcode in barcodes[is_absent]]
        barcodes = _as_in_table(barcodes, index)
        if cut := [name for name in clones[~is_whole] if _UNNAMED_MEMBERS.search(name)]:
            _log.warn(
                f"The names of {len(cut):,} merged clones ({listed(cut, 1)}) give only three of their barcodes, and "
                "only those are counted. To count all, add a row under each such name to the table."
            )
        clone = np.repeat(np.arange(len(clones)), list(map(len, pieces)))
        return cls(barcodes, clone, _rows(index, barcodes) >= 0, len(clones), chains)

    @cached_property
    def _is_measured(self) -> Array:
        """For each barcode. Chains differ in depth, so of receptors only the chain with the most matches counts."""
        matches = pd.Series(self.chains[self.in_table & (self.chains != "")]).value_counts()
        return np.isin(self.chains, ["", *matches.index[:1]]) | matches.empty

    def refuse_shared(self, is_chosen: Array) -> None:
        """A receptor's reads count once, and nothing tells how they divide between the chosen clones that share it."""
        own = self.in_table & self._is_measured & (self.chains != "") & is_chosen[self.clone]
        uses = pd.DataFrame({"barcode": self.barcodes, "clone": self.clone, "chain": self.chains})[
            own
        ].drop_duplicates()
        if len(shared := uses[uses["barcode"].duplicated()]):
            raise ValueError(
                f"Several clones share a sequence of the table, such as {shared['barcode'].iloc[0]!r}, and each would "
                f"get all its reads. Make the clones from the sequenced chain alone: pass "
                f"chain={shared['chain'].mode()[0]!r} to `c2s.pp.add_clones`, without multiple='combine'."
            )

    def rows(self, index: pd.Index, counts: sp.csr_array) -> Array:
        """Barcodes x samples, from a replicate's table. One that it lacks has zeros."""
        rows = _rows(index, self.barcodes)
        found = np.zeros((len(rows), counts.shape[1]))
        found[rows >= 0] = counts[rows[rows >= 0]].toarray()
        return found

    def counts(self, rows: Array) -> Array:
        """Each clone's mean over the barcodes that the table has: 0 if it has none, and NaN if none was measured."""
        used = self.in_table & self._is_measured
        clone, is_known = self.clone[used], ~np.isnan(rows[used])
        total, n_known = (
            group_sums(each, clone, self.n_clones) for each in (np.nan_to_num(rows[used]), is_known * 1.0)
        )
        has_row = np.bincount(clone, minlength=self.n_clones) > 0
        if_absent = np.where(np.bincount(self.clone[self._is_measured], minlength=self.n_clones) > 0, 0, np.nan)
        return np.where(has_row[:, None], total / np.where(n_known > 0, n_known, np.nan), if_absent[:, None])

    def total(self, rows: Array, is_chosen: Array) -> Array:
        """In each sample, of the chosen clones' barcodes. Each counts once, though clones may share it."""
        own = np.flatnonzero(is_chosen[self.clone])
        return np.nansum(rows[own[~pd.Index(self.barcodes[own]).duplicated()]], axis=0)
