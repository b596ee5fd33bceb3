"""Plots. None of them writes to `adata`."""

from ._change import change
from ._clade_growth import clade_growth
from ._clone_fates import clone_fates
from ._clone_sizes import clone_sizes
from ._clones import clones
from ._commitment import commitment
from ._descendants import descendants
from ._diversity import diversity
from ._evaluation import evaluation
from ._expansion import expansion
from ._fate_coupling import fate_coupling
from ._fate_markers import fate_markers
from ._flow import flow
from ._heritability import heritability
from ._inertia import inertia
from ._markers import markers
from ._overlap import overlap
from ._overview import overview
from ._pathways import pathways
from ._polytope import polytope
from ._power import power
from ._prediction import prediction
from ._spectrum import spectrum
from ._trends import trends
from ._vertex_fates import vertex_fates

__all__ = [
    "change",
    "clade_growth",
    "clone_fates",
    "clone_sizes",
    "clones",
    "commitment",
    "descendants",
    "diversity",
    "evaluation",
    "expansion",
    "fate_coupling",
    "fate_markers",
    "flow",
    "heritability",
    "inertia",
    "markers",
    "overlap",
    "overview",
    "pathways",
    "polytope",
    "power",
    "prediction",
    "spectrum",
    "trends",
    "vertex_fates",
]
