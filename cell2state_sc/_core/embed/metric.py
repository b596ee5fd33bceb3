"""Learn which directions of the representation matter, from the gradients of a fitted map."""

import numpy as np

from ..compute.arrays import Array, descending_eigh
from .kernel import KernelMap, gaussian
from .operator import Operator

GRADIENT_CELLS = 400  # at which gradients are taken
MIN_VARIANCE = 0.03  # of the leading component; smaller ones add only noise to the gradients
FLOOR = 0.003  # No direction is dropped for good: it keeps this share of the best one's weight.
FULL_MARGIN, DIAGONAL_MARGIN = 1.25, 2.0  # Gradients count beyond this multiple of those that noise gives.
ALIGNED = (1.5, 6.0)  # Below the first alignment the matrix is full, above the second diagonal.


def _gradient_products(Z: Array, kernel: Array, points: Array, weights: Array) -> Array:
    """The summed outer product of the gradients of kernel @ weights, up to a constant."""
    gradients = kernel @ (weights.T[:, :, None] * points)  # components x cells x dimensions
    gradients -= (kernel @ weights).T[:, :, None] * Z
    gradients = gradients.reshape(-1, Z.shape[1])
    return (gradients.T @ gradients).astype("f8")


def _alignment(diagonal: Array, values: Array) -> float:
    """How much more of a matrix lies on its diagonal than after a random rotation.

    0 is chance and the number of dimensions is all. Chance varies by about 1 whatever that number.
    """
    squares = np.square(values).sum()
    chance = (2 + values.sum() ** 2 / squares) / (len(values) + 2)
    return len(values) * (np.square(diagonal).sum() / squares - chance) / max(1 - chance, 1e-9)


def stretch(X: Array, features: KernelMap, operator: Operator) -> Array:
    """A symmetric matrix that shortens the directions along which the fitted map changes no more than noise does.

    A diagonal matrix has far less to learn, and wins when the signal lies along a few axes. It fails when the
    signal is turned off them, which shows as little of the gradient product lying on its diagonal.
    """
    Z = features.locate(X[:: 1 + len(X) // GRADIENT_CELLS])
    kernel = gaussian(Z, features.points)
    leading = operator.variance >= MIN_VARIANCE * operator.variance.max()
    signal, *noise = (
        _gradient_products(Z, kernel, features.points, (features.weights @ weights[:, leading]).astype("f4"))
        for weights in (operator.weights, *operator.noise)
    )
    expected = np.mean(noise, axis=0)
    values, vectors = descending_eigh(signal - FULL_MARGIN * expected)
    if values[0] <= 0:
        return np.eye(len(signal), dtype="f4")
    values /= values[0]
    full = vectors * values @ vectors.T
    diagonal = np.diag(signal - DIAGONAL_MARGIN * expected).clip(0)
    share = np.interp(_alignment(np.diag(full), values), ALIGNED, (0, 1))
    if diagonal.any():
        values, vectors = descending_eigh(share * np.diag(diagonal / diagonal.max()) + (1 - share) * full)
    return (vectors * np.sqrt(values / values[0] + FLOOR) @ vectors.T).astype("f4")
