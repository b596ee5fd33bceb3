"""Tools: fit, read and score the embedding."""

from ._cell2state import cell2state
from ._change import change
from ._clade_growth import clade_growth
from ._clone_bias import clone_bias
from ._clusters import clusters
from ._commitment import commitment
from ._descendant_inertia import descendant_inertia
from ._diversity import diversity
from ._evaluate import evaluate
from ._expansion import expansion
from ._fate_coupling import fate_coupling
from ._fate_markers import fate_markers
from ._heritability import heritability
from ._mutual_information import mutual_information
from ._overlap import overlap
from ._power import power
from ._predict import predict
from ._project import project
from ._rename_vertices import rename_vertices
from ._umap import umap
from ._vertex_fates import vertex_fates
from ._vertex_markers import vertex_markers
from ._vertex_pathways import vertex_pathways
from ._vertices import vertices

__all__ = [
    "cell2state",
    "change",
    "clade_growth",
    "clone_bias",
    "clusters",
    "commitment",
    "descendant_inertia",
    "diversity",
    "evaluate",
    "expansion",
    "fate_coupling",
    "fate_markers",
    "heritability",
    "mutual_information",
    "overlap",
    "power",
    "predict",
    "project",
    "rename_vertices",
    "umap",
    "vertex_fates",
    "vertex_markers",
    "vertex_pathways",
    "vertices",
]
