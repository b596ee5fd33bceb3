from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import as_list, listed, suggestion
from .._checks import check_count
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from ._figure import ABOVE, BLUE, COLUMN, MIDDLE, Axes, Plot, Title, finish, panels, type_size
from ._guides import legend, mark_missing, name_rows
from ._tables import SOLID, check_table

HERITABILITY_COLUMNS = {"names", "heritability", "low", "high", "pvals", "pvals_adj"}
MAX_ROWS = 60  # as many as a page holds


@shared_docs
def heritability(
    table: pd.DataFrame,
    *,
    n_genes: int = 15,
    var_names: str | Sequence[str] | None = None,
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the share of the variance that clone mates have in common, with its 95% interval.

    A solid dot is significant. A cross marks what could not be estimated.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.heritability`.
    n_genes
        Draw so many of the rows with the smallest p-values, up to 60.
    var_names
        Draw these rows instead, in this order.
    {title}
    {legend_loc}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> table = c2s.tl.heritability(adata[adata.obs["day"] == 6], "clone")
    >>> figure = c2s.pl.heritability(table, return_fig=True)
    """
    check_table(table, HERITABILITY_COLUMNS, "heritability(adata, clone_key)")
    check_count("n_genes", n_genes, 1, MAX_ROWS)
    rows = _rows(table, n_genes, var_names)
    (ax,) = panels(ax, 1, (COLUMN, 1 + 0.13 * len(rows)))
    place, share = np.arange(len(rows)), rows["heritability"].to_numpy()
    is_found = (rows["pvals_adj"] < SIGNIFICANT).to_numpy()
    is_tested = rows["pvals_adj"].notna().to_numpy()
    style = {"marker": "o", "linestyle": "", "markersize": 0.55 * type_size(ax), "clip_on": False, "zorder": 3}
    for chosen, color, face, label in (
        (is_found, BLUE, BLUE, SOLID),
        (is_tested & ~is_found, MIDDLE, "white", "not significant"),
        (~is_tested & np.isfinite(share), MIDDLE, MIDDLE, "no test"),
    ):
        if chosen.any():
            ax.hlines(place[chosen], rows["low"][chosen], rows["high"][chosen], color=color, linewidth=0.9)
            ax.plot(share[chosen], place[chosen], color=color, markerfacecolor=face, label=label, **style)
    right = min(1, 1.08 * np.fmax(rows["high"].max(), 0.05))
    mark_missing(ax, np.full(np.isnan(share).sum(), 0.03 * right), place[np.isnan(share)])
    name_rows(ax, list(rows["names"].astype(str)), height=1 - 1 / (1 + 0.13 * len(rows)))
    ax.set(xlim=(0, right), xlabel="share of variance in common\nbetween clone mates (95% interval)")
    handles, labels = ax.get_legend_handles_labels()
    legend(ax, handles, labels, legend_loc, ABOVE, handlelength=0.8)
    return finish("heritability", [ax], title, show, return_fig)


def _rows(table: pd.DataFrame, n_genes: int, var_names: str | Sequence[str] | None) -> pd.DataFrame:
    if var_names is None:
        first = table.sort_values("pvals", kind="stable").head(n_genes)
        return first.sort_values("heritability", ascending=False, kind="stable")
    names = as_list(var_names)
    check_count("The number of `var_names`", len(names), 1, MAX_ROWS)
    if absent := [name for name in names if name not in set(table["names"])]:
        raise KeyError(f"`var_names`: the table has no {listed(absent)}.{suggestion(absent[0], table['names'])}")
    return table.set_index("names", drop=False).loc[names]
