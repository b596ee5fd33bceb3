"""The paper's protocol, by clone: fit on half of the clones and score on the others, many times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread
from ..design.experiment import N_FOLDS, Design
from ..learn.settings import Settings
from ..model.fit import held_out_rows, learn
from ..model.predictor import TRAINING_CELLS, Training, proven
from ..model.stack import Problem
from ..model.target import Target
from . import readout
from .baselines import BASELINES
from .scores import constant, effects, held_out_metrics

MAX_CLONES = 10_000  # The intervals are then narrower than any difference that matters.
SCORED_CELLS = 2 * TRAINING_CELLS  # so that a half is what a stack trains on

Score = tuple[str, float, float, str, str, float]  # method, n_comps, gamma, sample, metric, value


@dataclass(frozen=True)
class Embedded:
    """All early cells of an experiment, by a fit on some of its clones."""

    full: Array
    held_out: Array
    fold: Array
    n_proven: int


@dataclass(frozen=True)
class Experiment:
    """Clones in memory: the early cells are the first rows of X, and the late cells the rest."""

    X: Array
    design: Design
    target: Target

    @classmethod
    def gather(cls, blocks: Blocks, design: Design, target: Target, rng: np.random.Generator) -> "Experiment":
        n_informative = int(np.count_nonzero(design.linked * target.observed.weights))
        chosen = rng.random(design.n_clones) < MAX_CLONES / max(n_informative, 1)
        design = design.select(chosen)
        rows = np.r_[design.early, design.late]
        early, late = np.split(np.arange(len(rows)), [len(design.early)])
        return cls(blocks.take(rows), replace(design, early=early, late=late), target.select(chosen))

    @property
    def informative(self) -> Array:
        """The linked clones that have the outcome."""
        return self.design.linked & (self.target.observed.weights > 0)

    def embed(self, seen: Array, settings: Settings, rng: np.random.Generator, *, quick: bool = False) -> Embedded:
        blocks, design = Blocks(self.X), self.design.select(seen)
        maps, clone_fold = learn(blocks, design, settings, rng, quick=quick)
        full = maps.full(self.X[: len(self.design.early)]).astype("f4")
        held_out, fold = full.copy(), np.full(len(full), -1, "i1")
        rows, crossed = held_out_rows(blocks, design, maps)
        held_out[rows], fold[design.early] = crossed, clone_fold[design.early_clone]
        return Embedded(full, held_out, fold, maps.evidence.n_proven)


class Split:
    """One half of the clones to learn from. Nothing of the others is seen before they are predicted."""

    def __init__(self, experiment: Experiment, rng: np.random.Generator) -> None:
        self.seen = experiment.design.halve(experiment.informative, rng)
        target, clones, self.cells = experiment.target.sample(SCORED_CELLS, rng)
        self.target = target.on_working_scale()
        self.observed, self.is_seen = self.target.observed, self.seen[clones]
        self.train = self.is_seen[self.observed.clone]
        self.fitted = self.observed.weighted(self.is_seen)

        self.fold = np.zeros(len(self.is_seen), int)
        self.fold[rng.permutation(np.flatnonzero(self.is_seen))] = np.arange(self.is_seen.sum()) % N_FOLDS

    def plain(self, name: str, X: Array, new: Array, rng: np.random.Generator) -> Array:
        """A baseline's prediction for `new`. It knows no nuisance, so that is taken out of what it learns from."""
        observed, clone, family = self.observed, self.observed.clone, self.target.family
        nuisance = effects(self.fitted, observed.clone_means(X.astype("f8")))[clone]
        Y = observed.values - effects(self.fitted, observed.values)
        if family == "survival":
            Y, family = np.hstack([Y, 1 - Y]), "shares"
        if family == "shares":
            Y = Y.clip(0) / Y.clip(0).sum(1, keepdims=True)
        data = readout.Training(X - nuisance, Y[clone], observed.cell_weights, self.fold[clone], family)
        return BASELINES[name](data.select(self.train), rng)(new - nuisance)[:, : observed.values.shape[1]]

    def scores(self, method: str, n_comps: float, gamma: float, predicted: Array) -> Iterator[Score]:
        for sample, side in (("in", self.is_seen), ("out", ~self.is_seen)):
            found = held_out_metrics(self.target, self.fitted, predicted, side)
            yield from ((method, n_comps, gamma, sample, metric, value) for metric, value in found.items())


@single_blas_thread()
def split_scores(
    experiment: Experiment,
    fits: Sequence[Settings],
    dimensions: Sequence[int],
    baselines: Sequence[str],
    rng: np.random.Generator,
) -> list[Score]:
    split = Split(experiment, rng)
    X, train = experiment.X[split.cells], split.train
    problem = Problem(split.target.select(split.is_seen), rng)
    training = Training(X[train], problem.observed.cell_weights, rng)
    learners = [problem.learner(part) for part in training.plain]

    scores: list[Score] = []
    for i, settings in enumerate(fits):
        gamma = settings.gamma if i and settings.gamma else np.nan
        embedded = experiment.embed(split.seen, settings, rng)
        embedding, held_out = embedded.full[split.cells], embedded.held_out[split.cells]
        for n_comps in dimensions:
            rows = proven(held_out[train, :n_comps], embedded.n_proven)
            predictor = training.predictor(problem, [problem.learner(rows), *learners], [rows, *training.plain])
            index = predictor.index(predictor.features(X, embedding[:, :n_comps]))
            scores += split.scores("cell2state", n_comps, gamma, predictor.stack.link(index).T)

            alone = split.plain("linear", held_out[:, :n_comps], embedding[:, :n_comps], rng)
            scores += split.scores("embedding", n_comps, gamma, alone)
    for name in baselines:
        scores += split.scores(name, np.nan, np.nan, split.plain(name, X, X, rng))
    return [*scores, *split.scores("constant", np.nan, np.nan, constant(split.fitted))]


def half_width(deviation: Array, n_splits: int) -> Array:
    """Of the 95% interval. Splits share their clones, so the variance is corrected as by Nadeau and Bengio (2003)."""
    from scipy.stats import t

    return t.ppf(0.975, n_splits - 1) * deviation * np.sqrt(1 / n_splits + 1)
