"""How like the training cells a cell is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array, slices
from ..embed.kernel import negative_distances

N_POINTS = 64  # They cover all but rare states, which get points of their own.
MIN_NEIGHBORS = 2  # A lone cell or a doublet is an outlier, not a state.
MIN_SUPPORT = 0.05  # Twice as far beyond the typical distance as all but 1% of the training cells.
DISTANCE_ROWS = 1024  # Their distances stay in the cache.


def _rare(Z: Array, nearest: Array, near: float, far: float) -> list[int]:
    """Cells that cover the rare states which an even sample missed. Unlike outliers, they have neighbours."""
    beyond = np.flatnonzero(nearest > near)
    among = np.sqrt((-negative_distances(Z[beyond], Z[beyond])).clip(0))
    gaps = nearest[beyond] * (np.sum(among < 2 * far - near, axis=1) > MIN_NEIGHBORS)
    found: list[int] = []
    while len(found) < N_POINTS // 2 and gaps.max(initial=0) > far:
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

    @cached_property
    def _probes(self) -> list[tuple[Array | None, Array]]:
        """For each space its matrix, None if that changes nothing, and P with P @ [x, 1] = 2 z.point - |point|^2."""
        probes = []
        for space in (self.axes, self.metric):
            points = self.points @ space
            is_identity = np.array_equal(space, np.eye(len(space)))
            probe = np.column_stack([2 * points @ space.T, -np.square(points).sum(1)])
            probes.append((None if is_identity else space, probe.astype("f4")))
        return probes

    def __call__(self, X: Array) -> Array:
        """1 up to the typical distance, 1/2 at the far one, and `MIN_SUPPORT` about as far beyond it."""
        squares = np.empty((2, len(X)), "f4")
        buffer = np.ones((DISTANCE_ROWS, X.shape[1] + 1), "f4")
        for rows in slices(len(X), DISTANCE_ROWS):
            extended = buffer[: len(X[rows])]
            centred = np.subtract(X[rows], self.center, out=extended[:, :-1], casting="same_kind")
            for i, (space, probe) in enumerate(self._probes):
                Z = centred if space is None else centred @ space
                squares[i, rows] = np.einsum("ij,ij->i", Z, Z) - (probe @ extended.T).max(0)
        excess = (np.sqrt(squares.clip(0)) - self.typical[:, None]) / (self.far - self.typical)[:, None]
        return np.exp2(-np.square(excess.max(0).clip(0, 10))).astype("f4")
