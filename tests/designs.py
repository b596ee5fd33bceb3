"""Random small experiments of every design, with groups that are given and not learned."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import planted
from anndata import AnnData

import cell2state_sc as c2s

KINDS = ("one arm", "paired", "unpaired")
OUTCOMES = ("fate", "score", "survival", "growth")
VERSUS = {"condition": "drug", "control": "DMSO"}


@dataclass
class Design:
    adata: AnnData
    options: dict
    arms: dict

    def fitted(self, adata=None):
        """No test here reads the embedding, so a fit without signal will do."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return planted.quick_fit((self.adata if adata is None else adata).copy(), **self.options)


def draw(kind, seed, *, n_replicates=None, subjects=None, sisters=None, effect=0.5):
    """Three states differ in their share of each replicate, and by up to `effect` in fate, score and growth."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(150, 400))
    n_replicates = int(rng.integers(1, 6)) if n_replicates is None else n_replicates
    replicate = rng.integers(n_replicates, size=n)
    state = rng.multinomial(1, rng.dirichlet(np.full(3, 8), n_replicates)[replicate]).argmax(1)
    size = rng.lognormal(0, 0.6, n)
    early = np.repeat(np.arange(n), 1 + rng.poisson((rng.uniform(0, 2) if sisters is None else sisters) * size))
    own_arm = rng.integers(2, size=n)
    is_run = {"one arm": np.array([[1, 0]]), "paired": np.ones((1, 2)), "unpaired": np.eye(2)[own_arm]}[kind]
    shifts = effect * rng.uniform(-1, 1, (3, 2))[state] + 0.3 * rng.normal(size=(n_replicates, 2))[replicate]
    counts = rng.poisson(1.5 * size[:, None] * np.exp(shifts) * is_run)
    late, arm = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    score, names, clone = rng.normal(shifts[late, arm]), np.array(["DMSO", "drug"], object), np.r_[early, late]
    adata = planted.pack(
        rng.normal(size=(len(early), 3)) + 4 * np.eye(3)[state[early]],
        early,
        rng.normal(size=(len(late), 3)),
        late,
        state=[f"s{each}" for each in state[clone]],
        dish=[f"d{each}" for each in replicate[clone]],
        arm=np.r_[names[own_arm[early]] if kind == "unpaired" else np.full(len(early), None), names[arm]],
        score=np.r_[np.full(len(early), np.nan), score],
        fate=np.r_[np.full(len(early), None), np.where(score > 0, "A", "B")],
    )
    adata.obsm["states"] = pd.get_dummies(adata.obs["state"], dtype=float)
    options = {"replicate_key": "dish"} | ({} if kind == "one arm" else {"condition_key": "arm"})
    if n_replicates > 2 and (rng.random() < 0.5 if subjects is None else subjects):
        options["subject_key"] = "dish"
    return Design(adata, options, {} if kind == "one arm" else VERSUS)


def by_state(adata, outcome, **arms):
    return c2s.tl.vertex_fates(adata, outcome, groupby="state", **arms)
