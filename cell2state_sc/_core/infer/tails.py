"""The tail of a score that is skewed, as that of a sparse gene is."""

import numpy as np
from scipy.special import gammaincc, gammainccinv, ndtri

from ..compute.arrays import Array
from .estimate import CRITICAL, SIGNIFICANT


def skewed(score: Array, skewness: Array, kurtosis: Array) -> tuple[Array, Array, Array]:
    """The normal score with the same p-value, and the positive and the negative size at which a score has p = 0.05.

    Each tail is that of a gamma distribution (Pearson's type III), and never thinner than the normal one.
    """
    above, below = (_shape(side * skewness, kurtosis) for side in (1, -1))
    shape, size = np.where(score > 0, above, below), np.abs(score)
    z = (-ndtri(gammaincc(shape, shape + size * np.sqrt(shape)))).clip(0, size)
    return np.sign(score) * z, _critical(above), _critical(below)


def _shape(skewness: Array, kurtosis: Array) -> Array:
    """For an upper tail. The short side gets a normal one, and kurtosis beyond a gamma's own lengthens both."""
    toward, unexplained = skewness.clip(0), (kurtosis / 1.5 - np.square(skewness)).clip(0)
    # Four standard deviations out, a little kurtosis moves a tail as far as so much skewness does (Edgeworth).
    equal = np.minimum(np.sqrt(np.square(toward) + unexplained), toward + 1.5 * unexplained)
    return 4 / np.square(equal).clip(1e-6)


def _critical(shape: Array) -> Array:
    return ((gammainccinv(shape, SIGNIFICANT / 2) - shape) / np.sqrt(shape)).clip(CRITICAL)
