"""A link of its own for each rare fate, or for rare survivors.

Least squares finds the direction in which a rare state lies, but spreads its outcome over the many other clones. A step
along that direction gives it back.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import MIN_CLONES
from .bagging import shares_of_wins
from .links import RARE_MEAN, Curve, Shares

STEPS = np.array([1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 8, 12])  # in standard deviations of the index
STEP_WIDTH = 0.25  # likewise. The mean over resamples makes a step wider where its place is in doubt.
STEP_KNOTS = np.arange(0, STEPS[-1] + 2, STEP_WIDTH)
LEAST_SPREAD = 0.5  # of the mean share. A rare state spreads an index more, and rounding must not pass for a step.
PREFERRED = 0.9  # of the resamples. The step's two levels are fitted, so it wins a bare majority by chance.


@dataclass(frozen=True)
class Stepped:
    """The `plain` link, with a curve in its place for some columns. The other fates share what those leave."""

    plain: Curve | Shares
    columns: Array
    knots: Array  # columns x knots, as are the next two
    values: Array
    spreads: Array  # the standard errors of the values
    only_clips = False

    def along(self, index: Array, heights: Array) -> Array:
        """A row for each of its columns."""
        return np.array([np.interp(*each) for each in zip(index[self.columns], self.knots, heights, strict=True)])

    def __call__(self, index: Array) -> Array:
        own = self.along(index, self.values)
        if len(index) == 1:
            return own
        own /= own.sum(0).clip(1)
        shares = self.plain(index)
        shares[self.columns] = 0
        shares *= (1 - own.sum(0)).clip(0) / shares.sum(0)
        shares[self.columns] = own
        return shares


Link = Curve | Shares | Stepped


def rare_columns(observed: Observed) -> Array:
    """A mask of the shares that are small beside the others, and yet seen in enough clones to be fitted alone."""
    parts = observed.shares[:, None] * observed.values
    means = parts.sum(0)
    return (means < min(RARE_MEAN, 0.5 / len(means))) & (np.square(means) > MIN_CLONES * np.square(parts).sum(0))


@dataclass(frozen=True)
class Steps:
    """The clones' shares as `low` + `height` * a smooth step in an index. The tables are resamples x steps."""

    center: float
    scale: float
    low: Array
    height: Array
    losses: Array

    @classmethod
    def fit(cls, index: Array, shares: Array, observed: Observed, draws: Array, shifts: Array | float = 0) -> "Steps":
        """Each row of `draws` sums to 1 over the clones."""
        weights, means = observed.cell_weights, observed.units.clone_means
        center = np.average(index, weights=weights)
        spread = np.sqrt(np.average(np.square(index - center), weights=weights))
        scale = max(spread, LEAST_SPREAD * (observed.shares @ shares))
        rise = expit((((index[:, None] - center) / scale - STEPS) / STEP_WIDTH).clip(-20, 20))  # cells x steps
        least = (draws @ shares)[:, None] * 0.5 / np.count_nonzero(shares)  # as if half a clone had it below the step
        rises, shares = means(rise), (shares - shifts)[:, None].astype("f8")

        x, y = draws @ rises, draws @ shares
        variance = draws @ means(np.square(rise)) - np.square(x)
        covariance = draws @ (rises * shares) - x * y
        height = (covariance / variance.clip(1e-30)).clip(0, 1 - y)
        losses = draws @ np.square(shares) - np.square(y) - height * (2 * covariance - height * variance)
        return cls(center, scale, np.maximum(y - height * x, least), height, losses)

    def curve(self) -> list[Array]:
        """Knots, and the mean and the spread over the resamples' best steps."""
        best = self.losses.argmin(1)[:, None]
        low, height = (np.take_along_axis(each, best, 1) for each in (self.low, self.height))
        curves = (low + height * expit((STEP_KNOTS - STEPS[best]) / STEP_WIDTH)).clip(max=1)  # resamples x knots
        return [self.center + self.scale * STEP_KNOTS, curves.mean(0), curves.std(0)]


def _as_shares(resamples: Array) -> Array:
    return resamples / resamples.sum(1, keepdims=True, dtype="f8")


def rare_mix(indices: list[Array], shares: Array, observed: Observed, resamples: Array) -> Array:
    """The share of each left-out index, by how well a step in it predicts. Its plain errors would mislead."""
    draws = _as_shares(resamples)
    return shares_of_wins(np.array([Steps.fit(index, shares, observed, draws).losses.min(1) for index in indices]).T)


def with_steps(link: Curve | Shares, index: Array, observed: Observed, shifts: Array, resamples: Array) -> Link:
    """`index` is columns x cells, each without its clone. It predicts the values less their strata's `shifts`."""
    rare = np.flatnonzero(rare_columns(observed))
    if not len(rare):
        return link
    plain, draws, steps = link(index), _as_shares(resamples), {}
    for k in rare:
        found = Steps.fit(index[k], observed.values[:, k], observed, draws, shifts[:, k])
        shares = observed.values[:, k] - shifts[:, k]
        losses = draws @ observed.units.clone_means(np.square(plain[k] - shares[observed.units.clone]))
        if np.mean(found.losses.min(1) < losses) >= PREFERRED:
            steps[k] = found.curve()
    if len(steps) in (0, max(len(index), 2)):  # Some fate must take up the rest.
        return link
    return Stepped(link, np.array(list(steps)), *np.stack(list(steps.values()), axis=1))
