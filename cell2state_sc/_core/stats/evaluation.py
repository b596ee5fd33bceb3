"""The paper's protocol, by clone: fit on half of the clones and score on the others, many times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array, group_means, sample_within
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread
from ..design.experiment import N_FOLDS, Design, clone_weights, training_cells
from ..learn.settings import Settings
from ..model import readout
from ..model.fit import fit
from ..model.readout import ReplicateEffects, Training
from .baselines import BASELINES

MAX_CLONES = 10_000
MAX_CELLS = 32  # of a clone at each time, for scores and baselines

Score = tuple[str, float, float, str, str, float]  # method, n_comps, gamma, sample, metric, value


@dataclass(frozen=True)
class Problem:
    """Clones in memory: the early cells are the first rows of X, and the late cells the rest."""

    X: Array
    design: Design
    observed: Array  # clones x outcomes
    counts: Array  # descendants with an outcome
    family: readout.Family

    @classmethod
    def gather(
        cls,
        blocks: Blocks,
        design: Design,
        observed: Array,
        counts: Array,
        family: readout.Family,
        rng: np.random.Generator,
    ) -> "Problem":
        chosen = np.ones(design.n_clones, bool)
        if np.count_nonzero(counts) > MAX_CLONES:
            chosen = rng.random(design.n_clones) < MAX_CLONES / np.count_nonzero(counts)
        design = design.select(chosen)
        rows = np.r_[design.early, design.late]
        early, late = np.split(np.arange(len(rows)), [len(design.early)])
        return cls(blocks.take(rows), replace(design, early=early, late=late), observed[chosen], counts[chosen], family)


def _metrics(predicted: Array, observed: Array, constant: Array, weights: Array, shares: bool) -> dict[str, float]:
    def squares(values: Array) -> float:
        return float(weights @ np.square(values).sum(1))

    scores = {"r2": 1 - squares(observed - predicted) / (squares(observed - constant) or np.nan)}
    if shares:  # A tie for the dominant fate gives each a part of the credit.
        dominant = observed == observed.max(1, keepdims=True)
        hits = (dominant / dominant.sum(1, keepdims=True))[np.arange(len(dominant)), predicted.argmax(1)]
        return scores | {"accuracy": float(weights @ hits)}
    ours, theirs = (values - constant - weights @ (values - constant) for values in (predicted, observed))
    spread = np.sqrt(squares(ours) * squares(theirs))
    return scores | {"r": float(weights @ (ours * theirs)[:, 0] / spread) if spread > 0 else 0.0}


def split_scores(
    problem: Problem,
    fits: Sequence[Settings],
    dimensions: Sequence[int],
    baselines: Sequence[str],
    rng: np.random.Generator,
) -> Iterator[Score]:
    """The scores of one split. Nothing of the held-out clones is seen before they are predicted."""
    design, seen = problem.design, problem.design.halve(problem.counts > 0, rng)
    rows, clone, _ = training_cells(design, problem.counts)
    kept = sample_within(clone, MAX_CELLS, rng)
    rows, clone = rows[kept], clone[kept]
    X, Y, train, size = problem.X[rows].astype("f8"), problem.observed[clone], seen[clone], np.bincount(clone)[clone]
    weights = clone_weights(design.n_early, problem.counts)[clone] / size

    fold, replicate = np.zeros(design.n_clones, int), design.replicate[clone]
    fold[rng.permutation(np.unique(clone[train]))] = np.arange(len(np.unique(clone[train]))) % N_FOLDS

    # Every method learns without the replicates' differences and gets them back, so none scores by batch.
    X -= group_means(X[train], replicate[train], weights[train], replicate.max() + 1)[replicate]
    data = Training(X, Y, weights, fold[clone], problem.family).select(train)
    effects = ReplicateEffects.learn(data, replicate[train], replicate.max() + 1)
    constant = np.broadcast_to(data.weights @ data.Y / data.weights.sum(), Y.shape)
    data = effects.remove(data, replicate[train])

    def scores(method: str, n_comps: float, gamma: float, predicted: Array) -> Iterator[Score]:
        for sample, side in (("in", train), ("out", ~train)):
            ours, usual = (effects.restore(values[side], replicate[side]) for values in (predicted, constant))
            found = _metrics(ours, Y[side], usual, 1 / size[side] / np.sum(1 / size[side]), problem.family == "shares")
            yield from ((method, n_comps, gamma, sample, metric, value) for metric, value in found.items())

    for i, settings in enumerate(fits):
        result = fit(Blocks(problem.X), design.select(seen), settings, rng)
        embedding, heldout = result.model.map(problem.X[rows]), result.cells.heldout[rows[train]]
        for n_comps in dimensions:
            coefficients = readout.fit(replace(data, X=heldout[:, :n_comps], fold=result.cells.fold[rows[train]]))
            predicted = readout.apply(coefficients, embedding[:, :n_comps], problem.family)
            yield from scores("cell2state", n_comps, settings.gamma if i and settings.gamma else np.nan, predicted)
    for name in baselines:
        with single_blas_thread():
            predicted = BASELINES[name](data, rng)(X)
        yield from scores(name, np.nan, np.nan, predicted)
    yield from scores("constant", np.nan, np.nan, constant)


def half_width(deviation: Array, n_splits: int) -> Array:
    """Of the 95% interval. Splits share their clones, so the variance is corrected as by Nadeau and Bengio (2003)."""
    from scipy.stats import t

    return t.ppf(0.975, n_splits - 1) * deviation * np.sqrt(1 / n_splits + 1)
