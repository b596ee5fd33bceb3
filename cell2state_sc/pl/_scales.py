"""The user's `palette`, `vmin` and `vmax`, as scanpy reads them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._adapter.columns import text
from .._checks import is_finite
from .._core.compute.arrays import Array

Palette: TypeAlias = str | Sequence[Any] | Mapping[Any, Any] | None
Limit: TypeAlias = float | str | None
DIVERGING = "RdBu_r"


def recolored(colors: dict[str, str], palette: Palette) -> dict[str, str]:
    """The same labels in the user's colours. A mapping may leave some out."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    if palette is None:
        return colors
    if isinstance(palette, Mapping):
        given = {text(label): color for label, color in palette.items()}
        return {label: to_hex(given.get(label, color)) for label, color in colors.items()}
    if isinstance(palette, str):
        chosen = list(colormaps[palette](np.linspace(0, 1, len(colors)))) if palette in colormaps else []
    else:
        chosen = [entry["color"] if isinstance(entry, dict) else entry for entry in palette]  # A cycler gives dicts.
    if colors and not chosen:
        raise ValueError(f"`palette` must name a colour map, list colours, or map labels to them, not {palette!r}.")
    return {label: to_hex(chosen[i % len(chosen)]) for i, label in enumerate(colors)}


def limits(values: Array, vmin: Limit, vmax: Limit, default: tuple[Limit, Limit] = (None, None)) -> dict[str, Any]:
    """`vmin` and `vmax` for matplotlib: the user's, or else the plot's own."""
    known = values[np.isfinite(values)]

    def resolved(name: str, limit: Any) -> float | None:
        if isinstance(limit, str) and re.fullmatch(r"p(100|\d?\d(\.\d+)?)", limit):
            return float(np.percentile(known, float(limit[1:]))) if len(known) else None
        if limit is not None and not is_finite(limit):
            raise ValueError(f"`{name}` must be a number, or a percentile such as 'p99', not {limit!r}.")
        return limit

    low = resolved("vmin", default[0] if vmin is None else vmin)
    high = resolved("vmax", default[1] if vmax is None else vmax)
    if low is not None and high is not None and low > high:
        raise ValueError(f"The colours would run from {low:.3g} down to {high:.3g}. Pass a `vmin` below `vmax`.")
    return {"vmin": low, "vmax": high}


def around_zero(values: Array, percentile: float = 100, least: float = 1e-9) -> tuple[float, float]:
    """Limits that give zero the middle colour."""
    reach = max(float(np.percentile([0, *np.abs(values[np.isfinite(values)])], percentile)), least)
    return -reach, reach
