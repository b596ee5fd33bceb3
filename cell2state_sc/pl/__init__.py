"""Plots. None of them writes to `adata`."""

from ._clones import clones
from ._descendants import descendants
from ._evaluation import evaluation
from ._flow import flow
from ._inertia import inertia
from ._markers import markers
from ._pathways import pathways
from ._polytope import polytope
from ._prediction import prediction
from ._spectrum import spectrum

__all__ = [
    "clones",
    "descendants",
    "evaluation",
    "flow",
    "inertia",
    "markers",
    "pathways",
    "polytope",
    "prediction",
    "spectrum",
]
