"""A generalised linear model of clones' values on their nuisance, by reweighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed

MAX_STEP = 2  # on the log scale; a longer one overshoots
N_GLM_STEPS = 12

Linearise = Callable[[Array], tuple[Array, Array]]  # from the linear predictor to residuals and the information in each


@dataclass(frozen=True)
class Regression:
    """All on the scale of the link."""

    fitted: Array  # clones x columns
    residuals: Array  # clones x columns
    weights: Array  # of each clone, with its information


def fit(observed: Observed, linearise: Linearise, limits: tuple[float, float]) -> Regression:
    """For one column of values, whose link is nearly a logarithm. The linear predictor stays within `limits`."""
    linear = np.full(observed.values.shape, np.log(np.maximum(observed.shares @ observed.values, 1e-3)))
    for _ in range(N_GLM_STEPS):
        residuals, information = linearise(linear)
        fitted = linear + residuals - observed.weighted(information).adjust(linear + residuals)
        linear = (linear + (fitted - linear).clip(-MAX_STEP, MAX_STEP)).clip(*limits)
    residuals, information = linearise(linear)
    return Regression(linear, residuals, observed.weights * information)
