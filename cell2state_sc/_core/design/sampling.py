"""A bounded sample of an experiment. Past some thousands of clones, more do not move a fit."""

import numpy as np

from ..compute.arrays import Array, sample_within

CELLS_PER_CLONE = 32  # twice the size at which a clone has its full weight
COMMON_SHARE = 0.25  # of the cells, is kept for the common clones if the precious ones could fill the sample


def draw_clones(n_early: Array, precious: Array, n_cells: int, rng: np.random.Generator) -> Array:
    """A factor on each clone's weight, and 0 for those left out, so that about `n_cells` early cells remain.

    `precious` clones, such as the linked ones where most have vanished, are preferred. The factor undoes that.
    """
    size = np.minimum(n_early, CELLS_PER_CLONE)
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


def draw_cells(clone: Array, rng: np.random.Generator) -> Array:
    """Ascending positions of a bounded number of each clone's cells."""
    return np.sort(sample_within(clone, CELLS_PER_CLONE, rng))
