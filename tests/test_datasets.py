import numpy as np
import pandas as pd
import planted
import pooch
import pytest
import scanpy as sc

import cell2state_sc as c2s


@pytest.mark.parametrize("kind", ["branching", "rings"])
def test_simulations_follow_their_truth(kind):
    adata = c2s.datasets.simulate(kind, n_clones=2000, rng=1)
    early = planted.early(adata)
    cells = adata.obs.join(adata.obsm["true_fate"])
    pairs = cells[early].dropna(subset="clone").merge(adata.obs.loc[~early, ["clone", "cell_type"]], on="clone")
    observed = pd.crosstab(pairs["true_state"], pairs["cell_type_y"], normalize="index")[list("ABCD")]
    np.testing.assert_allclose(observed, pairs.groupby("true_state", observed=True)[list("ABCD")].mean(), atol=0.04)
    assert adata.obs["clone"].isna().mean() == pytest.approx(0.25 * (kind == "branching"), abs=0.02)
    assert (c2s.datasets.simulate(kind, n_clones=2000, rng=1).X != adata.X).sum() == 0


def test_the_fit_recovers_simulated_growth(simulated):
    assert simulated.obs[["true_growth", "cell2state_growth"]].corr().iloc[0, 1] > 0.75


def test_a_web_page_in_place_of_the_data_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("CELL2STATE_DATA", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", lambda *_, fname, path, **__: (path / fname).write_text("<html>"))
    with pytest.raises(OSError, match="did not answer with an h5ad"):
        c2s.datasets.biddy("full")
    assert not list(tmp_path.iterdir())
    (tmp_path / "Biddy_scvi_test.h5ad").write_text("cut short")
    with pytest.raises(OSError, match="Delete it"):
        c2s.datasets.biddy()


@pytest.mark.parametrize(
    ("load", "subset", "full"),
    [
        (c2s.datasets.larry, "test_adata_preprocessed.h5ad", "LARRY_adata_preprocessed.h5ad"),
        (c2s.datasets.biddy, "Biddy_scvi_test.h5ad", "Biddy_full.h5ad"),
    ],
)
def test_full_files_are_parsed_as_their_subsets(data_folder, tmp_path, monkeypatch, load, subset, full):
    expected = load("subset").obs
    (tmp_path / full).symlink_to(data_folder.resolve() / subset)
    monkeypatch.setenv("CELL2STATE_DATA", str(tmp_path))
    pd.testing.assert_frame_equal(load("full").obs, expected)
    assert {"clone", "day", "cell_type"} <= set(expected)


def test_gene_sets(data_folder):
    assert len(c2s.datasets.gene_sets("hallmark")) == 50
    assert "Mki67" in c2s.datasets.gene_sets("cell_cycle_mouse")["G2M"]
    assert "PCNA" in c2s.datasets.gene_sets("cell_cycle_human")["S"]


def test_larry_subset_has_a_neutrophil_vertex(data_folder):
    """Elane, Mpo and S100a8 all mark one vertex. Of the default three, neutrophils share one with monocytes."""
    adata = planted.fit(c2s.datasets.larry())
    c2s.tl.vertices(adata, n_vertices=5)
    c2s.tl.vertex_markers(adata, method="wilcoxon")
    markers = c2s.get.markers(adata, pval_cutoff=0.01).groupby("group", observed=True)["names"]
    assert any({"Elane", "Mpo", "S100a8"} <= set(genes) for _, genes in markers)


def test_larry_day_2_predicts_fate(data_folder):
    adata = planted.fit(c2s.datasets.larry("spring"), source=2, target=[4, 6], use_rep="X_spring")
    assert (adata.n_obs, adata.obs["clone"].nunique()) == (130_887, 5864)
    ratio = c2s.tl.descendant_inertia(adata)["ratio"]
    assert ratio["cell2state"] < ratio["expression"]


def test_biddy_has_signal_within_replicates(data_folder):
    adata = c2s.datasets.biddy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata)
    planted.fit(adata, target=[21, 28], replicate_key="replicate")
    assert c2s.get.summary(adata).loc["all", "n_clones"] == 53
    assert planted.pvalue(adata) < 0.01
