"""What all plots share: axes, plain text, and scanpy's way to show or return."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:  # Importing matplotlib takes longer than importing this package.
    Axes = Figure = Any

Plot: TypeAlias = Axes | list[Axes] | Figure | None
BLUE, GREY, DARK = "#1f4e79", "#e8e8e8", "#333333"


def plain(label: object) -> str:
    """The user's text, which matplotlib must not read as mathematics."""
    return str(label).replace("$", r"\$")


def panels(ax: Any, count: int, size: tuple[float, float], *, ncols: int | None = None, **subplot: Any) -> list[Axes]:
    """The axes that the user gave, or new ones of this size each."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(f"This plot has {count} panels, so `ax` must hold {count} axes, not {len(axes)}.")
        return axes
    from matplotlib import pyplot as plt

    ncols = min(ncols or (3 if count in (5, 6, 9) else 4), count)
    nrows = -(-count // ncols)
    figure = plt.figure(figsize=(size[0] * ncols, size[1] * nrows), layout="constrained")
    axes = [figure.add_subplot(nrows, ncols, i + 1, **subplot) for i in range(count)]
    for new in axes:
        new.grid(False)
        new.spines[["top", "right"]].set_visible(False)
    return axes


def legend(ax: Axes, entries: dict[str, Any], **options: Any) -> None:
    """A dot for each label and colour, right of the axes."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], color=color, marker="o", linestyle="") for color in entries.values()]
    # The space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [" " * label.startswith("_") + plain(label) for label in entries]
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(entries) // 18}
    ax.legend(handles, labels, frameon=False, fontsize="small", handletextpad=0.2, **place | options)


def should_show(show: bool | None) -> bool:
    import scanpy as sc

    return sc.settings.autoshow if show is None else show


def finish(axes: list[Axes], show: bool | None, return_fig: bool) -> Plot:
    from matplotlib import pyplot as plt

    if return_fig:
        return axes[0].figure
    if should_show(show):
        plt.show()
        return None
    return axes[0] if len(axes) == 1 else axes
