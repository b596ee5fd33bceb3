"""One arm against another, as one number for each clone that any regression or test can take.

Both arms are fitted with a nuisance each and shared slopes on the embedding. So an arm's depth is absorbed, and so is
a state that does better in every arm. What is left in the residuals is how the arms differ between states.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import Units
from .family import NUMBERS
from .links import Curve, Link
from .target import Target

MAX_SHARED_GROUPS = 50  # Each is a dense column, and more would have too few survivors each.


@dataclass(frozen=True)
class Comparison(Target):
    condition: Target
    control: Target  # of the same clones
    shared: Array  # clones x columns that have one slope in both arms
    paired: bool

    @classmethod
    def between(cls, condition: Target, control: Target, shared: Array, *, paired: bool) -> Self:
        plain = vars(Target.of(condition.observed, NUMBERS, condition.columns))
        return cls(**plain, condition=condition, control=control, shared=shared, paired=paired).refitted()

    @property
    def arms(self) -> tuple[Target, ...]:
        return self.condition, self.control

    @property
    def counts(self) -> Array:
        """By what it tells."""
        return self.observed.weights / self.units.worth

    @property
    def information(self) -> Array:
        """A clone that is likelier to survive tells more."""
        return self.counts / self.factor

    @property
    def mistakes_fitness(self) -> bool:
        return self.condition.family.saturates

    def link(self, left_out: Array, fitted: Array, resamples: Array) -> Link:
        values = np.vstack([arm.observed.values[arm.observed.is_known] for arm in self.arms])
        limit = self.condition.family.largest_difference(values)
        return Curve.between(-limit, limit)

    def select(self, clones: Array) -> Self:
        condition, control = (arm.select(clones) for arm in self.arms)
        return replace(super().select(clones), condition=condition, control=control, shared=self.shared[clones])

    def thinned(self, cells: Array) -> Self:
        condition, control = (arm.thinned(cells) for arm in self.arms)
        return replace(super().thinned(cells), condition=condition, control=control)

    def with_units(self, change: Callable[[Units], Units]) -> Self:
        condition, control = (arm.with_units(change) for arm in self.arms)
        return replace(super().with_units(change), condition=condition, control=control)

    def linearised(self, feature: Array | None = None) -> list[Observed]:
        factor = self.factor * self.observed.is_known
        return [arm.family.linearised(arm.observed.weighted(factor), feature) for arm in self.arms]

    def sharing(self, groups: sp.csr_array) -> Self:
        if groups.shape[1] > MAX_SHARED_GROUPS:
            return self
        return replace(self, shared=np.hstack([self.shared, groups.toarray()])).refitted()

    def _stacked(self) -> Observed:
        """A row for each clone in each arm."""
        first, second = self.condition.observed, self.control.observed
        known = self.factor * (first.is_known & second.is_known if self.paired else 1)
        stratum, covariates = first.units.stratum, first.units.covariates
        zeros = np.zeros_like(covariates)
        units = Units.single(
            stratum=np.r_[2 * stratum, 2 * stratum + 1],
            covariates=np.block([[covariates, zeros, self.shared], [zeros, covariates, self.shared]]),
        )
        weights = np.r_[first.weights * known, second.weights * known]
        return Observed(np.vstack([first.values, second.values]), weights, units)

    def _regress(self, both: Observed) -> list[list[Array]]:
        """Fitted values, residuals and weights, each for the two arms."""
        found = self.condition.family.regress(both, np.repeat([0, 1], self.units.n_clones))
        return [np.split(part, 2) for part in (found.fitted, found.residuals, found.weights)]

    def _with(self, values: Array, weights: Array) -> Self:
        return replace(self, observed=Observed(values, weights, self.units))

    def pooled(self) -> Self:
        """Beyond the shared slopes."""
        _, (e1, e0), (w1, w0) = self._regress(self._stacked())
        weights = w1 + w0
        return self._with((w1[:, None] * e1 + w0[:, None] * e0) / weights[:, None].clip(1e-300), weights)

    def refitted(self) -> Self:
        """The mean of the values among like cells is their difference between the arms.

        With residuals e and weights w, a pair gives e1 - e0, with the weight w1 w0 / (w1 + w0). A clone of one arm
        gives e / d with the weight w d^2, where d is its arm (1 or 0) less the first arm's share of all weight.
        """
        both = self._stacked()
        (fitted1, fitted0), (e1, e0), (w1, w0) = self._regress(both)
        if self.paired:
            weights = w1 * w0 / (w1 + w0).clip(1e-300)
            return self._with(e1 - e0 + weights @ (fitted1 - fitted0) / weights.sum().clip(1e-300), weights)
        mean1, mean0 = (
            prior @ fitted / prior.sum().clip(1e-300)
            for prior, fitted in zip(np.split(both.weights, 2), (fitted1, fitted0), strict=True)
        )
        distance = (w1 > 0) - np.clip(w1.sum() / (w1.sum() + w0.sum()), 0.01, 0.99)
        residuals = np.where(w1[:, None] > 0, e1, e0)
        return self._with(residuals / distance[:, None] + mean1 - mean0, (w1 + w0) * np.square(distance))
