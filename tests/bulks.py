"""Early cells alone, and reads of their barcodes, with a known answer."""

import numpy as np
import pandas as pd
import screens

import cell2state_sc as c2s

RESISTANT, SLOW, PLAIN = range(3)
DRUG = {"condition": "drug", "control": "DMSO"}


def early_cells(n_clones, seed=0):
    """The genes fit_* mark the slow state. Also each clone's state."""
    adata = screens.screen(n_clones, {"only": np.zeros(3)}, seed=seed)
    adata.obs = adata.obs[["clone", "state", "batch"]]
    return adata, adata.obs.groupby("clone")["state"].first()


def sequenced(cells, rng, depth=400, repeats=2):
    """From barcodes x arms of cells to reads, with the noise of PCR and with strays."""
    reads = {}
    for arm, values in cells.items():
        for i in range(repeats):
            amplified = values * rng.lognormal(0, 0.25, len(values))
            reads[f"{arm}_{i}"] = rng.poisson(depth * rng.uniform(0.5, 2) * amplified / amplified.mean() + 0.3)
    return pd.DataFrame(reads, cells.index)


def screen(n_clones=900, resistance=6, *, seed=0, cells=100, by_cell=False):
    """The drug spares a tenth of the clones or, `by_cell`, single cells, of which slow clones have fewer."""
    rng = np.random.default_rng([seed, 1])
    adata, state = early_cells(n_clones, seed)
    size = np.where(state == SLOW, 1 / 3, 1) * rng.lognormal(0, 0.8, len(state))
    rate = 0.1 * np.where(state == RESISTANT, resistance, 1)
    left = rng.poisson(2 * rate * size) if by_cell else size * (rng.random(len(size)) < rate)
    arms = {"DMSO": rng.poisson(cells * size), "drug": left * rng.lognormal(0, 0.4, len(size))}
    return adata, sequenced(pd.DataFrame(arms, state.index), rng)


def add(adata, reads, **options):
    return c2s.pp.add_bulk(adata, reads, samples={name: name.split("_")[0] for name in reads}, copy=True, **options)


def fit(adata, reads, **options):
    adata = add(adata, reads)
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk", **options)
    return adata


def by_state(adata, outcome="growth", **arms):
    return c2s.tl.vertex_fates(adata, outcome, groupby="state", **(arms or DRUG)).reset_index(drop=True)
