"""The default flavor's transition operator: ridge regression of each channel, reduced to a few components."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, descending_eigh, with_width
from .channels import Sample
from .ridge import Ridge

N_FLIPS = 3  # copies without signal; the mean over maps evens out what so few leave to chance
MIN_SHRINKAGE = 0.05  # A component that is all noise stays small, but does not vanish.


@dataclass(frozen=True)
class Operator:
    """The embedding is features @ weights - offset, and predicts the targets embedding @ directions.T."""

    weights: Array  # features x components
    offset: Array  # components
    directions: Array  # targets x components
    variance: Array  # components
    noise: Array  # flips x features x components: what `weights` would be without signal


def _slopes(regression: Ridge, ridge: float, rng: np.random.Generator) -> Array:
    """(1 + flips) x features x targets: the solution, and those with the sign of random clones' targets flipped."""
    Y = regression.observed.residuals
    signs = regression.observed.units.signs(1 + N_FLIPS, rng)
    signs[:, 0] = 1
    copies = (signs[:, :, None] * Y[:, None, :]).reshape(len(Y), (1 + N_FLIPS) * Y.shape[1])
    slopes = regression.slopes(copies, ridge)
    return slopes.reshape(len(slopes), 1 + N_FLIPS, -1).transpose(1, 0, 2)


def solve(regressions: list[Ridge], ridges: list[float], n_comps: int, rng: np.random.Generator) -> Operator:
    """With slopes B and the features' covariance C, the components are the eigenvectors of B'CB.

    Each is shrunk by the share of its variance that the flipped copies reach, along it or at its rank.
    """
    slopes = np.concatenate([_slopes(*pair, rng) for pair in zip(regressions, ridges, strict=True)], axis=2)
    widest = max(regressions, key=lambda regression: regression.observed.weights.sum())
    covariance = widest.gram / widest.observed.weights.sum()
    spread = slopes.transpose(0, 2, 1) @ (covariance @ slopes)  # (1 + flips) x targets x targets

    variance, directions = descending_eigh(spread[0])
    along = np.sum(spread[1:].mean(0) @ directions * directions, axis=0)
    by_rank = np.linalg.eigvalsh(spread[1:]).mean(0)[::-1]
    shrinkage = (1 - np.maximum(along, by_rank) / variance.clip(1e-30)).clip(MIN_SHRINKAGE, 1)
    variance *= shrinkage**2
    order = np.argsort(-variance, kind="stable")
    reduce = with_width((directions * shrinkage)[:, order], n_comps)
    weights = slopes[0] @ reduce
    return Operator(
        weights=weights,
        offset=widest.center @ weights,
        directions=with_width(directions[:, order], n_comps),
        variance=with_width(variance[None, order], n_comps)[0],
        noise=slopes[1:] @ reduce,
    )


def regress(features: Array, sample: Sample) -> list[Ridge]:
    return [Ridge(features, channel) for channel in sample.channels]
