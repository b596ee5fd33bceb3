"""What became of each clone, as one row of numbers."""

from functools import partial

import numpy as np

from ..compute.arrays import Array, group_means, indicator
from ..compute.blocks import Blocks, Held
from ..design.experiment import Design
from .kernel import KernelMap

GROWTH_SD = 0.7  # Growth then weighs about as much as one leading component of the descendants.


def _replicate_sums(block: Array, replicate: Array, weights: Array, n_replicates: int) -> Array:
    return indicator(replicate, n_replicates, weights.astype("f8")) @ block


def replicate_means(blocks: Blocks, rows: Array, replicate: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean of these rows in each replicate, and in all."""
    n_replicates = int(replicate.max()) + 1
    sums = blocks.sum(partial(_replicate_sums, n_replicates=n_replicates), rows, replicate, weights)
    totals = np.bincount(replicate, weights, n_replicates)
    return sums / np.where(totals > 0, totals, 1)[:, None], sums.sum(0) / totals.sum()


def replicate_shifts(blocks: Blocks, design: Design, weights: Array) -> Array:
    """How far each replicate's descendants lie from the mean of all."""
    if not design.replicate.any():
        return np.zeros((1, blocks.n_columns), "f4")
    return np.subtract(*replicate_means(blocks, design.late, design.replicate[design.late_clone], weights)).astype("f4")


def _describe(block: Array, replicate: Array, describe: KernelMap, shifts: Array) -> Array:
    return describe(block - shifts[replicate] if len(shifts) > 1 else block)


def descendant_sums(blocks: Blocks, design: Design, describe: KernelMap, shifts: Array) -> Held:
    """Clones x features: the sum over each clone's descendants."""
    return blocks.clone_sums(
        partial(_describe, describe=describe, shifts=shifts),
        design.late,
        design.late_clone,
        design.replicate[design.late_clone],
        shape=(design.n_clones, describe.width),
        dtype=describe.metric.dtype,
    )


def tamed_growth(design: Design, weights: Array) -> Array:
    """log(1 + descendants), against clones of the same replicate and about as many early cells.

    Dividing by the early cells instead would credit small clones, which are only seen when they have mates.
    """
    size_class = np.log2(design.n_early).astype(int)
    stratum = design.replicate * (size_class.max() + 1) + size_class
    growth = np.log1p(design.n_late)
    growth -= group_means(growth, stratum, weights)[stratum]
    spread = growth.std()
    return GROWTH_SD * growth / spread if spread > 1e-9 else np.zeros_like(growth)
