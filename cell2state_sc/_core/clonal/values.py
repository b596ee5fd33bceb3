"""The values of cells, read a batch of whole clones or a block of features at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices

BATCH_ENTRIES = 2**20  # A batch and its products then take some 30 MB.
HELD_ENTRIES = 2**22  # of the features that are turned from rows into columns at once, which takes some 100 MB
MIN_HELD = 4  # blocks of columns, or reading would take longer than the work on them


@dataclass(frozen=True)
class Values:
    """Cells x features."""

    take: Callable[[Array], sp.csr_array]
    n_features: int
    entries_per_cell: float
    column: str = ""  # whose categories the features are, if they are
    first_gene: int | None = None  # where the features are amounts of RNA. Those before it are sets, with a level of 1.

    @property
    def _batch_cells(self) -> int:
        return max(1, int(BATCH_ENTRIES / max(self.entries_per_cell, 100)))

    def columns(self, n_cells: int, width: int) -> Iterator[sp.csc_array]:
        """All cells x `width` features at a time. The values are stored by cell, so one reading serves many blocks."""
        per_block = max(self.entries_per_cell, 1) / self.n_features * width * n_cells
        n_held = width * max(int(HELD_ENTRIES / per_block), MIN_HELD)
        batches = [np.arange(n_cells)[batch] for batch in slices(n_cells, self._batch_cells)]
        for part in slices(self.n_features, n_held):
            held = sp.vstack([self.take(cells)[:, part] for cells in batches], format="csr").tocsc()
            yield from (held[:, block] for block in slices(held.shape[1], width))

    def batches(self, order: Array, keys: Array, whole: Array) -> Iterator[tuple[Array, sp.csr_array]]:
        """Runs of the cells in this order, cut where their `keys` change and never where `whole` stays the same."""
        starts = np.flatnonzero(np.diff(whole[order], prepend=-1))
        is_cut = (np.diff(starts // self._batch_cells) != 0) | (np.diff(keys[order[starts]]) != 0)
        return ((cells, self.take(cells)) for cells in np.split(order, starts[1:][is_cut]))
