"""From a linear index to an outcome's own scale and range. Links are calibrated on left-out predictions."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..design.giants import capped
from ..design.observed import Observed
from ..infer import glm
from .bagging import vote

POWERS = np.array([0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4])  # from flattening shares to nearly picking the largest
FLOORS = np.array([0, 0.05, 0.1, 0.2, 0.3])  # the part of the descendants whose fate ignores the state
SOFTNESS = 0.2  # of a fate's mean share: the stretch around 0 over which its index bends instead of turning negative
MIN_BIN = 10  # clones behind each knot of a growth curve
RARE_MEAN = 0.02  # An outcome below this share has next to no say in what is chosen for all clones and columns.
N_SCALINGS = 8  # of shares to their means, which they then miss by far less than their noise


@dataclass(frozen=True)
class Curve:
    """Straight between knots and level beyond them, so it never leaves the range of its values. No knots, no change."""

    knots: Array
    values: Array
    log: bool = False  # The values are logarithms.

    def __call__(self, index: Array) -> Array:
        values = np.interp(index, self.knots, self.values) if len(self.knots) else index
        return np.exp(values) if self.log else values

    @property
    def only_clips(self) -> bool:
        return not self.log and np.array_equal(self.knots, self.values)

    @classmethod
    def between(cls, low: float, high: float, *, log: bool = False) -> "Curve":
        return cls(np.array([low, high]), np.array([low, high]), log)


@dataclass(frozen=True)
class Shares:
    """Above each fate's floor, shares in proportion to factor * index ** power, or with a power of 0 to exp(index).

    Fates run along axis 0.
    """

    power: float
    factors: Array
    softness: Array
    floor: Array
    only_clips = False

    def odds(self, index: Array) -> Array:
        if not self.power:
            return np.exp(index - index.max(0))
        shape = (-1,) + (1,) * (index.ndim - 1)
        positive = index + np.sqrt(np.square(index) + np.square(self.softness).reshape(shape))
        powered = np.exp(np.float32(self.power) * np.log(positive.clip(1e-8)))  # twice as quick as **
        return self.factors.reshape(shape) * powered

    def __call__(self, index: Array) -> Array:
        odds = self.odds(index)
        odds *= (1 - self.floor.sum()) / odds.sum(0)
        odds += self.floor.reshape((-1,) + (1,) * (index.ndim - 1))
        return odds


def _with_powers(powers: Array, index: Array, mean: Array, weights: Array) -> tuple[Array, Array]:
    """For each power, the factors that give the `mean` shares (powers x fates), and the shares (x cells) then."""
    bent = Shares(1, np.ones_like(mean), SOFTNESS * mean, np.zeros_like(mean)).odds(index)
    odds = np.exp(powers.astype("f4")[:, None, None] * np.log(bent / bent.max(0)))
    factors = np.ones((len(powers), len(mean), 1), "f4")
    for _ in range(N_SCALINGS):
        reached = factors * (odds @ (weights / (factors.swapaxes(1, 2) @ odds)).swapaxes(1, 2))
        factors = factors * (mean[:, None] + 1e-6) / (reached + 1e-6)
    odds *= factors
    odds /= odds.sum(1, keepdims=True)
    return factors[:, :, 0], odds


def fit_shares(index: Array, observed: Observed, resamples: Array) -> Shares:
    """`index` is fates x cells. Least squares flattens shares near 0 and 1, which a power above 1 undoes.

    A power alone would drive the extremes to 0 and 1, also where no state makes a fate certain. The floor stops that.
    """
    truth, mean = observed.values[observed.units.clone].T.astype("f4"), (observed.shares @ observed.values).astype("f4")
    weights = (observed.cell_weights / observed.weights.sum()).astype("f4")
    shares = _with_powers(POWERS, index, mean, weights)[1]
    error, step = shares - truth, mean[:, None] - shares  # powers x fates x cells
    terms = np.array([np.einsum("pkc,pkc->cp", *pair) for pair in ((error, error), (error, step), (step, step))])
    factors = np.vander(FLOORS, 3, increasing=True) * [1, 2, 1]  # of the terms of |error + floor step|^2
    losses = np.tensordot(terms, factors.astype("f4"), (0, 1)).reshape(index.shape[1], -1)
    votes = vote(observed.units.clone_means(losses), resamples).reshape(len(POWERS), len(FLOORS))

    power = float(votes.sum(1) @ POWERS)
    floor = max(votes.sum(0) @ FLOORS, 0.5 / len(observed.weights))  # No number of clones rules a fate out.
    factors = _with_powers(np.array([power]), index, mean, weights)[0][0]
    return Shares(power, factors, SOFTNESS * mean, np.float32(floor) * mean)


def fit_probability(index: Array, observed: Observed, resamples: Array) -> Curve:
    """The first of the two shares yes and no, as a curve that is finest near 0 and 1."""
    both = replace(observed, values=np.hstack([observed.values, 1 - observed.values]))
    link = fit_shares(np.vstack([index, 1 - index]), both, resamples)
    steps = np.linspace(-1, 1, 101) ** 3 / 2
    knots = np.r_[steps, 1 + steps[1:]]
    return Curve(knots, link(np.vstack([knots, 1 - knots]))[0])


def _exposure(index: Array, counts: Array, observed: Observed) -> Array:
    """The factor that the nuisance puts on each clone's count, by Poisson regression beside the `index`."""
    index = (index - observed.shares @ index) / (index.std() or 1)
    found = glm.fit(replace(observed, values=counts[:, None]), glm.LOG, index=index)
    return np.exp(found.linear - found.slope * index)


def fit_counts(index: Array, observed: Observed, n_parents: Array, factor: Array) -> Curve:
    """A rising curve through the mean counts of bins of cells, each count divided among its clone's `n_parents`.

    Each clone stands for `factor` clones. A giant clone lifts the whole curve rather than its own bin.
    """
    from scipy.optimize import isotonic_regression

    counts = observed.values[:, 0]
    if not counts.any():
        return Curve(np.zeros(1), np.zeros(1))
    clone, weights = observed.units.clone, observed.cell_weights
    cut = capped(counts, observed.is_known)
    exposure = _exposure(observed.units.clone_means(index), cut, observed)

    order = np.argsort(index, kind="stable")
    n_bins = max(1, len(counts) // max(MIN_BIN, int(np.sqrt(len(counts)))))
    bins = np.empty(len(index), int)
    shares, alive = weights / weights.sum(), counts[clone] > 0
    if shares @ alive < RARE_MEAN:  # Rare survivors get bins of their own.
        shares = shares + shares * alive / (shares @ alive)
    drawn = np.cumsum(shares[order])
    bins[order] = np.unique(drawn * (n_bins - 1e-9) // drawn[-1], return_inverse=True)[1]
    mass, knots, seen, expected = (
        np.bincount(bins, weights * values) for values in (1, index, cut[clone], exposure[clone])
    )
    prior = 0.5 / len(counts) * mass.sum()  # Half a clone's count keeps a bin without survivors above zero.
    rates = isotonic_regression((seen + prior * seen.sum() / mass.sum()) / expected, weights=expected).x

    curve = Curve(knots / mass, np.log(rates), log=True)
    level = factor @ counts / (factor * n_parents @ observed.units.clone_means(curve(index)))
    return Curve(curve.knots, np.log((level * rates).clip(max=np.max(counts / n_parents))), log=True)
