"""What each step costs at a million cells: `python benchmarks/steps.py`."""

import io
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from matplotlib import pyplot as plt
from report import publish
from simulated import Course

import cell2state_sc as c2s


def seconds(work: Callable[[], Any]) -> float:
    """The better of two runs, so that imports do not count."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def cost(work: Callable[[], Any]) -> dict[str, str]:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"Time (s)": f"{seconds(work):.2f}", "Extra memory (MB)": f"{peak / 1e6:,.0f}"}


def cells(n_cells: int, giant: int = 0) -> AnnData:
    course = Course.draw(n_cells)
    course.clone[:giant] = 0
    return AnnData(obs=course.obs(), obsm={"X_pca": course.pcs()})


def fit(adata: AnnData) -> None:
    c2s.tl.cell2state(adata, "clone", "day")


def with_genes(adata: AnnData) -> AnnData:
    """Counts of 20,000 genes, of which 400 are common."""
    rng = np.random.default_rng(0)
    common = sp.csr_matrix(rng.poisson(0.7, (adata.n_obs, 400)).astype("f4"))
    rare = sp.random(adata.n_obs, 19_600, density=0.03, format="csr", dtype="f4", random_state=rng, data_rvs=np.ones)
    return AnnData(sp.hstack([common, rare], "csr"), adata.obs, uns=adata.uns, obsm=dict(adata.obsm))


def steps(large: AnnData) -> pd.DataFrame:
    def drawn(plot: Callable, *arguments: Any) -> Callable[[], None]:
        def draw() -> None:
            plot(large, *arguments, return_fig=True).savefig(io.BytesIO(), dpi=100)
            plt.close("all")

        return draw

    small, giant = cells(100_000), cells(100_000, giant=10_000)
    new = AnnData(obs=large.obs[["clone", "day", "fate"]], obsm={"X_pca": large.obsm["X_pca"]})
    rows = {
        name: cost(work)
        for name, work in {
            "`tl.cell2state`, 100,000 cells": lambda: fit(small),
            "The same, with 10,000 cells in one clone": lambda: fit(giant),
            "`tl.cell2state`": lambda: fit(large),
            "`tl.descendant_inertia`": lambda: c2s.tl.descendant_inertia(large),
            "`tl.predict`": lambda: c2s.tl.predict(large, "fate"),
            "`tl.project`": lambda: c2s.tl.project(new, large, use_rep="X_pca"),
            "`tl.vertex_fates`": lambda: c2s.tl.vertex_fates(large, "fate"),
            "`tl.fate_coupling`": lambda: c2s.tl.fate_coupling(large, "clone", "fate"),
            "`pl.polytope`": drawn(c2s.pl.polytope),
            "`pl.prediction`": drawn(c2s.pl.prediction, "fate", "pca"),
        }.items()
    }
    counts = with_genes(small)
    for method in ("wilcoxon", "deseq2"):
        name = f"`tl.vertex_markers` by {method}, 100,000 cells × 20,000 genes"
        rows[name] = cost(lambda method=method: c2s.tl.vertex_markers(counts, method=method))
    rows["`tl.fate_markers`, 100,000 cells × 20,000 genes"] = cost(lambda: c2s.tl.fate_markers(counts, "fate"))
    pilot = cells(6000)
    fit(pilot)
    for tool in (c2s.tl.evaluate, c2s.tl.power):
        start = time.perf_counter()
        tool(pilot, "fate")
        rows[f"`tl.{tool.__name__}`, 1,000 clones"] = {"Time (s)": f"{time.perf_counter() - start:.0f}"}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Step")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(unlike the reference|The label|replaces the fit|own training cells)")
    publish("speed.md", "steps", steps(cells(1_000_000)))
