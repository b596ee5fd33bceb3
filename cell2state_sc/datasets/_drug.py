"""A simulated drug screen: one barcoded sample, split over a vehicle and two drugs."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ._counts import DAYS, N_MARKERS, background, counts

ARMS = ["DMSO", "A", "B"]
STATES = {"resists A": 0.1, "resists B": 0.1, "fit": 0.15, "sensitive": 0.65}
# States x arms: -log of the chance that a clone leaves no sampled descendant.
HAZARDS = np.array([[0.3, 1.0, 0.05], [0.3, 0.05, 1.0], [0.9, 0.15, 0.15], [0.3, 0.05, 0.05]])
DESCENDANTS = np.array([2, 6, 6])  # of a surviving clone. The few that survive a drug share all its sequenced cells.


def drug(n_clones: int, rng: np.random.Generator) -> AnnData:
    state = rng.choice(len(STATES), n_clones, p=list(STATES.values()))
    survival = -np.expm1(-HAZARDS[state])  # clones x arms
    n_late = (rng.random(survival.shape) < survival) * rng.geometric(1 / DESCENDANTS, survival.shape)
    late, arm = (np.repeat(index.ravel(), n_late.ravel()) for index in np.indices(n_late.shape))
    early = np.repeat(np.arange(n_clones), 1 + rng.poisson(0.8, n_clones))
    clone, sample = np.r_[early, late], np.r_[np.zeros(len(early), int), arm + 1]
    is_early = sample == 0

    marked = np.eye(len(STATES))[state[clone], :-1]
    response = np.eye(len(ARMS) + 1)[sample, 2:]
    X, genes = counts(
        [
            (0.9 * marked, N_MARKERS, ["resistA", "resistB", "fitness"]),
            (1.5 * response - 1, N_MARKERS, ["responseA", "responseB"]),
            *background(clone, n_clones, rng),
        ],
        rng,
    )
    columns = {
        "clone": pd.Categorical.from_codes(clone, [f"clone{i}" for i in range(n_clones)]),
        "day": np.where(is_early, *DAYS),
        "arm": pd.Categorical.from_codes(sample, ["untreated", *ARMS]),
        "true_state": pd.Categorical.from_codes(np.where(is_early, state[clone], -1), list(STATES)),
    }
    for i, name in enumerate(ARMS):
        columns[f"true_survival_{name}"] = np.where(is_early, survival[clone, i], np.nan)
    block = np.arange(len(genes)) // N_MARKERS
    marks = pd.Categorical.from_codes(np.where(block < marked.shape[1], block, -1), list(STATES)[:-1])
    obs = pd.DataFrame(columns, index=[f"cell{i}" for i in range(len(clone))])
    return AnnData(X, obs=obs, var=pd.DataFrame({"marker_of": marks}, index=genes))
