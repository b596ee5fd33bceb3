"""The public data as the benchmarks use them."""

from typing import Any

import scanpy as sc
from anndata import AnnData

import cell2state_sc as c2s

LARRY: dict[str, Any] = {"source": 2, "target": [4, 6], "use_rep": "X_spring"}
BIDDY: dict[str, Any] = {"target": [21, 28], "replicate_key": "replicate"}


def barcoded_larry() -> AnnData:
    adata = c2s.datasets.larry("spring")
    return adata[adata.obs["clone"].notna()].copy()


def biddy() -> AnnData:
    adata = c2s.datasets.biddy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    return adata


def subsets() -> dict[str, tuple[AnnData, dict[str, Any]]]:
    """The two small data sets with expression, and the arguments of their fits."""
    return {"LARRY subset": (c2s.datasets.larry(), {"target": [6]}), "Biddy subset": (biddy(), BIDDY)}


def without_barcodes(adata: AnnData, clones: Any) -> AnnData:
    hidden = adata.copy()
    hidden.obs["clone"] = adata.obs["clone"].where(~adata.obs["clone"].isin(clones))
    return hidden
