"""A simulated screen whose late barcodes were only counted in bulk."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from ._counts import N_MARKERS, background, counts

BULK_STATES = {"resistant": 0.12, "slow": 0.2, "sensitive": 0.68}
RELATIVE_GROWTH = np.array([1, 1 / 3, 1])  # of each state, in both arms
SPARED = np.array([0.6, 0.1, 0.1])  # the share of each state's clones that the drug leaves
READS_PER_BARCODE = (150, 900)  # on average, from the shallowest sample to the deepest
STRAYS = 0.3  # reads of every barcode in every sample
JACKPOT = 300  # times its due, for one barcode in each sample


def bulk(n_clones: int, rng: np.random.Generator) -> AnnData:
    n_barcodes = n_clones * 3 // 2
    state = rng.choice(len(BULK_STATES), n_barcodes, p=list(BULK_STATES.values()))
    barcodes = np.array(["".join(bases) for bases in rng.choice(list("ACGT"), (n_barcodes, 24))], object)
    size = RELATIVE_GROWTH[state] * rng.lognormal(0, 0.9, n_barcodes)
    left = size * (rng.random(n_barcodes) < SPARED[state]) * rng.lognormal(0, 0.5, n_barcodes)
    samples = {f"{arm}_{i}": _reads(cells, rng) for arm, cells in (("DMSO", size), ("drug", left)) for i in (1, 2, 3)}
    reads = pd.DataFrame(samples, pd.Index(barcodes, name="barcode")).sort_index()

    clone = np.repeat(np.arange(n_clones), 1 + rng.poisson(0.8, n_clones))
    marked = np.eye(len(BULK_STATES))[state[clone], :-1]
    X, genes = counts([(0.9 * marked, N_MARKERS, ["resistance", "slow"]), *background(clone, n_clones, rng)], rng)
    columns = {
        "clone": pd.Categorical.from_codes(clone, barcodes[:n_clones]),
        "true_state": pd.Categorical.from_codes(state[clone], list(BULK_STATES)),
    }
    block = np.arange(len(genes)) // N_MARKERS
    marks = pd.Categorical.from_codes(np.where(block < marked.shape[1], block, -1), list(BULK_STATES)[:-1])
    obs = pd.DataFrame(columns, index=[f"cell{i}" for i in range(len(clone))])
    return AnnData(X, obs=obs, var=pd.DataFrame({"marker_of": marks}, index=genes), uns={"reads": reads})


def _reads(cells: Array, rng: np.random.Generator) -> Array:
    amplified = cells * rng.lognormal(0, 0.3, len(cells))
    amplified[rng.integers(len(cells))] *= JACKPOT
    depth = rng.uniform(*READS_PER_BARCODE) * len(cells)
    return rng.poisson(depth * amplified / (amplified.sum() or 1) + STRAYS)
