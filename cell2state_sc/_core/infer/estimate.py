"""An effect with its confidence interval and test, and the rule for combining several readings of the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ..compute.arrays import Array

SIGNIFICANT = 0.05
# The two-sided critical value of the standard normal distribution, 1.96.
CRITICAL = float(-ndtri(SIGNIFICANT / 2))
ONE_SIDED_CRITICAL = float(-ndtri(SIGNIFICANT))  # 1.645
MIN_TRIMMED_Z = ONE_SIDED_CRITICAL  # Without its most influential clone or branch, a finding must keep this z-score.
NEARLY_NORMAL = 1e8  # Above these degrees of freedom, the t distribution is treated as normal.
MIN_TESTED = 5  # Minimum number of clones with a fate, or in a group. With fewer, one clone decides the test.


@dataclass(frozen=True)
class Estimate:
    """Arrays of one shape. The 95% interval excludes zero exactly where p < 0.05, and both are missing together."""

    effect: Array
    low: Array
    high: Array
    z: Array  # the signed standard normal quantile that corresponds to the test's p-value

    @property
    def pvalue(self) -> Array:
        return 2 * ndtr(-np.abs(self.z))

    @classmethod
    def missing(cls, *shape: int) -> "Estimate":
        return cls(*np.full((4, *shape), np.nan))

    @classmethod
    def student(cls, effect: Array, variance: Array, freedom: Array | float) -> "Estimate":
        """Return the interval and test from Student's t distribution with `freedom` degrees of freedom."""
        error = np.sqrt(variance).clip(1e-150)
        if np.all(np.greater(freedom, NEARLY_NORMAL)):  # The normal distribution is much faster to evaluate.
            return cls(effect, effect - CRITICAL * error, effect + CRITICAL * error, effect / error)
        t, margin = np.abs(effect) / error, stdtrit(freedom, 1 - SIGNIFICANT / 2) * error
        z = np.minimum(-ndtri(stdtr(freedom, -t)), t)  # A tail below 1e-308 underflows to 0, so z is capped at t.
        return cls(effect, effect - margin, effect + margin, np.sign(effect) * z)

    @classmethod
    def joined(cls, parts: Sequence["Estimate"]) -> "Estimate":
        """Concatenate estimates along their last axis."""
        return cls(*np.concatenate([each.stacked for each in parts], axis=-1))

    @classmethod
    def spanning(cls, readings: Sequence["Estimate"]) -> "Estimate":
        """Combine readings conservatively: the first available effect, with an interval that spans all intervals.

        Missing readings are ignored. The test is an intersection-union test in each direction, which picks the z-score
        nearest to zero. Readings of opposite sign give z = 0.
        """
        effect, low, high, z = np.stack([each.stacked for each in readings], axis=1)  # each is readings x ...
        first = np.take_along_axis(effect, np.isnan(effect).argmin(0)[None], 0)[0]
        nearest = np.clip(0, np.fmin.reduce(z), np.fmax.reduce(z))
        return cls(first, np.fmin.reduce(low), np.fmax.reduce(high), nearest)

    @property
    def stacked(self) -> Array:
        return np.stack([self.effect, self.low, self.high, self.z])

    def withheld(self, where: Array | bool) -> "Estimate":
        """Set the interval and the test to missing where `where` is true, and keep the effect."""
        return Estimate(self.effect, *np.where(where, np.nan, self.stacked[1:]))

    def within(self, limit: Array | float) -> "Estimate":
        """Clip the effect and its interval to the possible range, from -`limit` to `limit`."""
        effect, low, high = self.stacked[:3].clip(-limit, limit)
        return Estimate(effect, low, high, self.z)

    def times(self, factor: Array) -> "Estimate":
        """Rescale the effect and its interval by a positive factor."""
        return Estimate(self.effect * factor, self.low * factor, self.high * factor, self.z)
