"""Which columns of a table of bulk counts hold its barcodes, its samples and its counts."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .._adapter.columns import Labels, listed, text
from . import programs
from .cell_names import BASES
from .headers import (
    BARCODE_HEADERS,
    CLONE_HEADERS,
    COUNT_HEADERS,
    ROW_NAMES,
    SAMPLE_HEADERS,
    UNNAMED,
    among,
    bare,
    columns_of,
    has_row_names,
    named,
    without,
)

FILLED = 0.9  # of the rows with reads. Molecules are preferred if they are known in so many.
DESIGN_HEADERS = {*SAMPLE_HEADERS, "tissue", "condition", "arm", "patient", "subject", "subjectid", "donor", "mouse"}
SHAPES = (
    "A table needs a header, and either its barcodes and then a column for each sample, or the columns 'barcode', "
    "'sample' and 'count'."
)


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def is_export(names: list) -> bool:
    """Whether a receptor pipeline wrote these columns. A user's own table may have 'cdr3' and 'count' too."""
    found = set(map(bare, names))
    has_counts = found & set(programs.COUNTS) - (set() if "cloneId" in names else COUNT_HEADERS)
    is_annotated = found & set(programs.NUCLEOTIDES) and found & set(programs.AMINO_ACIDS) and found & COUNT_HEADERS
    return bool(found & programs.JUNCTIONS and (has_counts or is_annotated or "sequenceid" in found))


@dataclass(frozen=True)
class Choice:
    """What the user said of the columns, and the barcodes of the cells, if there are any."""

    clone_column: str | None
    count_column: str | None
    barcodes: pd.Index | None = None

    @cached_property
    def junctions(self) -> list[str]:
        """The headers of sequences that are spelled like the cells'."""
        are_bases = self.barcodes is not None and all(re.fullmatch(BASES, name) for name in self.barcodes[:20])
        return programs.NUCLEOTIDES * are_bases + programs.AMINO_ACIDS

    def needed(self, names: list[str]) -> list[str] | None:
        """Of an export's many columns. None stands for all."""
        if not is_export(names):
            return None
        headers = {*self.junctions, "junction", *programs.COUNTS, *programs.STATUS, *DESIGN_HEADERS}
        headers |= CLONE_HEADERS - {"cloneid"}
        headers |= {bare(self.clone_column), bare(self.count_column)}
        found = headers.intersection(map(bare, names))
        if found.isdisjoint(self.junctions) or found.isdisjoint(programs.COUNTS):
            return None
        return [name for name in names if bare(name) in found]

    def n_hits(self, values: pd.Series) -> int:
        if self.barcodes is None:
            return 0
        return int((self.barcodes.get_indexer(pd.Index(Labels.of(values).names, dtype=object)) >= 0).sum())


def barcodes_and_others(table: pd.DataFrame, choice: Choice) -> tuple[pd.Series, list[pd.Series]]:
    table = table.copy(deep=False)
    table.columns = pd.Index([text(name) for name in table.columns])
    columns = columns_of(table)
    index = pd.Series(table.index.to_flat_index(), name=str(table.index.name or ROW_NAMES))
    if table.index.name and not has_row_names(table):  # Barcodes can be 0, 1, 2 and so on.
        columns.insert(0, index)
    usable = [each for each in columns if not programs.is_rank(each) and bare(each.name) not in programs.SUMMARIES]
    empty = [each for each in among(usable, programs.JUNCTIONS) if len(each) and not each.notna().any()]
    usable = without(usable, *empty)
    if choice.clone_column is not None:
        barcodes = named(columns, choice.clone_column, "clone_column")
    elif not usable:
        raise ValueError(f"The table has no columns. {SHAPES}")
    else:
        barcodes = _barcode_column(usable, index, choice, has_ranks=any(map(programs.is_rank, columns)))
    return barcodes, [values for values in without(usable, barcodes) if values.name not in UNNAMED]


def _barcode_column(columns: list[pd.Series], index: pd.Series, choice: Choice, has_ranks: bool) -> pd.Series:
    """The one that holds the cells' clones. Failing that, the one with a usual header, or the first."""
    junctions = programs.first_of(columns, [*choice.junctions, *programs.NUCLEOTIDES])
    usual = [*junctions, *among(columns, BARCODE_HEADERS), *without(columns, *among(columns, SAMPLE_HEADERS)), *columns]
    candidates = {id(each): each for each in usual if each is usual[0] or not is_numeric(each)}  # Counts are numbers.
    if junctions:  # Beside them, `clone_id` is a rank.
        candidates = {key: each for key, each in candidates.items() if bare(each.name) != "cloneid"}
    others = [
        each for each in list(candidates.values())[1:] if pd.to_numeric(each.head(), errors="coerce").isna().all()
    ]
    others += among(columns, CLONE_HEADERS - {"cloneid"}) if junctions else []
    found = max([usual[0], *others], key=choice.n_hits) if others else usual[0]
    if found.name in (index.name, "0") or among([found], BARCODE_HEADERS) or not (is_numeric(found) or has_ranks):
        return found
    if has_ranks and pd.to_numeric(found.head(), errors="coerce").notna().any():
        raise ValueError(
            f"The table has no barcodes, only ranks such as {listed(programs.RANKS)}, which hold within one file. "
            "Export it with its sequences. If the cells' clones are these very ranks, pass `clone_column`."
        )
    if is_numeric(found) and found.is_unique:
        raise ValueError(
            f"The barcodes could be the numbers in the table's index, or those in {found.name!r}. Pass "
            "`clone_column`, or name the index, as with `table.rename_axis('barcode')`."
        )
    return index if is_numeric(found) else found


def count_column(columns: list[pd.Series], choice: Choice, in_export: bool) -> pd.Series:
    if choice.count_column is not None:
        return named(columns, choice.count_column, "count_column")
    if in_export:  # A program also writes columns that it did not measure in every row.
        known = programs.first_of(columns, programs.COUNTS)
        n_filled = [(pd.to_numeric(values, errors="coerce") > 0).sum() for values in known]
        if not any(n_filled) and (not known or len(known[0])):
            raise ValueError(
                "The export has no counts. If each row is one molecule, pass a column of ones as `count_column`."
            )
        return next(values for values, n in zip(known, n_filled, strict=True) if n >= FILLED * max(n_filled))
    numeric = list(filter(is_numeric, columns))
    for found in (among(columns, {"count"}), among(columns, COUNT_HEADERS), columns, numeric):
        if len(found) == 1:
            return found[0]
    raise ValueError(f"The counts are not evident among {listed(c.name for c in columns)}. Pass `count_column`.")


def sample_column(barcodes: pd.Series, columns: list[pd.Series], has_counts: bool) -> pd.Series | None:
    """That of a long table. A wide one can have a sample that is called "day" or "batch"."""
    has_counts = has_counts or bool(among(columns, COUNT_HEADERS))
    for headers in ({"sample", "sampleid", "samplename"}, SAMPLE_HEADERS):
        found = among(columns, headers)
        if len(columns) < 2 or len(found) != 1:
            continue
        holds_labels = not (barcodes.dropna().is_unique and pd.to_numeric(found[0], errors="coerce").notna().any())
        if has_counts or (len(columns) == 2 and holds_labels):
            return found[0]
    is_text = len(columns) == 2 and not is_numeric(columns[0]) and not columns[0].dropna().is_unique
    is_text = is_text and bare(columns[0].name) not in programs.STATUS
    return columns[0] if is_text and (has_counts or columns[1].name == "value") else None
