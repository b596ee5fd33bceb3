import inspect

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc

import cell2state_sc as c2s

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated|densif).*"),
    pytest.mark.usefixtures("one_fold_assignment"),
]


def outsiders(reference):
    """Cells that the fit never saw."""
    return (reference.obs["clone"].isna() & planted.early(reference)).to_numpy()


def as_new(reference, X=None):
    rows = outsiders(reference)
    return ad.AnnData((reference.X if X is None else X)[rows], reference.obs.loc[rows, []], reference.var[[]])


def assert_embedded_alike(new, reference):
    np.testing.assert_allclose(
        new.obsm["X_cell2state"], reference.obsm["X_cell2state"][outsiders(reference)], atol=2e-3
    )


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_a_saved_reference_treats_new_cells_as_its_own(simulated, tmp_path, form):
    simulated.obs["Neu/Mo"] = simulated.obs["cell_type"].cat.rename_categories({"A": "G2/M"})
    for outcome in ("Neu/Mo", "matureA_1"):
        c2s.tl.predict(simulated, outcome)
    del simulated.obs["Neu/Mo"]  # anndata cannot save it, but our results about it must save
    getattr(simulated, f"write_{form}")(tmp_path / f"a.{form}")
    reference = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")
    before, new = planted.contents(reference), as_new(simulated)[:, ::-1].copy()
    c2s.tl.project(new, reference)
    assert_embedded_alike(new, simulated)
    expected = simulated[outsiders(simulated)]
    np.testing.assert_allclose(new.obsm["cell2state_membership"], expected.obsm["cell2state_membership"], atol=2e-3)
    for name in ("cell2state_support", "cell2state_growth"):
        np.testing.assert_allclose(new.obs[name], expected.obs[name], atol=2e-3)
    assert np.mean(new.obs["cell2state_vertex"].astype(str) == expected.obs["cell2state_vertex"].astype(str)) > 0.98
    for outcome in ("Neu/Mo", "matureA_1"):
        pd.testing.assert_frame_equal(
            c2s.get.prediction(new, outcome), c2s.get.prediction(expected, outcome), atol=2e-3
        )
    assert planted.contents(reference) == before
    new.write_h5ad(tmp_path / "new.h5ad")
    assert c2s.get.summary(new).loc["all", "n_cells"] == new.n_obs
    with pytest.raises(ValueError, match="were projected"):
        c2s.tl.descendant_inertia(new)


def pca_options(key, layer=None):
    """As this version of scanpy spells them."""
    if "out" not in inspect.signature(sc.pp.pca).parameters:
        return {"key_added": key, "layer": layer}
    return {"out": f"obsm.{key}", "use": layer and f"layers.{layer}"}


@pytest.mark.parametrize("name", ["mine", "X_pca"])
def test_a_pca_under_its_own_key_is_used(simulated, name):
    simulated.layers["root"] = simulated.X.sqrt()
    sc.pp.pca(simulated, n_comps=15, **pca_options(name, "root"))
    new = as_new(planted.quick_fit(simulated, use_rep=name), simulated.layers["root"])
    c2s.tl.project(new, simulated)
    assert_embedded_alike(new, simulated)
    sc.pp.pca(new, n_comps=15, **pca_options(name))
    with pytest.warns(UserWarning) as caught:
        c2s.tl.project(new, simulated, use_rep=name)
    assert f"loadings of their own. If their {name}" in str(caught[0].message)


def test_the_mean_is_the_references_even_after_subsetting(simulated):
    new = as_new(simulated)
    c2s.tl.project(new, simulated[~planted.early(simulated)].copy())
    assert_embedded_alike(new, simulated)


@pytest.mark.parametrize("options", [{}, {"max_value": 3}, {"zero_center": False}])
def test_variable_genes_and_scaling_follow_the_reference(simulated, options):
    logs = simulated.X.copy()
    simulated.var["highly_variable"] = np.arange(simulated.n_vars) < 300
    sc.pp.scale(simulated, **options)
    sc.pp.pca(simulated, n_comps=20)
    new = as_new(planted.quick_fit(simulated, n_pcs=15), logs)[:, :320].copy()
    c2s.tl.project(new, simulated)
    assert_embedded_alike(new, simulated)


def test_cells_scaled_on_their_own_are_rescaled(simulated):
    new = as_new(simulated)
    for adata in (simulated, new):
        sc.pp.scale(adata)
    sc.pp.pca(simulated, n_comps=20)
    c2s.tl.project(new, planted.quick_fit(simulated))
    assert_embedded_alike(new, simulated)


def test_a_regressed_reference_is_refused(simulated):
    new = as_new(simulated)
    simulated.X = simulated.X.toarray() - simulated.X.mean(0).A1  # as `sc.pp.regress_out` leaves it
    sc.pp.scale(simulated)
    sc.pp.pca(simulated, n_comps=20)
    with pytest.raises(ValueError, match="regress_out"):
        c2s.tl.project(new, planted.quick_fit(simulated))


def test_likely_mistakes_warn(simulated):
    new = as_new(simulated)
    new.X = (new.X.expm1() * 2).log1p()
    with pytest.warns(UserWarning, match="same `target_sum`"):
        c2s.tl.project(new, simulated)
    sc.pp.pca(new, n_comps=20)
    with pytest.warns(UserWarning) as caught:
        c2s.tl.project(new, simulated, use_rep="X_pca")
    assert "loadings of their own" in str(caught[0].message)


def test_missing_genes_are_reported(simulated):
    new = as_new(simulated)[:, :-100].copy()
    with pytest.warns(UserWarning, match="100 of the reference's 500 genes are missing.*other_61"):
        c2s.tl.project(new, simulated)
    expected = simulated.obsm["X_cell2state"][outsiders(simulated)]
    assert np.abs(new.obsm["X_cell2state"] - expected).mean() < 0.1 * np.abs(expected).mean()


def test_unlike_input_is_refused(simulated):
    counts, deeper, renamed = as_new(simulated, simulated.layers["counts"]), as_new(simulated), as_new(simulated)
    deeper.X = (deeper.X.expm1() * 12).log1p()
    renamed.var_names = renamed.var_names.str.upper()
    for new, message in (
        (counts, "holds logs, but the new cells hold raw counts"),
        (deeper, "target_sum"),
        (renamed, "too poor.*PRIMEDA_1"),
    ):
        with pytest.raises(ValueError, match=message):
            c2s.tl.project(new, simulated)
        assert not new.obsm and not new.uns
    simulated.X = simulated.X * 2
    with pytest.raises(ValueError, match="changed after `sc.pp.pca`"):
        c2s.tl.project(as_new(simulated), simulated)


def test_a_given_representation(fitted):
    new = ad.AnnData(obs=fitted.obs[[]], obsm={"far": fitted.obsm["X_pca"] + 50, "narrow": fitted.obsm["X_pca"][:, :3]})
    with pytest.raises(ValueError, match="no PCA loadings.*`use_rep`"):
        c2s.tl.project(new, fitted)
    with pytest.raises(ValueError, match="3 columns.*fitted on 8"):
        c2s.tl.project(new, fitted, use_rep="narrow")
    with pytest.warns(UserWarning, match="100% of the new cells are unlike"):
        c2s.tl.project(new, fitted, use_rep="far")
    assert new.obs["cell2state_vertex"].isna().all()
