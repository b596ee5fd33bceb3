"""Named vertices, and the paragraph of methods."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc
import screens

import cell2state_sc as c2s

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*"),
    pytest.mark.usefixtures("one_fold_assignment"),
]


@pytest.mark.parametrize("name", ["stem-like", "Neu/Mo $1 α"])
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_names_go_everywhere_and_change_nothing_else(simulated, tmp_path, name, form):
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    c2s.tl.vertex_pathways(simulated, {"A": [f"primedA_{i}" for i in range(1, 21)]})
    simulated.uns["cell2state_vertex_colors"][0] = "#123456"
    before = simulated.copy()
    mapping = {"V1": name, "V2": "V1"}
    c2s.tl.rename_vertices(simulated, mapping)
    getattr(simulated, f"write_{form}")(tmp_path / f"a.{form}")
    after = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")

    pd.testing.assert_frame_equal(c2s.get.summary(after), c2s.get.summary(before).rename(mapping))
    for read in (
        c2s.get.markers,
        lambda a: a.uns["cell2state_pathways"],
        lambda a: c2s.tl.vertex_fates(a, "cell_type"),
    ):
        ours, expected = read(after), read(before)
        assert list(ours["group"]) == [mapping.get(old, old) for old in expected["group"]]
        np.testing.assert_array_equal(ours.select_dtypes("number"), expected.select_dtypes("number"))
    assert list(after.uns["cell2state_vertex_colors"]) == list(before.uns["cell2state_vertex_colors"])
    assert len(sc.get.rank_genes_groups_df(after, name, key="cell2state_markers"))

    new = ad.AnnData(obs=after.obs[[]], obsm={"X_pca": after.obsm["X_pca"]})[planted.early(after)].copy()
    c2s.tl.project(new, after, use_rep="X_pca")
    assert new.obs["cell2state_vertex"].cat.categories[0] == name
    c2s.tl.vertex_markers(after, method="wilcoxon")
    assert c2s.get.markers(after)["group"][0] == name
    c2s.tl.vertices(after)
    assert list(c2s.get.summary(after).index) == list(c2s.get.summary(before).index)


def test_vertices_take_the_fate_of_their_clones(fitted):
    fitted.uns["fate_colors"] = ["#000001", "#000002", "#000003"]
    c2s.tl.rename_vertices(fitted, "fate")
    colors = c2s.tl.vertex_fates(fitted, "fate").attrs["colors"]
    assert [colors[f"F{i}"] for i in range(3)] == fitted.uns["fate_colors"]
    labelled = fitted.obs[fitted.obs["cell2state_vertex"].isin(["F0", "F1", "F2"])]
    assert len(labelled) > planted.early(fitted).sum() / 2
    assert np.mean(labelled["cell2state_vertex"].astype(str) == "F" + labelled["state"].astype(str)) > 0.98


def name_of_state_0(adata, own, others):
    """Its vertex's new name, when its cells take the labels `own` in turn, and the other states' cells `others`."""
    is_own = (adata.obs["state"] == 0).to_numpy()
    adata.obs["label"] = np.where(is_own, np.resize(own, adata.n_obs), np.resize(others, adata.n_obs))
    c2s.tl.rename_vertices(adata, "label")
    return adata.obs["cell2state_vertex"][is_own].mode()[0]


def test_a_vertex_takes_its_most_enriched_fate_not_its_most_common(fitted):
    assert name_of_state_0(fitted, ["common"] * 3 + ["special"] * 2, ["common", "other", "other"]) == "special-enriched"


@pytest.mark.filterwarnings("ignore:.*all keep their names")
def test_a_vertex_is_not_named_after_a_fate_that_it_lacks(fitted):
    shared = list("abcdefghijkl")
    assert name_of_state_0(fitted, shared, shared + ["lacked"] * 6) in ("V1", "V2", "V3")


def test_a_vertex_without_a_fate_keeps_its_name(fitted):
    fitted.obs["chance"] = np.random.default_rng(0).choice(["a", "b"], fitted.n_obs)
    with pytest.warns(UserWarning, match="all keep their names"):
        c2s.tl.rename_vertices(fitted, "chance")
    assert list(fitted.obs["cell2state_vertex"].cat.categories) == ["V1", "V2", "V3", "center"]


def test_equal_names_get_a_number(fitted):
    c2s.tl.rename_vertices(fitted, {"V1": "Neu", "V2": "Neu 1", "V3": "Neu"})
    assert list(fitted.obs["cell2state_vertex"].cat.categories) == ["Neu 2", "Neu 1", "Neu 3", "center"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"v1": "a"}, "Did you mean 'V1'"),
        ({"V1": "center"}, "cannot name"),
        ({"V1": " "}, "cannot name"),
        (["a", "b", "c"], "must be a mapping"),
        ("state", "takes categories"),
    ],
)
def test_bad_names_change_nothing(fitted, names, message):
    before = planted.contents(fitted)
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        c2s.tl.rename_vertices(fitted, names)
    assert planted.contents(fitted) == before


def test_methods_are_true_of_the_fit(simulated):
    obs = simulated.obs.dropna(subset="clone")
    n_linked = (obs.groupby("clone", observed=True)["day"].nunique() == 2).sum()
    plain = c2s.get.methods(simulated)
    for fact in (c2s.__version__, f"by {n_linked:,} clones", "20 dimensions of X_pca", "clones supported"):
        assert fact in plain
    assert f"p = {planted.pvalue(simulated):.2g}" in plain
    c2s.tl.vertices(simulated, n_vertices=3)
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    c2s.tl.predict(simulated, "cell_type")
    for fact in (
        "Wilcoxon",
        "We predicted cell_type (among A, B, C and D)",
        "3 meta-states (V1, V2 and V3), a number that we set",
    ):
        assert fact in c2s.get.methods(simulated) and fact not in plain


@pytest.mark.parametrize(("paired", "design"), [(True, "was followed in"), (False, "belonged to one of")])
def test_methods_give_the_counts_design_and_tests_of_a_screen(paired, design):
    adata = screens.fit(screens.screen(800, screens.hazards(1, 0.3), paired=paired))
    cells = pd.crosstab(adata.obs["clone"], adata.obs["day"])
    linked = cells[cells[5] > 0]
    text, evidence = c2s.get.methods(adata), c2s.get.evidence(adata)
    for fact in (
        f"by {len(linked):,} clones with {linked[1].sum():,} early and {linked[5].sum():,} late cells",
        f"; {800 - len(linked):,} more clones had no late cell",
        f"Each clone {design} the arms",
        f"gave R² = {evidence.loc['fit', 'r2']:.2g},",
        f"state alone: R² = {evidence.loc['fit:state', 'r2']:.2g},",
        f"number alone: R² = {evidence.loc['fit:growth', 'r2']:.2g},",
    ):
        assert fact in text


def test_methods_define_survival_and_name_the_regression_once():
    adata = screens.fit(screens.screen(1200, screens.hazards(1, 0.3)))
    c2s.tl.predict(adata, "survival", condition=screens.DRUG)
    assert "whether any late cell" in c2s.get.methods(adata) and "log ratio" not in c2s.get.methods(adata)
    c2s.tl.predict(adata, "survival", condition=screens.DRUG, control="DMSO")
    text = c2s.get.methods(adata)
    assert text.count("We predicted") == 1 and text.count("held-out clones: R²") == 2
    assert "log ratio of their amounts" in text and "A clone's growth" not in text


def test_methods_say_when_there_is_no_signal(raw):
    with pytest.warns(UserWarning, match="does not predict"):
        adata = planted.fit(planted.shuffled(raw), flavor="paper", n_features=100)
    text = c2s.get.methods(adata)
    assert "No meta-states" in text and "Algorithm 1 (100 Fourier features" in text and "had not seen" not in text


def test_methods_name_the_release_that_made_the_fit():
    assert "version 0.1.0 for the fit" in c2s.get.methods(ad.read_h5ad(Path(__file__).with_name("format_1.h5ad")))


def test_the_methods_name_the_tests_behind_the_overview(simulated, fitted):
    with_genes, without = c2s.get.methods(simulated), c2s.get.methods(fitted)
    assert "score tests" in without and "Benjamini and Hochberg (1995)" in without
    assert "each gene" in with_genes and "each gene" not in without
