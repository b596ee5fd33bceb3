"""Test which fates occur in the same clones, against a null that swaps fates with similar cell counts between clones.

Shuffling the cells' labels would make every pair of fates look exclusive, because clones are biased toward fates.
Swapping regardless of cell counts would find coupling even in shuffled cells, because a rare fate is mostly a single
cell in a large clone.
"""

import numpy as np
from scipy.special import ndtr, pdtr, pdtrc

from ..compute.arrays import Array, shuffled_within

# The budget of sweeps times clones, and the limits on the number of sweeps. A hundred sweeps estimate the null's
# standard deviation to about a tenth.
SWEPT_CLONES, MIN_SWEEPS, MAX_SWEEPS = 10**7, 100, 2000
BURN_IN = 30  # Sweeps that are discarded. In a sweep, each fate is paired with another for swaps.
FEW_EXPECTED = 5  # Below this many expected shared clones, the null is too skewed for a normal tail.
# Counts are binned as 1, 2, 3, 4-5, 6-7, 8-11, ... cells, because large counts would rarely find an exact match.
GRADES_PER_DOUBLING = 2


def _grades(counts: Array) -> Array:
    """Bin cell counts on a log scale into grades, with 0 for no cell."""
    of_count = 1 + GRADES_PER_DOUBLING * np.log2(np.arange(1, counts.max() + 1))
    return np.r_[0, of_count].astype("u1")[counts]


def _sweep(grades: Array, offset: Array, rng: np.random.Generator) -> None:
    """Run one sweep of curveball trades in place (Strona et al. 2014).

    For each random pair of fates, the clones that have exactly one of the two are shuffled within their grade. Each
    clone's `offset` keeps different replicates apart.
    """
    order = rng.permutation(len(grades))
    for a, b in zip(order[::2], order[1::2], strict=False):
        first, second = grades[a], grades[b]
        clones = np.flatnonzero((first > 0) != (second > 0))
        grade = first[clones] + second[clones]
        group = offset[clones] + grade
        givers, takers = clones[shuffled_within(group, rng)], clones[np.argsort(group, kind="stable")]
        first[takers], second[takers] = first[givers], second[givers]


def _shared(grades: Array) -> Array:
    ones = (grades > 0).astype("f4")
    return (ones @ ones.T).astype("f8")


def coupling(counts: Array, replicate: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the observed and expected number of clones that each pair of fates shares, and the two-sided p-value.

    `counts` is fates x clones. The p-value is missing where swaps cannot change the number, as with two fates.
    """
    grades = np.ascontiguousarray(_grades(counts))
    n_grades = int(grades.max()) + 1
    smallest_type = np.min_scalar_type((replicate.max() + 1) * n_grades)  # The smallest integer type sorts fastest.
    offset = (replicate * n_grades).astype(smallest_type)
    shared = _shared(grades)
    n_sweeps = int(np.clip(SWEPT_CLONES // len(replicate), MIN_SWEEPS, MAX_SWEEPS))
    total, squares = np.zeros((2, *shared.shape))
    for step in range(BURN_IN + n_sweeps):
        _sweep(grades, offset, rng)
        if step >= BURN_IN:
            change = _shared(grades) - shared
            total += change
            squares += np.square(change)

    shift = total / n_sweeps
    expected, spread = shared + shift, np.sqrt((squares / n_sweeps - np.square(shift)).clip(0))
    tail = ndtr(-(np.abs(shift) - 0.5) / spread.clip(1e-9))
    rate = expected.clip(1 / n_sweeps)
    poisson = np.where(shift < 0, pdtrc((shared - 1).clip(0), rate), pdtr(shared, rate))
    tail = np.where(expected < FEW_EXPECTED, np.maximum(tail, poisson), tail)
    return shared, expected, np.where(squares > 0, np.minimum(2 * tail, 1), np.nan)
