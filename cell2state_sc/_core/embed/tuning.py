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
class Choice:
    """What is chosen for one metric."""

    gamma: float  # in units of 1 / mean squared distance
    ridges: list[float]  # for each channel


@dataclass(frozen=True)
class Trial:
    """A kernel, with each channel's regression on its features."""

    score: float
    choice: Choice
    features: KernelMap
    regressions: list[Ridge]


def _best_ridge(regression: Ridge, ridges: Array) -> tuple[float, float]:
    """The score, and the ridge that reaches it."""
    gains = regression.gains(ridges)
    # Targets that cannot be predicted are shrunk away later, so they only break ties among the ridges.
    scores = gains.clip(0).sum(1) + 1e-3 * gains.sum(1)
    return float(scores.max()), float(ridges[scores.argmax()])


def _best(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.score)


class Tuner:
    """Tries kernels on one sample. It keeps the current metric, which starts as `axes`."""

    def __init__(
        self, sample: Sample, center: Array, axes: Array, landmarks: Array, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.sample, self.center, self.landmarks, self.rng = sample, center, landmarks, rng
        self.fixed_gamma = settings.gamma
        self.ridges = RIDGES if settings.ridge is None else np.array([max(settings.ridge[0], 1e-6)])
        self.centred = (sample.X - center).astype("f4")
        self.metric = self._normalised(axes)

    def _normalised(self, metric: Array) -> Array:
        return metric / np.float32(np.sqrt(mean_squared_distance(self.centred @ metric)))

    def _stretch(self, features: KernelMap, regressions: list[Ridge], ridges: list[float]) -> None:
        operator = solve(regressions, ridges, N_GRADIENTS, self.rng)
        self.metric = self._normalised(self.metric @ stretch(self.sample.X, features, operator))

    def _regress(self, gamma: float) -> tuple[KernelMap, list[Ridge]]:
        features = nystroem(self.center, self.metric * np.float32(np.sqrt(gamma)), self.landmarks)
        return features, regress(features(self.sample.X), self.sample)

    def _attempt(self, gamma: float) -> Trial:
        features, regressions = self._regress(gamma)
        scores, chosen = zip(*(_best_ridge(regression, self.ridges) for regression in regressions), strict=True)
        return Trial(sum(scores), Choice(gamma, list(chosen)), features, regressions)

    def search(self) -> tuple[Trial, list[Choice]]:
        """Fit, stretch the metric along the fit's gradients, and repeat while that pays; then walk to the best width.

        Returns the last fit, and the choice for each metric on the way.
        """
        trials = [self._attempt(gamma) for gamma in FIRST_GAMMAS]
        gammas: tuple[float, ...] = STRETCHED_GAMMAS
        choices = []
        for _ in range(MAX_UPDATES if self.sample.linked.sum() >= CLONES_FOR_MORE_UPDATES else 1):
            earlier = _best(trials)
            choices.append(earlier.choice)
            self._stretch(earlier.features, earlier.regressions, earlier.choice.ridges)
            trials = [self._attempt(gamma) for gamma in gammas]
            if _best(trials).score < MIN_IMPROVEMENT * earlier.score:
                break
            gammas = (_best(trials).choice.gamma,)
        if self.fixed_gamma is not None:
            trials = [self._attempt(self.fixed_gamma)]

        while True:
            best = _best(trials)
            neighbours = {best.choice.gamma / 4, best.choice.gamma * 4} & set(GAMMAS)
            untried = neighbours - {trial.choice.gamma for trial in trials}
            if not untried or self.fixed_gamma is not None:
                return best, [*choices, best.choice]
            trials.append(self._attempt(min(untried)))

    def follow(self, choices: list[Choice]) -> tuple[Trial, list[Choice]]:
        """Like `search`, with the choices of an earlier one, but for the last ridges.

        Those scale the map, and the mean of many maps is steadier if each chooses its own.
        """
        for choice in choices[:-1]:
            self._stretch(*self._regress(choice.gamma), choice.ridges)
        last = self._attempt(choices[-1].gamma)
        return last, [*choices[:-1], last.choice]
