"""Were new cells preprocessed as a reference was, and how to scale them as it was."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import _log
from .._core.compute.arrays import Array
from .expression import COUNTS, SCALED, Expression

DEPTH_WARNING, DEPTH_LIMIT = 1.5, 3  # ratios between the two sides' normalised totals
# Where a side may have been normalised to its own median, smaller ratios count too:
KNOWN_DEPTH_WARNING = 1.02  # of the totals themselves, which leaves room only for rounding
LIKELY_DEPTH_WARNING = 1.1  # of the totals over some genes, which also differ a little between samples
ROUND_TOTAL = 1000  # A `target_sum` that someone chose is a multiple of this.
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


def with_one_base(reference: Expression, new: Expression) -> tuple[Expression, Expression]:
    """A side that has no record of its logarithm, as after `anndata.concat`, is taken to have the other's."""
    if reference.base and new.base and not np.isclose(reference.base, new.base):
        raise ValueError(
            f"The reference holds logarithms to the base {reference.base:.4g}, and the new cells to {new.base:.4g}. "
            "Give `sc.pp.log1p` the same `base` for both."
        )
    base = reference.base or new.base
    return replace(reference, recorded_base=base), replace(new, recorded_base=base)


def check_alike(our_scale: str, their_scale: str) -> None:
    """What the reference and the new cells hold, before any scaling that can be undone."""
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


def _differ(depth: float, other: float, ratio: float) -> bool:
    return not depth / ratio <= other <= depth * ratio


def check_depth(depth: float, other: float, target: float | None, other_target: float | None) -> None:
    """Of the reference and the new cells: a usual total over the shared genes, and the `target_sum` if it shows."""
    message = (
        f"Over the shared genes, a cell of the reference is normalised to about {depth:,.0f} counts, and a new cell to "
        f"{other:,.0f}, which shifts the new cells. Give `sc.pp.normalize_total` the same `target_sum` for both, and "
        "run `sc.pp.log1p` alike. By default it scales each object to its own median."
    )
    if target:
        message += f" The reference has target_sum={target:.0f}."
    if _differ(depth, other, DEPTH_LIMIT):
        raise ValueError(message)
    if target and other_target:
        is_shifted = _differ(target, other_target, KNOWN_DEPTH_WARNING)
    else:
        was_chosen = other_target is not None and round(other_target) % ROUND_TOTAL == 0
        is_shifted = not was_chosen and _differ(depth, other, LIKELY_DEPTH_WARNING)
    if is_shifted or _differ(depth, other, DEPTH_WARNING):
        _log.warn(message)
