"""Penalised linear and multinomial logistic regression: the plain read-out of a set of features."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, descending_eigh, even_sample, slices
from ..compute.threads import single_blas_thread
from ..model.target import Family

MAX_CELLS = 10_000  # A read-out has a few coefficients for each outcome, and more cells do not move them.
PENALTIES = 3.0 ** np.arange(-1, 9)  # in clones, on the scale of the largest component
# What a clone tells about a linear predictor, against least squares: p(1 - p) for shares.
INFORMATION = {"mean": 1.0, "shares": 0.2}


@dataclass(frozen=True)
class Training:
    """Early cells, each with its clone's outcome and fold."""

    X: Array
    Y: Array
    weights: Array
    fold: Array
    family: Family

    def select(self, rows: Array) -> "Training":
        return Training(self.X[rows], self.Y[rows], self.weights[rows], self.fold[rows], self.family)

    def loss(self, predicted: Array) -> Array:
        return np.square(predicted - self.Y).sum(-1) @ self.weights


def _respond(linear: Array, family: Family) -> tuple[Array, Array]:
    """The prediction, and the function whose gradient it is. Cells run along the last axis."""
    if family == "mean":
        return linear, np.square(linear) / 2
    top = linear.max(0)
    odds = np.exp(linear - top)
    total = odds.sum(0)
    return odds / total, top + np.log(total)


def _best_ridge(data: Training, ridges: Array) -> float:
    """By least squares, with each fold left out in turn."""
    both, width = np.column_stack([data.X, data.Y - data.Y.mean(0)]), data.X.shape[1]
    losses = np.zeros(len(ridges))
    for held in (data.fold == fold for fold in np.unique(data.fold)):
        if not held.all():
            centred = both - data.weights[~held] @ both[~held] / data.weights[~held].sum()
            seen, unseen = (centred[rows].T * data.weights[rows] @ centred[rows, :width] for rows in (~held, held))
            values, vectors = descending_eigh(seen[:width])
            slopes = (seen[width:] @ vectors / (values + ridges[:, None, None])) @ vectors.T
            losses += np.sum(slopes * (slopes @ unseen[:width] - 2 * unseen[width:]), axis=(1, 2))
    return float(ridges[losses.argmin()])


def fit(data: Training) -> Array:
    """Coefficients by penalised maximum likelihood, (1 + components) x outcomes, the intercept first."""
    from scipy.optimize import minimize

    picked, weights = even_sample(data.weights, MAX_CELLS)
    X, Y, total, family = data.X[picked].astype("f8"), data.Y[picked].T, weights.sum(), data.family
    share = weights / total
    mean = share @ X
    variance = share @ np.square(X - mean)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(len(Y), -1)
        linear = coefficients @ design
        predicted, cumulant = _respond(linear, family)
        value = np.sum(cumulant @ share) - np.sum(Y * linear @ share) + np.sum(penalty * coefficients**2) / 2
        return value, ((predicted - Y) * share @ design.T + penalty * coefficients).ravel()

    with single_blas_thread():
        # One ridge for all components, so that those which the fit shrank stay small.
        ridge = _best_ridge(Training(X, Y.T, weights, data.fold[picked], family), PENALTIES * (variance.max() or 1))
        prior = INFORMATION[family] * ridge / total
        scale = np.sqrt(variance + prior)
        design = np.vstack([np.ones(len(X)), ((X - mean) / scale).T])
        penalty = np.r_[0 if family == "mean" else 1e-3 / total, prior / scale**2]
        if family == "mean":
            solution = np.linalg.solve(design * share @ design.T + np.diag(penalty), design * share @ Y.T)
        else:
            start = np.zeros(len(Y) * len(design))
            solution = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(len(Y), -1).T
    slopes = solution[1:] / scale[:, None]
    return np.vstack([solution[0] - mean @ slopes, slopes])


def imitate(X: Array, Y: Array, family: Family) -> Array:
    """The coefficients that come nearest to predictions `Y`. Those have no noise, so a few hundred rows do."""
    rows = slice(None, None, 1 + len(X) // 500)
    weights = np.full(len(X[rows]), 100.0)  # heavy enough to drown the penalty
    return fit(Training(X[rows], Y[rows].astype("f8"), weights, np.zeros(len(weights)), family))


def apply(coefficients: Array, embedding: Array, family: Family) -> Array:
    out = np.empty((len(embedding), coefficients.shape[1]), "f4")
    for rows in slices(len(embedding), 2**14):
        out[rows] = _respond(coefficients[1:].T @ embedding[rows].T + coefficients[0][:, None], family)[0].T
    return out
