"""Each clone's descendants as one row of numbers, without what merely tells their samples apart."""

from functools import partial

import numpy as np

from ..compute.arrays import Array, indicator
from ..compute.blocks import Blocks, Held
from ..design.futures import Futures
from .kernel import KernelMap


def _group_sums(block: Array, group: Array, weights: Array, n_groups: int) -> Array:
    return indicator(group, n_groups, weights.astype("f8")) @ block


def sample_means(blocks: Blocks, rows: Array, sample: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean of these rows in each sample, and in all."""
    n_samples = int(sample.max()) + 1
    sums = blocks.sum(partial(_group_sums, n_groups=n_samples), rows, sample, weights)
    totals = np.bincount(sample, weights, n_samples)
    return sums / np.where(totals > 0, totals, 1)[:, None], sums.sum(0) / totals.sum()


def sample_shifts(blocks: Blocks, futures: Futures, weights: Array) -> Array:
    """How far the descendants of each stratum and arm lie from the mean of all.

    Moved together, one fate looks alike in all samples, and no kernel component is spent on telling them apart.
    """
    sample = futures.late_sample
    if not sample.any():
        return np.zeros((1, blocks.n_columns), "f4")
    means, overall = sample_means(blocks, futures.late.rows, sample, weights)
    return (means - overall).astype("f4")


def _describe(block: Array, sample: Array, describe: KernelMap, shifts: Array) -> Array:
    return describe(block - shifts[sample] if len(shifts) > 1 else block)


def descendant_sums(blocks: Blocks, futures: Futures, describe: KernelMap, shifts: Array) -> Held:
    """(Clones x arms) x features: the sum over each clone's descendants in each arm."""
    return blocks.clone_sums(
        partial(_describe, describe=describe, shifts=shifts),
        futures.late.rows,
        futures.late.clone * futures.n_arms + futures.late.arm,
        futures.late_sample,
        shape=(futures.units.n_clones * futures.n_arms, describe.width),
        dtype=describe.metric.dtype,
    )
