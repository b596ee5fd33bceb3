"""Simulated tumours with the nuisances of a real recorder experiment, and their trees as a lab would have them."""

import anndata as ad
import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cell2state_sc.datasets._tree import Lineage

FORMS = ["timed", "untimed", "rebuilt"]
N_SITES, N_EDITS = 40, 30  # of the recorder. Few edits are common, so strangers can share one.
BLOCK = 30  # genes of each kind, and ten times as many of noise
# Inherited genes that do nothing: how they change, over what time, and their mean count.
NEUTRAL = [("drift", 4, 2), ("drift", 20, 2), ("drift", 20, 0.2), ("switch", 10, 1), ("switch", 50, 1)]
KINDS = np.repeat(["fast", *(f"neutral{i}" for i in range(len(NEUTRAL))), *["noise"] * 10], BLOCK)
OF_TISSUE = np.arange(len(KINDS)) // BLOCK == 1 + len(NEUTRAL)  # the first of the noise genes


def switching(lineage: Lineage, memory: float, n_traits: int, rng: np.random.Generator) -> np.ndarray:
    """Cells x traits that are on in a fifth of the cells, and are drawn anew once in the time `memory`."""
    values = rng.random((len(lineage.parent), n_traits)) < 0.2
    for node, length in enumerate(lineage.lengths[1:], 1):
        stays = rng.random(n_traits) < np.exp(-length / memory)
        values[node, stays] = values[lineage.parent[node], stays]
    return values[lineage.leaves]


def neutral(lineage: Lineage, n_genes: int, rng: np.random.Generator) -> np.ndarray:
    """Cells x genes of each neutral kind in turn: their expected counts."""
    found = []
    for change, memory, mean in NEUTRAL:
        if change == "drift":
            found.append(mean * np.exp(0.7 * lineage.drifting(np.full(n_genes, memory), rng) - 0.25))
        else:
            found.append(mean * np.exp(1.5 * switching(lineage, memory, n_genes, rng) - 0.5))
    return np.hstack(found)


def as_graph(lineage: Lineage, names: list[str]) -> nx.DiGraph:
    labels = {node: f"{node} above {names[0]}" for node in range(len(lineage.parent))}
    labels |= dict(zip(lineage.leaves, names, strict=True))
    graph = nx.DiGraph([(labels[above], labels[node]) for node, above in enumerate(lineage.parent) if node])
    nx.set_node_attributes(graph, dict(zip(labels.values(), lineage.time, strict=True)), "time")
    return graph


def rebuilt(lineage: Lineage, depth: np.ndarray, names: list[str], rng: np.random.Generator) -> nx.DiGraph:
    """By the commonest edit first, as Cassiopeia's greedy solver does. Shallow cells lack more of their sites."""
    edits = np.zeros((len(lineage.parent), N_SITES), int)
    rates, chances = rng.gamma(2, 0.5, N_SITES) / np.ptp(lineage.time), rng.dirichlet(np.full(N_EDITS, 0.5))
    for node, length in enumerate(lineage.lengths[1:], 1):
        edits[node] = edits[lineage.parent[node]]
        is_cut = (edits[node] == 0) & (rng.random(N_SITES) > np.exp(-rates * length))
        edits[node, is_cut] = 1 + rng.choice(N_EDITS, is_cut.sum(), p=chances)
    seen = np.where(rng.random((len(names), N_SITES)) < np.exp(-2.2 * depth[:, None]), -1, edits[lineage.leaves])
    has = (seen[:, :, None] == np.arange(1, N_EDITS + 1)).reshape(len(names), -1)
    graph, pending = nx.DiGraph(), [(f"root of {names[0]}", np.arange(len(names)))]
    while pending:
        node, cells = pending.pop()
        while len(cells):
            n_with, n_known = has[cells].sum(0), np.repeat((seen[cells] >= 0).sum(0), N_EDITS)
            edit = np.argmax(n_with * (n_with < n_known) * (n_with > 1))
            if not 1 < n_with[edit] < n_known[edit]:
                graph.add_edges_from((node, names[cell]) for cell in cells)
                break
            inside, unknown = has[cells, edit], seen[cells, edit // N_EDITS] < 0
            likeness = has[cells] @ (has[cells[inside]].mean(0) - has[cells[~inside & ~unknown]].mean(0))
            inside = inside | (unknown & (likeness > (likeness[inside].mean() + likeness[~inside].mean()) / 2))
            pending.append((f"{node}/{edit}", cells[inside]))
            graph.add_edge(node, pending[-1][0])
            cells = cells[~inside]
    return graph


def drawn(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.poisson(means * rng.gamma(4, 1 / 4, means.shape))


def one_tumour(name: str, n_cells: int, form: str, rng: np.random.Generator) -> tuple:
    """Depth is partly inherited, and so is the tissue, which switches a tenth of the noise genes on and off."""
    lineage = Lineage.grown(n_cells, rng, rng.uniform(1.3, 1.8))
    names = [f"{name}_{i}" for i in range(n_cells)]
    depth = np.exp(0.3 * lineage.drifting(np.array([10.0]), rng)[:, 0] + rng.normal(0, 0.35, n_cells))
    tissue = switching(lineage, 15, 1, rng)
    noise = np.exp(np.resize(np.linspace(-5, 1.5, BLOCK), 10 * BLOCK)) * np.ones((n_cells, 1))
    noise[:, :BLOCK] *= np.where(tissue, 3, 0.05)
    fast = np.exp(np.linspace(-1, 1, BLOCK) + np.outer(lineage.is_fast[lineage.leaves], np.resize([-1, 1], BLOCK)))
    means = np.hstack([fast, neutral(lineage, BLOCK, rng), noise]) * rng.lognormal(0, 0.2, len(KINDS))
    counts = drawn(means * depth[:, None], rng)
    graph = rebuilt(lineage, depth, names, rng) if form == "rebuilt" else as_graph(lineage, names)
    obs = pd.DataFrame({"tumour": name, "tissue": np.where(tissue[:, 0], "liver", "lung"), "depth": depth}, names)
    return counts, obs, graph, means


def experiment(n_cells: int, n_trees: int, form: str, seed: int) -> tuple[ad.AnnData, dict]:
    """The cells, and the options of both tools. The layer `true` has each cell's expression at a depth of 1."""
    rng = np.random.default_rng([seed, n_cells, n_trees])
    names = [f"T{i}" for i in range(n_trees)]
    counts, obs, graphs, means = zip(*(one_tumour(name, n_cells // n_trees, form, rng) for name in names), strict=True)
    var = pd.DataFrame({"kind": KINDS}, [f"{kind}_{i}" for i, kind in enumerate(KINDS)])
    adata = ad.AnnData(sp.csr_matrix(np.log1p(np.vstack(counts)).astype("f4")), obs=pd.concat(obs), var=var)
    adata.layers["counts"] = sp.csr_matrix(np.vstack(counts).astype("f4"))
    adata.layers["true"] = np.vstack(means).astype("f4")
    options = {"tree": dict(zip(names, graphs, strict=True)), "covariates": "tissue"}
    return adata, options | ({"depth_key": "time"} if form == "timed" else {})
