"""The spread of descendants around the mean descendant of their ancestors' group."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..compute.arrays import Array, slices
from ..compute.blocks import Blocks

PART_VALUES = 2**21  # 16 MB
MAX_PARTS = 4  # Each is a pass, for which a Dask array is read again.


def _terms(block: Array, replicate: Array, centers: Array) -> Array:
    out = np.ones((len(block), block.shape[1] + 2))
    X = np.subtract(block, centers[replicate], out=out[:, 2:])
    out[:, 1] = np.einsum("ij,ij->i", X, X)
    return out


def sums(blocks: Blocks, rows: Array, groups: Array, replicate: Array, centers: Array) -> Array:
    """For each group its count, sum of squares and sum, around the center of each row's replicate."""
    shape = (int(groups.max()) + 1, blocks.n_columns + 2)
    return blocks.fetch(
        blocks.clone_sums(partial(_terms, centers=centers), rows, groups, replicate, shape=shape, dtype="f8")
    )


def sums_in_parts(blocks: Blocks, rows: Array, groups: Array, replicate: Array, centers: Array) -> Iterator[Array]:
    """`sums` for very many groups, some of them at a time. None is empty."""
    n_groups = int(groups.max()) + 1
    for part in slices(n_groups, max(PART_VALUES // (blocks.n_columns + 2), 1 + n_groups // MAX_PARTS)):
        own = (part.start <= groups) & (groups < part.stop)
        yield sums(blocks, rows[own], groups[own] - part.start, replicate[own], centers)


def within(sums: Array) -> Array:
    """The inertia of (... x groups x terms)."""
    return np.sum(sums[..., 1] - np.square(sums[..., 2:]).sum(-1) / sums[..., 0].clip(1e-300), axis=-1)


def ratio(sums: Array) -> Array:
    """The inertia, relative to that of one group."""
    total = within(sums.sum(-2, keepdims=True))
    return np.divide(within(sums), total, out=np.ones_like(total), where=total > 0)
