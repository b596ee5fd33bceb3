"""The independent units of an experiment. Every fold, split, permutation and resample is taken from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, indicator, shuffled_within

N_FOLDS = 5
MIN_CLONES = 2 * N_FOLDS  # Every fold then has two clones.
# Minimum degrees of freedom between subjects (subjects minus arms). Two subjects agree in sign half of the time by
# chance.
MIN_SPARE = 2
FULL_SIZE = 16  # More early cells add little information, because they do not average out the clone's random effect.


def size_weight(n_cells: Array) -> Array:
    """Return a clone's weight from its number of early cells. It is capped, so no giant clone dominates a result."""
    return np.sqrt(n_cells.clip(max=FULL_SIZE))


@dataclass(frozen=True)
class Units:
    """The clones that have an early cell, with their nuisance: the strata and the covariates.

    The units are the subjects that hold the clones, if there are enough of them, and else the clones. All are
    numbered by their first early cell, so their names play no part.
    """

    rows: Array  # of the early cells, ascending
    clone: Array  # of each early cell
    stratum: Array  # of each clone: its replicate, and its arm where arms have source cells of their own
    time: Array  # of each clone: the source time of most of its early cells
    covariates: Array  # clones x columns
    subject: Array | None = None  # of each clone
    arm: Array | None = None  # of each clone, where arms have source cells of their own
    too_few_subjects: bool = False  # True if too few subjects have the tested outcome, whatever their total number.

    @classmethod
    def find(cls, clone: Array, stratum: Array, is_early: Array) -> "Units":
        """Build the units for one source time, from each cell's clone code (-1: none) and stratum code."""
        rows = np.flatnonzero(is_early & (clone >= 0))
        number, codes = pd.factorize(clone[rows])
        of_clone = np.zeros(len(codes), "i4")
        of_clone[number] = pd.factorize(stratum[rows])[0]
        return cls(rows, number.astype("i4"), of_clone, np.zeros_like(of_clone), np.empty((len(codes), 0), "f4"))

    @classmethod
    def single(cls, stratum: Array, covariates: Array) -> "Units":
        """Build units in which every row is a clone of one cell."""
        numbers = np.arange(len(stratum))
        return cls(numbers, numbers, stratum, np.zeros_like(stratum), covariates)

    @property
    def n_clones(self) -> int:
        return len(self.stratum)

    @cached_property
    def by_subject(self) -> bool:
        """Whether subjects, rather than clones, are the independent units."""
        if self.subject is None or self.too_few_subjects:
            return False
        return self.count_subjects(slice(None)) - len(np.unique(self.subject_arm)) >= MIN_SPARE

    @cached_property
    def subject_arm(self) -> Array:
        """Each clone's arm if subjects are nested within arms, and otherwise 0 for all clones."""
        if self.subject is None or self.arm is None:
            return np.zeros(self.n_clones, int)
        of_subject = np.zeros(self.subject.max(initial=0) + 1, int)
        of_subject[self.subject] = self.arm
        return self.arm * np.array_equal(of_subject[self.subject], self.arm)

    @cached_property
    def share_strata(self) -> bool:
        """Whether subjects are the units, and some stratum holds several of them."""
        of_stratum = np.zeros(self.stratum.max(initial=0) + 1, int)
        of_stratum[self.stratum] = self.unit
        return self.by_subject and not np.array_equal(of_stratum[self.stratum], self.unit)

    @property
    def lacks_subjects(self) -> bool:
        """Whether there are subjects, but too few for a test. Clones are then treated as the units."""
        return self.subject is not None and not self.by_subject

    def count_subjects(self, clones: Array | slice) -> int:
        return 0 if self.subject is None else int(np.count_nonzero(np.bincount(self.subject[clones])))

    @cached_property
    def unit(self) -> Array:
        """The index of each clone's independent unit."""
        return pd.factorize(self.subject)[0] if self.by_subject else np.arange(self.n_clones)

    @cached_property
    def n_units(self) -> int:
        return int(self.unit.max(initial=-1)) + 1

    @property
    def n_folds(self) -> int:
        return min(N_FOLDS, self.n_units)

    def totals(self, values: Array, weights: Array | None = None) -> Array:
        """From a row for each clone to the weighted sum for each unit."""
        return indicator(self.unit, self.n_units, np.ones(self.n_clones) if weights is None else weights) @ values

    def balance(self, weights: Array) -> Array:
        """A factor on each clone's weight, such that no subject weighs more than the median one."""
        if self.subject is None or not weights.any():
            return np.ones(self.n_clones, "f4")
        totals = np.bincount(self.subject, weights)
        limit = np.quantile(totals[totals > 0], 0.5, method="lower")
        return (limit / totals.clip(limit))[self.subject]

    @cached_property
    def n_cells(self) -> Array:
        return np.bincount(self.clone, minlength=self.n_clones)

    @property
    def size_weights(self) -> Array:
        return size_weight(self.n_cells)

    def row_weights(self, n_rows: int) -> Array:
        """Return a weight for every row: an early cell's share of its clone's weight.

        Any other cell counts as an average clone of one cell.
        """
        factor = self.balance(self.size_weights)
        weights = np.full(n_rows, factor.mean() if self.n_clones else 1, "f4")
        weights[self.rows] = (factor * self.size_weights / self.n_cells)[self.clone]
        return weights

    @cached_property
    def averaging(self) -> sp.csc_array:
        """The sparse matrix, clones x early cells, that averages over each clone's cells."""
        return indicator(self.clone, self.n_clones, (1 / self.n_cells[self.clone]).astype("f4"))

    def clone_means(self, values: Array) -> Array:
        """From a row for each early cell to one for each clone."""
        return self.averaging @ values

    def of_clones(self, values: Array) -> Array:
        """From a value that a clone's early cells share to one for each clone."""
        shared = np.zeros(self.n_clones, values.dtype)
        shared[self.clone] = values
        return shared

    def select(self, clones: Array) -> "Units":
        """Keep the clones in a mask, renumbered in the same order. The mask of their cells is `clones[self.clone]`."""
        if clones.all():  # Returning self keeps the cached properties.
            return self
        number, cells = (np.cumsum(clones) - 1).astype("i4"), clones[self.clone]
        return Units(
            rows=self.rows[cells],
            clone=number[self.clone[cells]],
            stratum=pd.factorize(self.stratum[clones])[0],
            time=self.time[clones],
            covariates=self.covariates[clones],
            subject=None if self.subject is None else self.subject[clones],
            arm=None if self.arm is None else self.arm[clones],
            too_few_subjects=self.too_few_subjects,
        )

    def thinned(self, cells: Array) -> "Units":
        """Keep only these early cells, which must include at least one of every clone."""
        return replace(self, rows=self.rows[cells], clone=self.clone[cells])

    def with_covariates(self, columns: Array) -> "Units":
        return replace(self, covariates=np.column_stack([self.covariates, columns]))

    def with_shares(self, shares: Array) -> "Units":
        """Add each clone's shares of cells at each time as covariates, with separate effects in each stratum."""
        by_sample = np.zeros((self.n_clones, self.stratum.max() + 1, shares.shape[1] - 1), "f4")
        by_sample[np.arange(self.n_clones), self.stratum] = shares[:, 1:]
        return self.with_covariates(by_sample.reshape(self.n_clones, -1))

    def with_times(self, shares: Array) -> "Units":
        """Like `with_shares` for the source times. It also records each clone's most common time."""
        return replace(self.with_shares(shares), time=shares.argmax(1))

    def unstratified(self) -> "Units":
        return replace(self, stratum=np.zeros_like(self.stratum))

    def with_subjects(self, codes: Array) -> "Units":
        """Assign the clones to subjects, from a subject code for every cell of the AnnData object."""
        return replace(self, subject=pd.factorize(self.of_clones(codes[self.rows]))[0])

    def without_subjects(self) -> "Units":
        return replace(self, subject=None, too_few_subjects=False)

    def _places(self, known: Array, rng: np.random.Generator) -> Array:
        """Return the rank of each clone's unit in a random order grouped by arm and stratum, with `known` first."""
        if not self.by_subject:
            return np.argsort(shuffled_within(self.stratum + self.n_clones * ~known, rng))
        first = np.unique(self.unit, return_index=True)[1]
        # Strata are shuffled too, because each subject may be its own stratum.
        stratum = rng.permutation(self.stratum.max() + 1)[self.stratum[first]]
        arm = self.subject_arm[first]
        order = np.lexsort((rng.random(self.n_units), stratum, arm, self.totals(known * 1.0) == 0))
        return np.argsort(order)[self.unit]

    def assign_folds(self, known: Array, rng: np.random.Generator) -> Array:
        """Assign each clone's unit to a random fold, stratified by arm, stratum and whether it is `known`."""
        return (self._places(known, rng) % N_FOLDS).astype("i1")

    def halve(self, known: Array, rng: np.random.Generator) -> Array:
        """Return a mask of the clones in a random half of the units, stratified as in `assign_folds`."""
        return self._places(known, rng) % 2 == rng.integers(2)

    def splits_a_unit(self, fold: Array) -> bool:
        """Return whether any unit has early cells in different folds, given a fold for each early cell."""
        unit, of_unit = self.unit[self.clone], np.zeros(self.n_units, fold.dtype)
        of_unit[unit] = fold
        return bool(np.any(fold != of_unit[unit]))

    def draw_evenly(self, count: int, rng: np.random.Generator) -> Array:
        """Return the sorted indices of `count` random clones, drawn as evenly as possible from the subjects."""
        if self.subject is None:
            return np.sort(rng.choice(self.n_clones, count, replace=False))
        order = rng.permutation(self.n_clones)
        rank = pd.Series(order).groupby(self.subject[order]).cumcount()
        return np.sort(order[np.argsort(rank.to_numpy(), kind="stable")[:count]])

    def draw(self, known: Array, count: int, rng: np.random.Generator) -> Array:
        """Return a mask of `count` random `known` clones, with the other clones sampled at the same rate."""
        drawn = rng.random(self.n_clones) < count / known.sum()
        drawn[known] = rng.permutation(known.sum()) < count
        return drawn

    @cached_property
    def blocks(self) -> Array:
        """For each clone, its stratum and time as one number."""
        return self.stratum * (self.time.max() + 1) + self.time

    def permutations(self, clones: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Yield `count` permutations of the chosen clones, each within strata and source times."""
        group = self.blocks[clones]
        places = np.argsort(np.argsort(group, kind="stable"))
        return (shuffled_within(group, rng)[places] for _ in range(count))

    def signs(self, count: int, rng: np.random.Generator) -> Array:
        """Clones x count: a wild bootstrap, which gives each unit a random sign."""
        return (2.0 * rng.integers(2, size=(self.n_units, count)) - 1)[self.unit]

    def resamples(self, count: int, rng: np.random.Generator, dtype: Any = "f4") -> Array:
        """Count x clones: a Bayesian bootstrap, which gives each unit a random factor."""
        return rng.standard_exponential((count, self.n_units), dtype)[:, self.unit]
