import anndata as ad
import dask
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import scipy.sparse as sp
from dask.distributed import Client, LocalCluster

import cell2state_sc as c2s
from cell2state_sc._core.compute import blocks
from cell2state_sc._core.predict import fit

pytestmark = pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*")


@pytest.fixture
def small_blocks(monkeypatch):
    """Many blocks, tasks and batches for few cells."""
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 6)


def lazy(adata, chunks):
    adata = adata.copy()
    adata.obsm["X_pca"] = da.from_array(adata.obsm["X_pca"], chunks)
    return adata


def assert_alike(ours, expected):
    np.testing.assert_allclose(ours.obsm["X_cell2state"], expected.obsm["X_cell2state"], atol=1e-5)
    assert planted.pvalue(ours) == pytest.approx(planted.pvalue(expected), rel=1e-3)


@pytest.mark.parametrize("chunks", [(37, 3), (501, -1), -1], ids=str)
@pytest.mark.parametrize("options", [{"replicate_key": "batch"}, {"flavor": "paper", "n_features": 50, "n_basis": 10}])
def test_results_do_not_depend_on_chunks(raw, small_blocks, two_threads, chunks, options):
    raw.obs["batch"] = raw.obs["clone"].str[-1].astype(int) % 2
    raw = raw[np.random.default_rng(0).permutation(raw.n_obs)].copy()
    assert_alike(planted.quick_fit(lazy(raw, chunks), **options), planted.quick_fit(raw, **options))


def test_block_size_changes_rounding_at_most(raw, fitted, small_blocks):
    np.testing.assert_allclose(
        planted.fit(raw).obsm["X_cell2state"][:, :2], fitted.obsm["X_cell2state"][:, :2], atol=2e-3
    )


@pytest.mark.seeds
def test_a_cluster_gives_the_same_and_sends_back_little(monkeypatch):
    adata, received = planted.states(12_000, dims=100, growth=6), []
    # Port 0 is any free one: even without a dashboard Dask takes 8787, which another cluster may hold.
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:

        def counting(*arguments, **options):
            results = client.get(*arguments, **options)
            received.append(dask.sizeof.sizeof(results))
            return results

        with dask.config.set(scheduler=counting):
            ours = planted.fit(lazy(adata, (20_000, -1)))
        assert_alike(planted.fit(lazy(adata, (20_000, -1))), ours)
    assert_alike(ours, planted.fit(adata))
    assert max(received) < adata.obsm["X_pca"].nbytes / 4


def test_every_step_works_on_a_lazily_read_file(simulated, tmp_path):
    simulated.raw = simulated
    simulated.write_zarr(tmp_path / "a.zarr")
    opened = ad.experimental.read_lazy(tmp_path / "a.zarr")
    pd.testing.assert_frame_equal(c2s.get.summary(opened), c2s.get.summary(simulated))
    c2s.pl.polytope(opened, color=["cell2state_vertex", "primedA_1"], show=False)
    for adata in (opened, simulated):
        planted.fit(adata, n_comps=5)
        c2s.tl.vertex_markers(adata, method="wilcoxon")
        c2s.tl.predict(adata, "matureA_1")
    assert isinstance(opened.obsm["X_pca"], da.Array)
    for read in (c2s.get.markers, c2s.tl.descendant_inertia, lambda a: c2s.get.prediction(a, "matureA_1")):
        np.testing.assert_allclose(*(read(a).select_dtypes("number") for a in (opened, simulated)), rtol=1e-4)
    opened.write_zarr(tmp_path / "b.zarr")
    saved = ad.read_zarr(tmp_path / "b.zarr")
    assert saved.obsm["X_cell2state"].shape[1] == 5 and (saved.raw.X != simulated.raw.X).nnz == 0
    assert list(saved.raw.var_names) == list(simulated.var_names) and isinstance(opened.raw.X, da.Array)
    new = ad.experimental.read_lazy(tmp_path / "a.zarr")[planted.early(simulated)]
    with pytest.warns(UserWarning, match="replaces the fit"):
        c2s.tl.project(new, opened)
    assert new.obsm["X_cell2state"].shape == (planted.early(simulated).sum(), 5)


@pytest.mark.parametrize("outcome", ["fate", "score"])
def test_predictions_do_not_depend_on_chunks(fitted, small_blocks, two_threads, outcome):
    fitted.obs["score"] = fitted.obsm["X_pca"][:, 0]
    chunked = lazy(fitted, (37, 3))
    for adata in (chunked, fitted):
        c2s.tl.predict(adata, outcome)
    new = ad.AnnData(obs=fitted.obs[[]][:50], obsm={"X_pca": chunked.obsm["X_pca"][:50]})
    c2s.tl.project(new, chunked, use_rep="X_pca")
    for ours, expected in ((chunked, fitted), (new, planted.projected(fitted, fitted.obsm["X_pca"][:50]))):
        for statistic in ("mean", "se"):
            np.testing.assert_allclose(*(c2s.get.prediction(a, outcome, statistic=statistic) for a in (ours, expected)))
    pd.testing.assert_frame_equal(c2s.get.evidence(chunked), c2s.get.evidence(fitted))


def test_markers_never_densify_the_counts(simulated, monkeypatch):
    shapes = []
    for kind in (sp.csr_array, sp.csc_array, sp.csr_matrix):
        monkeypatch.setattr(
            kind, "toarray", lambda self, *a, real=kind.toarray, **k: shapes.append(self.shape) or real(self, *a, **k)
        )
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    assert shapes and max(rows * columns for rows, columns in shapes) < simulated.n_obs * simulated.n_vars / 4


def test_an_interrupted_fit_changes_nothing(fitted, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    adata = lazy(fitted, 100)
    before = planted.contents(adata)
    monkeypatch.setattr(fit, "cross_fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        planted.fit(adata, n_comps=3)
    assert planted.contents(adata) == before


def test_non_finite_values_are_named(raw):
    raw.obsm["X_pca"][5, 0] = np.inf
    with pytest.raises(ValueError, match="non-finite"):
        planted.fit(lazy(raw, 100))
