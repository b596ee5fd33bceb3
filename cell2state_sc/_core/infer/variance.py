"""The variance of an estimate over clones, samples, replicates and subjects.

Each level adds its excess: the variance that it shows beyond what the levels below it explain.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..design.units import Units
from .estimate import Estimate

MIN_REPLICATES = 3  # With two replicates, their variance can only be estimated by pooling many features.
# The 99th percentile of chi-squared with 1 degree of freedom, for the variance between two replicates.
TWO_BY_CHANCE = 6.6
MIN_POOLED = 25  # Minimum number of features to pool. They estimate the typical excess to about a quarter.
TRIMMED = 0.98  # The features' variance ratios are winsorised at this quantile, so that outliers do not set the mean.
# Floor on the excess's share of the jackknife variance when its degrees of freedom are computed. With it, a test of
# three mice against three keeps its level to within one percentage point.
CLEAR_SHARE = 1 / 3
INFINITE_FREEDOM = 1e9  # Degrees of freedom of a variance that is treated as known.
# In cross-fitting, unit A helps to predict B and B helps to predict A. Their scores are then correlated, which can
# double the variance of their sum.
CROSS_FIT_INFLATION = 2


@dataclass(frozen=True)
class Variance:
    """A variance estimate with its degrees of freedom."""

    value: Array
    freedom: Array | float = INFINITE_FREEDOM  # missing where one cluster holds nearly all of the information

    def __add__(self, other: "Variance") -> "Variance":
        """Add independent variance components, with Satterthwaite's degrees of freedom."""
        parts = np.abs(self.value) + 1e-150, np.abs(other.value) + 1e-300
        first, second = (np.square(each / sum(parts)) for each in parts)
        return Variance(self.value + other.value, 1 / (first / self.freedom + second / other.freedom))

    def beyond(self, expected: Array | float = 0) -> "Variance":
        """Return the excess over the `expected` variance. It is 0 if negative, or if one cluster dominates."""
        excess = np.where(np.isnan(self.freedom), 0, (self.value - expected).clip(0))
        return Variance(excess, np.fmax(self.freedom, 1))

    def at_least(self, value: Array | float) -> "Variance":
        return Variance(np.fmax(self.value, value), self.freedom)


NONE = Variance(np.zeros(()))


@dataclass(frozen=True)
class SampleSpread:
    """The jackknife variance over samples, and the part of it (`noise`) that the variance over clones includes."""

    total: Variance
    noise: Array

    def __add__(self, other: "SampleSpread") -> "SampleSpread":
        return SampleSpread(self.total + other.total, self.noise + other.noise)

    def times(self, factor: Array | float) -> "SampleSpread":
        return SampleSpread(Variance(self.total.value * factor, self.total.freedom), self.noise * factor)

    def at_least(self, excess: Array | float) -> "SampleSpread":
        return SampleSpread(self.total.at_least(np.where(excess > 0, self.noise + excess, 0)), self.noise)

    @property
    def excess(self) -> Variance:
        """The total minus the noise, with fewer degrees of freedom so that it is as uncertain as the total.

        Below `CLEAR_SHARE` of the total, its uncertainty shrinks with it, so samples that agree cost no power.
        """
        found = self.total.beyond(self.noise)
        share = (found.value / self.total.value.clip(1e-300)).clip(CLEAR_SHARE)
        return Variance(found.value, found.freedom * np.square(share))


ONE_SAMPLE = SampleSpread(NONE, np.zeros(()))


@dataclass(frozen=True)
class Levels:
    """The variance of one estimate at each level of the design. docs/maths.md states how they are combined."""

    clones: Variance
    samples: SampleSpread = ONE_SAMPLE
    replicates: Variance = NONE  # the sandwich over replicates, unless subjects are the units
    subjects: Variance | None = None  # the sandwich over subjects, where they are the units
    share_samples: bool = False  # True if subjects share samples, so that their variance omits that between samples.
    usual: Variance = NONE  # the typical excess, estimated from other features
    chance: float = 1  # The replicates add only what exceeds this multiple of the variance below them.

    def readings(self) -> list[Variance]:
        """Return the variance built up from the clones and, if subjects are the units, that over subjects.

        A finding must be significant under both, since a few subjects can agree closely by chance.
        """
        samples = self.samples.excess
        below = self.clones + self.usual + samples
        found = [below + self.replicates.beyond(self.chance * below.value)]
        if self.subjects is not None:
            found.append(self.subjects + samples if self.share_samples else self.subjects)
        return found

    def estimate(self, effect: Array, inflation: float = 1) -> Estimate:
        """Return the t interval and test, which are missing where one subject holds nearly all of the information."""
        readings = [Estimate.student(effect, inflation * each.value, each.freedom) for each in self.readings()]
        return Estimate.spanning(readings).withheld(np.isnan(readings[-1].z))


def usual_ratio(ratios: Array) -> Array:
    """Return the winsorised mean of the features' variance ratios over the last axis, ignoring missing ones.

    With few clusters a single feature's excess is often zero by chance, so features borrow this mean. It is 0 if fewer
    than `MIN_POOLED` ratios are known.
    """
    known = np.isfinite(ratios)
    ranked = np.sort(np.where(known, ratios, np.inf), axis=-1)
    n_known = known.sum(-1, keepdims=True)
    limit = np.take_along_axis(ranked, (TRIMMED * (n_known - 1).clip(0)).astype(int), axis=-1)
    total = np.where(known, np.minimum(ratios, limit), 0).sum(-1, keepdims=True)
    return np.where(n_known >= MIN_POOLED, total / n_known.clip(1), 0)


@dataclass(frozen=True)
class Clusters:
    """The clusters above the clones: subjects if they are the independent units, and otherwise replicates."""

    units: Units
    of_clones: Array | None  # each clone's cluster, or None if there are too few replicates
    n_replicates: int

    @classmethod
    def of(cls, units: Units, is_known: Array, *, pooled: bool = False) -> "Clusters":
        """If the variance is `pooled` over many features, two replicates are enough."""
        n_replicates = int(np.count_nonzero(np.bincount(units.stratum[is_known])))
        are_enough = n_replicates >= MIN_REPLICATES - pooled
        return cls(units, units.unit if units.by_subject else units.stratum if are_enough else None, n_replicates)

    def levels(
        self, clones: Variance, spread: Variance | None, samples: SampleSpread = ONE_SAMPLE, usual: Variance = NONE
    ) -> Levels:
        """Assemble the levels of the variance. `spread` is the sandwich variance over these clusters."""
        if self.units.by_subject:
            return Levels(clones, samples, subjects=spread, share_samples=self.units.share_strata, usual=usual)
        chance = 1 if self.n_replicates >= MIN_REPLICATES else TWO_BY_CHANCE
        return Levels(clones, samples, replicates=spread or NONE, usual=usual, chance=chance)
