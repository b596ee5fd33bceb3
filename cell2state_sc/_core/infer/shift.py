"""The overall difference between two arms in a fate or a number, regardless of early state."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.observed import Observed
from .estimate import Estimate
from .jackknife import of_mean
from .means import Mean
from .model import Model
from .score import ScoreTest
from .variance import Clusters


def shift(model: Model, replicate: Array) -> Estimate:
    """Return the effect of the arm as columns x 1. It is stratified by replicate if the replicates hold both arms."""
    if len(model.arms) == 1:
        return mean_difference(model.arms[0])
    first, second = model.arms
    is_crossed = np.isin(replicate[first.is_known], replicate[second.is_known]).mean() > 0.5
    stratum = pd.factorize(replicate * is_crossed)[0]
    # The covariates are regressed out within each arm, so that they cannot absorb the difference between arms.
    values = [arm.residuals + arm.stratum_means(arm.values) for arm in model.arms]
    units = replace(first.units, stratum=stratum, covariates=first.units.covariates[:, :0])
    left_out = first.left_out and second.left_out and first.left_out.where(first.is_known, second.left_out)
    both = Observed(
        np.where(first.is_known[:, None], *values), first.weights + second.weights, units, left_out=left_out
    )
    return ScoreTest([both])(first.is_known[:, None] * 1.0)


def mean_difference(observed: Observed) -> Estimate:
    """Return the weighted mean of paired differences, where the same clones were observed in both arms."""
    units, weights, everyone = observed.units, observed.weights, np.arange(observed.units.n_clones)
    mean, clusters, spread = Mean.of(observed.values, weights, everyone), Clusters.of(units, observed.is_known), None
    if clusters.of_clones is not None:
        spread = Mean.of(observed.values, weights, clusters.of_clones).sandwich.spread
    found = clusters.levels(mean.sandwich.spread, spread, of_mean(observed, everyone, weights)).estimate(mean.value)
    return Estimate(*found.stacked[..., None])
