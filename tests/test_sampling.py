"""Large experiments are fitted on a sample of their clones."""

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import cell2state_sc as c2s
from cell2state_sc._core.design.sampling import CELLS_PER_CLONE, draw_cells, draw_clones
from cell2state_sc._core.learn import auto
from cell2state_sc._core.model import predictor


@given(st.integers(0, 10_000), st.sampled_from([0, 0.02, 0.5, 0.98, 1]), st.integers(500, 9000))
def test_drawn_clones_fill_the_budget_and_keep_the_share_of_precious_ones(seed, share, budget):
    rng = np.random.default_rng(seed)
    n_early, precious = rng.choice([1, 2, 500], 2000, p=[0.6, 0.35, 0.05]), rng.random(2000) < share
    factor, size = draw_clones(n_early, precious, budget, rng), n_early.clip(max=CELLS_PER_CLONE)
    assert min(budget, size.sum()) - CELLS_PER_CLONE < size[factor > 0].sum() <= budget
    assert factor @ precious / factor.sum() == pytest.approx(precious.mean())
    if size[precious].sum() <= 0.75 * budget:
        assert factor[precious].all()
    if size.sum() <= budget:
        assert (factor == 1).all()


def test_the_draw_favours_neither_the_first_clones_nor_the_small():
    n_early, rng = np.repeat([1, 8], 500), np.random.default_rng(0)
    drawn = np.mean([draw_clones(n_early, np.ones(1000, bool), 900, rng) for _ in range(50)], axis=0)
    assert drawn.reshape(4, -1).mean(1) == pytest.approx(0.2, abs=0.02)


def test_only_large_clones_lose_cells():
    rng, sizes = np.random.default_rng(0), np.array([1, CELLS_PER_CLONE, 500, 3])
    clone = rng.permutation(np.repeat(np.arange(4), sizes))
    cells = draw_cells(clone, rng)
    assert np.all(np.diff(cells) > 0)
    np.testing.assert_array_equal(np.bincount(clone[cells]), sizes.clip(max=CELLS_PER_CLONE))


@pytest.mark.parametrize("n_cells", [500, 1500], ids=["one repeat", "two repeats"])
def test_a_fit_on_a_sample_describes_all_clones(monkeypatch, n_cells):
    """Most clones die, so the sample prefers the others. Growth must not show that."""
    for module in (auto, predictor):
        monkeypatch.setattr(module, "TRAINING_CELLS", n_cells)
    adata = planted.fit(planted.states(6000, growth=[0.1, 0.2, 0.6], sisters=0))
    c2s.tl.predict(adata, "fate")
    early = adata[planted.early(adata)]
    state = early.obs["state"]
    assert c2s.get.evidence(adata).loc["fit", "n_clones"] == n_cells
    assert (early.obs["cell2state_fold"] >= 0).all()
    assert adjusted_rand_score(state, early.obsm["cell2state_membership"].argmax(1)) > 0.95
    assert early.obs.groupby("state")["cell2state_growth"].mean().tolist() == pytest.approx([0.1, 0.2, 0.6], rel=0.3)
    shares = c2s.get.prediction(adata, "fate").groupby(state).mean()
    np.testing.assert_allclose(shares, 0.9 * np.eye(3) + 0.1 / 3, atol=0.08)
