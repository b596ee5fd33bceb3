"""Read-outs as they are stored in a fit, and the fields that hold their predictions."""

import numpy as np
import pandas as pd

from .._adapter.columns import Labels, listed
from .._core.compute.arrays import Array
from .keys import Keys, storable
from .record import Prediction
from .stored import Stored
from .write import Update


def fields(keys: Keys, prediction: Prediction, predicted: Array, is_source: Array) -> Update:
    """`predicted` has a row for each source cell. The other cells get missing values."""
    name = keys.prediction(prediction.outcome)
    table = np.full((len(is_source), predicted.shape[1]), np.nan, "f4")
    table[is_source] = predicted
    if not prediction.categories:
        return Update(obs={name: table[:, 0]}, obsm={name: None})
    codes = np.full(len(is_source), -1)
    codes[is_source] = predicted.argmax(1)
    dominant = Labels(codes, np.asarray(prediction.categories)).categorical()
    return Update(obs={name: dominant}, obsm={name: table})


def find(fit: Stored, outcome: str) -> Prediction:
    if not isinstance(outcome, str) or outcome not in fit.record.predictions:
        raise KeyError(
            f"There is no prediction of {outcome!r}. Run `c2s.tl.predict(adata, {outcome!r})` first. "
            f"Predicted so far: {listed(fit.record.predictions)}."
        )
    return fit.record.predictions[outcome]


def read(fit: Stored, outcome: str) -> pd.DataFrame:
    """A row for each source cell."""
    categories, index = find(fit, outcome).categories, fit.adata.obs_names[fit.is_source]
    if not categories:
        return pd.DataFrame({outcome: fit.obs(f"predicted_{storable(outcome)}").to_numpy()[fit.is_source]}, index)
    return pd.DataFrame(fit.obsm(fit.keys.prediction(outcome))[fit.is_source], index, categories)
