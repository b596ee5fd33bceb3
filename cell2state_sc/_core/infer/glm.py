"""Quasi-likelihood regression of the clones' values on the nuisance terms z, solving sum w z (y - mean) = 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..compute.arrays import Array
from ..design.observed import Observed

TOLERANCE = 1e-4  # Convergence limit for the root mean square step on the link scale, far below any standard error.
# A stratum without survivors takes a dozen steps to reach the link's limit, and a damped fit dozens more.
MAX_STEPS = 200
MAX_STEP = 2  # Longest step on the link scale. A longer one overshoots.


@dataclass(frozen=True)
class Link:
    of_mean: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # derivative of the mean with respect to the linear predictor
    limits: tuple[float, float]  # Bounds on the linear predictor, which would diverge in a stratum without survivors.


LOG = Link(np.log, np.exp, np.exp, (-15, 25))
LOGIT = Link(logit, expit, lambda linear: expit(linear) * expit(-linear), (-15, 15))
CLOGLOG = Link(
    lambda mean: np.log(-np.log1p(-mean)),
    lambda linear: -np.expm1(-np.exp(linear)),
    lambda linear: np.exp(linear - np.exp(linear)),
    (-15, 2.5),
)


@dataclass(frozen=True)
class Solution:
    """A fitted model. The arrays have one value per clone, on the link scale."""

    linear: Array  # the linear predictor, without the offset
    residuals: Array
    weights: Array  # the working weights: prior weight times Fisher information
    slope: float  # the coefficient of `index`


def fit(
    observed: Observed, link: Link, *, offset: Array | float = 0, index: Array | None = None, start: Array | None = None
) -> Solution:
    """Fit one column of values by iteratively reweighted least squares.

    `index` is an additional covariate. Its coefficient has a standard normal prior, which keeps it finite.
    """
    values = observed.values[:, 0]
    index = np.zeros(len(values)) if index is None else index
    if start is None:
        mean = np.clip(observed.shares @ values, *link.mean(np.array(link.limits)))
        start = np.full(len(values), link.of_mean(mean))
    linear, previous, damping = (start + offset).clip(*link.limits), np.zeros(len(values)), 1.0
    for _ in range(MAX_STEPS):
        information = link.slope(linear)
        residuals, weighted = (values - link.mean(linear)) / information, observed.weighted(information)
        x, y = weighted.adjust(np.column_stack([index, linear - offset + residuals])).T
        slope = weighted.weights @ (x * y) / (weighted.weights @ np.square(x) + 1)
        step = (linear + (residuals - y + slope * x).clip(-MAX_STEP, MAX_STEP)).clip(*link.limits) - linear
        if weighted.shares @ np.square(step) < TOLERANCE**2:
            break
        if weighted.shares @ (step * previous) < -weighted.shares @ np.square(previous) / 2:  # The steps oscillate.
            damping /= 2
        linear, previous = linear + damping * step, step
    return Solution(linear - offset, residuals, weighted.weights, float(slope))
