"""The score test of a slope in weighted least squares, and the confidence interval from inverting it.

With the nuisance regressed out of a feature x and of the outcome y, the score is U = sum w x y and the information is I
= sum w x^2. The slope is U / I. With two arms, the effect is the first's slope minus the second's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, sub

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, indicator
from ..design.observed import Observed
from .estimate import Estimate
from .jackknife import Jackknife
from .sandwich import Sandwich
from .tails import skewed
from .variance import CROSS_FIT_INFLATION, ONE_SAMPLE, Clusters, Levels, SampleSpread, Variance, usual_ratio


@dataclass(frozen=True)
class Slope:
    """The slope in one arm. Arrays are columns x features, and missing where the nuisance explains all of x or y."""

    value: Array
    information: Array
    cumulants: Array  # 3 x ...: the slope's second to fourth cumulants if outcomes were permuted within strata
    by_clone: Array  # the sandwich variance over clones
    by_cluster: Sandwich | None  # the sandwich over subjects, or else over replicates
    by_sample: SampleSpread


@dataclass(frozen=True)
class FeatureKind:
    """The properties of the tested features that affect the variance of the test."""

    are_states: bool = False  # True for groups of cells, which all vary about equally from sample to sample.
    are_learned: bool = False  # True if cross-fitted on other clones' outcomes, as predictions and vertices are.
    # Estimated across many features: the typical excess between samples and the typical variance between replicates,
    # both as multiples of the variance over clones.
    usual: tuple[Array, Array] | None = None  # each is columns x 1


GIVEN, GROUPS, LEARNED = FeatureKind(), FeatureKind(are_states=True), FeatureKind(are_states=True, are_learned=True)


class ArmRegression:
    """The regression in one arm. It precomputes everything that does not depend on the feature."""

    def __init__(self, observed: Observed, cluster: Array | None, features: FeatureKind) -> None:
        self.observed, units, weights = observed, observed.units, observed.weights
        self.scores = weights[:, None] * observed.residuals  # clones x columns
        self.squares = np.sum(self.scores * observed.residuals, axis=0)[:, None]
        self.varies = self.squares > 1e-12 * (weights @ np.square(observed.values))[:, None]  # beyond rounding
        # This n / (n - p) corrects the residual variance for the fitted nuisance terms.
        self.freedom_correction = observed.is_known.sum() / max(observed.freedom, 1)

        # A clone's score has the variance phi w, with a dispersion phi in each stratum. Higher moments scale likewise.
        n_strata = units.stratum.max() + 1
        self.scales = [indicator(units.stratum, n_strata, weights ** (k / 2)).tocsr() for k in (2, 3, 4)]
        summing = indicator(units.stratum, n_strata, np.ones(len(weights)))
        self.moments = [
            (summing @ self.scores**k / scale.sum(1).clip(1e-300)[:, None]).T  # columns x strata
            for k, scale in zip((2, 3, 4), self.scales, strict=True)
        ]
        self.in_strata = (summing @ observed.is_known).clip(1)[:, None]
        self.cluster, self.jackknife = cluster, Jackknife.of(observed)
        self.least_excess: Array | float = 0  # lower bound on the excess between samples, per unit information
        if self.jackknife is not None and features.are_states:
            usual, summed = self.jackknife.over_states(observed)
            self.least_excess = summed if features.are_learned else usual

    def slope(self, X: Array) -> Slope:
        """Return the slopes on `X`: clones x features, scaled to [0, 1]. Sums over clones use the dtype of `X`."""

        def sums(of_clones: Array, power: Array) -> Array:
            return (of_clones.T.astype(X.dtype) @ power).astype("f8")

        weights, scores = self.observed.weights[:, None], self.scores
        x = self.observed.adjust(X)
        x2 = np.square(x)
        x3, x4 = x2 * x, np.square(x2)
        information = sums(weights, x2)
        is_free = information > 1e-9 * weights.sum()  # beyond rounding
        information = np.where(is_free & self.varies, information, np.nan)
        value = sums(scores, x) / information

        m2, m3, m4 = self.moments
        a2, a3, a4 = (scale.astype(X.dtype) @ power for scale, power in zip(self.scales, (x2, x3, x4), strict=True))
        cumulants = [
            self.freedom_correction * m2 @ a2 / information**2,
            self.freedom_correction**1.5 * m3 @ a3 / information**3,
            self.freedom_correction**2 * (m4 - 3 * m2**2) @ (a4 - 3 * np.square(a2) / self.in_strata) / information**4,
        ]
        # This is sum (x (score - value w x))^2, expanded so that each term is one matrix product.
        spread = sums(scores**2, x2) - 2 * value * sums(scores * weights, x3) + value**2 * sums(weights**2, x4)
        by_clone = self.freedom_correction * spread.clip(0) / information**2
        by_cluster, by_sample = self._by_cluster(x, x2, information), self._by_sample(x, value, information)
        return Slope(value, information, np.array(cumulants), by_clone, by_cluster, by_sample)

    def _by_sample(self, x: Array, value: Array, information: Array) -> SampleSpread:
        if self.jackknife is None:
            return ONE_SAMPLE
        spread = self.jackknife.spread(x, value).at_least(self.least_excess * information)
        return spread.times(1 / information**2)

    def _by_cluster(self, x: Array, x2: Array, information: Array) -> Sandwich | None:
        if (cluster := self.cluster) is None:
            return None
        observed, n_clusters = self.observed, cluster.max() + 1

        def totals(of_clones: Array, power: Array) -> Array:
            """Clusters x columns x features."""
            parts = [indicator(cluster, n_clusters, column.astype(x.dtype)) for column in of_clones.T]
            summed = sp.vstack(parts, format="csc") @ power
            return summed.reshape(len(parts), n_clusters, -1).swapaxes(0, 1).astype("f8")

        weights = observed.weights[:, None]
        own, of_nuisance = totals(weights, x2), np.zeros(1)
        if observed.subjects is not None:  # A subject also has leverage through its stratum's mean and the covariates.
            moved = totals(np.column_stack([weights, observed.stratum_shares, weights * observed.basis]), x)
            of_nuisance = moved[:, :1] * moved[:, 1:2] + np.square(moved[:, 2:]).sum(1, keepdims=True)
        return Sandwich.of(totals(self.scores, x) / information, own / information, of_nuisance / own.clip(1e-300))


class ScoreTest:
    """The score test of the slope in one arm, or of the difference between the slopes in two."""

    def __init__(self, arms: Sequence[Observed], features: FeatureKind = GIVEN) -> None:
        self.features, self.inflation = features, CROSS_FIT_INFLATION if features.are_learned else 1
        found = [Clusters.of(arm.units, arm.is_known, pooled=features.usual is not None) for arm in arms]
        self.clusters = min(found, key=lambda each: each.n_replicates)
        self.arms = [ArmRegression(arm, self.clusters.of_clones, features) for arm in arms]

    def __call__(self, X: Array) -> Estimate:
        """Return columns x features. The result is the more conservative of the model-based and the robust one."""
        permuted, found = self._levels(X)
        if self.features.usual is not None:
            samples, replicates = (each * found.clones.value for each in self.features.usual)
            # Genes are strongly correlated, so pooling them adds no degrees of freedom.
            usual = Variance(replicates, found.replicates.freedom).beyond(found.clones.value)
            found = replace(found, samples=found.samples.at_least(samples), usual=usual)
        robust = found.estimate(permuted.effect, self.inflation)
        return Estimate.spanning([permuted, robust]).withheld(np.isnan(robust.z))

    @classmethod
    def pooled(cls, arms: Sequence[Observed], X: Array) -> FeatureKind:
        """Estimate the typical variance ratios of a large set of features from its subset `X`."""
        none = np.zeros((1, 1))
        test = cls(arms, FeatureKind(usual=(none, none)))
        if all(arm.cluster is None and arm.jackknife is None for arm in test.arms):
            return GIVEN
        found = test._levels(X)[1]
        shown = found.samples.total.value - found.samples.noise, found.replicates.value
        samples, replicates = (usual_ratio(each / found.clones.value) for each in shown)
        return FeatureKind(usual=(samples, replicates))

    def _levels(self, X: Array) -> tuple[Estimate, Levels]:
        slopes = [arm.slope(X) for arm in self.arms]
        permuted, variance = self._permuted(slopes, reduce(sub, (each.value for each in slopes)))
        by_clone = Variance(np.maximum(variance, sum(each.by_clone for each in slopes)))
        sandwiches = [each.by_cluster for each in slopes if each.by_cluster]
        by_cluster = reduce(sub, sandwiches).spread if sandwiches else None
        by_sample = reduce(add, (each.by_sample for each in slopes))
        return permuted, self.clusters.levels(by_clone, by_cluster, by_sample)

    def _permuted(self, slopes: list[Slope], effect: Array) -> tuple[Estimate, Array]:
        """Return the model-based estimate with skew-corrected tails, and the model-based variance at the estimate.

        For a null slope at distance d from the estimate, the residual sum of squares is R + I d^2, where R is its
        minimum. The variance under that null is proportional to it.
        """
        variance, third, fourth = slopes[0].cumulants
        if len(slopes) == 2:
            variance, third, fourth = slopes[0].cumulants + slopes[1].cumulants * np.array([1, -1, 1])[:, None, None]
        variance = variance.clip(1e-100)
        skewness, kurtosis = third / variance**1.5, fourth / variance**2
        information = 1 / sum(1 / each.information for each in slopes)
        squares = sum(arm.squares for arm in self.arms)
        explained = sum(np.square(each.value) * each.information for each in slopes)
        left = np.maximum(squares - explained, 1e-12 * squares)
        per_square = self.inflation * variance / squares

        def reach(quantile: Array) -> Array:
            """Return the distance d at which the test statistic equals `quantile`, or infinity if it never does."""
            room = 1 / (quantile**2 * per_square) - information
            return np.where(room <= 0, np.inf, np.sqrt(left / room.clip(1e-300)))

        z, above, below = skewed(effect / np.sqrt(per_square * (left + information * effect**2)), skewness, kurtosis)
        estimate = Estimate(effect, effect - reach(above), effect + reach(below), z)
        return estimate, variance * left / squares
