from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._adapter.clones import Clones, cells_by_time
from .._adapter.columns import column
from .._adapter.times import Times
from .._docs import shared_docs
from ._figure import BLUE, Axes, Plot, finish, panels, plain

MAX_TIMES = 30


@shared_docs
def clones(
    adata: AnnData,
    clone_key: str,
    time_key: str,
    *,
    replicate_key: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Look at the clones before a fit, to choose ``source`` and ``target``.

    The three panels are the barcoded share of cells at each time (with their number), the sizes of the clones, and
    the number of clones that each pair of times shares. The diagonal counts the clones of one time.

    Parameters
    ----------
    adata, clone_key, time_key, replicate_key
        As in :func:`~cell2state_sc.tl.cell2state`.
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.clones(adata, "clone", "day", return_fig=True)
    """
    from matplotlib import colormaps

    found, timing = Clones.read(adata, clone_key, replicate_key), Times.of(column(adata, time_key, "time_key"))
    times = timing.labels
    if not 0 < len(times.names) <= MAX_TIMES:
        raise ValueError(f"{time_key!r} has {len(times.names):,} time points, and this plot takes 1 to {MAX_TIMES}.")
    counts, labels = cells_by_time(found, times), [plain(time) for time in times.names]
    if not counts.any():
        raise ValueError(f"No cell has both a barcode in {clone_key!r} and a time in {time_key!r}.")
    side = max(3.4, 0.5 * len(labels))
    share, sizes, shared = axes = panels(ax, 3, (side + 0.3, side))
    x, turn = np.arange(len(labels)), {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 24 else {}

    bars = share.bar(x, 100 * counts.sum(0) / times.counts(), color=BLUE)
    share.bar_label(bars, [f"{count:,}" for count in counts.sum(0)], fontsize="small")
    share.set(ylim=(0, 108), xlabel=plain(time_key), ylabel="barcoded cells (%)", title="Barcoded cells")
    share.set_xticks(x, labels, **turn)

    for label, cells, color in zip(labels, counts.T, colormaps["viridis"](np.linspace(0, 0.9, len(x))), strict=True):
        size, number = np.unique(cells[cells > 0], return_counts=True)
        sizes.plot(size, number[::-1].cumsum()[::-1], ".-", color=color, label=label)
    sizes.set(
        xscale="log",
        yscale="log",
        xlabel="cells of a clone at one time",
        ylabel="clones at least this large",
        title="Clone sizes",
    )
    for axis in (sizes.xaxis, sizes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter(
            lambda value, _, axis=axis: (
                f"{value:g}" if f"{value:g}"[0] in "25" and axis.get_view_interval()[1] < 200 else ""
            )
        )
    sizes.legend(
        sizes.lines,
        labels,
        title=plain(time_key),
        frameon=False,
        fontsize="small",
        ncols=1 + len(x) // 9,
        loc="upper right",
    )

    present = (counts > 0).astype("f8")
    pairs = present.T @ present
    largest = max(np.triu(pairs, 1).max(), 1)
    possible = x[:, None] < x if timing.ordered else x[:, None] != x
    shared.imshow(np.where(possible, pairs, np.nan), cmap="Blues", vmin=0, vmax=largest)
    for i, j in np.argwhere(possible | (x[:, None] == x)):
        color = "grey" if i == j else "white" if pairs[i, j] > 0.6 * largest else "black"
        shared.text(j, i, f"{pairs[i, j]:,.0f}", ha="center", va="center", color=color, fontsize="small")
    shared.set_xticks(x, labels, **turn)
    shared.set_yticks(x, labels)
    shared.set(xlabel="target", ylabel="source", title="Shared clones")
    return finish(axes, show, return_fig)
