"""Ridge regression of clones' values on their cells' features, for any ridge, with each clone left out in turn."""

import numpy as np

from ..compute.arrays import Array
from ..design.observed import MAX_LEVERAGE, Observed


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
        features = features[cells].astype("f4", copy=False)
        weights, clone = self.observed.weights.astype("f4"), self.observed.clone

        means = self.observed.clone_means(features)
        adjusted = self.observed.adjust(means).astype("f4")
        self.center = self.observed.shares @ means
        features -= (means - adjusted)[clone]
        self._roots = np.sqrt(self.observed.cell_weights).astype("f4")[:, None]
        features *= self._roots
        self._scaled = features
        values, vectors = np.linalg.eigh((features.T @ features).astype("f8"))

        self.values, self.vectors = values.clip(0).astype("f4"), vectors.astype("f4")  # s, V
        self._means = adjusted @ self.vectors  # AV: clones x features
        self._weighted = self._means * weights[:, None]  # WAV

    def _inverse(self, ridges: Array) -> Array:
        """Ridges x features."""
        floor = 1e-7 * self.values[-1] + 1e-30  # the rounding error of float32 sums
        return (1 / (self.values + np.maximum(ridges, floor)[:, None])).astype("f4")

    def slopes(self, Y: Array, ridges: Array, shares: Array | None = None) -> Array:
        """Features x columns of `Y`: the mean solution over `ridges`, with these `shares`."""
        inverse = np.average(self._inverse(ridges), 0, shares)
        return self.vectors * inverse @ (self._weighted.T @ Y)

    def _leverage(self, inverse: Array) -> Array:
        """Ridges x clones."""
        own = inverse @ (self._weighted * self._means).T
        return (own + self.observed.leverage).clip(max=MAX_LEVERAGE).astype("f4")

    def gains(self, ridges: Array) -> Array:
        """Ridges x columns: by how much the loss of left-out clones falls. Their deviations stay in, which is quick."""
        Y, weights = self.observed.residuals.astype("f4"), self.observed.weights.astype("f4")
        inverse = self._inverse(ridges)
        slopes = inverse[:, None, :] * (Y.T @ self._weighted)  # ridges x columns x features
        flat = slopes.reshape(-1, len(self.values))

        scatter = np.diag(self.values) - self._weighted.T @ self._means  # D'WD
        within = np.sum(flat @ scatter * flat, axis=1).reshape(len(ridges), -1)
        errors = (flat @ self._means.T).reshape(len(ridges), -1, len(Y))  # ridges x columns x clones
        errors -= Y.T
        errors *= errors
        inflated = weights / np.square(1 - self._leverage(inverse))
        between = (errors @ inflated[:, :, None])[:, :, 0]
        without_features = weights / np.square(1 - self.observed.leverage) @ np.square(Y)
        return without_features - between - within

    def left_out(self, ridges: Array) -> tuple[Array, Array]:
        """Without each cell's clone: what the nuisance leaves (cells x columns), and each ridge's prediction of it.

        A deviation is left out by its own leverage, which is exact for clones of one or two cells without nuisance.
        """
        observed, clone = self.observed, self.observed.clone
        Y, size = observed.residuals.astype("f4"), observed.n_cells[clone]
        inverse, cross = self._inverse(ridges), self._weighted.T @ Y
        deviations = self._scaled @ self.vectors / self._roots - self._means[clone]
        own_weight = observed.cell_weights * size / (size - 1).clip(1)
        own = (inverse @ np.square(deviations).T * own_weight).clip(max=MAX_LEVERAGE)  # ridges x cells
        shared = inverse @ (deviations * self._weighted[clone]).T  # ridges x cells
        leverage = self._leverage(inverse)

        target = Y / (1 - observed.leverage[:, None]).astype("f4")
        predicted = np.empty((len(ridges), len(clone), Y.shape[1]), "f4")
        for i in range(len(ridges)):
            slopes = inverse[i, :, None] * cross
            errors = (Y - self._means @ slopes) / (1 - leverage[i, :, None])
            spread = (deviations @ slopes - shared[i, :, None] * errors[clone]) / (1 - own[i, :, None])
            predicted[i] = (target - errors)[clone] + spread
        return target[clone], predicted
