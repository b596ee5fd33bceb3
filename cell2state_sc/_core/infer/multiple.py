"""The false discovery rate over many tests."""

import numpy as np

from ..compute.arrays import Array


def adjusted(pvalues: Array, n_tests: int | None = None) -> Array:
    """Benjamini-Hochberg. Missing values stay missing. Of `n_tests`, those not given count as 1."""
    from scipy.stats import false_discovery_control

    known, result = ~np.isnan(pvalues), np.full(len(pvalues), np.nan)
    absent = np.ones(n_tests - known.sum() if n_tests else 0)
    result[known] = false_discovery_control(np.r_[pvalues[known], absent])[: known.sum()]
    return result


def adjusted_by_side(pvalues: Array, is_higher: Array) -> Array:
    """Each direction alone. Otherwise the other groups' genes, all lower here, would let false higher ones in."""
    higher, lower = (adjusted(np.where(side | np.isnan(pvalues), pvalues, 1)) for side in (is_higher, ~is_higher))
    return np.minimum(higher, lower)
