"""A bounded sample of an experiment. Past some thousands of clones, more do not move a fit."""

import numpy as np

from ..compute.arrays import Array, sample_within
from .units import FULL_SIZE

CELLS_PER_CLONE = 2 * FULL_SIZE
COMMON_SHARE = 0.25  # of the cells, is kept for the common clones if the precious ones could fill the sample
ENOUGH = 3  # times the precious clones' cells. Beyond two controls for a case, more add little.


def cells_per_clone(n_early: Array, precious: Array, n_cells: int, fewest: int = FULL_SIZE) -> int:
    """How many cells each clone may keep, so that enough clones fit in `n_cells`. A clone tells more than a cell."""
    for limit in range(CELLS_PER_CLONE, fewest, -1):
        size = n_early.clip(max=limit)
        if min(size.sum(), ENOUGH * size[precious].sum()) <= n_cells:
            return limit
    return fewest


def draw_clones(size: Array, precious: Array, n_cells: int, rng: np.random.Generator) -> Array:
    """A factor on each clone's weight, and 0 for those left out, so that their sizes sum to about `n_cells`.

    `precious` clones, such as the linked ones where most have vanished, are preferred. The factor undoes that.
    """
    order = rng.permutation(len(size))
    first, common = order[precious[order]], order[~precious[order]]
    room = n_cells - min(size[common].sum(), COMMON_SHARE * n_cells)
    some_first = first[np.cumsum(size[first]) <= room]
    some_common = common[np.cumsum(size[common]) <= n_cells - size[some_first].sum()]

    first_rate = len(some_first) / len(first) if len(first) else 1
    factor = np.zeros(len(size))
    factor[some_first] = 1
    factor[some_common] = first_rate * len(common) / max(len(some_common), 1)
    return factor


def draw_cells(clone: Array, limit: int, rng: np.random.Generator) -> Array:
    """Ascending positions of up to `limit` of each clone's cells."""
    return np.sort(sample_within(clone, limit, rng))
