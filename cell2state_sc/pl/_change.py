from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import as_list, listed, suggestion
from .._checks import check_count
from .._core.compute.arrays import Array
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from ._figure import ABOVE, COLUMN, DARK, LETTER, MIDDLE, Axes, Plot, Title, finish, letters, panels, room, type_size
from ._guides import legend, mark_missing, name_rows
from ._tables import SOLID, check_table
from ._text import wrapped

CHANGE_COLUMNS = {"names", "part", "effect", "low", "high", "pvals", "pvals_adj", "n_clones"}
PART_COLORS = {"overall": "#1b9e77", "within": "#1f77b4", "selection": "#d95f02"}
KINDS = {"none": "#cccccc", "overall alone": PART_COLORS["overall"], "within": PART_COLORS["within"]}
KINDS |= {"selection": PART_COLORS["selection"], "both": "#111111"}
MAX_NAMES, MAX_FOREST_ROWS = 30, 20  # in a scatter, and in a forest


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

    The colour says which of the two is significant, or that only the overall change is. The clearest genes of each are
    named, and get their 95% intervals. A table of up to 20 genes or keys gets a row for each, with all three parts.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.change`.
    n_genes
        In a larger table, name so many of the significant rows, up to 30.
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
    table = table.astype({"names": str})
    if table["names"].nunique() <= MAX_FOREST_ROWS and var_names is None:
        ax = _forest(ax, table, legend_loc)
    else:
        ax = _scatter(ax, table, n_genes, var_names, legend_loc)
    return finish("change", [ax], title, show, return_fig)


def _sides(table: pd.DataFrame) -> str:
    return f", {table['control'].iloc[0]} to {table['condition'].iloc[0]}" if "control" in table else ""


def _forest(ax: Axes | None, table: pd.DataFrame, legend_loc: str | None) -> Axes:
    row, names = pd.factorize(table["names"])
    (ax,) = panels(ax, 1, (COLUMN, 0.95 + 0.27 * len(names)))
    known = np.r_[0, table[["effect", "low", "high"]].to_numpy(float).ravel()]
    known = known[np.isfinite(known)]
    ends = np.array([known.min(), known.max()]) + np.array([-0.06, 0.06]) * (np.ptp(known) or 1)
    handles = []
    for shift, (part, color) in zip((-0.25, 0, 0.25), PART_COLORS.items(), strict=True):
        own, y = table[table["part"] == part], row[table["part"] == part] + shift
        ax.hlines(y, own["low"].clip(*ends), own["high"].clip(*ends), color=color, linewidth=0.7)
        style = {"markersize": 0.5 * type_size(ax), "color": color, "markeredgewidth": 0.6}
        is_found, is_missing = (own["pvals_adj"] < SIGNIFICANT).to_numpy(), own["effect"].isna().to_numpy()
        ax.plot(own["effect"][~is_found], y[~is_found], "o", markerfacecolor="white", **style)
        handles += ax.plot(own["effect"][is_found], y[is_found], "o", **style)
        mark_missing(ax, np.zeros(is_missing.sum()), y[is_missing])
    for i in range(0, len(names), 2):
        ax.axhspan(i - 0.5, i + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
    ax.axvline(0, color=MIDDLE, linewidth=0.5, zorder=1)
    name_rows(ax, list(names), height=0.27 * len(names) / (0.95 + 0.27 * len(names)))
    label = wrapped(f"change{_sides(table)}", letters(ax, 0.7))
    ax.set(xlim=ends, xlabel=f"{label}\nsolid: {SOLID}\nlines: 95% intervals")
    ax.locator_params(axis="x", nbins=4)
    legend(ax, handles, list(PART_COLORS), legend_loc, ABOVE, handlelength=0.8, ncols=3)
    return ax


def _scatter(
    ax: Axes | None, table: pd.DataFrame, n_genes: int, var_names: str | Sequence[str] | None, legend_loc: str | None
) -> Axes:
    overall, within, selection = (
        table[table["part"] == part].dropna(subset="effect").set_index("names") for part in PART_COLORS
    )
    within, selection = within.align(selection, join="inner", axis=0)
    if within.empty:
        raise ValueError("The table has no row with an effect in both the parts 'within' and 'selection'.")
    parts = [overall[~overall.index.duplicated()].reindex(within.index), within, selection]
    (ax,) = panels(ax, 1, (COLUMN, 3.0))
    x, y = within["effect"].to_numpy(), selection["effect"].to_numpy()
    in_all, in_clones, by_selection = ((part["pvals_adj"] < SIGNIFICANT).to_numpy() for part in parts)
    kind = np.select([in_clones & by_selection, by_selection, in_clones, in_all], [4, 3, 2, 1])
    area = (0.55 if len(x) <= MAX_NAMES else 0.3) * type_size(ax)
    for i, (label, color) in enumerate(KINDS.items()):
        if (own := kind == i).any():
            ax.plot(x[own], y[own], "o", color=color, markersize=area, mew=0, label=label, rasterized=own.sum() > 1000)
    ax.axhline(0, color=MIDDLE, linewidth=0.5, zorder=1)
    ax.axvline(0, color=MIDDLE, linewidth=0.5, zorder=1)

    named = _named(parts, n_genes, var_names)
    bars = {"colors": [list(KINDS.values())[each] for each in kind[named]], "linewidth": 0.5, "zorder": 1.5}
    ax.hlines(y[named], within["low"].iloc[named], within["high"].iloc[named], **bars)
    ax.vlines(x[named], selection["low"].iloc[named], selection["high"].iloc[named], **bars)
    ax.margins(0.12)
    ax.autoscale_view()
    # On a narrower scale, a small selection would look as large as the change within clones.
    least = 0.25 * max(np.abs([*ax.get_xlim(), *ax.get_ylim()]))
    ax.set_xlim(min(ax.get_xlim()[0], -least), max(ax.get_xlim()[1], least))
    ax.set_ylim(min(ax.get_ylim()[0], -least), max(ax.get_ylim()[1], least))
    _write_names(ax, np.c_[x, y], named, list(within.index[named]))

    label = wrapped(f"change within {within['n_clones'].max():,} clones{_sides(table)}", letters(ax, 0.9))
    ax.set_xlabel(f"{label}\ncolour: {SOLID}; lines: 95% intervals")
    ax.set_ylabel("change by selection")
    ax.locator_params(nbins=5)
    handles, labels = ax.get_legend_handles_labels()
    legend(ax, handles, labels, legend_loc, ABOVE, handlelength=0.8, ncols=3 if len(labels) > 4 else 4)
    return ax


def _named(parts: list[pd.DataFrame], count: int, var_names: str | Sequence[str] | None) -> Array:
    """Positions of the rows to name: in turn the clearest of each part."""
    within = parts[1]
    if var_names is not None:
        names = list(map(str, as_list(var_names)))
        check_count("The number of `var_names`", len(names), 1, MAX_NAMES)
        if absent := [name for name in names if name not in within.index]:
            raise KeyError(
                f"`var_names`: the table has no effect of {listed(absent)}.{suggestion(absent[0], within.index)}"
            )
        return within.index.get_indexer_for(names)
    ranks = [part["pvals"].rank(method="first").where(part["pvals_adj"] < SIGNIFICANT) for part in parts]
    best = np.fmin.reduce([each.to_numpy() for each in ranks])
    order = np.argsort(best, kind="stable")
    return order[: min(count, np.isfinite(best).sum())]


def _write_names(ax: Axes, points: Array, named: Array, names: list[str]) -> None:
    """Each with a leader line, at the nearest place that covers no other name and few dots. Places are in points."""
    size, extent = 0.9 * type_size(ax), 72 * 0.75 * np.array(room(ax))
    dots = ax.transLimits.transform(points) * extent
    others = np.unique((dots / size).round(), axis=0) * size  # one for each square of a letter's size
    angles = np.arange(12) * np.pi / 6 + np.pi / 6
    steps = np.vstack([radius * size * np.c_[np.cos(angles), np.sin(angles)] for radius in (1.2, 2.2, 3.3, 4.5, 6, 8)])
    taken = [(dot, np.full(2, 2.0)) for dot in dots[named]]  # centres and half sizes
    line = {"arrowstyle": "-", "linewidth": 0.5, "linestyle": ":", "color": DARK, "shrinkA": 0, "shrinkB": 1.5}
    style = {"ha": "center", "va": "center", "fontsize": size, "arrowprops": line, "bbox": {"alpha": 0, "pad": 0}}
    for dot, point, name in zip(dots[named], points[named], names, strict=True):
        label = wrapped(name, 18, 2)
        half = size * np.array([LETTER * max(map(len, label.split("\n"))), 1.3 * len(label.split("\n"))]) / 2
        places = dot + steps + np.sign(steps.round(6)) * half
        clashes = sum((np.abs(places - centre) < half + other).all(1) for centre, other in taken)
        covered = (np.abs(places[:, None] - others) < half + size / 2).all(2).sum(1)
        is_outside = ((places < half) | (places > extent - half)).any(1)
        best = np.argmin(clashes + is_outside + covered / (1 + covered.max()))
        taken.append((places[best], half))
        ax.annotate(label, point, places[best] - dot, textcoords="offset points", **style)
