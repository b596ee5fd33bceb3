"""Clones' values as the core takes them, straight from arrays."""

import numpy as np

from cell2state_sc._core.design.observed import Observed
from cell2state_sc._core.design.units import Units


def observe(values, weights=1, stratum=0, covariates=None, clone=None):
    """`clone` is that of each cell. By default each has one."""
    n = len(values)
    covariates = np.empty((n, 0)) if covariates is None else covariates
    clone = np.arange(n) if clone is None else clone
    units = Units(np.arange(len(clone)), clone, stratum + np.zeros(n, int), np.zeros(n, int), covariates)
    return Observed(values.reshape(n, -1) * 1.0, weights * np.ones(n), units)
