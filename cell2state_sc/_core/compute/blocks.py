"""Passes over the cells x dimensions matrix, a block of rows at a time.

A pass calls `job(block, *aligned)` on chosen rows, where `aligned` are arrays with an entry for each chosen row.
Blocks lie on a fixed grid, so results depend neither on threads nor on how a Dask array is chunked.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import _log
from .arrays import Array, group_sums
from .threads import thread_map

Job = Callable[..., Any]
Held = Any  # A per-clone table that stays where the data are: an array, or a Dask object.
BLOCK_ROWS = 8192
BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Piece:
    """The chosen rows within one block, and their share of the aligned arrays."""

    start: int
    rows: Array
    aligned: list[Array]


def read_rows(X: Any, rows: Array, name: str) -> Array:
    """Ascending rows as a dense, finite float array."""
    block = X[rows[0] : rows[-1] + 1]
    if len(rows) < block.shape[0]:
        block = (block.tocsr() if sp.issparse(block) else np.asarray(block))[rows - rows[0]]
    block = block.toarray() if sp.issparse(block) else np.asarray(block)
    block = np.ascontiguousarray(block, dtype=np.result_type(block.dtype, np.float32))
    if not np.isfinite(block).all():
        raise ValueError(f"{name} holds non-finite values (NaN or infinity). Remove those cells, or compute it again.")
    return block


def total(results: Iterable[Any]) -> Any:
    return reduce(operator.add, results)


def add_by_clone(table: Array, parts: Iterable[tuple[Array, Array]]) -> Array:
    for clones, sums in parts:
        table[clones] += sums
    return table


def sum_by_clone(job: Job, block: Array, clone: Array, *aligned: Array) -> tuple[Array, Array]:
    clones, local = np.unique(clone, return_inverse=True)
    return clones, group_sums(job(block, *aligned), local, len(clones))


class Blocks:
    """A matrix in memory, dense or sparse. `name` is how errors refer to it."""

    def __init__(self, X: Any, name: str = "The representation") -> None:
        self.X, self.name = X, name
        self.n_rows, self.n_columns = X.shape
        self.block_rows = min(BLOCK_ROWS, BLOCK_VALUES // self.n_columns)

    def pieces(self, rows: Array, aligned: Sequence[Array]) -> list[Piece]:
        starts = range(0, self.n_rows, self.block_rows)
        edges = np.searchsorted(rows, [*starts, self.n_rows])
        return [
            Piece(start, rows[low:high], [values[low:high] for values in aligned])
            for start, low, high in zip(starts, edges[:-1], edges[1:], strict=True)
            if high > low
        ]

    def map(self, job: Job, rows: Array, *aligned: Array, table: Held = None) -> Iterator[Any]:
        """The job's result for each block of the ascending `rows`. A `table` is passed on by that name."""
        bound = job if table is None else partial(job, table=table)
        pieces = self.pieces(rows, aligned)
        results = thread_map(lambda piece: bound(read_rows(self.X, piece.rows, self.name), *piece.aligned), pieces)
        return iter(_log.progress(results, len(pieces), "blocks of cells"))

    def sum(self, job: Job, rows: Array, *aligned: Array, table: Held = None) -> Any:
        return total(self.map(job, rows, *aligned, table=table))

    def stack(self, job: Job, rows: Array, *aligned: Array) -> Array:
        """The job's rows, one for each chosen row."""
        stacked, filled = np.empty(0), 0
        for result in self.map(job, rows, *aligned):
            if not filled:
                stacked = np.empty((len(rows), *result.shape[1:]), result.dtype)
            stacked[filled : filled + len(result)] = result
            filled += len(result)
        return stacked

    def take(self, rows: Array) -> Array:
        """A few rows, in any order."""
        ascending, position = np.unique(rows, return_inverse=True)
        return self.stack(np.asarray, ascending)[position]

    def clone_sums(
        self, job: Job, rows: Array, clone: Array, *aligned: Array, shape: tuple[int, int], dtype: Any
    ) -> Held:
        """The job's rows summed over each clone."""
        return add_by_clone(np.zeros(shape, dtype), self.map(partial(sum_by_clone, job), rows, clone, *aligned))

    def derive(self, function: Job, table: Held, *arguments: Any) -> Held:
        """`function(table, *arguments)`, computed and kept where the table is."""
        return function(table, *arguments)

    def fetch(self, table: Held) -> Any:
        return table
