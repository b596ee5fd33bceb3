"""Which fates share clones, against a null that keeps each clone's number of fates and each fate's of clones.

Shuffling the cells' labels would make every pair look exclusive, since clones are biased.
"""

import numpy as np
from scipy.special import ndtr, pdtr, pdtrc

from ..compute.arrays import Array, shuffled_within

# Sweeps times clones, and the limits of the sweeps. A hundred give the null's spread to about a tenth.
SWEPT_CLONES, MIN_SWEEPS, MAX_SWEEPS = 10**7, 100, 2000
BURN_IN = 30  # sweeps; in each, every fate trades with another
FEW_EXPECTED = 5  # Below this many shared clones the null is too lopsided for a normal tail.


def _sweep(has: Array, replicate: Array, rng: np.random.Generator) -> None:
    """Curveball trades (Strona et al. 2014): the clones with just one of two fates are dealt those two anew."""
    order = rng.permutation(len(has))
    for a, b in zip(order[::2], order[1::2], strict=False):
        clones = np.flatnonzero(has[a] != has[b])
        own = has[a, clones]
        dealt = own[shuffled_within(replicate[clones], rng)] if replicate[-1] else rng.permutation(own)
        has[a, clones], has[b, clones] = dealt, ~dealt


def _shared(has: Array) -> Array:
    ones = has.astype("f4")
    return (ones @ ones.T).astype("f8")


def coupling(has: Array, replicate: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """From fates x clones, the clones that each pair shares, those expected, and the two-sided p-value.

    The p-value is missing where the null leaves no freedom, as with two fates.
    """
    order = np.argsort(replicate, kind="stable")
    has, replicate = np.ascontiguousarray(has[:, order]), replicate[order]
    shared = _shared(has)
    n_sweeps = int(np.clip(SWEPT_CLONES // len(order), MIN_SWEEPS, MAX_SWEEPS))
    total, squares = np.zeros((2, *shared.shape))
    for step in range(BURN_IN + n_sweeps):
        _sweep(has, replicate, rng)
        if step >= BURN_IN:
            change = _shared(has) - shared
            total += change
            squares += np.square(change)

    shift = total / n_sweeps
    expected, spread = shared + shift, np.sqrt((squares / n_sweeps - np.square(shift)).clip(0))
    tail = ndtr(-(np.abs(shift) - 0.5) / spread.clip(1e-9))
    rate = expected.clip(1 / n_sweeps)
    poisson = np.where(shift < 0, pdtrc((shared - 1).clip(0), rate), pdtr(shared, rate))
    tail = np.where(expected < FEW_EXPECTED, np.maximum(tail, poisson), tail)
    return shared, expected, np.where(squares > 0, np.minimum(2 * tail, 1), np.nan)
