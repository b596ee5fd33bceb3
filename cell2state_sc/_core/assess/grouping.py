"""Groups of ancestors, and the null that gives them other clones' descendants."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, group_means, group_sums, indicator, slices, sorted_sample
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread, thread_map
from ..design.units import Units
from ..embed.kernel import negative_distances

MAX_GROUPS = 1000
KMEANS_CELLS = 5000
N_PERMUTATIONS = 499
TESTED_CLONES = 3000


def nearest(X: Array, centers: Array) -> Array:
    return negative_distances(X, centers).argmax(1).astype("i4")


def _nearest(X: Array, replicate: Array, shifts: Array, centers: Array) -> Array:
    return nearest(X - shifts[replicate], centers)


def kmeans(
    blocks: Blocks,
    rows: Array,
    order: Array,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    centring: tuple[Array, Array] | None = None,
) -> Array:
    """A cluster for each row, fitted on a sample.

    `order` sorts the rows, so that their own order does not matter. `centring` is each row's replicate
    and each replicate's center.
    """
    from sklearn.cluster import KMeans

    picked = sorted_sample(order, np.ones(len(rows)), KMEANS_CELLS)[0]
    sample = blocks.take(rows[picked])
    replicate, shifts = centring or (np.zeros(len(rows), "i1"), sample.mean(0, keepdims=True))
    shifts = shifts.astype(sample.dtype)
    sample -= shifts[replicate[picked]]
    n_clusters = min(n_clusters, len({row.tobytes() for row in sample}))
    with single_blas_thread():
        centers = KMeans(n_clusters, n_init=4, random_state=int(rng.integers(2**31))).fit(sample).cluster_centers_
    return blocks.stack(partial(_nearest, shifts=shifts, centers=centers), rows, replicate)


def shares(groups: Array, clone: Array, n_clones: int, n_groups: int = 0) -> sp.csr_array:
    """Clones x groups: the share of each clone's cells in each group. Cells in group -1 are left out."""
    known = groups >= 0
    weights = 1 / np.bincount(clone, minlength=n_clones)[clone[known]]
    return sp.csr_array((weights, (clone[known], groups[known])), shape=(n_clones, n_groups or groups.max() + 1))


def _permuted_sums(by_group: sp.csr_array, rows: Array, order: Array) -> Array:
    return sp.csr_array((by_group.data, order[by_group.indices], by_group.indptr), by_group.shape) @ rows


def _sums_in_parts(
    joined: sp.csr_array, parts: Iterable[Array], orders: list[Array], kept: Array
) -> tuple[Array, Array]:
    """Orders x groups x columns, and the rows of the ascending clones `kept`. One part is in memory at a time."""
    givers = [np.argsort(order).astype("i4") for order in orders]  # whose ancestors each row then belongs to
    sums, kept_rows, start = [], [], 0
    for part in parts:
        stop = start + len(part)
        sums.append(np.stack([joined[giver[start:stop]].T @ part for giver in givers]))
        kept_rows.append(part[kept[(start <= kept) & (kept < stop)] - start])
        start = stop
        del part
    return np.sum(sums, axis=0), np.vstack(kept_rows)


def _flipped_sums(
    by_clone: sp.csr_array, rows: Array, units: Units, clones: Array, n_sizes: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws x groups x columns, the first as observed: what each subject adds beyond chance gets a random sign.

    In the second, what the subjects add in common is left out, so that only their differences remain.
    """
    block, ones = pd.factorize(units.blocks[clones])[0], np.ones(len(clones))
    deviations = rows - group_means(rows, block, ones)[block]
    deviations[:, :n_sizes] = 0
    by_group, weights = by_clone.T.tocsr(), by_clone.sum(1)
    middle = (indicator(block, block.max() + 1, 1 / np.bincount(block)[block]) @ by_clone).toarray()  # blocks x groups

    def added(signs: Array) -> Array:
        signed = signs[:, None] * deviations
        return by_group @ signed - middle.T @ group_sums(signed, block, len(middle))

    signs = units.signs(1 + N_PERMUTATIONS, rng)[clones].T
    signs[0] = 1
    extra = np.stack([added(each) for each in signs])
    by_chance = by_group @ rows - extra[0]
    common = (signs @ weights / weights.sum())[:, None, None] * extra[0]
    return by_chance + extra, by_chance + (extra - common) * np.sqrt(units.n_units / (units.n_units - 1))


def permutation_test(
    groupings: list[sp.csr_array],
    parts: Iterable[Array],
    units: Units,
    statistic: Callable[[Array], Array],
    rng: np.random.Generator,
    n_sizes: int = 0,
) -> tuple[list[Array], Array, Array]:
    """Each grouping's sums, the mean of their statistic under the null, and the p-value for its being larger.

    `parts` are a table with a row for each clone, from top to bottom. `statistic` maps groups' sums of its rows,
    (... x groups x columns), to (...). The null permutes whole clones within replicates. For many clones the mean
    takes few permutations, and the p-value comes from a random subset of clones.

    With subjects, the groups must also differ in the same way from one subject to the next. The first `n_sizes`
    columns of the table are sizes, which that test leaves as they are.
    """
    edges = np.cumsum([grouping.shape[1] for grouping in groupings])[:-1]
    plain = sp.hstack(groupings, format="csr")

    def balanced(clones: Array) -> sp.csr_array:
        if units.subject is None:
            return plain[clones]
        factor = units.balance(np.bincount(clones, minlength=units.n_clones))[clones]
        return sp.csr_array(plain[clones].multiply(factor[:, None]))

    def orders(clones: Array, count: int) -> list[Array]:
        """As observed, and then permuted."""
        return [order.astype("i4") for order in chain([np.arange(len(clones))], units.permutations(clones, count, rng))]

    def scores(sums: Array) -> Array:
        return np.column_stack([statistic(part) for part in np.split(sums, edges, axis=1)])

    clones, is_large = np.arange(units.n_clones), units.n_clones > TESTED_CLONES
    few = orders(clones, max(3, 200_000 // units.n_clones) if is_large else 0)
    joined = balanced(clones)
    if is_large:
        clones = units.draw_evenly(TESTED_CLONES, rng)
    sums, rows = _sums_in_parts(joined, parts, few, clones)

    permuted, many = partial(_permuted_sums, balanced(clones).T.tocsr(), rows), orders(clones, N_PERMUTATIONS)
    chunks = slices(len(many), 1 + N_PERMUTATIONS // 16)
    tested = np.vstack(list(thread_map(lambda chunk: scores(np.stack([*map(permuted, many[chunk])])), chunks)))
    null = (scores(sums) if is_large else tested)[1:].mean(0)
    pvalues = np.mean(tested >= tested[0] - 1e-12, axis=0)
    if units.by_subject:
        flipped, centred = map(scores, _flipped_sums(balanced(clones), rows, units, clones, n_sizes, rng))
        null = null + (centred[1:].mean(0) - tested[1:].mean(0)).clip(0)
        pvalues = np.maximum(pvalues, np.mean(flipped >= flipped[0] - 1e-12, axis=0))
    return np.split(sums[0], edges), null, np.where(units.lacks_subjects, np.nan, pvalues)
