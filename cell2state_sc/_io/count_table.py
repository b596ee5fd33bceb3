"""Tables of bulk counts, wide, long or one for each sample, as each sample's counts by barcode."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._adapter.columns import BLANKS, NO_BARCODE, Labels, listed, text
from . import count_file
from .cell_names import BASES
from .fields import THOUSANDS
from .headers import (
    BARCODE_HEADERS,
    COUNT_HEADERS,
    ROW_NAMES,
    SAMPLE_HEADERS,
    UNNAMED,
    among,
    columns_of,
    has_row_names,
    without,
)

_SHAPES = (
    "A table needs a header, and either its barcodes and then a column for each sample, or the columns 'barcode', "
    "'sample' and 'count'."
)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def _table(source: Any, *, is_one_sample: bool) -> pd.DataFrame:
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).is_file():
            raise FileNotFoundError(f"`counts`: {str(source)!r} is no file.")
        return count_file.read(path, is_one_sample=is_one_sample)
    if isinstance(source, pd.Series):
        source = source.to_frame().rename_axis("barcode" if source.index.nlevels == 1 else source.index.names)
    if not isinstance(source, pd.DataFrame):
        raise TypeError(
            f"`counts` must be a DataFrame, a path, or a dict from samples to those, not a {type(source).__name__}."
        )
    if source.size > count_file.MAX_COUNT_ENTRIES:
        raise count_file.too_large("The table")
    return source


def _barcodes_and_others(table: pd.DataFrame) -> tuple[pd.Series, list[pd.Series]]:
    table = table.copy(deep=False)
    table.columns = pd.Index([text(name) for name in table.columns])
    columns = columns_of(table)
    index = pd.Series(table.index.to_flat_index(), name=str(table.index.name or ROW_NAMES))
    if table.index.name and not has_row_names(table):  # Barcodes can be 0, 1, 2 and so on.
        columns.insert(0, index)
    if not columns:
        raise ValueError(f"The table has no columns. {_SHAPES}")
    barcodes = [*among(columns, BARCODE_HEADERS), *without(columns, *among(columns, SAMPLE_HEADERS)), *columns][0]
    is_in_doubt = barcodes.name not in (index.name, "0") and not among([barcodes], BARCODE_HEADERS)
    if is_in_doubt and _is_numeric(barcodes):
        if barcodes.is_unique:
            raise ValueError(
                f"The barcodes could be the numbers in the table's index, or those in {barcodes.name!r}. Name the "
                "right one 'barcode', as with `table.rename_axis('barcode')`."
            )
        barcodes = index
    return barcodes, [values for values in without(columns, barcodes) if values.name not in UNNAMED]


def _rows_with_barcode(labels: Labels, rows: Any, advice: str) -> tuple[Any, pd.Index]:
    rows = rows[labels.codes[rows] >= 0]
    barcodes = pd.Index(labels.names[labels.codes[rows]], dtype=object)
    if not barcodes.is_unique:
        raise ValueError(
            f"Barcodes stand in several rows ({listed(barcodes[barcodes.duplicated()].unique()[:4], 3)}). If those "
            f"are parts of one library, such as lanes, add them up with `groupby(...).sum()`. {advice}"
        )
    return rows, barcodes


def _wide(barcodes: pd.Series, columns: list[pd.Series]) -> dict[str, pd.Series]:
    names = pd.Index([values.name for values in columns])
    if not names.is_unique:
        raise ValueError(f"The table has several columns {listed(names[names.duplicated()])}. Rename them.")
    rows, index = _rows_with_barcode(Labels.of(barcodes, NO_BARCODE), np.arange(len(barcodes)), _SHAPES)
    kept = slice(len(rows)) if len(rows) and rows[-1] == len(rows) - 1 else rows  # A slice copies nothing.
    return {str(values.name): pd.Series(values.array[kept], index, copy=False) for values in columns}


def _long(barcodes: pd.Series, samples: pd.Series, counts: pd.Series) -> dict[str, pd.Series]:
    labels, of_rows = Labels.of(barcodes, NO_BARCODE), Labels.of(samples)
    if len(lost := np.flatnonzero((of_rows.codes < 0) & (labels.codes >= 0))):
        raise ValueError(f"A row of the barcode {text(barcodes.iloc[lost[0]])!r} has no sample in {samples.name!r}.")
    rows_of = pd.Series(of_rows.codes).groupby(of_rows.codes).indices
    by_sample = {}
    for code, name in enumerate(of_rows.names):
        advice = f"Otherwise give each library its own name in {samples.name!r}, in place of {name!r}."
        rows, index = _rows_with_barcode(labels, rows_of[code], advice)
        by_sample[name] = pd.Series(counts.array[rows], index)
    return by_sample


def _count_column(columns: list[pd.Series]) -> pd.Series:
    for found in (
        among(columns, {"count"}),
        among(columns, COUNT_HEADERS),
        columns,
        list(filter(_is_numeric, columns)),
    ):
        if len(found) == 1:
            return found[0]
    raise ValueError(f"The counts are not evident among {listed(c.name for c in columns)}. Name their column 'count'.")


def _sample_column(barcodes: pd.Series, columns: list[pd.Series]) -> pd.Series | None:
    """That of a long table. A wide one can have a sample that is called "day" or "batch"."""
    for headers in ({"sample", "sampleid", "samplename"}, SAMPLE_HEADERS):
        found = among(columns, headers)
        if len(columns) < 2 or len(found) != 1:
            continue
        holds_labels = not (barcodes.dropna().is_unique and pd.to_numeric(found[0], errors="coerce").notna().any())
        if among(columns, COUNT_HEADERS) or (len(columns) == 2 and holds_labels):
            return found[0]
    is_text = len(columns) == 2 and not _is_numeric(columns[0]) and not columns[0].dropna().is_unique
    return columns[0] if is_text and (among(columns[1:], COUNT_HEADERS) or columns[1].name == "value") else None


def _all_samples(source: Any) -> dict[str, pd.Series]:
    barcodes, columns = _barcodes_and_others(_table(source, is_one_sample=False))
    if re.fullmatch(BASES, str(barcodes.name)):
        raise ValueError(
            f"The table's first line holds the barcode {barcodes.name!r}. {_SHAPES} Pass files of one sample each as "
            "{'sample': path}."
        )
    if not columns or barcodes.empty:
        raise ValueError(f"The table has {len(barcodes):,} rows and {len(columns)} columns of counts. {_SHAPES}")
    if (samples := _sample_column(barcodes, columns)) is not None:
        return _long(barcodes, samples, _count_column(without(columns, samples)))
    if any(str(values.name).startswith("Unnamed: ") and _is_numeric(values) for values in columns):
        raise ValueError(
            "A column of counts has no header. Remove any title. If the header has slipped to the left, as R's does in "
            "a spreadsheet, put 'barcode' before it."
        )
    return _wide(barcodes, columns)


def _one_sample(source: Any) -> pd.Series:
    barcodes, columns = _barcodes_and_others(_table(source, is_one_sample=True))
    counts = columns[0] if barcodes.name == "0" and columns else _count_column(columns)  # without a header, the second
    rows, index = _rows_with_barcode(Labels.of(barcodes, NO_BARCODE), np.arange(len(barcodes)), "")
    return pd.Series(counts.array[rows], index)


def read(counts: Any, wanted: list[str] | None) -> dict[str, pd.Series]:
    """The values are not yet checked, since those of an unlisted column need not be counts."""
    if not isinstance(counts, Mapping):
        return _all_samples(counts)
    sources = {text(sample): source for sample, source in counts.items()}
    if not counts or len(sources) < len(counts) or "" in sources:
        raise ValueError(f"`counts` must map each sample to its table, under its own name. It has {listed(counts)}.")
    by_sample, n_entries = {}, 0
    for sample, source in sources.items():
        try:
            is_read = wanted is None or sample in wanted
            by_sample[sample] = _one_sample(source) if is_read else pd.Series([], dtype="f8")
        except ValueError as error:
            raise ValueError(f"Sample {sample!r}: {error}") from None
        n_entries += 2 * len(by_sample[sample])
        if n_entries > count_file.MAX_COUNT_ENTRIES:
            raise count_file.too_large("The set of tables")
    return by_sample


def _from_text(values: pd.Series, sample: str) -> pd.Series:
    labels = Labels.of(values, BLANKS)
    spelled = pd.Series(labels.names, dtype=object)
    parsed = pd.to_numeric(spelled, errors="coerce").to_numpy("f8")
    dotted = [name for name in labels.names if "." in name]
    is_text = pd.api.types.infer_dtype(values) == "string"
    is_ambiguous = is_text and all(map(THOUSANDS.fullmatch, dotted))
    if wrong := [*spelled[np.isnan(parsed)][:1], *dotted[:1] * is_ambiguous]:
        raise ValueError(
            f"The sample {sample!r} must hold plain numbers, and it has {wrong[0]!r}. Write them without a thousands "
            "separator or a decimal comma, and remove any title. If the column is no sample, list the others in "
            "`samples`."
        )
    return pd.Series(np.r_[parsed, np.nan][labels.codes], values.index)


def numbers(values: pd.Series, sample: str) -> pd.Series:
    """One sample's counts as floats, with NaN for an empty entry."""
    found = (values if _is_numeric(values) else _from_text(values, sample)).to_numpy("f8", na_value=np.nan)
    for kind, is_wrong in (("negative", found < 0), ("infinite", np.isinf(found))):
        if is_wrong.any():
            row = is_wrong.argmax()
            raise ValueError(
                f"The sample {sample!r} has {kind} numbers, such as {found[row]:g} for {values.index[row]!r}. Pass the "
                "counts themselves, not fold changes or logarithms."
            )
    return pd.Series(found, values.index, copy=False)
