"""What each step costs at a million cells, and where the fit's time goes: `python benchmarks/steps.py`."""

import cProfile
import io
import pstats
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from matplotlib import pyplot as plt
from report import publish
from simulated import N_PCS, Course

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
    new = AnnData(obs=large.obs[[]], obsm={"X_pca": large.obsm["X_pca"]})
    rows = {
        name: cost(work)
        for name, work in {
            "`tl.cell2state`, 100,000 cells": lambda: fit(small),
            "The same, with 10,000 cells in one clone": lambda: fit(giant),
            "`tl.cell2state`": lambda: fit(large),
            "`tl.descendant_inertia`": lambda: c2s.tl.descendant_inertia(large),
            "`tl.mutual_information`": lambda: c2s.tl.mutual_information(large),
            "`tl.clusters`": lambda: c2s.tl.clusters(large),
            "`tl.predict`": lambda: c2s.tl.predict(large, "fate"),
            "`tl.project`": lambda: c2s.tl.project(new, large, use_rep="X_pca"),
            "`pl.polytope`": drawn(c2s.pl.polytope),
            "`pl.descendants`": drawn(c2s.pl.descendants, "pca"),
            "`pl.prediction`": drawn(c2s.pl.prediction, "fate", "pca"),
            "`pl.flow`": drawn(c2s.pl.flow, "fate"),
            "`pl.spectrum`": drawn(c2s.pl.spectrum),
            "`pl.clones`": drawn(c2s.pl.clones, "clone", "day"),
            "`pl.inertia`": drawn(c2s.pl.inertia),
        }.items()
    }
    counts = with_genes(small)
    for method in ("wilcoxon", "deseq2"):
        name = f"`tl.vertex_markers` by {method}, 100,000 cells × 20,000 genes"
        rows[name] = cost(lambda method=method: c2s.tl.vertex_markers(counts, method=method))
    imports = ("import anndata", "import cell2state_sc")  # in turns, since the machine's speed drifts
    times = [
        [seconds(partial(subprocess.run, [sys.executable, "-c", line], check=True)) for line in imports]
        for _ in range(4)
    ]
    rows |= {
        f"`{line}`": {"Time (s)": f"{best:.2f}"} for line, best in zip(imports, np.min(times, axis=0), strict=True)
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Step")


def passes(large: AnnData) -> pd.DataFrame:
    """The fit's stages, with the rate of their matrix products."""
    profile = cProfile.Profile()
    profile.runcall(fit, large)
    stats = pstats.Stats(profile).stats  # type: ignore[attr-defined]

    def spent(file: str, function: str) -> float:
        return sum(row[3] for (path, _, name), row in stats.items() if name == function and path.endswith(file))

    m, p, n_early, n_late = (
        128,
        N_PCS,
        np.sum(large.obs["day"] == 2),
        np.sum(large.obs["cell2state_role"] == "descendant"),
    )
    kernel = p * p + (p + 2) * m  # multiplications for a cell, as are the terms below
    # The main pass whitens the features, and makes two symmetric products at half the work each.
    stages = {
        "Ancestors' moments for six maps (the main pass)": (
            spent("blocks.py", "sum"),
            5 * n_early * (kernel + m * m + m * m + 68 * m),
        ),
        "Embedding and support of every cell": (spent("fit.py", "_embed_all"), large.n_obs * (3 * kernel + 8 * m)),
        "Descendants' sums": (spent("descendants.py", "descendant_sums"), n_late * (kernel + 16 * m)),
        "Tuning, and the rest of the maps": (
            spent("auto.py", "fit_maps") - spent("blocks.py", "sum") - spent("descendants.py", "descendant_sums"),
            0,
        ),
    }
    stages["Labels, test, growth and vertices"] = (
        spent("_cell2state.py", "cell2state") - sum(t for t, _ in stages.values()),
        0,
    )
    square = np.ones((4000, 4000), "f4")
    peak = 2 * 4000**3 / seconds(lambda: square @ square) / 1e9
    rows = {
        name: {
            "Time (s)": f"{t:.2f}",
            "GFLOP/s": f"{2e-9 * products / t:.0f} ({2e-9 * products / t / peak:.0%})" if products else "",
        }
        for name, (t, products) in stages.items()
    }
    rows["One float32 product of 4,000 × 4,000"] = {"GFLOP/s": f"{peak:.0f} (100%)"}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Stage")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(unlike the reference|The label)")
    million = cells(1_000_000)
    publish("speed.md", "steps", steps(million))
    publish("speed.md", "passes", passes(million))
