"""A lineage tree as a series of merges, and what can be read from its shape alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..compute.arrays import Array

# Branches beyond this range count little toward a cell's growth. A shorter one is noisy, and a longer one follows old
# growth. Guessed times are noisier, so they need more.
TIMED_RANGE = 0.18  # of the tree's height
GUESSED_RANGE = 2.0  # in the logarithm of a clade's cells
LEAST_TIP = 0.12  # of the tree's height, about as in a tree with guessed times
UNEVEN = 0.1  # of the tree's height. If the cells' depths differ by more, that would drown the differences in growth.


@dataclass(frozen=True)
class Tree:
    """The n cells are the nodes 0 to n - 1. Merge k joins two earlier nodes to the node n + k. The last is the root.

    A node with more than two children is a run of merges without time between them.
    """

    cells: Array  # rows of the data, ascending
    children: Array  # merges x 2
    lengths: Array  # of the branch above each node
    guessed: Array  # the same, from the sizes of the clades
    has_lengths: bool  # Otherwise the two are equal.

    @classmethod
    def of(cls, parent: Array, lengths: Array | None, cell: Array) -> "Tree":
        """From nodes that follow their `parent`, the root first. Only those whose `cell` is not -1 are kept as leaves.

        Without `lengths`, a node's height is the logarithm of its number of cells, as under steady growth.
        """
        cells, sizes, first = np.sort(cell[cell >= 0]), (cell >= 0).astype(int), np.where(cell >= 0, cell, cell.max())
        for node in range(len(parent) - 1, 0, -1):
            sizes[parent[node]] += sizes[node]
            first[parent[node]] = min(first[parent[node]], first[node])
        guessed = np.log(sizes[parent].clip(1) / sizes.clip(1))
        both = np.column_stack([guessed if lengths is None else lengths, guessed])

        # Small siblings are merged first, so that a large clade is one contrast, whatever the order in the input.
        order = np.lexsort((first, sizes, -parent))
        merged = np.where(cell >= 0, np.searchsorted(cells, cell), -1)  # the new node that stands for each old one
        children: list[tuple[int, int]] = []
        above = np.zeros((2 * len(cells) - 1, 2))
        for node in order[(order > 0) & (sizes[order] > 0)]:
            above[merged[node]] += both[node]
            if merged[parent[node]] < 0:
                merged[parent[node]] = merged[node]
            else:
                children.append((merged[parent[node]], merged[node]))
                merged[parent[node]] = len(cells) + len(children) - 1
        above[-1] = 0
        return cls(cells, np.array(children, int).reshape(-1, 2), above[:, 0].copy(), above[:, 1], lengths is not None)

    def of_cells(self, rows: Array) -> "Tree":
        """With only those cells that are among the `rows`, of which there must be one."""
        n_nodes, parent = len(self.lengths), np.zeros(len(self.lengths), int)
        parent[self.children] = np.arange(self.n_cells, n_nodes)[:, None]
        cell = np.r_[np.where(np.isin(self.cells, rows), self.cells, -1), np.full(len(self.children), -1)]
        return Tree.of((n_nodes - 1 - parent)[::-1], self.lengths[::-1], cell[::-1])

    def with_least_tips(self) -> "Tree":
        """With some time between any two cells. Else sisters whose counts tie by chance would be strong evidence."""
        tips = self.lengths[: self.n_cells].clip(LEAST_TIP * self.height)
        return replace(self, lengths=np.r_[tips, self.lengths[self.n_cells :]])

    @property
    def n_cells(self) -> int:
        return len(self.cells)

    @property
    def has_clades(self) -> bool:
        """Whether some cells are closer relatives than others."""
        return bool(self.lengths[self.n_cells :].any())

    @cached_property
    def _merges(self) -> list[tuple[int, int, int]]:
        """Each inner node with its two children, the root last."""
        return [(self.n_cells + k, left, right) for k, (left, right) in enumerate(self.children.tolist())]

    @cached_property
    def places(self) -> Array:
        """Merges x 2: each child's first cell. A pass keeps a node's values in that row of a table of cells."""
        first = list(range(len(self.lengths)))
        for node, left, _ in self._merges:
            first[node] = first[left]
        return np.array(first)[self.children]

    @cached_property
    def slots(self) -> Array:
        """For each inner node a small number that no other has from its merge until that of its parent is over."""
        slots, n_used = [0] * len(self.lengths), 0
        free: list[int] = []
        for node, left, right in self._merges:
            if not free:
                free.append(n_used)
                n_used += 1
            slots[node] = free.pop()
            free += [slots[child] for child in (left, right) if child >= self.n_cells]
        return np.array(slots)

    @cached_property
    def height(self) -> float:
        """The mean time back to the common ancestor of two cells. An outgroup on a long branch hardly moves it."""
        sizes = [1] * self.n_cells + [0] * len(self.children)
        for node, left, right in self._merges:
            sizes[node] = sizes[left] + sizes[right]
        n_paths = np.array(sizes) * (self.n_cells - np.array(sizes))  # that run along each branch
        return float(self.lengths @ n_paths / (self.n_cells * (self.n_cells - 1)))

    @cached_property
    def is_timed(self) -> bool:
        """Whether the lengths can be times: most cells are equally far from the root. Counts of edits are not."""
        times = self.lengths.tolist()
        for node, left, right in reversed(self._merges):
            times[left] += times[node]
            times[right] += times[node]
        first, third = np.quantile(times[: self.n_cells], [0.25, 0.75])
        return self.has_lengths and bool(third - first < UNEVEN * self.height)

    @cached_property
    def nearest(self) -> Array:
        """The length of the path from each cell to its closest relative."""
        lengths = self.lengths.tolist()
        down, up = list(lengths), [np.inf] * len(lengths)  # to the closest cell below, and outside, each branch
        for node, left, right in self._merges:
            down[node] += min(down[left], down[right])
        for node, left, right in reversed(self._merges):
            up[left] = lengths[left] + min(up[node], down[right])
            up[right] = lengths[right] + min(up[node], down[left])
        return np.array(up[: self.n_cells])

    @cached_property
    def growth(self) -> Array:
        """The logarithm of each cell's local branching index (Neher et al. 2014).

        The index is the length of the tree's branches, each discounted by its distance from the cell.
        """
        spans = self.lengths / (TIMED_RANGE * self.height) if self.is_timed else self.guessed / GUESSED_RANGE
        kept = np.exp(-spans).tolist()
        down, up = [1 - each for each in kept], [0.0] * len(kept)  # the index from below, and from outside, each branch
        for node, left, right in self._merges:
            down[node] += kept[node] * (down[left] + down[right])
        for node, left, right in reversed(self._merges):
            up[left] = 1 - kept[left] + kept[left] * (up[node] + down[right])
            up[right] = 1 - kept[right] + kept[right] * (up[node] + down[left])
        return np.log(up[: self.n_cells])
