"""The arms of an experiment, such as a vehicle and some drugs, and which of the two designs they form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from .._core.design.units import MIN_CLONES
from .columns import Labels, listed, suggestion, text

MAX_ARMS = 24  # Each adds two regressions to every map.


@dataclass(frozen=True)
class Arms:
    names: list[str]
    paired: bool  # Every clone was split over all arms. Otherwise each arm has source cells of its own.
    bulk_key: str | None = None  # where they were counted in bulk

    @classmethod
    def find(cls, labels: Labels, is_source: Array, is_target: Array, key: str) -> "Arms":
        """From the barcoded source and target cells."""
        early, late = (
            labels.names[np.unique(labels.codes[cells & (labels.codes >= 0)])] for cells in (is_source, is_target)
        )
        if not 2 <= len(late) <= MAX_ARMS:
            raise ValueError(
                f"`condition_key`: the barcoded target cells must lie in 2 to {MAX_ARMS} arms, and {key!r} gives them "
                f"{len(late):,}: {listed(late)}."
            )
        paired = cls.are_paired(early, late)
        if not paired and set(early) != set(late):
            raise ValueError(
                f"`condition_key`: in {key!r} the source cells have {listed(early)}, and the target cells "
                f"{listed(late)}. If clones were split over the arms, give all source cells one value. If each arm has "
                "its own source cells, give both times the same labels."
            )
        return cls(list(late), paired)

    @staticmethod
    def are_paired(early: Array, late: Array) -> bool:
        """From the labels that the source cells and the target cells have."""
        return len(early) < 2 or not set(early) & set(late)

    def index(self, name: Any, argument: str) -> int:
        if isinstance(name, list | tuple):
            raise ValueError(f"`{argument}` takes one arm here. Call this once for each of {listed(name)}.")
        if text(name) not in self.names:
            raise ValueError(
                f"`{argument}`: {name!r} is no arm of the fit.{suggestion(name, self.names)} Choose from "
                f"{listed(self.names, MAX_ARMS)}."
            )
        return self.names.index(text(name))


def check_arms(futures: Futures, arms: Arms, key: str) -> None:
    for i, name in enumerate(arms.names):
        if (n_linked := np.count_nonzero(futures.amounts[:, i])) < MIN_CLONES:
            raise ValueError(
                f"Only {n_linked} clones have both source cells and descendants in the arm {name!r} of {key!r}, and an "
                f"arm takes at least {MIN_CLONES}. Leave its cells out, or merge it with a like arm."
            )
