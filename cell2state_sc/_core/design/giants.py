"""Winsorising of giant clones, which either took over a sample or are PCR jackpots."""

import numpy as np

from ..compute.arrays import Array

GIANT_FOLD = 2  # A clone is a giant if it is more than this many times the third largest.


def capped(amounts: Array, known: Array) -> Array:
    """Replace the amount of each giant by that of the third largest `known` clone."""
    seen = amounts[known & (amounts > 0)]
    third = np.sort(seen)[-3:][0] if len(seen) else 0
    return np.where(amounts > GIANT_FOLD * third, third, amounts)
