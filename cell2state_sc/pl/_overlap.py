from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import Labels, as_list, listed
from .._checks import check_choice
from .._core.clonal.overlap import WIDE_INTERVAL
from .._docs import shared_docs
from ._dendrogram import draw_above, hierarchy
from ._figure import COLUMN, DARK, GREY, PAGE, Axes, Plot, Title, finish, panels
from ._guides import color_bar, mark_missing, name_columns, name_rows
from ._positions import MAX_NAMED, Positions
from ._scales import Limit, limits
from ._tables import check_table
from ._text import wrapped

SIDES = ("first", "second")


@shared_docs
def overlap(
    table: pd.DataFrame,
    groupby: str | Sequence[str] | None = None,
    *,
    color: str = "morisita",
    dendrogram: bool = False,
    title: Title = None,
    vmin: Limit = None,
    vmax: Limit = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw how alike each pair of samples is in its clones.

    A cross marks a pair with too few counts to tell: its interval is wider than 0.6. Up to 60 samples are named,
    and of more their groups.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.overlap`.
    groupby
        Columns of the clone table's ``var`` by which to order the samples. Lines part the groups of the first. By
        default the samples stand as in that table.
    color
        ``"morisita"``, or ``"n_shared"``, which also shows a few stray reads.
    dendrogram
        Order the samples by a tree that joins the most alike. It describes the table, and its branches are not tested.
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
    >>> table = c2s.tl.overlap(c2s.get.clone_table(adata[adata.obs["day"] == 6], "clone", "cell_type"))
    >>> figure = c2s.pl.overlap(table, dendrogram=True, return_fig=True)
    """
    check_table(table, {*SIDES, "n_shared", "morisita", "low", "high"}, "overlap(table)")
    check_choice("color", color, ("morisita", "n_shared"))
    check_choice("dendrogram", dendrogram, (True, False))
    if dendrogram and groupby is not None:
        raise ValueError("Order the samples either by `groupby` or by a `dendrogram`.")
    samples = Labels.of(_of_both(table, ""), ())
    first, second = samples.codes.reshape(2, -1)
    is_unsure = (color == "morisita") & ~(table["high"] - table["low"] < WIDE_INTERVAL).to_numpy()
    grid, crosses = np.full((len(samples.names),) * 2, np.nan), np.zeros((len(samples.names),) * 2, bool)
    grid[first, second] = grid[second, first] = table[color]
    crosses[first, second] = crosses[second, first] = is_unsure

    groups = [_groups(table, name, samples) for name in ([] if groupby is None else as_list(groupby))]
    tree = hierarchy(grid) if dendrogram else None
    order = (
        np.lexsort([np.arange(len(grid)), *(each.codes for each in groups[::-1])])
        if tree is None
        else np.array(tree["leaves"])
    )
    grid[crosses] = np.nan
    grid, crosses, names = grid[np.ix_(order, order)], crosses[np.ix_(order, order)], list(samples.names[order])

    is_named = len(names) <= MAX_NAMED
    margin = 0.055 * min(28, max(map(len, names))) * is_named
    tiles = float(np.clip(0.092 * len(names), 1.7, PAGE - 1 - margin))
    (ax,) = panels(ax, 1, (max(COLUMN, tiles + margin + 1), tiles + margin + 0.45 + 0.4 * dendrogram))
    scale = limits(grid, vmin, vmax, (0, 1 if color == "morisita" else None))
    edges = np.arange(len(names) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, np.ma.masked_invalid(grid), cmap="YlGnBu", rasterized=not is_named, **scale)
    ax.set(facecolor=GREY, box_aspect=1)
    starts = np.flatnonzero(np.diff(groups[0].codes[order], prepend=-2)) if groups else np.zeros(0, int)
    for line in (ax.hlines, ax.vlines):  # White shows on dark tiles, and its dark core on light ones.
        line(starts[1:] - 0.5, *edges[[0, -1]], color="white", linewidth=1.3)
        line(starts[1:] - 0.5, *edges[[0, -1]], color=DARK, linewidth=0.4)
    if is_named:
        mark_missing(ax, *np.nonzero(crosses))
        share = tiles / (tiles + margin + 1)
        name_rows(ax, names, height=share, share=0.3)
        name_columns(ax, names, width=share)
    else:
        ax.set(xticks=[], yticks=[], ylim=edges[[-1, 0]], ylabel=f"{len(names)} samples")
        if 0 < len(starts) <= MAX_NAMED:
            named = np.r_[groups[0].names, ["no value"]][groups[0].codes[order][starts]]
            ax.set_yticks((starts + np.r_[starts[1:], len(names)] - 1) / 2, [wrapped(name, 20, 1) for name in named])
    ax.set_xlabel(("×" if is_named else "grey") + ": too few counts to tell" if crosses.any() else "")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    color_bar(ax, mesh, "Morisita's overlap" if color == "morisita" else "shared clones")
    if tree is not None:
        draw_above(ax, tree, 0.35 / tiles)
    return finish("overlap", [ax], title, show, return_fig)


def _of_both(table: pd.DataFrame, ending: str) -> pd.Series:
    return pd.concat([table[side + ending] for side in SIDES], ignore_index=True)


def _groups(table: pd.DataFrame, name: str, samples: Labels) -> Labels:
    """Of the samples, in the order of the column's values."""
    known = [column.removeprefix("first_") for column in table.columns if column.startswith("first_")]
    if name not in known:
        raise KeyError(f"`groupby`: the samples have no column {name!r}. Their columns are {listed(known)}.")
    labels, codes = Positions.of(_of_both(table, f"_{name}")).labels, np.zeros(len(samples.names), int)
    codes[samples.codes] = labels.codes
    return Labels(codes, labels.names)
