"""Results as labelled tables. Nothing here writes to `adata`."""

from ._clone_table import clone_table
from ._clones import clones
from ._evidence import evidence
from ._markers import markers
from ._methods import methods
from ._prediction import prediction
from ._summary import summary

__all__ = ["clone_table", "clones", "evidence", "markers", "methods", "prediction", "summary"]
