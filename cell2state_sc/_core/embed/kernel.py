"""Features of the Gaussian kernel exp(-|z - z'|^2), and linear maps of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..compute.arrays import Array, slices

CACHED_VALUES = 2**17  # Half a megabyte of float32 features stays in the cache between steps.
MIN_CHUNK_ROWS = 512  # Fewer rows make a slow matrix product.
N_LANDMARKS = 128  # They span the linear functions of 50 components, and leave as many again for bends.


@dataclass(frozen=True)
class KernelMap:
    """x -> features((x - center) @ metric) @ weights - offset, in the precision of `metric`.

    Without `phases` the features are kernel values at the landmarks `points`. With them they are
    the cosines of random Fourier features, and `points` are the frequencies.
    """

    center: Array
    metric: Array
    points: Array
    phases: Array
    weights: Array  # a matrix, or one number that scales every feature
    offset: Array

    @property
    def width(self) -> int:
        return len(self.offset)

    @property
    def chunk_rows(self) -> int:
        return max(MIN_CHUNK_ROWS, CACHED_VALUES // len(self.points))

    def locate(self, X: Array) -> Array:
        """Coordinates in the space where the kernel is round."""
        return (X - self.center).astype(self.metric.dtype, copy=False) @ self.metric

    def _features(self, Z: Array) -> Array:
        if self.phases.size:
            return np.cos(Z @ self.points.T + self.phases)
        return gaussian(Z, self.points)

    def __call__(self, X: Array) -> Array:
        out = np.empty((len(X), self.width), self.metric.dtype)
        for rows in slices(len(X), self.chunk_rows):
            np.dot(self._features(self.locate(X[rows])), self.weights, out=out[rows])
        out -= self.offset
        return out

    def then(self, matrix: Array, offset: Array | float = 0.0) -> "KernelMap":
        """The map x -> self(x) @ matrix - offset."""
        dtype = self.metric.dtype
        weights = np.dot(self.weights, matrix).astype(dtype)
        return replace(self, weights=weights, offset=(self.offset @ matrix + offset).astype(dtype))


def _by_fold(X: Array, fold: Array, maps: list[KernelMap]) -> Array:
    rows = np.empty((len(X), maps[0].width), "f4")
    for i in np.unique(fold):
        rows[fold == i] = maps[i](X[fold == i])
    return rows


def by_fold(maps: list[KernelMap]) -> Callable[[Array, Array], Array]:
    """(X, fold) -> each row by the map of its fold."""
    return partial(_by_fold, maps=maps)


def negative_distances(Z: Array, points: Array) -> Array:
    """-|z - point|^2 for every pair, as one matrix product."""

    def extended(A: Array, norm_column: int) -> Array:
        out = np.empty((len(A), A.shape[1] + 2), A.dtype)
        out[:, :-2], out[:, -2:] = A, 1
        out[:, norm_column] = -0.5 * np.einsum("ij,ij->i", A, A)
        return out

    return extended(Z, -2) @ (2 * extended(points, -1)).T


def gaussian(Z: Array, points: Array) -> Array:
    exponent = negative_distances(Z, points)
    # Denormal numbers would slow every later product, and rounding can make an outlier's exponent overflow.
    exponent.clip(-40, 0, out=exponent)
    return np.exp(exponent, out=exponent)


def nystroem(center: Array, metric: Array, landmarks: Array) -> KernelMap:
    """Features whose inner products are the kernel, exactly so among the landmarks."""
    from scipy.linalg.lapack import dtrtri

    dtype = metric.dtype
    points = (landmarks - center).astype(dtype) @ metric
    among = gaussian(points.astype("f8"), points.astype("f8"))
    among += (1e-4 if dtype == np.float32 else 1e-9) * np.eye(len(among))  # Landmarks may coincide.
    inverse_root, _ = dtrtri(np.linalg.cholesky(among), lower=True)
    whitening = np.ascontiguousarray(inverse_root.T, dtype)
    return KernelMap(center, metric, points, np.empty(0, dtype), whitening, np.zeros(len(points), dtype))


def fourier(center: Array, metric: Array, n_features: int, rng: np.random.Generator) -> KernelMap:
    """Random features whose inner products are the kernel on average."""
    dtype = metric.dtype
    frequencies = rng.normal(0, np.sqrt(2), (n_features, metric.shape[1])).astype(dtype)
    phases = rng.uniform(0, 2 * np.pi, n_features).astype(dtype)
    scale = np.array(np.sqrt(2 / n_features), dtype)
    return KernelMap(center, metric, frequencies, phases, scale, np.zeros(n_features, dtype))


def mean_squared_distance(Z: Array) -> float:
    """Between two of these centred rows, with the farthest 1% reined in. 1 if all are zero."""
    squares = np.square(Z, dtype="f8").sum(1)
    farthest = int(0.99 * (len(squares) - 1))
    return 2 * float(squares.clip(max=np.partition(squares, farthest)[farthest]).mean()) or 1.0
