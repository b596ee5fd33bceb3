"""Choose the metric, the kernel's width and the ridges on a sample of clones, each left out in turn."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array
from .channels import Sample
from .kernel import KernelMap, mean_squared_distance, nystroem
from .metric import stretch
from .operator import regress, solve
from .ridge import Ridge
from .settings import Settings

RIDGES = np.logspace(-3, 2.5, 12)  # from interpolation to a flat map, for features of norm 1
GAMMAS = 4.0 ** np.arange(-2, 4)  # from a nearly linear kernel to one that sees only neighbours
FIRST_GAMMAS = (0.25, 1.0)
STRETCHED_GAMMAS = (1.0, 4.0)  # With fewer directions that count, a narrower kernel can be afforded.
MAX_UPDATES = 4  # of the metric; the rings in 50 dimensions take three
CLONES_FOR_MORE_UPDATES = 400  # With fewer, a second update mostly deepens the chance errors of the first.
MIN_IMPROVEMENT = 1.1  # Less is what an update gains by fitting noise.
N_GRADIENTS = 8  # components that shape the metric


@dataclass(frozen=True)
class Trial:
    """A kernel, with gamma in units of 1 / mean squared distance, and each channel's regression and best ridge."""

    score: float
    gamma: float
    features: KernelMap
    regressions: list[Ridge]
    ridges: list[float]


@dataclass(frozen=True)
class Widths:
    """The gammas that a map chose before its metric was stretched, and after."""

    first: float
    last: float


def _best_ridge(regression: Ridge, ridges: Array) -> tuple[float, float]:
    """The score, and the ridge that reaches it."""
    gains = regression.gains(ridges)
    # Targets that cannot be predicted are shrunk away later, so they only break ties among the ridges.
    scores = gains.clip(0).sum(1) + 1e-3 * gains.sum(1)
    return float(scores.max()), float(ridges[scores.argmax()])


def _best(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.score)


def tune(
    sample: Sample,
    center: Array,
    metric: Array,
    landmarks: Array,
    settings: Settings,
    known: Widths | None,
    rng: np.random.Generator,
) -> tuple[Trial, Widths]:
    """Fit, stretch the metric along the fit's gradients, and repeat while that pays; then walk to the best width.

    With `known` widths, no others are tried.
    """
    ridges = RIDGES if settings.ridge is None else np.array([max(settings.ridge[0], 1e-6)])
    centred = (sample.X - center).astype("f4")

    def normalised(metric: Array) -> Array:
        return metric / np.float32(np.sqrt(mean_squared_distance(centred @ metric)))

    def attempt(metric: Array, gamma: float) -> Trial:
        features = nystroem(center, metric * np.float32(np.sqrt(gamma)), landmarks)
        regressions = regress(features(sample.X), sample)
        scores, chosen = zip(*(_best_ridge(regression, ridges) for regression in regressions), strict=True)
        return Trial(sum(scores), gamma, features, regressions, list(chosen))

    metric = normalised(metric)
    trials = [attempt(metric, gamma) for gamma in ((known.first,) if known else FIRST_GAMMAS)]
    first = _best(trials).gamma
    gammas: tuple[float, ...] = (known.last,) if known else STRETCHED_GAMMAS
    for _ in range(MAX_UPDATES if sample.linked.sum() >= CLONES_FOR_MORE_UPDATES else 1):
        earlier = _best(trials)
        operator = solve(earlier.regressions, earlier.ridges, N_GRADIENTS, rng)
        metric = normalised(metric @ stretch(sample.X, earlier.features, operator))
        trials = [attempt(metric, gamma) for gamma in gammas]
        if _best(trials).score < MIN_IMPROVEMENT * earlier.score:
            break
        gammas = (_best(trials).gamma,)
    if settings.gamma is not None and not known:
        trials = [attempt(metric, settings.gamma)]

    while True:
        best = _best(trials)
        neighbours = {best.gamma / 4, best.gamma * 4} & set(GAMMAS)
        untried = neighbours - {trial.gamma for trial in trials}
        if not untried or known or settings.gamma is not None:
            return best, Widths(first, best.gamma)
        trials.append(attempt(metric, min(untried)))
