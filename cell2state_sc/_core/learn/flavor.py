"""What the rest of the package asks of a flavor, and what it gets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compute.blocks import Blocks
from ..design.experiment import Design
from . import auto, paper
from .heldout import Maps
from .settings import Settings


@dataclass(frozen=True)
class Flavor:
    fit_maps: Callable[[Blocks, Design, np.ndarray, Settings, np.random.Generator], Maps]
    uses_vanished: bool  # It learns from clones without a descendant too.
    in_sample: bool  # Its embedding saw each cell's own descendants, so the held-out rows are kept apart.


FLAVORS = {
    "auto": Flavor(auto.fit_maps, uses_vanished=True, in_sample=False),
    "paper": Flavor(paper.fit_maps, uses_vanished=False, in_sample=True),
}
