"""`tl.heritability` beside Hotspot: `python benchmarks/inheritance.py [TABLE ...]`. It needs hotspotsc."""

import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from report import publish

import cell2state_sc as c2s

CLONE_SIZE = 5  # Four neighbours are then exactly a cell's clone mates.
N_MEMORY, N_BATCH = 50, 200  # the first genes, and those after them


def cells(n_cells: int, n_genes: int) -> ad.AnnData:
    """About 5% of the counts are not zero. A clone lies in one of two batches."""
    rng = np.random.default_rng(0)
    clone = rng.permutation(n_cells) // CLONE_SIZE
    logs = np.r_[rng.normal(-1, 0.5, N_MEMORY + N_BATCH), rng.normal(-3.9, 1.5, n_genes - N_MEMORY - N_BATCH)]
    memory, shifts = 0.6 * rng.normal(size=(clone.max() + 1, N_MEMORY)), rng.normal(0, 0.7, N_BATCH)
    parts = []
    for own in np.array_split(clone, 1 + n_cells // 1000):
        means = np.outer(rng.lognormal(0, 0.3, len(own)), np.exp(logs))
        means[:, : N_MEMORY + N_BATCH] *= np.exp(np.hstack([memory[own], np.outer(own % 2 - 0.5, shifts)]))
        parts.append(sp.csr_matrix(rng.poisson(means).astype("f4")))
    obs = pd.DataFrame({"clone": clone, "batch": clone % 2}).rename(index=str)
    return ad.AnnData(sp.vstack(parts, "csr"), obs)


def ours(adata: ad.AnnData, replicate_key: str | None = "batch") -> pd.Series:
    return c2s.tl.heritability(adata, "clone", replicate_key=replicate_key).set_index("names")["pvals_adj"]


def hotspot(adata: ad.AnnData) -> pd.Series:
    from hotspot import Hotspot

    adata = adata[:, adata.X.getnnz(0) > 0].copy()
    adata.X, adata.obs["total"] = adata.X.tocsc(), np.asarray(adata.X.sum(1)).ravel()
    adata.obsm["place"] = adata.obs[["clone"]].to_numpy() + np.random.default_rng(0).normal(0, 1e-3, (adata.n_obs, 2))
    model = Hotspot(adata, model="danb", latent_obsm_key="place", umi_counts_obs_key="total")
    model.create_knn_graph(weighted_graph=False, n_neighbors=CLONE_SIZE - 1, approx_neighbors=False)
    return model.compute_autocorrelations(jobs=1)["FDR"]


def timed(work: Callable[[], Any]) -> tuple[Any, str]:
    start = time.perf_counter()
    return work(), f"{time.perf_counter() - start:.1f}"


def memory_genes() -> pd.DataFrame:
    adata, rows = cells(10_000, 5000), {}
    methods = {
        "`tl.heritability`": ours,
        "The same without `replicate_key`": partial(ours, replicate_key=None),
        "Hotspot": hotspot,
    }
    for name, method in methods.items():
        method(cells(500, 300))  # Imports and compilation are not timed.
        adjusted, seconds = timed(partial(method, adata))
        genes = adjusted.index[adjusted < 0.05].astype(int)
        rows[name] = [seconds, *np.bincount(np.digitize(genes, [N_MEMORY, N_MEMORY + N_BATCH]), minlength=3)]
    columns = ["Time (s)", f"Inherited genes, of {N_MEMORY}", f"False: batch genes, of {N_BATCH}", "False: other genes"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def memory_speed() -> pd.DataFrame:
    adata, rows = cells(100_000, 20_000), {}
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(Path(folder, "a.h5ad"))
        adata.write_zarr(Path(folder, "a.zarr"))
        forms = {
            "25,000 cells": adata[adata.obs["clone"] < 25_000 // CLONE_SIZE].copy(),
            "100,000 cells": adata,
            "The same, backed by h5ad": ad.read_h5ad(Path(folder, "a.h5ad"), backed="r"),
            "The same, lazy from zarr": ad.experimental.read_lazy(Path(folder, "a.zarr")),
        }
        for name, form in forms.items():
            tracemalloc.start()
            ours(form)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            rows[name] = [timed(partial(ours, form))[1], f"{peak / 1e6:,.0f}"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["Time (s)", "Extra memory (MB)"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table, page in {memory_genes: "accuracy.md", memory_speed: "speed.md"}.items():
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            publish(page, table.__name__, table())
