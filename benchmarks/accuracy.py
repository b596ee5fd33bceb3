"""Measure the tables of docs/accuracy.md: `python benchmarks/accuracy.py [TABLE ...]`."""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from report import interval, publish
from scipy.stats import bootstrap, pearsonr
from sklearn.metrics import r2_score
from studies import LARRY, barcoded_larry, subsets, without_barcodes

import cell2state_sc as c2s

BENCHMARK = Path(os.environ.get("CELL2STATE_DATA", ""), "larry_day2_benchmark.csv")
PUBLISHED = {"smoothed_clonal": "Smoothed clonal fate", "fateid": "FateID", "pba": "PBA", "wot": "Waddington-OT"}
BASELINES = {"linear": "Linear", "neighbors": "Nearest neighbours", "mlp": "Perceptron"}


def compare(adata: AnnData, outcome: str, metric: str, fits: dict[str, dict]) -> dict[str, str]:
    """The first fit's held-out score, the others' by their embedding alone, and then the baselines'."""
    scores, baselines = {}, {}
    for i, (name, arguments) in enumerate(fits.items()):
        c2s.tl.cell2state(adata, "clone", "day", **arguments)
        table = c2s.tl.evaluate(adata, outcome, n_comps=8, mlp=not i)
        for row in table[(table["sample"] == "out") & (table["metric"] == metric)].itertuples():
            if row.method == ("embedding" if i else "cell2state"):
                scores[name] = interval(row.score, row.low, row.high)
            elif not i and row.method in BASELINES:
                baselines[BASELINES[row.method]] = interval(row.score, row.low, row.high)
    return scores | baselines


def rings() -> pd.DataFrame:
    fits: dict[str, dict] = {"cell2state": {}, "Paper flavor": {"flavor": "paper"}}
    adata, columns = c2s.datasets.simulate("rings", n_clones=800), {}
    noise = 0.5 * np.random.default_rng(0).normal(size=(adata.n_obs, 18))
    for name, X in (("2 dimensions", adata.X), ("With 18 of noise", np.hstack([adata.X, noise]))):
        adata.obsm["X_pca"] = X
        columns[name] = compare(adata, "cell_type", "accuracy", fits)
    return pd.DataFrame(columns)


def real() -> pd.DataFrame:
    larry = barcoded_larry(), LARRY
    studies = {name: (*study, "cell_type") for name, study in subsets().items()}
    studies |= {
        f"LARRY, {name}": (*larry, name.replace("fates", "cell_type")) for name in ("fates", "survival", "growth")
    }
    columns = {
        name: compare(adata, outcome, "r2", {"cell2state": arguments})
        for name, (adata, arguments, outcome) in studies.items()
    }
    return pd.DataFrame(columns)


def published() -> pd.DataFrame:
    test, larry = pd.read_csv(BENCHMARK), c2s.datasets.larry("spring")
    adata = without_barcodes(larry, larry.obs["clone"].iloc[test["row"]])
    c2s.tl.cell2state(adata, "clone", "day", **LARRY)
    c2s.tl.predict(adata, "cell_type", categories=["Neutrophil", "Monocyte"])
    ours = c2s.get.prediction(adata, "cell_type").loc[adata.obs_names[test["row"]], "Neutrophil"].to_numpy()
    clone = pd.factorize(larry.obs["clone"].iloc[test["row"]])[0]
    members = [np.flatnonzero(clone == i) for i in range(clone.max() + 1)]

    def with_interval(predicted: np.ndarray) -> str:
        def correlation(clones: np.ndarray) -> float:
            rows = np.concatenate([members[i] for i in clones])
            return pearsonr(predicted[rows], test["neutrophil_share"].to_numpy()[rows]).statistic

        clones = np.arange(len(members))
        limits = bootstrap((clones,), correlation, n_resamples=1000, method="percentile", rng=0).confidence_interval
        return interval(correlation(clones), *limits)

    methods = {"cell2state": ours} | {name: test[column].to_numpy() for column, name in PUBLISHED.items()}
    return pd.DataFrame({"Correlation": {name: with_interval(values) for name, values in methods.items()}})


def clones_needed() -> pd.DataFrame:
    larry = barcoded_larry()
    c2s.tl.cell2state(larry, "clone", "day", **LARRY)
    observed = c2s.get.clones(larry, "cell_type").query("linked").iloc[:, 4:]
    rng, rows = np.random.default_rng(0), {}
    for n_clones in (10, 20, 50, 200, 1000):
        runs = []
        for _ in range(20):
            others = observed.index[rng.permutation(len(observed))[n_clones:]]
            unlinked = larry.obs["clone"].cat.categories.difference(observed.index)
            adata = without_barcodes(larry, [*others, *unlinked[rng.random(len(unlinked)) > n_clones / len(observed)]])
            c2s.tl.cell2state(adata, "clone", "day", **LARRY)
            c2s.tl.predict(adata, "cell_type")
            test = larry.obs[larry.obs["clone"].isin(others) & (larry.obs["day"] == 2)].drop_duplicates("clone")
            predicted = c2s.get.prediction(adata, "cell_type").reindex(
                test.index, columns=observed.columns, fill_value=0
            )
            r2 = r2_score(observed.loc[test["clone"]], predicted, multioutput="variance_weighted")
            runs.append(
                (adata.uns["cell2state"]["heldout"]["pvalue"] < 0.05, adata.obsm["cell2state_membership"].shape[1], r2)
            )
        found, n_vertices, r2s = np.array(runs).T
        rows[f"{n_clones:,}"] = {
            "Fits with p < 0.05, of 20": int(found.sum()),
            "Vertices": f"{np.median(n_vertices):g} ({n_vertices.min():g} to {n_vertices.max():g})",
            "R² of fate": interval(np.median(r2s), r2s.min(), r2s.max()),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Linked clones")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    tables = {table.__name__: table for table in (real, clones_needed, published, rings)}
    for name in sys.argv[1:] or [name for name in tables if name != "published" or BENCHMARK.exists()]:
        publish("accuracy.md", name, tables[name]())
