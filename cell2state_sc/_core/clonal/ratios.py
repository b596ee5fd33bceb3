"""The test and the interval for the ratio of a clone's shares on two sides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, betaincinv, expit, logit, ndtri, stdtrit, xlogy

from ..compute.arrays import Array
from ..infer.estimate import CRITICAL, SIGNIFICANT, Estimate
from ..infer.variance import Variance

# Continuity correction in counts, toward the tested ratio. Small counts then get about the exact test's mid-p.
CONTINUITY = 0.25
# A confidence limit beyond this log ratio is infinite. Bisection finds the others to about 1e-4.
LOG_RANGE, BISECTIONS = 16, 18


@dataclass(frozen=True)
class Pooled:
    """One side's samples as a single negative binomial count of equal precision. Arrays have one value per clone."""

    counts: Array
    depth: Array  # so that the share is counts / depth
    dispersion: Array

    def moved(self, by: float) -> "Pooled":
        return replace(self, counts=(self.counts + by).clip(0))


def _log_ratio(after: Pooled, before: Pooled) -> Array:
    """Return the log ratio of shares. One pseudocount, split in proportion to the depths, keeps it finite."""
    share = after.depth / (after.depth + before.depth)
    return np.log((after.counts + share) / (before.counts + 1 - share)) - logit(share)


def exact(after: Pooled, before: Pooled, offsets: Sequence[float]) -> list[Estimate]:
    """Return the exact binomial test, conditional on a clone's total, and the Clopper-Pearson interval.

    There is one estimate for each of the `offsets`, which are the log ratios under the null.
    """
    # Most clones have the same few small counts, so each distinct pair is tested only once.
    (a, b), position = np.unique(np.round([after.counts, before.counts]), axis=1, return_inverse=True)
    low = np.where(a > 0, logit(betaincinv(a.clip(1), b + 1, SIGNIFICANT / 2)), -np.inf)
    high = np.where(b > 0, -logit(betaincinv(b.clip(1), a + 1, SIGNIFICANT / 2)), np.inf)
    effect, found = _log_ratio(after, before), []
    for offset in offsets:
        odds = offset + np.log(after.depth[0] / before.depth[0])
        more = np.where(a > 0, betainc(a.clip(1), b + 1, expit(odds)), 1)
        fewer = np.where(b > 0, betainc(b.clip(1), a + 1, expit(-odds)), 1)
        z = np.where(more < fewer, -1, 1) * ndtri(np.minimum(more, fewer).clip(1e-300, 0.5))
        found.append(Estimate(effect - offset, *np.array([low - odds, high - odds, z])[:, position.ravel()]))
    return found


def _deviance(after: Pooled, before: Pooled, log_ratio: Array | float) -> Array:
    """Return the negative binomial deviance of the two counts, given this log ratio of their shares."""
    (y1, s1, a1), (y0, s0, a0) = ((side.counts, side.depth, side.dispersion) for side in (after, before))
    s1 = s1 * np.exp(log_ratio)
    # The maximum likelihood share is the root of a quadratic.
    a, b, c = s1 * s0 * (a1 + a0), s1 + s0 - y1 * a0 * s0 - y0 * a1 * s1, y1 + y0
    root = np.sqrt(b * b + 4 * a * c)
    share = np.where(b > 0, 2 * c / (b + root).clip(1e-300), (root - b) / (2 * a))
    parts = (
        xlogy(y, y / m) - (y + 1 / d) * (np.log1p(d * y) - np.log1p(d * m))
        for y, m, d in ((y1, s1 * share, a1), (y0, s0 * share, a0))
    )
    return np.clip(2 * sum(parts), 0, None)


def _above(after: Pooled, before: Pooled, offsets: Sequence[float], scale: Variance) -> tuple[Array, list[Array]]:
    """Return the lower limit of the log ratio, and for each offset the z-score for exceeding it (0 if it does not)."""
    after, before = after.moved(-CONTINUITY), before.moved(CONTINUITY)
    with np.errstate(divide="ignore"):
        best = np.log(after.counts / after.depth * before.depth / before.counts).clip(-LOG_RANGE, LOG_RANGE)
    critical = scale.value * np.square(stdtrit(scale.freedom, 1 - SIGNIFICANT / 2))
    inside, outside = best, np.full(len(best), -LOG_RANGE * 1.0)
    for _ in range(BISECTIONS):
        middle = (inside + outside) / 2
        is_inside = _deviance(after, before, middle) <= critical
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    roots = (np.sqrt(_deviance(after, before, offset)) * (best > offset) for offset in offsets)
    scores = [Estimate.student(root, scale.value, scale.freedom).z for root in roots]
    return np.where(outside == -LOG_RANGE, -np.inf, (inside + outside) / 2), scores


def by_likelihood(after: Pooled, before: Pooled, offsets: Sequence[float], scale: Variance) -> list[Estimate]:
    """Return the likelihood ratio test, with the deviance divided by `scale`, and the interval that inverts it."""
    low, rises = _above(after, before, offsets, scale)
    high, falls = _above(before, after, [-offset for offset in offsets], scale)
    effect, found = _log_ratio(after, before).clip(low, -high), []
    for offset, rise, fall in zip(offsets, rises, falls, strict=True):
        limits = [_beside_zero(limit, z > CRITICAL) for limit, z in ((low - offset, rise), (high + offset, fall))]
        found.append(Estimate(effect - offset, limits[0], -limits[1], rise - fall))
    return found


def _beside_zero(low: Array, is_positive: Array) -> Array:
    """Move a limit to the side of zero that agrees with the test, since bisection finds it only approximately."""
    return np.where(is_positive, low.clip(1e-9), low.clip(max=0))
