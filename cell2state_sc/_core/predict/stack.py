"""A convex mix of ridge regressions on several sets of features, with a link to the outcome's range."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from ..compute.arrays import Array
from ..embed.ridge import Ridge
from .bagging import shares_of_wins, vote
from .prior import Guess
from .rare import Link, rare_mix
from .target import Target

PENALTIES = 5.0 ** np.arange(-2.5, 5)  # in clones, on the scale of the features' largest variance
MIX_STEPS = 10  # The votes of the resamples fill in between tenths.
LINEAR = 1  # the place of the learner on the coordinates, between those on the embedding and on distances


@dataclass(frozen=True)
class Learner:
    """One regression, averaged over the ridges that the resamples prefer."""

    regression: Ridge
    ridges: Array
    choices: Array  # of each column, the group with which it votes. The common ones vote together.
    votes: Array  # groups x ridges
    left_out: Array  # cells x columns: each cell's prediction without its clone
    errors: Array  # the same, less what was observed

    @classmethod
    def fit(cls, features: Array, target: Target, resamples: Array) -> "Learner":
        observed, rare = target.working, target.is_rare
        choices = np.unique(np.cumsum(rare) * rare, return_inverse=True)[1]
        regression = Ridge(features, observed)
        ridges = PENALTIES * (regression.values[-1] / observed.weights.sum() or 1)
        seen, errors = regression.left_out(ridges)  # The errors are ridges x columns x cells.
        losses = (np.square(errors[:, choices == i]).sum(1).T for i in range(choices.max() + 1))
        votes = np.array([vote(observed.units.clone_means(each), resamples) for each in losses])
        errors = np.einsum("kr,rkc->ck", votes[choices].astype("f4"), errors)
        return cls(regression, ridges, choices, votes, seen.T + errors, errors)

    def coefficients(self, Y: Array) -> Array:
        """(1 + features) x columns, for clones' values `Y`. The prediction is 0 at the features' mean.

        `Y` may have several columns side by side for each of the target's.
        """
        choices = np.repeat(self.choices, Y.shape[1] // len(self.choices))
        slopes = np.empty((len(self.regression.values), Y.shape[1]), "f4")
        for i, votes in enumerate(self.votes):
            slopes[:, choices == i] = self.regression.mean_slopes(Y[:, choices == i], self.ridges, votes)
        return np.vstack([-self.regression.center @ slopes, slopes])


@dataclass(frozen=True)
class Stack:
    """The prediction is link(mean + [1, features] @ coefficients), over all strata and for average covariates."""

    mean: Array
    coefficients: Array
    link: Link
    mix: Array  # learners x columns, or in a predictor their mean: each one's share. The late cells' counts as linear.

    @classmethod
    def fit(
        cls, target: Target, learners: list[Learner], features: Array, resamples: Array, guess: Guess | None = None
    ) -> "Stack":
        """All clones have weight. `features` are those of all learners side by side."""
        observed = target.working
        members: list[Learner | Guess] = [*learners] if guess is None else [*learners, guess]
        mix = _mix(members, target, resamples)
        left_out = blended([member.left_out for member in members], mix)

        parts = [share * each.coefficients(observed.residuals) for share, each in zip(mix, learners, strict=False)]
        if guess is not None:
            parts[LINEAR] += mix[-1] * guess.coefficients
            mix[LINEAR] += mix[-1]
        coefficients = joined(parts)
        link = target.link(left_out, coefficients[0] + features @ coefficients[1:], resamples)
        return cls(observed.shares @ observed.values, coefficients, link, mix[: len(learners)])


@cache
def _mixes(n_members: int) -> tuple[Array, Array]:
    """Options x members, and pairs of members x options with the products of their shares."""
    steps = np.array([each for each in product(range(MIX_STEPS + 1), repeat=n_members) if sum(each) == MIX_STEPS])
    mixes = steps / MIX_STEPS
    return mixes, (mixes[:, :, None] * mixes[:, None, :]).reshape(len(mixes), -1).T


def _mix(members: list[Learner | Guess], target: Target, resamples: Array) -> Array:
    """Members x columns."""
    observed, rare = target.working, target.is_rare
    mixes, pairs = _mixes(len(members))
    errors = np.stack([member.errors[:, ~rare] for member in members], axis=1)  # cells x members x columns
    products = observed.units.clone_means((errors @ errors.transpose(0, 2, 1)).reshape(len(errors), -1))
    mix = np.outer(shares_of_wins(resamples @ products.astype("f8") @ pairs) @ mixes, np.ones(len(rare)))
    for k in np.flatnonzero(rare):
        mix[:, k] = rare_mix([member.left_out[:, k] for member in members], observed.values[:, k], observed, resamples)
    return mix


def blended(parts: list[Array], mix: Array) -> Array:
    """From cells x columns for each member, to their mix."""
    return np.sum([share * part for share, part in zip(mix, parts, strict=True)], axis=0)


def joined(parts: list[Array]) -> Array:
    """Learners' coefficients as one matrix for their features side by side, the intercept first."""
    return np.vstack([np.sum([part[0] for part in parts], axis=0), *(part[1:] for part in parts)])
