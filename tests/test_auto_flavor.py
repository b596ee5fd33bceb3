import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest.mock import patch

import anndata as ad
import numpy as np
import planted
import pytest
import scanpy as sc
from scipy.spatial.distance import pdist
from scipy.stats import binom, norm, ortho_group
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from threadpoolctl import threadpool_info

import cell2state_sc as c2s
from cell2state_sc._core.embed import tuning


def explained(adata, truth):
    X = adata.obsm["X_cell2state"][planted.early(adata), :3]
    return LinearRegression().fit(X, truth).score(X, truth)


@pytest.mark.parametrize("features", [None, "fourier", "exact"])
def test_finds_the_planted_states(raw, features):
    planted.fit(raw, features=features)
    early = planted.early(raw)
    assert adjusted_rand_score(raw.obs["state"][early], raw.obsm["cell2state_membership"][early].argmax(1)) > 0.95
    assert raw.obsm["X_cell2state"].dtype == np.float32
    assert planted.pvalue(raw) < 1e-6


@pytest.fixture(scope="module")
def rings():
    """Fitted on its two true columns."""
    return planted.fit(c2s.datasets.simulate("rings", n_clones=1200))


@pytest.mark.parametrize("turned", [False, True])
def test_learned_metric_helps_on_and_off_the_axes(rings, turned, monkeypatch):
    """Columns of noise cost the plain metric most of what it explains, and learning wins most of that back."""
    adata = rings.copy()
    X = np.hstack([adata.X, 0.7 * np.random.default_rng(0).normal(size=(adata.n_obs, 18))])
    adata.obsm["X_pca"] = X @ ortho_group.rvs(20, random_state=0) if turned else X
    truth = adata.obsm["true_fate"].dropna()
    learned = explained(planted.fit(adata), truth)
    monkeypatch.setattr(tuning, "stretch", lambda X, *_: np.eye(X.shape[1], dtype="f4"))
    plain, without_noise = explained(planted.fit(adata), truth), explained(rings, truth)
    assert plain < without_noise / 2
    assert learned > (plain + without_noise) / 2


def test_states_that_differ_only_in_growth_separate():
    adata = planted.fit(planted.states(400, 2, fidelity=0, growth=[1, 5], sisters=0))
    early = adata[planted.early(adata)]
    assert early.obsm["cell2state_membership"].shape[1] == 2
    assert abs(roc_auc_score(early.obs["state"], early.obsm["X_cell2state"][:, 0]) - 0.5) > 0.48
    assert early.obs.groupby("state")["cell2state_growth"].mean().tolist() == pytest.approx([1, 5], rel=0.2)


@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_features": 100, "n_basis": 20}])
def test_a_batch_effect_is_no_signal(options):
    one, two = planted.states(150, fidelity=0, seed=1), planted.states(150, fidelity=0, growth=7, seed=2)
    two.obsm["X_pca"] += 3
    adata = ad.concat({"a": one, "b": two}, label="batch", index_unique="-")
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata, replicate_key="batch", **options)
    assert c2s.get.summary(adata).loc["all", "n_clones"] > 150  # the same names, yet different clones
    assert c2s.tl.descendant_inertia(adata, "batch").loc["batch", "ratio"] == pytest.approx(1)

    adata.obs["clone"] = adata.obs["clone"].astype(str) + adata.obs["batch"].astype(str)
    overshoots = pytest.warns(UserWarning, match="overshoots") if options else nullcontext()
    with overshoots, pytest.warns(UserWarning, match="'batch' in obs"):
        assert planted.pvalue(planted.fit(adata, **options)) < 0.01


@pytest.mark.seeds
def test_pvalues_are_calibrated():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pvalues = np.array(
            [planted.pvalue(planted.fit(planted.shuffled(planted.states(50, seed=s), s))) for s in range(40)]
        )
    assert np.sum(pvalues < 0.05) <= binom.ppf(0.98, len(pvalues), 0.05)
    assert 0.35 < pvalues.mean() < 0.7
    assert 0.6 < norm.isf(pvalues).std() < 1.15


def test_no_signal_warns_and_names_no_vertices(no_signal):
    adata = no_signal  # The fixture checks the warning.
    assert np.isfinite(adata.obsm["X_cell2state"]).all()
    assert adata.obsm["cell2state_membership"].shape[1] == 0
    assert list(adata.obs["cell2state_vertex"].cat.categories) == ["center"]
    with pytest.raises(ValueError, match="n_vertices=3"):
        c2s.tl.vertex_markers(adata)
    with pytest.warns(UserWarning, match="may be noise"):
        c2s.tl.vertices(adata, n_vertices=3)
    assert adata.obsm["cell2state_membership"].shape[1] == 3


@pytest.mark.filterwarnings("ignore:.*does not predict")
@pytest.mark.parametrize("has_signal", [True, False])
def test_only_a_clear_signal_lets_later_maps_borrow_their_tuning(has_signal):
    adata = planted.states(60)
    with patch.object(tuning.Tuner, "search", autospec=True, side_effect=tuning.Tuner.search) as search:
        planted.fit(adata if has_signal else planted.shuffled(adata))
    assert search.call_count == (5 if has_signal else 5 * 8)  # five folds, and eight repeats


def test_a_far_outlier_does_not_break_the_fit():
    adata = planted.states(150)
    adata.obsm["X_pca"][0] = 1e6
    assert planted.pvalue(planted.fit(adata)) < 1e-6


def test_rows_have_not_seen_their_own_descendants():
    """In 40 dimensions an in-sample map memorises shuffled descendants."""
    adata = planted.shuffled(planted.states(200, dims=40, fidelity=1, sisters=0))
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata, gamma=8.0, ridge=(1e-3, 0.1))
    ancestors = adata[adata.obs["cell2state_role"] == "ancestor"]
    fate = adata.obs.dropna(subset="fate").groupby("clone")["state"].first()[ancestors.obs["clone"]]
    X, Y = ancestors.obsm["X_cell2state"][:, :2], np.eye(3)[fate]
    assert LinearRegression().fit(X, Y).score(X, Y) < 0.08
    assert adata.obs[planted.early(adata)].groupby("clone")["cell2state_fold"].nunique().max() == 1


def test_a_giant_clone_does_not_own_the_fit():
    adata, rng = planted.states(400), np.random.default_rng(0)
    axes = np.eye(8)
    early, late = rng.normal(size=(500, 8)) + 5 * axes[0], rng.normal(size=(3000, 8)) + 6 * axes[1] + 4
    giant = planted.pack(early, ["giant"] * 500, late, ["giant"] * 3000, state=-1)
    with pytest.warns(UserWarning, match="'kgiant' holds"):
        adata = planted.fit(ad.concat([adata, giant], index_unique="-"))
    assert c2s.get.summary(adata).loc["all", "largest_clone_share"] > 0.99
    others = adata[planted.early(adata) & (adata.obs["state"] >= 0)]
    assert adjusted_rand_score(others.obs["state"], others.obsm["cell2state_membership"].argmax(1)) > 0.9


def test_the_same_rng_gives_the_same_result(raw, fitted):
    assert planted.contents(planted.fit(raw.copy())) == planted.contents(fitted)
    other = planted.fit(raw.copy(), rng=np.random.default_rng(1))
    assert not np.array_equal(other.obsm["X_cell2state"], fitted.obsm["X_cell2state"])
    again = planted.fit(raw, rng=other.uns["cell2state"]["params"]["rng"])
    assert np.array_equal(again.obsm["X_cell2state"], other.obsm["X_cell2state"])


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e7)])
def test_units_of_the_representation_do_not_matter(raw, quickly_fitted, scale, shift):
    raw.obsm["X_pca"] = raw.obsm["X_pca"].astype("f8") * scale + shift
    early = planted.early(raw)
    ours, expected = (pdist(a.obsm["X_cell2state"][early]) for a in (planted.quick_fit(raw), quickly_fitted))
    assert np.abs(ours - expected).max() < 0.01 * expected.max()


def test_fits_in_threads_agree_and_leave_blas_as_it_was(raw, fitted, two_threads):
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for adata in pool.map(planted.fit, [raw.copy(), raw.copy()]):
            np.testing.assert_allclose(adata.obsm["X_cell2state"], fitted.obsm["X_cell2state"], atol=2e-3)
    assert threadpool_info() == before


def test_two_threads_give_the_results_of_one(raw, fitted, request):
    def results(adata):
        c2s.tl.predict(adata, "fate")
        return adata.obsm["X_cell2state"], c2s.get.prediction(adata, "fate"), c2s.tl.descendant_inertia(adata)

    expected = results(fitted)
    request.getfixturevalue("two_threads")
    for ours, theirs in zip(results(planted.fit(raw)), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def test_a_wide_representation_works():
    assert planted.fit(planted.states(300, dims=300)).obsm["cell2state_membership"].shape[1] == 3


def test_unfamiliar_cells_get_no_label(raw):
    raw.obs.loc[raw.obs_names[:5], "clone"] = None
    raw.obsm["X_pca"][:5, 6] += 25
    obs = planted.fit(raw).obs[planted.early(raw)]
    assert obs["cell2state_support"][:5].max() < 0.01
    assert obs["cell2state_vertex"][:5].isna().all()
    assert obs["cell2state_vertex"][5:].notna().mean() > 0.99


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.seeds) for seed in (1, 2))])
def test_a_rare_state_is_familiar(seed):
    adata = planted.states(2000, seed=seed)
    rare = planted.early(adata) & (adata.obs["clone"].str[1:].astype(int) % 150 == 7).to_numpy()
    adata.obsm["X_pca"][rare, 6] += 15
    assert planted.fit(adata).obs["cell2state_vertex"][rare].notna().mean() > 0.9


def test_the_log_follows_verbosity(raw, monkeypatch):
    lines = []
    monkeypatch.setattr(sc.logging, "info", lines.append)
    raw.obs.loc[raw.obs_names[:7], "clone"] = None
    planted.quick_fit(raw)
    assert not lines
    usual, sc.settings.verbosity = sc.settings.verbosity, 2
    try:
        planted.quick_fit(raw)
    finally:
        sc.settings.verbosity = usual
    for part in ("linked", "7 cells without a barcode", "chose", "obsm['X_cell2state']"):
        assert part in "\n".join(lines)
