"""Tools: fit, read and score the embedding."""

from ._cell2state import cell2state
from ._clusters import clusters
from ._descendant_inertia import descendant_inertia
from ._evaluate import evaluate
from ._mutual_information import mutual_information
from ._predict import predict
from ._project import project
from ._umap import umap
from ._vertex_markers import vertex_markers
from ._vertex_pathways import vertex_pathways
from ._vertices import vertices

__all__ = [
    "cell2state",
    "clusters",
    "descendant_inertia",
    "evaluate",
    "mutual_information",
    "predict",
    "project",
    "umap",
    "vertex_markers",
    "vertex_pathways",
    "vertices",
]
