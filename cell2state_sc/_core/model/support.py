"""How like the training cells a cell is."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, slices
from ..learn.kernel import negative_distances

N_POINTS = 128
MIN_NEIGHBORS = 2
MIN_SUPPORT = 0.05


def _rare(Z: Array, nearest: Array, near: float, far: float) -> list[int]:
    """Cells that cover the rare states which an even sample missed. Unlike outliers, they have neighbours."""
    beyond = np.flatnonzero(nearest > near)
    among = np.sqrt((-negative_distances(Z[beyond], Z[beyond])).clip(0))
    gaps = nearest[beyond] * (np.sum(among < 2 * far - near, axis=1) > MIN_NEIGHBORS)
    found: list[int] = []
    while len(found) < N_POINTS // 4 and gaps.max(initial=0) > far:
        found.append(beyond[gaps.argmax()])
        gaps = np.minimum(gaps, among[gaps.argmax()])
    return found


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
        rare: list[int] = []
        for i, space in enumerate(spaces):
            Z = cells @ space
            squares = -negative_distances(Z, Z[chosen])
            spread = np.sqrt(squares.mean())
            squares[chosen, np.arange(len(chosen))] = np.inf
            nearest = np.sqrt(squares.min(1).clip(0))
            typical[i], far[i] = np.quantile(nearest, [0.5, 0.99])
            far[i] = max(far[i], typical[i] + 0.05 * spread)  # Training cells may coincide.
            rare += _rare(Z, nearest, (typical[i] + far[i]) / 2, far[i])
        return cls(center, *spaces, cells[np.unique([*chosen, *rare])], typical, far)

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
