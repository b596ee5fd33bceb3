"""A text file as a table of text: which line is its header, and what separates its values."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from .headers import CELL_HEADERS, TITLE_HINT, bare

MARKS = "\t,;| "  # in the order of preference
MAX_COMMENT_LINES = 500  # Pipelines write a few dozen at most.
N_LINES = 20  # from the header on, which is enough to see the separator
MAX_MATRIX_ENTRIES = 100_000_000  # Text spells out every zero, and this many take up to 3 GB to read.
MATRIX_ZEROS = 0.8  # A row of a large matrix has more zeros than this share, and one of a long table fewer.
_AS_TEXT = {"dtype": object, "keep_default_na": False, "encoding": "utf-8-sig"}
_AS_LINES = {"sep": "\x1f", "names": ["line"], "quoting": csv.QUOTE_NONE, "skip_blank_lines": False, **_AS_TEXT}
_COMMENT = r'"?#(#|\s[^\t,;|]*\W*$|$)'  # Another line that starts with # can be the header, as TREX's is.


def _from_header(lines: pd.Series, headers: set[str]) -> pd.Series:
    """Comments or a title may come first. If just one line has one of the usual `headers`, that is the header."""
    n_comments = lines.str.match('"?#').cummin().sum()
    lines = lines.iloc[max(n_comments - 1, 0) :].head(N_LINES)
    is_header = lines.map(lambda line: any(bare(field) in headers for field in set(re.split(r"[\t,;|]", line))))
    start = is_header.argmax() if is_header.sum() == 1 else lines.head(1).str.match(_COMMENT).sum()
    return lines.iloc[start:]


def _separator(header: str, row: str) -> str:
    """A mark that the row has, and if possible the header. A header above R's row names may have none."""
    marks = [mark for mark in MARKS if mark in row and not (mark == " " and "\t" in row)]
    return min(marks, key=lambda m: (m not in header, m == " ", header.count(m) != row.count(m)), default=" ")


def first_lines(path: Path, headers: set[str]) -> pd.Series:
    """The lines from the header on, by their number and without the empty ones."""
    lines = pd.read_csv(path, nrows=MAX_COMMENT_LINES + N_LINES, **_AS_LINES)["line"].fillna("")
    return _from_header(lines[lines.str.strip(MARKS + '"') != ""], headers)


def layout(lines: pd.Series) -> tuple[str, str]:
    """The evident separator, and a usual row."""
    header, *rows = lines.str.replace(r'"[^"]*"', '""', regex=True)
    row = sorted(rows, key=lambda row: sum(map(row.count, MARKS)))[(len(rows) - 1) // 2] if rows else header
    return _separator(header, row), row


def parser_options(mark: str) -> dict[str, Any]:
    return {"sep": r"\s+" if mark == " " else mark, "skipinitialspace": True, **_AS_TEXT}


def is_longer(path: Path, n_lines: int) -> bool:
    """Skipping lines is far quicker than parsing them. Given a number, pandas would first list them all."""
    return len(pd.read_csv(path, skiprows=lambda line: line < n_lines, nrows=1, **_AS_LINES)) > 0


def _check_size(path: Path, row: str, mark: str, start: int) -> None:
    fields = row.split(mark)
    if sum(field in ("0", "0.0") for field in fields) < MATRIX_ZEROS * len(fields):
        return
    n_columns = max(len(fields) - 1, 1)
    max_rows = MAX_MATRIX_ENTRIES // n_columns
    if is_longer(path, start + 1 + max_rows):
        raise ValueError(
            f"{path} is a matrix of {n_columns:,} columns and over {max_rows:,} rows, and the limit for text is "
            f"{MAX_MATRIX_ENTRIES:,} entries. Save it as a Matrix Market file, or with a row for each cell and barcode."
        )


def _parse(path: Path, sep: str | None) -> pd.DataFrame:
    lines = first_lines(path, CELL_HEADERS)
    if len(lines) < 2:
        raise ValueError(f"{path} has no rows below its header.")
    evident, row = layout(lines)
    mark = sep or evident
    _check_size(path, row, mark, lines.index[0])

    options = {"skiprows": lines.index[0], **parser_options(mark)}
    table = pd.read_csv(path, **options)
    if isinstance(table.index, pd.RangeIndex):
        return table
    # The first row is longer than the header. Either rows end in a separator, or all of them start with a name.
    if table.index.nlevels == 1 and (table.iloc[:, -1] == "").all():
        return pd.read_csv(path, index_col=False, usecols=range(table.shape[1]), **options)
    if table.index.nlevels > 1 or (mark != " " and row.count(mark) < table.shape[1]):
        raise pd.errors.ParserError("the first row is longer than the header")
    return table


@contextmanager
def explained(path: Path, advice: str) -> Iterator[None]:
    """The parser's errors in the user's terms. `advice` is for rows that differ in length."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as CSV with the UTF-8 encoding, or pass a DataFrame."
        ) from None
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{path} cannot be read, because its rows differ in length ({str(error).strip()}). {advice}"
        ) from None


def read(path: Path, sep: str | None) -> pd.DataFrame:
    with explained(path, f"Give every row the header's columns, with a row for each cell and barcode. {TITLE_HINT}"):
        return _parse(path, sep)
