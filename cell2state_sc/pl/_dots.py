"""A grid of dots with a column for each vertex."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from ._figure import DARK, Axes, panels, plain

LARGEST_DOT = 150


def dot_grid(
    ax: Axes | None,
    table: pd.DataFrame,
    rows: list[str],
    colors: dict[str, str],
    *,
    titles: tuple[str, str],
    largest: float,
    scale: dict[str, Any],
    empty: str,
) -> Axes:
    """`table` has the columns group, row, size and color, and `titles` name the last two."""
    vertices, labels = list(table["group"].unique()), [textwrap.fill(row, 60, max_lines=1) for row in rows]
    width = 2.4 + 0.42 * len(vertices) + 0.1 * max(map(len, labels), default=5)
    (ax,) = panels(ax, 1, (width, max(3.2, 0.8 + 0.23 * len(rows))))
    if not rows:
        ax.text(0.5, 0.5, empty, ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    table = table[table["row"].isin(rows) & (table["size"] > 0)]
    x, y = pd.Index(vertices).get_indexer(table["group"]), pd.Index(rows).get_indexer(table["row"])
    dots = ax.scatter(
        x, y, LARGEST_DOT * table["size"] / largest, table["color"], edgecolors=DARK, linewidths=0.3, **scale
    )
    ax.set_xticks(range(len(vertices)), vertices, weight="bold")
    for label in ax.get_xticklabels():
        label.set_color(colors[label.get_text()])
    ax.set_yticks(range(len(rows)), map(plain, labels), fontsize="small")
    ax.set(xlim=(-0.6, len(vertices) - 0.4), ylim=(len(rows) - 0.4, -0.6))

    sizes = np.unique(np.ceil(largest * np.array([0.25, 0.5, 1])).astype(int))
    handles = [ax.scatter([], [], LARGEST_DOT * size / largest, "white", edgecolors=DARK) for size in sizes]
    ax.legend(
        handles,
        sizes,
        title=titles[0],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
    beyond = "both" if table["color"].abs().max() > dots.norm.vmax else "neither"
    bar = ax.figure.colorbar(
        dots, cax=ax.inset_axes((1.12, 0.02, 0.24 / len(vertices), min(0.4, 6 / len(rows)))), extend=beyond
    )
    bar.set_label(titles[1], fontsize="small")
    bar.ax.tick_params(labelsize="small")
    return ax
