"""What became of each clone, as one row of numbers."""

from functools import partial

import numpy as np

from .arrays import Array, group_means, indicator
from .blocks import Blocks, Held
from .kernel import KernelMap
from .links import Links

GROWTH_SD = 0.7  # Growth then weighs about as much as one leading component of the descendants.


def _replicate_sums(block: Array, replicate: Array, weights: Array, n_replicates: int) -> Array:
    return indicator(replicate, n_replicates, weights.astype("f8")) @ block


def replicate_means(blocks: Blocks, rows: Array, replicate: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean of these rows in each replicate, and in all."""
    n_replicates = int(replicate.max()) + 1
    sums = blocks.sum(partial(_replicate_sums, n_replicates=n_replicates), rows, replicate, weights)
    totals = np.bincount(replicate, weights, n_replicates)
    return sums / np.where(totals > 0, totals, 1)[:, None], sums.sum(0) / totals.sum()


def replicate_shifts(blocks: Blocks, links: Links, weights: Array) -> Array:
    """How far each replicate's descendants lie from the mean of all."""
    if not links.replicate.any():
        return np.zeros((1, blocks.n_columns), "f4")
    return np.subtract(*replicate_means(blocks, links.late, links.replicate[links.late_clone], weights)).astype("f4")


def _describe(block: Array, replicate: Array, describe: KernelMap, shifts: Array) -> Array:
    return describe(block - shifts[replicate] if len(shifts) > 1 else block)


def descendant_sums(blocks: Blocks, links: Links, describe: KernelMap, shifts: Array) -> Held:
    """Clones x features: the sum over each clone's descendants."""
    return blocks.clone_sums(
        partial(_describe, describe=describe, shifts=shifts),
        links.late,
        links.late_clone,
        links.replicate[links.late_clone],
        shape=(links.n_clones, describe.width),
        dtype=describe.metric.dtype,
    )


def tamed_growth(links: Links, weights: Array) -> Array:
    """log(1 + descendants), against clones of the same replicate and about as many early cells.

    Dividing by the early cells instead would credit small clones, which are only seen when they have mates.
    """
    size_class = np.log2(links.n_early).astype(int)
    stratum = links.replicate * (size_class.max() + 1) + size_class
    growth = np.log1p(links.n_late)
    growth -= group_means(growth, stratum, weights)[stratum]
    spread = growth.std()
    return GROWTH_SD * growth / spread if spread > 1e-9 else np.zeros_like(growth)
