"""Large experiments are fitted on a sample of their clones."""

import numpy as np
import planted
import pytest
import screens
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import cell2state_sc as c2s
from cell2state_sc._core.design.sampling import CELLS_PER_CLONE, cells_per_clone, draw_cells, draw_clones
from cell2state_sc._core.embed import auto
from cell2state_sc._core.predict import predictor
from cell2state_sc.tl import _fate_markers


@given(st.integers(0, 10_000), st.sampled_from([0, 0.02, 0.5, 0.98, 1]), st.integers(500, 9000))
def test_drawn_clones_fill_the_budget_and_keep_the_share_of_informative_ones(seed, share, budget):
    rng = np.random.default_rng(seed)
    size, is_informative = rng.choice([1, 2, CELLS_PER_CLONE], 2000, p=[0.6, 0.35, 0.05]), rng.random(2000) < share
    factor = draw_clones(size, is_informative, budget, rng)
    assert min(budget, size.sum()) - CELLS_PER_CLONE < size[factor > 0].sum() <= budget
    assert factor @ is_informative / factor.sum() == pytest.approx(is_informative.mean())
    if size[is_informative].sum() <= 0.75 * budget:
        assert factor[is_informative].all()
    if size.sum() <= budget:
        assert (factor == 1).all()


def test_the_draw_favours_neither_the_first_clones_nor_the_small():
    n_early, rng = np.repeat([1, 8], 500), np.random.default_rng(0)
    drawn = np.mean([draw_clones(n_early, np.ones(1000, bool), 900, rng) for _ in range(50)], axis=0)
    assert drawn.reshape(4, -1).mean(1) == pytest.approx(0.2, abs=0.02)


def test_only_large_clones_lose_cells():
    rng, sizes = np.random.default_rng(0), np.array([1, CELLS_PER_CLONE, 500, 3])
    clone = rng.permutation(np.repeat(np.arange(4), sizes))
    cells = draw_cells(clone, CELLS_PER_CLONE, rng)
    assert np.all(np.diff(cells) > 0)
    np.testing.assert_array_equal(np.bincount(clone[cells]), sizes.clip(max=CELLS_PER_CLONE))


@pytest.mark.parametrize(
    ("n_informative", "budget", "limit"),
    [(500, 50_000, CELLS_PER_CLONE), (500, 10_000, 20), (500, 10, 2), (50, 1500, 10)],
)
def test_clones_lose_cells_until_enough_of_them_fit(n_informative, budget, limit):
    assert cells_per_clone(np.full(500, 40), np.arange(500) < n_informative, budget, fewest=2) == limit


def test_no_tool_leaves_out_one_of_500_large_clones():
    adata = screens.screen(500, {"DMSO": np.array([12, 24, 12])}, sisters=40)
    adata.obs["fate"] = adata.obs["fate"].where(adata.obs["state"] != 0, "stuck").where(~planted.early(adata))
    planted.fit(adata)
    c2s.tl.predict(adata, "fate")
    assert (c2s.get.evidence(adata)["n_clones"] == 500).all()
    table = c2s.tl.fate_markers(adata, "fate")
    assert (table["n_clones"] == 500).all()
    assert table.query("group == 'stuck'")["names"][: screens.N_MARKERS].str.startswith("resist").all()


@pytest.mark.parametrize("control", [None, "DMSO"])
def test_thinned_clones_keep_the_null_of_genes(monkeypatch, control):
    """Large clones survive more often. They lose most cells, and must then not count as if they had them."""
    monkeypatch.setattr(_fate_markers, "GENE_CELLS", 2000)
    adata = screens.fit(screens.screen(1000, screens.hazards(0.05, 0.02), sisters=2.5, by_size=True))
    table = c2s.tl.fate_markers(adata, "survival", condition=screens.DRUG, control=control)
    assert (table["n_clones"] == 1000).all()
    assert 0.6 < screens.genes_of(table, "other")["scores"].std() < 1.1  # The weaker of two readings counts.
    assert screens.genes_of(table, "resist")["scores"].min() > 3


@pytest.mark.parametrize("n_cells", [500, 1500], ids=["one repeat", "two repeats"])
def test_a_fit_on_a_sample_describes_all_clones(monkeypatch, n_cells):
    """Most clones die, so the sample prefers the others. Growth must not show that."""
    monkeypatch.setattr(auto, "MAP_CELLS", n_cells)
    monkeypatch.setattr(predictor, "STACK_CELLS", n_cells)
    adata = planted.fit(planted.states(6000, growth=[0.1, 0.2, 0.6], sisters=0))
    c2s.tl.predict(adata, "fate")
    early = adata[planted.early(adata)]
    state = early.obs["state"]
    assert c2s.get.evidence(adata).loc["fit", "n_clones"] == n_cells
    assert (early.obs["cell2state_fold"] >= 0).all()
    assert adjusted_rand_score(state, early.obsm["cell2state_membership"].argmax(1)) > 0.95
    assert early.obs.groupby("state")["cell2state_growth"].mean().tolist() == pytest.approx(
        [0.1, 0.2, 0.6], rel=0.3, abs=0.05
    )
    shares = c2s.get.prediction(adata, "fate").groupby(state).mean()
    np.testing.assert_allclose(shares, 0.9 * np.eye(3) + 0.1 / 3, atol=0.08)
