"""How well cells' predictions match their clones' outcomes."""

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.observed import Observed
from ..model.target import Target


def effects(observed: Observed, values: Array) -> Array:
    """What the nuisance adds to each clone's values, against the average clone."""
    return values - observed.shares @ values - observed.adjust(values)


def _restored(fitted: Observed, predicted: Array) -> Array:
    """Every method gets the nuisance back in this one way, so none scores by batch."""
    return predicted + effects(fitted, fitted.values - fitted.clone_means(predicted))[fitted.clone]


def _auroc(predicted: Array, survived: Array, weights: Array) -> float:
    from sklearn.metrics import roc_auc_score

    if len(np.unique(survived[weights > 0])) < 2:
        return np.nan
    return float(roc_auc_score(survived, predicted.round(6), sample_weight=weights))  # Rounding must not break ties.


def _metrics(target: Target, predicted: Array, constant: Array, counts: Array) -> dict[str, float]:
    """Against the `constant` prediction. Each clone is counted `counts` times, whatever its size."""
    clone = target.observed.clone
    observed, weights = target.observed.values[clone], (counts / target.observed.n_cells)[clone] / counts.sum()

    added = predicted - constant
    if target.family == "survival":  # The nuisance is additive, and can carry a probability out of its range.
        predicted, constant = predicted.clip(0, 1), constant.clip(0, 1)

    def squares(values: Array) -> float:
        return float(weights @ np.square(values).sum(1))

    total = squares(observed - constant)
    if total <= 1e-10 * squares(observed - weights @ observed):  # The nuisance leaves only rounding.
        total = np.nan
    scores = {"r2": 1 - squares(observed - predicted) / total}
    if target.family == "shares":  # A tie for the dominant fate gives each a part of the credit.
        dominant = observed == observed.max(1, keepdims=True)
        credit = dominant / dominant.sum(1, keepdims=True)
        return scores | {"accuracy": float(weights @ credit[np.arange(len(credit)), predicted.argmax(1)])}
    ours, theirs = (values - constant - weights @ (values - constant) for values in (predicted, observed))
    spread = np.sqrt(squares(ours) * squares(theirs)) if total > 0 else 0
    scores["r"] = float(weights @ np.sum(ours * theirs, axis=1) / spread) if spread > 0 else 0.0
    if target.family == "survival":  # Size and replicate rank the clones too, and are no state.
        scores["auroc"] = _auroc(added[:, 0], observed[:, 0], weights)
    return scores


def constant(fitted: Observed) -> Array:
    """For each cell, the mean outcome."""
    return np.tile(fitted.shares @ fitted.values, (len(fitted.clone), 1))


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
    counts = (target.counts * scored * rng.standard_exponential(len(scored)) for _ in range(n_resamples))
    return pd.DataFrame([_metrics(target, predicted, usual, resample) for resample in counts])
