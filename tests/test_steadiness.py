"""The embedding and the labels follow the data, and hardly the seed, the order of rows or a few clones."""

import numpy as np
import planted
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import cell2state_sc as c2s


@pytest.fixture(scope="module")
def faint():
    """Few clones, and states that overlap among many dimensions of noise."""
    return planted.fit(planted.states(150, dims=20, gap=3, fidelity=0.8))


@pytest.mark.parametrize("change", ["seed", "order", "clones"])
def test_a_second_fit_gives_much_the_same(faint, change):
    rng, other = np.random.default_rng(0), faint.copy()
    if change == "order":
        other = other[rng.permutation(other.n_obs)].copy()
    if change == "clones":
        other.obs["clone"] = other.obs["clone"].mask(other.obs["clone"].str[1:].astype(int) % 20 == 0)
    planted.fit(other, rng=int(change == "seed"))
    first, second = (adata[faint.obs_names[planted.early(faint)]] for adata in (faint, other))
    assert first.obsm["cell2state_membership"].shape == second.obsm["cell2state_membership"].shape
    assert adjusted_rand_score(*(a.obs["cell2state_vertex"].cat.codes for a in (first, second))) > 0.7
    assert np.corrcoef(*(pdist(a.obsm["X_cell2state"]) for a in (first, second)))[0, 1] > 0.97


def test_a_neighbour_graph_does_not_see_the_folds():
    adata = planted.states(700, dims=20, gap=3, sisters=0)
    adata.obs["clone"] = adata.obs["clone"].where(adata.obs["clone"].str[-1].astype(int) < 5)
    early = planted.fit(adata)[planted.early(adata)]
    fold = early.obs["cell2state_fold"].to_numpy()
    theirs = fold[NearestNeighbors(n_neighbors=15).fit(early.obsm["X_cell2state"]).kneighbors()[1]][fold >= 0]
    assert np.mean(theirs == fold[fold >= 0, None]) < 0.1 + 0.04  # By chance a tenth are of the same fold.
    assert np.mean(theirs >= 0) < 0.5 + 0.06


def test_the_summary_tells_real_vertices_from_forced_ones(fitted):
    real = c2s.get.summary(fitted)["steadiness"]
    assert real[["all", "center"]].isna().all() and real[["V1", "V2", "V3"]].between(0.9, 1).all()
    c2s.tl.vertices(fitted, n_vertices=7)
    assert c2s.get.summary(fitted)["steadiness"].min() < 0.5


def test_a_rare_state_gets_a_label_of_its_own_cells():
    rng = np.random.default_rng(0)
    state = rng.choice(3, 2000, p=[0.49, 0.49, 0.02])
    X = rng.normal(size=(2000, 8)) + 6 * np.eye(8)[state]
    labels = planted.fit(planted.from_shares(X, 0.94 * np.eye(3)[state] + 0.02, rng)).obs["cell2state_vertex"][:2000]
    assert list(labels.cat.categories) == ["V1", "V2", "V3", "center"]
    assert np.mean(state[labels == "V3"] == 2) > 0.9 and np.mean(labels[state == 2] == "V3") > 0.8
