"""How well cells' predictions match their clones' outcomes."""

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.observed import Observed
from ..predict.target import Target

LOWEST = {"accuracy": 0, "auroc": 0, "r": -1}  # R² has no floor.


def effects(observed: Observed, values: Array, *, of_outcome: bool = True) -> Array:
    """What the nuisance adds to each clone's values, against the average clone."""
    offset = 0 if observed.offset is None or not of_outcome else observed.offset
    return values - observed.shares @ values - observed.adjust(values - offset)


def _restored(fitted: Observed, predicted: Array) -> Array:
    """Every method gets the nuisance back in this one way, so none scores by batch."""
    return predicted + effects(fitted, fitted.values - fitted.units.clone_means(predicted))[fitted.units.clone]


def _auroc(predicted: Array, survived: Array, weights: Array) -> float:
    from sklearn.metrics import roc_auc_score

    if len(np.unique(survived[weights > 0])) < 2:
        return np.nan
    return float(roc_auc_score(survived, predicted.round(6), sample_weight=weights))  # Rounding must not break ties.


def _metrics(target: Target, predicted: Array, constant: Array, counts: Array) -> dict[str, float]:
    """Against the `constant` prediction. Each clone is counted `counts` times, whatever its size."""
    clone = target.units.clone
    observed, weights = target.observed.values[clone], (counts / target.units.n_cells)[clone] / counts.sum()

    added = predicted - constant
    # The nuisance is additive, and can carry a probability out of its range.
    predicted, constant = target.family.bounded(predicted), target.family.bounded(constant)

    def squares(values: Array) -> float:
        return float(weights @ np.square(values).sum(1))

    total = squares(observed - constant)
    if total <= 1e-10 * squares(observed - weights @ observed):  # The nuisance leaves only rounding.
        total = np.nan

    def accuracy() -> float:
        """A tie for the dominant fate gives each a part of the credit."""
        dominant = observed == observed.max(1, keepdims=True)
        credit = dominant / dominant.sum(1, keepdims=True)
        return float(weights @ credit[np.arange(len(credit)), predicted.argmax(1)])

    def correlation() -> float:
        ours, theirs = (values - constant - weights @ (values - constant) for values in (predicted, observed))
        spread = np.sqrt(squares(ours) * squares(theirs)) if total > 0 else 0
        return float(weights @ np.sum(ours * theirs, axis=1) / spread) if spread > 0 else 0.0

    def auroc() -> float:
        """Size and replicate rank the clones too, and are no state."""
        return _auroc(added[:, 0], observed[:, 0], weights)

    metrics = {"accuracy": accuracy, "r": correlation, "auroc": auroc}
    return {"r2": 1 - squares(observed - predicted) / total} | {name: metrics[name]() for name in target.family.metrics}


def constant(fitted: Observed) -> Array:
    """For each cell, the mean outcome."""
    return np.tile(fitted.shares @ fitted.values, (len(fitted.units.clone), 1))


def held_out_metrics(target: Target, fitted: Observed, predicted: Array, scored: Array) -> dict[str, float]:
    """On the clones `scored`. The mean and the nuisance come from those that have weight in `fitted`."""
    usual = _restored(fitted, constant(fitted))
    return _metrics(target, _restored(fitted, predicted), usual, target.counts * scored)


def resampled_metrics(
    target: Target, predicted: Array, scored: Array, n_resamples: int, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each bootstrap of the clones `scored`, against their own mean."""
    fitted = target.observed.weighted(scored)
    predicted, usual = _restored(fitted, predicted), _restored(fitted, constant(fitted))
    counts = target.counts * scored * target.units.resamples(n_resamples, rng, "f8")
    return pd.DataFrame([_metrics(target, predicted, usual, resample) for resample in counts])
