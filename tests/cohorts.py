"""Small studies of patients, mice and founders whose answer is known."""

import numpy as np
import pandas as pd
import planted
import scipy.sparse as sp
from anndata import AnnData

N_MARKERS = 5
PATIENTS = {"replicate_key": "subject", "subject_key": "subject"}
MICE = {"replicate_key": "subject", "condition_key": "arm"}
KNOCKOUT = {"condition": "KO", "control": "WT"}


def study(rng, subject, state, share, shifts):
    """A clone in the state 1 is shifted along axis 0 and has the marker genes. It makes F0 with its `share`."""
    early = np.repeat(np.arange(len(state)), 1 + rng.poisson(0.5, len(state)))
    late = np.repeat(np.arange(len(state)), rng.poisson(4, len(state)))
    fate, clone = (rng.random(len(late)) > share[late]) * 1, np.r_[early, late]
    dims = shifts.shape[1]
    adata = planted.pack(
        rng.normal(size=(len(early), dims)) + 6 * np.outer(state[early], np.eye(dims)[0]) + shifts[subject[early]],
        early,
        rng.normal(size=(len(late), dims)) + 6 * np.eye(dims)[1 + fate],
        late,
        subject=[f"s{each}" for each in subject[clone]],
        state=state[clone],
        fate=[None] * len(early) + [f"F{each}" for each in fate],
    )
    return with_genes(adata, rng.lognormal(0, 0.3, (len(shifts), 60))[subject[clone]], rng)


def with_genes(adata, means, rng):
    X = rng.poisson(means * (1 + 3 * np.outer(adata.obs["state"], np.arange(60) < N_MARKERS)))
    genes = [f"{'marker' if i < N_MARKERS else 'other'}_{i}" for i in range(60)]
    return AnnData(sp.csr_matrix(X.astype("f4")), adata.obs, pd.DataFrame(index=genes), obsm=dict(adata.obsm))


def patients(effects, sizes=60, *, n_wild=None, seed=0):
    """In subject i, the state 1 makes F0 more often by effects[i]. The first `n_wild` subjects are in the arm WT."""
    rng, effects = np.random.default_rng(seed), np.clip(effects, -0.8, 0.8)
    subject = np.repeat(np.arange(len(effects)), sizes)
    state = (rng.random(len(subject)) < rng.uniform(0.25, 0.6, len(effects))[subject]) * 1
    level = rng.uniform(0.4, 0.6, len(effects))
    share = level[subject] + effects[subject] * (state - 0.5)
    adata = study(rng, subject, state, share, 0.5 * rng.normal(size=(len(effects), 5)))
    is_wild = adata.obs["subject"].str[1:].astype(int) < (len(effects) // 2 if n_wild is None else n_wild)
    adata.obs["arm"] = np.where(is_wild, "WT", "KO")
    return adata


def founders(n_founders, n_subclones, *, linked, seed=0):
    """Subclones share their founder's expression and its bias, which the state decides if they are `linked`."""
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(n_founders), n_subclones)
    state = rng.integers(2, size=n_founders)
    share = 0.2 + 0.6 * state if linked else rng.random(n_founders)
    return study(rng, subject, state[subject], share[subject], 1.5 * rng.normal(size=(n_founders, 10)))


def of_state(table):
    """The rows of the state 1 and the fate F0, or the outcome."""
    return table[(table["group"] == "1") & (table["outcome"] != "F1")]
