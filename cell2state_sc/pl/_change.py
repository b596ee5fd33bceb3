from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import as_list, listed, suggestion
from .._checks import check_count
from .._core.compute.arrays import Array
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from ._figure import ABOVE, COLUMN, DARK, LETTER, MIDDLE, Axes, Plot, Title, finish, panels, room, type_size
from ._guides import legend
from ._tables import SOLID, check_table
from ._text import plain, wrapped

CHANGE_COLUMNS = {"names", "part", "effect", "low", "high", "pvals", "pvals_adj", "n_clones"}
KINDS = {"neither": "#cccccc", "within": "#1f77b4", "selection": "#d95f02", "both": "#111111"}
MAX_NAMES = 30


@shared_docs
def change(
    table: pd.DataFrame,
    *,
    n_genes: int = 8,
    var_names: str | Sequence[str] | None = None,
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw each gene's change within clones against its change by selection.

    The colour says which of the two is significant. The clearest genes of each are named, and get their 95% intervals.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.change`.
    n_genes
        Name so many of the significant rows, up to 30. A table with no more rows has all of them named.
    var_names
        Name these rows instead.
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
    >>> figure = c2s.pl.change(c2s.tl.change(adata, "clone", "day", condition=6, control=2), return_fig=True)
    """
    check_table(table, CHANGE_COLUMNS, "change(adata, clone_key, groupby, ...)")
    check_count("n_genes", n_genes, 0, MAX_NAMES)
    within, selection = (
        table[table["part"] == part].dropna(subset="effect").set_index("names") for part in ("within", "selection")
    )
    within, selection = within.align(selection, join="inner", axis=0)
    if within.empty:
        raise ValueError("The table has no row with an effect in both the parts 'within' and 'selection'.")
    (ax,) = panels(ax, 1, (COLUMN, 3.0))
    x, y = within["effect"].to_numpy(), selection["effect"].to_numpy()
    kind = ((within["pvals_adj"] < SIGNIFICANT) + 2 * (selection["pvals_adj"] < SIGNIFICANT)).to_numpy()
    area = (0.55 if len(x) <= MAX_NAMES else 0.3) * type_size(ax)
    for i, (label, color) in enumerate(KINDS.items()):
        if (own := kind == i).any():
            ax.plot(x[own], y[own], "o", color=color, markersize=area, mew=0, label=label, rasterized=own.sum() > 1000)
    ax.axhline(0, color=MIDDLE, linewidth=0.5, zorder=1)
    ax.axvline(0, color=MIDDLE, linewidth=0.5, zorder=1)

    named = _named(within, selection, n_genes, var_names)
    bars = {"colors": [list(KINDS.values())[each] for each in kind[named]], "linewidth": 0.5, "zorder": 1.5}
    ax.hlines(y[named], within["low"].iloc[named], within["high"].iloc[named], **bars)
    ax.vlines(x[named], selection["low"].iloc[named], selection["high"].iloc[named], **bars)
    ax.margins(0.12)
    ax.autoscale_view()
    # On a narrower scale, a small selection would look as large as the change within clones.
    least = 0.25 * max(np.abs([*ax.get_xlim(), *ax.get_ylim()]))
    ax.set(
        **{
            f"{axis}lim": (min(low, -least), max(high, least))
            for axis, (low, high) in zip("xy", (ax.get_xlim(), ax.get_ylim()), strict=True)
        }
    )
    _write_names(ax, x[named], y[named], [str(name) for name in within.index[named]])

    sides = f", {table['control'].iloc[0]} to {table['condition'].iloc[0]}" if "control" in table else ""
    ax.set_xlabel(
        plain(f"change within {within['n_clones'].max():,} clones{sides}") + f"\ncolour: {SOLID}; lines: 95% intervals"
    )
    ax.set_ylabel("change by selection")
    ax.locator_params(nbins=5)
    handles, labels = ax.get_legend_handles_labels()
    legend(ax, handles, labels, legend_loc, ABOVE, handlelength=0.8, ncols=4)
    return finish("change", [ax], title, show, return_fig)


def _named(within: pd.DataFrame, selection: pd.DataFrame, count: int, var_names: str | Sequence[str] | None) -> Array:
    """Positions of the rows to name: in turn the clearest of each part."""
    if var_names is not None:
        names = as_list(var_names)
        check_count("The number of `var_names`", len(names), 1, MAX_NAMES)
        if absent := [name for name in names if name not in within.index]:
            raise KeyError(
                f"`var_names`: the table has no effect of {listed(absent)}.{suggestion(absent[0], within.index)}"
            )
        return within.index.get_indexer_for(names)
    ranks = [part["pvals"].rank(method="first").where(part["pvals_adj"] < SIGNIFICANT) for part in (within, selection)]
    best = np.fmin(*(each.to_numpy() for each in ranks))
    order = np.argsort(best, kind="stable")
    return order if len(order) <= count else order[: min(count, np.isfinite(best).sum())]


def _write_names(ax: Axes, x: Array, y: Array, names: list[str]) -> None:
    """Each at the nearest place where it covers no other name or named dot. Places are in points."""
    size, extent = 0.9 * type_size(ax), 72 * 0.75 * np.array(room(ax))
    dots = ax.transLimits.transform(np.c_[x, y]) * extent
    angles = np.pi / 4 + np.arange(8) * np.pi / 4
    steps = np.vstack([radius * size * np.c_[np.cos(angles), np.sin(angles)] for radius in (0.7, 1.8, 3, 4.5, 6)])
    taken = [(dot, np.full(2, 2.0)) for dot in dots]  # centres and half sizes
    for dot, point, name in zip(dots, np.c_[x, y], names, strict=True):
        label = wrapped(name, 18, 2)
        half = size * np.array([LETTER * max(map(len, label.split("\n"))), 1.15 * len(label.split("\n"))]) / 2
        places = dot + steps + np.sign(steps.round(6)) * half
        clashes = sum((np.abs(places - centre) < half + other).all(1) for centre, other in taken)
        best = np.argmin(clashes + ((places < half) | (places > extent - half)).any(1))
        taken.append((places[best], half))
        line = {"arrowstyle": "-", "linewidth": 0.3, "color": DARK, "shrinkA": 0, "shrinkB": 1.5} if best >= 8 else None
        style = {"ha": "center", "va": "center", "fontsize": size, "arrowprops": line, "bbox": {"alpha": 0, "pad": 0}}
        ax.annotate(label, point, places[best] - dot, textcoords="offset points", **style)
