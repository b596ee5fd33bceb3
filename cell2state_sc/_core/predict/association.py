"""Do clones' early features go with their outcome? A permutation test by clone, from its moments."""

from dataclasses import dataclass
from math import comb

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaincc, ndtr

from ..compute.arrays import Array, indicator
from ..design.observed import Observed

MIN_WITNESSES = 5  # clones with a fate, or in a group. With fewer, one clone decides.


@dataclass(frozen=True)
class Association:
    """Outcomes x features, but for the features' means."""

    scores: Array  # the statistic in standard deviations of its null
    permuted: Array  # the same by permutation alone, which differs where the sandwich is wider
    skewness: Array  # of the permutation's null
    kurtosis: Array  # its excess
    slopes: Array  # of the feature on the outcome
    correlations: Array
    means: Array

    def pvalues(self, inflation: float = 1) -> Array:
        """Two-sided, from a gamma tail (Pearson's type III). `inflation` multiplies the null's variance.

        Sparse genes times rare fates have a long tail on one side. The short side gets a normal tail, and kurtosis
        beyond a gamma's own lengthens both.
        """
        z, permuted = (np.abs(scores) / np.sqrt(inflation) for scores in (self.scores, self.permuted))
        toward = (self.skewness * np.sign(self.scores)).clip(0)
        unexplained = (self.kurtosis / 1.5 - np.square(self.skewness)).clip(0)
        shape = 4 / (np.square(toward) + unexplained).clip(1e-6)
        tail = np.maximum(gammaincc(shape, shape + permuted * np.sqrt(shape)), ndtr(-z))
        return np.minimum(2 * tail, 1)


def _powers(X: sp.csr_array, groups: Array, worth: Array, centers: Array, highest: int) -> list[Array]:
    """Groups x features: the sums of (worth * (x - center)) ** k for k from 2 to `highest`. Zeros stay implicit."""
    n_groups, orders = len(centers), range(2, highest + 1)
    summing = sp.vstack([indicator(groups, n_groups, worth**k) for k in orders], format="csr")
    raw, power = [summing.sum(1)[:, None]], X.copy()
    for _ in range(highest):
        raw.append((summing @ power).toarray())
        power.data *= X.data
    sums = [np.zeros(centers.shape) for _ in orders]
    for i, k in enumerate(orders):
        for j in range(k + 1):
            sums[i] += comb(k, j) * raw[j][i * n_groups : (i + 1) * n_groups] * (-centers) ** (k - j)
    return sums


def associate(X: sp.csr_array, observed: Observed, information: Array | None = None) -> Association:
    """`X` is clones x features, and all clones have weight.

    The statistic is T = sum_c w_c x_c y_c, with the nuisance taken out of both. Split w into the early cells' worth,
    which stays with x, and the rest, which moves with y, so that T = sum_c a_c b_c. When b is permuted within groups
    of n clones, the k-th cumulant of T is about the sum over groups of n times those of a and of b.

    A comparison of arms is noisier in some states than in others even where the arms do not differ. So the root of
    each clone's `information` stays with x too, and the variance is at least the sandwich, sum_c (w_c x_c y_c)^2.
    """
    X, weights, Y = X.astype("f8"), observed.weights, observed.residuals
    stratum = observed.units.stratum
    totals = np.bincount(stratum, weights)[:, None]
    centers = (indicator(stratum, len(totals), weights).tocsr() @ X).toarray() / totals  # strata x features
    products, along = np.split((X.T @ (np.hstack([Y, observed.basis]) * weights[:, None])).T, [Y.shape[1]])
    squares = X.power(2).T @ weights
    centred = squares - np.sum(totals * np.square(centers), axis=0)
    residual = centred - np.square(along).sum(0)
    varies = residual > 1e-9 * squares

    groups = observed.units.size_classes()
    worth = observed.units.worth * (1 if information is None else np.sqrt(information))
    n = np.bincount(groups)[:, None]
    a2, a3, a4 = _powers(X, groups, worth, centers[stratum[np.unique(groups, return_index=True)[1]]], 4)
    b = Y * (weights / worth)[:, None]
    b2, b3, b4 = (indicator(groups, len(n), np.ones(len(b))) @ b**k / n for k in (2, 3, 4))

    lost = len(weights) / max(observed.freedom, 1)
    spread = (b2.T @ a2).clip(1e-300)
    sandwich = 0 if information is None else [_powers(X, stratum, weights * y, centers, 2)[0].sum(0) for y in Y.T]
    scale = lost * np.where(varies, residual / centred.clip(1e-300), 1)
    outcome_squares = (weights @ np.square(Y))[:, None]
    testable = varies & (outcome_squares > 1e-12 * (weights @ np.square(observed.values))[:, None])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return Association(
            scores=np.where(testable, products / np.sqrt(scale * np.maximum(spread, sandwich)), np.nan),
            permuted=np.where(testable, products / np.sqrt(scale * spread), np.nan),
            skewness=np.where(testable, lost**1.5 * b3.T @ a3 / spread**1.5, 0),
            kurtosis=np.where(testable, (b4 - 3 * b2**2).T @ (a4 - 3 * a2**2 / n) / spread**2, 0),
            slopes=np.where(testable, products / outcome_squares, np.nan),
            correlations=np.where(testable, products / np.sqrt(outcome_squares * residual), np.nan),
            means=np.sum(totals * centers, axis=0) / totals.sum(),
        )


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
