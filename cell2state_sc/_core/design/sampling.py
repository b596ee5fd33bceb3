"""Subsampling of large experiments. Informative clones are oversampled, and inverse probability weights undo that."""

import numpy as np

from ... import _log
from ..compute.arrays import Array, sample_within
from .units import FULL_SIZE, Units

CELLS_PER_CLONE = 2 * FULL_SIZE
COMMON_SHARE = 0.25  # Share of the cell budget reserved for the other clones when the informative ones could fill it.
ENOUGH = 3  # Cells needed, as a multiple of the informative clones' cells. More than two controls per case add little.
UNUSUAL = 3  # Standard deviations from the mean. This corresponds to a fate that under a tenth of the clones have.
# Largest share of the sample given to unusual clones per criterion, so common outcomes lose little.
UNUSUAL_SHARE = 0.25


def draw_priority(values: Array, weights: Array) -> Array:
    """Return each clone's sampling probability relative to a typical clone, from its `values` as clones x columns.

    It grows with the squared standardised distance from the mean. Each rare outcome therefore gets about the same share
    of the sample, however rare it is.
    """
    shares = (weights / (weights.sum() or 1)).astype("f4")
    squares = np.square((values - shares @ values).astype("f4", copy=False))
    squares /= (shares @ squares).clip(1e-30)
    excess = (squares.max(1) - UNUSUAL**2).clip(0) * (weights > 0)
    room = UNUSUAL_SHARE / (1 - UNUSUAL_SHARE) * np.count_nonzero(weights)
    return 1 + excess * min(1, room / excess.sum(dtype="f8").clip(1e-30))


def subject_priority(balance: Array) -> Array:
    """Return priorities that favour small subjects, from each clone's factor in `Units.balance`.

    A uniform sample would consist mostly of the largest subject.
    """
    return (balance / balance.mean()).clip(1)


def cells_per_clone(n_early: Array, is_informative: Array, n_cells: int, fewest: int = FULL_SIZE) -> int:
    """Return the cap on cells per clone that lets enough clones fit in `n_cells`.

    An additional clone is more informative than an additional cell of the same clone.
    """
    for limit in range(CELLS_PER_CLONE, fewest, -1):
        size = n_early.clip(max=limit)
        if min(size.sum(), ENOUGH * size[is_informative].sum()) <= n_cells:
            return limit
    return fewest


def _draw(order: Array, size: Array, priorities: Array, n_cells: float) -> tuple[Array, Array]:
    """Draw clones up to `n_cells` by priority sampling. Return them and their inverse probability weights."""
    places = (np.arange(len(order)) + 0.5) / priorities[order]
    ranked = np.argsort(places, kind="stable")
    count = np.searchsorted(np.cumsum(size[order[ranked]]), n_cells, side="right")
    drawn = order[ranked[:count]]
    if count in (0, len(order)):
        return drawn, np.ones(count)
    inverse_chance = (len(order) / (places[ranked[count]] * priorities[drawn])).clip(1)
    return drawn, inverse_chance * len(order) / inverse_chance.sum()


def draw_clones(
    size: Array, is_informative: Array, n_cells: int, rng: np.random.Generator, priorities: Array | None = None
) -> Array:
    """Sample clones whose sizes sum to about `n_cells`, and return their sampling weights (0 if not drawn).

    Informative clones, such as the linked ones where most have vanished, are drawn first. Within them, and within the
    others, the probabilities follow the `priorities`. The weights correct for both preferences.
    """
    order = rng.permutation(len(size))
    if size.sum() <= n_cells:
        return np.ones(len(size))
    priorities = np.ones(len(size)) if priorities is None else priorities
    first, common = order[is_informative[order]], order[~is_informative[order]]
    room = n_cells - min(size[common].sum(), COMMON_SHARE * n_cells)
    some_first, first_factor = _draw(first, size, priorities, room)
    some_common, common_factor = _draw(common, size, priorities, n_cells - size[some_first].sum())

    factor = np.zeros(len(size))
    factor[some_first], factor[some_common] = first_factor, common_factor
    return factor * (len(some_first) / len(first) if len(first) else 1)


def log_sample(purpose: str, drawn: Units, n_clones: int, n_cells: int) -> None:
    """Log how many of the `n_clones` clones and `n_cells` early cells were left out, if any."""
    lost_clones, lost_cells = n_clones - drawn.n_clones, n_cells - len(drawn.rows)
    if lost_clones:
        _log.info(
            f"    {purpose}: left out {lost_clones:,} of {n_clones:,} clones and {lost_cells:,} of {n_cells:,} early "
            "cells. Clones with a rare outcome were preferred, and weights undo that"
        )
    elif lost_cells:
        _log.info(f"    {purpose}: left out {lost_cells:,} of {n_cells:,} early cells, all of them from large clones")


def draw_cells(clone: Array, limit: int, rng: np.random.Generator) -> Array:
    """Ascending positions of up to `limit` of each clone's cells."""
    return np.sort(sample_within(clone, limit, rng))
