"""The change in a fate or a number that all cells share between two arms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.observed import Observed
from .estimate import Estimate
from .means import Mean
from .model import Model
from .sandwich import has_replicates
from .score import ScoreTest


def shift(model: Model, replicate: Array) -> Estimate:
    """Columns x 1. The arm is the feature, within the clones' replicates if those hold both arms."""
    if len(model.arms) == 1:
        return mean_difference(model.arms[0])
    first, second = model.arms
    is_crossed = np.isin(replicate[first.is_known], replicate[second.is_known]).mean() > 0.5
    stratum = pd.factorize(replicate * is_crossed)[0]
    # Each arm has its own effects of the covariates, which must not take up the arm's own.
    values = [arm.residuals + arm.stratum_means(arm.values) for arm in model.arms]
    units = replace(first.units, stratum=stratum, covariates=first.units.covariates[:, :0])
    both = Observed(np.where(first.is_known[:, None], *values), first.weights + second.weights, units)
    return ScoreTest([both])(first.is_known[:, None] * 1.0)


def mean_difference(observed: Observed) -> Estimate:
    """Of the same clones in two arms. Subjects that agree by chance are no surer than their clones."""
    units, weights = observed.units, observed.weights
    by_clone = Mean.of(observed.values, weights, np.arange(units.n_clones))
    variance, freedom = by_clone.sandwich.variance, by_clone.sandwich.freedom
    readings = [Estimate.student(by_clone.value, variance, freedom)]
    if units.by_subject:
        sandwich = Mean.of(observed.values, weights, units.unit).sandwich
        readings.append(Estimate.student(by_clone.value, sandwich.variance, sandwich.freedom))
    elif has_replicates(units, weights):
        sandwich = Mean.of(observed.values, weights, units.stratum).sandwich
        readings.append(Estimate.student(by_clone.value, *sandwich.beyond(variance)))
    return Estimate(*Estimate.spanning(readings).withheld(np.isnan(readings[-1].z)).stacked[..., None])
