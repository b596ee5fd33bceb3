"""Growth is in sampled descendants per barcoded source cell, and stays near what clones achieved."""

import anndata as ad
import numpy as np
import planted
import pytest

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def test_growth_stays_within_what_clones_achieved_where_most_die():
    """Clone size rises exponentially along a direction with a long tail, and some cells lie far out on it."""
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, size=(1500, 6))
    size = (rng.random(1500) < 0.15) * rng.poisson(2 * np.exp(X[:, 0].clip(max=3)))
    clone = np.repeat(np.arange(1500), size)
    adata = planted.fit(planted.pack(X, range(1500), rng.normal(size=(len(clone), 6)) + 4, clone))
    growth = adata.obs["cell2state_growth"].to_numpy()
    new = planted.projected(adata, np.vstack([X, 10 * X[:200]])).obs["cell2state_growth"]
    assert min(growth.min(), new.min()) >= 0 and max(growth.max(), new.max()) <= size.max()
    assert growth[:1500].mean() == pytest.approx(size.mean(), rel=0.15)
    assert growth[:1500][X[:, 0] > 1].mean() > 4 * growth[:1500][X[:, 0] < 0].mean()


def test_growth_is_per_source_cell():
    adata = planted.fit(planted.states(400, 2, growth=[4, 12], sisters=3))
    early, obs = planted.early(adata), adata.obs
    expected = obs["state"][~early].value_counts().sort_index() / obs["state"][early].value_counts().sort_index()
    np.testing.assert_allclose(obs[early].groupby("state")["cell2state_growth"].mean(), expected, rtol=0.1)


def test_one_giant_clone_spoils_neither_the_tests_nor_the_order_of_growth():
    """Its one source cell is of the slowest state, and its descendants, far from all others, are most of them."""
    adata, rng = planted.states(300, growth=[1, 3, 6], sisters=0), np.random.default_rng(0)
    late = rng.normal(size=(5000, 8)) + 12 * np.eye(8)[5]
    giant = planted.pack(5 * np.eye(8)[:1], ["giant"], late, ["giant"] * 5000, state=0, fate="F1")
    with pytest.warns(UserWarning, match="'kgiant' holds"):
        adata = planted.fit(ad.concat([adata, giant], index_unique="-"))
    c2s.tl.predict(adata, "fate")
    table = c2s.get.evidence(adata)
    assert table["r2"].min() > 0.2 and table["pvalue"].max() < 1e-6
    assert adata.obs[planted.early(adata)].groupby("state")["cell2state_growth"].median().is_monotonic_increasing
