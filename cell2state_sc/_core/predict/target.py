"""An outcome as predictors and tests take it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..design.observed import Observed
from ..design.sampling import cells_per_clone, draw_cells, draw_clones, draw_priority, log_sample, subject_priority
from ..design.units import FULL_SIZE, Units
from ..infer.estimate import Estimate
from ..infer.glm import LOGIT
from ..infer.model import Model, effects
from ..infer.score import GIVEN, FeatureKind
from .family import Calibration, Family
from .lookalikes import lookalikes
from .rare import Link, rare_columns


@dataclass(frozen=True)
class Target:
    """An outcome in one arm. A `Comparison` is the other kind."""

    observed: Observed
    family: Family
    columns: Sequence[str]
    n_parents: Array  # among how many each clone's count is divided
    factor: Array  # on each clone's weight: more for one that stands for others, less for one of a large subject
    models: tuple[Model, ...]  # that test it, one for each reading of the data. The first gives the estimate.
    means: tuple[tuple[Observed, ...], ...]  # for each reading and arm, that of which a group's mean is taken

    @staticmethod
    def of(observed: Observed, family: Family, columns: Sequence[str] = ()) -> "Target":
        ones = np.ones(len(observed.weights), "f4")
        return Target(observed, family, columns, ones, ones, (), ())

    @property
    def units(self) -> Units:
        return self.observed.units

    @property
    def arms(self) -> tuple["Target", ...]:
        """The outcome in each arm that it is made of."""
        return (self,)

    @cached_property
    def working(self) -> Observed:
        values = self.family.working(self.observed.values)
        return self.observed if values is self.observed.values else replace(self.observed, values=values)

    def on_working_scale(self) -> Self:
        return replace(self, observed=self.working, family=self.family.of_working)

    @property
    def counts(self) -> Array:
        """How often each clone counts in a score."""
        return self.factor * self.observed.is_known

    @property
    def shared(self) -> Array:
        """Clones x columns that describe the state, and have one slope in both of two arms."""
        return np.empty((self.units.n_clones, 0))

    @property
    def weighted_models(self) -> list[Model]:
        return [model.map(lambda arm: arm.weighted(self.factor)) for model in self.models]

    def readings(
        self,
        X: sp.csc_array,
        *,
        solved: bool,
        are_groups: bool = False,
        features: Sequence[FeatureKind] | FeatureKind = GIVEN,
    ) -> list[Estimate]:
        """The effects of the clones' features by each model.

        A noisy marker has a steeper slope where its state is common, which may be one arm. So `shared` takes out what
        states do in both arms. Groups are the states themselves, and need no help.
        """
        shared = self.shared[:, :0] if are_groups else self.shared
        of_models = [features] * len(self.models) if isinstance(features, FeatureKind) else features
        return effects(self.weighted_models, X, shared, of_models, solved=solved)

    def pooled(self, X: sp.csc_array) -> list[FeatureKind]:
        """For each model, what these many features show together."""
        return [model.pooled(X, self.shared) for model in self.weighted_models]

    @property
    def landmark_weights(self) -> Array:
        """Of each cell. They follow the sample, so that a rare state has landmarks."""
        return self.working.cell_weights / self.factor[self.units.clone]

    @cached_property
    def is_rare(self) -> Array:
        """Of each column: whether it is a rare fate or rare survival, which gets a ridge, mix and link of its own."""
        if not self.family.is_probability:
            return np.zeros(self.observed.values.shape[1], bool)
        return rare_columns(self.observed)

    def priorities(self, blocks: Blocks | None) -> Array:
        """How much a sample prefers each clone: for an unusual outcome, for looking like a rare one, or by subject."""
        found = [draw_priority(arm.working.values, arm.observed.weights) for arm in self.arms]
        if blocks is not None and len(self.arms) == 1 and (self.family.is_probability or self.family.of_clones):
            found.append(lookalikes(self.observed, blocks))
        return np.max(found, axis=0) * subject_priority(self.factor)

    def link(self, left_out: Array, fitted: Array, resamples: Array) -> Link:
        return self.family.link(Calibration(self.observed, self.n_parents, self.factor, left_out, fitted, resamples))

    def map(self, change: Callable[[Observed], Observed]) -> Self:
        """With the same change in all that it holds of the clones. What it holds twice is changed once."""
        changed: dict[int, Observed] = {}

        def once(observed: Observed) -> Observed:
            if id(observed) not in changed:
                changed[id(observed)] = change(observed)
            return changed[id(observed)]

        models = tuple(model.map(once) for model in self.models)
        means = tuple(tuple(map(once, arms)) for arms in self.means)
        return replace(self, observed=once(self.observed), models=models, means=means)

    def select(self, clones: Array) -> Self:
        selected = self.map(lambda observed: observed.select(clones))
        return replace(selected, n_parents=self.n_parents[clones], factor=self.factor[clones])

    def thinned(self, cells: Array) -> Self:
        """A ratio stays as it is, since the clones' sizes are part of it."""
        models = tuple(each if each.link is LOGIT else each.map(lambda arm: arm.thinned(cells)) for each in self.models)
        return replace(self, observed=self.observed.thinned(cells), models=models)

    def with_units(self, change: Callable[[Units], Units]) -> Self:
        return self.map(lambda observed: replace(observed, units=change(observed.units)))

    def weighted(self, factor: Array) -> Self:
        return replace(self, observed=self.observed.weighted(factor), factor=self.factor * factor)

    def balanced(self) -> Self:
        """Such that no subject outweighs the others."""
        if self.units.subject is None:
            return self
        return self.weighted(self.units.balance(self.observed.weights)).refitted()

    def refitted(self) -> Self:
        """With values that are made from its own clones alone."""
        return self

    def sample(
        self,
        n_cells: int,
        rng: np.random.Generator,
        fewest: int = FULL_SIZE,
        *,
        blocks: Blocks | None = None,
        purpose: str = "",
    ) -> tuple[Self, Array]:
        """A bounded part of the clones that have weight: its target, and its clones as a mask.

        Large clones lose cells, down to `fewest`, until enough clones fit. Those that still do not fit are left out.
        With a `purpose`, the log says so. With the representation in `blocks`, a rare state is kept whole.
        """
        known = is_informative = self.observed.is_known
        if self.arms[0].family.of_clones:  # Where most clones vanish, those that do not carry the signal.
            is_informative = np.sum([arm.observed.values[:, 0] for arm in self.arms], axis=0) > 0
        factor = np.zeros(len(known))
        sizes = self.units.n_cells[known]
        limit = cells_per_clone(sizes, is_informative[known], n_cells, fewest)
        priorities = self.priorities(blocks)[known] if sizes.sum() > n_cells else None
        factor[known] = draw_clones(sizes.clip(max=limit), is_informative[known], n_cells, rng, priorities)

        clones = factor > 0
        part = self.weighted(factor).select(clones)
        part = part.thinned(draw_cells(part.units.clone, limit, rng))
        if purpose:
            log_sample(purpose, part.units, len(sizes), sizes.sum())
        return part, clones
