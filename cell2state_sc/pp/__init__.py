"""Preprocessing: clones as pipelines write them."""

from ._add_clones import add_clones

__all__ = ["add_clones"]
