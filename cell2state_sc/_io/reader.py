"""The one way from a path to a DataFrame: which line is the header, and what separates the values."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .headers import ROW_NAMES, TITLE_HINT, bare

MARKS = "\t,;| "  # in the order of preference
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_COMMENT_LINES = 500  # Pipelines write a few dozen at most.
N_LINES = 20  # from the header on, which is enough to see the separator
_EMPTY_ENTRIES = ["", "NA", "NaN", "nan", "#N/A"]  # Rarer spellings make a column text, which is only slower.
_AS_TEXT = {"dtype": object, "keep_default_na": False, "encoding": "utf-8-sig"}
_AS_LINES = {"sep": "\x1f", "names": ["line"], "quoting": csv.QUOTE_NONE, "skip_blank_lines": False, **_AS_TEXT}
_COMMENT = r'"?#(#|\s[^\t,;|]*\W*$|$)'  # Another line that starts with # can be the header, as TREX's is.


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """The parser's errors in the user's terms."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is not UTF-8 text. Save it as CSV with the UTF-8 encoding, or pass a DataFrame."
        ) from None
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{path} cannot be read, because its rows differ in length ({str(error).strip()}). Give every row the "
            f"header's columns, and write numbers without a thousands separator. {TITLE_HINT}"
        ) from None


def _sheet(path: Path) -> str:
    """A workbook's table as text."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise ValueError(f"{path} has the sheets {list(filled)}. Choose one with `pd.read_excel`, and pass that.")
    return "".join(sheet.to_csv(sep="\t", header=False, index=False) for sheet in filled.values())


def _parse(source: Path | str, **options: Any) -> Any:
    return pd.read_csv(source if isinstance(source, Path) else io.StringIO(source), **options)


def _separator(lines: pd.Series) -> str:
    """A mark that the usual row has, and if possible the header. A header above R's row names may have none."""
    header, *rows = lines.str.replace(r'"[^"]*"', '""', regex=True)
    row = sorted(rows, key=lambda row: sum(map(row.count, MARKS)))[(len(rows) - 1) // 2] if rows else header
    marks = [mark for mark in MARKS if mark in row and not (mark == " " and "\t" in row)]
    return min(marks, key=lambda m: (m not in header, m == " ", header.count(m) != row.count(m)), default=" ")


def _header_position(lines: pd.Series, headers: Collection[str], sep: str | None) -> int:
    """The one widest line with a usual header. Failing that, the first below a comment or a title."""
    fields = [list(filter(str.strip, re.split(r"[\t,;|]", line))) for line in lines]
    widths = [len(own) * any(bare(field) in headers for field in set(own)) for own in fields]
    if max(widths) and widths.count(max(widths)) == 1:
        return widths.index(max(widths))
    mark = sep or _separator(lines)
    rows = [list(filter(None, _fields(line, mark))) for line in lines.head(3)]
    for i, own in enumerate(rows[1:], 1):  # A title is short, and stands above names. A header stands above values.
        is_wider = len(own) > 1 + max(map(len, rows[:i]))
        if is_wider and mark != " " and not any(bare(field).isdigit() for field in own):
            return i
    return int(bool(re.match(_COMMENT, lines.iloc[0])))


def _fields(line: str, mark: str) -> list[str]:
    limit = csv.field_size_limit()
    if len(line) > limit:  # starcode's lists of members can be longer than a field may be.
        line = re.sub(f'"[^"]*"|[^"{re.escape(mark)}]+', lambda field: field[0] if len(field[0]) < limit else "-", line)
    return [field.strip() for field in next(csv.reader([line.strip(" ")], delimiter=mark, skipinitialspace=True))]


@dataclass(frozen=True)
class File:
    path: Path
    source: Path | str  # the path, or the text of a workbook
    mark: str
    start: int  # the line of the first row
    rows: list[list[str]]  # the first few. The first is the header, if there is one.

    @classmethod
    def open(cls, path: Path, headers: Collection[str] = (), sep: str | None = None) -> "File":
        """`headers` are names that its columns usually have."""
        with explained(path):
            source = _sheet(path) if path.suffix.lower() in WORKBOOKS else path
            lines = _parse(source, nrows=MAX_COMMENT_LINES + N_LINES, **_AS_LINES)["line"].fillna("")
        lines = lines[(lines.str.strip(MARKS + '"') != "") & ~lines.str.match('"?sep=.')]
        if lines.empty:
            return cls(path, source, sep or ",", 0, [])
        n_comments = lines.str.match('"?#').cummin().sum()
        lines = lines.iloc[max(n_comments - 1, 0) :].head(N_LINES)
        lines = lines.iloc[_header_position(lines, headers, sep) :]
        mark = "\t" if isinstance(source, str) else sep or _separator(lines)
        return cls(path, source, mark, lines.index[0] if len(lines) else 0, [_fields(line, mark) for line in lines])

    def lines(self) -> pd.Series:
        with explained(self.path):
            return _parse(self.source, **_AS_LINES)["line"].fillna("")

    def names(self, has_header: bool = True) -> list[str]:
        """Without a header, the columns are numbered."""
        width = max(map(len, self.rows), default=0)
        if not (has_header and self.rows):
            return [str(i) for i in range(width)]
        header, *rows = self.rows
        has_more_separators = header[-1] != "" and not any(row[-1] for row in rows)
        lengths = sorted(map(len, rows))  # Between spaces, an empty value leaves no trace.
        usual = lengths[-1 if self.mark == " " else (len(rows) - 1) // 2] if rows else 0
        if usual == len(header) + 1 and not has_more_separators:
            header = [ROW_NAMES, *header]  # as R writes it
        if any(any(row[len(header) :]) for row in rows):
            with explained(self.path):
                raise pd.errors.ParserError("a row is longer than the header")
        return [name or f"Unnamed: {i}" for i, name in enumerate(header + [""] * (width - len(header)))]

    def is_longer(self, n_rows: int) -> bool:
        """Lines are skipped, which is far quicker than parsing them. Plain text that is too small is not read."""
        shortest = min(sum(map(len, row)) + len(row) for row in self.rows)
        if self.path.suffix in (".csv", ".tsv", ".txt") and 2 * self.path.stat().st_size < n_rows * shortest:
            return False
        with explained(self.path):
            return len(_parse(self.source, skiprows=lambda i: i < self.start + n_rows, nrows=1, **_AS_LINES)) > 0

    def parse(self, **options: Any) -> Any:
        usual = {"sep": r"\s+" if self.mark == " " else self.mark, "skipinitialspace": True, "skiprows": self.start}
        return _parse(self.source, **(_AS_TEXT | usual | options))

    def table(
        self, *, has_header: bool = True, columns: Collection[str] | None = None, numbers: Collection[str] = ()
    ) -> pd.DataFrame:
        """All is text, but for the `numbers`, which are parsed as such if they can be."""
        names = self.names(has_header)
        kept = [i for i, name in enumerate(names) if columns is None or name in columns]
        if len(self.rows) <= has_header:
            return pd.DataFrame(columns=[names[i] for i in kept], dtype=object)
        options: dict[str, Any] = {"usecols": kept} if len(kept) < len(names) else {}
        if numbers:
            options |= {"dtype": {i: object for i in kept if names[i] not in numbers}, "na_values": _EMPTY_ENTRIES}
        with explained(self.path), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Text among the numbers is refused later, by name.
            table = self.parse(skiprows=self.start + has_header, names=range(len(names)), **options)
        table.columns = [names[i] for i in kept]
        return table
