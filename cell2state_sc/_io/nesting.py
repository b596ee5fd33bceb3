"""Whether several barcodes divide a clone: as rounds of tags, or because its cells differ in which they show."""

from itertools import permutations

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .barcodes import Barcodes

N_CHECKED = 200  # cells, which give a share to within 4%
MIN_NESTING_CELLS = 20  # Among fewer, a doublet or two make a large share.
MAX_STRAYS = 0.15  # of the cells. Doublets and misread tags give fewer, and crossed tags half or more.
MIN_SISTERS = 0.2  # of the later tags, beyond one for each founder. Receptor chains seldom have a second partner.
RIVAL = 0.4  # of a cell's highest count. Ambient barcodes stay below it, and a clone's own others mostly do not.


def founder_column(found: Barcodes) -> str | None:
    """The column within whose barcodes those of another lie, and which lies within none itself."""
    if len(found.columns) < 2:
        return None
    carried = found.carried.astype("i4").tocsc()
    parts = {name: carried[:, span] for name, span in found.columns.items()}
    pairs = [(outer, inner) for outer, inner in permutations(parts, 2) if _is_nested(parts[inner].T @ parts[outer])]
    later = {inner for _, inner in pairs}
    return next((outer for outer, _ in pairs if outer not in later), None)


def _is_nested(shared: sp.csr_array) -> bool:
    """`shared` counts the cells of each later tag (rows) and founder. A tag's first cell lies in one anyway."""
    shared = sp.csr_array(shared)
    shared = shared[np.flatnonzero(shared.sum(1) > 1)]
    if not shared.nnz:
        return False
    n_tags, n_founders = shared.shape[0], len(np.unique(shared.argmax(axis=1)))
    n_strays = shared.sum() - shared.max(axis=1).sum()
    return bool(n_strays <= MAX_STRAYS * (shared.sum() - n_tags) and 1 < n_founders <= (1 - MIN_SISTERS) * n_tags)


def overlapping_share(found: Barcodes, clones: pd.Categorical) -> float:
    """Of the barcoded cells: those whose clone shares two or half of its barcodes with one at least as large."""
    cells = np.flatnonzero(clones.codes >= 0)
    if len(cells) < MIN_NESTING_CELLS:
        return 0
    _, first, sizes = np.unique(clones.codes[cells], return_index=True, return_counts=True)
    sets = (found.carried[cells[first]] > 0).astype("i4")  # clones x barcodes
    checked = np.sort(clones.codes[cells])[:: 1 + len(cells) // N_CHECKED]
    shared, lengths = sp.coo_array(sets[checked] @ sets.T), sets.sum(1)
    own, other = checked[shared.row], shared.col
    is_alike = (shared.data > 1) | (3 * shared.data >= lengths[own] + lengths[other])
    overlaps = (own != other) & is_alike & (sizes[other] >= sizes[own])
    return len(np.unique(shared.row[overlaps])) / len(checked)


def rivalling_share(found: Barcodes) -> float:
    """Of the cells with one largest barcode: those with a close second, where another cell has the two reversed."""
    largest = found.near_largest(1)
    cells = np.flatnonzero(largest.per_cell == 1)
    if len(cells) < MIN_NESTING_CELLS:
        return 0
    first = (largest.carried[cells] > 0).astype("i4")  # cells x barcodes
    seconds = (found.near_largest(RIVAL).carried[cells] > 0).astype("i4") - first
    led = first.T @ seconds  # barcodes x barcodes: the cells in which one leads and the other is close
    cell, second = seconds.nonzero()
    if not len(cell):
        return 0
    is_mutual = led[second, first.indices[cell]] > 0
    return len(np.unique(cell[is_mutual])) / len(cells)
