"""Pairs of clone mates. They form a symmetric matrix A of cells x cells, which is never built."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, group_sums, indicator


@dataclass(frozen=True)
class Mates:
    """Two cells form a pair if they belong to the same clone and lie in different places."""

    clone: Array  # of each cell
    place: Array  # of each cell, such as its clone's part of a well. No two clones share one.
    weight: Array  # of each cell's pairs, which is the same within a clone

    @classmethod
    def of(cls, clone: Array, across: Array | None) -> "Mates":
        """Pair cells across the levels of `across`, or all cells of a clone if it is None.

        Each pair is weighted by 1 / clone size, so a clone's total weight grows with its cells and not with its pairs.
        """
        clone = pd.factorize(clone)[0]
        place = np.arange(len(clone))
        if across is not None:
            place = pd.factorize(clone * (int(across.max(initial=0)) + 1) + across)[0]
        return cls(clone, place, 1 / np.bincount(clone)[clone])

    def part(self, cells: Array) -> "Mates":
        """Restrict to these cells, which must be whole clones."""
        return Mates(pd.factorize(self.clone[cells])[0], pd.factorize(self.place[cells])[0], self.weight[cells])

    @cached_property
    def in_one_place(self) -> "Mates":
        """The pairs of cells within the same place, which A excludes."""
        return Mates(self.place, np.arange(len(self.place)), self.weight)

    def inflation(self, correlation: Array) -> Array:
        """Return the variance inflation factor of r' A r if cells in the same place have this correlation."""
        others = self.in_one_place.n_mates * 1.0
        squared = replace(self, weight=np.square(self.weight))
        linear, quadratic = others @ squared.times(np.column_stack([np.ones(len(others)), others]))
        return 1 + (2 * linear * correlation + quadratic * np.square(correlation)) / squared.degree.sum()

    def times(self, values: Array) -> Array:
        """A @ values: for each cell, the weighted sum of its mates' rows."""
        in_clone, in_place = (group_sums(values, each, each.max() + 1)[each] for each in (self.clone, self.place))
        return self.weight[:, None] * (in_clone - in_place)

    @cached_property
    def n_mates(self) -> Array:
        return np.bincount(self.clone)[self.clone] - np.bincount(self.place)[self.place]

    @property
    def degree(self) -> Array:
        """The sum of each row of A."""
        return self.weight * self.n_mates

    @property
    def triangles(self) -> Array:
        """The diagonal of A cubed."""
        in_place = np.bincount(self.place)[self.place]
        side_by_side = np.bincount(self.clone, in_place)[self.clone] - np.square(in_place)
        return self.weight**3 * (np.square(self.n_mates) - side_by_side)

    def products(self, Y: sp.csr_array) -> tuple[Array, Array]:
        """For each column y, y' A y and the number of clones in which it is not zero."""
        root = np.sqrt(self.weight)
        of_clones = _sums(Y, self.clone, root)
        are_cells = self.place.max() + 1 == len(self.place)
        in_places = squares(Y, self.weight) if are_cells else squares(_sums(Y, self.place, root))
        return squares(of_clones) - in_places, np.bincount(of_clones.indices, minlength=Y.shape[1])

    def within(self, classes: Array) -> Array:
        """For each cell, the weight of its pairs with cells of its own class."""
        keys = [pd.factorize(each * (int(classes.max()) + 1) + classes)[0] for each in (self.clone, self.place)]
        in_clone, in_place = (np.bincount(key)[key] for key in keys)
        return self.weight * (in_clone - in_place)

    def between(self, classes: sp.csr_array, power: int) -> sp.csr_array:
        """Sum A's entries, raised to `power`, over each pair of classes. `classes` is a cells x classes indicator."""
        of_clones, of_places = (_sums(classes, each, self.weight ** (power / 2)) for each in (self.clone, self.place))
        return of_clones.T @ of_clones - of_places.T @ of_places


def _sums(Y: sp.csr_array, groups: Array, weights: Array) -> sp.csr_array:
    return indicator(groups, groups.max() + 1, weights).tocsr() @ Y


def with_entries(Y: sp.csr_array, values: Array) -> sp.csr_array:
    """Return a matrix with the sparsity pattern of `Y` and these values. Unlike SciPy, it leaves indices unsorted."""
    return sp.csr_array((values, Y.indices, Y.indptr), shape=Y.shape)


def squares(Y: sp.csr_array, weights: Array | None = None) -> Array:
    """The weighted sum of each column's squares."""
    return with_entries(Y, np.square(Y.data)).T @ (np.ones(Y.shape[0]) if weights is None else weights)
