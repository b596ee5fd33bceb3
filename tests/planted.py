"""Small time courses whose answer is known."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from anndata import AnnData

import cell2state_sc as c2s
from cell2state_sc._core.embed import auto


def pack(early, early_clone, late, late_clone, **columns):
    n_early, n_late = len(early), len(late)
    obs = pd.DataFrame({"clone": [f"k{c}" for c in (*early_clone, *late_clone)], "day": [1] * n_early + [5] * n_late})
    obs = obs.assign(**columns).rename(index=lambda i: f"c{i}")
    return AnnData(obs=obs, obsm={"X_pca": np.vstack([early, late]).astype("f4")})


def states(n_clones=200, n_states=3, *, seed=0, dims=8, fidelity=0.9, growth=3.0, sisters=0.5, gap=5.0):
    """Early state s shifts axis s, and leads to fate s with probability `fidelity`, else to a random one."""
    rng = np.random.default_rng(seed)
    state = rng.integers(n_states, size=n_clones)
    early_clone = np.repeat(np.arange(n_clones), 1 + rng.poisson(sisters, n_clones))
    late_clone = np.repeat(np.arange(n_clones), rng.poisson(np.broadcast_to(growth, n_states)[state]))
    faithful = rng.random(len(late_clone)) < fidelity
    fate = np.where(faithful, state[late_clone], rng.integers(n_states, size=len(late_clone)))
    early = rng.normal(size=(len(early_clone), dims)) + gap * np.eye(dims)[state[early_clone]]
    late = rng.normal(size=(len(fate), dims)) + 6 * np.eye(dims)[fate] + 4
    return pack(
        early,
        early_clone,
        late,
        late_clone,
        state=np.r_[state[early_clone], state[late_clone]],
        fate=[None] * len(early) + [f"F{f}" for f in fate],
    )


def fit(adata, **options):
    c2s.tl.cell2state(adata, "clone", "day", **options)
    return adata


def one_fold_assignment():
    """Within it the default flavor assigns its folds once, which is quick and less steady."""
    return patch.multiple(auto, MIN_REPEATS=1, MAX_REPEATS=1)


def quick_fit(adata, **options):
    with one_fold_assignment():
        return fit(adata, **options)


def early(adata):
    return (adata.obs["day"] == adata.obs["day"].min()).to_numpy()


def pvalue(adata):
    return adata.uns["cell2state"]["heldout"]["pvalue"]


def shuffled(adata, seed=0):
    """A copy in which the late cells of each clone belong to another."""
    adata, late = adata.copy(), ~early(adata)
    clones = adata.obs["clone"].astype(object)
    names = clones.dropna().unique()
    partner = dict(zip(names, np.random.default_rng(seed).permutation(names), strict=True))
    adata.obs["clone"] = clones.where(~late, clones.map(partner))
    return adata


def contents(adata):
    """All that a tool might change, in a form that can be compared."""

    def flat(entry):
        if hasattr(entry, "keys") and not isinstance(entry, pd.DataFrame):
            return {name: flat(value) for name, value in entry.items()}
        return repr(np.asarray(entry).tolist())

    return adata.obs.to_csv(), flat(adata.obsm), flat(adata.uns)


def from_shares(X, shares, rng, *, n_late=3):
    """A clone for each row of `X`, whose descendants take their fates by its row of `shares`."""
    clone = np.repeat(np.arange(len(X)), n_late)
    fate = rng.multinomial(1, shares[clone]).argmax(1)
    late = rng.normal(size=(len(fate), X.shape[1])) + 6 * np.eye(X.shape[1])[fate] + 4
    return pack(X, range(len(X)), late, clone, fate=[None] * len(X) + [f"F{f:02}" for f in fate])


def inherited(n_clones, seed=0, *, dims=8):
    """All cells of a clone share a trait along axis 0, and its fate is chance."""
    rng = np.random.default_rng(seed)
    trait, fate = 3 * rng.normal(size=n_clones), rng.integers(2, size=n_clones)
    clone = np.repeat(np.arange(n_clones), 3)
    early, late = rng.normal(size=(n_clones, dims)), rng.normal(size=(len(clone), dims))
    early[:, 0] += trait
    late[:, 0] += trait[clone]
    late[:, 1] += 6 * fate[clone]
    columns = {"trait": np.r_[trait, trait[clone]], "fate": [None] * n_clones + [f"F{f}" for f in fate[clone]]}
    return pack(early, range(n_clones), late, clone, **columns)


def projected(reference, X):
    new = AnnData(obs=pd.DataFrame(index=[f"n{i}" for i in range(len(X))]), obsm={"X_pca": X.astype("f4")})
    c2s.tl.project(new, reference, use_rep="X_pca")
    return new
