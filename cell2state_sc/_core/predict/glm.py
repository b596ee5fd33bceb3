"""A generalised linear model of clones' values on their nuisance, by reweighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import _log
from ..compute.arrays import Array
from ..design.observed import Observed

TOLERANCE = 1e-4  # of the typical step on the log scale, which is far below any standard error
MAX_STEPS = 200  # A stratum without survivors takes a dozen to reach the limit, and a damped fit dozens more.
MAX_STEP = 2  # on the log scale; a longer one overshoots

Linearise = Callable[[Array], tuple[Array, Array]]  # from the linear predictor to residuals and the information in each


@dataclass(frozen=True)
class Regression:
    """All on the scale of the link."""

    fitted: Array  # clones x columns
    residuals: Array  # clones x columns
    weights: Array  # of each clone, with its information
    slope: float = 0.0  # on the index


def fit(
    observed: Observed, linearise: Linearise, limits: tuple[float, float], index: Array | None = None
) -> Regression:
    """For one column of values, whose link is nearly a logarithm. The linear predictor stays within `limits`.

    `index` is a further covariate. Its slope has a standard normal prior, which keeps it finite.
    """
    values = observed.values[:, 0]
    index = np.zeros(len(values)) if index is None else index
    linear = np.full(len(values), np.log(max(float(observed.shares @ values), 1e-3)))
    previous, damping = np.zeros(len(values)), 1.0
    for _ in range(MAX_STEPS):
        residuals, information = linearise(linear)
        weighted = observed.weighted(information)
        x, y = weighted.adjust(np.column_stack([index, linear + residuals])).T
        slope = weighted.weights @ (x * y) / (weighted.weights @ np.square(x) + 1)
        step = (linear + (residuals - y + slope * x).clip(-MAX_STEP, MAX_STEP)).clip(*limits) - linear
        if weighted.shares @ np.square(step) < TOLERANCE**2:
            break
        if weighted.shares @ (step * previous) < -weighted.shares @ np.square(previous) / 2:  # It swings back.
            damping /= 2
        linear, previous = linear + damping * step, step
    else:
        _log.warn("A regression of survival or growth did not settle, so its results are rough. Pass fewer covariates.")
    return Regression(linear[:, None], residuals[:, None], weighted.weights, float(slope))
