"""Ribbons between two stacks of bars, spaced so that no label touches another."""

import numpy as np

from .._core.compute.arrays import Array
from ._figure import Axes, letters, room, type_size
from ._text import wrapped

GAP = 0.012  # Heights are shares of the axes'.


def ribbons(ax: Axes, clones: Array, left: dict[str, str], right: dict[str, str]) -> None:
    """`clones` is left x right, and each side maps its names to colours. Names without a clone are left out."""
    rows, columns = clones.sum(1) > 0, clones.sum(0) > 0
    clones = clones[np.ix_(rows, columns)]
    sides = [
        [entry for entry, kept in zip(side.items(), used, strict=True) if kept]
        for side, used in ((left, rows), (right, columns))
    ]
    totals = clones.sum(1), clones.sum(0)
    points, size = 0.76 * 72 * room(ax)[1], 0.9 * type_size(ax)
    longest = [max(len(name) for name, _ in side) for side in sides]
    budget = letters(ax, 0.56)  # A side with short names leaves more to the other.
    for n_lines in (3, 2, 1):
        labels = [
            _labels([name for name, _ in side], counts, budget - min(other + 4, budget // 2), n_lines)
            for side, counts, other in zip(sides, totals, longest[::-1], strict=True)
        ]
        lines = [np.array([1.1 + label.count("\n") for label in side]) for side in labels]
        if size * max(side.sum() for side in lines) < 0.9 * points:
            break
    size = min(size, 0.9 * points / max(side.sum() for side in lines))
    slots = [side * size / points for side in lines]
    scale = min(_scale(*side) for side in zip(totals, slots, strict=True))
    starts, ends = tops = [_stack(scale * counts, least) for counts, least in zip(totals, slots, strict=True)]

    x, widths = np.linspace(0, 1, 50), scale * clones
    bend = x**2 * (3 - 2 * x)
    for i, j in np.argwhere(widths):
        top = (1 - bend) * (starts[i] + widths[i, :j].sum()) + bend * (ends[j] + widths[:i, j].sum())
        name, color = sides[0][i]
        alpha, zorder = (0.3, 1) if name == "center" else (0.6, 2)
        ax.fill_between(x, top, top + widths[i, j], color=color, linewidth=0, alpha=alpha, zorder=zorder)
    for k, (bar, offset, align) in enumerate((([0, -0.05], -3, "right"), ([1, 1.05], 3, "left"))):
        style = {"textcoords": "offset points", "ha": align, "va": "center", "fontsize": size, "linespacing": 0.95}
        for (_, color), label, top, height in zip(sides[k], labels[k], tops[k], scale * totals[k], strict=True):
            ax.fill_between(bar, top, top + height, color=color, linewidth=0.3)
            ax.annotate(label, (bar[1], top + height / 2), (offset, 0), annotation_clip=False, **style)
    ax.set(xlim=(-0.05, 1.05), ylim=(0.5, -0.5))
    ax.set_axis_off()


def _labels(names: list[str], clones: Array, width: int, n_lines: int) -> list[str]:
    counts = ["<1" if count < 0.5 else f"{count:,.0f}" for count in clones]
    return [f"{wrapped(name, width, n_lines)} ({count})" for name, count in zip(names, counts, strict=True)]


def _scale(counts: Array, least: Array) -> float:
    """The height of one clone at which a stack fills the axes, if each bar has at least its label's room."""
    options = np.linspace(0.02, 1, 99) / counts.sum()
    heights = np.maximum(options[:, None] * counts + GAP, least).sum(1)
    return options[max(0, np.sum(heights <= 1) - 1)]


def _stack(heights: Array, least: Array) -> Array:
    """Where each bar starts, in a stack from -0.5 to 0.5."""
    slots = np.maximum(heights + GAP, least)
    slots += (1 - slots.sum()) / len(slots)
    return np.cumsum(slots) - (slots + heights) / 2 - 0.5
