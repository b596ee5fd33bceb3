"""How relatives resemble each other: the covariance share * exp(-path / memory) + (1 - share) I of one tree's cells."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .tree import Tree


@dataclass(frozen=True)
class Covariance:
    """Every method takes time and memory in proportion to the cells."""

    tree: Tree
    weights: Array  # merges x 4
    of_root: float  # scales the root's summary to unit variance, which makes it the last contrast
    log_determinant: float

    @classmethod
    def of(cls, tree: Tree, share: float, memory: float) -> "Covariance":
        from .passes import rotations

        return cls(tree, *rotations(tree.children, np.exp(-tree.lengths / memory), share))

    def whitened(self, values: Array) -> Array:
        """Cells x columns with this covariance become contrasts x columns, independent and of unit variance."""
        from .passes import rotate

        found = np.array(values, "f8", order="C")
        rotate(self.tree.places, self.weights, found)
        found[self.tree.places[-1, 0]] *= self.of_root
        return found

    def products(self, design: Array, values: Array) -> tuple[Array, Array]:
        """The whitened `design`'s products with the whitened `values`, and their sums of squares, without a copy."""
        from .passes import products

        tree, values = self.tree, np.ascontiguousarray(values)
        along, squares, root = products(tree.children, tree.slots, self.weights, design[tree.places[:, 1]], values)
        root = root * self.of_root
        return along + np.outer(design[tree.places[-1, 0]], root), squares + np.square(root)

    def clade_products(self, whitened: Array) -> tuple[Array, Array]:
        """For each node, the whitened indicator of its cells: its products with these columns, and with itself."""
        from .passes import clade_products

        order = np.r_[self.tree.places[:, 1], self.tree.places[-1, 0]]
        return clade_products(self.tree.children, self.weights, self.of_root, whitened[order])

    def diagonal(self) -> Array:
        """Of the precision matrix."""
        from .passes import precisions

        return precisions(self.tree.children, self.weights, self.of_root)[: self.tree.n_cells]

    def pair_sums(self, values: Array) -> Array:
        """For each column, the sum over pairs of cells of their two values times their squared precision.

        The root's contrast is left out, since fitting the mean takes it up.
        """
        from .passes import pair_sums, precisions

        of_merges = precisions(self.tree.children, self.weights, 0.0)[self.tree.n_cells :]
        return pair_sums(self.tree.places, self.weights, of_merges, np.array(values, "f8", order="C"))
