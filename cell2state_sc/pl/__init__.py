"""Plots. None of them writes to `adata`."""


__all__ = []
