"""The false discovery rate over many tests."""

import numpy as np

from ..compute.arrays import Array


def adjusted(pvalues: Array, n_tests: int | None = None) -> Array:
    """Return Benjamini-Hochberg adjusted p-values, missing where the p-value is.

    If `n_tests` exceeds the number of p-values, the other tests count as p = 1.
    """
    from scipy.stats import false_discovery_control

    known, result = ~np.isnan(pvalues), np.full(len(pvalues), np.nan)
    absent = np.ones(n_tests - known.sum() if n_tests else 0)
    result[known] = false_discovery_control(np.r_[pvalues[known], absent])[: known.sum()]
    return result


def adjusted_by_side(pvalues: Array, is_higher: Array) -> Array:
    """Control the false discovery rate separately for higher and for lower features.

    Other groups' markers are all lower in this group. Adjusted together, these many true discoveries would loosen the
    threshold for the higher features.
    """
    higher, lower = (adjusted(np.where(side | np.isnan(pvalues), pvalues, 1)) for side in (is_higher, ~is_higher))
    return np.minimum(higher, lower)
