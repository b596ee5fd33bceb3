import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import cell2state_sc as c2s
from cell2state_sc._core.assess import differential
from cell2state_sc._core.assess.samples import CellPools, for_ranking, pools, pseudobulks, units

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def with_counts(adata, *, n_genes=80, clone_sd=0.5, seed=0):
    """Genes 0-4, 5-9 and 10-14 are threefold higher in states 0, 1 and 2. State 0 is also sequenced twice as deep."""
    rng, state = np.random.default_rng(seed), adata.obs["state"].to_numpy()
    clone = pd.factorize(adata.obs["clone"])[0]
    mean = 3 * np.exp(clone_sd * rng.normal(size=(clone.max() + 1, n_genes)))[clone] * (1 + (state == 0))[:, None]
    mean[:, :15] *= 1 + 2 * np.repeat(np.eye(3), 5, axis=1)[state]
    counts = sp.csr_matrix(rng.poisson(mean).astype("f4"))
    return ad.AnnData(
        counts,
        obs=adata.obs,
        obsm=dict(adata.obsm),
        uns=adata.uns,
        var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]),
    )


@pytest.mark.parametrize("method", [None, "wilcoxon"])
def test_planted_markers_are_found_and_depth_is_none(method):
    adata = with_counts(planted.fit(planted.states(500)))
    c2s.tl.vertex_markers(adata, method=method)
    assert adata.uns["cell2state_markers"]["params"]["method"] == (method or "deseq2")
    state = adata.obs.groupby("cell2state_vertex", observed=True)["state"].median()
    for vertex, found in c2s.get.markers(adata, pval_cutoff=0.01).groupby("group", observed=True):
        assert set(found["names"][:5]) == {f"g{5 * int(state[vertex]) + i}" for i in range(5)}
        assert len(found.query("logfoldchanges > 0.8")) == 5 and len(found) <= 8


def test_scanpy_reads_the_result(simulated):
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    ours, theirs = c2s.get.markers(simulated), sc.get.rank_genes_groups_df(simulated, None, key="cell2state_markers")
    pd.testing.assert_frame_equal(ours, theirs[ours.columns], check_dtype=False, check_categorical=False)
    assert sc.pl.rank_genes_groups_dotplot(simulated, key="cell2state_markers", n_genes=2, show=False)
    labelled = simulated[simulated.obs["cell2state_vertex"].notna()].copy()
    for plot in (sc.pl.rank_genes_groups_heatmap, sc.pl.rank_genes_groups_tracksplot):
        assert plot(labelled, key="cell2state_markers", n_genes=2, dendrogram=False, show=False)
    states = simulated.obs.groupby("cell2state_vertex", observed=True)["true_state"].agg(lambda s: s.mode()[0])
    top = c2s.get.markers(simulated, n_genes=10)
    assert list(simulated.var["marker_of"][top["names"]]) == list(states[top["group"]])


@given(st.integers(0, 10_000), st.integers(2, 300))
def test_each_clone_is_in_one_sample(seed, n_cells):
    rng = np.random.default_rng(seed)
    group, clone = rng.integers(4, size=n_cells), rng.integers(-1, 25, size=n_cells)
    found = units(group, clone, clone % 2)
    bulks = pseudobulks(pools(found), 1)
    is_assigned = bulks.of_cell >= 0
    assert (bulks.group[bulks.of_cell[is_assigned]] == (pools(found).group[is_assigned] == 1)).all()
    for samples in (pools(found), for_ranking(found)):
        used = samples.of_cell >= 0
        assert (samples.group[samples.of_cell[used]] == group[used]).all() and samples.sizes().all()
        for one in set(clone) - {-1}:
            assert len(set(samples.of_cell[used & (clone == one)])) == 1


def test_wilcoxon_agrees_with_scipy():
    adata = with_counts(planted.fit(planted.states(sisters=0)))
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    c2s.tl.vertex_markers(adata)
    assert adata.uns["cell2state_markers"]["params"]["method"] == "wilcoxon"
    ours = c2s.get.markers(adata).query("group == 'V2'")
    X, vertex = adata[:, ours["names"]].X.toarray(), adata.obs["cell2state_vertex"]
    theirs = mannwhitneyu(X[vertex == "V2"], X[vertex.notna() & (vertex != "V2")], use_continuity=False)
    np.testing.assert_allclose(ours["pvals"], theirs.pvalue, rtol=0.02)
    np.testing.assert_allclose(ours["pct_nz_group"], (X[vertex == "V2"] > 0).mean(0))


@pytest.mark.parametrize("method", ["deseq2", "wilcoxon"])
def test_a_replicates_genes_are_no_markers(method):
    adata = planted.states(400)
    clone = adata.obs["clone"].str[1:].astype(int)
    adata.obs["batch"] = np.where(adata.obs["state"] == 0, clone % 5 > 0, clone % 5 == 0)
    adata = with_counts(planted.fit(adata, replicate_key="batch"), n_genes=60)
    adata.X = adata.X.toarray()
    adata.X[adata.obs["batch"], 20:23] *= 4
    c2s.tl.vertex_markers(adata, method=method)
    table = c2s.get.markers(adata).query("names in ['g20', 'g21', 'g22']")
    assert table["pvals_adj"].min() > 0.01 and table["logfoldchanges"].abs().max() < 0.6


def test_many_replicates_in_batches_agree_with_one_model(monkeypatch):
    rng, replicate, group = np.random.default_rng(0), np.repeat(np.arange(12), 8), np.tile([0, 1], 48)
    mean = 40 * rng.lognormal(0, 0.5, (12, 30))[replicate] * rng.gamma(10, 0.1, (96, 30))
    mean[group == 1, :3] *= 2
    mean[replicate < 4, 2] = mean[:, -1] = 0  # absent from one batch, and from all
    arguments = sp.csr_array(rng.poisson(mean)), CellPools(np.arange(96), group, replicate), 1
    whole = differential.deseq2(*arguments)
    monkeypatch.setattr(differential, "REPLICATES_PER_MODEL", 4)
    z, change, pvalue = differential.deseq2(*arguments)
    assert not np.array_equal(z, whole[0])
    np.testing.assert_allclose(change, whole[1], atol=0.1)
    np.testing.assert_allclose(z, whole[0], atol=1)  # one standard error
    assert list(np.flatnonzero(pvalue < 1e-3)) == [0, 1, 2] and pvalue[-1] == 1


def test_one_large_clone_makes_no_markers():
    adata = planted.states(400)
    big = planted.early(adata) & (adata.obs["state"] == 0) & (np.arange(adata.n_obs) % 2 == 0)
    adata.obs["clone"] = adata.obs["clone"].where(~big, adata.obs["clone"][big].iloc[0])
    adata = with_counts(planted.fit(adata))
    adata.X = adata.X.toarray()
    adata.X[big, 20:25] *= 30
    c2s.tl.vertex_markers(adata)
    assert not {f"g{i}" for i in range(20, 25)} & set(c2s.get.markers(adata, pval_cutoff=0.05)["names"])


def test_filters(simulated):
    c2s.tl.vertex_markers(simulated, method="wilcoxon", min_pct=0.7, min_logfc=0.9)
    found = c2s.get.markers(simulated, pval_cutoff=0.05)
    assert found["pct_nz_group"].min() >= 0.7 and found["logfoldchanges"].min() >= 0.9
    c2s.tl.vertex_markers(simulated, method="wilcoxon", min_pct=0, min_logfc=0)
    assert len(c2s.get.markers(simulated, pval_cutoff=0.05)) > len(found) > 0


def test_a_one_cell_vertex_is_left_out(fitted):
    adata = with_counts(fitted, n_genes=20)
    in_v3 = (adata.obs["cell2state_vertex"] == "V3").to_numpy()
    adata = adata[~in_v3 | (in_v3.cumsum() == 1)].copy()
    c2s.tl.vertex_markers(adata)
    assert set(c2s.get.markers(adata)["group"]) == {"V1", "V2"}


def test_unfit_expression_is_refused(simulated, fitted):
    with pytest.raises(KeyError, match="Did you mean 'counts'"):
        c2s.tl.vertex_markers(simulated, layer="count")
    del simulated.layers["counts"]
    with pytest.raises(ValueError, match="holds logs, not integer counts"):
        c2s.tl.vertex_markers(simulated, method="deseq2")
    with pytest.raises(ValueError, match="no gene expression"):
        c2s.tl.vertex_markers(fitted)
    with pytest.raises(KeyError, match="Run `c2s.tl.vertex_markers`"):
        c2s.get.markers(simulated)


def test_scaled_expression_falls_back_to_raw(simulated):
    del simulated.layers["counts"]
    expected = c2s.get.markers(c2s.tl.vertex_markers(simulated, method="wilcoxon", copy=True))
    simulated.raw, simulated.X = simulated.copy(), simulated.X.toarray() - 1
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    pd.testing.assert_frame_equal(c2s.get.markers(simulated), expected)
