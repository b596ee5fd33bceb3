"""A text file of bulk counts as a table, with its numbers parsed as numbers."""

import csv
import re
import warnings
from pathlib import Path

import pandas as pd

from .._adapter.columns import BLANKS, listed
from . import text_table
from .headers import BARCODE_HEADERS, ROW_NAMES, SAMPLE_HEADERS, UNNAMED, bare

MAX_COUNT_ENTRIES = 50_000_000  # rows x columns: twice a million barcodes in 24 samples
_EMPTY_ENTRIES = ["", "NA", "NaN", "nan", "#N/A"]  # Rarer spellings make a column text, which is only slower.
_LIKE_A_NUMBER = r"[-+]?\d[-+\d.,'\seE]*"


def too_large(what: str) -> ValueError:
    return ValueError(
        f"{what} has over {MAX_COUNT_ENTRIES:,} entries (rows x columns), which is the limit. Leave out the barcodes "
        "with a read or two, or the samples that you do not need."
    )


def _is_row(fields: list[str]) -> bool:
    """A barcode and its count, where a header could have been."""
    if len(fields) < 2 or bare(fields[0]) in {"", *BARCODE_HEADERS}:
        return False
    return fields[1].lower() in BLANKS or bool(re.fullmatch(_LIKE_A_NUMBER, fields[1]))


def _column_names(header: list[str], rows: list[list[str]]) -> list[str]:
    if repeated := [name for name in dict.fromkeys(header) if name and header.count(name) > 1]:
        raise ValueError(f"The header has {listed(repeated)} more than once. Give each sample its own name.")
    has_more_separators = header[-1] != "" and not any(row[-1] for row in rows)
    if rows and all(len(row) == len(header) + 1 for row in rows) and not has_more_separators:
        header = [ROW_NAMES, *header]  # as R writes it
    if any(any(row[len(header) :]) for row in rows):
        raise pd.errors.ParserError("a row is longer than the header")
    header = header + [""] * (max(map(len, rows), default=0) - len(header))
    return [name or f"Unnamed: {i}" for i, name in enumerate(header)]


def _may_be_thousands(values: pd.Series) -> bool:
    """Whether 1.234 may have stood for 1234. Then no count is below 1, or has four digits."""
    if values.dtype.kind != "f" or values.max() >= 1000 or values.between(0, 1, inclusive="neither").any():
        return False
    return bool((values % 1 > 0).any())


def _parse(path: Path, is_one_sample: bool) -> pd.DataFrame:
    lines = text_table.first_lines(path, BARCODE_HEADERS)
    if lines.empty:
        return pd.DataFrame(columns=[0, 1])
    mark, _ = text_table.layout(lines)
    short = lines.str.strip(" ").str[: csv.field_size_limit()]  # starcode's lists of members can be longer.
    first, *rows = (
        [field.strip() for field in next(csv.reader([line], delimiter=mark, skipinitialspace=True))] for line in short
    )
    names: list
    if is_one_sample and _is_row(first):
        start, names = lines.index[0], list(range(max(map(len, [first, *rows]))))
    else:
        start, names = lines.index[0] + 1, _column_names(first, rows)
    if text_table.is_longer(path, start + MAX_COUNT_ENTRIES // len(names)):
        raise too_large(str(path))

    def parsed(as_text: list) -> pd.DataFrame:
        options = text_table.parser_options(mark) | {"dtype": dict.fromkeys(as_text, object)}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Text among the counts is refused later, by name.
            return pd.read_csv(path, skiprows=start, names=names, na_values=_EMPTY_ENTRIES, **options)

    labels = [names[0], *(name for name in names if bare(name) in BARCODE_HEADERS | SAMPLE_HEADERS or name in UNNAMED)]
    table = parsed(labels)
    doubtful = [name for name in names if _may_be_thousands(table[name])]
    return parsed(labels + doubtful) if doubtful else table


def read(path: Path, *, is_one_sample: bool) -> pd.DataFrame:
    """Only the file of one sample may lack a header. Its columns are then numbered."""
    advice = "Give every row the header's columns, remove any title, and write numbers without a thousands separator."
    with text_table.explained(path, advice):
        return _parse(path, is_one_sample)
