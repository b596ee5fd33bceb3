"""Simulated and public data, with obs `clone`, `day` and `cell_type`."""


__all__ = []
