"""All that a fit keeps beside its rows for each cell. `format` says how it is laid out in a file."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.compute.arrays import Array
from .._core.learn.heldout import HeldOut
from .._core.learn.settings import Settings
from .._core.model.fit import Model
from .._core.model.polytope import Polytope
from .._core.model.readout import Family

Field = tuple[str, str]  # a slot of AnnData and a key in it, such as ("obs", "cell2state_role")


@dataclass(frozen=True)
class Prediction:
    outcome: str
    categories: list[str]  # none for numbers
    coefficients: Array

    @property
    def family(self) -> Family:
        return "shares" if self.categories else "mean"


@dataclass(frozen=True)
class Record:
    params: dict[str, Any]  # the arguments of `tl.cell2state`, with the flavor's choices filled in
    given: list[str]  # the settings in `params` that the flavor did not choose
    test: HeldOut
    singular_values: Array
    model: Model
    polytope: Polytope
    predictions: dict[str, Prediction] = field(default_factory=dict)
    cluster_centers: Array = field(default_factory=lambda: np.empty((0, 0)))
    written: frozenset[Field] | None = None  # None if the release that stored the fit did not say

    @property
    def settings(self) -> Settings:
        """As the user gave them, without the flavor's choices."""
        return Settings(**{name: self.params[name] for name in self.given})

    @property
    def vertex_names(self) -> list[str]:
        return [f"V{i + 1}" for i in range(len(self.polytope.positions))]
