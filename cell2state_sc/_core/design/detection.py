"""Correction for barcodes that are detected more often in one cell state than in another."""

import numpy as np

from ..compute.arrays import Array

PROPORTIONAL_FIT_STEPS = 20  # Stopping the iteration early only understates a difference between states.
# Cap on a state's fold difference from the mean detection rate. Barcodes that are rarer still in a state are doublets
# or ambient RNA.
MAX_FOLD = 5
# A smaller standard deviation of the log detection rates moves no result by a tenth of its typical standard error.
MIN_LOG_RATE_SD = 0.03


def detection_weights(is_read: Array, state: Array, sample: Array) -> Array | None:
    """Return each cell's inverse probability weight for barcode detection, relative to the average barcoded cell.

    The detection probability is a state factor times a sample factor, fitted by iterative proportional fitting. The
    result is None if all states have about the same rate.
    """
    if not is_read.any():
        return None
    n_states = state.max() + 1
    cells = np.bincount(sample * n_states + state, minlength=(sample.max() + 1) * n_states).reshape(-1, n_states)
    read_in_sample, read_in_state = np.bincount(sample, is_read), np.bincount(state, is_read)
    of_state = np.ones(n_states)
    for _ in range(PROPORTIONAL_FIT_STEPS):
        of_sample = read_in_sample / (cells @ of_state).clip(1e-9)
        of_state = read_in_state / (of_sample @ cells).clip(1e-9)
    usual = np.average(of_state, weights=read_in_state)
    factor = usual / of_state.clip(usual / MAX_FOLD, usual * MAX_FOLD)
    return factor[state] if np.log(factor[state[is_read]]).std() > MIN_LOG_RATE_SD else None
