"""How much the early expression differs between clones with and without an outcome. It describes, and tests nothing."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, indicator
from ..predict.target import Target

LEAST = 0.01  # of a gene's mean. One that a side lacks then gets a large, finite fold change.


def describe(target: Target, X: sp.csc_array, depth: Array, *, is_logged: bool) -> dict[str, Array]:
    """Columns x features, from the regression of each of the clones' features on the outcome as it is tested.

    Fold changes are from mean logs as in scanpy, and the line stops at each gene's largest mean in a clone.
    """
    model, observed = target.weighted_models[0], target.observed
    if len(model.arms) == 1:
        (observed,) = model.null(target.shared)
    observed = replace(observed, units=observed.units.with_covariates(depth))
    weights, Y, stratum = observed.weights, observed.residuals, observed.units.stratum
    totals = np.bincount(stratum, weights).clip(1e-300)[:, None]
    sums = (indicator(stratum, len(totals), weights) @ X).toarray()  # strata x features
    products, along = np.split((X.T @ (np.hstack([Y, observed.basis]) * weights[:, None])).T, [Y.shape[1]])
    squared = sp.csc_array((np.square(X.data, dtype="f8"), X.indices, X.indptr), X.shape)
    of_features = squared.T @ weights - np.sum(np.square(sums) / totals, axis=0) - np.square(along).sum(0)
    of_outcome = (weights @ np.square(Y)).clip(1e-300)[:, None]
    correlation = (products / np.sqrt(of_outcome * of_features.clip(1e-300)).clip(1e-300)).clip(-1, 1)

    below = above = np.sqrt(of_outcome / weights.sum())
    if target.family.is_probability:
        below = (target.observed.shares @ target.observed.values)[:, None]
        above = 1 - below
    slopes, means = products / of_outcome, sums.sum(0) / totals.sum()
    if not is_logged:
        difference = slopes * (above + below)
        return {"logfoldchanges": np.full(slopes.shape, np.nan), "difference": difference, "correlation": correlation}
    largest = np.maximum.reduceat(np.r_[X.data, 0], X.indptr[:-1])  # SciPy would sort the entries first.
    high, low = ((means + slopes * step).clip(LEAST * means + 1e-30, largest + 1e-30) for step in (above, -below))
    return {"logfoldchanges": np.log2(np.expm1(high) / np.expm1(low)), "correlation": correlation}
