"""The four kinds of outcome. All that differs between them is here: the link, the variance and the scales."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..compute.arrays import Array
from ..design.estimate import Estimate
from ..design.observed import Observed
from . import glm
from .links import Curve, Shares, fit_counts, fit_probability, fit_shares, tamed
from .rare import Link, with_steps

if TYPE_CHECKING:
    from .target import Target

LOG_LIMIT = 9.0  # An arm without survivors in some stratum would run off to infinity.
LARGE_EFFECT = 3  # on the log scale: the spread of a prior that only keeps an effect finite
MAX_LOG_HAZARD = 1.6  # a survival of 99.3%
GIANT_FOLD = 4  # times the third largest clone, which is the most that one counts for in a mean
GAUGE_SEES = 0.97  # of the other arm's clones. An arm that misses more has too few cells of each to tell its size.
THINNED_TO = 0.5  # of the clones. With more left, the gauge's own noise could show as a difference between states.


class Family:
    """The mean of a number over a clone's descendants. The other families say how they differ from it."""

    is_categorical = False  # It has a column for each fate.
    is_probability = False
    of_clones = False  # It tells of clones that vanished too, and arms are compared on a log scale.
    saturates = False
    metrics: tuple[str, ...] = ("r",)  # that score a prediction, beside R²
    sides: tuple[str, ...] = ()  # what some clones must have done for a test: above 0, and below 1

    def working(self, values: Array) -> Array:
        """On the scale where it is regressed, tested and scored."""
        return values

    def scored(self, index: Array, link: Link) -> Array:
        """A prediction on the working scale."""
        return link(index)

    @property
    def of_working(self) -> "Family":
        return self

    def bounded(self, values: Array) -> Array:
        """Within the range in which predictions are scored."""
        return values

    def exhaustive(self, values: Array) -> Array:
        """Probabilities with the further columns that make them sum to 1."""
        return values

    def link(self, target: "Target", left_out: Array, fitted: Array, resamples: Array) -> Link:
        """From cells' indices without the nuisance: `left_out` without their clone, and `fitted` with it."""
        return Curve.between(target.observed.values.min(), target.observed.values.max())

    def averaged(self, observed: Observed) -> Array:
        """The values of which a group's mean is taken."""
        return observed.values

    def interval(self, mean: Estimate) -> tuple[Array, Array]:
        margin = mean.quantile * np.sqrt(mean.variance)
        return mean.value - margin, mean.value + margin

    def compared(self, mean: Estimate) -> tuple[Array, Array, Array]:
        """The mean on the scale where arms are compared, that scale's slope, and the mean's variance."""
        return mean.value, np.ones_like(mean.value), mean.variance

    def largest_difference(self, values: Array) -> float:
        return LOG_LIMIT if self.of_clones else float(np.ptp(values))

    def regress(self, observed: Observed, arm: Array, index: Array | None = None) -> glm.Regression:
        """On the nuisance, on the scale where arms are compared. Each row lies in the `arm` 0 or 1."""
        return glm.Regression(observed.values - observed.residuals, observed.residuals, observed.weights)

    def difference(self, first: Array, second: Array, weights: Array) -> Array:
        """Between the same clones' residuals in two arms."""
        return first - second

    def linearised(self, observed: Observed, feature: Array | None) -> Observed:
        """On that scale, for least squares. The slope on the `feature` is then right however large it is."""
        if not self.of_clones or not observed.is_known.any():
            return observed
        index = np.zeros(len(observed.weights)) if feature is None else LARGE_EFFECT * feature
        found = self.regress(observed, np.zeros(len(index), int), index)
        return Observed(found.residuals + found.slope * index[:, None], found.weights, observed.units)

    @property
    def of_effects(self) -> "Family":
        """The family on whose scale groups are compared within one arm."""
        return self


def _share_link(
    fit: Callable[[Array, Observed, Array], Curve | Shares],
    observed: Observed,
    left_out: Array,
    fitted: Array,
    resamples: Array,
) -> Link:
    """It gives the mean over the strata, which lies far above a mean stratum's where some strata lack the outcome."""
    units, nuisance = observed.units, observed.values - observed.residuals

    def index_with(nuisance: Array) -> Array:
        """Columns x cells."""
        return (nuisance[units.clone] + left_out).T.astype("f4")

    def shifts_beyond(predicted: Array) -> Array:
        """What each clone's stratum adds to all its states. `predicted` is cells x columns."""
        errors = observed.values - units.clone_means(predicted)
        return observed.stratum_means(errors) - observed.shares @ errors

    def calibrated(index: Array, shifts: Array) -> Link:
        plain = fit(index, replace(observed, values=observed.values - shifts), resamples)
        return with_steps(plain, index, observed, shifts, resamples)

    within = calibrated(index_with(nuisance), np.zeros_like(observed.values))
    if not units.stratum.any():
        return within
    index = index_with(nuisance - shifts_beyond(fitted))
    # The index is shrunken, so beyond it a stratum's mix of states would pass for a shift. The link has undone that.
    return calibrated(index, shifts_beyond(within(index).T))


class Fates(Family):
    is_categorical = is_probability = True
    metrics: tuple[str, ...] = ("accuracy",)
    sides: tuple[str, ...] = ("made this fate", "made another")

    def link(self, target: "Target", left_out: Array, fitted: Array, resamples: Array) -> Link:
        return _share_link(fit_shares, target.observed, left_out, fitted, resamples)

    def interval(self, mean: Estimate) -> tuple[Array, Array]:
        """Wilson's, for the number of yes-or-no trials that would be as precise. Clones that agree are one each."""
        p, variance, q = mean.value, mean.variance, mean.quantile
        n = np.where(variance > 1e-12, p * (1 - p) / variance.clip(1e-12), mean.n_clones)
        middle = (p + q**2 / (2 * n)) / (1 + q**2 / n)
        margin = q * np.sqrt((p * (1 - p)).clip(0) / n + (q / (2 * n)) ** 2) / (1 + q**2 / n)
        return np.minimum(middle - margin, p).clip(0), np.maximum(middle + margin, p).clip(max=1)

    def compared(self, mean: Estimate) -> tuple[Array, Array, Array]:
        return mean.value, np.ones_like(mean.value), np.maximum(mean.variance, _half_a_clone(mean) ** 2)


def _half_a_clone(mean: Estimate) -> float:
    """It keeps a logarithm finite, and a variance above zero, where no clone or every clone did a thing."""
    return max(0.5 / mean.n_clones, 1e-300)


class Survival(Fates):
    """Its complementary log-log does not saturate, and a deeper sample only shifts that."""

    is_categorical = False
    of_clones = saturates = True
    metrics = ("r", "auroc")
    sides = ("survived", "vanished")

    @property
    def of_effects(self) -> Family:
        return NUMBERS

    def bounded(self, values: Array) -> Array:
        return values.clip(0, 1)

    def exhaustive(self, values: Array) -> Array:
        return np.hstack([values, 1 - values])

    def link(self, target: "Target", left_out: Array, fitted: Array, resamples: Array) -> Link:
        return _share_link(fit_probability, target.observed, left_out, fitted, resamples)

    def compared(self, mean: Estimate) -> tuple[Array, Array, Array]:
        half = _half_a_clone(mean)
        p = mean.value.clip(half, 1 - half).clip(1e-9, 1 - 1e-9)
        hazard = -np.log1p(-p)
        return np.log(hazard), 1 / (hazard * (1 - p)), np.maximum(mean.variance, 2 * half * p * (1 - p))

    def regress(self, observed: Observed, arm: Array, index: Array | None = None) -> glm.Regression:
        def linearise(linear: Array) -> tuple[Array, Array]:
            rate = np.exp(linear)
            survival, slope = -np.expm1(-rate), rate * np.exp(-rate)
            # The likelihood would weigh by slope * rate / survival, and let a large vanished clone outweigh many.
            return (observed.values[:, 0] - survival) / slope, slope

        return glm.fit(observed, linearise, (-LOG_LIMIT, MAX_LOG_HAZARD), index)


class Growth(Family):
    """Counts have a long tail, which the logarithm tames."""

    of_clones = True
    sides = ("survived",)

    def working(self, values: Array) -> Array:
        return np.log1p(values)

    def scored(self, index: Array, link: Link) -> Array:
        return index

    @property
    def of_working(self) -> Family:
        return NUMBERS

    def link(self, target: "Target", left_out: Array, fitted: Array, resamples: Array) -> Link:
        # `left_out` lacks the part of the state that goes with the nuisance, as where replicates differ in mix.
        working, units = target.working, target.units
        means = units.clone_means(fitted)
        index = working.shares @ working.values + left_out + (means - working.adjust(means))[units.clone]
        return fit_counts(index[:, 0], target.observed, target.n_parents, target.factor)

    def averaged(self, observed: Observed) -> Array:
        return observed.values.clip(max=GIANT_FOLD * tamed(observed).max())

    def interval(self, mean: Estimate) -> tuple[Array, Array]:
        """Even on the log scale."""
        factor = np.exp(mean.quantile * np.sqrt(mean.variance) / mean.value.clip(1e-300))
        return mean.value / factor, np.maximum(mean.value * factor, mean.quantile**2 / mean.n_clones)

    def compared(self, mean: Estimate) -> tuple[Array, Array, Array]:
        half = _half_a_clone(mean)
        count = np.maximum(mean.value, half)
        return np.log(count), 1 / count, np.maximum(mean.variance, 2 * half * count)

    def regress(self, observed: Observed, arm: Array, index: Array | None = None) -> glm.Regression:
        """The variance is b rate + rate^2, with a b for each arm: a drug leaves few clones, each with many cells."""
        counts, weights = tamed(observed), observed.weights

        def linearise(linear: Array) -> tuple[Array, Array]:
            rate = np.exp(linear)
            excess = np.bincount(arm, weights * (np.square(counts - rate) - np.square(rate)))
            burst = (excess / np.bincount(arm, weights * rate).clip(1e-300)).clip(1)
            return counts / rate - 1, rate / (burst[arm] + rate)

        limits = (-LOG_LIMIT, LOG_LIMIT + np.log(counts.max(initial=1)))  # Bulk counts may be of any size.
        return glm.fit(replace(observed, values=counts[:, None]), linearise, limits, index)

    def difference(self, first: Array, second: Array, weights: Array) -> Array:
        """Where a drug leaves few clones and the control holds them all, the control is a gauge of their sizes.

        Large clones are then damped, so that a few large survivors do not drown the rest. The result stays linear in
        the drug's amounts: a share of both arms would favour the states with more cells to survive.
        """
        for gauge, other in ((first + 1, second + 1), (second + 1, first + 1)):  # in multiples of what is expected
            in_gauge, in_other = gauge[:, 0] > 0, other[:, 0] > 0
            sees_all = weights @ (in_gauge & in_other) > GAUGE_SEES * (weights @ in_other)
            if sees_all and weights @ in_other < THINNED_TO * (weights @ in_gauge):
                damped = (first - second) / (1 + gauge)
                ordered = np.sort(damped[weights > 0, 0])  # A jackpot in a small clone would still stand out.
                damped = damped.clip(ordered[:3][-1], ordered[-3:][0])
                return (damped - weights @ damped / weights.sum()) * weights.sum() / (weights @ (gauge / (1 + gauge)))
        return first - second


NUMBERS, FATES, SURVIVAL, GROWTH = Family(), Fates(), Survival(), Growth()
