"""The kinds of outcome, as a prediction takes them: the scale that it learns on, and its link back."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from ..compute.arrays import Array
from ..design.observed import Observed
from ..infer.means import Scale
from .links import Curve, Shares, fit_counts, fit_probability, fit_shares
from .rare import Link, with_steps

LOG_RATIOS = np.linspace(-4.5, 4.5, 91)  # A share nearer to 0 or 1 than these is noise.


@dataclass(frozen=True)
class Calibration:
    """What a link is fitted to. The indices are cells x columns, without the nuisance."""

    observed: Observed
    n_parents: Array  # among how many each clone's count is divided
    factor: Array  # for how many clones each stands
    left_out: Array  # each cell's index without its clone
    fitted: Array  # and with it
    resamples: Array


class Family:
    """The mean of a number over a clone's descendants. The other families say how they differ from it."""

    scale: Scale = "number"
    is_categorical = False  # It has a column for each fate.
    is_probability = False
    of_clones = False  # It tells of clones that vanished too, and arms are compared on a log scale.
    metrics: tuple[str, ...] = ("r",)  # that score a prediction, beside R²
    sides: tuple[str, ...] = ()  # what some clones must have done for a test: above 0, and below 1

    def working(self, values: Array) -> Array:
        """On the scale where it is learned and scored."""
        return values

    def scored(self, index: Array, link: Link) -> Array:
        """A prediction on the working scale."""
        return link(index)

    def unlinked(self, predicted: Array, observed: Observed) -> Array:
        """The same, from finished predictions."""
        return self.working(predicted)

    @property
    def of_working(self) -> "Family":
        return self

    def bounded(self, values: Array) -> Array:
        """Within the range in which predictions are scored."""
        return values

    def exhaustive(self, values: Array) -> Array:
        """Probabilities with the further columns that make them sum to 1."""
        return values

    def link(self, data: Calibration) -> Link:
        return Curve.between(data.observed.values.min(), data.observed.values.max())


def _share_link(fit: Callable[[Array, Observed, Array], Curve | Shares], data: Calibration) -> Link:
    """It gives the mean over the strata, which lies far above a mean stratum's where some strata lack the outcome."""
    observed = data.observed
    units, nuisance = observed.units, observed.values - observed.residuals

    def index_with(nuisance: Array) -> Array:
        """Columns x cells."""
        return (nuisance[units.clone] + data.left_out).T.astype("f4")

    def shifts_beyond(predicted: Array) -> Array:
        """What each clone's stratum adds to all its states. `predicted` is cells x columns."""
        errors = observed.values - units.clone_means(predicted)
        return observed.stratum_means(errors) - observed.shares @ errors

    def calibrated(index: Array, shifts: Array) -> Link:
        plain = fit(index, replace(observed, values=observed.values - shifts), data.resamples)
        return with_steps(plain, index, observed, shifts, data.resamples)

    within = calibrated(index_with(nuisance), np.zeros_like(observed.values))
    if not units.stratum.any():
        return within
    index = index_with(nuisance - shifts_beyond(data.fitted))
    # The index is shrunken, so beyond it a stratum's mix of states would pass for a shift. The link has undone that.
    return calibrated(index, shifts_beyond(within(index).T))


class Fates(Family):
    scale: Scale = "share"
    is_categorical = is_probability = True
    metrics: tuple[str, ...] = ("accuracy",)
    sides: tuple[str, ...] = ("made this fate", "made another")

    def link(self, data: Calibration) -> Link:
        return _share_link(fit_shares, data)


class Survival(Fates):
    is_categorical = False
    of_clones = True
    metrics = ("r", "auroc")
    sides = ("survived", "vanished")

    def bounded(self, values: Array) -> Array:
        return values.clip(0, 1)

    def exhaustive(self, values: Array) -> Array:
        return np.hstack([values, 1 - values])

    def link(self, data: Calibration) -> Link:
        return _share_link(fit_probability, data)


class _OnOwnScale(Family):
    """It is learned and scored on another scale than that of its predictions."""

    def scored(self, index: Array, link: Link) -> Array:
        return index

    @property
    def of_working(self) -> Family:
        return NUMBERS


class Growth(_OnOwnScale):
    """Counts have a long tail, which the logarithm tames."""

    scale = "count"
    of_clones = True
    sides = ("survived",)

    def working(self, values: Array) -> Array:
        return np.log1p(values)

    def link(self, data: Calibration) -> Link:
        # `left_out` lacks the part of the state that goes with the nuisance, as where replicates differ in mix.
        working, units = replace(data.observed, values=self.working(data.observed.values)), data.observed.units
        means = units.clone_means(data.fitted)
        index = working.shares @ working.values + data.left_out + (means - working.adjust(means))[units.clone]
        return fit_counts(index[:, 0], data.observed, data.n_parents, data.factor)


@dataclass(frozen=True)
class LogRatio(_OnOwnScale):
    """Of the same clones' amounts in two arms. It is learned as the first arm's share of both."""

    level: float  # the log ratio of all cells

    def unlinked(self, predicted: Array, observed: Observed) -> Array:
        relative = predicted - np.log(np.exp(predicted).mean())  # Another experiment has other depths.
        return expit(relative + logit(observed.shares @ observed.values))

    def link(self, data: Calibration) -> Link:
        return Curve(expit(LOG_RATIOS), LOG_RATIOS + self.level - logit(data.observed.shares @ data.observed.values))


@dataclass(frozen=True)
class Change(Family):
    """Any other difference between two arms."""

    limit: float

    def link(self, data: Calibration) -> Link:
        return Curve.between(-self.limit, self.limit)


NUMBERS, FATES, SURVIVAL, GROWTH = Family(), Fates(), Survival(), Growth()
