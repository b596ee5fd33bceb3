"""The tools for trees: `python benchmarks/trees.py [TABLE ...]`. The peers are hotspotsc, ete3 and pycea-lineage."""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable

import anndata as ad
import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
import tumours
from report import publish
from scipy.sparse.csgraph import dijkstra
from scipy.stats import false_discovery_control, pearsonr

import cell2state_sc as c2s
from cell2state_sc._io.trees import read
from cell2state_sc.datasets._tree import Lineage

N_RUNS, N_NEIGHBOURS = 20, 30
IS_FAST, IS_NOISE = tumours.KINDS == "fast", tumours.KINDS == "noise"
IS_NEUTRAL = ~IS_FAST & ~IS_NOISE


def moments(means: np.ndarray) -> list[np.ndarray]:
    """The mean and the variance of the log counts that are drawn at these means."""
    grid = np.geomspace(means.min(), means.max(), 100)
    logs = np.log1p(tumours.drawn(np.tile(grid, (20_000, 1)), np.random.default_rng(0)))
    return [np.interp(means, grid, each) for each in (logs.mean(0), logs.var(0))]


def true_heritability(adata: ad.AnnData, options: dict) -> np.ndarray:
    """Of the neutral genes, by brute force from their true expression, less depth and over the noise of counting."""
    found = []
    for tree in read(options["tree"], options.get("depth_key"), adata.obs_names, {}):
        depth, n = adata.obs["depth"].to_numpy()[tree.cells], tree.n_cells
        means, variances = moments(depth[:, None] * adata.layers["true"][tree.cells][:, IS_NEUTRAL])
        powers = np.vander(np.log(depth), 3)
        means -= powers @ np.linalg.lstsq(powers, means, rcond=None)[0]
        edges = (np.repeat(np.arange(n, 2 * n - 1), 2), tree.children.ravel())
        graph = sp.csr_matrix((tree.lengths[edges[1]] + 1e-12, edges), shape=(2 * n - 1, 2 * n - 1))
        paths = dijkstra(graph, directed=False, indices=np.arange(n))[:, :n] + np.diag(np.full(n, np.inf))
        closest = paths < paths.min(1, keepdims=True) + 1e-6
        closest = closest / closest.sum(1, keepdims=True)
        squares = np.square(means) + variances
        differences = np.mean(squares + closest @ squares - 2 * means * (closest @ means), axis=0)
        found.append(1 - differences / (2 * squares.mean(0)))
    return np.mean(found, axis=0).clip(0)


def rates(adjusted: pd.Series, is_wanted: np.ndarray, is_false: np.ndarray) -> list[float]:
    is_found = adjusted.to_numpy() < 0.05
    return [np.sum(is_found & is_false) / max(is_found.sum(), 1), is_found[is_wanted].mean()]


def one_run(n_cells: int, n_trees: int, form: str, seed: int) -> list[float]:
    adata, options = tumours.experiment(n_cells, n_trees, form, seed)
    found = []
    for tool, is_wanted, is_false, truth in (
        (c2s.tl.heritability, IS_NEUTRAL, IS_NOISE, true_heritability(adata, options)),
        (c2s.tl.clade_growth, IS_FAST, ~IS_FAST, 0),
    ):
        table = tool(adata, **options).set_index("names").loc[adata.var_names]
        is_covered = (table["low"][IS_NEUTRAL] <= truth) & (truth <= table["high"][IS_NEUTRAL])
        found += [*rates(table["pvals_adj"], is_wanted, is_false), is_covered[table["note"][IS_NEUTRAL] == ""].mean()]
    return found


def tree_rates() -> pd.DataFrame:
    rows = {}
    for form in tumours.FORMS:
        for n_cells, n_trees in ((400, 1), (1500, 1), (3000, 5)):
            name = f"{form.capitalize()}, {n_cells // n_trees:,} cells" + f" × {n_trees}" * (n_trees > 1)
            rows[name] = np.mean([one_run(n_cells, n_trees, form, seed) for seed in range(N_RUNS)], axis=0)
    columns = ["Inheritance: false", "Power", "Coverage", "Growth: false", "Power", "Coverage"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).map("{:.0%}".format)


def our_inheritance(adata: ad.AnnData, graph: nx.DiGraph) -> pd.Series:
    return c2s.tl.heritability(adata, tree=graph, depth_key="time").set_index("names")["pvals_adj"]


def our_growth(adata: ad.AnnData, graph: nx.DiGraph) -> pd.Series:
    return c2s.tl.clade_growth(adata, tree=graph, depth_key="time").set_index("names")["pvals_adj"]


def hotspot(adata: ad.AnnData, graph: nx.DiGraph) -> pd.Series:
    from ete3 import Tree
    from hotspot import Hotspot

    counts = ad.AnnData(adata.layers["counts"].tocsc(), adata.obs[[]], adata.var[[]])
    counts = counts[:, counts.X.getnnz(0) > 0].copy()
    counts.obs["total"] = np.asarray(counts.X.sum(1)).ravel()
    times = graph.nodes("time")
    tree = Tree.from_parent_child_table([(above, node, times[node] - times[above]) for above, node in graph.edges])
    model = Hotspot(counts, model="danb", tree=tree, umi_counts_obs_key="total")
    model.create_knn_graph(weighted_graph=False, n_neighbors=N_NEIGHBOURS)
    return model.compute_autocorrelations(jobs=1)["FDR"]


def normalised(adata: ad.AnnData) -> sp.csr_matrix:
    totals = np.asarray(adata.layers["counts"].sum(1))
    return sp.csr_matrix(adata.layers["counts"].multiply(np.median(totals) / totals)).log1p()


def pycea_autocorrelation(adata: ad.AnnData, graph: nx.DiGraph) -> pd.Series:
    import pycea
    import treedata

    tdata = treedata.TreeData(normalised(adata), adata.obs[[]], adata.var[[]], obst={"tree": graph})
    pycea.tl.tree_neighbors(tdata, n_neighbors=N_NEIGHBOURS, depth_key="time", random_state=0)
    table = pycea.tl.autocorr(tdata, connect_key="tree_connectivities", copy=True).dropna()
    return pd.Series(false_discovery_control(table["pval_norm"]), table.index)


def correlation(adata: ad.AnnData, graph: nx.DiGraph) -> pd.Series:
    growth = read(graph, "time", adata.obs_names, {})[0].growth
    pvalues = pearsonr(normalised(adata).toarray(), growth[:, None]).pvalue
    return pd.Series(false_discovery_control(np.nan_to_num(pvalues, nan=1)), adata.var_names)


METHODS: dict[str, Callable] = {
    "`tl.heritability`": our_inheritance,
    "Hotspot": hotspot,
    "pycea's `autocorr`": pycea_autocorrelation,
    "`tl.clade_growth`": our_growth,
    "Correlation of genes and growth over cells": correlation,
}


def tree_peers() -> pd.DataFrame:
    runs: dict[str, list] = {name: [] for name in METHODS}
    kept = ~tumours.OF_TISSUE
    for seed in range(N_RUNS):
        adata, options = tumours.experiment(1500, 1, "timed", seed)
        adata = adata[:, kept].copy()
        for name, method in METHODS.items():
            adjusted = method(adata, options["tree"]["T0"].copy()).reindex(adata.var_names)
            is_wanted, is_false = (IS_FAST, ~IS_FAST) if "growth" in name else (IS_NEUTRAL, IS_NOISE)
            runs[name].append(rates(adjusted, is_wanted[kept], is_false[kept]))
    rows = {name: np.mean(found, axis=0) for name, found in runs.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["False", "Power"]).map("{:.0%}".format)


def large(n_cells: int) -> tuple[ad.AnnData, nx.DiGraph]:
    rng = np.random.default_rng(0)
    names, means = [f"cell{i}" for i in range(n_cells)], rng.lognormal(-1.5, 1.3, 2000)
    parts = [sp.csr_matrix(rng.poisson(means, (500, 2000)).astype("f4")) for _ in range(n_cells // 500)]
    adata = ad.AnnData(sp.vstack(parts, "csr"), pd.DataFrame(index=names))
    adata.layers["counts"] = adata.X
    return adata, tumours.as_graph(Lineage.grown(n_cells, rng), names)


def tree_speed() -> pd.DataFrame:
    """The peers' memory is not measured, and their time grows too fast for the larger trees."""
    rows = {}
    for n_cells in (2000, 10_000, 100_000):
        data = large(n_cells)
        for name, method in METHODS.items():
            is_ours = name.startswith("`tl.")
            if method is correlation or (n_cells > 2000 and not is_ours):
                continue
            method(*large(500))  # Imports and compilation are not timed.
            start = time.perf_counter()
            method(*data)
            rows[f"{name}, {n_cells:,} cells"] = row = [f"{time.perf_counter() - start:.1f}", ""]
            if is_ours:
                tracemalloc.start()
                method(*data)
                row[1] = f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f}"
                tracemalloc.stop()
    return pd.DataFrame.from_dict(rows, orient="index", columns=["Time (s)", "Extra memory (MB)"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table, page in {tree_rates: "accuracy.md", tree_peers: "accuracy.md", tree_speed: "speed.md"}.items():
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            publish(page, table.__name__, table())
