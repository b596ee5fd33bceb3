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
from ..embed.evidence import SIGNIFICANT
from .association import adjusted, associate
from .family import GROWTH, NUMBERS
from .links import Curve
from .rare import Link
from .target import Target

FITNESS_FEATURES, FITNESS_ROUNDS = 10, 5  # Ten genes average out the noise of single ones, and few states are fit.
NEARLY_FULL = 0.95  # An arm in which more clones survive shows next to nothing of their fitness.


@dataclass(frozen=True)
class Comparison(Target):
    condition: Target
    control: Target  # of the same clones
    shared: Array  # clones x columns that have one slope in both arms
    paired: bool
    amounts: Array  # clones x arms: their descendants
    telling: int | None  # The one arm whose survival tells anything, where the other keeps nearly all clones.

    @classmethod
    def between(cls, condition: Target, control: Target, shared: Array, amounts: Array, *, paired: bool) -> Self:
        plain = vars(Target.of(condition.observed, NUMBERS, condition.columns))
        telling = None
        if paired and condition.family.saturates:
            survivals = [(arm.observed.shares @ arm.observed.values).item() for arm in (condition, control)]
            telling = int(np.argmin(survivals)) if min(survivals) <= NEARLY_FULL < max(survivals) else None
        return cls(
            **plain,
            condition=condition,
            control=control,
            shared=shared,
            paired=paired,
            amounts=amounts,
            telling=telling,
        ).refitted()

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

    def link(self, left_out: Array, fitted: Array, resamples: Array) -> Link:
        values = np.vstack([arm.observed.values[arm.observed.is_known] for arm in self.arms])
        limit = self.condition.family.largest_difference(values)
        return Curve.between(-limit, limit)

    def select(self, clones: Array) -> Self:
        condition, control = (arm.select(clones) for arm in self.arms)
        return replace(
            super().select(clones),
            condition=condition,
            control=control,
            shared=self.shared[clones],
            amounts=self.amounts[clones],
        )

    def thinned(self, cells: Array) -> Self:
        condition, control = (arm.thinned(cells) for arm in self.arms)
        return replace(super().thinned(cells), condition=condition, control=control)

    def with_units(self, change: Callable[[Units], Units]) -> Self:
        condition, control = (arm.with_units(change) for arm in self.arms)
        return replace(super().with_units(change), condition=condition, control=control)

    def linearised(self, feature: Array | None = None) -> list[Observed]:
        factor = self.factor * self.observed.is_known
        return [arm.family.linearised(arm.observed.weighted(factor), feature) for arm in self.arms]

    def without_fitness(self, X: sp.csr_array) -> Self:
        """The embedding may have missed a state that does well in both arms. The features that go with it stand for it.

        They are chosen in rounds, or the fittest state would take all places and leave the next one looking resistant.
        """
        if self.paired and not self.condition.family.of_clones:  # It cancels in a plain difference.
            return self
        if self.telling is not None:
            return self
        target = self
        for _ in range(FITNESS_ROUNDS):
            pooled = target._pooled()
            pvalues = associate(X, pooled.observed, pooled.information).pvalues()  # columns x features
            pvalues = np.fmin.reduce(adjusted(pvalues.ravel()).reshape(pvalues.shape))
            best = np.argsort(pvalues)[:FITNESS_FEATURES]
            best = best[pvalues[best] < SIGNIFICANT]
            if not len(best):
                break
            target = replace(target, shared=np.hstack([target.shared, X[:, best].toarray()]))
        return target.refitted()

    def witnesses(self) -> list[Target]:
        """Survival can differ between arms through size alone: a drug's few survivors are sampled however slowly they
        grow, and the control's slow clones are missed. True resistance also shows under the drug alone, or in growth.
        Where the control keeps nearly all clones, only growth tells resistance from fitness.
        """
        if not self.condition.family.saturates:
            return []
        condition, control = (
            replace(arm, observed=replace(arm.observed, values=amounts[:, None] * 1.0), family=GROWTH)
            for arm, amounts in zip(self.arms, self.amounts.T, strict=True)
        )
        growth = replace(self, condition=condition, control=control, telling=None).refitted()
        if self.telling is not None:
            return [growth]
        return [self.condition.weighted(self.factor * self.observed.is_known), growth]

    def _stacked(self) -> Observed:
        """A row for each clone in each arm."""
        first, second = self.condition.observed, self.control.observed
        known = self.factor * (first.is_known & second.is_known if self.paired else 1)
        stratum, covariates = first.units.stratum, first.units.covariates
        zeros = np.zeros_like(covariates)
        shared = self.shared if self.telling is None else self.shared[:, :0]  # They would take up that arm's effect.
        units = Units.single(
            stratum=np.r_[2 * stratum, 2 * stratum + 1],
            covariates=np.block([[covariates, zeros, shared], [zeros, covariates, shared]]),
        )
        weights = np.r_[first.weights * known, second.weights * known]
        return Observed(np.vstack([first.values, second.values]), weights, units)

    def _regress(self, both: Observed) -> list[list[Array]]:
        """Fitted values, residuals and weights, each for the two arms."""
        found = self.condition.family.regress(both, np.repeat([0, 1], self.units.n_clones))
        return [np.split(part, 2) for part in (found.fitted, found.residuals, found.weights)]

    def _with(self, values: Array, weights: Array) -> Self:
        return replace(self, observed=Observed(values, weights, self.units))

    def _pooled(self) -> Self:
        """With what the clones did in both arms together, beyond the shared slopes."""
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
            if self.telling is None:
                weights = w1 * w0 / (w1 + w0).clip(1e-300)
                difference = self.condition.family.difference(e1, e0, weights)
            else:
                weights, difference = (w1, w0)[self.telling], (e1, -e0)[self.telling]
            return self._with(difference + weights @ (fitted1 - fitted0) / weights.sum().clip(1e-300), weights)
        mean1, mean0 = (
            prior @ fitted / prior.sum().clip(1e-300)
            for prior, fitted in zip(np.split(both.weights, 2), (fitted1, fitted0), strict=True)
        )
        distance = (w1 > 0) - np.clip(w1.sum() / (w1.sum() + w0.sum()), 0.01, 0.99)
        residuals = np.where(w1[:, None] > 0, e1, e0)
        return self._with(residuals / distance[:, None] + mean1 - mean0, (w1 + w0) * np.square(distance))
