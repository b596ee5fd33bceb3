"""Preprocessing: clones as pipelines write them."""

__all__ = []
