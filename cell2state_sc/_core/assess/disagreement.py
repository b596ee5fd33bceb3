"""Whether a result that counts clones holds in all replicates."""

import numpy as np
from scipy.special import chdtrc

from ..compute.arrays import Array

CLEAR = 0.001  # the chance that replicates which agree are said to differ, over all results together
LARGE_SPREAD = 0.5  # of the mean effect. With less, a replicate hardly ever has the other sign.
STRONG_Z, WEAK_Z = 4, 2  # A weaker result rests on one of two equal replicates by chance.
MOST = 0.8  # of the evidence


def disagree(effects: Array, variances: Array) -> Array:
    """From replicates x results: whether effects differ beyond their noise (Cochran's Q), and by enough to matter."""
    precision, effects = _known(effects, variances)
    total, freedom = precision.sum(0).clip(1e-300), np.count_nonzero(precision, axis=0) - 1
    q = np.sum(precision * np.square(effects - np.sum(precision * effects, axis=0) / total), axis=0)
    spread = (q - freedom).clip(0) / (total - np.square(precision).sum(0) / total).clip(1e-12)  # DerSimonian and Laird
    weights = precision / (1 + precision * spread)
    mean = np.sum(weights * effects, axis=0) / weights.sum(0).clip(1e-300)
    is_clear = (freedom > 0) & (chdtrc(freedom.clip(1), q) < CLEAR / effects.shape[1])
    return is_clear & (np.sqrt(spread) > LARGE_SPREAD * np.abs(mean))


def carriers(effects: Array, variances: Array) -> Array:
    """For each result the replicate that gives most of its strong evidence while the others show nothing, or -1."""
    precision, effects = _known(effects, variances)
    scores = precision * effects
    scores *= np.sign(scores.sum(0))
    best, results = scores.argmax(0), np.arange(effects.shape[1])
    whole, rest = scores.sum(0), scores.sum(0) - scores[best, results]
    is_strong = whole > STRONG_Z * np.sqrt(precision.sum(0))
    shows_nothing = rest <= WEAK_Z * np.sqrt((precision.sum(0) - precision[best, results]).clip(0))
    return np.where(is_strong & shows_nothing & (rest < (1 - MOST) * whole), best, -1)


def _known(effects: Array, variances: Array) -> tuple[Array, Array]:
    """Precisions and effects, both 0 where a replicate tells nothing."""
    is_known = np.isfinite(effects) & (variances > 0)
    return is_known / np.where(is_known, variances, 1), np.where(is_known, effects, 0)
