"""Predict an outcome for every cell, each barcoded one by a stack that never saw its clone's outcome."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr, ndtri

from ..compute.arrays import Array, slices, with_width
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread, thread_map
from ..design.observed import Observed
from ..design.units import Units
from ..embed.heldout import Agreement, Test
from ..infer.estimate import CRITICAL, Estimate
from ..infer.multiple import adjusted
from ..infer.score import LEARNED
from .bagging import resample
from .geometry import Geometry
from .prior import LateCells, Prior
from .rare import Stepped
from .stack import LINEAR, Learner, Stack, blended, joined
from .target import Target

STACK_CELLS = 10_000  # The embedding brings in what more clones tell of common outcomes.
N_DRAWS = 16  # A cell's standard error is then good to a sixth.
CHUNK_ROWS = 2048  # Their features stay in the cache.


def _product(parts: list[Array], coefficients: Array) -> Array:
    """Columns x cells: [1, parts side by side] @ coefficients, without joining the parts."""
    result, start = coefficients[0][:, None], 1
    for part in parts:
        result = result + coefficients[start : start + part.shape[1]].T @ part.T
        start += part.shape[1]
    return result


@dataclass(frozen=True)
class Predictor:
    """Its features are a cell's row of the embedding and, with a geometry, that one's features."""

    stack: Stack
    geometry: Geometry | None = None
    draws: Array | None = None  # (1 + features) x (columns x draws): errors that the coefficients might have

    def features(self, X: Array | None, rows: Array) -> list[Array]:
        return [rows] if self.geometry is None or X is None else [rows, *self.geometry(X)]

    def index(self, parts: list[Array]) -> Array:
        """Columns x cells, before the link."""
        return self.stack.mean.astype("f4")[:, None] + _product(parts, self.stack.coefficients)

    def errors(self, parts: list[Array], index: Array) -> Array:
        """Columns x cells: the spread of the prediction over the draws."""
        assert self.draws is not None
        changes = _product(parts, self.draws).reshape(len(index), -1, index.shape[1])
        if not self.stack.link.only_clips:  # A prediction that is cut off at the end of the range is no surer for it.
            changes = self.stack.link(index[:, None] + changes) - self.stack.link(index)[:, None]
        variances = np.square(changes).mean(1)
        if isinstance(link := self.stack.link, Stepped):  # On top of a step, no slope moves the prediction.
            variances[link.columns] += np.square(link.along(index, link.spreads))
        return np.sqrt(variances)


def _predict(block: Array, rows: Array, fold: Array, predictors: list[Predictor]) -> Array:
    full = predictors[-1]
    out = np.empty((len(block), 1 if full.draws is None else 2, len(full.stack.mean)), "f4")
    order = np.argsort(fold, kind="stable")
    for chunk in slices(len(order), CHUNK_ROWS):
        cells = order[chunk]
        parts = full.features(block[cells], rows[cells])
        index = np.empty((out.shape[2], len(cells)), "f4")  # columns x cells
        edges = [0, *np.flatnonzero(np.diff(fold[cells])) + 1, len(cells)]
        for own in map(slice, edges, edges[1:]):
            predictor = predictors[fold[cells[own.start]]]
            index[:, own] = predictor.index([part[own] for part in parts])
            out[cells[own], 0] = predictor.stack.link(index[:, own]).T
        if full.draws is not None:
            out[cells, 1] = full.errors(parts, index).T
    return out


def predict(predictors: list[Predictor], blocks: Blocks, cells: Array, embedding: Array, fold: Array) -> Array:
    """Cells x (mean, and standard error if known) x columns, each cell by the predictor of its fold. -1 is the last."""
    rows = embedding if len(cells) == len(embedding) else embedding[cells]
    return blocks.stack(partial(_predict, predictors=predictors), cells, rows, fold[cells])


class Features:
    """The features of some cells, prepared once for all folds."""

    def __init__(self, X: Array | None, weights: Array, rng: np.random.Generator) -> None:
        self.geometry, self.plain = None, []
        self.whitening = np.empty((0, 0), "f4")
        if X is not None:
            self.geometry = Geometry.learn(X, weights, rng)
            self.whitening = self.geometry.whitening()
            coordinates, distances = self.geometry(X)
            self.plain = [coordinates, (distances - distances.mean(1, keepdims=True)) @ self.whitening]

    def prior(self, late: LateCells, clone_fold: Array) -> Prior:
        assert self.geometry is not None
        return Prior(late, self.geometry, clone_fold)

    def unwhitened(self, coefficients: Array) -> Array:
        """Coefficients for the distances themselves."""
        split = len(coefficients) - self.whitening.shape[1]
        return np.vstack([coefficients[:split], self.whitening @ coefficients[split:]]).astype("f4")

    def predictor(self, stack: Stack) -> Predictor:
        kept = replace(stack, coefficients=self.unwhitened(stack.coefficients), mix=stack.mix.mean(1))
        return Predictor(kept, self.geometry)


def predictive_part(rows: Array, n_predictive: int) -> Array:
    """Rows of the embedding with zeros for the other components, which then get no coefficient."""
    return with_width(rows[:, :n_predictive], rows.shape[1])


def _draws(observed: Observed, learners: list[Learner], mix: Array, rng: np.random.Generator) -> Array:
    """A wild bootstrap: the coefficients that left-out errors give with random signs.

    The embedding was itself learned from these clones, which its few coefficients do not show. So its share of the
    errors is taken to be that of the distance kernel, which learns as freely.
    """
    errors = observed.units.clone_means(blended([learner.errors for learner in learners], mix))
    signs = observed.units.signs(N_DRAWS, rng)[:, None]
    flipped = (errors[:, :, None] * signs).reshape(len(errors), -1).astype("f4")
    shares = np.repeat([0 * mix[0], mix[1], mix[0] * learners[0].regression.values.any() + mix[2]], N_DRAWS, axis=1)
    draws = joined([share * learner.coefficients(flipped) for share, learner in zip(shares, learners, strict=True)])
    draws[0] += observed.shares @ flipped
    if observed.units.by_subject:  # The errors are of clones left out, while their subject helped to set the slopes.
        draws *= np.sqrt(observed.units.n_units / (observed.units.n_units - 1))
    return draws


@single_blas_thread()
def cross_fit(
    whole: Target,
    blocks: Blocks | None,
    embedding: Array,
    n_predictive: int,
    fold: Array,
    seed: int | np.random.Generator = 0,
    late: LateCells | None = None,
    purpose: str = "",
) -> tuple[list[Predictor], Test]:
    """A predictor without each fold, last the one from all clones, and the test of the former on their folds.

    `embedding` and `fold` have a row for every cell. Without `blocks` only the embedding is used.
    With a `purpose`, the log says what was left out.
    """
    rng = np.random.default_rng(seed)
    target, _ = whole.sample(STACK_CELLS, rng, blocks=blocks, purpose=purpose)
    units = target.units
    X = None if blocks is None else blocks.take(units.rows)
    folds = (*range(fold.max() + 1), -1)  # that each fit leaves out
    prepared = Features(X, target.landmark_weights, rng)
    prior = None if late is None else prepared.prior(late, whole.units.of_clones(fold[whole.units.rows]))
    rows, fold = embedding[units.rows], fold[units.rows]
    features = [predictive_part(rows, n_predictive), *prepared.plain]

    def fit_without(job: tuple[int, np.random.Generator]) -> Predictor:
        left_out, rng = job
        clones = units.of_clones(fold) != left_out
        part = target.select(clones).refitted()
        resamples = resample(part.working, rng)
        seen = [each[fold != left_out] for each in features]
        learners = [Learner.fit(each, part, resamples) for each in seen]
        guess = None if prior is None else prior.guess(seen[LINEAR], fold[fold != left_out], part.working, left_out)
        stack = Stack.fit(part, learners, np.hstack(seen), resamples, guess)
        predictor = prepared.predictor(stack)
        if left_out >= 0 or blocks is None:
            return predictor
        return replace(predictor, draws=prepared.unwhitened(_draws(part.working, learners, stack.mix, rng)))

    predictors = list(thread_map(fit_without, zip(folds, rng.spawn(len(folds)), strict=True)))
    parts = predictors[-1].features(X, rows)
    held_out = np.empty((len(rows), target.observed.values.shape[1]))
    for i in np.unique(fold):
        own = fold == i
        index = predictors[i].index([part[own] for part in parts])
        stack = predictors[i].stack
        # A fold's mean is high where that of the others is low, so the mean is no part of the test.
        held_out[own] = target.family.scored(index, stack.link).T - stack.mean
    test = _test(target, held_out)
    if any(arm.left_out for model in target.models for arm in model.arms):
        # R² is then no surer than the agreement that it comes from, which counts the samples too.
        z = max(-ndtri(test.decisive), 1)
        test = replace(test, margin=float(np.fmax(test.margin, CRITICAL * abs(test.r2) / z)))
    return predictors, test


def _test(target: Target, held_out: Array) -> Test:
    """Survival, growth and a comparison of arms are tested by their models, with the prediction as the feature."""
    if target.models and not target.family.of_clones and len(target.arms) == 1:
        return Agreement.of(target.weighted_models[0].arms[0], held_out).test(over_replicates=True)
    test = Agreement.of(target.working, held_out).test(over_replicates=True)
    if not target.models:
        return test
    X = sp.csc_array(target.units.clone_means(held_out))

    def pvalue(target: Target) -> float:
        """One-sided, and over several fates by Simes's rule."""
        z = np.diagonal(Estimate.spanning(target.readings(X, features=LEARNED, solved=False)).z)
        return float(np.fmin.reduce(np.r_[1, adjusted(ndtr(-z))]))

    by_clone = pvalue(target.with_units(Units.without_subjects))
    by_unit = max(by_clone, pvalue(target)) if target.units.by_subject else by_clone
    return replace(test, pvalue=np.nan if np.isnan(test.pvalue) else by_unit, clone_pvalue=by_clone)
