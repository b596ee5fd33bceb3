"""A convex mix of ridge regressions on several sets of features, with a link to the outcome's range."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..learn.ridge import Ridge
from .bagging import resample, vote
from .links import Curve, Link, fit_counts, fit_probability, fit_shares
from .target import Target

PENALTIES = 3.0 ** np.arange(-4, 8)  # in clones, on the scale of the features' largest variance
MIX_STEPS = 10  # The votes of the resamples fill in between tenths.


@dataclass(frozen=True)
class Learner:
    """One regression, averaged over the ridges that the resamples prefer."""

    regression: Ridge
    ridges: Array
    votes: Array
    left_out: Array  # cells x columns: each cell's prediction without its clone
    errors: Array  # the same, less what was observed

    @classmethod
    def fit(cls, features: Array, observed: Observed, resamples: Array) -> "Learner":
        regression = Ridge(features, observed)
        ridges = PENALTIES * (regression.values[-1] / observed.weights.sum() or 1)
        target, errors = regression.left_out(ridges)
        losses = np.square(errors).sum(1).T  # cells x ridges
        votes = vote(observed.clone_means(losses), resamples)
        errors = np.tensordot(votes.astype("f4"), errors, 1).T
        return cls(regression, ridges, votes, target.T + errors, errors)

    def coefficients(self, Y: Array) -> Array:
        """(1 + features) x columns, for clones' values `Y`. The prediction is 0 at the features' mean."""
        slopes = self.regression.slopes(Y, self.ridges, self.votes)
        return np.vstack([-self.regression.center @ slopes, slopes])


@dataclass(frozen=True)
class Stack:
    """The prediction is link(mean + [1, features] @ coefficients), for an average stratum and average covariates."""

    mean: Array
    coefficients: Array
    link: Link
    mix: Array  # each learner's share


class Problem:
    """One outcome of some clones, all with weight."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target = target.refitted()
        self.observed = self.target.working
        self.resamples = resample(self.observed.weights, rng)

    def learner(self, features: Array) -> Learner:
        return Learner.fit(features, self.observed, self.resamples)

    def _mix(self, learners: list[Learner]) -> Array:
        steps = np.array(list(product(range(MIX_STEPS + 1), repeat=len(learners))))
        mixes = steps[steps.sum(1) == MIX_STEPS] / MIX_STEPS  # options x learners
        errors = np.stack([learner.errors for learner in learners], axis=1)  # cells x learners x columns
        products = self.observed.clone_means((errors @ errors.transpose(0, 2, 1)).reshape(len(errors), -1))
        pairs = (mixes[:, :, None] * mixes[:, None, :]).reshape(len(mixes), -1)
        return vote(products @ pairs.T, self.resamples) @ mixes

    def stack(self, learners: list[Learner], features: Array) -> Stack:
        """`features` are those of all learners side by side."""
        observed, mix = self.observed, self._mix(learners)
        coefficients = joined([learner.coefficients(observed.residuals) for learner in learners], mix)
        mean = observed.shares @ observed.values
        left_out = np.tensordot(mix, [learner.left_out for learner in learners], 1)

        link: Link
        if self.target.family in ("shares", "survival"):
            nuisance = observed.values - observed.residuals
            fit_link = fit_shares if self.target.family == "shares" else fit_probability
            link = fit_link((nuisance[observed.clone] + left_out).T.astype("f4"), observed, self.resamples)
        elif self.target.family == "count":
            # `left_out` lacks the part of the state that goes with the nuisance, as where replicates differ in mix.
            fitted = observed.clone_means(coefficients[0] + features @ coefficients[1:])
            index = mean + left_out + (fitted - observed.adjust(fitted))[observed.clone]
            link = fit_counts(index[:, 0], self.target)
        elif self.target.contrast is not None:
            link = Curve.between(-self.target.contrast.limit, self.target.contrast.limit)
        else:
            link = Curve.between(observed.values.min(), observed.values.max())
        return Stack(mean, coefficients, link, mix)


def joined(parts: list[Array], mix: Array) -> Array:
    """Learners' coefficients as one matrix for their features side by side, the intercept first."""
    weighted = [share * part for share, part in zip(mix, parts, strict=True)]
    return np.vstack([np.sum([part[0] for part in weighted], axis=0), *(part[1:] for part in weighted)])
