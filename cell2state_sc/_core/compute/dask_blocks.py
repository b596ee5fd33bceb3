"""The same passes over a Dask array, on whatever scheduler is active."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import numpy as np

from ... import _log
from .arrays import Array, slices
from .blocks import Blocks, Held, Job, Piece, add_by_clone, read_rows, sum_by_clone, total
from .threads import MAX_THREADS, single_blas_thread

BLOCKS_PER_TASK = 8


class _Work:
    """One task's job and rows. As a plain object, Dask neither searches nor hashes it."""

    def __init__(self, job: Job, combine: Callable, pieces: list[Piece], start: int, name: str) -> None:
        self.job, self.combine, self.name = job, combine, name
        self.pieces = [((piece.rows - start).astype("i4"), piece.aligned) for piece in pieces]


def _do(work: _Work, chunk: Any, table: Array | None) -> Any:
    job = work.job if table is None else partial(work.job, table=table)
    return work.combine(job(read_rows(chunk, rows, work.name), *aligned) for rows, aligned in work.pieces)


def _merge(table: Array, *tasks: list[tuple[Array, Array]]) -> Array:
    # A copy, since Dask may run a task again on the same input.
    return add_by_clone(table.copy(), (part for parts in tasks for part in parts))


def _cluster() -> Any:
    """The active `dask.distributed` client, if any."""
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


@contextmanager
def _submitting() -> Iterator[None]:
    with warnings.catch_warnings(), single_blas_thread():
        # The tasks carry a few numbers for each cell, which only the client has. Dask has two wordings.
        warnings.filterwarnings("ignore", "Sending large graph|Large object of size")
        yield


def _keep(table: Held) -> Held:
    """Compute now, and leave the result with the scheduler, which can rebuild it if a worker dies."""
    with _submitting():
        (table,) = dask.persist(table)
        dask.delayed(type)(table).compute()
    return table


class DaskBlocks(Blocks):
    """Tasks go out in batches, which bounds what waits in memory on the client and on the workers."""

    def _batches(self, job: Job, combine: Callable, rows: Array, aligned: tuple, table: Held) -> Iterator[list]:
        task_rows = BLOCKS_PER_TASK * self.block_rows
        chunks = self.X.rechunk((task_rows, -1)).to_delayed()[:, 0]
        by_task: dict[int, list[Piece]] = {}
        for piece in self.pieces(rows, aligned):
            by_task.setdefault(piece.start // task_rows, []).append(piece)
        numbers, client = list(by_task), _cluster()
        batches = list(slices(len(numbers), 2 * max(MAX_THREADS, sum(client.nthreads().values()) if client else 0)))
        for batch in _log.progress(batches, len(batches), "batches of cells"):
            yield [
                dask.delayed(_do)(_Work(job, combine, by_task[i], i * task_rows, self.name), chunks[i], table)
                for i in numbers[batch]
            ]

    def _results(self, job: Job, combine: Callable, rows: Array, aligned: tuple, table: Held) -> Iterator[Any]:
        for tasks in self._batches(job, combine, rows, aligned, table):
            with _submitting():
                results = dask.compute(*tasks)
            yield from results

    def map(self, job: Job, rows: Array, *aligned: Array, table: Held = None) -> Iterator[Any]:
        return (result for results in self._results(job, list, rows, aligned, table) for result in results)

    def sum(self, job: Job, rows: Array, *aligned: Array, table: Held = None) -> Any:
        return total(self._results(job, total, rows, aligned, table))

    def clone_sums(
        self, job: Job, rows: Array, clone: Array, *aligned: Array, shape: tuple[int, int], dtype: Any
    ) -> Held:
        table = dask.delayed(np.zeros)(shape, dtype)
        for tasks in self._batches(partial(sum_by_clone, job), list, rows, (clone, *aligned), None):
            table = _keep(dask.delayed(_merge)(table, *tasks))
        return table

    def derive(self, function: Job, table: Held, *arguments: Any) -> Held:
        return _keep(dask.delayed(function)(table, *arguments))

    def fetch(self, table: Held) -> Any:
        return table.compute()
