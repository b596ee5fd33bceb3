"""Independent samples for a test between groups of cells: no clone or subject is in two of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array

N_PSEUDOBULKS = 8  # of a vertex, in each replicate
N_POOLS = 64  # of each group
SPREAD_OUT = 0.25  # of the cells. With more outside their subject's main group, too many would be left out.
WILCOXON_UNITS = 1000  # in each group
WILCOXON_CELLS = 16  # of each unit


@dataclass(frozen=True)
class CellPools:
    """An assignment of cells to the samples of a differential expression test: clones, subjects or pseudobulks."""

    of_cell: Array  # -1 for a cell in none
    group: Array
    stratum: Array  # samples are compared within strata
    are_paired: bool = False  # Each stratum is one subject, so its samples do not stand for more.

    def sizes(self) -> Array:
        return np.bincount(self.of_cell + 1, minlength=len(self.group) + 1)[1:]

    def merged(self, number: Array, group: Array, stratum: Array) -> "CellPools":
        """Samples joined by their new `number`, which is -1 for those to drop."""
        return CellPools(np.r_[number, -1][self.of_cell], group, stratum)


def _ranks(groups: Array, order: Array) -> Array:
    """Each entry's place within its group, when they are taken in this order."""
    ranks = np.empty(len(groups), int)
    ranks[order] = pd.Series(groups[order]).groupby(groups[order]).cumcount().to_numpy()
    return ranks


def units(group: Array, clone: Array, replicate: Array) -> CellPools:
    """Each clone with its cells in the group that has most of them, and each cell without a clone on its own.

    Units are numbered by their first cell.
    """
    unit = pd.factorize(np.where(clone >= 0, clone, -1 - np.arange(len(clone))))[0]
    home = sp.coo_array((np.ones(len(unit), "i4"), (unit, group))).toarray().argmax(1)
    stratum = np.zeros(len(home), int)
    stratum[unit] = replicate
    return CellPools(np.where(group == home[unit], unit, -1), home, stratum)


def by_subject(clones: CellPools, group: Array, subject: Array, stratum: Array) -> CellPools:
    """From the samples of `units`, and each cell's group, subject (-1: none) and stratum.

    Patients have many clones in several groups, and each is a stratum with a sample for each group. A founder lies
    mostly in one group, and is one sample there.
    """
    known = (subject >= 0) & (clones.of_cell >= 0)
    whole = units(group[known], subject[known], stratum[known])
    is_stratum = len(np.unique(stratum[known])) >= len(whole.group)
    of_cell = np.full(len(group), -1)
    if not is_stratum and np.mean(whole.of_cell < 0) < SPREAD_OUT:
        of_cell[known] = whole.of_cell
        return CellPools(of_cell, whole.group, whole.stratum)
    number, n_groups = pd.factorize(subject[known])[0], group.max() + 1
    of_cell[known], pairs = pd.factorize(number * n_groups + group[known])
    return CellPools(of_cell, pairs % n_groups, pairs // n_groups, are_paired=True)


def pools(units: CellPools) -> CellPools:
    """Distribute units by size over a bounded number of pools, from which each vertex's pseudobulks are made."""
    if units.are_paired:
        return units
    count = max(N_PSEUDOBULKS, N_POOLS // len(np.unique(units.stratum)))
    part = units.group * (units.stratum.max() + 1) + units.stratum
    place = _ranks(part, np.argsort(-units.sizes(), kind="stable")) % count
    _, first, number = np.unique(part * count + place, return_index=True, return_inverse=True)
    return units.merged(number, units.group[first], units.stratum[first])


def pseudobulks(pools: CellPools, group: int) -> CellPools:
    """Combine pools into samples of one group (1) and of the rest (0), in each replicate that has both.

    DESeq2 gives both sides one dispersion, so their samples are made about equally large. Those of the rest mix its
    groups, so that differences among them do not pass for noise.
    """
    number, sizes = np.full(len(pools.group), -1), pools.sizes()
    sides: list[int] = []
    strata: list[int] = []
    for stratum in np.unique(pools.stratum):
        own, rest = (np.flatnonzero((pools.stratum == stratum) & ((pools.group == group) == side)) for side in (1, 0))
        if len(own) and len(rest):
            n_own = min(len(own), int(np.clip(len(own) // 2, 2, N_PSEUDOBULKS)))
            n_rest = (
                1
                if pools.are_paired
                else min(len(rest), int(np.clip(n_own * sizes[rest].sum() // sizes[own].sum(), n_own, N_POOLS)))
            )
            for side, members, count in ((1, own, n_own), (0, rest, n_rest)):
                number[members] = len(sides) + np.arange(len(members)) % count
                sides += [side] * count
                strata += [stratum] * count
    return CellPools(number, np.array(sides, bool), np.array(strata, int))


def for_ranking(units: CellPools) -> CellPools:
    """A bounded number of units and of their cells.

    A mean over more cells has fewer zeros, so units are only ranked against those of like size.
    """
    if units.are_paired:
        return units
    rng = np.random.default_rng(0)
    kept = _ranks(units.group, rng.permutation(len(units.group))) < WILCOXON_UNITS
    stratum = 3 * units.stratum + np.log2(units.sizes()).astype(int).clip(max=2)
    some = units.merged(np.where(kept, np.cumsum(kept) - 1, -1), units.group[kept], stratum[kept])
    surplus = _ranks(some.of_cell, rng.permutation(len(some.of_cell))) >= WILCOXON_CELLS
    return CellPools(np.where(surplus, -1, some.of_cell), some.group, some.stratum)
