"""Simulated and public data, with obs `clone`, `day` and `cell_type`."""

from ._biddy import biddy
from ._gene_sets import gene_sets
from ._larry import larry
from ._simulate import simulate

__all__ = ["biddy", "gene_sets", "larry", "simulate"]
