from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._docs import shared_docs
from ._figure import BLUE, COLUMN, DARK, Axes, Plot, Title, finish, panels, type_size
from ._guides import legend, mark_missing
from ._tables import check_table

POWER_COLUMNS = {"n_clones", "power", "r2", "low", "high", "ceiling", "extrapolated"}


@shared_docs
def power(
    table: pd.DataFrame,
    *,
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the chance to detect the outcome, and the R² to expect, by the number of linked clones.

    Open dots on a dashed line lie beyond the pilot's size. The level line is the ceiling that sampling noise sets
    on R². A cross on the axis marks a size without an estimate.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.power`.
    {title}
    {legend_loc}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.power(c2s.tl.power(adata, "cell_type", n_clones=300), return_fig=True)
    """
    check_table(table, POWER_COLUMNS, "power(adata, outcome)")
    table = table.sort_values("n_clones")
    sizes, beyond = table["n_clones"].to_numpy(), table["extrapolated"].to_numpy(bool)
    chance, score = axes = panels(ax, 2, (COLUMN, 1.5), ncols=1)
    for panel, name in zip(axes, ("power", "r2"), strict=True):
        values = table[name].to_numpy(float)
        style = {"color": BLUE, "marker": "o", "markersize": 0.5 * type_size(panel), "linewidth": 1}
        if not beyond.all():
            panel.plot(sizes[~beyond], values[~beyond], label="within the pilot", zorder=3, **style)
        if np.isfinite(values[beyond]).any():
            joined = beyond | np.r_[beyond[1:], False]  # from the last size within the pilot
            panel.plot(sizes[joined], values[joined], "--", markerfacecolor="white", label="extrapolated", **style)
        mark_missing(panel, sizes[np.isnan(values)], np.zeros(np.isnan(values).sum()))
        panel.set(xscale="log", xlim=(sizes[0] / 1.3, sizes[-1] * 1.3))
        panel.minorticks_off()
        panel.set_xticks(ticks := _spaced(sizes), [f"{size:,}" for size in ticks])
    score.vlines(sizes, table["low"], table["high"], color=BLUE, linewidth=0.7, zorder=1, label="95% range")
    if np.isfinite(ceiling := table["ceiling"].max()):
        score.axhline(ceiling, color=DARK, linestyle=":", linewidth=1, label="ceiling")
    score.update_datalim([(sizes[0], 0)])
    score.autoscale(axis="y")
    chance.set(ylim=(-0.05, 1.05), ylabel="power at p < 0.05")
    score.set(xlabel="linked clones", ylabel="R² on other clones")
    handles, labels = score.get_legend_handles_labels()
    legend(score, handles, labels, legend_loc, handlelength=2)
    return finish("power", axes, title, show, return_fig)


def _spaced(sizes: np.ndarray) -> list[int]:
    """The sizes whose labels clear each other on a log scale."""
    kept = [sizes[0]]
    for size in sizes[1:]:
        if size / kept[-1] > (sizes[-1] / sizes[0]) ** 0.16:
            kept.append(size)
    return kept
