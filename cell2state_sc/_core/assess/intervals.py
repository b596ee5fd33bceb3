"""What the clones of each group became, with 95% intervals. A clone is split among its cells' groups."""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..design.estimate import Estimate
from ..predict.family import Family
from ..predict.target import Target
from .slopes import ONE_SUBJECT_FREEDOM


def difference(first: Estimate, second: Estimate, family: Family) -> tuple[Array, Array, Array]:
    """One arm against another: the estimate, low and high, by the delta method."""
    (value1, slope1, variance1), (value0, slope0, variance0) = family.compared(first), family.compared(second)
    variance = slope1**2 * variance1 + slope0**2 * variance0 - 2 * slope1 * slope0 * first.covariance(second)
    margin = max(first.quantile, second.quantile) * np.sqrt(variance.clip(0))
    change = value1 - value0
    return change, change - margin, change + margin


def group_intervals(target: Target, shares: sp.csr_array) -> Array:
    """(Mean, low, high) x groups x columns, from the share of each clone in each group."""
    family, by_group = target.arms[0].family, shares.tocsc()
    counts = [target.factor * (target.observed.is_known & arm.observed.is_known) for arm in target.arms]
    values = [family.averaged(arm.observed) for arm in target.arms]
    found = np.full((3, shares.shape[1], target.observed.values.shape[1]), np.nan)
    for group in range(shares.shape[1]):
        own = slice(*by_group.indptr[group : group + 2])
        clones, parts = by_group.indices[own], by_group.data[own]
        weights = [parts * each[clones] for each in counts]
        if not all(each.any() for each in weights):
            continue
        first, *others = (
            target.units.mean(of_arm[clones].astype("f8"), each, clones)
            for of_arm, each in zip(values, weights, strict=True)
        )
        found[:, group] = difference(first, others[0], family) if others else (first.value, *family.interval(first))
        if target.units.by_subject and min(each.n_units for each in (first, *others)) < 1 + ONE_SUBJECT_FREEDOM:
            found[1:, group] = np.nan  # One subject does not show how subjects differ.
    return found
