"""Clones that look like those with a rare outcome. A sample without them would make that outcome seem certain."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..compute.arrays import Array, even_sample, frame
from ..compute.blocks import Blocks
from ..design.observed import Observed
from ..design.sampling import UNUSUAL, draw_priority
from .rare import rare_columns

USUAL_CELLS, RARE_CELLS = 4000, 200  # They give a covariance and a mean well enough to choose a sample.


def _beyond(block: Array, center: Array, directions: Array) -> Array:
    """By how many standard deviations each cell is more than unusual in each direction."""
    return (block @ directions - center @ directions - UNUSUAL).clip(0).astype("f4")


def lookalikes(observed: Observed, blocks: Blocks) -> Array:
    """Each clone's sampling priority for lying far out towards a rare fate or rare survivors, if there are any."""
    observed, units = replace(observed, values=observed.values.clip(max=1)), observed.units
    rare = np.flatnonzero(rare_columns(observed))
    if not len(rare):
        return np.ones(units.n_clones)
    weights = observed.cell_weights
    samples = [even_sample(weights, USUAL_CELLS)]
    samples += [even_sample(weights * observed.values[units.clone, k], RARE_CELLS) for k in rare]
    cells, shares = zip(*((each, own / own.sum()) for each, own in samples), strict=True)
    usual, *others = np.split(blocks.take(units.rows[np.concatenate(cells)]), np.cumsum([*map(len, cells)])[:-1])

    # Fisher's discriminant, with a spread of 1.
    center, axes = shares[0] @ usual, frame(usual)[1]
    Z = (usual - center) @ axes
    covariance = Z.T * shares[0] @ Z
    covariance += (1e-4 * np.trace(covariance) + 1e-30) * np.eye(len(covariance))  # Columns may repeat each other.
    shifts = np.array([own @ X - center for own, X in zip(shares[1:], others, strict=True)]) @ axes
    slopes = np.linalg.solve(covariance, shifts.T)
    directions = (axes @ slopes / np.sqrt(np.sum(shifts.T * slopes, axis=0)).clip(1e-30)).astype("f4")
    beyond = blocks.stack(partial(_beyond, center=center, directions=directions), units.rows)
    return draw_priority(units.clone_means(beyond), observed.weights)
