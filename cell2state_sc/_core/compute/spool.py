"""Sparse rows that are written once and read back in any order, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import scipy.sparse as sp

from .arrays import Array

SPOOLED_BYTES = 2**25  # in each of two files. More go to the system's folder for temporary files.
ENTRY_BYTES = 4


@dataclass(frozen=True)
class Spool:
    files: tuple[Any, Any]  # of the values and of their columns
    starts: Array  # of each row, in entries
    lengths: Array
    n_columns: int

    def take(self, rows: Array) -> sp.csr_array:
        """Not for several threads at once."""
        edges = np.r_[0, np.cumsum(self.lengths[rows])]
        values, columns = np.empty(edges[-1], "f4"), np.empty(edges[-1], "i4")
        starts, lengths = ((ENTRY_BYTES * each[rows]).tolist() for each in (self.starts, self.lengths))
        for file, array in zip(self.files, (values, columns), strict=True):
            rest = array.view("u1").data
            for start, length in zip(starts, lengths, strict=True):
                file.seek(start)
                file.readinto(rest[:length])
                rest = rest[length:]
        return sp.csr_array((values, columns, edges.astype("i4")), shape=(len(rows), self.n_columns))


@contextmanager
def spooled(chunks: Iterable[tuple[Array, sp.csr_array]], shape: tuple[int, int]) -> Iterator[Spool]:
    """`chunks` are rows' numbers and those rows."""
    starts, lengths = np.zeros((2, shape[0]), "i8")
    with SpooledTemporaryFile(SPOOLED_BYTES) as values, SpooledTemporaryFile(SPOOLED_BYTES) as columns:
        for rows, block in chunks:
            starts[rows] = values.tell() // ENTRY_BYTES + block.indptr[:-1].astype("i8")
            lengths[rows] = np.diff(block.indptr)
            values.write(np.ascontiguousarray(block.data, "f4").data)
            columns.write(np.ascontiguousarray(block.indices, "i4").data)
        yield Spool((values, columns), starts, lengths, shape[1])
