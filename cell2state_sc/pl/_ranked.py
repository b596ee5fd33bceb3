"""The first rows of a table of genes, each as a dot with its interval."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import as_list, listed, suggestion
from .._checks import check_count
from .._core.infer.estimate import SIGNIFICANT
from ._figure import ABOVE, BLUE, COLUMN, MIDDLE, Axes, panels, type_size
from ._guides import legend, mark_missing, name_rows
from ._tables import SOLID

MAX_ROWS = 60  # as many as a page holds


def top_rows(table: pd.DataFrame, value: str, n_genes: int, var_names: str | Sequence[str] | None) -> pd.DataFrame:
    check_count("n_genes", n_genes, 1, MAX_ROWS)
    if var_names is None:
        first = table.sort_values("pvals", kind="stable").head(n_genes)
        return first.sort_values(value, ascending=False, kind="stable")
    names = as_list(var_names)
    check_count("The number of `var_names`", len(names), 1, MAX_ROWS)
    if absent := [name for name in names if name not in set(table["names"])]:
        raise KeyError(f"`var_names`: the table has no {listed(absent)}.{suggestion(absent[0], table['names'])}")
    return table.set_index("names", drop=False).loc[names]


def draw_rows(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    value: str,
    limits: tuple[float, float],
    legend_loc: str | None,
    ax: Axes | None,
) -> Axes:
    """The `rows` are chosen from the `table`."""
    height = 1 + 0.13 * len(rows)  # inches
    (ax,) = panels(ax, 1, (COLUMN, height))
    place, values = np.arange(len(rows)), rows[value].to_numpy()
    is_found = (rows["pvals_adj"] < SIGNIFICANT).to_numpy()
    is_tested = rows["pvals_adj"].notna().to_numpy()
    style = {"marker": "o", "linestyle": "", "markersize": 0.55 * type_size(ax), "clip_on": False, "zorder": 3}
    for chosen, color, face, label in (
        (is_found, BLUE, BLUE, SOLID),
        (is_tested & ~is_found, MIDDLE, "white", "adjusted p ≥ 0.05"),
        (~is_tested & np.isfinite(values), MIDDLE, MIDDLE, "no test"),
    ):
        if chosen.any():
            ax.hlines(place[chosen], rows["low"][chosen], rows["high"][chosen], color=color, linewidth=0.9)
            ax.plot(values[chosen], place[chosen], color=color, markerfacecolor=face, label=label, **style)
    is_missing = np.isnan(values)
    mark_missing(ax, np.full(is_missing.sum(), limits[0] + 0.03 * np.ptp(limits)), place[is_missing])
    name_rows(ax, list(rows["names"].astype(str)), height=1 - 1 / height)
    ax.set_xlim(limits)
    if (n_found := np.sum(table["pvals_adj"] < SIGNIFICANT)) > is_found.sum():
        ax.set_ylabel(f"shown: {is_found.sum()} of the\n{n_found:,} significant")
    handles, labels = ax.get_legend_handles_labels()
    legend(ax, handles, labels, legend_loc, ABOVE, handlelength=0.8)
    return ax
