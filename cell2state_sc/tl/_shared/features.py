"""`gene_sets`, `modality` and `layer`, read in one way for the tools that test genes."""

from typing import Any

from anndata import AnnData

from ..._adapter.measured import Measured
from ..._io import gene_sets as reader
from ..._io.gene_sets import GeneSets

MIN_SET_SIZE = 3
FIXED = "does not vary once the covariates are taken out"


def read(adata: AnnData, gene_sets: GeneSets | None, modality: Any, layer: str | None) -> Measured:
    found = Measured.read(adata, modality, layer)
    return found if gene_sets is None else found.in_sets(reader.matched(gene_sets, found.matrix.genes, MIN_SET_SIZE))
