"""Tail probabilities of a skewed test statistic, such as that of a sparsely expressed gene."""

import numpy as np
from scipy.special import gammaincc, gammainccinv, ndtri

from ..compute.arrays import Array
from .estimate import CRITICAL, SIGNIFICANT


def skewed(score: Array, skewness: Array, kurtosis: Array) -> tuple[Array, Array, Array]:
    """Return the z-score with the same p-value, and the upper and lower critical magnitudes for two-sided p = 0.05.

    `kurtosis` is the excess kurtosis. Each tail is that of a gamma distribution (Pearson type III), and never thinner
    than the normal one.
    """
    above, below = (_shape(side * skewness, kurtosis) for side in (1, -1))
    shape, size = np.where(score > 0, above, below), np.abs(score)
    z = (-ndtri(gammaincc(shape, shape + size * np.sqrt(shape)))).clip(0, size)
    return np.sign(score) * z, _critical(above), _critical(below)


def _shape(skewness: Array, kurtosis: Array) -> Array:
    """Return the gamma shape for the upper tail.

    Negative skewness is treated as zero. Kurtosis beyond that of a gamma distribution lengthens both tails.
    """
    toward, unexplained = skewness.clip(0), (kurtosis / 1.5 - np.square(skewness)).clip(0)
    # Convert the extra kurtosis to the skewness that moves the tail as much at four standard deviations (Edgeworth).
    equal = np.minimum(np.sqrt(np.square(toward) + unexplained), toward + 1.5 * unexplained)
    return 4 / np.square(equal).clip(1e-6)


def _critical(shape: Array) -> Array:
    return ((gammainccinv(shape, SIGNIFICANT / 2) - shape) / np.sqrt(shape)).clip(CRITICAL)
