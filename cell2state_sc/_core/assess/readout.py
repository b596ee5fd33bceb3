"""Penalised linear and multinomial logistic regression: the plain read-out of a set of features."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array, descending_eigh, even_sample, slices
from ..compute.threads import single_blas_thread

READOUT_CELLS = 10_000  # A read-out has a few coefficients for each outcome, and more cells do not move them.
READOUT_PENALTIES = 3.0 ** np.arange(-1, 9)  # in clones, on the scale of the largest component
LOGISTIC_INFORMATION = 0.2  # what a clone tells about a linear predictor, against least squares: p(1 - p)


@dataclass(frozen=True)
class Examples:
    """Early cells, each with its clone's outcome and fold."""

    X: Array
    Y: Array
    weights: Array
    fold: Array
    is_logistic: bool  # The outcomes are shares that sum to 1.

    def select(self, rows: Array) -> "Examples":
        return Examples(self.X[rows], self.Y[rows], self.weights[rows], self.fold[rows], self.is_logistic)

    def loss(self, predicted: Array) -> Array:
        return np.square(predicted - self.Y).sum(-1) @ self.weights


def _softmax(linear: Array) -> tuple[Array, Array]:
    """The shares, and the function whose gradient they are. Cells run along the last axis."""
    top = linear.max(0)
    odds = np.exp(linear - top)
    total = odds.sum(0)
    return odds / total, top + np.log(total)


def _best_ridge(data: Examples, ridges: Array) -> float:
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


def _logistic(data: Examples, ridge: float) -> Array:
    """scikit-learn's takes one class for each row, and these rows hold shares."""
    from scipy.optimize import minimize

    total, Y = data.weights.sum(), data.Y.T
    share, prior = data.weights / total, LOGISTIC_INFORMATION * ridge / total
    mean = share @ data.X
    scale = np.sqrt(share @ np.square(data.X - mean) + prior)
    design = np.vstack([np.ones(len(data.X)), ((data.X - mean) / scale).T])
    penalty = np.r_[1e-3 / total, prior / scale**2]

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(len(Y), -1)
        linear = coefficients @ design
        predicted, cumulant = _softmax(linear)
        value = cumulant @ share - np.sum(Y * linear @ share) + np.sum(penalty * coefficients**2) / 2
        return value, ((predicted - Y) * share @ design.T + penalty * coefficients).ravel()

    solution = minimize(loss, np.zeros(len(Y) * len(design)), jac=True, method="L-BFGS-B").x.reshape(len(Y), -1).T
    slopes = solution[1:] / scale[:, None]
    return np.vstack([solution[0] - mean @ slopes, slopes])


@single_blas_thread()
def fit(whole: Examples) -> Array:
    """Coefficients by penalised maximum likelihood, (1 + components) x outcomes, the intercept first."""
    from sklearn.linear_model import Ridge

    picked, weights = even_sample(whole.weights, READOUT_CELLS)
    data = replace(whole.select(picked), X=whole.X[picked].astype("f8"), weights=weights)
    share = weights / weights.sum()
    variance = share @ np.square(data.X - share @ data.X)
    # One ridge for all components, so that those which the fit shrank stay small.
    ridge = _best_ridge(data, READOUT_PENALTIES * (variance.max() or 1))
    if data.is_logistic:
        return _logistic(data, ridge)
    model = Ridge(ridge).fit(data.X, data.Y, weights)
    return np.vstack([model.intercept_, np.atleast_2d(model.coef_).T])


def apply(coefficients: Array, embedding: Array, *, is_logistic: bool) -> Array:
    out = np.empty((len(embedding), coefficients.shape[1]), "f4")
    for rows in slices(len(embedding), 2**14):
        linear = coefficients[1:].T @ embedding[rows].T + coefficients[0][:, None]
        out[rows] = (_softmax(linear)[0] if is_logistic else linear).T
    return out
