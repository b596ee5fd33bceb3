"""What a flavor delivers."""

from dataclasses import dataclass

from ..compute.arrays import Array
from .evidence import Evidence
from .kernel import KernelMap
from .settings import Settings


@dataclass(frozen=True)
class Maps:
    full: KernelMap  # from all clones
    crossed: list[list[KernelMap]]  # for each repeat, a map without each fold, in the frame of `full`
    folds: Array  # repeats x clones; -1 for a clone that no map saw
    evidence: Evidence
    singular_values: Array
    cells: Array  # a sample of the training cells
    axes: Array  # the plain geometry of the representation
    settings: Settings  # with every choice filled in
