"""Were new cells preprocessed as a reference was, and how to scale them as it was."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import _log
from .._core.compute.arrays import Array
from .expression import COUNTS, LOGGED, SCALED

DEPTH_WARNING, DEPTH_LIMIT = 1.5, 3  # ratios between the two sides' normalised totals
WAY_OUT = "You can also put the new cells into the fit's space yourself, and pass that obsm key as `use_rep`."


@dataclass(frozen=True)
class Scaling:
    """What `sc.pp.scale` did. It leaves the mean and deviation in var, and its clipping shows in the values."""

    mean: Array
    std: Array
    limits: tuple[float, float]

    @classmethod
    def find(cls, cells: Array, var: pd.DataFrame, scale: str) -> "Scaling | None":
        """None unless undoing it gives back unscaled expression."""
        if not {"mean", "std"} <= set(var.columns):
            return None
        mean, std = (np.asarray(var[name], "f8") for name in ("mean", "std"))
        std, low, high = np.where(std > 0, std, 1), cells.min(), cells.max()
        if scale != SCALED:  # With zero_center=False only the deviations tell.
            spread = cells.std(0)
            if scale == COUNTS or np.median(np.abs(spread - 1)) >= np.median(np.abs(spread / std - 1)):
                return None
            mean = np.zeros_like(mean)
        if (cells.min(0) * std + mean).min() < -0.01:  # as after `sc.pp.regress_out`
            return None
        clipped = np.sum(cells.max(0) == high) > 1 or float(high).is_integer()
        return cls(mean, std, (-high if low == -high else -np.inf, high) if clipped else (-np.inf, np.inf))

    def undo(self, values: Array) -> Array:
        return values * self.std + self.mean

    def apply(self, values: Array) -> Array:
        return ((values - self.mean) / self.std).clip(*self.limits)


def check_alike(ours: Array, our_scale: str, theirs: Array, their_scale: str) -> None:
    """Some cells of the reference and of the new cells over the shared genes, before any scaling that can be undone."""
    if our_scale == SCALED != their_scale:
        raise ValueError(
            f"The new cells hold {their_scale}, and the reference holds scaled or regressed values that cannot be "
            f"repeated on them. Fit a reference without `sc.pp.regress_out`. {WAY_OUT}"
        )
    if our_scale != their_scale:
        raise ValueError(
            f"The reference holds {our_scale}, but the new cells hold {their_scale}. Normalise and log the new cells "
            "as you did the reference, and do not scale them."
        )
    if our_scale in (COUNTS, SCALED):
        return
    depth, other = (np.median((np.expm1(X) if our_scale == LOGGED else X).sum(1)) for X in (ours, theirs))
    message = (
        f"Over the shared genes, a cell of the reference is normalised to about {depth:,.0f} counts, and a new cell to "
        f"{other:,.0f}. Give `sc.pp.normalize_total` the same `target_sum` for both, and run `sc.pp.log1p` alike."
    )
    if not depth / DEPTH_LIMIT <= other <= depth * DEPTH_LIMIT:
        raise ValueError(message)
    if not depth / DEPTH_WARNING <= other <= depth * DEPTH_WARNING:
        _log.warn(message)
