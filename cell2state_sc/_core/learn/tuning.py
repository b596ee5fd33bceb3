"""Choose the metric, the kernel width and the ridges on a sample of clones, each left out in turn."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, group_means
from .kernel import KernelMap, mean_squared_distance, nystroem
from .metric import stretch
from .operator import CHANNELS, moments, solve
from .settings import Settings

RIDGES = np.logspace(-3, 2.5, 12)
MAX_UPDATES = 4  # of the metric
CLONES_FOR_MORE_UPDATES = 500  # With fewer, a second update mostly deepens the chance errors of the first.
GAMMAS = 4.0 ** np.arange(-2, 4)
N_GRADIENTS = 8


@dataclass(frozen=True)
class Sample:
    """Early cells with their clone's number, and a row for each of those clones."""

    X: Array
    clone: Array
    targets: Array
    weights: Array  # a column for each channel
    signs: Array

    def select(self, clones: Array) -> "Sample":
        cells = clones[self.clone]
        number = np.cumsum(clones) - 1
        return Sample(
            self.X[cells], number[self.clone[cells]], self.targets[clones], self.weights[clones], self.signs[clones]
        )

    def cell_weights(self) -> Array:
        return (self.weights / np.bincount(self.clone)[:, None].astype("f4"))[self.clone]


@dataclass(frozen=True)
class Trial:
    """A kernel, with gamma in units of 1 / mean squared distance, and its best ridge for each channel."""

    score: float
    gamma: float
    ridges: tuple[float, float]
    features: KernelMap


def _best_ridge(F: Array, means: Array, Y: Array, weights: Array, cell_weights: Array, ridges: Array) -> Array:
    """(gain, ridge) for the ridge whose leave-one-clone-out predictions beat the mean by most.

    The loss splits into that of the clone means, which can be left out in closed form, and the
    spread of predictions within clones. One eigendecomposition serves every ridge.
    """
    share = weights / weights.sum()
    center = share @ means
    scaled = (F - center) * np.sqrt(cell_weights)[:, None]
    values, vectors = np.linalg.eigh((scaled.T @ scaled).astype("f8"))
    A, Y = (means - center) @ vectors.astype("f4"), Y - share @ Y
    inverse = (1 / (values.clip(0) + ridges[:, None])).astype("f4")
    rooted = A * np.sqrt(weights)[:, None]
    W = inverse[:, None, :] * ((Y.T * weights) @ A)  # ridges x targets x features
    flat = W.reshape(-1, len(values))
    within = (flat @ (np.diag(values.astype("f4")) - rooted.T @ rooted) * flat).sum(1).reshape(len(ridges), -1)

    errors = (flat @ A.T).reshape(len(ridges), -1, len(A))
    errors -= Y.T
    errors *= errors
    leverage = (inverse @ np.square(rooted).T + share).clip(max=0.999)
    loss = (errors @ (weights / np.square(1 - leverage))[:, :, None])[:, :, 0]
    gains = (weights / np.square(1 - share.clip(max=0.999))) @ np.square(Y) - loss - within
    # Targets that cannot be predicted are dropped later, so they must not set the ridge for those that can.
    scores = gains.clip(0).sum(1) + 1e-3 * gains.sum(1)
    return np.array([scores.max(), ridges[scores.argmax()]])


def tune(sample: Sample, center: Array, metric: Array, landmarks: Array, settings: Settings, n_linked: int) -> Trial:
    """Fit, stretch the metric along the fit's gradients, and repeat while that pays; then walk to the best width."""
    ridges = RIDGES if settings.ridge is None else np.array([max(settings.ridge[0], 1e-6)])
    cell_weights, ones = sample.cell_weights(), np.ones(len(sample.X))

    def normalised(metric: Array) -> Array:
        return metric / np.float32(np.sqrt(mean_squared_distance((sample.X - center).astype("f4") @ metric)))

    def attempt(gamma: float) -> Trial:
        features = nystroem(center, metric * np.float32(np.sqrt(gamma)), landmarks)
        F = features(sample.X)
        means = group_means(F, sample.clone, ones)
        fate, growth = (
            _best_ridge(F, means, sample.targets[:, columns], sample.weights[:, i], cell_weights[:, i], ridges)
            for i, columns in enumerate(CHANNELS)
        )
        return Trial(fate[0] + growth[0], gamma, (fate[1], growth[1]), features)

    def best_of(*gammas: float) -> Trial:
        tried.update({gamma: attempt(gamma) for gamma in gammas if gamma not in tried})
        return max(tried.values(), key=lambda trial: trial.score)

    tried: dict[float, Trial] = {}
    metric = normalised(metric)
    best = best_of(0.25, 1.0)
    for update in range(MAX_UPDATES if n_linked >= CLONES_FOR_MORE_UPDATES else 1):
        sums = moments(best.features(sample.X), cell_weights, sample.targets[sample.clone], sample.signs[sample.clone])
        metric = normalised(metric @ stretch(sample.X, best.features, solve(sums, best.ridges, N_GRADIENTS)))
        tried.clear()
        earlier, best = best, best_of(best.gamma) if update else best_of(1.0, 4.0)
        if best.score < 1.1 * earlier.score:
            break
    if settings.gamma is not None:
        return attempt(settings.gamma)

    while untried := {best.gamma / 4, best.gamma * 4} & set(GAMMAS) - set(tried):
        best = best_of(min(untried))
    return best
