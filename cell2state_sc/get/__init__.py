"""Results as labelled tables. Nothing here writes to `adata`."""


__all__ = []
