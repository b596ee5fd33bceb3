"""Results as labelled tables. Nothing here writes to `adata`."""

from ._markers import markers
from ._summary import summary

__all__ = ["markers", "summary"]
