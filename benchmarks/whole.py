"""The time of a whole analysis, from the fit to the saved figure: `python benchmarks/whole.py`."""

import io
import time
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from matplotlib import pyplot as plt
from report import publish
from simulated import Course

import cell2state_sc as c2s

N_GENES, DISTINCT_CELLS = 2000, 10_000


def cells(n_cells: int) -> AnnData:
    course, rng = Course.draw(n_cells), np.random.default_rng(0)
    counts = sp.csr_matrix(rng.poisson(0.105, (DISTINCT_CELLS, N_GENES)).astype("f4"))
    return AnnData(counts[np.arange(n_cells) % DISTINCT_CELLS], course.obs(), obsm={"X_pca": course.pcs()})


def times(adata: AnnData) -> pd.Series:
    steps = {
        "Fit": lambda: c2s.tl.cell2state(adata, "clone", "day"),
        "Prediction": lambda: c2s.tl.predict(adata, "fate"),
        "Genes": lambda: c2s.tl.fate_markers(adata, "fate"),
        "Overview": lambda: c2s.pl.overview(adata, "fate", basis="pca", return_fig=True).savefig(
            io.BytesIO(), format="pdf"
        ),
    }
    found = {}
    for name, step in steps.items():
        start = time.perf_counter()
        step()
        found[name] = time.perf_counter() - start
    plt.close("all")
    return pd.Series(found | {"All": sum(found.values())})


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    rows = {}
    for n_cells in (1500, 1_000_000):
        adata = cells(n_cells)
        rows[f"{n_cells:,}"] = min((times(adata) for _ in range(2)), key=lambda run: run["All"]).map("{:.1f}".format)
    publish("speed.md", "whole", pd.DataFrame(rows).T.rename_axis("Cells"))
