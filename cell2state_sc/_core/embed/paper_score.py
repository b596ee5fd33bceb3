"""The held-out test of the paper flavor, whose table of targets is wide and stays where the data are."""

from dataclasses import replace

import numpy as np

from ..compute.arrays import Array, slices
from ..compute.blocks import Blocks, Held
from ..design.futures import Futures
from ..design.observed import Observed
from ..design.units import N_FOLDS
from .heldout import Agreement, Test
from .kernel import KernelMap, by_fold


def _observe(targets: Array, n_early: Array, fold: Array, directions: list[Array]) -> tuple[Array, float]:
    """Each clone's centred targets along its own fold's directions, and their weighted sum of squares."""
    mean = n_early @ targets / n_early.sum()  # That late cells differ from early ones is no prediction.
    observed, total = np.empty((len(targets), directions[0].shape[1])), 0.0
    for chunk in slices(len(targets), 2**13):
        centred = targets[chunk] - mean
        total += float(n_early[chunk] @ np.square(centred).sum(1))
        for i in range(N_FOLDS):
            own = fold[chunk] == i
            observed[chunk][own] = centred[own] @ directions[i]
    return observed, total


def score(
    blocks: Blocks, futures: Futures, fold: Array, maps: list[KernelMap], directions: list[Array], targets: Held
) -> tuple[Test, Array]:
    """The test and the spectrum. Each fold has a frame of its own, so the nuisance is fitted within it."""
    values, total = blocks.fetch(blocks.derive(_observe, targets, futures.units.n_cells, fold, directions))
    predicted = blocks.stack(by_fold(maps), futures.units.rows, fold[futures.units.clone]).astype("f8")
    observed = Observed(values, futures.units.n_cells.astype("f8"), futures.units)

    means = observed.units.clone_means(predicted)
    within = observed.units.clone_means(np.square(predicted - means[futures.units.clone]))
    for i in np.unique(fold):
        own = fold == i
        in_fold = observed.select(own)
        in_fold = replace(in_fold, units=in_fold.units.unstratified())
        means[own] = in_fold.adjust(means[own])
    products = observed.weights[:, None] * means * values  # clones x components
    squares = observed.weights[:, None] * (np.square(means) + within)
    totals = total * observed.shares  # The clones' own parts stay on the workers.
    if total < 1e-6:  # The clones' futures differ by rounding at most.
        return Agreement(futures.units, products[:, 0], futures.linked, totals, 0 * totals).test(), 0 * squares[0]

    # An untuned map overshoots, which would hide a real component: give each its best scale.
    spectrum = products.sum(0).clip(0) ** 2 / squares.sum(0).clip(1e-300) / total
    return Agreement(futures.units, products.sum(1), futures.linked, squares.sum(1), totals).test(), spectrum
