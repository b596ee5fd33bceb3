"""What a user would do without the embedding: predict the outcome from the representation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, descending_eigh

Predictor = Callable[[Array], Array]
NEIGHBOURS = (5, 15, 30, 60, 120, 240)
PENALTIES = np.logspace(-4, 2, 13)  # relative to the mean variance
MLP_EPOCHS, MLP_PATIENCE = 300, 20


@dataclass(frozen=True)
class Training:
    """Cells with their clone's outcome. Each baseline is tuned on the clones of other folds."""

    X: Array
    Y: Array
    weights: Array
    fold: Array

    def select(self, rows: Array) -> "Training":
        return Training(self.X[rows], self.Y[rows], self.weights[rows], self.fold[rows])

    def loss(self, predicted: Array) -> Array:
        return np.square(predicted - self.Y).sum(-1) @ self.weights


def _tuned(candidates: Callable[[Training, Array], Array], data: Training) -> Predictor:
    """`candidates(training, X)` predicts X with each setting. Keep the one that does best in cross-validation."""
    held_out = (data.fold == fold for fold in np.unique(data.fold))
    losses = [data.select(rows).loss(candidates(data.select(~rows), data.X[rows])) for rows in held_out]
    return lambda X: candidates(data, X)[np.sum(losses, axis=0).argmin()]


def _ridges(data: Training, X: Array) -> Array:
    share = data.weights / data.weights.sum()
    centred, mean = data.X - share @ data.X, share @ data.Y
    values, vectors = descending_eigh(centred.T * share @ centred)
    cross, scores = vectors.T @ (centred.T * share @ (data.Y - mean)), (X - share @ data.X) @ vectors
    return np.stack([mean + scores / (values + penalty * values.mean() + 1e-300) @ cross for penalty in PENALTIES])


def _neighbours(data: Training, X: Array) -> Array:
    from sklearn.neighbors import NearestNeighbors

    found = NearestNeighbors().fit(data.X).kneighbors(X, min(NEIGHBOURS[-1], len(data.X)), return_distance=False)
    weights = data.weights[found]
    return np.stack(
        [
            np.einsum("ik,ikc->ic", weights[:, :k], data.Y[found[:, :k]]) / weights[:, :k].sum(1)[:, None]
            for k in NEIGHBOURS
        ]
    )


def linear(data: Training, rng: np.random.Generator) -> Predictor:
    return _tuned(_ridges, data)


def neighbors(data: Training, rng: np.random.Generator) -> Predictor:
    return _tuned(_neighbours, data)


def mlp(data: Training, rng: np.random.Generator) -> Predictor:
    """Two hidden layers, stopped early on one fold of clones."""
    from copy import deepcopy

    from sklearn.neural_network import MLPRegressor

    (middle, spread), (mean, scale) = ((A.mean(0), np.sqrt(A.var(0).mean()) or 1) for A in (data.X, data.Y))
    scaled = Training((data.X - middle) / spread, (data.Y - mean) / scale, data.weights, data.fold)
    check, train = (scaled.select((data.fold == data.fold[0]) == side) for side in (True, False))
    network = MLPRegressor(
        hidden_layer_sizes=(100, 100), alpha=0.01, learning_rate_init=0.003, random_state=int(rng.integers(2**31))
    )
    best, losses = network, [np.inf]
    while len(losses) <= MLP_EPOCHS and len(losses) - np.argmin(losses) <= MLP_PATIENCE:
        rows = rng.choice(len(train.X), len(train.X), p=train.weights / train.weights.sum())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(column-vector|batch_size)")
            network.partial_fit(train.X[rows], train.Y[rows])
        losses.append(float(check.loss(network.predict(check.X).reshape(check.Y.shape))))
        best = deepcopy(network) if losses[-1] == min(losses) else best
    return lambda X: mean + scale * best.predict((X - middle) / spread).reshape(len(X), -1)


BASELINES = {"linear": linear, "neighbors": neighbors, "mlp": mlp}
