"""An outcome as predictors and tests take it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..design.observed import FULL_SIZE, Observed, worth_of
from ..design.sampling import cells_per_clone, draw_cells, draw_clones
from .contrast import Contrast

Family = Literal["mean", "shares", "survival", "count"]
MAX_SHARED_GROUPS = 50  # Each is a dense column, and more would have too few survivors each.


@dataclass(frozen=True)
class Target:
    observed: Observed
    family: Family
    units: Array  # among how many each clone's count is divided
    factor: Array  # how many clones each stands for, after sampling
    contrast: Contrast | None = None  # where the values compare two arms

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

    @property
    def counts(self) -> Array:
        """How often each clone counts in a score: once, or in a comparison of arms by what it tells."""
        if self.contrast is None:
            return self.factor * (self.observed.weights > 0)
        return self.observed.weights / worth_of(self.observed.n_cells)

    @property
    def information(self) -> Array | None:
        """In a comparison of arms, the precision of each clone's value. One that is likelier to survive tells more."""
        return None if self.contrast is None else self.counts / self.factor

    def on_working_scale(self) -> "Target":
        return replace(self, observed=self.working, family="mean" if self.family == "count" else self.family)

    def select(self, clones: Array) -> "Target":
        contrast = self.contrast and self.contrast.select(clones)
        return Target(self.observed.select(clones), self.family, self.units[clones], self.factor[clones], contrast)

    def refitted(self) -> "Target":
        """With a comparison of arms made from its own clones alone."""
        if self.contrast is None:
            return self
        values, weights = self.contrast.per_clone(self.factor)
        return replace(self, observed=replace(self.observed, values=values, weights=weights))

    def pooled(self) -> "Target":
        """In a comparison of arms, what the clones did in both together in place of their difference."""
        if self.contrast is None:
            return self
        values, weights = self.contrast.pooled(self.factor)
        return replace(self, observed=replace(self.observed, values=values, weights=weights))

    def sharing(self, groups: sp.csr_array) -> "Target":
        """In a comparison of arms, what these groups do in both is no difference, even if the embedding missed it."""
        if self.contrast is None or groups.shape[1] > MAX_SHARED_GROUPS:
            return self
        rows = np.hstack([self.contrast.rows, groups.toarray()])
        return replace(self, contrast=replace(self.contrast, rows=rows)).refitted()

    def sample(self, n_cells: int, rng: np.random.Generator, fewest: int = FULL_SIZE) -> tuple["Target", Array, Array]:
        """A bounded part of the clones that have weight: its target, its clones as a mask, and its cells.

        Large clones lose cells, down to `fewest`, until enough clones fit. Those that still do not fit are left out.
        """
        observed = self.observed
        known = observed.weights > 0
        # Where most clones vanish, those that do not carry the signal.
        arms = [observed] if self.contrast is None else self.contrast.arms
        precious = known
        if (self.contrast or self).family in ("survival", "count"):
            precious = np.sum([arm.values[:, 0] for arm in arms], axis=0) > 0
        factor = np.zeros(len(known))
        sizes = observed.n_cells[known]
        limit = cells_per_clone(sizes, precious[known], n_cells, fewest)
        factor[known] = draw_clones(sizes.clip(max=limit), precious[known], n_cells, rng)

        clones = factor > 0
        part = replace(self, observed=observed.weighted(factor), factor=self.factor * factor).select(clones)
        kept = draw_cells(part.observed.clone, limit, rng)
        part = replace(
            part, observed=part.observed.thinned(kept), contrast=part.contrast and part.contrast.thinned(kept)
        )
        return part, clones, np.flatnonzero(clones[observed.clone])[kept]
