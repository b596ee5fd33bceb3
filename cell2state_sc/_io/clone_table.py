"""Long tables of cells and their barcodes, as pipelines write them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import Labels, as_list, listed
from .._core.compute.arrays import Array
from .barcodes import Barcodes

ROW_NAMES = "row names"
UNNAMED = (ROW_NAMES, "Unnamed: 0")
# Headers in lower case and without punctuation, from CoSpar, CellTagR, TREX, Cell Ranger, Cassiopeia and the like.
CELL_HEADERS = {"cell", "cellid", "cellname", "cellbarcode", "cellbc", "barcode"}
CLONE_HEADERS = {"clone", "cloneid", "clonenr", "clonotype", "clonotypeid", "rawclonotypeid", "lineage", "lineagegrp"}
TOO_FEW, FEW = 0.1, 0.5  # matching names, as a share of the shorter list
MISMATCHES = {
    "a suffix such as '-1' is on one side only, or differs": r"[-._]\d+$",
    "a sample prefix is on one side only, or differs": r"^.*[-_:#.|](?=[^-_:#.|]{4})",
    "a sample suffix is on one side only, or differs": r"[-_:#.|].*$",
    "both a sample prefix and a suffix such as '-1' differ": r"^.*[-_:#.|](?=[^-_:#.|]{4})|[-._]\d+$",
}
_HEADER = "If a file has a title or comment above its header, remove that."


def read(path: Path) -> pd.DataFrame:
    """Every value as text."""
    options = {"dtype": str, "keep_default_na": False, "encoding": "utf-8-sig"}
    try:
        lines = pd.read_csv(
            path,
            sep="\x1f",
            header=None,
            nrows=20,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            names=[0],
            **options,
        )[0]
        filled = [
            (i, re.sub(r'"[^"]*"', '""', line)) for i, line in enumerate(lines.fillna("")) if line.strip(' \t,;|"')
        ]
        # A title may come first. If just one line has a usual header for cells, that is the header.
        fields = [set(map(_bare, re.split(r"[\t,;|]", lines[i]))) for i, _ in filled]
        headers = [n for n, names in enumerate(fields) if names & CELL_HEADERS]
        filled = filled[headers[0] :] if len(headers) == 1 else filled
        if len(filled) < 2:
            raise ValueError(f"{path} has no rows below its header.")
        # The mark that the rows have, and if possible the header. A header above R's row names may have none.
        counts = {mark: sorted(line.count(mark) for _, line in filled[1:])[len(filled) // 3] for mark in "\t,;|"}
        marks = [mark for mark in counts if counts[mark]]
        separator = min(
            marks, key=lambda mark: (filled[0][1].count(mark) != counts[mark], mark not in filled[0][1]), default=r"\s+"
        )
        options |= {"sep": separator, "skiprows": filled[0][0], "skipinitialspace": True}
        table = pd.read_csv(path, **options)
        if table.index.nlevels > 1:
            raise pd.errors.ParserError("its first line is much shorter than its rows")
        if not isinstance(table.index, pd.RangeIndex) and (table.iloc[:, -1] == "").all():
            # Rows that end in a separator are one field longer than the header, as if they had row names.
            return pd.read_csv(path, index_col=False, usecols=range(table.shape[1]), **options)
        return table
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as CSV with the UTF-8 encoding, or pass a DataFrame."
        ) from None
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ValueError(f"{path} is not a table with one separator ({str(error).strip()}). {_HEADER}") from None


def _bare(header: object) -> str:
    return re.sub(r"[\W_]", "", str(header)).lower()


def _columns(table: pd.DataFrame) -> list[pd.Series]:
    """With the row names, if it has any, and without empty columns that have no header."""
    columns = [table.iloc[:, i].rename(str(name).strip()) for i, name in enumerate(table.columns)]
    if not isinstance(table.index, pd.RangeIndex) and not (table.index.dtype.kind == "i" and table.index.name is None):
        levels = table.index.to_frame(index=False)
        columns[:0] = [levels.iloc[:, i].rename(str(name or ROW_NAMES)) for i, name in enumerate(table.index.names)]
    return [
        values for values in columns if not str(values.name).startswith("Unnamed: ") or (values.fillna("") != "").any()
    ]


def _named(columns: list[pd.Series], name: str, argument: str) -> pd.Series:
    found = [c for c in columns if c.name == name] or [c for c in columns if _bare(c.name) == _bare(name)]
    if len(found) != 1:
        raise KeyError(
            f"`{argument}`: the table has {'several columns' if found else 'no column'} {name!r}. "
            f"Its columns are {listed((c.name for c in columns), 30)}. {_HEADER}"
        )
    return found[0]


def _only(candidates: Sequence[list[pd.Series]], columns: list[pd.Series], argument: str, hint: str = "") -> pd.Series:
    """The column in the first list of candidates that has just one."""
    for found in candidates:
        if len(found) == 1:
            return found[0]
    raise ValueError(
        f"Pass `{argument}`{hint}: it is not evident among {listed((c.name for c in columns), 30)}. {_HEADER}"
    )


def _cell_column(columns: list[pd.Series], names: pd.Index) -> pd.Series:
    """The column whose values are cell names or, failing that, whose header says so."""
    hits = [
        0 if values.dtype.kind == "f" else np.sum(names.get_indexer(Labels.of(values, ("",)).names) >= 0)
        for values in columns
    ]
    matching = [values for values, count in zip(columns, hits, strict=True) if count > max(hits) / 10]
    known = [values for values in columns if _bare(values.name) in CELL_HEADERS]
    unnamed = [values for values in columns if values.name in UNNAMED]
    if len(matching) > 1:
        return _only([[values for values in matching if _bare(values.name) in CELL_HEADERS]], columns, "cell_column")
    # Counts or row numbers can pass for the names of cells that are merely numbered.
    numbered = bool(names.str.isdigit().all())
    return _only([known if numbered else [], matching, known, unnamed], columns, "cell_column")


def _likely_cause(ours: pd.Index, theirs: pd.Index, n_matched: int) -> str:
    def overlap(pattern: str) -> int:
        left, right = (names.str.replace(pattern, "", regex=True).str.upper() for names in (ours, theirs))
        return len(left.intersection(right))

    counts = {cause: overlap(pattern) for cause, pattern in ({"they differ in case": "^$"} | MISMATCHES).items()}
    cause = next(cause for cause, count in counts.items() if count >= 0.9 * max(counts.values()))
    if counts[cause] > max(1.2 * n_matched, TOO_FEW * min(len(ours), len(theirs))):
        return f"Likely cause: {cause}. Make the names agree."
    return ""


def _match(cells: pd.Series, names: pd.Index) -> Array:
    """The position among `names` of each row's cell, or -1."""
    if str(cells.name) in names and not str(cells.name).isdigit():
        raise ValueError(
            f"The table has no header: its first line is the cell {cells.name!r}. Add a line that names the columns."
        )
    labels = Labels.of(cells, ("",))
    if not len(labels.names):
        raise ValueError(f"The table's column of cells, {cells.name!r}, is empty.")
    position = names.get_indexer(labels.names)
    n_matched, shorter = int(np.sum(position >= 0)), min(len(names), len(position))
    report = f"{n_matched:,} of the {len(position):,} cells in the table's {cells.name!r} match adata's {len(names):,}"
    theirs = pd.Index(labels.names, dtype=object)
    cause = _likely_cause(names, theirs, n_matched) if n_matched < shorter / 1.2 else ""
    if cause or n_matched < FEW * shorter:
        cause = cause or "The table may be of another sample, or `cell_column` may be another column."
        message = (
            f"Only {report}. The table has {listed(theirs[position < 0], 3)} and adata has "
            f"{listed(names.difference(theirs, sort=False), 3)}\n{cause}"
        )
        if n_matched < max(1, TOO_FEW * shorter):
            raise ValueError(message)
        _log.warn(message)
    _log.info(report)
    return np.r_[position, -1][labels.codes]


def barcodes(
    table: pd.DataFrame, obs_names: pd.Index, cell_column: str | None, clone_column: str | Sequence[str] | None
) -> Barcodes:
    names = pd.Index(obs_names, dtype=object).str.strip()
    if not names.is_unique:
        raise ValueError(
            f"adata has duplicate cell names ({listed(names[names.duplicated()], 3)}), so a table cannot be matched "
            "to it. Add the clones to each sample before joining them, or put the sample into the names on both sides."
        )
    columns = _columns(table)
    if len(columns) < 2 or table.empty:
        raise ValueError(
            f"A clone table needs rows, a column of cells and one of clones. This has {len(table)} rows and "
            f"{listed(c.name for c in columns)}."
        )
    chosen = [_named(columns, name, "clone_column") for name in ([] if clone_column is None else as_list(clone_column))]
    columns = [values for values in columns if not any(values is other for other in chosen)]
    cells = _cell_column(columns, names) if cell_column is None else _named(columns, cell_column, "cell_column")
    others = [values for values in columns if values is not cells]
    known = [values for values in others if _bare(values.name) in CLONE_HEADERS]
    chosen = chosen or [
        _only(
            [known, others, [c for c in others if c.name not in UNNAMED]], others, "clone_column", ", or a list of them"
        )
    ]
    _log.info(f"clones from the table's {listed(values.name for values in chosen)}")
    position = _match(cells, names)
    matched = np.flatnonzero(position >= 0)
    return Barcodes.from_columns([values.iloc[matched] for values in chosen], position[matched], len(names))
