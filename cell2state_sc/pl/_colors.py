"""The colours of groups of cells. A label has the same one in every plot."""

import pandas as pd

from .._adapter.columns import Labels, column
from .._core.compute.arrays import Array
from .._store.colors import palette, vertex_palette
from .._store.stored import Stored
from ._figure import GREY

MAX_LEGEND = 50


def colored_labels(fit: Stored, values: pd.Series) -> tuple[Array, dict[str, str]]:
    """Codes, and each code's label and colour, for part of an obs column. A predicted fate has the fate's colour."""
    name, labels = str(values.name), Labels.sorted_of(values)
    for prediction in fit.record.predictions.values():
        if name == fit.keys.prediction(prediction.name) and prediction.outcome in fit.adata.obs.columns:
            is_unchanged = set(labels.names) <= set(palette(fit.adata, prediction.outcome))
            name = prediction.outcome if is_unchanged else name
    colors = vertex_palette(fit) if name == fit.keys("vertex") else palette(fit.adata, name)
    return labels.codes, {label: colors.get(label, GREY) for label in labels.names}


def ancestor_groups(fit: Stored, groupby: str | None, rows: Array) -> tuple[Array, dict[str, str]]:
    """A code for each of these early cells, and each code's label and colour."""
    if groupby is None:
        fit.require_vertices()
        return fit.vertices().codes[rows], vertex_palette(fit)
    codes, colors = colored_labels(fit, column(fit.adata, groupby, "groupby").iloc[rows])
    if not colors or len(colors) > MAX_LEGEND:
        raise ValueError(f"`groupby`: {groupby!r} must have 1 to {MAX_LEGEND} groups among the ancestors.")
    return codes, colors
