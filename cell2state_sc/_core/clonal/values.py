"""The values of cells, read a batch of whole clones or a block of features at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices

BATCH_ENTRIES = 2**20  # A batch and its products then take some 30 MB.
HELD_ENTRIES = 2**22  # Entries converted from CSR to CSC at once, which takes some 100 MB.
MIN_HELD = 4  # Minimum blocks of columns per pass. With fewer, reading takes longer than the computation.


@dataclass(frozen=True)
class Values:
    """A lazy matrix of cells x features. `take` returns the rows of the given cells."""

    take: Callable[[Array], sp.csr_array]
    n_features: int
    entries_per_cell: float
    column: str = ""  # the column of obs whose categories are the features, if any
    # Index of the first gene if the features are RNA amounts. Earlier features are gene sets, with a level of 1.
    first_gene: int | None = None

    @property
    def _batch_cells(self) -> int:
        return max(1, int(BATCH_ENTRIES / max(self.entries_per_cell, 100)))

    def columns(self, n_cells: int, width: int) -> Iterator[sp.csc_array]:
        """Yield all cells x `width` features at a time. Values are stored by cell, so each pass fills many blocks."""
        per_block = max(self.entries_per_cell, 1) / self.n_features * width * n_cells
        n_held = width * max(int(HELD_ENTRIES / per_block), MIN_HELD)
        batches = np.split(np.arange(n_cells), range(self._batch_cells, n_cells, self._batch_cells))
        for part in slices(self.n_features, n_held):
            held = sp.vstack([self.take(cells)[:, part] for cells in batches], format="csr").tocsc()
            yield from (held[:, block] for block in slices(held.shape[1], width))

    def batches(self, order: Array, keys: Array, whole: Array) -> Iterator[tuple[Array, sp.csr_array]]:
        """Yield batches of cells in this `order`, with their values.

        A batch ends where `keys` changes, and never splits a run of cells with the same value of `whole`.
        """
        starts = np.flatnonzero(np.diff(whole[order], prepend=-1))
        is_cut = (np.diff(starts // self._batch_cells) != 0) | (np.diff(keys[order[starts]]) != 0)
        return ((cells, self.take(cells)) for cells in np.split(order, starts[1:][is_cut]))
