"""The paper's protocol, by clone or subject: fit on half of them and score on the others, many times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread
from ..design.futures import Futures
from ..design.sampling import log_sample
from ..embed.settings import Settings
from ..predict.bagging import resample
from ..predict.fit import Embedded, embed
from ..predict.predictor import STACK_CELLS, Features, predictive_part
from ..predict.prior import LateCells
from ..predict.stack import Learner, Stack
from ..predict.target import Target
from . import readout
from .baselines import BASELINES
from .scores import constant, effects, held_out_metrics

MAX_CLONES = 10_000  # The intervals are then narrower than any difference that matters.
SPLIT_CELLS = 2 * STACK_CELLS  # so that a half is what a stack trains on

Score = tuple[str, float, float, str, str, float]  # method, n_comps, gamma, sample, metric, value


@dataclass(frozen=True)
class Experiment:
    """Clones in memory: the early cells are the first rows of X, and the late cells the rest."""

    X: Array
    futures: Futures
    target: Target
    is_random: Array  # The other clones are here for a rare outcome. Whatever takes no weights leaves them out.
    late_cells: LateCells | None
    halves: tuple[Target, ...] = ()  # the outcome in the samples to learn from, and in those that score held-out clones

    @classmethod
    def gather(
        cls,
        blocks: Blocks,
        futures: Futures,
        target: Target,
        late_cells: LateCells | None,
        rng: np.random.Generator,
        halves: tuple[Target, ...] = (),
    ) -> "Experiment":
        whole, uniform = futures.units, rng.random(futures.units.n_clones)
        n_informative = int(np.count_nonzero(futures.linked * target.observed.weights))
        rate = MAX_CLONES / max(n_informative, MAX_CLONES)
        chance = (rate * target.priorities(blocks if rate < 1 else None)).clip(max=1)
        chosen = uniform < chance
        futures, target = futures.select(chosen), target.weighted(rate / chance).select(chosen)
        halves = tuple(half.weighted(rate / chance).select(chosen) for half in halves)
        log_sample("for the scores", futures.units, whole.n_clones, len(whole.rows))
        rows = np.r_[futures.units.rows, futures.late.rows] if futures.cells else futures.units.rows
        early, late = np.split(np.arange(len(rows)), [len(futures.units.rows)])
        cells = futures.cells and replace(futures.cells, rows=late)
        futures = replace(futures, units=replace(futures.units, rows=early), cells=cells)
        target, *others = (
            replace(each, observed=replace(each.observed, units=replace(each.units, rows=early)))
            for each in (target, *halves)
        )
        late_cells = late_cells and late_cells.select(chosen)
        return cls(blocks.take(rows), futures, target, uniform[chosen] < rate, late_cells, tuple(others))

    @property
    def informative(self) -> Array:
        """The linked clones that have the outcome, of those drawn at random."""
        return self.futures.linked & self.target.observed.is_known & self.is_random

    def embed(self, seen: Array, settings: Settings, rng: np.random.Generator, *, quick: bool = False) -> Embedded:
        futures = self.futures.select(seen & self.is_random)
        return embed(Blocks(self.X), futures, self.futures.units.rows, settings, rng, quick=quick)


class Split:
    """One half of the units to learn from. Nothing of the others is seen before they are predicted."""

    def __init__(self, experiment: Experiment, rng: np.random.Generator) -> None:
        self.seen = experiment.target.units.halve(experiment.informative, rng)
        target, clones = experiment.target.sample(SPLIT_CELLS, rng, blocks=Blocks(experiment.X))
        retest = None
        if experiment.halves:
            factor = target.factor / experiment.target.factor[clones]
            cells = np.searchsorted(experiment.target.units.select(clones).rows, target.units.rows)
            target, retest = (half.select(clones).weighted(factor).thinned(cells) for half in experiment.halves)
        self.clones, self.unit = clones, experiment.target.units.unit
        self.target, self.retest = target.on_working_scale(), retest and retest.on_working_scale()
        self.observed, self.is_held_out = self.target.observed, ~self.seen[clones]
        self.is_seen = self.seen[clones] & self.observed.is_known
        self.train = self.is_seen[self.observed.units.clone]
        self.fitted = self.observed.weighted(self.is_seen)

        units = target.units.select(self.is_seen).unstratified()
        self.fold = np.zeros(len(self.is_seen), int)
        self.fold[self.is_seen] = units.assign_folds(np.ones(units.n_clones, bool), rng)

    def folds_of_seen(self) -> Array:
        """For every clone of the half, the fold of its unit, also if the clone itself has no value."""
        fold = np.full(self.unit.max() + 1, -1)
        fold[self.unit[self.clones]] = self.fold
        return fold[self.unit[self.seen]]

    def plain(self, name: str, X: Array, new: Array, rng: np.random.Generator) -> Array:
        """A baseline's prediction for `new`. It knows no nuisance, so that is taken out of what it learns from."""
        observed, clone, family = self.observed, self.observed.units.clone, self.target.family
        nuisance = effects(self.fitted, observed.units.clone_means(X.astype("f8")), of_outcome=False)[clone]
        Y = family.exhaustive(observed.values - effects(self.fitted, observed.values))
        if family.is_probability:
            Y = Y.clip(0) / Y.clip(0).sum(1, keepdims=True).clip(1e-30)  # A clone may have no value in these samples.
        data = readout.Examples(X - nuisance, Y[clone], observed.cell_weights, self.fold[clone], family.is_probability)
        return BASELINES[name](data.select(self.train), rng)(new - nuisance)[:, : observed.values.shape[1]]

    def scores(self, method: str, n_comps: float, gamma: float, predicted: Array) -> Iterator[Score]:
        for sample, side in (("in", self.is_seen), ("out", self.is_held_out)):
            stratum = self.observed.units.stratum
            is_new = self.observed.units.by_subject and not np.isin(stratum[side], stratum[self.is_seen]).all()
            target = self.retest if self.retest and sample == "out" else self.target
            # The own level of a new patient or sample is no signal, and the others do not tell it.
            fitted = target.observed.weighted(side) if is_new or target is self.retest else self.fitted
            found = held_out_metrics(target, fitted, predicted, side)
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
    cells, train = split.target.units.rows, split.train
    X, target = experiment.X[cells], split.target.select(split.is_seen).refitted()
    resamples = resample(target.working, rng)
    features = Features(X[train], target.landmark_weights, rng)
    plain = [Learner.fit(part, target, resamples) for part in features.plain]
    guess = None
    if experiment.late_cells is not None:
        prior = features.prior(experiment.late_cells.select(split.seen), split.folds_of_seen())
        guess = prior.guess(features.plain[0], split.fold[split.is_seen][target.units.clone], target.working)

    scores: list[Score] = []
    for i, settings in enumerate(fits):
        gamma = settings.gamma if i and settings.gamma else np.nan
        embedded = experiment.embed(split.seen, settings, rng, quick=True)
        embedding, held_out = embedded.full[cells], embedded.held_out[cells]
        for n_comps in dimensions:
            rows = predictive_part(held_out[train, :n_comps], embedded.n_predictive)
            learners = [Learner.fit(rows, target, resamples), *plain]
            stack = Stack.fit(target, learners, np.hstack([rows, *features.plain]), resamples, guess)
            predictor = features.predictor(stack)
            index = predictor.index(predictor.features(X, embedding[:, :n_comps]))
            scores += split.scores("cell2state", n_comps, gamma, predictor.stack.link(index).T)

            alone = split.plain("linear", held_out[:, :n_comps], embedding[:, :n_comps], rng)
            scores += split.scores("embedding", n_comps, gamma, alone)
    for name in baselines:
        scores += split.scores(name, np.nan, np.nan, split.plain(name, X, X, rng))
    return [*scores, *split.scores("constant", np.nan, np.nan, constant(split.fitted))]


def half_width(deviation: Array, n_splits: int, n_units: int) -> Array:
    """Of the 95% interval. Splits share their clones, so the variance is corrected as by Nadeau and Bengio (2003)."""
    from scipy.stats import t

    return t.ppf(0.975, min(n_splits, n_units) - 1) * deviation * np.sqrt(1 / n_splits + 1)
