"""Bulk counts beside what users do today, and their cost: `python benchmarks/bulk.py [TABLE ...]`."""

import os
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from intake import cost
from report import interval, publish
from simulated import Course
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

import cell2state_sc as c2s

DATA = Path(os.environ.get("CELL2STATE_DATA", ""))
N_SCREENS = 10
N_BARCODES, N_SAMPLES, N_CELLS = 1_000_000, 24, 100_000


def our_genes(adata: AnnData) -> pd.Series:
    reads = adata.uns["reads"]
    c2s.pp.add_bulk(adata, reads, samples={name: name.split("_")[0] for name in reads})
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk")
    table = c2s.tl.fate_markers(adata, "growth", condition="drug", control="DMSO")
    return table.query("pvals_adj < 0.05 and scores > 0")["names"]


def usual_genes(adata: AnnData, lowest: float) -> pd.Series:
    """Cells of the barcodes whose fold change is above a quantile, against the other cells."""
    per_million = 1e6 * adata.uns["reads"] / adata.uns["reads"].sum()
    drug, control = (per_million.filter(like=arm).mean(axis=1) for arm in ("drug", "DMSO"))
    change = np.log2((drug + 1) / (control + 1))[adata.obs["clone"].astype(str)].to_numpy()
    adata.obs["enriched"] = pd.Categorical(np.where(change > np.quantile(change, lowest), "yes", "no"))
    sc.tl.rank_genes_groups(adata, "enriched", groups=["yes"], method="wilcoxon")
    return sc.get.rank_genes_groups_df(adata, "yes").query("pvals_adj < 0.05 and scores > 0")["names"]


def bulk_genes() -> pd.DataFrame:
    methods = {
        "cell2state": our_genes,
        "Top tenth by fold change": partial(usual_genes, lowest=0.9),
        "Top half by fold change": partial(usual_genes, lowest=0.5),
    }
    rows = {}
    for n_clones in (500, 2000):
        runs: dict[str, list] = {name: [] for name in methods}
        for seed in range(N_SCREENS):
            adata = c2s.datasets.simulate("bulk", n_clones=n_clones, rng=seed)
            sc.pp.normalize_total(adata)
            sc.pp.log1p(adata)
            sc.pp.pca(adata)
            for name, method in methods.items():
                kinds = adata.var.loc[method(adata), "marker_of"]
                runs[name].append([np.sum(kinds == "resistant"), np.sum(kinds == "slow"), kinds.isna().sum()])
        rows |= {f"{n_clones:,} clones: {name}": np.mean(counts, axis=0).round(1) for name, counts in runs.items()}
    columns = ["Resistance genes, of 20", "False: genes of the slow state", "False: other genes"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def sisseq() -> pd.DataFrame:
    """Both methods are scored alike, on the shares less their batch's mean, by ten repeats of five-fold validation."""
    adata = sc.read_h5ad(DATA / "sisseq.h5ad")
    sc.pp.normalize_total(adata, target_sum=1e5)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, 30)
    c2s.pp.add_bulk(adata, pd.read_csv(DATA / "sisseq_fates.csv", index_col=0), normalize=False)
    counts, batch = adata.obsm["bulk"], adata.obs["batch"].to_numpy()
    known = (counts.sum(axis=1) > 0).to_numpy()

    def centred(values: pd.DataFrame) -> pd.DataFrame:
        return values[known] - values[known].groupby(batch[known]).transform("mean")

    shares, X = centred(counts.div(counts.sum(axis=1), axis=0)), centred(pd.DataFrame(adata.obsm["X_pca"]))
    scores: dict[str, list] = {"cell2state": [], "Ridge regression": []}
    for seed in range(10):
        c2s.tl.cell2state(adata, "clone", bulk_key="bulk", replicate_key="batch", rng=seed)
        c2s.tl.predict(adata, "bulk")
        folds = KFold(5, shuffle=True, random_state=seed)
        ridge = cross_val_predict(RidgeCV(np.logspace(0, 6, 25)), X, shares, cv=folds)
        for name, predicted in zip(scores, (centred(c2s.get.prediction(adata, "bulk")), ridge), strict=True):
            scores[name].append(r2_score(shares, predicted, multioutput="variance_weighted"))
    rows = {name: interval(np.median(r2), min(r2), max(r2)) for name, r2 in scores.items()}
    return pd.Series(rows).to_frame(f"R² of {known.sum()} clones")


def best_time(adata: AnnData, **options: str) -> dict[str, str]:
    seconds = []
    for _ in range(3):
        start = time.process_time()
        c2s.tl.cell2state(adata, "clone", **options)
        seconds.append(time.process_time() - start)
    return {"CPU time (s)": f"{min(seconds):.1f}"}


def bulk_speed() -> pd.DataFrame:
    rng, course = np.random.default_rng(0), Course.draw(3 * N_CELLS)
    whole = AnnData(obs=course.obs(), obsm={"X_pca": course.pcs()})
    barcodes = rng.choice(np.frombuffer(b"ACGT", "u1"), (N_BARCODES, 30)).view("S30").ravel().astype(str)
    whole.obs["clone"] = pd.Categorical(barcodes[course.clone])
    early = whole[course.fate < 0].copy()

    n_fates = course.law.shape[1]
    laws = np.resize(course.law, (N_BARCODES, n_fates)) * rng.lognormal(5, 1, (N_BARCODES, 1))
    samples = {f"s{i}": f"F{i % n_fates}" for i in range(N_SAMPLES)}
    table = pd.DataFrame(rng.poisson(np.tile(laws, N_SAMPLES // n_fates)), pd.Index(barcodes, name="barcode"), samples)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "counts.tsv"), sep="\t")
        rows = {"`pp.add_bulk`, from a text file": cost(partial(c2s.pp.add_bulk, early, path, samples=samples))}
    c2s.pp.add_bulk(early, table, samples=samples)
    rows["The fit"] = best_time(early, bulk_key="bulk")
    rows["The fit with 200,000 late cells instead"] = best_time(whole, time_key="day")
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    pages = {bulk_genes: "accuracy.md", sisseq: "accuracy.md", bulk_speed: "speed.md"}
    for table, page in pages.items():
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            publish(page, table.__name__, table())
