"""One arm against another, as one number for each clone from which a prediction can learn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..infer.model import LARGE_EFFECT, Model
from .family import Change, Family, LogRatio
from .target import Target


@dataclass(frozen=True)
class Comparison(Target):
    """Its values are those of its first model. Where that has two arms, they are made from its null fit."""

    condition: Target
    control: Target  # of the same clones
    embedding: Array  # clones x components

    @classmethod
    def between(cls, condition: Target, control: Target, embedding: Array) -> Self:
        """The `condition` brings the comparison's models and means."""
        model, means = condition.models[0], condition.means[0]
        family: Family = Change(float(np.ptp(np.vstack([arm.values[arm.is_known] for arm in means]))))
        if model.link is not None:
            family = LogRatio(_level(model, means).item()) if len(model.arms) == 1 else Change(LARGE_EFFECT)
        plain = vars(replace(condition, observed=replace(model.arms[0], left_out=None), family=family))
        condition = replace(condition, models=(), means=())
        return cls(**plain, condition=condition, control=control, embedding=embedding).refitted()

    @property
    def arms(self) -> tuple[Target, ...]:
        return self.condition, self.control

    @property
    def shared(self) -> Array:
        return self.embedding

    @property
    def counts(self) -> Array:
        """By what it tells."""
        return self.observed.weights / self.units.size_weights

    def map(self, change: Callable[[Observed], Observed]) -> Self:
        return replace(super().map(change), condition=self.condition.map(change), control=self.control.map(change))

    def select(self, clones: Array) -> Self:
        return replace(super().select(clones), embedding=self.embedding[clones])

    def refitted(self) -> Self:
        """Such that the mean of the values among like cells is their difference between the arms.

        With the residual e and the weight w, a clone gives e / d with the weight w d^2. Here d is its arm (1 or 0)
        less the first arm's share of all weight.
        """
        if len(self.models[0].arms) == 1:
            return self
        first, second = self.weighted_models[0].null(self.embedding)
        weights = first.weights + second.weights
        distance = first.is_known - np.clip(first.weights.sum() / weights.sum(), 0.01, 0.99)
        residuals = np.where(first.is_known[:, None], first.values, second.values)
        values = residuals / distance[:, None] + _level(
            self.models[0], [arm.weighted(self.factor) for arm in self.means[0]]
        )
        return replace(self, observed=Observed(values, weights * np.square(distance), self.units))


def _level(model: Model, means: Sequence[Observed]) -> Array:
    """The change in all cells."""
    first, second = (arm.shares @ arm.values for arm in means)
    return first - second if model.link is None else np.log(first.clip(1e-9) / second.clip(1e-9))
