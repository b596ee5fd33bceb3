"""Lineage trees: how relatives resemble each other, what they inherit, and what goes with growth."""
