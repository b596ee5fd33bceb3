"""What the clones of each group were seen to become, with 95% intervals. A clone is split among its cells' groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtrit

from ..compute.arrays import Array
from ..design.observed import Observed
from .estimate import SIGNIFICANT, Estimate
from .sandwich import Sandwich

Scale = Literal["number", "share", "count"]


@dataclass(frozen=True)
class Mean:
    value: Array  # columns
    sandwich: Sandwich
    n_clones: float  # So many equal clones would be as precise.

    @classmethod
    def of(cls, values: Array, weights: Array, unit: Array) -> "Mean":
        """Each clone has a row of `values`, a weight and the number of its unit."""
        shares = weights / weights.sum()
        parts = shares[:, None] * values
        return cls(parts.sum(0), Sandwich.of_clones(parts, shares, unit), 1 / np.square(shares).sum())

    def interval(self, scale: Scale) -> tuple[Array, Array]:
        mean, variance = self.value, self.sandwich.variance
        q = stdtrit(self.sandwich.freedom, 1 - SIGNIFICANT / 2)
        if scale == "number":
            return mean - q * np.sqrt(variance), mean + q * np.sqrt(variance)
        if scale == "count":  # It is even on the log scale.
            factor = np.exp((q * np.sqrt(variance) / mean.clip(1e-300)).clip(max=100))
            return mean / factor, np.maximum(mean * factor, q**2 / self.n_clones)
        # Wilson's, for the number of yes-or-no trials that would be as precise. Clones that agree are one each.
        n = np.where(variance > 1e-12, mean * (1 - mean) / variance.clip(1e-12), self.n_clones)
        middle = (mean + q**2 / (2 * n)) / (1 + q**2 / n)
        margin = q * np.sqrt((mean * (1 - mean)).clip(0) / n + (q / (2 * n)) ** 2) / (1 + q**2 / n)
        return np.minimum(middle - margin, mean).clip(0), np.maximum(middle + margin, mean).clip(max=1)

    def compared(self, scale: Scale) -> tuple[Array, Sandwich, Array]:
        """On the scale where arms are compared, and the least variance there.

        Half a clone keeps a logarithm finite, and a variance above zero, where no clone or every clone did a thing.
        """
        half = 0.5 / self.n_clones
        if scale != "count":
            return self.value, self.sandwich, np.full(len(self.value), half**2 * (scale == "share"))
        count = np.where(self.value > 0, self.value, half)
        return np.log(count), self.sandwich.times(1 / count), np.where(self.value > 0, 0, 2)


def difference(first: Mean, second: Mean, scale: Scale) -> Estimate:
    """By the delta method."""
    (value1, sandwich1, least1), (value0, sandwich0, least0) = first.compared(scale), second.compared(scale)
    sandwich = sandwich1 - sandwich0
    lacking = (least1 - sandwich1.variance).clip(0) + (least0 - sandwich0.variance).clip(0)
    found = Estimate.student(value1 - value0, sandwich.variance + lacking, sandwich.freedom)
    return found.within(1 if scale == "share" else np.inf)


def of_groups(arms: Sequence[Observed], scale: Scale, shares: sp.csr_array, factor: Array) -> Array:
    """(Mean, low, high) x columns x groups, from each clone's share in each group. Of two arms, their difference.

    Each clone's weight is multiplied by its `factor`.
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
            Mean.of(arm.values[clones], parts * each[clones], unit) for arm, each in zip(arms, counts, strict=True)
        )
        found[..., group] = (
            difference(first, second[0], scale).stacked[:3] if second else (first.value, *first.interval(scale))
        )
    return found
