"""Colours as scanpy would choose them, without writing them to `uns`, and clouds of cells in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import Labels, column, listed, loaded, suggestion, text
from .._adapter.outcomes import as_floats, is_numeric, values_of
from .._core.compute.arrays import Array
from .._store.stored import Stored
from .._store.write import CENTER_COLOR, vertex_colors
from ._figure import GREY, Axes, legend, plain

MAX_POINTS = 100_000
MAX_LEGEND = 50


def palette(adata: AnnData, name: str) -> dict[str, str]:
    """The colour of each label of an obs column."""
    import scanpy as sc
    from matplotlib import rcParams
    from matplotlib.colors import to_hex

    values = column(adata, name, "color")
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    labels = [text(label) for label in values.cat.categories] if is_categorical else Labels.sorted_of(values).names
    palettes = getattr(sc.pl, "legacy", sc.pl).palettes  # The preview of scanpy 2 has them only there.
    choices = (
        loaded(adata.uns.get(f"{name}_colors", [])),
        rcParams["axes.prop_cycle"].by_key()["color"],
        palettes.default_20,
        palettes.default_28,
        palettes.default_102,
    )
    colors = next((choice for choice in choices if len(choice) >= len(labels)), choices[-1])
    return {label: to_hex(colors[i % len(colors)]) for i, label in enumerate(labels)}


def vertex_palette(fit: Stored) -> dict[str, str]:
    """The stored colours, and the defaults for vertices that no cell bears any more."""
    names = fit.vertex_names
    defaults = dict(zip([*names, "center"], [*vertex_colors(len(names)), CENTER_COLOR], strict=True))
    if fit.keys("vertex_colors") not in fit.adata.uns:
        return defaults
    stored = palette(fit.adata, fit.keys("vertex"))
    return {name: stored.get(name, default) for name, default in defaults.items()}


def ancestor_groups(fit: Stored, groupby: str | None) -> tuple[Array, dict[str, str]]:
    """A code for each ancestor, and each code's label and colour."""
    if groupby is None:
        fit.require_vertices()
        return fit.vertices().codes[fit.linked.early], vertex_palette(fit)
    coloring = Coloring.of_labels(fit, column(fit.adata, groupby, "groupby").iloc[fit.linked.early])
    if not coloring.colors or len(coloring.colors) > MAX_LEGEND:
        raise ValueError(f"`groupby`: {groupby!r} must have 1 to {MAX_LEGEND} groups among the ancestors.")
    return coloring.values, coloring.colors


@dataclass(frozen=True)
class Coloring:
    """Numbers, or codes into `colors` with -1 for none."""

    title: str
    values: Array
    colors: dict[str, str] | None = None

    @classmethod
    def of(cls, fit: Stored, name: str, rows: Array) -> "Coloring":
        values = values_of(fit.adata, name, "color").iloc[rows]
        return cls(name, as_floats(values)) if is_numeric(values) else cls.of_labels(fit, values)

    @classmethod
    def of_labels(cls, fit: Stored, values: pd.Series) -> "Coloring":
        name, labels = str(values.name), Labels.sorted_of(values)
        colors = vertex_palette(fit) if name == fit.keys("vertex") else palette(fit.adata, name)
        return cls(name, labels.codes, {label: colors.get(label, GREY) for label in labels.names})


def drawn(rows: Array) -> Array:
    """At most `MAX_POINTS` of the rows, shuffled so that no batch lies on top."""
    return np.random.default_rng(0).choice(rows, min(len(rows), MAX_POINTS), replace=False)


def dot_size(count: int) -> float:
    return float(np.clip(900 / max(count, 1) ** 0.62, 0.7, 22))


def scatter(ax: Axes, points: Array, coloring: Coloring, *, size: float | None = None, **scale: Any) -> None:
    """Cells in two or three dimensions, with a legend or a colour bar. `scale` is cmap, vmin and vmax."""
    from matplotlib.colors import to_rgba_array

    style = {"s": size or dot_size(len(points)), "linewidths": 0, "rasterized": True}
    style |= {"depthshade": False} if points.shape[1] == 3 else {}
    values, colors = coloring.values, coloring.colors
    if colors is None:
        known = np.isfinite(values)
        ax.scatter(*points[~known].T, color=GREY, **style)
        dots = ax.scatter(*points[known].T, c=values[known], **style, **scale)
        ax.figure.colorbar(dots, ax=ax, shrink=0.55, aspect=25, pad=0.03).outline.set_visible(False)
    else:
        rgba = to_rgba_array([*colors.values(), GREY], alpha=0.85)
        behind = np.r_[[label == "center" for label in colors], True][values].astype(bool)
        for rows in (behind, ~behind):
            ax.scatter(*points[rows].T, c=rgba[values[rows]], **style)
        if len(colors) <= MAX_LEGEND:
            legend(ax, colors | ({"NA": GREY} if (values < 0).any() else {}))
    ax.set_title(plain(coloring.title))


def layout(adata: AnnData, basis: str) -> Array:
    """The first two columns of an embedding, named as in `sc.pl.embedding`."""
    for name in (basis, f"X_{basis}"):
        if name in adata.obsm and np.shape(adata.obsm[name])[1:] >= (2,):
            matrix = adata.obsm[name]
            return np.asarray(matrix.iloc[:, :2] if isinstance(matrix, pd.DataFrame) else matrix[:, :2], dtype="f4")
    raise KeyError(
        f"`basis`: adata.obsm has no embedding {basis!r}.{suggestion(f'X_{basis}', adata.obsm)} Its keys are "
        f"{listed(adata.obsm)}."
    )


def backdrop(ax: Axes, points: Array) -> None:
    """All cells in grey, on bare axes."""
    rows = drawn(np.arange(len(points)))[:30_000]
    ax.scatter(*points[rows].T, s=dot_size(len(rows)), color="#e6e6e6", linewidths=0, rasterized=True)
    ax.set_axis_off()
