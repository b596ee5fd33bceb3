"""Whether the barcode is read in more cells of one state than of another."""

import numpy as np

from ..compute.arrays import Array

PROPORTIONAL_FIT_STEPS = 20  # of proportional fitting. Stopping early only understates a difference.
MAX_FOLD = 5  # against the usual rate. Barcodes that are rarer still in a state are doublets or ambient.
MIN_LOG_RATE_SD = 0.03  # the spread of log rates that moves no result by a tenth of its usual error


def detection_weights(is_read: Array, state: Array, sample: Array) -> Array | None:
    """For how many cells each one stands if the barcode was missed in the others, against the average barcoded cell.

    A cell's chance is a factor of its state times one of its sample. None if all states have much the same.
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
