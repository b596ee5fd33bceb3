"""The experiment, described once: every fold, split, permutation and weight is taken from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..compute.arrays import Array, shuffled_within

N_FOLDS = 5
FOLDS = (*range(N_FOLDS), -1)  # the fold that each fit leaves out; the last leaves out none
MIN_CLONES = 2 * N_FOLDS


@dataclass(frozen=True)
class Design:
    """The clones that have an early cell. Those that also have a late one are linked.

    Rows ascend. Clones and replicates are numbered by their first early cell, so their names play no part.
    """

    early: Array
    early_clone: Array
    late: Array
    late_clone: Array
    replicate: Array  # of each clone

    @classmethod
    def find(cls, clone: Array, replicate: Array, is_early: Array, is_late: Array) -> "Design":
        """From one code per cell for clone (-1: none) and replicate."""
        early = np.flatnonzero(is_early & (clone >= 0))
        early_clone, codes = pd.factorize(clone[early])
        number = np.full(clone.max(initial=0) + 2, -1, "i4")
        number[codes] = np.arange(len(codes))
        late = np.flatnonzero(is_late & (number[clone] >= 0))
        of_clone = np.zeros(len(codes), "i4")
        of_clone[early_clone] = pd.factorize(replicate[early])[0]
        return cls(early, early_clone.astype("i4"), late, number[clone[late]], of_clone)

    @property
    def n_clones(self) -> int:
        return len(self.replicate)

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

    @property
    def early_weights(self) -> Array:
        """For each early cell. A clone's weight grows with the root of its size."""
        return (1 / np.sqrt(self.n_early))[self.early_clone]

    def row_weights(self, n_rows: int) -> Array:
        """The same for every row. A cell without a barcode is a clone of one."""
        weights = np.ones(n_rows, "f4")
        weights[self.early] = self.early_weights
        return weights

    def select(self, clones: Array) -> "Design":
        """Only the clones in a mask, numbered anew in the same order."""
        number = (np.cumsum(clones) - 1).astype("i4")
        early, late = clones[self.early_clone], clones[self.late_clone]
        return Design(
            self.early[early],
            number[self.early_clone[early]],
            self.late[late],
            number[self.late_clone[late]],
            pd.factorize(self.replicate[clones])[0],
        )

    def deal(self, n_folds: int, rng: np.random.Generator) -> Array:
        """A random fold for each clone, balanced within replicates and among linked clones."""
        order = shuffled_within(self.replicate + self.n_clones * ~self.linked, rng)
        fold = np.empty(self.n_clones, "i1")
        fold[order] = np.arange(self.n_clones) % n_folds
        return fold

    def halve(self, known: Array, rng: np.random.Generator) -> Array:
        """A random half of the clones, and of the `known` ones in each replicate."""
        order = shuffled_within(self.replicate + self.n_clones * ~known, rng)
        half = np.zeros(self.n_clones, bool)
        half[order[rng.integers(2) :: 2]] = True
        return half

    def permutations(self, clones: Array | slice, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Orders of the chosen clones in which each takes the place of one from its replicate."""
        replicate = self.replicate[clones]
        places = np.argsort(np.argsort(replicate, kind="stable"))
        return (shuffled_within(replicate, rng)[places] for _ in range(count))


def clone_weights(n_early: Array, n_late: Array) -> Array:
    """What a clone's mean descendant is worth. It grows slowly with size, so a giant clone cannot own a fit."""
    return np.sqrt(n_early) * n_late / (n_late + 1)


def training_cells(design: Design, n_late: Array) -> tuple[Array, Array, Array]:
    """Rows, clones and weights of the early cells whose clone has any of `n_late` descendants with an outcome."""
    known = n_late[design.early_clone] > 0
    clone = design.early_clone[known]
    return design.early[known], clone, (clone_weights(design.n_early, n_late) / design.n_early)[clone]
