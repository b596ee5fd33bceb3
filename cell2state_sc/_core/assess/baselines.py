"""What a user would do without the embedding: predict the outcome from the representation."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices
from . import readout
from .readout import Examples

Baseline = Callable[[Array], Array]
NEIGHBORS = (5, 15, 30, 60, 120, 240)
MLP_EPOCHS, MLP_PATIENCE = 300, 20


def linear(data: Examples, rng: np.random.Generator) -> Baseline:
    """Least squares or multinomial logistic regression, with a ridge chosen on held-out clones."""
    coefficients = readout.fit(data)
    return lambda X: readout.apply(coefficients, X, is_logistic=data.is_logistic)


def _neighbor_means(data: Examples, X: Array, counts: tuple[int, ...]) -> Array:
    """Counts x cells x outcomes."""
    from sklearn.neighbors import NearestNeighbors

    index, means = NearestNeighbors().fit(data.X), np.empty((len(counts), len(X), data.Y.shape[1]), "f4")
    for rows in slices(len(X), 4096):
        found = index.kneighbors(X[rows], min(max(counts), len(data.X)), return_distance=False)
        for i, near in enumerate(found[:, :count] for count in counts):
            shares = data.weights[near] / data.weights[near].sum(1, keepdims=True)
            entries = (shares.ravel(), near.ravel(), np.arange(0, near.size + 1, near.shape[1]))
            means[i, rows] = sp.csr_array(entries, shape=(len(near), len(data.X))) @ data.Y
    return means


def neighbors(data: Examples, rng: np.random.Generator) -> Baseline:
    """As many as do best on held-out folds of clones."""
    held_out = (data.fold == fold for fold in np.unique(data.fold))
    losses = sum(
        data.select(rows).loss(_neighbor_means(data.select(~rows), data.X[rows], NEIGHBORS)) for rows in held_out
    )
    return lambda X: _neighbor_means(data, X, (NEIGHBORS[np.argmin(losses)],))[0]


def mlp(data: Examples, rng: np.random.Generator) -> Baseline:
    """Two hidden layers, stopped early on one fold of clones."""
    from sklearn.neural_network import MLPRegressor

    (middle, spread), (mean, scale) = ((A.mean(0), np.sqrt(A.var(0).mean()) or 1) for A in (data.X, data.Y))
    scaled = replace(data, X=(data.X - middle) / spread, Y=(data.Y - mean) / scale)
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
