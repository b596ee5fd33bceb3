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


def embryo(seed):
    """185 clones of one early and two late cells, in seven rare and overlapping tissues."""
    rng, shares = np.random.default_rng(seed), np.array([0.33, 0.22, 0.17, 0.12, 0.08, 0.05, 0.03])
    tissue, late = rng.choice(7, 185, p=shares), np.repeat(np.arange(185), 2)
    law = 0.75 * np.eye(7)[tissue] + 0.15 * np.eye(7)[(tissue + 1) % 7] + 0.1 * shares
    early_axes, late_axes = rng.normal(size=(2, 7, 30)) * (np.arange(30) < 8) / np.sqrt(8)
    early = 4 * (np.eye(7)[tissue] + 0.2 * rng.normal(size=(185, 7))) @ early_axes + rng.normal(size=(185, 30))
    fates = 6 * rng.multinomial(1, law[late]) @ late_axes + rng.normal(size=(370, 30))
    return planted.pack(early, np.arange(185), fates, late)


@pytest.mark.seeds
def test_a_small_lineage_of_many_tissues_keeps_its_vertices():
    agreement, sizes = [], []
    for seed in range(5):
        fits = [planted.fit(embryo(seed), rng=i)[:185] for i in range(3)]
        labels = [each.obs["cell2state_vertex"].cat.codes for each in fits]
        agreement += [adjusted_rand_score(labels[i - 1], labels[i]) for i in range(3)]
        sizes.append({each.obsm["cell2state_membership"].shape[1] for each in fits})
    assert np.mean(agreement) > 0.7 and min(map(min, sizes)) >= 3
    assert sum(len(each) == 1 for each in sizes) >= 4
