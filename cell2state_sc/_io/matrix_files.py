"""Files with a cell x clone matrix that has no names."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .barcodes import are_entries
from .reader import File, explained

MAX_BARE_ENTRIES = 1_000_000_000  # LARRY's matrix has 770 million.
PARSED_ENTRIES = 2**22  # Only this many are dense at a time.


def read(path: Path, sep: str | None) -> Any | None:
    """None if the file is a table."""
    try:
        if ".mtx" in path.suffixes:
            return _matrix_market(path)
        if path.suffix == ".npy":
            return np.load(path, mmap_mode="r")
        if path.suffix == ".npz":
            return sp.load_npz(path)
    except (ValueError, EOFError) as error:
        kind = "Matrix Market" if ".mtx" in path.suffixes else path.suffix
        raise ValueError(f"{path} is not a valid {kind} file: {error}") from None
    with explained(path):
        return _bare_numbers(File.open(path, sep=sep))


def _matrix_market(path: Path) -> Any:
    from scipy.io import mmread

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of the sparse class it returns; any will do
        return mmread(path)


def _bare_numbers(file: File) -> sp.csr_array | None:
    """A first line of numbers is a row, and no header, if most are zeros."""
    path, rows = file.path, file.rows
    if not rows:
        return None
    void = {len(rows[0]) - 1: 0} if all(row[-1] == "" for row in rows) else {}  # a separator at the end of each line
    first = pd.to_numeric(pd.Series(rows[0]).drop(index=list(void)), errors="coerce")
    if first.iloc[1:].isna().any() or not are_entries(first.to_numpy()):
        return None
    if file.is_longer(MAX_BARE_ENTRIES // len(first)):
        raise ValueError(f"{path} has over {MAX_BARE_ENTRIES:,} entries, the limit. Save it as a Matrix Market file.")
    options = {"header": None, "keep_default_na": True}
    may_have_names = len({row[0] for row in rows}) == len(rows) > 2  # Two entries differ too easily.
    if may_have_names and file.parse(usecols=[0], **options)[0].dropna().is_unique:
        raise ValueError(
            f"{path} has no header, and its first column seems to name or number the rows. Remove that, or add one."
        )
    with file.parse(dtype="f4", chunksize=1 + PARSED_ENTRIES // len(first), **options) as chunks:
        try:
            blocks = [sp.csr_array(chunk.dropna(how="all").fillna(void).to_numpy()) for chunk in chunks]
        except ValueError as error:
            raise ValueError(f"{path} starts as a matrix without names, and must hold only numbers: {error}") from None
    return sp.vstack(blocks, format="csr")
