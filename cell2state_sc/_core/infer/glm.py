"""A quasi-likelihood fit of clones' values on their nuisance, which solves sum w z (y - mean) = 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..compute.arrays import Array
from ..design.observed import Observed

TOLERANCE = 1e-4  # of the typical step on the link's scale, which is far below any standard error
MAX_STEPS = 200  # A stratum without survivors takes a dozen to reach the limit, and a damped fit dozens more.
MAX_STEP = 2  # on the link's scale; a longer one overshoots


@dataclass(frozen=True)
class Link:
    of_mean: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of the mean
    limits: tuple[float, float]  # A stratum without survivors would run off to infinity.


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
    """On the link's scale, for each clone."""

    linear: Array  # without the offset
    residuals: Array
    weights: Array  # with the information
    slope: float  # on the index


def fit(
    observed: Observed, link: Link, *, offset: Array | float = 0, index: Array | None = None, start: Array | None = None
) -> Solution:
    """For one column of values, by reweighted least squares.

    `index` is a further covariate. Its slope has a standard normal prior, which keeps it finite.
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
        if weighted.shares @ (step * previous) < -weighted.shares @ np.square(previous) / 2:  # It swings back.
            damping /= 2
        linear, previous = linear + damping * step, step
    return Solution(linear - offset, residuals, weighted.weights, float(slope))
