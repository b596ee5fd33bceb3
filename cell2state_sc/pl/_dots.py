"""A grid of dots with a column for each vertex or fate."""

from typing import Any

import numpy as np
import pandas as pd

from ._figure import COLUMN, DARK, Axes, panels, room, say, type_size
from ._guides import color_bar, legend, mark_missing, name_columns, name_rows

ONE_LINE = 0.125  # inches: a gene's name, and a little air


def grid_panel(ax: Axes | None, rows: list[str], columns: list[str], row_height: float = ONE_LINE) -> Axes:
    """The user's axes, or new ones that are tall enough."""
    names = 0.04 * min(24, max(map(len, columns), default=0))
    return panels(ax, 1, (max(COLUMN, 1.4 + 0.13 * len(columns)), names + max(1.9, 0.5 + row_height * len(rows))))[0]


def dot_grid(
    ax: Axes,
    table: pd.DataFrame,
    rows: list[str],
    columns: list[str],
    *,
    titles: tuple[str, str],
    largest: float,
    scale: dict[str, Any],
    empty: str,
    legend_loc: str | None,
) -> None:
    """`table` has the columns group, row, size and color, and `titles` name the last two."""
    if not rows:
        say(ax, empty)
        return
    table = table[table["row"].isin(rows)]
    x, y = pd.Index(columns).get_indexer(table["group"]), pd.Index(rows).get_indexer(table["row"])
    missing, shown = table["size"].isna().to_numpy(), (table["size"] > 0).to_numpy()
    width, height = 72 * np.array(room(ax))
    area = min(1.2 * type_size(ax), 0.5 * width / len(columns), 0.7 * height / len(rows)) ** 2
    areas, edge = area * table["size"].clip(upper=largest) / largest, {"edgecolors": DARK, "linewidths": 0.3}
    dots = ax.scatter(x[shown], y[shown], areas[shown], table["color"][shown], **edge, **scale)
    mark_missing(ax, x[missing], y[missing])
    long = max(map(len, rows)) > 15
    name_rows(ax, rows, height=0.72)
    name_columns(ax, columns, width=0.3 if long else 0.55)

    sizes = np.unique(np.ceil(largest * np.array([0.25, 0.5, 1])).astype(int))
    handles = [ax.scatter([], [], area * size / largest, "white", **edge) for size in sizes]
    labels = [f"≥ {size}" if size == sizes[-1] and table["size"].max() > size else str(size) for size in sizes]
    top = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend(ax, handles, labels, legend_loc, title=titles[0], margin=top, alignment="left", labelspacing=0.5)
    color_bar(ax, dots, titles[1], (0.02, min(0.36, 7 * type_size(ax) / height)))
