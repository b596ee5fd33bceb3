import numpy as np
import pandas as pd

from .._checks import check_choice
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from ._dendrogram import draw_above, hierarchy
from ._figure import COLUMN, DARK, Axes, Plot, Title, finish, panels, type_size
from ._guides import color_bar, mark_missing, name_columns, name_rows
from ._scales import DIVERGING, Limit, around_zero, limits
from ._tables import SOLID, check_table

COUPLING_COLUMNS = {"fate_a", "fate_b", "log2_ratio", "pvalue_adj"}


@shared_docs
def fate_coupling(
    table: pd.DataFrame,
    *,
    dendrogram: bool = False,
    title: Title = None,
    vmin: Limit = None,
    vmax: Limit = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw which fates share more clones than chance (red), and which fewer (blue).

    A dot marks an adjusted p-value below 0.05, and a cross a pair that could not be tested.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.fate_coupling`.
    dendrogram
        Draw the whole matrix, in the order of a tree that joins the fates which share most clones. The tree describes
        the table, and its branches are not tested.
    {title}
    {limits}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> table = c2s.tl.fate_coupling(adata[adata.obs["day"] == 6], "clone", "cell_type")
    >>> figure = c2s.pl.fate_coupling(table, return_fig=True)
    """
    check_table(table, COUPLING_COLUMNS, "fate_coupling(adata, clone_key, fate_key)")
    check_choice("dendrogram", dendrogram, (True, False))
    if dendrogram:
        table, tree = _in_tree_order(table)
    (x, columns), (y, rows) = (pd.factorize(table[name], sort=True) for name in ("fate_a", "fate_b"))
    ratios, grid = table["log2_ratio"].to_numpy(float), np.full((len(rows), len(columns)), np.nan)
    grid[y, x] = ratios

    side, names = max(COLUMN, 1.5 + 0.1 * len(rows)), 0.045 * min(28, max(len(str(name)) for name in columns))
    (ax,) = panels(
        ax, 1, (side, min(2 + 0.04 * len(rows), 0.6 + 0.3 * len(rows)) + side - COLUMN + names + 0.5 * dendrogram)
    )
    scale = {"cmap": DIVERGING} | limits(ratios, vmin, vmax, around_zero(ratios, least=1))
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    tiles = ax.pcolormesh(*edges, np.ma.masked_invalid(grid), edgecolors="white", linewidth=0.4, **scale)
    found, missing, size = (table["pvalue_adj"] < SIGNIFICANT).to_numpy(), np.isnan(ratios), type_size(ax)
    ax.plot(x[found], y[found], "o", color=DARK, markeredgecolor="white", markeredgewidth=0.4, markersize=0.5 * size)
    mark_missing(ax, x[missing], y[missing])
    name_rows(ax, [str(name) for name in rows], height=0.48)
    name_columns(ax, [str(name) for name in columns], width=0.5)
    ax.set_xlabel(f"•: {SOLID}" + "; ×: no test" * bool(missing.any()), fontsize=0.9 * size)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    color_bar(ax, tiles, "shared clones, log2 of\nobserved / expected")
    if dendrogram:
        draw_above(ax, tree, 0.25 if len(rows) < 15 else 0.15)
    return finish("fate_coupling", [ax], title, show, return_fig)


def _in_tree_order(table: pd.DataFrame) -> tuple[pd.DataFrame, dict]:
    """With each pair both ways round."""
    table = table.astype({"fate_a": str, "fate_b": str})
    table = pd.concat([table, table.rename(columns={"fate_a": "fate_b", "fate_b": "fate_a"})])
    ratios = table.pivot(index="fate_a", columns="fate_b", values="log2_ratio")
    tree = hierarchy(ratios.to_numpy(float))
    order = pd.CategoricalDtype(ratios.index[tree["leaves"]])
    return table.astype({"fate_a": order, "fate_b": order}), tree
