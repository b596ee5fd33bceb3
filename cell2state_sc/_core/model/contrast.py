"""One arm against another, as one number for each clone that any regression or test can take.

Both arms are fitted with a nuisance each and shared slopes on the embedding. So an arm's depth is absorbed, and so is
a state that does better in every arm. What is left in the residuals is how the arms differ between states.
"""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed

N_STEPS = 12  # of reweighted least squares
MAX_STEP = 2  # on the log scale; a longer one overshoots
LOG_LIMITS = (-9.0, 9.0)  # An arm without survivors in some stratum would run off to infinity.
MAX_LOG_HAZARD = 1.6  # a survival of 99.3%


def _burst(rate: Array, Y: Array, weights: Array) -> Array:
    """For each row its arm's b in: variance = b rate + rate^2. A drug leaves few clones, each with many cells."""
    excess, expected = weights * (np.square(Y - rate) - np.square(rate)), weights * rate
    bursts = excess.reshape(2, -1).sum(1) / expected.reshape(2, -1).sum(1).clip(1e-300)
    return np.repeat(bursts.clip(1), len(rate) // 2)


def _linearised(linear: Array, Y: Array, weights: Array, family: str) -> tuple[Array, Array]:
    """Residuals on the scale of the link, and the information in each."""
    rate = np.exp(linear)
    if family == "count":
        return Y / rate - 1, rate[:, 0] / (_burst(rate[:, 0], Y[:, 0], weights) + rate[:, 0])
    # Survival saturates. Its complementary log-log does not, and a deeper sample only shifts that.
    survival, slope = -np.expm1(-rate), rate * np.exp(-rate)
    # The likelihood would weigh by slope * rate / survival, and so let one large clone that vanished outweigh many.
    return (Y - survival) / slope, slope[:, 0]


def _fit(both: Observed, family: str) -> tuple[Array, Array, Array]:
    """Fitted values and residuals on the scale of the link, and the weights."""
    Y = both.values.astype("f8")
    if family in ("mean", "shares"):
        return Y - both.residuals, both.residuals, both.weights
    if family == "count":  # One giant clone must not decide.
        Y = Y.clip(max=max(1, np.sort(Y[both.weights > 0, 0])[-3:][0]))
    limits = (LOG_LIMITS[0], MAX_LOG_HAZARD) if family == "survival" else LOG_LIMITS
    linear = np.full(Y.shape, np.log(max(both.shares @ Y[:, 0], 1e-3)))
    for _ in range(N_STEPS):
        residuals, information = _linearised(linear, Y, both.weights, family)
        fitted = linear + residuals - both.weighted(information).adjust(linear + residuals)
        linear = (linear + (fitted - linear).clip(-MAX_STEP, MAX_STEP)).clip(*limits)
    residuals, information = _linearised(linear, Y, both.weights, family)
    return linear, residuals, both.weights * information


@dataclass(frozen=True)
class Contrast:
    arms: tuple[Observed, Observed]  # the condition and the control, of the same clones
    family: str  # of the outcome in each
    rows: Array  # clones x components: the mean held-out row of the embedding
    paired: bool

    def select(self, clones: Array) -> "Contrast":
        first, second = (arm.select(clones) for arm in self.arms)
        return Contrast((first, second), self.family, self.rows[clones], self.paired)

    def thinned(self, cells: Array) -> "Contrast":
        first, second = (arm.thinned(cells) for arm in self.arms)
        return Contrast((first, second), self.family, self.rows, self.paired)

    @property
    def limit(self) -> float:
        """The largest difference that there can be."""
        if self.family in ("mean", "shares"):
            return float(np.ptp(np.vstack([arm.values[arm.weights > 0] for arm in self.arms])))
        return LOG_LIMITS[1]

    def _stacked(self, factor: Array) -> Observed:
        """A row for each clone in each arm."""
        first, second = self.arms
        known = factor * ((first.weights > 0) & (second.weights > 0) if self.paired else 1)
        zeros = np.zeros_like(first.covariates)
        return Observed(
            values=np.vstack([first.values, second.values]),
            weights=np.r_[first.weights * known, second.weights * known],
            stratum=np.r_[2 * first.stratum, 2 * first.stratum + 1],
            covariates=np.block([[first.covariates, zeros, self.rows], [zeros, first.covariates, self.rows]]),
            clone=np.arange(2 * len(factor)),
        )

    def pooled(self, factor: Array) -> tuple[Array, Array]:
        """How well each clone did in both arms together, beyond the shared slopes, and its weight."""
        (e1, e0), (w1, w0) = (np.split(part, 2) for part in _fit(self._stacked(factor), self.family)[1:])
        weights = w1 + w0
        return (w1[:, None] * e1 + w0[:, None] * e0) / weights[:, None].clip(1e-300), weights

    def per_clone(self, factor: Array) -> tuple[Array, Array]:
        """Values, whose mean among like cells is their difference between the arms, and weights.

        With residuals e and weights w, a pair gives e1 - e0, with the weight w1 w0 / (w1 + w0). A clone of one arm
        gives e / d with the weight w d^2, where d is its arm (1 or 0) less the first arm's share of all weight.
        """
        both = self._stacked(factor)
        (fitted1, fitted0), (e1, e0), (w1, w0) = (np.split(part, 2) for part in _fit(both, self.family))
        if self.paired:
            weights = w1 * w0 / (w1 + w0).clip(1e-300)
            return e1 - e0 + weights @ (fitted1 - fitted0) / weights.sum().clip(1e-300), weights
        mean1, mean0 = (
            prior @ fitted / prior.sum().clip(1e-300)
            for prior, fitted in zip(np.split(both.weights, 2), (fitted1, fitted0), strict=True)
        )
        distance = (w1 > 0) - np.clip(w1.sum() / (w1.sum() + w0.sum()), 0.01, 0.99)
        residuals = np.where(w1[:, None] > 0, e1, e0)
        return residuals / distance[:, None] + mean1 - mean0, (w1 + w0) * np.square(distance)
