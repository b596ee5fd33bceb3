"""The independent units of an experiment. Every fold, split, permutation, resample and variance is taken from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import stdtrit

from ..compute.arrays import Array, indicator, shuffled_within

N_FOLDS = 5
FOLDS = (*range(N_FOLDS), -1)  # the fold that each fit leaves out; the last leaves out none
MIN_CLONES = 2 * N_FOLDS  # so that every fold has two
FULL_SIZE = 16  # More early cells tell little more about one clone, whose own luck remains.
CLONES_PER_CLASS = 100  # Clones are permuted among those of like size where that leaves enough in each class.
MAX_SIZE_CLASS = 3  # from eight early cells


@dataclass(frozen=True)
class Units:
    """The clones that have an early cell, with their nuisance: the strata and the covariates.

    Clones and strata are numbered by their first early cell, so their names play no part.
    """

    rows: Array  # of the early cells, ascending
    clone: Array  # of each early cell
    stratum: Array  # of each clone: its replicate, and its arm where arms have source cells of their own
    time: Array  # of each clone: the source time of most of its early cells
    covariates: Array  # clones x columns

    @classmethod
    def find(cls, clone: Array, stratum: Array, is_early: Array) -> "Units":
        """With one source time, from one code per cell for clone (-1: none) and stratum."""
        rows = np.flatnonzero(is_early & (clone >= 0))
        number, codes = pd.factorize(clone[rows])
        of_clone = np.zeros(len(codes), "i4")
        of_clone[number] = pd.factorize(stratum[rows])[0]
        return cls(rows, number.astype("i4"), of_clone, np.zeros_like(of_clone), np.empty((len(codes), 0), "f4"))

    @classmethod
    def single(cls, stratum: Array, covariates: Array) -> "Units":
        """Clones of one cell."""
        numbers = np.arange(len(stratum))
        return cls(numbers, numbers, stratum, np.zeros_like(stratum), covariates)

    @property
    def n_clones(self) -> int:
        return len(self.stratum)

    @cached_property
    def n_cells(self) -> Array:
        return np.bincount(self.clone, minlength=self.n_clones)

    @property
    def worth(self) -> Array:
        """What a clone's early cells weigh together. It grows slowly, so a giant clone cannot own a result."""
        return np.sqrt(self.n_cells.clip(max=FULL_SIZE))

    def row_weights(self, n_rows: int) -> Array:
        """Each cell's part of its clone's worth. A cell without a barcode is a clone of one."""
        weights = np.ones(n_rows, "f4")
        weights[self.rows] = (self.worth / self.n_cells)[self.clone]
        return weights

    @cached_property
    def averaging(self) -> sp.csr_array:
        """Clones x early cells."""
        return indicator(self.clone, self.n_clones, (1 / self.n_cells[self.clone]).astype("f4")).tocsr()

    def clone_means(self, values: Array) -> Array:
        """From a row for each early cell to one for each clone."""
        return self.averaging @ values

    def of_clones(self, values: Array) -> Array:
        """From a value that a clone's early cells share to one for each clone."""
        shared = np.zeros(self.n_clones, values.dtype)
        shared[self.clone] = values
        return shared

    def select(self, clones: Array) -> "Units":
        """Only the clones in a mask, numbered anew in the same order. Their cells are `clones[self.clone]`."""
        number, cells = (np.cumsum(clones) - 1).astype("i4"), clones[self.clone]
        return Units(
            rows=self.rows[cells],
            clone=number[self.clone[cells]],
            stratum=pd.factorize(self.stratum[clones])[0],
            time=self.time[clones],
            covariates=self.covariates[clones],
        )

    def thinned(self, cells: Array) -> "Units":
        """With only these early cells, among them one of every clone."""
        return replace(self, rows=self.rows[cells], clone=self.clone[cells])

    def with_covariates(self, columns: Array) -> "Units":
        return replace(self, covariates=np.column_stack([self.covariates, columns]))

    def with_times(self, shares: Array) -> "Units":
        """From the share of each clone's early cells at each time. Each sample may have an effect of its own."""
        by_sample = np.zeros((self.n_clones, self.stratum.max() + 1, shares.shape[1] - 1), "f4")
        by_sample[np.arange(self.n_clones), self.stratum] = shares[:, 1:]
        return replace(self, time=shares.argmax(1)).with_covariates(by_sample.reshape(self.n_clones, -1))

    def unstratified(self) -> "Units":
        return replace(self, stratum=np.zeros_like(self.stratum))

    def _shuffled(self, known: Array, rng: np.random.Generator) -> Array:
        """The clones in random order within each stratum, the `known` ones first."""
        return shuffled_within(self.stratum + self.n_clones * ~known, rng)

    def deal(self, known: Array, rng: np.random.Generator) -> Array:
        """A random fold for each clone, balanced within strata and among the `known` clones."""
        fold = np.empty(self.n_clones, "i1")
        fold[self._shuffled(known, rng)] = np.arange(self.n_clones) % N_FOLDS
        return fold

    def halve(self, known: Array, rng: np.random.Generator) -> Array:
        """A random half of the clones, and of the `known` ones in each stratum."""
        order = self._shuffled(known, rng)
        half = np.zeros(self.n_clones, bool)
        half[order[rng.integers(2) :: 2]] = True
        return half

    def draw(self, known: Array, count: int, rng: np.random.Generator) -> Array:
        """A mask of `count` random `known` clones, and of the others in proportion."""
        drawn = rng.random(self.n_clones) < count / known.sum()
        drawn[known] = rng.permutation(known.sum()) < count
        return drawn

    def permutations(self, clones: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Orders of the chosen clones in which each takes the place of one of its stratum and time."""
        group = self.stratum[clones] * (self.time.max() + 1) + self.time[clones]
        places = np.argsort(np.argsort(group, kind="stable"))
        return (shuffled_within(group, rng)[places] for _ in range(count))

    def size_classes(self) -> Array:
        """For each clone, the group within which a permutation test exchanges it: its stratum and its like in size."""
        largest = min(MAX_SIZE_CLASS, self.n_clones // CLONES_PER_CLASS // (self.stratum.max() + 1))
        size = np.log2(self.n_cells).astype(int).clip(max=largest)
        return pd.factorize(self.stratum * (MAX_SIZE_CLASS + 1) + size)[0]

    def signs(self, count: int, rng: np.random.Generator) -> Array:
        """Clones x count: the random signs of a wild bootstrap."""
        return rng.choice([-1.0, 1.0], (self.n_clones, count))

    def resamples(self, count: int, rng: np.random.Generator, dtype: Any = "f4") -> Array:
        """Count x clones: the factors of a Bayesian bootstrap."""
        return rng.standard_exponential((count, self.n_clones), dtype)

    def mean(self, values: Array, weights: Array, clones: Array) -> "Estimate":
        """Of the chosen `clones`, which have a row each in `values` and in `weights`."""
        shares = weights / weights.sum()
        mean = shares @ values
        return Estimate(mean, shares[:, None] * (values - mean), 1 / np.square(shares).sum())


@dataclass(frozen=True)
class Estimate:
    """Numbers whose errors are sums over the independent units. Their variance is the sandwich."""

    value: Array  # columns
    errors: Array  # units x columns
    n_effective: float  # So many equal units would be as precise.

    def covariance(self, other: "Estimate") -> Array:
        """With an estimate from the same units."""
        fewer = min(self.n_effective, other.n_effective)
        return np.sum(self.errors * other.errors, axis=0) / max(1 - 1 / fewer, 1e-3)

    @property
    def variance(self) -> Array:
        return self.covariance(self)

    @property
    def quantile(self) -> float:
        """How many standard errors a 95% interval reaches to either side."""
        return float(stdtrit(np.clip(self.n_effective - 1, 1, 1e9), 0.975))
