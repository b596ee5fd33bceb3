"""Tests and scores, with clones as the units."""
