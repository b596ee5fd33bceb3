"""Read-outs as they are stored in a fit, and the fields that hold their predictions."""

import numpy as np
import pandas as pd

from .._adapter.columns import Labels, listed
from .._core.compute.arrays import Array
from .._core.model.readout import Family
from .keys import Keys, storable
from .stored import Stored
from .write import Update


def family(readout: dict) -> Family:
    return "shares" if "categories" in readout else "mean"


def fields(keys: Keys, readout: dict, predicted: Array, is_source: Array) -> Update:
    """`predicted` has a row for each source cell. The other cells get missing values."""
    name = keys.prediction(str(readout["outcome"]))
    table = np.full((len(is_source), predicted.shape[1]), np.nan, "f4")
    table[is_source] = predicted
    if family(readout) == "mean":
        return Update(obs={name: table[:, 0]}, obsm={name: None}, uns={f"{name}_colors": None})
    codes = np.full(len(is_source), -1)
    codes[is_source] = predicted.argmax(1)
    dominant = Labels(codes, np.asarray(readout["categories"])).categorical()
    return Update(obs={name: dominant}, obsm={name: table}, uns={f"{name}_colors": None})


def read(fit: Stored, outcome: str) -> pd.DataFrame:
    """A row for each source cell."""
    readouts = fit.entry.get("predictions", {})
    if not isinstance(outcome, str) or storable(outcome) not in readouts:
        raise KeyError(
            f"There is no prediction of {outcome!r}. Run `c2s.tl.predict(adata, {outcome!r})` first. "
            f"Predicted so far: {listed(readout['outcome'] for readout in readouts.values())}."
        )
    readout, index = readouts[storable(outcome)], fit.adata.obs_names[fit.is_source]
    if family(readout) == "mean":
        return pd.DataFrame({outcome: fit.obs(f"predicted_{storable(outcome)}").to_numpy()[fit.is_source]}, index)
    return pd.DataFrame(fit.obsm(fit.keys.prediction(outcome))[fit.is_source], index, list(readout["categories"]))
