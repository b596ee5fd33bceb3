"""A convex mix of ridge regressions on several sets of features, with a link to the outcome's range."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..learn.ridge import Ridge
from .bagging import vote
from .links import Link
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
        votes = vote(observed.units.clone_means(losses), resamples)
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

    @classmethod
    def fit(cls, target: Target, learners: list[Learner], features: Array, resamples: Array) -> "Stack":
        """All clones have weight. `features` are those of all learners side by side."""
        observed = target.working
        mix = _mix(learners, observed, resamples)
        coefficients = joined([learner.coefficients(observed.residuals) for learner in learners], mix)
        left_out = np.tensordot(mix, [learner.left_out for learner in learners], 1)
        link = target.link(left_out, coefficients[0] + features @ coefficients[1:], resamples)
        return cls(observed.shares @ observed.values, coefficients, link, mix)


def _mix(learners: list[Learner], observed: Observed, resamples: Array) -> Array:
    steps = np.array(list(product(range(MIX_STEPS + 1), repeat=len(learners))))
    mixes = steps[steps.sum(1) == MIX_STEPS] / MIX_STEPS  # options x learners
    errors = np.stack([learner.errors for learner in learners], axis=1)  # cells x learners x columns
    products = observed.units.clone_means((errors @ errors.transpose(0, 2, 1)).reshape(len(errors), -1))
    pairs = (mixes[:, :, None] * mixes[:, None, :]).reshape(len(mixes), -1)
    return vote(products @ pairs.T, resamples) @ mixes


def joined(parts: list[Array], mix: Array) -> Array:
    """Learners' coefficients as one matrix for their features side by side, the intercept first."""
    weighted = [share * part for share, part in zip(mix, parts, strict=True)]
    return np.vstack([np.sum([part[0] for part in weighted], axis=0), *(part[1:] for part in weighted)])
