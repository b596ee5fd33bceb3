"""The user's choices for a fit, and their limits."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

MAX_FEATURES = {"auto": 2000, "paper": 6000}  # Time grows with the cube of the features.
MAX_COMPS = 256


def check_count(name: str, value: object, low: int, high: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"from {low} to {high}" if np.isfinite(high) else f"of at least {low}"
        raise ValueError(f"`{name}` must be a whole number {limits}, not {value!r}.")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _finite(value: object) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not (_finite(value) and low <= value <= high):
        raise ValueError(f"`{name}` must be a number from {low} to {high}, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    """`None` lets the flavor choose."""

    flavor: str = "auto"
    n_comps: int = 8
    features: str | None = None
    gamma: float | None = None
    n_features: int | None = None
    n_basis: int | None = None
    ridge: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        check_choice("flavor", self.flavor, ("auto", "paper"))
        check_choice("features", self.features, ("fourier", "nystroem", "exact", None))
        check_count("n_comps", self.n_comps, 1, MAX_COMPS)
        for name in ("n_features", "n_basis"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 2, MAX_FEATURES[self.flavor])
        if self.gamma is not None and not (_finite(self.gamma) and self.gamma > 0):
            raise ValueError(f"`gamma` must be a positive number, not {self.gamma!r}.")
        if self.ridge is not None and not (
            np.shape(self.ridge) == (2,) and all(_finite(r) and r >= 0 for r in self.ridge)
        ):
            raise ValueError(f"`ridge` must be two numbers of at least 0, such as (0.1, 0), not {self.ridge!r}.")

    def check_exact(self, n_cells: int, which: str) -> None:
        limit = MAX_FEATURES[self.flavor]
        if self.features == "exact" and n_cells > limit:
            raise ValueError(
                f"With flavor={self.flavor!r}, features='exact' has a limit of {limit:,} {which}, and there are "
                f"{n_cells:,}. Use features='nystroem' or 'fourier'."
            )
