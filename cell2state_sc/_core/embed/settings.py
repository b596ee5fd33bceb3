"""The user's choices for a fit, and their limits."""

from dataclasses import dataclass

import numpy as np

from ..._checks import check_choice, check_count, is_finite

MAX_FEATURES = {"auto": 2000, "paper": 6000}  # Time grows with the cube of the features.
MAX_COMPS = 256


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
        if self.gamma is not None and not (is_finite(self.gamma) and self.gamma > 0):
            raise ValueError(f"`gamma` must be a positive number, not {self.gamma!r}.")
        if self.ridge is not None and not (
            np.shape(self.ridge) == (2,) and all(is_finite(r) and r >= 0 for r in self.ridge)
        ):
            raise ValueError(f"`ridge` must be two numbers of at least 0, such as (0.1, 0), not {self.ridge!r}.")
        if self.ridge is not None:  # A stored fit gives it back as an array.
            object.__setattr__(self, "ridge", (float(self.ridge[0]), float(self.ridge[1])))

    def check_exact(self, n_cells: int, which: str) -> None:
        limit = MAX_FEATURES[self.flavor]
        if self.features == "exact" and n_cells > limit:
            raise ValueError(
                f"With flavor={self.flavor!r}, features='exact' has a limit of {limit:,} {which}, and there are "
                f"{n_cells:,}. Use features='nystroem' or 'fourier'."
            )
