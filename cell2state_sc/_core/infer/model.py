"""The quasi-likelihood model: link(mean outcome) = nuisance + effect x feature. docs/maths.md states it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices
from ..compute.threads import thread_map
from ..design.observed import Observed
from ..design.units import Units
from . import glm
from .estimate import Estimate
from .score import ScoreTest

FEW_FEATURES = 24  # Each of so many gets fits of its own, which take some hundredths of a second.
CHUNK_VALUES = 2**19  # of the features at a time. Their powers then stay in the cache.
LARGE_EFFECT = 10  # on a log scale, over a feature's range. A limit that is not met by then is infinite.
ROOT_TOLERANCE = 1e-3  # likewise


@dataclass(frozen=True)
class Model:
    """One reading of the data. With two arms, the effect is the slope in the first less that in the second."""

    arms: tuple[Observed, ...]  # of the same clones
    link: glm.Link | None = None  # None is the identity.
    doubt: str = ""  # what this reading supposes, for a note
    caveat: str = ""  # a doubt that these data give no reading for
    artefacts: Array | None = None  # clones x columns that are taken out of the features, and not of the outcome

    def map(self, change: Callable[[Observed], Observed]) -> "Model":
        return replace(self, arms=tuple(map(change, self.arms)))

    def with_depth(self, depth: Array) -> "Model":
        """Sequencing depth distorts the features. In least squares it is then a covariate like any other.

        A ratio weighs the clones that took over, and among those depth would stand in for their whole state.
        """
        if self.link is glm.LOGIT:
            return replace(self, artefacts=depth)
        return self.map(lambda arm: replace(arm, units=arm.units.with_covariates(depth)))

    def test(self, shared: Array, inflation: float, *, solved: bool) -> Callable[[Array], Estimate]:
        """A function of dense features. Unless they are `solved`, effects are the first step from one null fit."""
        test: Callable[[Array], Estimate] = ScoreTest(self.null(shared), inflation)
        if solved and self.link is not None:  # For the identity, the first step is the last.
            test = partial(self._inverted, both=_stacked(self.arms, shared), link=self.link, inflation=inflation)
        if self.artefacts is None or not np.ptp(self.artefacts, axis=0).any():
            return test
        is_known = np.any([arm.is_known for arm in self.arms], axis=0)
        clones = Observed(self.arms[0].values, is_known * 1.0, self.arms[0].units.with_covariates(self.artefacts))
        return lambda X: test(clones.adjust(X))

    def null(self, shared: Array) -> list[Observed]:
        """Each arm's working residuals and weights without an effect. Two arms have one slope on `shared` columns."""
        both = _stacked(self.arms, shared)
        if self.link is None:
            return self._by_arm(both.residuals, both.weights)
        found = glm.fit(both, self.link)
        return self._by_arm(found.residuals, found.weights)

    def _by_arm(self, residuals: Array, weights: Array) -> list[Observed]:
        parts = (np.split(each, len(self.arms)) for each in (residuals, weights))
        return [
            Observed(own.reshape(arm.values.shape), own_weights, arm.units)
            for arm, own, own_weights in zip(self.arms, *parts, strict=True)
        ]

    def _inverted(self, X: Array, both: Observed, link: glm.Link, inflation: float) -> Estimate:
        """The effects at which the score is zero, and those at which the test has p = 0.05."""
        return Estimate.joined([self._of_feature(x, both, link, inflation) for x in X.T])

    def _of_feature(self, x: Array, both: Observed, link: glm.Link, inflation: float) -> Estimate:
        tested, shared = x - x.mean(), None
        if len(self.arms) == 2:  # Under the null, the feature has one slope in both.
            tested, shared = np.r_[tested, -tested] / 2, LARGE_EFFECT * np.r_[tested, tested]
        null = glm.fit(both, link, index=shared)

        @cache
        def remaining(effect: float) -> Array:
            """Effect, low, high and z of what is left once this effect is fitted."""
            found = glm.fit(both, link, offset=effect * tested, index=shared, start=null.linear) if effect else null
            return ScoreTest(self._by_arm(found.residuals, found.weights), inflation)(x[:, None]).stacked.ravel()

        found = remaining(0).copy()
        found[:3] = [_root(remaining, part) for part in range(3)]
        return Estimate(*found[:, None, None])


def effects(
    models: Sequence[Model], X: sp.csc_array, shared: Array, inflation: float = 1, *, solved: bool
) -> list[Estimate]:
    """By each model, columns x features, from clones x features."""
    tests = [model.test(shared, inflation, solved=solved) for model in models]

    def of_chunk(features: slice) -> list[Estimate]:
        x = X[:, features].toarray().astype("f8" if X.shape[1] <= FEW_FEATURES else "f4", copy=False)
        least, most = x.min(0), x.max(0)
        span = np.where(most - least > 1e-5 * np.abs(most), most - least, np.inf)  # Less is rounding.
        x = np.subtract(x, least, order="C")
        x /= span
        return [test(x).times(1 / span) for test in tests]

    chunks = list(slices(X.shape[1], max(8, CHUNK_VALUES // X.shape[0])))
    found = thread_map(of_chunk, chunks) if len(chunks) > 1 else map(of_chunk, chunks)
    return [Estimate.joined(parts) for parts in zip(*found, strict=True)]


def differences(first: Observed, second: Observed) -> Observed:
    """Of the clones that are known in both arms, weighted by their precision."""
    weights = first.weights * second.weights / (first.weights + second.weights).clip(1e-300)
    units = first.units
    if second.units is not units:  # Columns that both have count once, since the nuisance is cut to its rank.
        units = units.with_covariates(second.units.covariates)
    return Observed(first.values - second.values, weights, units)


def _root(remaining: Callable[[float], Array], part: int) -> float:
    """Where a `part` of what remains is zero. It lies on the side of the step from zero, so the test at zero holds."""
    from scipy.optimize import brentq

    def step_from(effect: float) -> float:
        return np.clip(remaining(effect)[part], -LARGE_EFFECT, LARGE_EFFECT)

    if not (first := step_from(0)) or np.isnan(first):
        return first
    near, far = 0.0, np.clip(1.2 * first, -glm.MAX_STEP, glm.MAX_STEP)
    while step_from(far) * first > 0 and abs(far) < LARGE_EFFECT:
        near, far = far, np.clip(2 * far, -LARGE_EFFECT, LARGE_EFFECT)
    if not step_from(far) * first <= 0:
        return np.sign(first) * np.inf
    root = brentq(lambda effect: np.nan_to_num(step_from(effect)), near, far, xtol=ROOT_TOLERANCE)
    return root or 1e-9 * np.sign(first)


def _stacked(arms: Sequence[Observed], shared: Array) -> Observed:
    """A row for each clone in each arm. Each arm has a nuisance of its own."""
    if len(arms) == 1:
        return arms[0]
    first, second = arms
    ours, theirs = first.units.covariates, second.units.covariates
    units = Units.single(
        stratum=np.r_[2 * first.units.stratum, 2 * second.units.stratum + 1],
        covariates=np.block([[ours, 0 * theirs, shared], [0 * ours, theirs, shared]]),
    )
    return Observed(np.vstack([first.values, second.values]), np.r_[first.weights, second.weights], units)
