"""The mean observed outcome of each group, with 95% intervals. A clone is split among its cells' groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtrit

from ..compute.arrays import Array
from ..design.observed import Observed
from .estimate import SIGNIFICANT, Estimate
from .jackknife import of_mean
from .sandwich import Sandwich
from .variance import ONE_SAMPLE, SampleSpread, Variance

Scale = Literal["number", "share", "count"]


@dataclass(frozen=True)
class Mean:
    """A weighted mean over clones, with the components of its variance."""

    value: Array  # columns
    sandwich: Sandwich
    n_clones: float  # the effective sample size (Kish)
    samples: SampleSpread = ONE_SAMPLE

    @classmethod
    def of(cls, values: Array, weights: Array, unit: Array, samples: SampleSpread = ONE_SAMPLE) -> "Mean":
        """Each clone has a row of `values`, a weight, and the index of its independent `unit`."""
        shares = weights / weights.sum()
        parts = shares[:, None] * values
        return cls(parts.sum(0), Sandwich.of_clones(parts, shares, unit), 1 / np.square(shares).sum(), samples)

    def interval(self, scale: Scale) -> tuple[Array, Array]:
        """Return the 95% limits: Student's for a number, log-scale Student's for a count, and Wilson's for a share."""
        total = self.sandwich.spread + self.samples.excess
        mean, variance = self.value, total.value
        q = stdtrit(total.freedom, 1 - SIGNIFICANT / 2)
        if scale == "number":
            return mean - q * np.sqrt(variance), mean + q * np.sqrt(variance)
        if scale == "count":  # The interval is symmetric on the log scale.
            factor = np.exp((q * np.sqrt(variance) / mean.clip(1e-300)).clip(max=100))
            return mean / factor, np.maximum(mean * factor, q**2 / self.n_clones)
        # Wilson's interval uses the number of Bernoulli trials that would give this variance. If the variance is zero,
        # each clone counts as one trial.
        n = np.where(variance > 1e-12, mean * (1 - mean) / variance.clip(1e-12), self.n_clones)
        middle = (mean + q**2 / (2 * n)) / (1 + q**2 / n)
        margin = q * np.sqrt((mean * (1 - mean)).clip(0) / n + (q / (2 * n)) ** 2) / (1 + q**2 / n)
        return np.minimum(middle - margin, mean).clip(0), np.maximum(middle + margin, mean).clip(max=1)

    def compared(self, scale: Scale) -> tuple["Mean", Array]:
        """Return the mean on the scale where arms are compared (log for counts), and a lower bound on its variance.

        A continuity correction of half a clone keeps the logarithm finite and the variance positive when no clone, or
        every clone, has the outcome.
        """
        half = 0.5 / self.n_clones
        if scale != "count":
            return self, np.full(len(self.value), half**2 * (scale == "share"))
        count = np.where(self.value > 0, self.value, half)
        samples = self.samples.times(1 / np.square(count))
        return Mean(np.log(count), self.sandwich.times(1 / count), self.n_clones, samples), 2.0 * (self.value <= 0)


def difference(first: Mean, second: Mean, scale: Scale) -> Estimate:
    """Return the difference between two means, or the log ratio for counts, with its variance by the delta method."""
    (first, least1), (second, least0) = first.compared(scale), second.compared(scale)
    sandwich = first.sandwich - second.sandwich
    lacking = (least1 - first.sandwich.variance).clip(0) + (least0 - second.sandwich.variance).clip(0)
    total = Variance(sandwich.variance + lacking, sandwich.freedom) + (first.samples + second.samples).excess
    found = Estimate.student(first.value - second.value, total.value, total.freedom)
    return found.within(1 if scale == "share" else np.inf)


def _of_group(arm: Observed, clones: Array, weights: Array, unit: Array) -> Mean:
    """Return a group's mean. The jackknife is skipped if the variance over subjects includes that between samples."""
    is_shown = arm.units.by_subject and not arm.units.share_strata
    return Mean.of(arm.values[clones], weights, unit, ONE_SAMPLE if is_shown else of_mean(arm, clones, weights))


def of_groups(arms: Sequence[Observed], scale: Scale, shares: sp.csr_array, factor: Array) -> Array:
    """Return (mean, low, high) x columns x groups, or for two arms the same for their difference.

    `shares` is each clone's share in each group. Each clone's weight is multiplied by its `factor`.
    """
    units, by_group = arms[0].units, shares.tocsc()
    counts = [arm.weights * factor for arm in arms]
    found = np.full((3, arms[0].values.shape[1], shares.shape[1]), np.nan)
    for group in range(shares.shape[1]):
        own = slice(*by_group.indptr[group : group + 2])
        clones, parts = by_group.indices[own], by_group.data[own]
        if not all((parts * each[clones]).any() for each in counts):
            continue
        unit = units.unit[clones] if units.by_subject else np.arange(len(clones))
        first, *second = (
            _of_group(arm, clones, parts * each[clones], unit) for arm, each in zip(arms, counts, strict=True)
        )
        found[..., group] = (
            difference(first, second[0], scale).stacked[:3] if second else (first.value, *first.interval(scale))
        )
    return found
