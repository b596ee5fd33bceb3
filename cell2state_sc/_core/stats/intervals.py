"""What the clones of each group became, with 95% intervals. A clone counts once, split among its cells' groups."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..model.target import Family


@dataclass(frozen=True)
class Means:
    """Of the clones whose values are known."""

    parts: sp.csr_array  # groups x clones; each row sums to 1
    values: Array  # clones x outcomes
    means: Array  # groups x outcomes
    n_effective: Array  # groups x 1: so many equal clones would be as precise

    @classmethod
    def of(cls, shares: sp.csr_array, values: Array, known: Array) -> "Means":
        """`shares` is clones x groups."""
        parts = sp.csr_array(shares.T.multiply(known))
        totals = parts.sum(1)
        parts = sp.csr_array(parts.multiply(1 / totals.clip(1e-300)[:, None]))
        values = values.astype("f8")
        means = np.where(totals[:, None] > 0, parts @ values, np.nan)
        return cls(parts, values, means, 1 / parts.power(2).sum(1).clip(1e-300)[:, None])

    def covariance(self, other: "Means") -> Array:
        """Of two sets of means, through the clones that they share."""
        both = sp.csr_array(self.parts.multiply(other.parts))
        products = both @ (self.values * other.values) + both.sum(1)[:, None] * self.means * other.means
        products -= self.means * (both @ other.values) + other.means * (both @ self.values)
        return products / (1 - 1 / np.minimum(self.n_effective, other.n_effective)).clip(1e-3)

    @property
    def variance(self) -> Array:
        return self.covariance(self).clip(0)


def _quantile(n_effective: Array) -> Array:
    from scipy.stats import t

    return t.ppf(0.975, (n_effective - 1).clip(1, 1e9))


def interval(found: Means, family: Family) -> tuple[Array, Array, Array]:
    """Mean, low and high. Shares get Wilson's interval, and counts one that is even on the log scale."""
    mean, variance, q = found.means, found.variance, _quantile(found.n_effective)
    if family == "mean":
        return mean, mean - q * np.sqrt(variance), mean + q * np.sqrt(variance)
    if family == "count":
        factor = np.exp(q * np.sqrt(variance) / mean.clip(1e-300))
        return mean, mean / factor, np.maximum(mean * factor, q**2 / found.n_effective)
    # The number of yes-or-no trials that would be as precise. Clones that all agree count as one trial each.
    n = np.where(variance > 1e-12, mean * (1 - mean) / variance.clip(1e-12), found.n_effective)
    middle = (mean + q**2 / (2 * n)) / (1 + q**2 / n)
    margin = q * np.sqrt((mean * (1 - mean)).clip(0) / n + (q / (2 * n)) ** 2) / (1 + q**2 / n)
    return mean, np.minimum(middle - margin, mean).clip(0), np.maximum(middle + margin, mean).clip(max=1)


def _scale(found: Means, family: Family) -> tuple[Array, Array, Array]:
    """The mean on the scale where arms are compared, that scale's slope, and the mean's variance.

    Half a clone's worth keeps the logarithm finite where none or all survive.
    """
    mean, half = found.means, 0.5 / found.n_effective
    if family == "count":
        mean = np.maximum(mean, half)
        return np.log(mean), 1 / mean, np.maximum(found.variance, 2 * half * mean)
    if family == "survival":
        mean = mean.clip(half, 1 - half).clip(1e-9, 1 - 1e-9)
        hazard = -np.log1p(-mean)
        return np.log(hazard), 1 / (hazard * (1 - mean)), np.maximum(found.variance, 2 * half * mean * (1 - mean))
    return mean, np.ones_like(mean), np.maximum(found.variance, half**2 if family == "shares" else 0)


def difference(first: Means, second: Means, family: Family) -> tuple[Array, Array, Array]:
    """One arm against another: the estimate, low and high, by the delta method."""
    (value1, slope1, variance1), (value0, slope0, variance0) = _scale(first, family), _scale(second, family)
    variance = slope1**2 * variance1 + slope0**2 * variance0 - 2 * slope1 * slope0 * first.covariance(second)
    margin = _quantile(np.minimum(first.n_effective, second.n_effective)) * np.sqrt(variance.clip(0))
    change = value1 - value0
    return change, change - margin, change + margin
