"""Which early cell states lead to which futures? Meta-states and their markers from lineage barcodes."""

from importlib.metadata import version as _version

from . import datasets, get, pl, pp, tl

__all__ = ["datasets", "get", "pl", "pp", "tl"]
__version__ = _version("cell2state_sc")
