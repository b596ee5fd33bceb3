"""Clouds of cells."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import listed, suggestion
from .._core.compute.arrays import Array
from ._coloring import Coloring
from ._colors import MAX_LEGEND
from ._figure import COLUMN, GREY, PAGE, Axes, n_columns, room, set_title, type_size
from ._guides import MARGIN, color_legend
from ._text import wrapped

MAX_POINTS = 100_000
DOTS = {"linewidths": 0, "rasterized": True}


def drawn(rows: Array) -> Array:
    """At most `MAX_POINTS` of the rows, shuffled so that no batch lies on top."""
    return np.random.default_rng(0).choice(rows, min(len(rows), MAX_POINTS), replace=False)


def dot_size(count: int, ax: Axes | None = None) -> float:
    narrowness = 1 if ax is None else min(1, room(ax)[0] / 4.5)
    return narrowness * float(np.clip(900 / max(count, 1) ** 0.62, 0.7, 22))


def scatter(ax: Axes, points: Array, coloring: Coloring, *, size: float | None = None, **scale: Any) -> Any:
    """Cells in two or three dimensions, with a title. `scale` is cmap, vmin and vmax, for numbers."""
    from matplotlib.colors import to_rgba_array

    style = DOTS | {"s": size or dot_size(len(points), ax)} | ({"depthshade": False} if points.shape[1] == 3 else {})
    values, colors = coloring.values, coloring.colors
    set_title(ax, coloring.title)
    if colors is None:
        known = np.isfinite(values)
        ax.scatter(*points[~known].T, color=GREY, **style)
        return ax.scatter(*points[known].T, c=values[known], **style, **scale)
    rgba = to_rgba_array([*colors.values(), coloring.missing[1]], alpha=0.85)
    behind = np.r_[[label == "center" for label in colors], not coloring.of_vertices][values].astype(bool)
    order = np.argsort(-np.bincount(values + 1)[values + 1], kind="stable")  # Rare labels come last, so lie on top.
    for rows in (order[behind[order]], order[~behind[order]]):
        dots = ax.scatter(*points[rows].T, c=rgba[values[rows]], **style)
    return dots


def name_groups(ax: Axes, points: Array, coloring: Coloring, loc: str | None, auto: str = MARGIN) -> None:
    """A legend or, "on data", each label at the median of its cells."""
    from matplotlib.patheffects import withStroke

    colors = coloring.colors or {}
    if len(colors) > MAX_LEGEND:
        return
    if loc != "on data":
        color_legend(ax, colors | (dict([coloring.missing]) if (coloring.values < 0).any() else {}), loc, auto)
        return
    style = {"ha": "center", "va": "center", "weight": "bold", "fontsize": 0.9 * type_size(ax), "zorder": 5}
    for i, name in enumerate(colors):
        place = np.median(points[coloring.values == i], axis=0)
        ax.text(*place, wrapped(name, 16), path_effects=[withStroke(linewidth=1.5, foreground="white")], **style)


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
    ax.scatter(*points[rows].T, s=dot_size(len(rows), ax), color="#e6e6e6", **DOTS)
    ax.margins(0.02)
    ax.set_axis_off()


def panel_size(count: int) -> tuple[float, float]:
    """Of each of so many clouds side by side, in inches."""
    width = min(COLUMN, PAGE / n_columns(count))
    return width, 0.85 * width
