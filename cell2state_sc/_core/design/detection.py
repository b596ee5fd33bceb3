"""Whether the barcode is read in more cells of one state than of another."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..compute.arrays import Array

LEVEL = 1e-4  # It is tested unasked, so it must hardly ever speak by chance.
MIN_COUNT_VARIANCE = 2  # of a state's count of barcoded cells. Below it a normal tail is too thin.
FITTING_ROUNDS = 20  # of proportional fitting. Stopping early only understates a difference.


def fold_difference(clone: Array, state: Array, sample: Array) -> float:
    """How many times more often the barcode is read in the best state than in the worst. 1 if that may be chance.

    Each cell has a code for clone (-1: not read), state and sample. States are compared within samples.
    """
    is_read = clone >= 0
    rate = (np.bincount(sample, is_read) / np.bincount(sample))[sample]
    varies = (rate > 0) & (rate < 1)
    found, expected, variance = (np.bincount(state, each * varies) for each in (is_read, rate, rate * (1 - rate)))
    tested = variance >= MIN_COUNT_VARIANCE
    if tested.sum() < 2:
        return 1.0

    # Whole clones may lack a barcode, so a cell tells as much less as it has clone mates in its state.
    mates = pd.Series(clone[is_read]).groupby([clone[is_read], state[is_read]]).transform("size").to_numpy()
    n_read = np.bincount(state[is_read], minlength=len(found))
    inflation = np.bincount(state[is_read], mates, len(found)) / n_read.clip(1)
    error = np.sqrt(variance * np.where(n_read > 0, inflation, mates.mean()))[tested]
    excess = (found - expected)[tested]
    if chdtrc(tested.sum() - 1, np.square(excess / error).sum()) > LEVEL:
        return 1.0
    sure = 1 - error / np.abs(excess).clip(error)  # The extremes of several states are partly luck.
    ratios = 1 + sure * (_relative_rates(is_read[varies], state[varies], sample[varies], len(found))[tested] - 1)
    return float(ratios.max() / ratios.min())


def _relative_rates(is_read: Array, state: Array, sample: Array, n_states: int) -> Array:
    """Each state's factor, 1 on average, where a cell's chance is that times a factor of its sample."""
    cells = np.zeros((sample.max() + 1, n_states))
    np.add.at(cells, (sample, state), 1)
    read_in_sample, read_in_state = np.bincount(sample, is_read), np.bincount(state, is_read, n_states)
    of_state = np.ones(n_states)
    for _ in range(FITTING_ROUNDS):
        of_sample = read_in_sample / (cells @ of_state).clip(1e-9)
        of_state = read_in_state / (of_sample @ cells).clip(1e-9)
    return of_state / np.average(of_state, weights=cells.sum(0))
