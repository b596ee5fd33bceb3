from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._adapter.clone_table import Table, known
from .._adapter.columns import text
from .._checks import check_choice, check_count
from .._core.compute.arrays import Array, indicator
from .._docs import shared_docs
from .._io.libraries import is_whole
from .._store.colors import default_palette
from ._figure import COLUMN, GREY, PAGE, Axes, Plot, Title, finish, n_columns, panels, set_title, type_size
from ._guides import color_bar, legend, name_rows
from ._positions import MAX_PANELS, Positions, check_room
from ._scales import Palette, recolored
from ._text import plain, words

MAX_DRAWN_CLONES, MAX_IN_LEGEND = 100, 20
LEVEL = 0.2  # of the gap between samples: half the width of a sample's own part, where the bands are level
SMALL_BANDS = 30  # percent. Bands that reach no higher get an axis of their own height.
SHALLOW_COUNTS = 50  # counts. In a smaller sample, each is two percent or more.


@dataclass(frozen=True)
class Largest:
    """One replicate's largest clones, in the groups of samples that it has."""

    names: list[str]
    groups: Array
    shares: Array  # clones x those groups, in percent
    totals: Array

    @classmethod
    def of(cls, table: Table, clones: Array, samples: Array, group: Array, n_clones: int) -> "Largest":
        """A library that failed keeps its place, and adds no counts."""
        samples = samples[group[samples] >= 0]
        groups, position = np.unique(group[samples], return_inverse=True)
        summing = indicator(position, len(groups), 1.0 - table.has_failed[samples])
        counts = sp.csr_array(known(table.block(clones, samples)) @ summing.T)
        totals = summing @ table.totals[samples] if is_whole(counts) else counts.sum(0)
        is_sound = (totals >= SHALLOW_COUNTS) | (totals < SHALLOW_COUNTS).all() | (counts.data.min(initial=1) < 1)
        sure = counts.copy()  # A small sample's shares are noise.
        sure.data = (sure.data - np.sqrt(sure.data) * (sure.data >= 1)) * (is_sound / totals.clip(1e-300))[sure.indices]
        highest = sure.max(1).toarray().ravel() if len(groups) else np.zeros(0)
        rows = np.argsort(-highest, kind="stable")[:n_clones]
        names = list(map(text, table.obs["clone"].to_numpy()[clones[rows]]))
        return cls(names, groups, 100 * counts[rows].toarray() / totals.clip(1e-300), totals)


@shared_docs
def clone_sizes(
    table: AnnData,
    groupby: str,
    *,
    kind: Literal["bands", "bars", "heatmap"] | None = None,
    n_clones: int = 12,
    title: Title = None,
    legend_loc: str | None = "auto",
    palette: Palette = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the largest clones' shares over the times or samples, with a panel for each replicate.

    The largest clones are those that reach the highest share anywhere. All others together are grey. Samples with the
    same value are added up. With several replicates the colours stand for other clones in each, and are not named.
    A sample with fewer than 50 counts is pale, and says how many it has. The axis ends below 100% for small clones.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.get.clone_table` or :func:`~cell2state_sc.pp.read_bulk`.
    groupby
        Column of ``table.var``, such as the day or the arm. Its categories give the order, or else the table does.
        It may have 60 labels.
    kind
        ``"bands"`` join the samples, and draw numbers to scale. They are the default for numbers and ordered
        categories, and ``"bars"`` for all else. A ``"heatmap"`` has a row for each clone.
    n_clones
        How many clones are drawn, up to 100.
    {title}
    {legend_loc}
    {palette}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> reads = c2s.datasets.simulate("bulk", n_clones=500).uns["reads"]
    >>> figure = c2s.pl.clone_sizes(c2s.pp.read_bulk(reads), "arm", return_fig=True)
    """
    check_choice("kind", kind, ("bands", "bars", "heatmap", None))
    check_count("n_clones", n_clones, 1, MAX_DRAWN_CLONES)
    found = Table.read(table, with_failed=True)
    every, replicates = Positions.of(found.column(groupby)), found.replicates()
    check_room("replicates", len(replicates), MAX_PANELS)
    kind = kind or ("bands" if every.is_ordered else "bars")
    every = every if kind == "bands" else every.evenly()
    drawn = [Largest.of(found, *rows, every.labels.codes, n_clones) for rows in replicates.values()]
    # Panels share their columns, unless each replicate has samples with names of its own.
    is_shared = every.numbers is not None or 2 * max(len(each.groups) for each in drawn) > len(every.x)
    positions = [every if is_shared or not len(each.groups) else every.evenly(each.groups) for each in drawn]
    (widest := max(positions, key=lambda each: len(each.x) * (is_shared or each is not every))).check(groupby)
    axes = _panels(ax, len(drawn), widest, max(len(each.names) for each in drawn) * (kind == "heatmap"))

    is_counted = found.counts.data.min(initial=1, where=found.counts.data > 0) >= 1
    few = SHALLOW_COUNTS if is_counted else 1e-300
    sound = [each.shares[:, each.totals >= few] for each in drawn]
    sound = sound if any(each.size for each in sound) else [each.shares for each in drawn]
    for panel, name, own, position in zip(axes, replicates, drawn, positions, strict=True):
        x = every.x[own.groups] if is_shared else np.arange(len(own.groups))
        if kind == "heatmap":
            _heatmap(panel, x, own, sound, found.unit, has_bar=panel is axes[-1], is_named=len(axes) <= 4)
        else:
            colors = [*recolored(_without_grey(own.names), palette).values(), GREY]
            shares = np.vstack([own.shares, 100 - own.shares.sum(0)])
            handles = _bars(panel, x, shares, colors) if kind == "bars" else _bands(panel, x, shares, colors)
            top = max(each.sum(0).max(initial=0) for each in sound)
            is_cut = bool(0 < top < SMALL_BANDS)
            panel.set_ylim(0, 1.3 * top if is_cut else 100)
            label = f"{found.unit} (%)" + ", axis cut" * is_cut
            panel.set_ylabel(label if _is_leftmost(panel) or ax is not None else "")
            if len(axes) == 1 and len(own.names) <= MAX_IN_LEGEND:
                legend(panel, handles[::-1], ["other clones", *own.names[::-1]], legend_loc, handlelength=0.8)
            elif panel is axes[-1] and handles:
                legend(panel, handles[-1:], ["other clones"], legend_loc, handlelength=0.8)
        _fade_small(panel, x, np.where(own.totals < few, own.totals, np.nan), are_joined=kind == "bands")
        position.name(panel, _axis_share(len(axes), widest))
        panel.set_xlabel(plain(words(groupby)))
        if name:
            set_title(panel, name)
    return finish("clone_sizes", axes, title, show, return_fig)


def _panels(ax: Any, count: int, positions: Positions, n_rows: int) -> list[Axes]:
    """`n_rows` are those of a heat map."""
    n_named = len(positions.x) if positions.numbers is None else 0
    ncols = min(n_columns(count), 1 if n_named > 24 else 2 if n_named > 10 or (n_rows and count <= 4) else 4)
    width = PAGE if n_named > (12 if count == 1 else 24) else min(COLUMN, PAGE / ncols)
    height = max(2.1 if count <= 2 else 1.4, (0.8 + 0.1 * n_rows) * (count <= 4))
    return panels(
        ax, count, (width, height + positions.name_height(_axis_share(count, positions) * width)), ncols=ncols
    )


def _axis_share(count: int, positions: Positions) -> float:
    """Of a panel's width. A single narrow one gives much to its legend."""
    return 0.5 if count == 1 and len(positions.x) <= 12 else 0.7


def _is_leftmost(ax: Axes) -> bool:
    place = ax.get_subplotspec()
    return place is None or place.is_first_col()


def _without_grey(names: list[str]) -> dict[str, str]:
    colors = [color for color in default_palette(list(map(str, range(len(names) + 3)))).values() if color != "#7f7f7f"]
    return dict(zip(names, colors, strict=False))


def _bars(ax: Axes, x: Array, shares: Array, colors: list[str]) -> list:
    style = {"width": 0.8, "edgecolor": "white", "linewidth": 0.2}
    layers = zip(shares, np.cumsum(shares, axis=0) - shares, colors, strict=True)
    return [ax.bar(x, heights, bottom=bottoms, color=color, **style) for heights, bottoms, color in layers]


def _level_parts(x: Array) -> Array:
    """Samples x where each starts and ends."""
    gaps = np.pad(np.diff(x), 1, "edge") if len(x) > 1 else np.ones(len(x) + 1)
    return np.c_[x - LEVEL * gaps[:-1], x + LEVEL * gaps[1:]]


def _bands(ax: Axes, x: Array, shares: Array, colors: list[str]) -> list:
    """`shares` is bands x samples. Between two samples a band bends smoothly, and shows nothing that was measured."""
    if not len(x):
        return []
    edges = _level_parts(x).ravel()
    along = np.linspace(0, len(edges) - 1, 16 * (len(edges) - 1) + 1)  # in edges, with 16 points to a bend
    step = along % 1
    eased = along // 1 + step**2 * (3 - 2 * step)
    heights = [np.interp(eased, np.arange(len(edges)), np.repeat(band, 2)) for band in shares]
    places = np.interp(along, np.arange(len(edges)), edges)
    return list(ax.stackplot(places, heights, colors=colors, edgecolor="white", linewidth=0.2))


def _heatmap(ax: Axes, x: Array, own: Largest, sound: list[Array], unit: str, *, has_bar: bool, is_named: bool) -> None:
    """Clones stand in the order of the samples in which they peak. One that a sample lacks is grey."""
    from matplotlib.colors import LogNorm

    top = max(each.max(initial=1e-9) for each in sound)
    least = np.clip(min(each.min(initial=top, where=each > 0) for each in sound), top / 1000, top / 10)
    order = np.argsort(own.shares.argmax(1), kind="stable") if len(x) else np.arange(len(own.names))
    grid = np.full((len(order), int(x.max(initial=0)) + 1), np.nan)
    grid[:, x] = own.shares[order]
    edges = np.arange(grid.shape[1] + 1) - 0.5, np.arange(len(grid) + 1) - 0.5
    ax.pcolormesh(*edges, np.ma.masked_where(grid != 0, grid), cmap="Greys", vmin=-0.15, vmax=0.85)
    mesh = ax.pcolormesh(*edges, np.ma.masked_where(~(grid > 0), grid), cmap="YlOrRd", norm=LogNorm(least, top))
    if is_named and len(order):
        name_rows(ax, [own.names[i] for i in order], height=0.75)
    else:
        ax.set(yticks=[], ylim=(max(len(order), 1) - 0.5, -0.5), ylabel="largest clones" * _is_leftmost(ax))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if has_bar:
        color_bar(ax, mesh, f"{unit} (%); grey: none")


def _fade_small(ax: Axes, x: Array, totals: Array, *, are_joined: bool) -> None:
    """Those that have a total, and the bands that lead to them."""
    starts, ends = _level_parts(x).T if are_joined else (x - 0.5, x + 0.5)
    if are_joined:
        starts, ends = np.r_[starts[:1], ends[:-1]], np.r_[starts[1:], ends[-1:]]
    style = {"rotation": 90, "ha": "center", "va": "center", "fontsize": 0.9 * type_size(ax)}
    for i in np.flatnonzero(~np.isnan(totals)):
        ax.axvspan(starts[i], ends[i], color="white", alpha=0.75 if totals[i] else 1, linewidth=0, zorder=2)
        label = f"n = {totals[i]:.0f}" if totals[i] else "empty or failed"
        ax.text(x[i], 0.5, label, transform=ax.get_xaxis_transform(), **style)
