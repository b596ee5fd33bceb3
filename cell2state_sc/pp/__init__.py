"""Preprocessing: clones and their bulk counts as pipelines write them."""

from ._add_bulk import add_bulk
from ._add_clones import add_clones
from ._read_bulk import read_bulk

__all__ = ["add_bulk", "add_clones", "read_bulk"]
