"""The auto flavor's transition operator: weighted ridge regression from sums, reduced to a few components.

Targets are a clone's mean descendant and, in the last column, its growth. These two channels weigh clones
differently, since a clone without descendants tells about growth alone.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, descending_eigh, with_width

CHANNELS = (slice(None, -1), slice(-1, None))
N_FLIPS = 3
MIN_SHRINKAGE = 0.05


def moments(features: Array, weights: Array, targets: Array, signs: Array) -> Array:
    """Weighted products of [1, features] with [1, features, targets, flipped targets], channel after channel.

    Moments of disjoint cells add. Flipping the sign of whole clones' targets gives copies of the problem
    without signal, which show how much of a solution is noise. `signs` starts with a column of ones.
    """
    parts = []
    scaled = np.empty((len(features), features.shape[1] + 1), features.dtype)
    for channel, columns in enumerate(CHANNELS):
        root = np.sqrt(weights[:, [channel]])
        scaled[:, :1] = root
        np.multiply(features, root, out=scaled[:, 1:])
        flipped = (signs * root)[:, :, None] * targets[:, None, columns]
        parts += [scaled.T @ scaled, scaled.T @ flipped.reshape(len(features), -1)]
    return np.hstack(parts, dtype="f8")


@dataclass(frozen=True)
class Operator:
    """The embedding is features @ weights - offset, and predicts the targets embedding @ directions.T."""

    weights: Array
    offset: Array
    directions: Array
    variance: Array
    noise: Array  # flips x features x components: what `weights` would be without signal


def solve(sums: Array, ridges: tuple[float, float], n_comps: int) -> Operator:
    size = len(sums)
    split = sums.shape[1] - size - (1 + N_FLIPS)
    solutions, offsets = [], []
    for part, ridge in zip((sums[:, :split], sums[:, split:]), ridges, strict=True):
        total = part[0, 0]
        mean = part[1:, 0] / total
        centred = part[1:, 1:] - np.outer(mean, part[0, 1:])
        gram, cross = centred[:, : size - 1], centred[:, size - 1 :]
        floor = 1e-7 * total  # the rounding error of float32 sums
        solution = np.linalg.solve(gram + max(ridge, floor) * np.eye(size - 1), cross)
        solutions.append(solution.reshape(size - 1, 1 + N_FLIPS, -1).transpose(1, 0, 2))
        offsets.append(mean @ solutions[-1][0])
    fitted = np.concatenate(solutions, axis=2)
    spread = fitted.transpose(0, 2, 1) @ (gram / total) @ fitted  # over all clones, as growth weighs them

    variance, directions = descending_eigh(spread[0])
    along = np.einsum("tc,ftu,uc->c", directions, spread[1:], directions) / N_FLIPS
    by_rank = np.linalg.eigvalsh(spread[1:]).mean(0)[::-1]
    shrinkage = (1 - np.maximum(along, by_rank) / variance.clip(1e-30)).clip(MIN_SHRINKAGE, 1)
    order = np.argsort(-variance * shrinkage**2, kind="stable")
    reduce = with_width((directions * shrinkage)[:, order], n_comps)
    return Operator(
        weights=fitted[0] @ reduce,
        offset=np.concatenate(offsets) @ reduce,
        directions=with_width(directions[:, order], n_comps),
        variance=np.diag(reduce.T @ spread[0] @ reduce),
        noise=fitted[1:] @ reduce,
    )
