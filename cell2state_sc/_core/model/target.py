"""An outcome as predictors and tests take it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.sampling import draw_cells, draw_clones

Family = Literal["mean", "shares", "count"]


@dataclass(frozen=True)
class Target:
    observed: Observed
    family: Family
    units: Array  # among how many each clone's count is divided
    factor: Array  # how many clones each stands for, after sampling

    @classmethod
    def of(cls, observed: Observed, family: Family, units: Array | None = None) -> "Target":
        ones = np.ones(len(observed.weights), "f4")
        return cls(observed, family, ones if units is None else units, ones)

    @cached_property
    def working(self) -> Observed:
        """On the scale where it is regressed and tested. Counts have a long tail, which the logarithm tames."""
        if self.family != "count":
            return self.observed
        return replace(self.observed, values=np.log1p(self.observed.values))

    def select(self, clones: Array) -> "Target":
        return Target(self.observed.select(clones), self.family, self.units[clones], self.factor[clones])

    def sample(self, n_cells: int, rng: np.random.Generator) -> tuple["Target", Array, Array]:
        """A bounded part of the clones that have weight: its target, its clones as a mask, and its cells."""
        observed = self.observed
        known = observed.weights > 0
        # Where most clones vanish, those that do not carry the signal.
        precious = observed.values[:, 0] > 0 if self.family == "count" else known
        factor = np.zeros(len(known))
        factor[known] = draw_clones(observed.n_cells[known], precious[known], n_cells, rng)

        clones = factor > 0
        part = replace(self, observed=observed.weighted(factor), factor=self.factor * factor).select(clones)
        kept = draw_cells(part.observed.clone, rng)
        part = replace(part, observed=replace(part.observed, clone=part.observed.clone[kept]))
        return part, clones, np.flatnonzero(clones[observed.clone])[kept]
