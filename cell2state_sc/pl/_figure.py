"""What all plots share: panels of a size to print, type that fits them, and scanpy's way to show, save or return."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._adapter.columns import as_list
from ._text import plain, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:  # Importing matplotlib takes longer than importing this package.
    Axes = Figure = Any

Plot: TypeAlias = Axes | list[Axes] | Figure | None
Title: TypeAlias = str | Sequence[str] | None
BLUE, GREY, MIDDLE, DARK = "#1f4e79", "#e8e8e8", "#969696", "#333333"
COLUMN, PAGE = 85 / 25.4, 180 / 25.4  # a journal's widths, in inches
ABOVE = "above"  # the place of a legend between the title and the axes
TYPE = 7  # points: plots are laid out for this type in one column
LETTER = 0.6  # the width of an average letter, in units of the type size


def new_figure(size: tuple[float, float], layout: Any) -> Figure:
    from matplotlib import pyplot as plt

    from ._printable import Printable

    return plt.figure(figsize=size, layout=layout, FigureClass=Printable)


def _zoom(width: float) -> float:
    """How much larger than in print a new figure is: as the user's figure width asks, or else their type size."""
    from matplotlib import rcParams, rcParamsDefault

    asked = list(rcParams["figure.figsize"])
    is_default = asked in (list(rcParamsDefault["figure.figsize"]), [4, 4])  # The second is scanpy's.
    zoom = max(1, rcParams["font.size"] / TYPE) if is_default else asked[0] / COLUMN
    return min(zoom, max(PAGE, zoom * COLUMN) / width)


def n_columns(count: int) -> int:
    return 3 if count in (5, 6, 9) else min(4, count)


def panels(ax: Any, count: int, size: tuple[float, float], *, ncols: int | None = None, **subplot: Any) -> list[Axes]:
    """The axes that the user gave, or new ones that have this size each in print."""
    from ._printable import SettledLayout

    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(f"This plot has {count} panels, so `ax` must hold {count} axes, not {len(axes)}.")
        return [prepared(given, bare=False) for given in axes]
    ncols = min(ncols or n_columns(count), count)
    nrows, zoom = -(-count // ncols), _zoom(size[0] * ncols)
    # Only a tight layout lets the user call `tight_layout()` afterwards.
    figure = new_figure((zoom * size[0] * ncols, zoom * size[1] * nrows), SettledLayout(pad=0.5))
    return [prepared(figure.add_subplot(nrows, ncols, i + 1, **subplot)) for i in range(count)]


def prepared(ax: Axes, *, bare: bool = True) -> Axes:
    """With type that fits it and, if `bare`, with thin axes and no grid."""
    size = type_size(ax)
    ax.tick_params(which="both", labelsize=0.9 * size)
    for text in (ax.xaxis.label, ax.yaxis.label, ax.xaxis.offsetText, ax.yaxis.offsetText):
        text.set_fontsize(size)
    if bare:
        ax.grid(False)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_linewidth(0.6)
        ax.tick_params(length=2.5, width=0.6, pad=2)
    return ax


def room(ax: Axes) -> tuple[float, float]:
    """The width and height in inches that the axes share with their labels."""
    figure, place = ax.figure, ax.get_subplotspec()
    if place is None:
        return tuple(ax.bbox.size / figure.dpi)
    margins = figure.subplotpars
    share = place.get_position(figure).size / [margins.right - margins.left, margins.top - margins.bottom]
    return tuple(share * figure.bbox.size / figure.dpi)


def type_size(ax: Axes) -> float:
    """The user's size in points, or less if the panel is too narrow for it."""
    from matplotlib import rcParams

    return min(rcParams["font.size"], TYPE * max(1, room(ax)[0] / COLUMN))


def letters(ax: Axes, share: float = 1) -> int:
    """How many letters fit into this share of the panel's width."""
    return max(8, int(share * 72 * room(ax)[0] / (LETTER * type_size(ax))))


def set_title(ax: Axes, title: str, share: float = 0.85) -> None:
    ax.set_title(wrapped(title, letters(ax, share), 3), fontsize=1.1 * type_size(ax), pad=4)


def say(ax: Axes, message: str) -> None:
    """A message in place of a plot."""
    text = wrapped(message, letters(ax, 0.85), 12)
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes, fontsize=type_size(ax))
    ax.set_axis_off()


def should_show(show: bool | None) -> bool:
    import scanpy as sc

    return sc.settings.autoshow if show is None else show


def finish(name: str, axes: list[Axes], title: Title, show: bool | None, return_fig: bool) -> Plot:
    """`name` is the plot's, for the file that `sc.settings.autosave` asks for."""
    from matplotlib import pyplot as plt

    from ._printable import Printable

    for ax, text in zip(axes, [] if title is None else as_list(title), strict=False):
        legend = ax.get_legend()
        is_above = legend is not None and legend.get_gid() == ABOVE
        ax.set_title(plain(text), fontsize=1.1 * type_size(ax), pad=4 + 2.5 * type_size(ax) * is_above)
    figure = axes[0].figure.figure  # past any subfigure
    if return_fig:
        return figure
    import scanpy as sc  # It takes seconds, and a returned figure does without it.

    if (settings := sc.settings).autosave:
        path = Path(settings.figdir, f"cell2state_{name}{settings.plot_suffix}.{settings.file_format_figs}")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, bbox_inches="tight")
    if is_shown := should_show(show):
        plt.show()
    if settings.autosave and isinstance(figure, Printable):  # A figure of the user's own may get more panels.
        plt.close(figure)
    return None if is_shown else axes[0] if len(axes) == 1 else axes
