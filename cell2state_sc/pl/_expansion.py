from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._adapter.columns import Labels
from .._core.compute.arrays import Array
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from ._figure import COLUMN, MIDDLE, PAGE, Axes, Plot, Title, finish, letters, n_columns, panels, say, type_size
from ._positions import MAX_PANELS, check_room
from ._tables import check_one, check_table, replicate_column
from ._text import wrapped

SHARE_COLUMNS = ["share_control", "share_condition"]
DIRECTION_COLORS = {"neither": "#b8b8b8", "shrank": "#2166ac", "grew": "#b2182b"}
ZERO = 0.1  # of the axis' range: how far below the least share the zeros stand
GRID = 600  # Dots that are nearer than this part of the axis are drawn once.


@shared_docs
def expansion(
    table: pd.DataFrame,
    *,
    replicate_key: str | None = None,
    title: Title = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw each clone's share of one side against its share of the other, with a panel for each replicate.

    Clones that grew at an adjusted p < 0.05 are red, and those that shrank are blue. The axes are logarithmic, and
    clones that a side lacks stand in a margin. A dot can stand for many small clones. A finding can lie across the
    diagonal if one library has a PCR jackpot of it, which the test caps.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.expansion`.
    replicate_key
        The column that has a panel for each value. By default it is that of the table of clones.
    {title}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> screen = c2s.datasets.simulate("bulk", n_clones=500)
    >>> reads = screen.uns["reads"]
    >>> table = c2s.pp.read_bulk(reads, samples={name: name.split("_")[0] for name in reads})
    >>> figure = c2s.pl.expansion(c2s.tl.expansion(table, "arm", condition="drug", control="DMSO"), return_fig=True)
    """
    needed = {"clone", *SHARE_COLUMNS, "effect", "pvalue_adj", "condition", "control"}
    check_table(table, needed, "expansion(table, groupby, ...)")
    check_one(table, "condition", "control")
    key = replicate_column(table, replicate_key, "clone")
    replicates = Labels(np.zeros(len(table), int), np.array([""])) if key is None else Labels.of(table[key])
    check_room(f"replicates in {key!r}", len(replicates.names), MAX_PANELS)
    shares = 100 * table[SHARE_COLUMNS].to_numpy(float)
    if not np.any(shares > 0):
        raise ValueError("The table has no clone with a share to draw.")
    span = np.log10([shares[shares > 0].min(), shares[shares > 0].max()])
    span[0] = min(span[0], span[1] - 1)
    zero = span[0] - ZERO * np.ptp(span)
    logs = np.log10(shares.clip(10**zero))
    is_found = (table["pvalue_adj"] < SIGNIFICANT).to_numpy()
    kind = np.where(is_found, np.where(table["effect"] > 0, 2, 1), 0)

    ncols = n_columns(len(replicates.names))
    width = min(0.8 * COLUMN, PAGE / ncols)
    axes = panels(ax, len(replicates.names), (width, width + 0.1), ncols=ncols)
    for i, (panel, name) in enumerate(zip(axes, replicates.names, strict=True)):
        own = (replicates.codes == i) & (shares.sum(1) > 0)
        if not own.any():
            say(panel, f"{name} lacks a side")
            continue
        _draw(panel, logs[own], kind[own], zero, span)
        panel.set(
            xlabel=_axis_name(panel, table["control"].iloc[0]), ylabel=_axis_name(panel, table["condition"].iloc[0])
        )
        found = f"significant: {np.sum(kind[own] == 2):,} grew, {np.sum(kind[own] == 1):,} shrank"
        found = found if table["pvalue_adj"][own].notna().any() else "too few clones to test"
        heading = [wrapped(name, letters(panel, 0.7), 1), found]
        panel.set_title("\n".join(filter(None, heading)), fontsize=type_size(panel), pad=4)
    return finish("expansion", axes, title, show, return_fig)


def _axis_name(ax: Axes, side: object) -> str:
    return wrapped(f"share {'at' if str(side)[:1].isdigit() else 'in'} {side} (%)", letters(ax, 0.75))


def _draw(ax: Axes, logs: Array, kind: Array, zero: float, span: Array) -> None:
    """From clones x 2 of log shares, in which `zero` stands for none."""
    cell = np.round((logs - zero) / (span[1] - zero) * GRID) @ [1, GRID + 1]
    for i, (label, color) in enumerate(DIRECTION_COLORS.items()):
        dots = 10 ** logs[kind == i][~pd.Index(cell[kind == i]).duplicated()]
        size = (0.4 if i else 0.3) * type_size(ax)
        ax.plot(*dots.T, "o", color=color, markersize=size, mew=0, label=label, rasterized=len(dots) > 1000)
    border = (zero + span[0]) / 2
    ends = 10 ** np.array([2 * zero - border, span[1] + border - zero])
    ax.plot(*[[10**border, ends[1]]] * 2, color=MIDDLE, linewidth=0.5, zorder=1)
    ax.axhline(10**border, color=MIDDLE, linewidth=0.4, linestyle=":")
    ax.axvline(10**border, color=MIDDLE, linewidth=0.4, linestyle=":")
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends, box_aspect=1)
    powers = np.arange(np.floor(span[1]), span[0] + border - zero, -1)  # The lowest would run into the 0.
    powers = powers[:: 1 + (len(powers) - 1) // 3 if letters(ax) < 40 else 1 + len(powers) // 6]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(10 ** np.r_[zero, powers], ["0", *(f"{10**power:g}" for power in powers)])
        axis.set_ticks([], minor=True)
