"""The one rule for the variance of an estimate over clones, samples, replicates and subjects."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..design.units import Units
from .estimate import Estimate

MIN_REPLICATES = 3  # Two show how replicates differ only through many features.
TWO_BY_CHANCE = 6.6  # Two that agree differ by so many variances in 1% of the features.
MIN_POOLED = 25  # features, which give the usual excess to about a quarter
TRIMMED = 0.98  # quantile at which the features' excesses are cut, so that a few do not set what is usual
CLEAR_SHARE = 1 / 3  # of the samples' spread. Three mice against three then keep a test's level within a point.
INFINITE_FREEDOM = 1e9  # degrees of freedom of a variance that is as good as known
# Unit A helps to predict B and B to predict A, so a sum of scores varies up to twice as much as independent ones.
CROSS_FIT_INFLATION = 2


@dataclass(frozen=True)
class Variance:
    value: Array
    freedom: Array | float = INFINITE_FREEDOM  # missing where one cluster holds nearly all of the information

    def __add__(self, other: "Variance") -> "Variance":
        """Of a sum of independent parts, with Satterthwaite's degrees of freedom."""
        parts = np.abs(self.value) + 1e-150, np.abs(other.value) + 1e-300
        first, second = (np.square(each / sum(parts)) for each in parts)
        return Variance(self.value + other.value, 1 / (first / self.freedom + second / other.freedom))

    def beyond(self, expected: Array | float = 0) -> "Variance":
        """What exceeds the `expected` variance. Clusters that agree, or of which one holds all, add nothing."""
        excess = np.where(np.isnan(self.freedom), 0, (self.value - expected).clip(0))
        return Variance(excess, np.fmax(self.freedom, 1))

    def at_least(self, value: Array | float) -> "Variance":
        return Variance(np.fmax(self.value, value), self.freedom)


NONE = Variance(np.zeros(()))


@dataclass(frozen=True)
class SampleSpread:
    """The variance over samples, of which the variance over clones already holds the `noise`."""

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
        """It is as uncertain as the total that it is taken from. That fades out where the samples agree."""
        found = self.total.beyond(self.noise)
        share = (found.value / self.total.value.clip(1e-300)).clip(CLEAR_SHARE)
        return Variance(found.value, found.freedom * np.square(share))


ONE_SAMPLE = SampleSpread(NONE, np.zeros(()))


@dataclass(frozen=True)
class Levels:
    """What each level of the design shows of one estimate's variance. docs/maths.md states the rule."""

    clones: Variance
    samples: SampleSpread = ONE_SAMPLE
    replicates: Variance = NONE  # the sandwich over them, unless subjects are counted
    subjects: Variance | None = None  # the sandwich over them, where they are counted
    share_samples: bool = False  # Several subjects were in one sample, so their spread does not hold the samples'.
    usual: Variance = NONE  # the excess that other features lead one to expect
    chance: float = 1  # The replicates' own excess begins at so many times the variance below them.

    def readings(self) -> list[Variance]:
        """Subjects that agree by chance are no surer than their clones, so a finding must stand against both."""
        samples = self.samples.excess
        below = self.clones + self.usual + samples
        found = [below + self.replicates.beyond(self.chance * below.value)]
        if self.subjects is not None:
            found.append(self.subjects + samples if self.share_samples else self.subjects)
        return found

    def estimate(self, effect: Array, inflation: float = 1) -> Estimate:
        """Without an interval where one subject holds nearly all of the information."""
        readings = [Estimate.student(effect, inflation * each.value, each.freedom) for each in self.readings()]
        return Estimate.spanning(readings).withheld(np.isnan(readings[-1].z))


def usual_ratio(ratios: Array) -> Array:
    """Over the last axis, the mean of features' variances as multiples of their clones'. Missing ones are left out.

    With few clusters, a feature's own excess is too often zero by chance.
    """
    known = np.isfinite(ratios)
    ranked = np.sort(np.where(known, ratios, np.inf), axis=-1)
    n_known = known.sum(-1, keepdims=True)
    limit = np.take_along_axis(ranked, (TRIMMED * (n_known - 1).clip(0)).astype(int), axis=-1)
    total = np.where(known, np.minimum(ratios, limit), 0).sum(-1, keepdims=True)
    return np.where(n_known >= MIN_POOLED, total / n_known.clip(1), 0)


@dataclass(frozen=True)
class Clusters:
    """The level above the clones: their subjects if those are counted, and else their replicates."""

    units: Units
    of_clones: Array | None  # None if there are too few replicates
    n_replicates: int

    @classmethod
    def of(cls, units: Units, is_known: Array, *, pooled: bool = False) -> "Clusters":
        """Where features are `pooled`, two replicates will do."""
        n_replicates = int(np.count_nonzero(np.bincount(units.stratum[is_known])))
        are_enough = n_replicates >= MIN_REPLICATES - pooled
        return cls(units, units.unit if units.by_subject else units.stratum if are_enough else None, n_replicates)

    def levels(
        self, clones: Variance, spread: Variance | None, samples: SampleSpread = ONE_SAMPLE, usual: Variance = NONE
    ) -> Levels:
        """`spread` is the sandwich over these clusters."""
        if self.units.by_subject:
            return Levels(clones, samples, subjects=spread, share_samples=self.units.share_strata, usual=usual)
        chance = 1 if self.n_replicates >= MIN_REPLICATES else TWO_BY_CHANCE
        return Levels(clones, samples, replicates=spread or NONE, usual=usual, chance=chance)
