"""Tools: fit, read and score the embedding."""

from ._cell2state import cell2state
from ._clusters import clusters
from ._descendant_inertia import descendant_inertia
from ._umap import umap
from ._vertex_markers import vertex_markers
from ._vertices import vertices

__all__ = ["cell2state", "clusters", "descendant_inertia", "umap", "vertex_markers", "vertices"]
