"""The quasi-likelihood model: link(mean outcome) = nuisance + effect x feature. docs/maths.md states it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices
from ..compute.threads import thread_map
from ..design.observed import Observed
from ..design.units import Units
from . import glm
from .estimate import Estimate
from .score import GIVEN, FeatureKind, ScoreTest

FEW_FEATURES = 24  # Up to this many features each get their own iterative fits, which take some hundredths of a second.
N_POOLING_FEATURES = 300  # Number of features that estimate the typical excess variance to about a tenth.
TEST_CHUNK_VALUES = 2**19  # Feature values tested at a time, so that their powers stay in the CPU cache.
# Bound on an effect over a feature's range, on the link scale. A confidence limit beyond it is reported as infinite.
LARGE_EFFECT = 10
ROOT_TOLERANCE = 5e-3  # Convergence limit on the same scale. The error left after such a step is about a tenth of it.
MAX_GUESSES = 30  # Iterations of the root search. Bisection alone would need half as many.


@dataclass(frozen=True)
class Model:
    """The model under one reading of the data. With two arms, the effect is the first's slope minus the second's."""

    arms: tuple[Observed, ...]  # of the same clones
    link: glm.Link | None = None  # None is the identity.
    doubt: str = ""  # the assumption of this reading, worded for a note to the user
    caveat: str = ""  # a note on an assumption that these data cannot check
    artefacts: Array | None = None  # clones x columns that are regressed out of the features but not the outcome

    def map(self, change: Callable[[Observed], Observed]) -> "Model":
        return replace(self, arms=tuple(map(change, self.arms)))

    def with_depth(self, depth: Array) -> "Model":
        """Adjust for sequencing depth, which distorts the features. It is normally an ordinary covariate.

        For a ratio it is regressed out of the features only. A ratio gives most weight to a few expanded clones, and
        among those a depth covariate would absorb the effect of their state.
        """
        if self.link is glm.LOGIT:
            return replace(self, artefacts=depth)
        return self.map(lambda arm: replace(arm, units=arm.units.with_covariates(depth)))

    def test(self, shared: Array, features: FeatureKind, *, solved: bool) -> Callable[[Array], Estimate]:
        """Return a function that tests dense features. Unless `solved`, effects are one Newton step from the null."""
        test: Callable[[Array], Estimate]
        if solved and self.link is not None:  # With the identity link, one step is already exact.
            test = partial(self._inverted, both=_stacked(self.arms, shared), link=self.link, features=features)
        else:
            test = ScoreTest(self.null(shared), features)
        return lambda X: test(self._without_artefacts(X))

    def pooled(self, X: sp.csc_array, shared: Array) -> FeatureKind:
        """Estimate the typical variance between samples and replicates from an evenly spaced subset of the features."""
        if not any(arm.left_out or arm.units.stratum.any() for arm in self.arms):
            return GIVEN
        x, _ = _from_0_to_1(X[:, :: 1 + X.shape[1] // N_POOLING_FEATURES], "f4")
        return ScoreTest.pooled(self.null(shared), self._without_artefacts(x))

    @cached_property
    def _with_artefacts(self) -> Observed | None:
        if self.artefacts is None or not np.ptp(self.artefacts, axis=0).any():
            return None
        is_known = np.any([arm.is_known for arm in self.arms], axis=0)
        return Observed(self.arms[0].values, is_known * 1.0, self.arms[0].units.with_covariates(self.artefacts))

    def _without_artefacts(self, X: Array) -> Array:
        return X if self._with_artefacts is None else self._with_artefacts.adjust(X)

    def null(self, shared: Array) -> list[Observed]:
        """Return each arm's working residuals and weights under the null. The arms share their slopes on `shared`."""
        both = _stacked(self.arms, shared)
        if self.link is None:
            return self._by_arm(both.residuals, both.weights)
        found = glm.fit(both, self.link)
        return self._by_arm(found.residuals, found.weights)

    def _by_arm(self, residuals: Array, weights: Array) -> list[Observed]:
        parts = (np.split(each, len(self.arms)) for each in (residuals, weights))
        found = []
        for arm, own, own_weights in zip(self.arms, *parts, strict=True):
            left_out = arm.left_out and arm.left_out.scaled(arm.weights / own_weights.clip(1e-300))
            found.append(Observed(own.reshape(arm.values.shape), own_weights, arm.units, left_out=left_out))
        return found

    def _inverted(self, X: Array, both: Observed, link: glm.Link, features: FeatureKind) -> Estimate:
        """Invert the score test: the estimate is where the score is zero, and the limits are where p = 0.05."""
        return Estimate.joined([self._of_feature(x, both, link, features) for x in X.T])

    def _of_feature(self, x: Array, both: Observed, link: glm.Link, features: FeatureKind) -> Estimate:
        tested, shared = x - x.mean(), None
        if len(self.arms) == 2:  # Under the null, the feature has the same slope in both arms.
            tested, shared = np.r_[tested, -tested] / 2, LARGE_EFFECT * np.r_[tested, tested]
        null = glm.fit(both, link, index=shared)

        @cache
        def remaining(effect: float) -> Array:
            """Return the one-step effect, low, high and z that remain with this effect as an offset."""
            found = glm.fit(both, link, offset=effect * tested, index=shared, start=null.linear) if effect else null
            return ScoreTest(self._by_arm(found.residuals, found.weights), features)(x[:, None]).stacked.ravel()

        found = remaining(0).copy()
        found[:3] = [_root(remaining, part) for part in range(3)]
        return Estimate(*found[:, None, None])


def effects(
    models: Sequence[Model], X: sp.csc_array, shared: Array, features: Sequence[FeatureKind], *, solved: bool
) -> list[Estimate]:
    """Return one estimate per model as columns x features, from `X` as clones x features."""
    tests = [model.test(shared, own, solved=solved) for model, own in zip(models, features, strict=True)]

    def of_chunk(chunk: slice) -> list[Estimate]:
        x, span = _from_0_to_1(X[:, chunk], "f8" if solved or X.shape[1] <= FEW_FEATURES else "f4")
        return [test(x).times(1 / span) for test in tests]

    chunks = list(slices(X.shape[1], max(8, TEST_CHUNK_VALUES // X.shape[0])))
    return [Estimate.joined(parts) for parts in zip(*thread_map(of_chunk, chunks), strict=True)]


def _from_0_to_1(X: sp.csc_array, dtype: str) -> tuple[Array, Array]:
    """Return the features as a dense array scaled to [0, 1], and the original range of each."""
    x = X.toarray().astype(dtype, copy=False)
    least, most = x.min(0), x.max(0)
    span = np.where(most - least > 1e-5 * np.abs(most), most - least, np.inf)  # A smaller range is rounding error.
    x = np.subtract(x, least, order="C")
    x /= span
    return x, span


def differences(first: Observed, second: Observed) -> Observed:
    """Return the paired differences of the clones that are observed in both arms, with precision weights."""
    weights = first.weights * second.weights / (first.weights + second.weights).clip(1e-300)
    units = first.units
    if second.units is not units:  # Duplicated covariates are harmless, since the nuisance is reduced to its rank.
        units = units.with_covariates(second.units.covariates)
    return Observed(first.values - second.values, weights, units)


def _root(remaining: Callable[[float], Array], part: int) -> float:
    """Return the effect at which `remaining(effect)[part]` is zero.

    The search stays on the side of zero that the first step points to, so the interval agrees with the test at zero.
    """

    def step_from(effect: float) -> float:
        return np.clip(remaining(effect)[part], -LARGE_EFFECT, LARGE_EFFECT)

    if not (first := step_from(0)) or np.isnan(first):
        return first
    # The secant method usually takes two or three fits. A guess outside the bracket falls back on bisection.
    side, inner, outer = np.sign(first), 0.0, np.inf  # distances from zero
    previous, guess = (0.0, abs(first)), min(abs(first), glm.MAX_STEP)
    for _ in range(MAX_GUESSES):
        if np.isnan(step := side * step_from(side * guess)) or (step > 0 and guess >= LARGE_EFFECT):
            return side * np.inf
        inner, outer = (guess, outer) if step > 0 else (inner, guess)
        fall = (previous[1] - step) / (guess - previous[0])
        better = guess + step / fall if fall > 0 else np.inf
        if not inner < better < min(outer, 2 * guess):
            better = min((inner + outer) / 2, 2 * guess)
        if abs(better - guess) < ROOT_TOLERANCE or not step:
            return side * (better if step else guess)
        previous, guess = (guess, step), min(better, LARGE_EFFECT)
    return side * guess


def _stacked(arms: Sequence[Observed], shared: Array) -> Observed:
    """Stack the arms, with a row for each clone in each arm. Each arm has its own nuisance terms besides `shared`."""
    if len(arms) == 1:
        return arms[0]
    first, second = arms
    ours, theirs = first.units.covariates, second.units.covariates
    units = Units.single(
        stratum=np.r_[2 * first.units.stratum, 2 * second.units.stratum + 1],
        covariates=np.block([[ours, 0 * theirs, shared], [0 * ours, theirs, shared]]),
    )
    return Observed(np.vstack([first.values, second.values]), np.r_[first.weights, second.weights], units)
