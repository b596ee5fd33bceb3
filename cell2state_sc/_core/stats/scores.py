"""How well cells' predictions match their clones' outcomes."""

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..model.target import Target


def effects(observed: Observed, values: Array) -> Array:
    """What the nuisance adds to each clone's values, against the average clone."""
    return values - observed.shares @ values - observed.adjust(values)


def metrics(target: Target, predicted: Array, constant: Array, counts: Array) -> dict[str, float]:
    """Against the `constant` prediction. Each clone is counted `counts` times, whatever its size."""
    clone = target.observed.clone
    observed, weights = target.observed.values[clone], (counts / target.observed.n_cells)[clone] / counts.sum()

    def squares(values: Array) -> float:
        return float(weights @ np.square(values).sum(1))

    scores = {"r2": 1 - squares(observed - predicted) / (squares(observed - constant) or np.nan)}
    if target.family == "shares":  # A tie for the dominant fate gives each a part of the credit.
        dominant = observed == observed.max(1, keepdims=True)
        credit = dominant / dominant.sum(1, keepdims=True)
        return scores | {"accuracy": float(weights @ credit[np.arange(len(credit)), predicted.argmax(1)])}
    ours, theirs = (values - constant - weights @ (values - constant) for values in (predicted, observed))
    spread = np.sqrt(squares(ours) * squares(theirs))
    return scores | {"r": float(weights @ np.sum(ours * theirs, axis=1) / spread) if spread > 0 else 0.0}
