"""Linear read-outs of the embedding: a mean, the shares of categories, or a rate."""

from typing import Literal

import numpy as np

from .arrays import Array, even_sample, slices
from .links import N_FOLDS
from .threads import single_blas_thread

Family = Literal["mean", "shares", "rate"]
MAX_CELLS = 10_000  # A read-out has a few coefficients for each outcome, and more cells do not move them.
PENALTY = 1.0


def _respond(linear: Array, family: Family) -> tuple[Array, Array]:
    """The prediction, and the function whose gradient it is. Cells run along the last axis."""
    if family == "mean":
        return linear, np.square(linear) / 2
    if family == "rate":
        rate = np.exp(linear.clip(max=30))
        return rate, rate
    top = linear.max(0)
    odds = np.exp(linear - top)
    total = odds.sum(0)
    return odds / total, top + np.log(total)


def fit(embedding: Array, observed: Array, weights: Array, family: Family) -> Array:
    """Coefficients by penalised maximum likelihood, (1 + components) x outcomes, the intercept first."""
    from scipy.optimize import minimize

    picked, weights = even_sample(weights, MAX_CELLS)
    X, Y, total = embedding[picked].astype("f8"), observed[picked].T, weights.sum()
    mean = weights @ X / total
    variance = weights @ np.square(X - mean) / total
    # One prior for all components, on the scale of the largest: those that the fit shrank stay small.
    prior = PENALTY * (variance.max() or 1) / total
    scale = np.sqrt(variance + prior)
    design = np.vstack([np.ones(len(X)), ((X - mean) / scale).T])
    penalty, share = np.r_[0 if family == "mean" else 1e-3 / total, prior / scale**2], weights / total

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(len(Y), -1)
        linear = coefficients @ design
        predicted, cumulant = _respond(linear, family)
        value = np.sum(cumulant @ share) - np.sum(Y * linear @ share) + np.sum(penalty * coefficients**2) / 2
        return value, ((predicted - Y) * share @ design.T + penalty * coefficients).ravel()

    with single_blas_thread():
        if family == "mean":
            solution = np.linalg.solve(design * share @ design.T + np.diag(penalty), design * share @ Y.T)
        else:
            start = np.zeros(len(Y) * len(design))
            solution = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(len(Y), -1).T
    slopes = solution[1:] / scale[:, None]
    return np.vstack([solution[0] - mean @ slopes, slopes])


def apply(coefficients: Array, embedding: Array, family: Family) -> Array:
    out = np.empty((len(embedding), coefficients.shape[1]), "f4")
    for rows in slices(len(embedding), 2**14):
        out[rows] = _respond(coefficients[1:].T @ embedding[rows].T + coefficients[0][:, None], family)[0].T
    return out


def cross_fit(embedding: Array, observed: Array, weights: Array, fold: Array, family: Family) -> list[Array]:
    """Coefficients without each fold, and last those from all."""
    seen = (fold != left_out for left_out in (*range(N_FOLDS), -1))
    return [fit(embedding[rows], observed[rows], weights[rows], family) for rows in seen]


def cross_apply(coefficients: list[Array], embedding: Array, fold: Array, family: Family) -> Array:
    """Each row by the read-out that never saw its fold. Fold -1 is that of cells outside the fit."""
    out = apply(coefficients[-1], embedding, family)
    for i in range(N_FOLDS):
        rows = np.flatnonzero(fold == i)
        out[rows] = apply(coefficients[i], embedding[rows], family)
    return out
