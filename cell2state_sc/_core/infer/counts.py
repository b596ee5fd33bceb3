"""Growth and survival as models, with each reading that the data allow."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.futures import Futures
from ..design.giants import capped
from ..design.observed import Observed
from ..design.units import FULL_SIZE, MIN_CLONES, Units, size_weight
from . import glm
from .model import Model

SIZED_CLONES = 50  # with more than the fewest early cells. So many give a state's mean size to about a third.
MANY_COUNTS = 20  # cells or reads. Weights that follow fewer bias a ratio by over 5%.
FEW_COUNTS = 5  # With fewer, k is so large that the weights gain nothing.
MIX_HALVINGS = 12  # They give the mix to 1e-4.
SMALL_STATE = 0.05  # of the clones: the smallest state whose counts must be that many
VANISHED = 1e-9  # the weight of a clone that neither side has. It tells nothing, and stays a clone of the study.
AS_COUNTED = "if the early cells were all that a clone had"
AS_SAMPLE = "if the early cells were a sample of their clone"
SIZE_CONFOUNDED = "few clones differ in their number of early cells, so size and growth cannot be told apart"
BY_HAZARD = "by the chance of being sampled again"


@dataclass(frozen=True)
class Missed:
    """The reading in which some of the clones' cells or reads were there, and were not counted."""

    doubt: str
    futures: Futures  # with those
    early: Array  # for each clone, the factor by which it had more early cells

    @property
    def amounts(self) -> Array:
        return self.futures.weighted_amounts


def ratio(counts: Array, reference: Array, weights: Array, units: Units) -> Observed:
    """The share of the `counts` in both, weighted by both. Its logit is the log ratio of their means.

    In each stratum, each side is scaled to its effective number of clones. That takes depth out, and lets a side and a
    stratum weigh as much as they tell.
    """
    sides = np.array([counts, reference]) * weights  # 2 x clones
    totals, squares = (np.array([np.bincount(units.stratum, side) for side in sides**k]) for k in (1, 2))
    scale = totals / squares.clip(1e-300) * totals.all(0)
    sides = sides * scale[:, units.stratum] + VANISHED * (weights > 0)
    both = sides.sum(0)
    return Observed((sides[0] / both.clip(1e-300))[:, None], both, units)


def size_identifiability(futures: Futures, arm: int) -> float:
    """From 0 to 1, how far enough clones have several early cells to show which states have large clones."""
    n_cells = futures.units.n_cells[futures.exposed[:, arm]]
    return min(1, np.sum(n_cells > n_cells.min(initial=np.iinfo(int).max)) / SIZED_CLONES)


def _caveat(futures: Futures, arms: list[int]) -> str:
    return SIZE_CONFOUNDED * any(size_identifiability(futures, arm) < 1 for arm in arms)


def _true_sizes(futures: Futures, arm: int) -> Array:
    """For each early cell that was seen of a clone, how many a second sample would hold. It is right for sums alone.

    A clone is seen only if it has an early cell, so n cells overstate a small one. For a Poisson count with the mean m,
    m f(n) has the expectation of n f(n - 1) (Robbins). Here f is the weight of a clone's cell, and 0 below the fewest.
    """
    n = futures.units.n_cells
    fewer = (n - 1).clip(1)
    is_beyond = n > n[futures.exposed[:, arm]].min(initial=n.max())
    robbins = is_beyond * (n * size_weight(fewer) / fewer) / size_weight(n)
    identifiability = size_identifiability(futures, arm)
    return identifiability * robbins + 1 - identifiability


def _per_cell(futures: Futures, amounts: Array, arm: int) -> Array:
    return capped(amounts[:, arm], futures.exposed[:, arm]) / futures.units.n_cells


def damping(futures: Futures, arms: list[int], states: Array) -> Array:
    """A weight for each clone in a ratio of two arms, so that a few large clones do not decide it.

    It is k / (k + size), with the size against that of the clone's state. A size that is read from one arm biases the
    ratio toward the other, the more so the noisier a state's clones are. So it is the mix of both arms at which those
    biases cancel. With few counts they would not, so k is raised until it stands for many counts in all states.
    """
    is_known = futures.exposed[:, arms[0]] & futures.exposed[:, arms[1]]
    units, of_cells = replace(futures.units, covariates=states), (FULL_SIZE / futures.units.n_cells).clip(max=1)
    amounts = np.array([capped(futures.amounts[:, arm], is_known) * is_known for arm in arms])  # 2 x clones
    usual = np.exp([glm.fit(Observed(own[:, None], is_known * 1.0, units), glm.LOG).linear for own in amounts])
    first, second = amounts / usual
    counts = pd.Series(np.where(is_known, np.max(usual * futures.counts_per_amount[:, arms].T, axis=0), np.nan))
    fewest = counts.groupby(units.stratum).quantile(SMALL_STATE).fillna(1).to_numpy()[units.stratum]
    k, is_damped = (MANY_COUNTS / fewest).clip(1), is_known & (fewest >= FEW_COUNTS)
    if not is_damped.any():
        return of_cells

    def weights(mix: float) -> Array:
        return np.where(is_damped, k / (k + mix * first + (1 - mix) * second), 1)

    differences = (first - second - np.mean((first - second)[is_damped])) * is_damped
    low, high = 0.0, 1.0
    for _ in range(MIX_HALVINGS):
        mix = (low + high) / 2
        low, high = (mix, high) if weights(mix) @ differences > 0 else (low, mix)
    return weights((low + high) / 2) * of_cells


def _between_arms(futures: Futures, amounts: Array, arms: list[int], weights: Array) -> Observed:
    """The same clones' amounts in two arms, in which their size cancels."""
    is_known = futures.exposed[:, arms[0]] & futures.exposed[:, arms[1]]
    counts, reference = (capped(weights * amounts[:, arm], is_known) for arm in arms)
    return ratio(counts, reference, is_known * 1.0, futures.units)


def growth(futures: Futures, arms: list[int], missed: list[Missed], paired: Array | None) -> list[Model]:
    """The ratio of a clone's amount to that in the control or, if it has none there, to its early cells.

    `paired` has the clones' `damping`, where each was in both of two arms.
    """
    if paired is not None:
        readings = [("", futures.amounts), *((each.doubt, each.amounts) for each in missed)]
        return [Model((_between_arms(futures, own, arms, paired),), glm.LOGIT, doubt) for doubt, own in readings]

    def model(doubt: str, amounts: Array, sizes: list[Array]) -> Model:
        units = futures.units
        each = (
            ratio(_per_cell(futures, amounts, arm), size, units.size_weights * futures.exposed[:, arm], units)
            for arm, size in zip(arms, sizes, strict=True)
        )
        return Model(tuple(each), glm.LOGIT, doubt)

    sizes = [_true_sizes(futures, arm) for arm in arms]
    models = [replace(model(AS_SAMPLE, futures.amounts, sizes), caveat=_caveat(futures, arms))]
    if any(size_identifiability(futures, arm) for arm in arms):
        models.append(model(AS_COUNTED, futures.amounts, [np.ones(futures.units.n_clones)] * len(arms)))
    return models + [model(each.doubt, each.amounts, [size * each.early for size in sizes]) for each in missed]


def survival(futures: Futures, arms: list[int], missed: list[Missed], paired: Array | None) -> list[Model]:
    """Between two arms, a difference must show in the amounts and in the hazards of being sampled again.

    Slow growth cancels in the former, and more chances to survive cancel in the latter.
    """
    seen = tuple(futures.survival(arm) for arm in arms)
    if len(arms) == 1:
        return [Model(seen, doubt=AS_COUNTED, caveat=_caveat(futures, arms)), *_at_true_size(futures, arms[0], missed)]
    models = growth(futures, arms, missed, paired)
    return [*models, Model(seen, glm.CLOGLOG, BY_HAZARD)] if all(map(_shows_hazard, seen)) else models


def _shows_hazard(seen: Observed) -> bool:
    """An arm in which next to no clone would vanish at twice the hazard cannot show that one state has more chances."""
    vanished = 1 - seen.values[seen.is_known]
    return bool(vanished.sum() ** 2 >= MIN_CLONES * len(vanished))


def _at_true_size(futures: Futures, arm: int, missed: list[Missed]) -> list[Model]:
    """Survival in one arm, less what each clone owes to being larger than its early cells suggest.

    Where the hazard h follows size, survival rises by h exp(-h) for each unit of log size.
    """
    seen, counts = futures.survival(arm), _per_cell(futures, futures.amounts, arm)
    plain = replace(seen, units=futures.units)

    def relative(values: Array) -> Array:
        return values / plain.stratum_means(values[:, None])[:, 0].clip(1e-300)

    hazard = -np.log1p(-(seen.values - seen.residuals).clip(0, 1 - 1e-9))
    rise = plain.stratum_means(hazard * np.exp(-hazard))
    suggested, sizes = relative(counts - seen.adjust(counts[:, None])[:, 0]), _true_sizes(futures, arm)
    excess = [(AS_SAMPLE, relative(sizes) - suggested)] if size_identifiability(futures, arm) else []
    for each in missed:
        unseen = relative(_per_cell(futures, each.amounts, arm)) - relative(counts)
        excess.append((each.doubt, relative(sizes * each.early) - suggested - unseen))
    return [Model((replace(plain, values=seen.residuals - rise * own[:, None]),), doubt=doubt) for doubt, own in excess]
