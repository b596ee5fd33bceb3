"""A tool replaces and removes only what its fit wrote."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest

import cell2state_sc as c2s

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*"),
    pytest.mark.usefixtures("one_fold_assignment"),
]


@pytest.mark.parametrize("format_1", [False, True])
def test_the_users_fields_outlive_every_fit(raw, format_1):
    adata = ad.read_h5ad(Path(__file__).with_name("format_1.h5ad")) if format_1 else raw
    adata.obs["cell2state_cluster"] = pd.Categorical(np.arange(adata.n_obs).astype(str).astype("U1"))
    adata.obsm["X_cell2state_umap"] = np.ones((adata.n_obs, 2))
    adata.uns["cell2state_markers"] = ["Elane"]
    adata.uns["cell2state_cluster_colors"] = ["red"]
    c2s.tl.vertices(planted.quick_fit(planted.quick_fit(adata)))
    assert adata.obs["cell2state_cluster"].notna().all() and (adata.obsm["X_cell2state_umap"] == 1).all()
    assert adata.uns["cell2state_markers"] == ["Elane"] and adata.uns["cell2state_cluster_colors"] == ["red"]
    with pytest.raises(KeyError, match="Run `c2s.tl.vertex_markers"):
        c2s.get.markers(adata)


@pytest.mark.parametrize(
    ("slot", "name", "tool"),
    [
        ("obsm", "X_b", lambda a: planted.fit(a, key_added="b")),
        ("obs", "b_growth", lambda a: planted.fit(a, key_added="b")),
        ("uns", "b", lambda a: planted.fit(a, key_added="b")),
        ("obs", "cell2state_cluster", c2s.tl.clusters),
        ("obsm", "cell2state_predicted_cell_type", lambda a: c2s.tl.predict(a, "cell_type")),
        ("uns", "cell2state_markers", lambda a: c2s.tl.vertex_markers(a, method="wilcoxon")),
    ],
)
def test_to_replace_the_users_field_is_refused(simulated, slot, name, tool):
    getattr(simulated, slot)[name] = np.ones((simulated.n_obs, 1))
    before = planted.contents(simulated)
    with pytest.raises(ValueError, match=rf"adata.{slot}\['{name}'\]"):
        tool(simulated)
    assert planted.contents(simulated) == before


def test_a_fit_spares_one_whose_name_starts_with_its_own(raw):
    other = planted.quick_fit(raw, key_added="cell2state_umap").obsm["X_cell2state_umap"]
    assert planted.quick_fit(planted.quick_fit(raw)).obsm["X_cell2state_umap"] is other


def test_what_the_user_adds_to_a_fit_stays():
    adata = ad.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    adata.obs["cell2state_predicted_cell_type_2"] = adata.obs["cell2state_predicted_cell_type"]
    adata.uns["cell2state"]["note"] = "mine"
    c2s.tl.clusters(adata)
    assert adata.uns["cell2state"]["note"] == "mine"
    adata.obs["cell2state_cluster"] = adata.obs["cell_type"]
    assert {"cell2state_cluster", "cell2state_predicted_cell_type_2"} <= set(planted.quick_fit(adata).obs)
    assert "cell2state_predicted_cell_type" not in adata.obs


@pytest.mark.parametrize("uns_merge", ["first", "same"])
def test_samples_joined_with_their_uns_can_be_fitted(fitted, uns_merge):
    other = planted.quick_fit(planted.states(seed=1))
    assert planted.pvalue(planted.quick_fit(ad.concat([fitted, other], index_unique="-", uns_merge=uns_merge))) < 1e-6


def test_joined_samples_lose_their_old_results(fitted):
    c2s.tl.clusters(fitted)
    c2s.tl.predict(fitted, "fate")
    joined = planted.quick_fit(ad.concat([fitted, fitted], index_unique="-"))
    assert not [name for name in (*joined.obs, *joined.obsm) if "cluster" in name or "predicted" in name]


@pytest.mark.parametrize("change", ["copied", "moved", "merged", "outdated"])
def test_a_fits_groups_are_known_under_any_name(raw, change):
    with pytest.warns(UserWarning, match="does not predict"):
        adata = planted.fit(planted.shuffled(raw), flavor="paper", n_features=200)
    c2s.tl.clusters(adata)
    number = adata.obs["cell2state_cluster"].astype(float)
    adata.obs["mine"] = 10 + (number // 2 if change == "merged" else number)
    if change == "moved":
        del adata.obs["cell2state_cluster"]
    if change == "outdated":
        c2s.tl.clusters(adata, n_clusters=4)
    with pytest.warns(UserWarning, match="'mine' comes from"):
        assert c2s.tl.descendant_inertia(adata, "mine").loc["mine", "pvalue"] >= planted.pvalue(adata)
    c2s.tl.descendant_inertia(adata, "state")  # The user's own groups get no warning.


@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_features": 100, "n_basis": 20}])
def test_a_saved_fit_takes_its_params_back(raw, tmp_path, options):
    planted.quick_fit(raw, **options).write_h5ad(tmp_path / "a.h5ad")
    again = ad.read_h5ad(tmp_path / "a.h5ad")
    c2s.tl.cell2state(again, **again.uns["cell2state"]["params"])
    assert again.uns["cell2state"]["params"]["gamma"] == raw.uns["cell2state"]["params"]["gamma"]
    assert planted.pvalue(again) < 1e-6


def test_getters_read_a_lazy_object(simulated, tmp_path):
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    c2s.tl.predict(simulated, "cell_type")
    simulated.write_zarr(tmp_path / "a.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "a.zarr")
    for get in (c2s.get.markers, c2s.get.summary, c2s.get.clones, lambda a: c2s.get.prediction(a, "cell_type")):
        pd.testing.assert_frame_equal(get(lazy), get(simulated), check_index_type=False, check_names=False)


@pytest.mark.parametrize(("join", "uns_merge"), [("inner", "first"), ("outer", "first"), ("inner", "same")])
def test_joined_fits_are_refused_until_fitted_again(fitted, join, uns_merge):
    other = planted.quick_fit(planted.states(seed=1))
    other.obs["clone"] = "other " + other.obs["clone"].astype(str)
    for part in (fitted, other):
        c2s.tl.clusters(part)
        c2s.tl.predict(part, "fate")
    c2s.tl.predict(other, "state")
    joined = ad.concat([fitted, other], join=join, index_unique="-", uns_merge=uns_merge)
    for cells in (joined, joined[fitted.n_obs :]):
        with pytest.raises(ValueError, match="joined.*again"):
            c2s.get.summary(cells)
    assert planted.pvalue(planted.quick_fit(joined)) < 1e-6
    assert not [
        name for name in (*joined.obs, *joined.obsm) if "cluster" in name or "predicted" in name or "_se_" in name
    ]
    c2s.get.summary(joined)


@pytest.mark.parametrize("name", [None, "format_1.h5ad", "format_2.h5ad"])
def test_parts_of_one_fit_may_be_joined(fitted, name):
    adata = ad.read_h5ad(Path(__file__).with_name(name)) if name else fitted
    joined = ad.concat([adata[1::2], adata[::2][::-1]], uns_merge="first")
    pd.testing.assert_frame_equal(c2s.get.summary(joined), c2s.get.summary(adata), rtol=1e-4)


@pytest.mark.parametrize("change", [np.log, lambda growth: growth.round(1).clip(upper=2)])
def test_a_rescaled_growth_column_is_no_sign_of_joining(change):
    adata = planted.quick_fit(planted.states(growth=[1, 3, 6]))
    adata.obs["cell2state_growth"] = change(adata.obs["cell2state_growth"])
    assert c2s.get.summary(adata).loc["all", "n_cells"] == planted.early(adata).sum()
