"""Colours as scanpy would choose them, and those of the vertices. Nothing here writes to `uns`."""

import colorsys
from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from .._adapter.columns import Labels, column, loaded, text
from .stored import Stored

# scanpy's first colours. Grey is kept for the center.
VERTEX_COLORS = ("#1f77b4", "#ff7f0e", "#279e68", "#d62728", "#aa40fc", "#8c564b", "#e377c2", "#b5bd61", "#17becf")
CENTER_COLOR = "#bdbdbd"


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


def vertex_colors(n_vertices: int) -> list[str]:
    more = (colorsys.hsv_to_rgb(0.382 * i % 1, 0.5, 0.7) for i in range(len(VERTEX_COLORS), n_vertices))
    return [*VERTEX_COLORS[:n_vertices], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)]


def default_vertex_palette(names: Sequence[str]) -> dict[str, str]:
    return dict(zip([*names, "center"], [*vertex_colors(len(names)), CENTER_COLOR], strict=True))


def vertex_palette(fit: Stored) -> dict[str, str]:
    """The colour of each vertex and the center: the stored one, or the default if no cell bears the name any more."""
    defaults, labels = default_vertex_palette(fit.vertex_names), fit.obs("vertex")
    colors = loaded(fit.adata.uns.get(fit.keys("vertex_colors"), []))
    stored = dict(zip(labels.astype("category").cat.categories, colors, strict=False))
    return {name: stored.get(name, default) for name, default in defaults.items()}
