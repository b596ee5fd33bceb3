"""What the rest of the package asks of a flavor, and what it gets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compute.blocks import Blocks
from ..design.futures import Futures
from . import auto, paper
from .maps import Maps
from .settings import Settings


@dataclass(frozen=True)
class Flavor:
    # Takes each clone's fold, and last whether to skip what only makes the result steadier.
    fit_maps: Callable[[Blocks, Futures, np.ndarray, Settings, np.random.Generator, bool], Maps]
    takes_arms: bool
    in_sample: bool  # Its embedding saw each cell's own descendants, so the held-out rows are kept apart.


FLAVORS = {
    "auto": Flavor(auto.fit_maps, takes_arms=True, in_sample=False),
    "paper": Flavor(paper.fit_maps, takes_arms=False, in_sample=True),
}
