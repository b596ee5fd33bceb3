"""The experiment as clones x times x arms. Every fold, split, permutation and weight is taken from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..compute.arrays import Array, group_means, shuffled_within
from .observed import Observed, spline, worth_of

N_FOLDS = 5
FOLDS = (*range(N_FOLDS), -1)  # the fold that each fit leaves out; the last leaves out none
MIN_CLONES = 2 * N_FOLDS  # so that every fold has two


@dataclass(frozen=True)
class Design:
    """The clones that have an early cell. Those that also have a late one are linked.

    Rows ascend. Clones and strata are numbered by their first early cell, so their names play no part.
    """

    early: Array  # rows
    early_clone: Array
    late: Array  # rows
    late_clone: Array
    late_arm: Array
    stratum: Array  # of each clone: its replicate, and its arm where arms have source cells of their own
    exposed: Array  # clones x arms: whether its descendants could have been sampled there
    times: Array  # clones x source times: the share of its early cells
    covariates: Array  # clones x columns

    @classmethod
    def find(cls, clone: Array, stratum: Array, is_early: Array, is_late: Array) -> "Design":
        """With one source time and one arm, from one code per cell for clone (-1: none) and stratum."""
        early = np.flatnonzero(is_early & (clone >= 0))
        early_clone, codes = pd.factorize(clone[early])
        number = np.full(clone.max(initial=0) + 2, -1, "i4")
        number[codes] = np.arange(len(codes))
        late = np.flatnonzero(is_late & (number[clone] >= 0))
        late_clone = number[clone[late]]
        of_clone = np.zeros(len(codes), "i4")
        of_clone[early_clone] = pd.factorize(stratum[early])[0]
        return cls(
            early=early,
            early_clone=early_clone.astype("i4"),
            late=late,
            late_clone=late_clone,
            late_arm=np.zeros(len(late), "i1"),
            stratum=of_clone,
            exposed=np.isin(of_clone, of_clone[late_clone])[:, None],
            times=np.ones((len(codes), 1), "f4"),
            covariates=np.empty((len(codes), 0), "f4"),
        )

    @property
    def n_clones(self) -> int:
        return len(self.stratum)

    @property
    def n_arms(self) -> int:
        return self.exposed.shape[1]

    @cached_property
    def n_early(self) -> Array:
        return np.bincount(self.early_clone, minlength=self.n_clones)

    @cached_property
    def n_late(self) -> Array:
        return np.bincount(self.late_clone, minlength=self.n_clones)

    @cached_property
    def linked(self) -> Array:
        return self.n_late > 0

    @property
    def ancestors(self) -> Array:
        """Rows of the early cells of linked clones."""
        return self.early[self.linked[self.early_clone]]

    def early_means(self, values: Array) -> Array:
        """From a row for each early cell to one for each clone."""
        return group_means(values, self.early_clone, np.ones(len(self.early)), self.n_clones)

    @property
    def worth(self) -> Array:
        return worth_of(self.n_early)

    def row_weights(self, n_rows: int) -> Array:
        """Each cell's part of its clone's worth. A cell without a barcode is a clone of one."""
        weights = np.ones(n_rows, "f4")
        weights[self.early] = (self.worth / self.n_early)[self.early_clone]
        return weights

    def _nuisance(self) -> Array:
        """The covariates and, since each sample may have an effect of its own, the source times in each stratum."""
        if self.times.shape[1] == 1:
            return self.covariates
        by_sample = np.zeros((self.n_clones, self.stratum.max() + 1, self.times.shape[1] - 1), "f4")
        by_sample[np.arange(self.n_clones), self.stratum] = self.times[:, 1:]
        return np.hstack([by_sample.reshape(self.n_clones, -1), self.covariates])

    def of_descendants(self, means: Array, counts: Array) -> Observed:
        """Each clone's mean over `counts` descendants. One descendant is worth half as much as very many."""
        weights = self.worth * counts / (counts + 1)
        return Observed(means, weights, self.stratum, self._nuisance(), self.early_clone)

    def of_clones(self, values: Array, known: Array) -> Observed:
        """Survival or growth. A clone with more early cells is likelier to be seen again, which is no signal."""
        nuisance = np.hstack([self._nuisance(), spline(np.log(self.n_early))])
        return Observed(values, self.worth * known, self.stratum, nuisance, self.early_clone)

    def n_late_in(self, arm: int) -> Array:
        return np.bincount(self.late_clone[self.late_arm == arm], minlength=self.n_clones)

    def select(self, clones: Array) -> "Design":
        """Only the clones in a mask, numbered anew in the same order."""
        number = (np.cumsum(clones) - 1).astype("i4")
        early, late = clones[self.early_clone], clones[self.late_clone]
        return Design(
            early=self.early[early],
            early_clone=number[self.early_clone[early]],
            late=self.late[late],
            late_clone=number[self.late_clone[late]],
            late_arm=self.late_arm[late],
            stratum=pd.factorize(self.stratum[clones])[0],
            exposed=self.exposed[clones],
            times=self.times[clones],
            covariates=self.covariates[clones],
        )

    def deal(self, n_folds: int, rng: np.random.Generator) -> Array:
        """A random fold for each clone, balanced within strata and among linked clones."""
        order = shuffled_within(self.stratum + self.n_clones * ~self.linked, rng)
        fold = np.empty(self.n_clones, "i1")
        fold[order] = np.arange(self.n_clones) % n_folds
        return fold

    def halve(self, known: Array, rng: np.random.Generator) -> Array:
        """A random half of the clones, and of the `known` ones in each stratum."""
        order = shuffled_within(self.stratum + self.n_clones * ~known, rng)
        half = np.zeros(self.n_clones, bool)
        half[order[rng.integers(2) :: 2]] = True
        return half

    def permutations(self, clones: Array | slice, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Orders of the chosen clones in which each takes the place of one of its stratum and main source time."""
        group = self.stratum[clones] * self.times.shape[1] + self.times[clones].argmax(1)
        places = np.argsort(np.argsort(group, kind="stable"))
        return (shuffled_within(group, rng)[places] for _ in range(count))
