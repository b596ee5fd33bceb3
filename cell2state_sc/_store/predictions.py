"""Read-outs as they are stored in a fit, and the fields that hold their predictions."""

import numpy as np
import pandas as pd

from .._adapter.columns import Labels, listed
from .._core.compute.arrays import Array
from .keys import Keys, storable
from .record import Prediction
from .stored import Stored
from .write import Update


def _for_all_cells(values: Array, is_source: Array) -> Array:
    table = np.full((len(is_source), values.shape[1]), np.nan, "f4")
    table[is_source] = values
    return table


def fields(keys: Keys, prediction: Prediction, predicted: Array, is_source: Array) -> Update:
    """`predicted` is source cells x statistics x columns. The other cells get missing values."""
    name, means = keys.prediction(prediction.name), _for_all_cells(predicted[:, 0], is_source)
    errors = _for_all_cells(predicted[:, 1], is_source) if predicted.shape[1] > 1 else None
    update = Update(obsm={keys.errors(prediction.name): errors})
    if not prediction.categories:
        return update | Update(obs={name: means[:, 0]}, obsm={name: None})
    codes = np.full(len(is_source), -1)
    codes[is_source] = predicted[:, 0].argmax(1)
    dominant = Labels(codes, np.asarray(prediction.categories)).categorical()
    return update | Update(obs={name: dominant}, obsm={name: means})


def find(fit: Stored, outcome: str) -> Prediction:
    if not isinstance(outcome, str) or outcome not in fit.record.predictions:
        raise KeyError(
            f"There is no prediction named {outcome!r}. Run `c2s.tl.predict` first, or pass the name of one that was "
            f"made: {listed(fit.record.predictions)}."
        )
    return fit.record.predictions[outcome]


def read(fit: Stored, outcome: str, statistic: str = "mean") -> pd.DataFrame:
    """A row for each source cell."""
    categories, index = find(fit, outcome).categories, fit.adata.obs_names[fit.is_source]
    if statistic == "se":
        if find(fit, outcome).predictor.draws is None:
            raise ValueError(
                f"The prediction of {outcome!r} has no standard errors, as it was made from the embedding alone. "
                f"Run `c2s.tl.predict` again with {fit.params['use_rep']!r} in place."
            )
        return pd.DataFrame(fit.obsm(fit.keys.errors(outcome))[fit.is_source], index, categories or [outcome])
    if not categories:
        return pd.DataFrame({outcome: fit.obs(f"predicted_{storable(outcome)}").to_numpy()[fit.is_source]}, index)
    return pd.DataFrame(fit.obsm(fit.keys.prediction(outcome))[fit.is_source], index, categories)
