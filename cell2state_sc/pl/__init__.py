"""Plots. None of them writes to `adata`."""

from ._polytope import polytope

__all__ = ["polytope"]
