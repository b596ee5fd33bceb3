"""Ridge regression of clones' values on their cells' features, for any ridge, with each clone left out in turn."""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..design.observed import MAX_LEVERAGE, Observed
from .subjects import SubjectEffects


class Ridge:
    """Slopes B that minimise  sum_c w_c mean_{i in c} |y_c - f_i B - nuisance_c|^2 + ridge |B|^2.

    Write a cell's features f_i as its clone's mean a_c plus a deviation d_i, and take the nuisance out of a and y.
    The loss is then  sum_c w_c |y_c - a_c B|^2 + sum_i w_i |d_i B|^2,  and with G = A'WA + D'WD = V diag(s) V',

        B = V diag(1 / (s + ridge)) V' A'W Y.

    The first sum has a term for each clone, so without clone c its residual is (y_c - a_c B) / (1 - h_c), where
    h_c = w_c a_c (G + ridge)^-1 a_c' plus the nuisance's leverage. One eigendecomposition serves every ridge.
    """

    def __init__(self, features: Array, observed: Observed) -> None:
        """`features` has a row for each cell of `observed`. Clones without weight are left out of all results."""
        cells, self.observed = observed.known
        weights, clone = self.observed.weights.astype("f4"), self.observed.units.clone
        scaled = features[cells].astype("f4", copy=False)

        means = self.observed.units.clone_means(scaled)
        adjusted = self.observed.adjust(means)
        self.center = self.observed.shares.astype("f4") @ means
        means -= adjusted
        scaled -= means[clone]
        self._roots = np.sqrt(self.observed.cell_weights).astype("f4")[:, None]
        scaled *= self._roots
        self._scaled = scaled
        self.gram = (scaled.T @ scaled).astype("f8")  # G
        self._adjusted, self._weights = adjusted, weights[:, None]
        self._decomposition: tuple[Array, Array] | None = None

    def _eigen(self) -> tuple[Array, Array]:
        """Not a `cached_property`, as on Python 3.11 all threads would wait for its one lock."""
        if self._decomposition is None:
            values, vectors = np.linalg.eigh(self.gram)
            self._decomposition = values.clip(0).astype("f4"), vectors.astype("f4")
        return self._decomposition

    @property
    def values(self) -> Array:
        """s, ascending."""
        return self._eigen()[0]

    @property
    def vectors(self) -> Array:
        """V."""
        return self._eigen()[1]

    @cached_property
    def _means(self) -> Array:
        """AV: clones x features."""
        return self._adjusted @ self.vectors

    @cached_property
    def _weighted(self) -> Array:
        """WAV."""
        return self._means * self._weights

    @cached_property
    def _squares(self) -> Array:
        return self._weighted * self._means

    def _floored(self, ridges: Array | float) -> Array:
        return np.maximum(ridges, 1e-7 * np.trace(self.gram) + 1e-30)  # the rounding error of float32 sums

    def _inverse(self, ridges: Array) -> Array:
        """Ridges x features."""
        return (1 / (self.values + self._floored(ridges)[:, None])).astype("f4")

    def _cross(self, Y: Array) -> Array:
        """A'WY."""
        return self._adjusted.T @ (self._weights * Y.astype("f4"))

    def slopes(self, Y: Array, ridge: float) -> Array:
        """Features x columns of `Y`. One ridge needs no eigendecomposition, the slowest step of a small fit."""
        return np.linalg.solve(self.gram + self._floored(ridge) * np.eye(len(self.gram)), self._cross(Y))

    def mean_slopes(self, Y: Array, ridges: Array, shares: Array) -> Array:
        """The mean of the slopes for `ridges`, with these `shares`."""
        inverse = np.average(self._inverse(ridges), 0, shares)
        return self.vectors * inverse @ (self.vectors.T @ self._cross(Y))

    def _leverage(self, inverse: Array) -> Array:
        """Ridges x clones."""
        own = inverse @ self._squares.T
        return (own + self.observed.leverage).clip(max=MAX_LEVERAGE).astype("f4")

    @cached_property
    def _subjects(self) -> SubjectEffects | None:
        return SubjectEffects.of(self.observed, self._means)

    def _left_out(self, residuals: Array, inverse: Array) -> Array:
        """From residuals, ridges x columns x clones, to those without each clone or its subject."""
        if self._subjects is not None:
            return self._subjects.left_out(residuals, inverse)
        residuals /= 1 - self._leverage(inverse)[:, None]
        return residuals

    def _without_features(self) -> Array:
        """Columns x clones: what the nuisance leaves of left-out clones."""
        residuals = self.observed.residuals.T.astype("f4")
        return self._left_out(residuals[None], np.zeros((1, len(self.values)), "f4"))[0]

    def gains(self, ridges: Array) -> Array:
        """Ridges x columns: by how much the loss of left-out clones falls. Their deviations stay in, which is quick."""
        Y, weights = self.observed.residuals.astype("f4"), self.observed.weights.astype("f4")
        inverse = self._inverse(ridges)
        slopes = inverse[:, None, :] * (Y.T @ self._weighted)  # ridges x columns x features
        flat = slopes.reshape(-1, len(self.values))

        scatter = np.diag(self.values) - self._weighted.T @ self._means  # D'WD
        within = np.sum(flat @ scatter * flat, axis=1).reshape(len(ridges), -1)
        errors = (flat @ self._means.T).reshape(len(ridges), *Y.T.shape)  # ridges x columns x clones
        errors -= Y.T
        errors = self._left_out(errors, inverse)
        errors *= errors
        return np.square(self._without_features()) @ weights - errors @ weights - within

    def left_out(self, ridges: Array) -> tuple[Array, Array]:
        """Without each cell's clone: what the nuisance leaves (columns x cells), and each ridge's error in that.

        A deviation is left out by its own leverage, so this is exact for clones of one cell and close for others.
        """
        observed, clone = self.observed, self.observed.units.clone
        Y, size = observed.residuals.astype("f4"), observed.units.n_cells[clone]
        inverse, cross = self._inverse(ridges), self._weighted.T @ Y
        deviations = self._scaled @ self.vectors / self._roots - self._means[clone]
        own_weight = (observed.cell_weights * size / (size - 1).clip(1)).astype("f4")
        own = (inverse @ np.square(deviations).T * own_weight).clip(max=MAX_LEVERAGE)  # ridges x cells
        shared = inverse @ (deviations * self._weighted[clone]).T  # ridges x cells

        slopes = (inverse[:, None, :] * cross.T).reshape(-1, len(cross))  # (ridges x columns) x features
        shape = (len(ridges), Y.shape[1], -1)
        errors = self._left_out(Y.T - (slopes @ self._means.T).reshape(shape), inverse)
        errors = errors.take(clone, axis=2)
        spread = ((slopes @ deviations.T).reshape(shape) - shared[:, None] * errors) / (1 - own[:, None])
        return self._without_features()[:, clone], spread - errors
