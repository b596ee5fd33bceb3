"""From a pilot to other numbers of clones: smaller experiments are drawn from it, and larger ones extrapolated."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..embed.settings import Settings
from ..infer.estimate import ONE_SIDED_CRITICAL, Estimate
from ..infer.variance import Variance
from ..predict.predictor import cross_fit
from .evaluation import Experiment
from .scores import held_out_metrics, resampled_metrics

DRAWN_SHARE = 0.8  # of the pilot at most, so that clones are left to score on
MAX_Z = 8  # A z-score is clipped here, since larger ones would only inflate the spread between draws.
DRAWN_CLONES = 1600  # For each size, the drawn experiments hold about this many clones in all,
MIN_DRAWS, MAX_DRAWS = 3, 24  # as far as these limits on their number allow.
PRIOR_DRAWS = 4  # A few z-scores can agree by chance, so their variance is shrunk toward 1 as by this many more.
SURE = 0.999  # At this power, further draws would change no plan.


@dataclass(frozen=True)
class Plan:
    n_clones: int
    z: float  # the mean of the test's statistic
    power: float
    r2: float
    low: float
    high: float


def is_enough(n_clones: int, draws: list[tuple[float, float, float]], n_pilot: int) -> bool:
    """Small experiments are cheap and differ most, so they are drawn more often, unless the power is plainly 1."""
    most = int(np.clip(DRAWN_CLONES // n_clones, MIN_DRAWS, MAX_DRAWS))
    if len(draws) < max(MIN_DRAWS, most // 4):
        return False
    return len(draws) == most or summarise(n_clones, np.array(draws), n_pilot).power > SURE


def _power(z: float, variance: float) -> float:
    """The chance that a z-score with this mean and variance is significant."""
    return float(ndtr((z - ONE_SIDED_CRITICAL) / np.sqrt(variance)))


def draw(pilot: Experiment, n_clones: int, settings: Settings, rng: np.random.Generator) -> tuple[float, float, float]:
    """One experiment: its test's z, its R² on the other clones, and the standard error that the pilot's size gives."""
    seen = pilot.futures.units.draw(pilot.informative, n_clones, rng) & pilot.is_random
    embedded = pilot.embed(seen, settings, rng, quick=True)

    target = pilot.target.select(seen)
    blocks, late = Blocks(pilot.X), pilot.late_cells and pilot.late_cells.select(seen)
    predictors, test = cross_fit(target, blocks, embedded.held_out, embedded.n_predictive, embedded.fold, late=late)
    scored, full = pilot.target.on_working_scale(), predictors[-1]
    index = full.index(full.features(pilot.X[: len(embedded.full)], embedded.full))
    predicted = target.family.scored(index, full.stack.link).T
    rest = scored.observed.is_known & ~seen
    r2 = held_out_metrics(scored, scored.observed.weighted(seen), predicted, rest)["r2"]
    spread = resampled_metrics(scored, predicted, rest, 20, rng)["r2"].std()
    z = np.clip(-ndtri(test.pvalue), -MAX_Z, MAX_Z)
    return float(z), r2, float(spread * np.sqrt(rest.sum() / np.count_nonzero(scored.observed.weights)))


def summarise(n_clones: int, draws: Array, n_pilot: int) -> Plan:
    """Draws from one pilot overlap, and so vary less than new experiments would. That share is added back."""
    z, r2, errors = draws.T
    overlap = n_clones / n_pilot
    spread = (len(z) * z.var() + PRIOR_DRAWS) / (len(z) - 1 + PRIOR_DRAWS)
    power = _power(z.mean(), spread + overlap)
    variance = Variance(np.nanvar(r2, ddof=1), len(r2) - 1) + Variance(np.nanmean(np.square(errors)))
    found = Estimate.student(np.nanmean(r2), variance.value, variance.freedom)
    low, high = float(found.low), min(float(found.high), 1)
    return Plan(n_clones, float(z.mean()), power, float(found.effect), low, high)


def _along_curve(n_clones: int, known: int, r2: float, limit: float) -> float:
    """The learning curve limit * n / (n + half) through `r2` at `known` clones."""
    if not 0 < r2 < limit:
        return r2
    half = known * (limit / r2 - 1)
    return limit * n_clones / (n_clones + half)


def extrapolate(n_clones: int, smaller: Plan, largest: Plan, ceiling: float) -> Plan:
    """z grows at least with the root of the clones. R² follows the curve through two sizes, below the ceiling.

    The interval runs from no gain at all to the curve that ends at the ceiling.
    """
    growth = n_clones / largest.n_clones
    z = largest.z * np.sqrt(growth)
    # The pilot's sampling error in z is scaled up by the same factor.
    power = max(largest.power, _power(z, 1 + growth))

    largest = replace(largest, r2=max(largest.r2, smaller.r2))  # More clones do no harm; a dip is noise.
    limit = largest.r2
    if 0 < smaller.r2 < largest.r2 and smaller.n_clones < largest.n_clones:  # 1 / R² is straight in 1 / n.
        slope = (1 / smaller.r2 - 1 / largest.r2) / (1 / smaller.n_clones - 1 / largest.n_clones)
        limit = 1 / max(1 / largest.r2 - slope / largest.n_clones, 1 / max(ceiling, largest.r2), 0.5 / largest.r2)
    r2 = _along_curve(n_clones, largest.n_clones, largest.r2, limit)
    high = _along_curve(n_clones, largest.n_clones, largest.high, ceiling)
    return Plan(n_clones, float(z), power, r2, largest.low, max(high, r2))
