"""Colours as scanpy would choose them, without writing them to `uns`. A label has the same one in every plot."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from .._adapter.columns import Labels, column, loaded, text
from .._core.compute.arrays import Array
from .._store.stored import Stored
from .._store.write import vertex_palette
from ._figure import GREY

MAX_LEGEND = 50


def default_palette(labels: Sequence[str], stored: Sequence[str] = ()) -> dict[str, str]:
    import scanpy as sc
    from matplotlib import rcParams
    from matplotlib.colors import to_hex

    palettes = getattr(sc.pl, "legacy", sc.pl).palettes  # The preview of scanpy 2 has them only there.
    cycle = rcParams["axes.prop_cycle"].by_key()["color"]
    choices = (stored, cycle, palettes.default_20, palettes.default_28, palettes.default_102)
    colors = next((choice for choice in choices if len(choice) >= len(labels)), choices[-1])
    return {label: to_hex(colors[i % len(colors)]) for i, label in enumerate(labels)}


def palette(adata: AnnData, name: str) -> dict[str, str]:
    """The colour of each label of an obs column."""
    values = column(adata, name, "color")
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    labels = [text(label) for label in values.cat.categories] if is_categorical else Labels.sorted_of(values).names
    return default_palette(list(labels), loaded(adata.uns.get(f"{name}_colors", [])))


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
