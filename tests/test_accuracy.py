"""Predictions against the truth and against plain baselines, and their standard errors against repeats."""

import numpy as np
import planted
import pytest
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

import cell2state_sc as c2s

pytestmark = pytest.mark.filterwarnings("ignore:(With .* clones, e|E)arly state", "ignore:The fit points the right way")


def errors_on_new_cells(law, n_clones, dims, seed):
    """The mean squared error in the true shares: ours, that of tuned ridge and that of extra trees."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(n_clones, dims)), rng.normal(size=(1000, dims))
    adata = planted.fit(planted.from_shares(X, law(X), rng))
    c2s.tl.predict(adata, "fate")
    Y = c2s.get.clones(adata, "fate").filter(regex="^F").loc[[f"k{i}" for i in range(n_clones)]]
    baselines = RidgeCV(np.logspace(-1, 4, 16)), ExtraTreesRegressor(50, min_samples_leaf=3, random_state=0)
    predicted = [c2s.get.prediction(planted.projected(adata, new), "fate")[Y.columns].to_numpy()]
    predicted += [model.fit(X, Y).predict(new) for model in baselines]
    return np.square(np.array(predicted) - law(new)).mean((1, 2))


def three_fates(X):
    return softmax(X[:, :12].reshape(-1, 3, 4).sum(2), axis=1)


def sixteen_fates(X):
    return softmax(1.5 * X[:, :16], axis=1)


def crossed_fates(X):
    return softmax(np.outer(2 * X[:, 0] * X[:, 1], [1, -1]), axis=1)


@pytest.mark.parametrize(
    ("law", "n_clones", "dims", "n_seeds"),
    [(three_fates, 50, 20, 3), (sixteen_fates, 600, 20, 1), (crossed_fates, 600, 6, 1)],
)
def test_no_worse_than_ridge_and_trees(law, n_clones, dims, n_seeds):
    ours, *baselines = np.mean([errors_on_new_cells(law, n_clones, dims, seed) for seed in range(n_seeds)], axis=0)
    assert ours < min(baselines)


def test_a_gene_is_never_predicted_outside_its_range(fitted):
    """It is off in the descendants of most clones, so a straight line through it falls below zero."""
    early = planted.early(fitted)
    trait = fitted.obs[early].assign(x=fitted.obsm["X_pca"][early, 7]).groupby("clone")["x"].mean()
    fitted.obs["gene"] = fitted.obs["clone"].map(trait).clip(0)
    c2s.tl.predict(fitted, "gene")
    far = fitted.obsm["X_pca"][early].copy()
    far[:20, 7], far[20:40, 7] = 50, -50
    for adata in (fitted, planted.projected(fitted, far)):
        said = c2s.get.prediction(adata, "gene")["gene"]
        assert 0 <= said.min() < 0.01 and 1 < said.max() <= trait.max() + 1e-5


def at_the_tips(seed):
    """Few cells are so far along, and a kernel would pull them back to the mean: undifferentiated."""
    rng = np.random.default_rng(seed)
    progress, branch = rng.exponential(1.5, 400), rng.integers(2, size=400)
    X = rng.normal(size=(400, 10)) + 2 * progress[:, None] * np.eye(10)[branch]
    mature = (progress[:, None] / 4).clip(max=1)
    adata = planted.fit(planted.from_shares(X, np.hstack([mature * np.eye(2)[branch], 1 - mature]), rng))
    c2s.tl.predict(adata, "fate")
    branch = np.arange(100) % 2
    tips = rng.normal(size=(100, 10)) + rng.uniform(14, 24, (100, 1)) * np.eye(10)[branch]
    new = planted.projected(adata, np.vstack([tips, X]))
    return c2s.get.prediction(new, "fate").to_numpy()[np.arange(100), branch]


def test_cells_at_the_tip_of_a_branch_keep_its_fate():
    own = np.array([at_the_tips(seed) for seed in range(4)])
    assert own.mean() > 0.85  # over four experiments
    assert own.min() > 0.5  # In each of them, every cell at a tip gets its own fate as the likeliest.


@pytest.mark.seeds
def test_standard_errors_match_the_spread_between_repeated_experiments():
    """The same 60 cells are in every experiment: once barcoded, once not, and once projected."""
    same, found = np.random.default_rng(99).normal(size=(60, 12)), {}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.vstack([same, same, rng.normal(size=(240, 12))])
        adata = planted.from_shares(X, three_fates(X / 2), rng)
        adata.obs["clone"] = adata.obs["clone"].mask(adata.obs["clone"].str[1:].astype(int) < 60)
        adata.obs["score"] = adata.obsm["X_pca"][:, 0]
        planted.fit(adata, rng=seed)
        for outcome in ("fate", "score"):
            c2s.tl.predict(adata, outcome)
        new = planted.projected(adata, same)
        for outcome in ("fate", "score"):
            for kind, cells, start in (("plain", adata, 0), ("barcoded", adata, 60), ("projected", new, 0)):
                tables = [c2s.get.prediction(cells, outcome, statistic=name) for name in ("mean", "se")]
                assert tables[0].index.equals(tables[1].index) and tables[0].columns.equals(tables[1].columns)
                found.setdefault((outcome, kind), []).append(np.array(tables)[:, start : start + 60])
    for case, repeats in found.items():
        means, errors = np.swapaxes(repeats, 0, 1)
        assert 0.7 < np.sqrt(np.square(errors).mean() / means.var(0, ddof=1).mean()) < 1.4, case


@pytest.mark.parametrize("change", ["gone", "no longer what the fit saw"])
def test_without_its_representation_a_prediction_falls_back_to_the_embedding(fitted, change):
    c2s.tl.predict(fitted, "fate")
    X = fitted.obsm.pop("X_pca")
    if change != "gone":
        fitted.obsm["X_pca"] = -X
    with pytest.warns(UserWarning, match=f"'X_pca' is {change}, so the prediction falls back"):
        c2s.tl.predict(fitted, "fate")
    for adata in (fitted, planted.projected(fitted, X[planted.early(fitted)])):
        shares = c2s.get.prediction(adata, "fate").groupby(fitted.obs["state"][planted.early(fitted)].to_numpy()).mean()
        np.testing.assert_allclose(shares, 0.9 * np.eye(3) + 0.1 / 3, atol=0.07)
        assert "cell2state_se_fate" not in adata.obsm
        with pytest.raises(ValueError, match="no standard errors"):
            c2s.get.prediction(adata, "fate", statistic="se")
    with pytest.raises(ValueError, match="statistic.*'se'"):
        c2s.get.prediction(fitted, "fate", statistic="sd")
