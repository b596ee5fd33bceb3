"""The rows of a known program's table: their chain, whether they count, and their barcode."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import BLANKS, NO_BARCODE, Labels, listed
from .._core.compute.arrays import Array
from .headers import among, bare
from .loci import chain_in
from .programs import Program, split

# Excel translates true and false.
YES = {"t", "true", "1", "1.0", "y", "yes", "in", "productive", "wahr", "vrai", "vero", "verdadero"}
NO = {"f", "false", "0", "0.0", "n", "no", "none", "out", "stop", "unproductive", "falsch", "faux", "falso"}
# TRUST4 writes this for a junction that it could not finish. Other programs use marks that are no amino acid.
JUNCTION_PLACEHOLDERS = ("partial",)
_AMINO_ACIDS = re.compile(r"[AC-IK-NP-TV-Y;]+", re.IGNORECASE)  # immunarch joins alternatives with ";".
B_CELLS = (
    "B cells mutate, so an identical junction is no clone of theirs. Cluster the sequences of all your files in one "
    "run, as with SCOPer or scirpy's `define_clonotype_clusters`, and pass the column of lineages as `clone_column`. "
    "To follow identical junctions all the same, name their column."
)


@dataclass(frozen=True)
class Export:
    program: Program
    columns: list[pd.Series]

    def find(self, *headers: str) -> list[pd.Series]:
        """In the order of the headers."""
        return [values for header in split(*headers) for values in among(self.columns, {header})]

    def behind(self, prefix: str) -> "Export":
        """The columns of one chain, where a row has several."""
        own = [values for values in self.columns if bare(values.name).startswith(bare(prefix))]
        return replace(self, columns=[values.rename(bare(values.name).removeprefix(bare(prefix))) for values in own])

    @cached_property
    def chains(self) -> Array:
        """Of each row, from the first column that tells. Empty text where none does."""
        found = np.full(len(self.columns[0]), "", object)
        for values in self.find(self.program.chain):
            if len(rows := np.flatnonzero(found == "")):
                labels = Labels.of(values.iloc[rows])
                found[rows] = np.array([*map(chain_in, labels.names), ""], object)[labels.codes]
        return found

    def _never_no(self, headers: str) -> Array:
        found = np.ones(len(self.columns[0]), bool)
        for values in self.find(headers):
            labels = Labels.of(values, ())
            if unknown := [name for name in labels.names if name.lower() not in {*YES, *NO, *BLANKS}]:
                raise ValueError(f"The column {values.name!r} must say true or false, and it has {listed(unknown, 3)}.")
            found &= ~labels.mask(*(name for name in labels.names if name.lower() in NO))
        return found

    @property
    def is_confident(self) -> Array:
        return self._never_no(self.program.confident)

    @cached_property
    def amino_acids(self) -> pd.Series | None:
        """Unless the table has none, or all are empty."""
        return _first_filled(self.find(self.program.amino_acids))

    @cached_property
    def is_productive(self) -> Array:
        """A stop codon, a shifted frame or the program's own verdict say no."""
        found = self._never_no(self.program.productive)
        if self.amino_acids is not None:
            is_junction = [isinstance(name, str) and _is_junction(name.strip()) for name in self.amino_acids.tolist()]
            found &= np.array(is_junction, bool)
        return found

    @property
    def bases(self) -> pd.Series | None:
        """Those of the junction alone, if the table tells where it lies in the read."""
        found, reads = (_first_filled(self.find(each)) for each in (self.program.bases, self.program.whole_read))
        place = self.find(self.program.place)
        if found is not None or reads is None or len(place) < 2:
            return reads if found is None else found
        starts, lengths = (pd.to_numeric(values, errors="coerce").fillna(-1).astype(int).tolist() for values in place)
        rows = zip(reads.tolist(), starts, lengths, strict=True)
        cut = [read[start : start + n] if isinstance(read, str) and start >= 0 else None for read, start, n in rows]
        return pd.Series(cut, reads.index, object, "cdr3_rearrangement")

    def junctions(self, *, as_bases: bool = False) -> pd.Series:
        """The other kind if it lacks this one."""
        first = self.bases if as_bases else self.amino_acids
        if first is not None or (first := self.amino_acids if as_bases else self.bases) is not None:
            return first
        if empty := self.find(self.program.amino_acids, self.program.bases, self.program.whole_read):
            if not len(empty[0]):
                return empty[0]
            raise ValueError(
                f"The table has no junction in {listed(each.name for each in empty)}. Export it with those."
            )
        ranks = [f", only ranks in {each.name!r} that hold within one file" for each in self.find(self.program.ranks)]
        raise ValueError(
            f"The table has no barcodes{''.join(ranks)}. Export it with its sequences. If the clones are in another "
            "column, or are these very ranks, pass `clone_column`."
        )

    def lineage(self, *, is_only_table: bool) -> pd.Series | None:
        """The column of lineages, if it holds for all tables. Each run numbers its own from 1."""
        found = _first_filled(self.find(self.program.lineage))
        return found if found is not None and (is_only_table or not is_numbered(found)) else None

    def check_chain(self, chain: str, sample: str | None) -> None:
        """A table without the chain is an error. Only if it is one `sample` among several, it is a warning."""
        if (self.chains == chain).any():
            return
        lacks = f"has no {chain!r}, but {listed(sorted(set(self.chains) - {''}))}"
        if sample is None:
            raise ValueError(f"`chain`: the table {lacks}.")
        _log.warn(f"The sample {sample!r} {lacks}, so it gives no clones.")


def _is_junction(name: str) -> bool:
    return _AMINO_ACIDS.fullmatch(name) is not None and name not in JUNCTION_PLACEHOLDERS


def is_filled(values: pd.Series) -> bool:
    """The first rows mostly tell, which is quick."""
    return any(len(Labels.of(own, NO_BARCODE).names) for own in (values.head(100), values) if len(own))


def _first_filled(columns: list[pd.Series]) -> pd.Series | None:
    return next(filter(is_filled, columns), None)


def is_numbered(values: pd.Series) -> bool:
    """As in 7, 7_2, Cell Ranger's clonotype7 or Dandelion's B_VDJ_7_2_1_VJ_3_1_1."""
    names = Labels.of(values.head(1000), NO_BARCODE).names
    return 2 * sum(
        bool(re.fullmatch(r"(clonotype|[a-zBT]*_?VD?J_)?\d+([._-](\d+|VJ))*", name)) for name in names
    ) > len(names)
