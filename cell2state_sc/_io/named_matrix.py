"""A cell x barcode matrix with names on both axes, in either orientation."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .. import _log
from .._adapter.columns import listed, text
from .._core.compute.arrays import Array, slices
from .barcodes import are_entries, check_entries
from .calls import Calls, Request
from .cell_names import as_index, parts_of
from .headers import CELL_HEADERS, CLONE_HEADERS, UNNAMED, bare, has_row_names, is_void
from .reader import File

MAX_MATRIX_ENTRIES = 100_000_000  # Text spells out every zero, and this many take up to 3 GB to read.
MATRIX_ZEROS = 0.8  # A row of a large matrix has more zeros than this share, and one of a long table fewer.
BLOCK_ENTRIES = 2**22  # Only this many are dense at a time.
HEAD_ROWS = 20  # A long table shows in these that it is no matrix.
MAX_ROUNDS = 10  # Experiments have fewer rounds of tags than this, and more barcodes.
MIN_ROUND_LABELS = 20  # A round numbers at least this many clones.
_NUMBER_OF_WORD = {"false": "0", "true": "1", "": "nan", "na": "nan", "<na>": "nan", "none": "nan"}


def check_size(file: File) -> None:
    fields = file.rows[-1] if file.rows else [""]
    n_columns = max(len(fields) - 1, 1)
    max_rows = MAX_MATRIX_ENTRIES // n_columns
    if sum(field in ("0", "0.0") for field in fields) >= MATRIX_ZEROS * len(fields) and file.is_longer(1 + max_rows):
        raise ValueError(
            f"{file.path} is a matrix of {n_columns:,} columns and over {max_rows:,} rows, and the limit for text is "
            f"{MAX_MATRIX_ENTRIES:,} entries. Save it as a Matrix Market file, or with a row for each cell and barcode."
        )


def _numbers(block: pd.DataFrame) -> Array | None:
    """Rows x columns, with NaN for a blank. None if there is text."""
    values = block.to_numpy()
    if values.dtype.kind in "iufb":
        return values
    codes, found = pd.factorize(values.ravel("F"))
    spelled = (text(value).lower() for value in found)
    try:
        numbers = np.array([float(_NUMBER_OF_WORD.get(value, value)) for value in spelled])
    except ValueError:
        return None
    return np.r_[numbers, np.nan][codes].reshape(values.shape, order="F")


def _entries(values: pd.DataFrame, rows: Array) -> sp.coo_array | None:
    """None unless they are all numbers, and at least half are zeros."""
    if _numbers(values.head(HEAD_ROWS)) is None:
        return None
    blocks = []
    for part in slices(values.shape[1], max(1, BLOCK_ENTRIES // len(values))):
        numbers = _numbers(values.iloc[:, part])
        if numbers is None:
            return None
        blocks.append(sp.coo_array(numbers[rows].astype("f8")))
    entries = sp.hstack(blocks, format="coo")
    return entries if 2 * entries.nnz <= len(rows) * values.shape[1] else None


def _names_and_values(table: pd.DataFrame, cell_column: str | None) -> tuple[pd.Series, pd.DataFrame]:
    """The names of the rows are in `cell_column`, else in the index or the first column."""
    headers = [bare(name) for name in table.columns]
    if cell_column is not None and bare(cell_column) in headers:
        position = headers.index(bare(cell_column))
    elif has_row_names(table) and _numbers(table.iloc[:HEAD_ROWS, :1]) is not None:
        return table.index.to_series(name=table.index.name or UNNAMED[0]), table
    else:  # Row numbers may come before the names.
        position = int(table.columns[0] in UNNAMED and _numbers(table.iloc[:HEAD_ROWS, 1:2]) is None)
    is_value = [i != position and name not in UNNAMED for i, name in enumerate(table.columns)]
    return table.iloc[:, position], table.loc[:, is_value]


def _check_names(row_names: pd.Series, is_cell: bool) -> None:
    """Numbers that are mostly zeros, or stand below the name of a cell, are the matrix's first column."""
    numbers = _numbers(row_names.to_frame())
    if numbers is not None and (is_cell or are_entries(numbers)):
        raise ValueError(
            "The table is a matrix whose rows have no names: its first column holds entries. Add the names. Or, to "
            "match cells by position, pass a cells x clones array, or a file of numbers alone: no title, header or gap."
        )


def _is_another_cell(header: object, others: pd.Index, request: Request) -> bool:
    """Whether `header` has a part of our cells' names that the `others` lack."""
    own = parts_of([text(header)]) - parts_of(others)
    return header not in UNNAMED and bool(own & request.name_parts)


def _cells_are_columns(rows: pd.Index, columns: pd.Index, request: Request) -> bool:
    names, ours = request.distinct_names, request.name_parts
    by_row, by_column = ((np.sum(names.get_indexer(axis) >= 0), len(ours & parts_of(axis))) for axis in (rows, columns))
    return by_column > by_row


def _warn_if_rounds(entries: sp.coo_array, barcodes: pd.Index) -> None:
    if len(barcodes) < MAX_ROUNDS and len(np.unique(entries.data)) >= MIN_ROUND_LABELS:
        _log.warn(
            f"The table was read as counts of the barcodes {listed(barcodes)}. If its numbers name clones instead, "
            "pass the columns as `clone_column`, with missing=[0]."
        )


def calls(table: pd.DataFrame, request: Request) -> Calls | None:
    """A row for each entry above 0, and a blank one for each cell. None if the table is no matrix."""
    if request.clone_column is not None or request.count_column is not None or table.empty or table.index.nlevels > 1:
        return None
    samples = None
    if request.sample_column is not None:
        is_sample = np.array([bare(name) == bare(request.sample_column) for name in table.columns])
        if is_sample.sum() > 1 or is_sample.all():
            return None
        if is_sample.any():
            samples, table = table.iloc[:, is_sample.argmax()], table.loc[:, ~is_sample]
    if is_void(table.iloc[:, -1]):
        table = table.iloc[:, :-1]
    if table.shape[1] < 2:
        return None
    row_names, values = _names_and_values(table, request.cell_column)
    if values.shape[1] < 2 or (CELL_HEADERS | CLONE_HEADERS) & set(map(bare, values.columns)):
        return None
    rows = np.flatnonzero(row_names.notna() & (row_names != ""))
    entries = _entries(values, rows)
    if entries is None:
        return None

    cells, barcodes = as_index(list(map(text, row_names.iloc[rows]))), as_index(list(map(text, values.columns)))
    label = row_names.name
    is_turned = samples is None and _cells_are_columns(cells, barcodes, request)
    _check_names(row_names, is_turned and _is_another_cell(label, barcodes, request))
    if is_turned:
        cells, barcodes, entries, label = barcodes, cells, entries.T, "header"
    _log.info(f"clones from a matrix of {len(cells):,} cells and {len(barcodes):,} barcodes")
    check_entries(entries.data)
    _warn_if_rounds(entries, barcodes)
    cell = np.r_[entries.row, np.arange(len(cells))]
    blanks = np.full(len(cells), None)
    return Calls(
        cells=pd.Series(cells[cell], name=label),
        barcodes=[pd.Series(np.r_[barcodes[entries.col], blanks], name="barcode")],
        counts=pd.Series(np.r_[entries.data, np.zeros(len(cells))], name="entries"),
        samples=None if samples is None else samples.iloc[rows[cell]],
    )
