"""Simulated counts, from each cell's activity in blocks of genes."""

import numpy as np
import scipy.sparse as sp

from .._core.compute.arrays import Array, slices

DAYS = (2, 6)
N_MARKERS, N_PROGRAMME, N_OTHER = 20, 20, 160  # genes, each but the last for every state or programme
N_PROGRAMMES = 7

Block = tuple[Array, int, list[str]]  # cells x activities on the log scale, the genes of each, and their names


def background(clone: Array, n_clones: int, rng: np.random.Generator) -> list[Block]:
    """Programmes that have nothing to do with fate, and that clone mates partly share, and genes of mere noise."""
    shared = 0.3 * rng.normal(size=(n_clones, N_PROGRAMMES))[clone]
    programmes = shared + 0.65 * rng.normal(size=(len(clone), N_PROGRAMMES))
    return [
        (programmes, N_PROGRAMME, [f"programme{i + 1}" for i in range(N_PROGRAMMES)]),
        (np.zeros((len(clone), 1)), N_OTHER, ["other"]),
    ]


def counts(blocks: list[Block], rng: np.random.Generator) -> tuple[sp.csr_matrix, list[str]]:
    """Negative binomial counts of cells that differ in depth, and the genes' names."""
    activity = np.hstack([block[0] for block in blocks])
    sizes = [size for _, size, names in blocks for _ in names]
    genes = [f"{name}_{i + 1}" for _, size, names in blocks for name in names for i in range(size)]
    baseline, depth = rng.normal(0, 0.5, len(genes)), rng.lognormal(0, 0.3, (len(activity), 1))
    parts = []
    for rows in slices(len(activity), 4096):
        mean = depth[rows] * np.exp(baseline + np.repeat(activity[rows], sizes, axis=1))
        parts.append(sp.csr_matrix(rng.negative_binomial(5, 5 / (5 + mean)).astype("f4")))
    return sp.vstack(parts, "csr"), genes
