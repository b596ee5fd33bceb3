"""Small array operations that the rest of the core shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array = NDArray[Any]
MAX_DIMENSIONS = 128  # of a metric, whose entries grow with their square


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def indicator(groups: Array, n_groups: int, weights: Array) -> sp.csc_array:
    """Groups x rows, so that `indicator @ values` gives each group's weighted sum."""
    return sp.csc_array((weights, groups, np.arange(len(groups) + 1)), shape=(n_groups, len(groups)))


def count_pairs(rows: Array, columns: Array, shape: tuple[int, int], weights: Array | None = None) -> sp.csr_array:
    """How often each pair occurs. Every table of clones x samples is counted here."""
    return sp.csr_array((np.ones(len(rows), int) if weights is None else weights, (rows, columns)), shape=shape)


def group_sums(values: Array, groups: Array, n_groups: int) -> Array:
    return indicator(groups, n_groups, np.ones(len(groups), values.dtype)) @ values


def group_means(values: Array, groups: Array, weights: Array, n_groups: int = 0) -> Array:
    """Weighted mean row of each group, and zeros for a group without weight."""
    totals = np.bincount(groups, weights, n_groups)
    shares = weights / np.where(totals > 0, totals, 1)[groups]
    return indicator(groups, len(totals), shares.astype(np.result_type(values, np.float32))) @ values


def descending_eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues of a covariance, largest first, and eigenvectors whose largest entry is positive."""
    values, vectors = np.linalg.eigh(matrix)
    vectors = vectors[:, ::-1]
    largest = vectors[np.abs(vectors).argmax(0), np.arange(len(values))]
    return values[::-1].clip(0), vectors * np.sign(largest)


def principal_axes(points: Array) -> tuple[Array, Array]:
    """The middle of a cloud and its axes, longest first, with the farthest 2% of the points reined in."""
    median = np.median(points, axis=0)
    radius = np.linalg.norm(points - median, axis=1, keepdims=True)
    tamed = (points - median) * np.minimum(1, np.quantile(radius, 0.98) / radius.clip(1e-30))
    return median + tamed.mean(0), descending_eigh(np.atleast_2d(np.cov(tamed.T, ddof=0)))[1]


def frame(X: Array) -> tuple[Array, Array]:
    """A center, and the axes to work in: those given or, if there are many, the leading principal ones."""
    center = np.median(X[:: 1 + len(X) // 256], axis=0)
    if X.shape[1] <= MAX_DIMENSIONS:
        return center, np.eye(X.shape[1], dtype="f4")
    from sklearn.utils.extmath import randomized_svd

    some = X[:: 1 + len(X) // 4000] - center
    return center, randomized_svd(some, MAX_DIMENSIONS, random_state=0)[2].T.astype("f4")


def weighted_draw(X: Array, weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` different rows."""
    size = min(size, int(np.count_nonzero(weights)))
    return X[rng.choice(len(X), size, replace=False, p=weights / weights.sum(dtype="f8"))]


def with_width(matrix: Array, width: int) -> Array:
    """The first `width` columns, filled up with zeros."""
    found = np.zeros((len(matrix), width), matrix.dtype)
    found[:, : matrix.shape[1]] = matrix[:, :width]
    return found


def even_sample(weights: Array, size: int) -> tuple[Array, Array]:
    """At most `size` positions at even steps of cumulative weight, and the weight each stands for."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    cumulative = np.cumsum(weights, dtype="f8")
    step = cumulative[-1] / size
    picked, times = np.unique(np.searchsorted(cumulative, (np.arange(size) + 0.5) * step), return_counts=True)
    return picked, times * step


def sorted_sample(key: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """`even_sample` in the order of `key`: the same cells come back however the rows are ordered."""
    order = np.argsort(key)
    picked, picked_weights = even_sample(weights[order], size)
    return order[picked], picked_weights


def shuffled_within(groups: Array, rng: np.random.Generator) -> Array:
    """Positions sorted by group, in random order inside each group."""
    order = rng.permutation(len(groups))
    return order[np.argsort(groups[order], kind="stable")]


def sample_within(groups: Array, limit: int, rng: np.random.Generator) -> Array:
    """At most `limit` random positions from each group, sorted by group."""
    order = shuffled_within(groups, rng)
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < limit]
