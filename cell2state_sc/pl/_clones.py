from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._adapter.arms import Arms
from .._adapter.clones import Clones, cells_by_time
from .._adapter.columns import Labels, column
from .._adapter.times import Times
from .._core.compute.arrays import Array, count_pairs, group_sums
from .._docs import shared_docs
from ._figure import BLUE, DARK, LETTER, PAGE, Axes, Plot, Title, finish, panels, room, set_title, type_size
from ._guides import MARGIN, legend, name_columns, name_rows
from ._scales import Palette, recolored
from ._text import plain, words

MAX_TIMES = 30
MAX_CURVES = 50  # replicates. More would only thicken the bundle.


@shared_docs
def clones(
    adata: AnnData,
    clone_key: str,
    time_key: str,
    *,
    replicate_key: str | None = None,
    condition_key: str | None = None,
    title: Title = None,
    legend_loc: str | None = "auto",
    palette: Palette = None,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Look at the clones before a fit, to choose ``source`` and ``target``.

    The three panels are the barcoded share of cells at each time (with their number), the sizes of the clones, and
    the number of clones that each pair of times shares. The diagonal counts the clones of one time. With
    ``replicate_key``, each replicate has a dot on the bars and a curve of its own, and the shared clones are added up.

    Parameters
    ----------
    adata, clone_key, time_key, replicate_key
        As in :func:`~cell2state_sc.tl.cell2state`.
    condition_key
        The arms. Each time is then drawn for each of its arms. Where the first time has these arms too, a clone lies
        within one of them, as in the fit.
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
    >>> figure = c2s.pl.clones(adata, "clone", "day", return_fig=True)
    """
    found, timing = Clones.read(adata, clone_key, replicate_key), Times.of(column(adata, time_key, "time_key"))
    samples, label = timing.labels, words(time_key)
    if not 0 < len(samples.names) <= MAX_TIMES:
        raise ValueError(f"{time_key!r} has {len(samples.names):,} time points, and this plot takes 1 to {MAX_TIMES}.")
    if condition_key is not None:
        arms = Labels.sorted_of(column(adata, condition_key, "condition_key"))
        early, late = (
            arms.names[np.unique(arms.codes[(arms.codes >= 0) & own])]
            for own in (samples.codes == 0, samples.codes > 0)
        )
        found = found.in_arms(Arms(list(arms.names), Arms.are_paired(early, late)), arms)
        samples = _in_arms(samples, arms)
        label += f", {words(condition_key)}"
    counts, names = cells_by_time(found, samples), list(samples.names)
    if not counts.any():
        raise ValueError(f"No cell has both a barcode in {clone_key!r} and a time in {time_key!r}.")
    if len(names) > 8:  # Their table of shared clones needs a row of its own.
        axes = panels(ax, 3, (min(PAGE, 1 + 0.3 * len(names)), 1.2 + 0.11 * len(names)), ncols=1)
    else:
        axes = panels(ax, 3, (PAGE / 3, 2.2))
    _barcoded(axes[0], counts.sum(0), samples, label)
    replicate = np.zeros(len(counts), int)
    replicate[found.codes[found.codes >= 0]] = found.replicates.codes[found.codes >= 0]
    if replicate.any():
        _replicate_dots(axes[0], counts, replicate, samples, found.replicates)
    _sizes(axes[1], counts, replicate, recolored(_in_order(names), palette), label, legend_loc)
    _shared(axes[2], counts, names, ordered=timing.ordered)
    if condition_key is None:  # Two arms of one time are not source and target.
        axes[2].set(xlabel="target", ylabel="source")
    return finish("clones", axes, title, show, return_fig)


def _in_arms(times: Labels, arms: Labels) -> Labels:
    """Each time in each of its arms. The cells of a time that have no arm keep the time's name."""
    known, width = times.codes >= 0, len(arms.names) + 1
    pairs, inverse = np.unique(times.codes[known].astype("i8") * width + arms.codes[known] + 1, return_inverse=True)
    if len(pairs) > MAX_TIMES:
        raise ValueError(f"`condition_key`: times and arms make {len(pairs):,} samples, and the limit is {MAX_TIMES}.")
    codes, suffixes = np.full(len(known), -1), ["", *(f", {arm}" for arm in arms.names)]
    codes[known] = inverse
    return Labels(codes, np.array([times.names[pair // width] + suffixes[pair % width] for pair in pairs], object))


def _in_order(names: list[str]) -> dict[str, str]:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    return dict(zip(names, map(to_hex, colormaps["viridis"](np.linspace(0, 0.9, len(names)))), strict=True))


def _number_size(ax: Axes, numbers: Array, width: float) -> float:
    """Type in which the longest number fits one of the columns, which take this share of the panel."""
    pitch = width * 72 * room(ax)[0] / len(numbers)
    return min(0.9 * type_size(ax), pitch / (LETTER * len(f"{numbers.max():,.0f}")))


def _barcoded(ax: Axes, barcoded: Array, samples: Labels, label: str) -> None:
    ax.bar(np.arange(len(barcoded)), 100 * barcoded / samples.counts(), color=BLUE)
    for i, count in enumerate(barcoded):  # above all bars and dots
        ax.text(i, 102, f"{count:,}", ha="center", va="bottom", fontsize=_number_size(ax, barcoded, 0.7))
    ax.set(ylim=(0, 112), xlabel=plain(label), ylabel="barcoded cells (%)")
    name_columns(ax, list(samples.names), width=0.7)
    set_title(ax, "Barcoded cells")


def _replicate_dots(ax: Axes, counts: Array, replicate: Array, samples: Labels, replicates: Labels) -> None:
    known, shape = (samples.codes >= 0) & (replicates.codes >= 0), (len(replicates.names), len(samples.names))
    cells = count_pairs(replicates.codes[known], samples.codes[known], shape).toarray()
    shares = 100 * group_sums(counts, replicate, len(cells)) / np.where(cells > 0, cells, np.nan)
    x = np.arange(shape[1]) + np.linspace(-0.28, 0.28, shape[0])[:, None]
    ax.plot(x.ravel(), shares.ravel(), "o", markersize=2, color="white", markeredgecolor=DARK, markeredgewidth=0.4)
    ax.set_xlabel(f"{ax.get_xlabel()}\ndots: replicates")


def _sizes(
    ax: Axes, counts: Array, replicate: Array, colors: dict[str, str], label: str, legend_loc: str | None
) -> None:
    from matplotlib.lines import Line2D

    style = (
        {"linewidth": 0.5, "markersize": 1.5, "alpha": 0.7} if replicate.any() else {"linewidth": 0.8, "markersize": 3}
    )
    for cells, color in zip(counts.T, colors.values(), strict=True):
        for own in np.unique(replicate)[:MAX_CURVES]:
            size, number = np.unique(cells[(cells > 0) & (replicate == own)], return_counts=True)
            ax.plot(size, number[::-1].cumsum()[::-1], ".-", color=color, **style)
    each = ",\nin each replicate" * bool(replicate.any())
    ax.set(
        xscale="log", yscale="log", xlabel="cells of a clone in one sample", ylabel=f"clones at least this large{each}"
    )
    auto = MARGIN if len(colors) > 8 else "upper right"
    if auto != MARGIN:  # room for the legend
        ax.set_xlim(0.8, max(counts.max(), 2) ** min(1.8, 1.05 + 0.05 * max(map(len, colors))))
    for axis, largest in ((ax.xaxis, counts.max()), (ax.yaxis, ax.get_ylim()[1])):
        axis.set_ticks(_round_numbers(largest))
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    handles = [Line2D([], [], color=color, marker=".", linewidth=0.8, markersize=3) for color in colors.values()]
    legend(ax, handles, list(colors), legend_loc, auto, title=plain(label))
    set_title(ax, "Clone sizes")


def _round_numbers(largest: float) -> Array:
    """At most four, which then do not collide on a log scale."""
    ticks = np.array([1, 3, 10, 30]) if largest < 100 else 10 ** np.arange(0, 10, 1 + (largest >= 1000))
    return ticks[ticks <= max(largest, 1)]


def _shared(ax: Axes, counts: Array, names: list[str], *, ordered: bool) -> None:
    present, x = (counts > 0).astype("f8"), np.arange(len(names))
    pairs = present.T @ present
    largest, size = max(np.triu(pairs, 1).max(), 1), _number_size(ax, pairs, 0.62)
    possible = x[:, None] < x if ordered else x[:, None] != x
    ax.imshow(np.where(possible, pairs, np.nan), cmap="Blues", vmin=0, vmax=largest, aspect="auto")
    for i, j in np.argwhere(possible | (x[:, None] == x)):
        color = "grey" if i == j else "white" if pairs[i, j] > 0.6 * largest else "black"
        ax.text(j, i, f"{pairs[i, j]:,.0f}", ha="center", va="center", color=color, fontsize=size)
    name_rows(ax, names)
    name_columns(ax, names, width=0.65)
    set_title(ax, "Shared clones")
