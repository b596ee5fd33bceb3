"""The vertices of one outcome, and all that reads them."""

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import screens

import cell2state_sc as c2s
from cell2state_sc._store.stored import Stored


@pytest.fixture(scope="module")
def whole():
    """A screen whose clone mates also share a strong neutral trait."""
    adata, rng = screens.screen(1200, screens.hazards(0.5, 0.15, 12)), np.random.default_rng(1)
    clone = pd.factorize(adata.obs["clone"])[0]
    adata.obsm["X_pca"][:, 4] += 4 * rng.normal(size=1200)[clone]
    adata.obs["noise"] = rng.normal(size=1200)[clone]
    return planted.quick_fit(adata, condition_key="arm")


@pytest.fixture(scope="module")
def asked(whole):
    return c2s.tl.vertices(whole, outcome="survival", copy=True)


def labels(adata):
    return adata.obs["cell2state_vertex"][planted.early(adata)]


def test_the_vertices_are_the_states_that_differ_in_the_outcome(whole, asked):
    counts = pd.crosstab(labels(asked), asked.obs["state"]).drop("center")
    assert len(counts) == 3 < whole.obsm["cell2state_membership"].shape[1]
    assert counts.idxmax().nunique() == 3 and (counts.max(axis=1) / counts.sum(axis=1)).min() > 0.9
    n_resistant = np.sum(asked.obs["state"][planted.early(asked)] == screens.RESISTANT)
    assert counts[screens.RESISTANT].max() > 0.85 * n_resistant
    assert "predicted survival" in c2s.get.methods(asked)


def test_the_vertices_of_an_outcome_are_found_again_without_a_fold(whole):
    """The largest is half of the ordinary cells, cut out of one cloud, so it is less steady than the planted two."""
    fits = [planted.quick_fit(whole.copy(), condition_key="arm", rng=seed) for seed in range(5)]
    asked = [c2s.tl.vertices(fit, outcome="survival", copy=True) for fit in fits]
    ordinary, *distinct = np.median([c2s.get.summary(each)["steadiness"].dropna() for each in asked], axis=0)
    assert ordinary > 0.5 and len(distinct) == 2 and min(distinct) > 0.7


def test_a_saved_fit_projects_onto_them(asked, tmp_path):
    asked.write_h5ad(tmp_path / "fit.h5ad")
    saved, early = ad.read_h5ad(tmp_path / "fit.h5ad"), planted.early(asked)
    new = planted.projected(saved, asked.obsm["X_pca"])
    ours, theirs = asked.obsm["cell2state_membership"], new.obsm["cell2state_membership"]
    np.testing.assert_allclose(theirs[~early], ours[~early], atol=1e-3)  # These cells are in no fold.
    assert np.mean(theirs[early].argmax(1) == ours[early].argmax(1)) > 0.9
    for adata in (saved, new):
        assert len(c2s.pl.polytope(adata, show=False).texts) == 3


def test_the_whole_future_comes_back(whole, asked):
    again = c2s.tl.vertices(asked, copy=True)
    assert labels(again).equals(labels(whole)) and "asked" not in again.uns["cell2state"]["vertices"]


def test_a_cell_is_placed_without_the_outcomes_of_its_fold(whole):
    def placed(values):
        adata = whole.copy()
        adata.obs["score"] = values
        c2s.tl.vertices(adata, outcome="score")
        return np.linalg.norm(Stored(adata, "cell2state").placed, axis=1)

    own = whole.obs["cell2state_fold"].to_numpy() == 0
    score = whole.obs["noise"] + 2.0 * (whole.obs["state"] == screens.FIT)
    changed = score * np.where(whole.obs["clone"].isin(whole.obs["clone"][own]), 3, 1)
    first, second = placed(score), placed(changed)  # lengths, since the axes may turn
    np.testing.assert_allclose(first[own], second[own], atol=1e-4)
    assert np.abs(first - second)[~own].mean() > 0.05


def test_an_outcome_left_to_chance_has_no_vertices(whole):
    with pytest.warns(UserWarning, match="does not predict 'noise'"):
        adata = c2s.tl.vertices(whole, outcome="noise", copy=True)
    assert not adata.obsm["cell2state_membership"].size
    c2s.pl.polytope(adata, show=False)
    with pytest.raises(ValueError, match="does not predict 'noise'"):
        c2s.tl.vertex_markers(adata)


def test_more_vertices_than_the_arms_span_are_refused(whole):
    with pytest.raises(ValueError, match="from 2 to 3"):
        c2s.tl.vertices(whole, outcome="survival", n_vertices=4)


def test_a_fit_without_signal_has_none_to_force():
    with pytest.warns(UserWarning):
        adata = planted.quick_fit(planted.shuffled(planted.states(100)))
        c2s.tl.vertices(adata, outcome="fate")
    c2s.pl.polytope(adata, show=False)
    with pytest.raises(ValueError, match="has no extremes"):
        c2s.tl.vertices(adata, outcome="fate", n_vertices=2)
