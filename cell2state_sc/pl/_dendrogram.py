"""The hierarchy of fates, by how many clones they share."""

from typing import Any

import numpy as np

from .._core.compute.arrays import Array
from ._figure import DARK, Axes


def hierarchy(ratios: Array) -> dict[str, Any]:
    """From the fates x fates log ratios, by average linkage. A pair without a test counts as chance."""
    from scipy.cluster.hierarchy import dendrogram, linkage

    pairs = np.nan_to_num(ratios[np.triu_indices(len(ratios), 1)])
    distances = pairs.max() - pairs + 0.1 * (np.ptp(pairs) or 1)  # The closest pair gets a branch too.
    return dendrogram(linkage(distances, "average", optimal_ordering=True), no_plot=True)


def draw_above(ax: Axes, tree: dict[str, Any], height: float) -> None:
    """Over the columns 0, 1, …, in this share of the axes' height."""
    above = ax.inset_axes((0, 1.01, 1, height), sharex=ax)
    for x, y in zip(tree["icoord"], tree["dcoord"], strict=True):
        above.plot((np.array(x) - 5) / 10, y, color=DARK, linewidth=0.6)  # SciPy's leaves stand at 5, 15, …
    above.set_ylim(bottom=0)
    above.set_axis_off()
