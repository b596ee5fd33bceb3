"""How like the training cells a cell is."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, slices
from .kernel import negative_distances

N_POINTS = 128
MIN_SUPPORT = 0.05


@dataclass(frozen=True)
class Support:
    """Distance to the nearest of some training cells, against the distances that training cells have themselves.

    It is taken in the plain representation, where a foreign cell type stands out, and in the kernel's metric,
    where a cell can be out of the kernel's reach. The worse of the two counts.
    """

    center: Array
    axes: Array
    metric: Array
    points: Array
    typical: Array  # in each space, the median
    far: Array  # and the 99th percentile

    @classmethod
    def learn(cls, cells: Array, center: Array, axes: Array, metric: Array) -> "Support":
        cells = (cells - center).astype("f4")
        chosen = np.arange(0, len(cells), 1 + len(cells) // N_POINTS)
        spaces = axes.astype("f4"), metric.astype("f4")
        typical, far = np.empty((2, 2))
        for i, space in enumerate(spaces):
            distances = -negative_distances(cells @ space, cells[chosen] @ space)
            spread = np.sqrt(distances.mean())
            distances[chosen, np.arange(len(chosen))] = np.inf
            typical[i], far[i] = np.quantile(np.sqrt(distances.min(1).clip(0)), [0.5, 0.99])
            far[i] = max(far[i], typical[i] + 0.05 * spread)  # Training cells may coincide.
        return cls(center, *spaces, cells[chosen], typical, far)

    def __call__(self, X: Array) -> Array:
        """1 up to the typical distance, 1/2 at the far one, and `MIN_SUPPORT` about as far beyond it."""
        X = (X - self.center).astype("f4", copy=False)
        excess = np.zeros(len(X), "f4")
        for space, typical, far in zip((self.axes, self.metric), self.typical, self.far, strict=True):
            Z, points = X @ space, self.points @ space
            for rows in slices(len(X), 1024):
                nearest = np.sqrt((-negative_distances(points, Z[rows]).max(0)).clip(0))
                excess[rows] = np.maximum(excess[rows], (nearest - typical) / (far - typical))
        return np.exp2(-np.square(excess.clip(max=10)))
