import numpy as np
import pandas as pd

from .._adapter.columns import text
from .._docs import shared_docs
from ._figure import ABOVE, BLUE, COLUMN, MIDDLE, Axes, Plot, Title, finish, panels, type_size
from ._guides import legend, mark_missing, name_columns
from ._tables import check_table

COMMITMENT_COLUMNS = {"time", "part", "share", "low", "high", "n_clones"}
PART_STYLES = {  # Shapes tell them apart in grey print.
    "predicted": {"color": BLUE, "marker": "o"},
    "hidden": {"color": "#d95f02", "marker": "s"},
    "chance": {"color": MIDDLE, "marker": "^"},
}


@shared_docs
def commitment(
    table: pd.DataFrame,
    *,
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the predicted, hidden and chance parts of fate over the source times, with their 95% intervals.

    Each time has its number of clones. A cross on the axis marks a part without an estimate.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.commitment`.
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
    >>> figure = c2s.pl.commitment(c2s.tl.commitment(adata, "cell_type"), return_fig=True)
    """
    check_table(table, COMMITMENT_COLUMNS, "commitment(adata, outcome)")
    if table.duplicated(["time", "part"]).any():
        raise ValueError("The table has a part twice for one time. Draw each table on axes of its own, with `ax`.")
    (ax,) = panels(ax, 1, (COLUMN, 2.4))
    place, times = pd.factorize(table["time"])
    missing = []
    for shift, (part, style) in zip((-0.14, 0, 0.14), PART_STYLES.items(), strict=True):
        own = (table["part"] == part).to_numpy()
        rows, x = table[own], place[own] + shift
        if own.any():
            ax.vlines(x, rows["low"], rows["high"], color=style["color"], linewidth=0.9)
            ax.plot(
                x, rows["share"], markersize=0.55 * type_size(ax), linewidth=0.6, clip_on=False, label=part, **style
            )
        missing += list(x[rows["share"].isna()])
    mark_missing(ax, np.array(missing), np.full(len(missing), 0.03))
    clones = table["n_clones"].groupby(place).max()
    name_columns(ax, [f"{text(time)} ({count:,})" for time, count in zip(times, clones, strict=True)], width=0.85)
    ax.set(ylim=(0, 1), xlabel="source time (clones)", ylabel="share of variance\n(95% interval)")
    handles, labels = ax.get_legend_handles_labels()
    legend(ax, handles, labels, legend_loc, ABOVE, ncols=4)
    return finish("commitment", [ax], title, show, return_fig)
