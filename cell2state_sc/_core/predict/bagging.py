"""Choices by held-out loss, averaged over resamples of the clones so that no few clones decide them."""

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed

N_VOTES = 32  # The shares of a vote are then good to a tenth.


def resample(observed: Observed, rng: np.random.Generator) -> Array:
    """Resamples x clones: the weights of a Bayesian bootstrap."""
    return observed.units.resamples(N_VOTES, rng) * observed.weights.astype("f4")


def vote(losses: Array, resamples: Array) -> Array:
    """From clones x options, the share of resamples in which each option has the least loss."""
    return shares_of_wins(resamples @ losses)


def shares_of_wins(losses: Array) -> Array:
    """The same from resamples x options."""
    return np.bincount(losses.argmin(1), minlength=losses.shape[1]) / len(losses)
