"""Models of growth and survival, one for each reading (alternative assumption) that the data allow."""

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

# Number of clones above the minimum size that are needed to estimate a state's mean clone size to about a third.
SIZED_CLONES = 50
MANY_COUNTS = 20  # Cells or reads. Weights computed from fewer counts bias a ratio by over 5%.
FEW_COUNTS = 5  # With fewer counts, k in `damping` is so large that the weights gain nothing.
MIX_HALVINGS = 12  # Bisection steps in `damping`, which find the mixing proportion to about 1e-4.
SMALL_STATE = 0.05  # A stratum's low expected count is taken at this quantile of its clones.
VANISHED = 1e-9  # Negligible weight that keeps a clone with no counts on either side among the observations.
AS_COUNTED = "if the early cells were all that a clone had"
AS_SAMPLE = "if the early cells were a sample of their clone"
SIZE_CONFOUNDED = "few clones differ in their number of early cells, so size and growth cannot be told apart"
BY_HAZARD = "by the chance of being sampled again"


@dataclass(frozen=True)
class Missed:
    """A reading in which some of the clones' cells or reads were present but went undetected."""

    doubt: str
    futures: Futures  # including the undetected cells or reads
    early: Array  # for each clone, the factor by which it had more early cells

    @property
    def amounts(self) -> Array:
        return self.futures.weighted_amounts


def ratio(counts: Array, reference: Array, weights: Array, units: Units) -> Observed:
    """Return counts / (counts + reference), weighted by the sum. Its logit is the log ratio of their means.

    Within each stratum, each side is rescaled so that its total is its effective number of clones (Kish). This removes
    sampling depth, and weights each side and stratum by the information that it holds.
    """
    sides = np.array([counts, reference]) * weights  # 2 x clones
    totals, squares = (np.array([np.bincount(units.stratum, side) for side in sides**k]) for k in (1, 2))
    scale = totals / squares.clip(1e-300) * totals.all(0)
    sides = sides * scale[:, units.stratum] + VANISHED * (weights > 0)
    both = sides.sum(0)
    return Observed((sides[0] / both.clip(1e-300))[:, None], both, units)


def size_identifiability(futures: Futures, arm: int) -> float:
    """Return how well clone size can be separated from growth, from 0 to 1.

    Only clones with more than the minimum number of early cells show which states have large clones.
    """
    n_cells = futures.units.n_cells[futures.exposed[:, arm]]
    return min(1, np.sum(n_cells > n_cells.min(initial=np.iinfo(int).max)) / SIZED_CLONES)


def _caveat(futures: Futures, arms: list[int]) -> str:
    return SIZE_CONFOUNDED * any(size_identifiability(futures, arm) < 1 for arm in arms)


def _true_sizes(futures: Futures, arm: int) -> Array:
    """Estimate each clone's true size per observed early cell. The estimate is valid only in sums over clones.

    A clone is observed only if it has an early cell, so its count n overstates the size of a small clone. For a Poisson
    count with mean m, m f(n) has the same expectation as n f(n - 1) (Robbins's estimator). Here f is the weight per
    cell, and 0 below the minimum count. The result is shrunk toward 1 where size is poorly identified.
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
    """Return weights that keep a few large clones from dominating the ratio between two arms.

    The weight is k / (k + size), where size is the clone's amount relative to that expected for its state. Taking the
    size from one arm biases the ratio toward the other, and more so in states with noisier clones. So the size is the
    mixture of both arms at which the two biases cancel. They do not cancel at low counts, so k is raised until it
    corresponds to `MANY_COUNTS` in nearly all states. Clones above `FULL_SIZE` early cells are also scaled down to it.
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
    """Return the ratio of the same clones' amounts in two arms, in which initial clone size cancels."""
    is_known = futures.exposed[:, arms[0]] & futures.exposed[:, arms[1]]
    counts, reference = (capped(weights * amounts[:, arm], is_known) for arm in arms)
    return ratio(counts, reference, is_known * 1.0, futures.units)


def growth(futures: Futures, arms: list[int], missed: list[Missed], paired: Array | None) -> list[Model]:
    """Return the models of growth: a clone's amount relative to its control arm if paired, else to its early cells.

    `paired` holds the weights from `damping` if the same clones were in both arms, and is None otherwise.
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
    """Return the models of survival. Between two arms, both the amounts and the hazards of resampling must differ.

    Slow growth in both arms cancels in the ratio of amounts. Having more chances to survive, as a larger clone does,
    cancels in the ratio of hazards.
    """
    seen = tuple(futures.survival(arm) for arm in arms)
    if len(arms) == 1:
        return [Model(seen, doubt=AS_COUNTED, caveat=_caveat(futures, arms)), *_at_true_size(futures, arms[0], missed)]
    models = growth(futures, arms, missed, paired)
    return [*models, Model(seen, glm.CLOGLOG, BY_HAZARD)] if all(map(_shows_hazard, seen)) else models


def _shows_hazard(seen: Observed) -> bool:
    """Return whether enough clones vanish in this arm to estimate a hazard ratio.

    At twice the hazard the vanishing fraction is squared, and `MIN_CLONES` clones must still be expected to vanish.
    """
    vanished = 1 - seen.values[seen.is_known]
    return bool(vanished.sum() ** 2 >= MIN_CLONES * len(vanished))


def _at_true_size(futures: Futures, arm: int, missed: list[Missed]) -> list[Model]:
    """Return models of survival in one arm, corrected for clones being larger than their early cells suggest.

    If the hazard h is proportional to size, survival rises by h exp(-h) per unit of log size.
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
