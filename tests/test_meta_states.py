import numpy as np
import pandas as pd
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import cell2state_sc as c2s
from cell2state_sc._core.predict.polytope import Polytope, onto_simplex


@pytest.mark.parametrize("n_states", [2, 3, 5, 6])
def test_the_number_of_vertices(n_states):
    assert planted.fit(planted.states(100 * n_states, n_states)).obsm["cell2state_membership"].shape[1] == n_states


def test_labels_start_halfway_to_a_vertex_and_are_ordered_by_size():
    """Halfway from the average cell, whose memberships are about a third. The states overlap, so none has a gap."""
    fitted = planted.fit(planted.states(400, gap=2))
    early = planted.early(fitted)
    membership, labels = fitted.obsm["cell2state_membership"][early], fitted.obs["cell2state_vertex"][early].to_numpy()
    np.testing.assert_allclose(fitted.obsm["cell2state_membership"].sum(1), 1, atol=1e-6)
    assert fitted.obs["cell2state_vertex"][~early].isna().all()
    own = np.where(pd.isna(labels), -1, membership.argmax(1))
    assert np.all(np.diff(np.bincount(own[own >= 0])) <= 0)
    for i in range(3):
        named, central = labels == f"V{i + 1}", (own == i) & (labels == "center")
        assert membership[central, i].max() < 2 / 3 + 1e-5 and membership[named, i].min() > 0.63
        assert membership[named, i].min() >= membership[central, i].max() - 1e-5


def test_outliers_do_not_move_vertices():
    rng = np.random.default_rng(0)
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0.0]])
    points = rng.dirichlet([0.2] * 3, 3000) @ corners + 0.01 * rng.normal(size=(3000, 3))
    points[:15] = 3 * rng.normal(size=(15, 3))
    points[15] = [0, 0, 1e4]
    assert cdist(corners, Polytope.find(points, np.ones(3000), 3).positions).min(1).max() < 0.05


@given(arrays("f8", (5, 4), elements=st.floats(-5, 5)))
def test_memberships_are_the_nearest_point_of_the_simplex(coordinates):
    projected = onto_simplex(coordinates)
    assert np.allclose(projected.sum(1), 1) and projected.min() >= 0
    for corner in np.eye(4):  # No corner lies on the far side of the projection.
        assert np.all(np.sum((coordinates - projected) * (corner - projected), axis=1) < 1e-9)


@pytest.mark.parametrize("n_vertices", [1, 10, 2.5])
def test_impossible_numbers_of_vertices_are_refused(fitted, n_vertices):
    with pytest.raises(ValueError, match="from 2 to 9"):
        c2s.tl.vertices(fitted, n_vertices=n_vertices)


def test_clusters_are_the_states(fitted):
    c2s.tl.clusters(fitted, n_clusters=3)
    early, clusters = planted.early(fitted), fitted.obs["cell2state_cluster"]
    assert adjusted_rand_score(fitted.obs["state"][early], clusters[early]) > 0.95
    assert clusters[~early].isna().all()


def test_summary_counts(fitted):
    obs, early = fitted.obs, planted.early(fitted)
    pairs = obs[early].merge(obs[~early], on="clone")["clone"].value_counts()
    summary = c2s.get.summary(fitted)
    assert summary.loc["all", "n_clones"] == len(pairs)
    assert summary.loc["all", "n_descendants"] == (~early).sum()
    assert summary.loc["all", "largest_clone_share"] == pytest.approx(pairs.max() / pairs.sum())
    assert summary.loc["all", "growth"] == pytest.approx((~early).sum() / early.sum(), rel=0.03)
    assert summary["n_cells"].iloc[1:].to_dict() == obs["cell2state_vertex"].value_counts().to_dict()
