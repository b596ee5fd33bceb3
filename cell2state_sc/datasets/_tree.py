"""A simulated tumour with its lineage tree, in which one state divides faster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from ._counts import N_MARKERS, N_OTHER, counts

SAMPLED = 0.2  # of the tumour's cells
SWITCH = 0.04  # the chance that a daughter takes the other state, so that the fast one arises many times
FASTER = 1.6  # times as many divisions in the fast state
BALANCED = (0.2, 0.8)  # A tumour is grown again until the fast state's share lies within these.
MEMORIES = {"lasting": 20.0, "fleeting": 4.0}  # in the slow state's times between divisions


@dataclass(frozen=True)
class Lineage:
    """The sampled cells and their ancestors. Each node follows its parent, and the root is first."""

    parent: Array
    time: Array  # of a node's division or sampling
    is_fast: Array
    leaves: Array

    @classmethod
    def grown(cls, n_cells: int, rng: np.random.Generator, faster: float = FASTER) -> "Lineage":
        while True:
            parent, time, is_fast, alive = _divisions(int(n_cells / SAMPLED), faster, rng)
            leaves = np.sort(rng.choice(alive, n_cells, replace=False))
            if BALANCED[0] < is_fast[leaves].mean() < BALANCED[1]:
                break
        is_leaf = np.isin(np.arange(len(parent)), leaves)
        n_branches = 2 * is_leaf  # that lead to a sampled cell. A node with two is kept.
        for node in range(len(parent) - 1, 0, -1):
            n_branches[parent[node]] += n_branches[node] > 0
        kept = np.flatnonzero(n_branches == 2)
        number = np.zeros(len(parent), int)  # of the nearest kept ancestor, or of the node itself
        number[kept] = np.arange(len(kept))
        for node in np.flatnonzero(n_branches == 1).tolist():
            number[node] = number[parent[node]]
        return cls(number[parent[kept]], time[kept], is_fast[kept], number[leaves])

    @property
    def lengths(self) -> Array:
        return self.time - self.time[self.parent]

    def drifting(self, memories: Array, rng: np.random.Generator) -> Array:
        """Cells x traits of unit variance that do nothing, and are forgotten over these times."""
        values = rng.normal(size=(len(self.parent), len(memories)))
        for node, length in enumerate(self.lengths[1:], 1):
            kept = np.exp(-length / memories)
            values[node] = kept * values[self.parent[node]] + np.sqrt(1 - kept**2) * values[node]
        return values[self.leaves]

    def newick(self, names: list[str]) -> str:
        texts, lengths = dict(zip(self.leaves, names, strict=True)), self.lengths
        branches: dict[int, list[str]] = {}
        for node in range(len(self.parent) - 1, 0, -1):
            text = texts[node] if node in texts else f"({','.join(branches.pop(node))})"
            branches.setdefault(self.parent[node], []).append(f"{text}:{lengths[node]:.4f}")
        return f"({','.join(branches[0])});"


def _divisions(n_alive: int, faster: float, rng: np.random.Generator) -> tuple[Array, Array, Array, list[int]]:
    """Every cell that ever lived, until so many are alive. A random cell divides, and a slow one may pass its turn."""
    parent, time, is_fast, alive, now = [0], [0.0], [False], [0], 0.0
    while len(alive) < n_alive:
        now += rng.exponential(1 / (faster * len(alive)))
        place = rng.integers(len(alive))
        cell = alive[place]
        if is_fast[cell] or rng.random() < 1 / faster:
            time[cell], alive[place] = now, len(parent)
            alive.append(len(parent) + 1)
            parent += [cell, cell]
            time += [np.inf, np.inf]
            is_fast += [is_fast[cell] != (rng.random() < SWITCH) for _ in range(2)]
    return np.array(parent), np.minimum(time, now), np.array(is_fast), alive


def tumour(n_cells: int, rng: np.random.Generator) -> AnnData:
    lineage = Lineage.grown(n_cells, rng)
    is_fast, names = lineage.is_fast[lineage.leaves], [f"cell{i}" for i in range(n_cells)]
    traits = {kind: lineage.drifting(np.full(N_MARKERS, memory), rng) for kind, memory in MEMORIES.items()}
    blocks = [
        (0.8 * is_fast[:, None], N_MARKERS, ["fast"]),
        (0.8 * ~is_fast[:, None], N_MARKERS, ["slow"]),
        *((0.7 * values[:, [i]], 1, [kind]) for kind, values in traits.items() for i in range(N_MARKERS)),
        (np.zeros((n_cells, 1)), 2 * N_OTHER, ["other"]),
    ]
    X, genes = counts(blocks, rng)
    kinds = pd.Series([gene.split("_")[0] for gene in genes])
    genes = list(kinds + "_" + (kinds.groupby(kinds).cumcount() + 1).astype(str))
    obs = pd.DataFrame({"true_state": pd.Categorical.from_codes(is_fast.astype(int), ["slow", "fast"])}, names)
    var = pd.DataFrame({"marker_of": pd.Categorical(kinds.where(kinds.isin(["slow", "fast"])))}, genes)
    return AnnData(X, obs=obs, var=var, uns={"tree": lineage.newick(names)})
