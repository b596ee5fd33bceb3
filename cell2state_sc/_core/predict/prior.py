"""Early cells often resemble the fate that they are headed for, and the late cells show what each fate looks like."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..compute.arrays import Array, group_sums
from ..compute.blocks import total
from ..design.observed import Observed
from ..design.units import N_FOLDS
from .geometry import Geometry

PRIOR_RIDGE = 0.03  # of the late cells' largest variance. Early cells do not share their faint directions.


@dataclass(frozen=True)
class LateCells:
    """Late cells that have a value, barcoded or not."""

    X: Array
    values: Array  # cells x columns
    replicate: Array
    owner: Array  # the clone with which each is left out: its own, or one of its subject. -1 if it has none.

    def select(self, clones: Array) -> "LateCells":
        """Without those of the other clones."""
        kept, number = np.r_[clones, True][self.owner], np.r_[np.cumsum(clones) - 1, -1]
        return LateCells(self.X[kept], self.values[kept], self.replicate[kept], number[self.owner[kept]])


@dataclass(frozen=True)
class Guess:
    """The late cells' regression, times the one slope that the clones give it."""

    coefficients: Array  # (1 + coordinates) x columns
    left_out: Array  # cells x columns: each cell's prediction without its clone or that clone's late cells
    errors: Array  # the same, less what was observed


def _ridge(scatter: Array, width: int) -> Array:
    """From the scatter matrix of `width` coordinates and then the values, the slopes: coordinates x columns."""
    gram, cross = scatter[:width, :width], scatter[:width, width:]
    largest = np.linalg.norm(gram)  # It is near the largest eigenvalue, and far quicker.
    return np.linalg.solve(gram + (PRIOR_RIDGE * largest + 1e-6) * np.eye(width), cross).astype("f4")


class Prior:
    """The ridge regression of late cells' values on their own coordinates, within replicates."""

    def __init__(self, late: LateCells, geometry: Geometry, clone_fold: Array) -> None:
        Z, fold = geometry.coordinates(late.X), np.r_[clone_fold, -1][late.owner]
        table, folds = np.column_stack([np.ones(len(Z)), Z, late.values]), range(-1, N_FOLDS)
        parts = {i: (table[fold == i], late.replicate[fold == i]) for i in folds}
        products = {i: part[:, 1:].T @ part[:, 1:] for i, (part, _) in parts.items()}
        sums = {i: group_sums(*part, late.replicate.max(initial=0) + 1) for i, part in parts.items()}

        self.without = {}  # the slopes without the late cells of two folds, of which -1 stands for none
        for pair in [(-1, -1), *combinations(folds, 2)]:
            kept = [i for i in folds if i < 0 or i not in pair]
            totals = total(sums[i] for i in kept)  # replicates x (1 + coordinates + columns)
            between = totals[:, 1:].T @ (totals[:, 1:] / totals[:, :1].clip(1))
            slopes = _ridge(total(products[i] for i in kept) - between, Z.shape[1])
            self.without[pair] = self.without[pair[::-1]] = slopes

    def guess(self, Z: Array, fold: Array, observed: Observed, held_out: int = -1) -> Guess:
        """From the coordinates and folds of the early cells outside the fold `held_out`. No slope is negative."""
        units, weights, Y = observed.units, observed.weights, observed.residuals
        center = observed.cell_weights @ Z / weights.sum()
        index = np.empty((len(Z), Y.shape[1]))  # cells x columns
        for i in np.unique(fold):
            index[fold == i] = (Z[fold == i] - center) @ self.without[held_out, i]
        means = units.clone_means(index)
        index -= means[units.clone]
        means = observed.adjust(means)
        index += means[units.clone]

        # Left out of the nuisance, a clone's residual grows by this factor, and its terms in the sums with it.
        growth = 1 / (1 - observed.leverage)
        products = weights * np.sum(means * Y, axis=1)
        squares = np.bincount(units.clone, observed.cell_weights * np.square(index).sum(1))
        own_products, own_squares = units.totals(np.column_stack([products, squares]), growth)[units.unit].T
        floor = 1e-6 * squares.sum() + 1e-30  # where one clone holds all the variance
        slope = max(products.sum(), 0) / (squares.sum() + floor)
        without = (products.sum() - own_products).clip(0) / (squares.sum() - own_squares).clip(floor)

        index += ((growth - 1)[:, None] * means)[units.clone]
        left_out = (without[units.clone, None] * index).astype("f4")
        errors = left_out - (growth[:, None] * Y)[units.clone].astype("f4")
        slopes = slope * self.without[held_out, -1]
        return Guess(np.vstack([-center @ slopes, slopes]), left_out, errors)
