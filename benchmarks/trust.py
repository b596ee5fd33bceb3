"""How steady and how sure, and how often wrong without signal: `python benchmarks/trust.py [TABLE ...]`."""

import sys
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData
from report import publish
from simulated import Course
from sklearn.metrics import adjusted_rand_score
from studies import subsets, without_barcodes

import cell2state_sc as c2s

N_SEEDS, N_EXPERIMENTS, N_SHUFFLES = 8, 10, 100


def likeness(A: np.ndarray, B: np.ndarray) -> float:
    """1 for embeddings that differ by a rotation and a scale alone."""
    A, B = A - A.mean(0), B - B.mean(0)
    return float(np.linalg.norm(A.T @ B, "nuc") / np.linalg.norm(A) / np.linalg.norm(B))


def steadiness() -> pd.DataFrame:
    rows = {}
    for name, (adata, arguments) in subsets().items():
        clones = adata.obs["clone"].dropna().unique()
        for change, share in (("another seed", 0), ("and 5% fewer clones", 0.05)):
            fits = []
            for seed in range(N_SEEDS):
                nudged = without_barcodes(adata, clones[np.random.default_rng(seed).random(len(clones)) < share])
                c2s.tl.cell2state(nudged, "clone", "day", rng=seed, **arguments)
                fits.append(nudged[nudged.obs["day"] < min(arguments["target"])])
            embeddings = combinations([fit.obsm["X_cell2state"] for fit in fits], 2)
            labels = combinations([fit.obs["cell2state_vertex"].astype(str) for fit in fits], 2)
            counts = [fit.obsm["cell2state_membership"].shape[1] for fit in fits]
            rows[f"{name}, {change}"] = {
                "Embedding": f"{np.mean([likeness(*pair) for pair in embeddings]):.2f}",
                "Vertices": f"{min(counts)} to {max(counts)}",
                "Labels": f"{np.mean([adjusted_rand_score(*pair) for pair in labels]):.2f}",
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def errors() -> pd.DataFrame:
    ratios = {}
    for n_clones in (50, 200, 1000):
        course = Course.draw(6 * n_clones * (N_EXPERIMENTS + 1))
        part, X = course.clone % (N_EXPERIMENTS + 1), course.pcs()
        means, reported = [], []
        for experiment in range(1, N_EXPERIMENTS + 1):
            cells = np.isin(part, (0, experiment))
            adata = AnnData(obs=course.obs(part > 0)[cells], obsm={"X_pca": X[cells]})
            c2s.tl.cell2state(adata, "clone", "day")
            c2s.tl.predict(adata, "fate")
            new = adata.obs.query("clone < 0 and day == 2").index
            means.append(c2s.get.prediction(adata, "fate").loc[new])
            reported.append(c2s.get.prediction(adata, "fate", statistic="se").loc[new])
        ratio = np.sqrt(np.mean(np.square(reported)) / np.var(means, axis=0, ddof=1).mean())
        ratios[f"{n_clones:,}"] = f"{ratio:.2f}"
    return pd.DataFrame({"Reported / true standard error": ratios}).rename_axis("Clones")


def false_findings(adata: AnnData, arguments: dict) -> dict[str, str]:
    clones, rng = adata.obs["clone"].astype(object), np.random.default_rng(0)
    late, replicate = adata.obs["day"].isin(arguments["target"]), adata.obs.get("replicate", np.zeros(adata.n_obs))

    def swap(names: pd.Series) -> pd.Series:
        return names.map(dict(zip(names.unique(), rng.permutation(names.unique()), strict=True)))

    runs = []
    for _ in range(N_SHUFFLES):
        adata.obs["clone"] = clones.where(~late, clones.groupby(replicate, observed=True).transform(swap))
        c2s.tl.cell2state(adata, "clone", "day", **arguments)
        c2s.tl.predict(adata, "cell_type")
        passed = c2s.get.evidence(adata)["pvalue"] < 0.05
        genes = c2s.tl.fate_markers(adata, "cell_type").dropna()
        groups = c2s.tl.vertex_fates(adata, "cell_type", groupby="cell_type").dropna()
        runs.append(
            {
                "Fits with p < 0.05": passed["fit"],
                "Predictions of cell type with p < 0.05": passed["cell_type"],
                "`fate_markers`: genes with p < 0.05": (genes["pvals"] < 0.05).mean(),
                "`fate_markers`: fates with any gene at an adjusted p < 0.05": (
                    genes.groupby("group", observed=True)["pvals_adj"].min() < 0.05
                ).mean(),
                "`vertex_fates` by early cell type: rows with p < 0.05": (groups["pvalue"] < 0.05).mean(),
            }
        )
    return pd.DataFrame(runs).astype(float).mean().map("{:.1%}".format).to_dict()


def shuffled() -> pd.DataFrame:
    return pd.DataFrame({name: false_findings(*study) for name, study in subsets().items()})


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    tables = {table.__name__: table for table in (steadiness, errors, shuffled)}
    for name in sys.argv[1:] or tables:
        publish("accuracy.md", name, tables[name]())
