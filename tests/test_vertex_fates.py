from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from scipy.stats import false_discovery_control, norm

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def test_each_vertex_leads_to_its_fate(fitted):
    before = planted.contents(fitted)
    table = c2s.tl.vertex_fates(fitted, "fate")
    best = table.query("group != 'center' and mean > 0.5")
    assert sorted(best["outcome"]) == ["F0", "F1", "F2"]
    assert best["mean"].between(0.85, 1).all() and (best["pvalue_adj"] < 1e-4).all()
    tested = table.dropna(subset="pvalue")
    np.testing.assert_allclose(tested["pvalue_adj"], false_discovery_control(tested["pvalue"]))
    assert planted.contents(fitted) == before


def test_a_clone_in_several_groups_is_one_unit(fitted):
    fitted.obs["side"] = np.where(np.arange(fitted.n_obs) % 3, "left", "right")
    early, late = fitted.obs.query("day == 1"), fitted.obs.query("day == 5")
    fates = pd.crosstab(late["clone"], late["fate"], normalize="index")
    parts = pd.crosstab(early["clone"], early["side"], normalize="index").loc[fates.index]
    table = c2s.tl.vertex_fates(fitted, "fate", groupby="side")
    np.testing.assert_allclose(table["mean"], ((parts / parts.sum()).T @ fates).to_numpy().ravel(), rtol=1e-5)
    assert table["n_clones"].tolist() == (parts > 0).sum().repeat(3).tolist()


@pytest.mark.filterwarnings("ignore:.*dropped the clones")
@pytest.mark.parametrize("outcome", ["fate", "growth", "survival", "state"])
def test_tiny_groups_get_a_reason_and_no_interval(fitted, outcome):
    sizes = fitted.obs.query("day == 5")["clone"].value_counts()
    vanished = set(fitted.obs["clone"]) - set(sizes.index[sizes > 0])
    groups = {sizes.index[0]: "one", sizes.index[1]: "two", sizes.index[2]: "two", min(vanished): "vanished"}
    fitted.obs["group"] = [groups.get(clone, "rest") for clone in fitted.obs["clone"]]
    table = c2s.tl.vertex_fates(fitted, outcome, groupby="group").query("group != 'rest'")
    assert table[["low", "high", "pvalue", "pvalue_adj"]].isna().all(axis=None)
    assert set(table.query("group == 'two'")["note"]) == {"only 2 clones in this group"}


def test_a_group_that_goes_with_the_replicate_is_no_finding():
    adata = planted.states(300, 2)
    clone = adata.obs["clone"].str[1:].astype(int)
    adata.obs["batch"] = clone % 2
    adata.obs["group"] = np.where(clone % 5, clone % 2, 1 - clone % 2)
    adata.obs["score"] = 3 * (clone % 2) + np.random.default_rng(0).normal(size=300)[clone]
    adata.obs["own"] = adata.obs["fate"].where((clone % 2 == 0) | (clone % 3 > 0), "only in batch 1")
    planted.fit(adata, replicate_key="batch")
    table = c2s.tl.vertex_fates(adata, "score", groupby="group")
    assert table["high"][0] < table["low"][1] and table["pvalue"].min() > 0.05
    assert c2s.tl.vertex_fates(adata, "own", groupby="group")["pvalue_adj"].min() > 0.05
    assert c2s.tl.vertex_fates(adata, "score", groupby="batch")["note"].str.startswith("nothing to compare").all()


def test_random_groups_keep_the_level(fitted):
    rng, pvalues = np.random.default_rng(1), []
    clone = fitted.obs["clone"].str[1:].astype(int)
    for _ in range(30):
        fitted.obs["group"] = rng.integers(10, size=200)[clone]
        pvalues += c2s.tl.vertex_fates(fitted, "fate", groupby="group")["pvalue"].dropna().tolist()
    assert 0.015 < np.mean(np.array(pvalues) < 0.05) < 0.07


@pytest.mark.filterwarnings("ignore:With .* clones", "ignore:.*(overshoots|may be noise)")
@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_features": 300, "n_basis": 100}], ids=["auto", "paper"])
def test_groups_from_a_fit_do_not_confirm_themselves(options):
    adata = planted.fit(planted.shuffled(planted.states(120, dims=30, gap=0, growth=8, fidelity=1)), **options)
    c2s.tl.vertices(adata, n_vertices=3)
    table = c2s.tl.vertex_fates(adata, "fate")
    assert table[["effect_low", "effect_high", "pvalue"]].isna().all(axis=None) and planted.pvalue(adata) > 0.05
    assert table["note"].str.contains("held-out").any()
    assert table["mean"].max() < 0.65

    adata.obs["mine"] = adata.obs["cell2state_vertex"].cat.rename_categories(str.lower)
    copied = c2s.tl.vertex_fates(adata, "fate", groupby="mine")
    if options:
        assert copied["pvalue"].isna().all() and copied["note"].str.contains("paper").all()
    else:
        assert list(copied["note"]) == list(table["note"])


def test_vertices_are_tested_with_twice_the_variance_of_a_permutation():
    """The clones placed each other. All weigh the same here, so a plain permutation gives z = r √(n - 1)."""
    rng, state = np.random.default_rng(0), np.arange(300) % 3
    adata = planted.from_shares(rng.normal(size=(300, 6)) + 6 * np.eye(6)[state], np.eye(3)[state], rng)
    score = rng.normal(size=300) + 0.4 * state
    adata.obs["score"] = np.r_[score, score.repeat(3)]
    table = c2s.tl.vertex_fates(planted.fit(adata), "score").query("group != 'center'")
    vertex = adata.obs["cell2state_vertex"][:300]
    z = np.abs([np.corrcoef(vertex == name, score)[0, 1] for name in table["group"]]) * np.sqrt(299)
    assert z.max() > 3
    np.testing.assert_allclose(norm.isf(table["pvalue"] / 2), z / np.sqrt(2), atol=0.1)


def test_a_fit_in_format_1_can_be_tested():
    stored = ad.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    assert c2s.tl.fate_markers(stored, "cell_type")["names"][0].startswith("primedA")
    assert c2s.tl.vertex_fates(stored, "cell_type")["pvalue_adj"].min() < 0.05
    assert c2s.get.clones(stored, "survival")["survival"].dropna().isin([0, 1]).all()
