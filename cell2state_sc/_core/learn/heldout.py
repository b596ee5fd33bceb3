"""Does early state predict the future of clones that the map never saw?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..compute.arrays import Array, group_means, group_sums, slices
from ..compute.blocks import Blocks, Held
from ..design.experiment import N_FOLDS, Design
from .kernel import KernelMap
from .settings import Settings


@dataclass(frozen=True)
class Maps:
    """What a flavor delivers: a map without each fold, and last the map of all clones."""

    maps: list[KernelMap]
    directions: list[Array]  # targets x components, for each map
    singular_values: Array
    targets: Held  # clones x targets, centred within replicates
    weights: Array  # clones x channels
    channel: Array  # of each target
    cells: Array  # a sample of the training cells
    axes: Array  # the plain geometry of the representation
    settings: Settings  # with every choice filled in
    untuned: bool = False  # The maps have no intercept, and their scale is not calibrated.


@dataclass(frozen=True)
class HeldOut:
    r2: float
    pvalue: float
    spectrum: Array  # each component's share of r2


def _observe(targets: Array, weights: Array, channel: Array, fold: Array, directions: list[Array]) -> tuple:
    """Each clone's weighted targets along its own fold's directions, and the weighted sum of squares."""
    observed, total = np.empty((len(targets), directions[0].shape[1]), "f4"), 0.0
    for chunk in slices(len(targets), 2**15):
        weighted = targets[chunk] * weights[chunk][:, channel]
        total += float(np.sum(weighted * targets[chunk], dtype="f8"))
        for i in range(N_FOLDS):
            observed[chunk][fold[chunk] == i] = weighted[fold[chunk] == i] @ directions[i]
    return observed, total


def score(blocks: Blocks, design: Design, fold: Array, maps: Maps, predicted: Array) -> HeldOut:
    """`predicted` has a row for each early cell, from its fold's map and in that map's own frame."""
    arguments = (maps.weights, maps.channel, fold, maps.directions)
    observed, total = blocks.fetch(blocks.derive(_observe, maps.targets, *arguments))
    clone = design.early_clone
    if maps.untuned:
        predicted = predicted - group_means(predicted, fold[clone], np.ones(len(clone)))[fold[clone]]
    agreement = group_sums(predicted, clone, design.n_clones) / design.n_early[:, None] * observed

    squares = np.zeros(2 * predicted.shape[1:])
    for i in range(N_FOLDS):
        own = fold[clone] == i
        rows, weights = predicted[own].astype("f8"), maps.weights[clone[own]] / design.n_early[clone[own], None]
        for channel in range(weights.shape[1]):
            directions = maps.directions[i][maps.channel == channel]
            squares += (rows.T * weights[:, channel] @ rows) * (directions.T @ directions)
    products = agreement.sum(0)
    gains = 2 * products - np.diag(squares) - 2 * np.tril(squares, -1).sum(1)
    # An untuned map overshoots, which would hide a real component: give each its best scale.
    spectrum = products.clip(0) ** 2 / np.diag(squares).clip(1e-300) if maps.untuned else gains

    # Clone A helps to predict B and B to predict A, so the scores' variance is up to twice that of independent ones.
    by_clone = agreement.sum(1)
    error = np.sqrt(2 * design.n_clones) * by_clone.std(ddof=1)
    if total < 1e-6 or error == 0:  # The clones' futures differ by rounding at most.
        return HeldOut(0.0, 1.0, np.zeros(len(gains)))
    return HeldOut(float(gains.sum() / total), float(ndtr(-by_clone.sum() / error)), spectrum / total)
