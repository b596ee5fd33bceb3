"""Small screens whose answer is known: each clone has a state, and each state a hazard in each arm."""

import numpy as np
import pandas as pd
import planted
import scipy.sparse as sp
from anndata import AnnData

RESISTANT, FIT, PLAIN = range(3)
DRUG = "5-FU 1/10"
N_MARKERS = 10  # genes of each of the first two states


def hazards(control=0.3, drug=0.1, resistance=8):
    """Arms and each state's mean number of sampled descendants. One state is three times as fit in both."""
    return {"DMSO": control * np.array([1, 3, 1]), DRUG: drug * np.array([resistance, 3, 1])}


def screen(
    n_clones=1500,
    arms=None,
    *,
    paired=True,
    mix=(0.15, 0.15, 0.7),
    sisters=0.5,
    by_size=False,
    n_markers=N_MARKERS,
    seed=0,
):
    """State s shifts axis s. The drug shifts all its descendants, whose fate is by chance but for resistant ones."""
    rng, arms = np.random.default_rng(seed), hazards() if arms is None else arms
    state, n_early = rng.choice(3, n_clones, p=mix), 1 + rng.poisson(sisters, n_clones) ** (1 + by_size)
    own = rng.integers(len(arms), size=n_clones)
    rates = np.transpose(list(arms.values()))[state] * (n_early[:, None] if by_size else 1)
    n_late = rng.poisson(rates * (paired or np.eye(len(arms))[own]))
    early = np.repeat(np.arange(n_clones), n_early)
    late, arm = (np.repeat(index.ravel(), n_late.ravel()) for index in np.indices(n_late.shape))
    persists = rng.random(len(late)) < np.where((state[late] == RESISTANT) & (arm > 0), 0.9, 0.3)

    names = np.array(list(arms), dtype=object)
    adata = planted.pack(
        rng.normal(size=(len(early), 6)) + 5 * np.eye(6)[state[early]],
        early,
        rng.normal(size=(len(late), 6)) + 8 * arm[:, None],
        late,
        state=state[np.r_[early, late]],
        arm=np.r_[np.full(len(early), None) if paired else names[own[early]], names[arm]],
        fate=np.r_[np.full(len(early), None), np.where(persists, "persister", "cycling")],
        batch=np.r_[early, late] % 2,
    )
    marked = np.repeat(np.eye(3)[adata.obs["state"], :2], n_markers, axis=1)
    X = rng.poisson(np.hstack([0.3 + 3 * marked, np.ones((adata.n_obs, 180))]))
    genes = [f"{name}_{i}" for name, n in (("resist", n_markers), ("fit", n_markers), ("other", 180)) for i in range(n)]
    return AnnData(sp.csr_matrix(X.astype("f4")), adata.obs, pd.DataFrame(index=genes), obsm=dict(adata.obsm))


def fit(adata, **options):
    return planted.fit(adata, condition_key="arm", **options)


def by_state(adata, values):
    """The mean of each state's early cells."""
    early = planted.early(adata)
    return pd.Series(np.ravel(values)).groupby(adata.obs["state"].to_numpy()[early]).mean().to_numpy()


def genes_of(table, prefix):
    return table[table["names"].str.startswith(prefix)]
