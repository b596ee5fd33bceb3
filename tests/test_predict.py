import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression

import cell2state_sc as c2s
from cell2state_sc._core.assess import readout

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def test_probabilities_are_calibrated():
    adata = planted.states(4000, gap=2, fidelity=0.8)
    clone, early = adata.obs["clone"].copy(), planted.early(adata)
    adata.obs["clone"] = clone.where(clone.str[-1].astype(int) < 7)
    c2s.tl.predict(planted.fit(adata), "fate")
    table = c2s.get.prediction(adata, "fate")
    assert list(table.index) == list(adata.obs_names[early])
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert list(adata.obs["cell2state_predicted_fate"][early]) == list(table.idxmax(axis=1))
    assert adata.obs["cell2state_predicted_fate"][~early].isna().all()

    observed = pd.crosstab(clone[~early], adata.obs["fate"][~early], normalize="index").reindex(clone[early])
    for cells in (adata.obs["clone"][early].isna().to_numpy(), adata.obs["clone"][early].notna().to_numpy()):
        pairs = pd.DataFrame(
            {"said": table[cells].to_numpy().ravel(), "seen": observed[cells].to_numpy().ravel()}
        ).dropna()
        bins = pairs.groupby(pd.qcut(pairs["said"], 6), observed=True).mean()
        assert (bins["said"] - bins["seen"]).abs().max() < 0.04


@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_features": 100, "n_basis": 20}])
def test_no_prediction_has_seen_its_own_outcome(raw, options):
    c2s.tl.predict(planted.fit(raw, **options), "fate")
    before = c2s.get.prediction(raw, "fate")
    clone = raw.obs.query("fate == 'F0'")["clone"].mode()[0]
    raw.obs.loc[(raw.obs["clone"] == clone) & ~planted.early(raw), "fate"] = "F1"
    c2s.tl.predict(raw, "fate")
    changed = (c2s.get.prediction(raw, "fate") != before).any(axis=1)
    assert changed.any() and not changed[raw.obs["clone"][planted.early(raw)] == clone].any()


@pytest.mark.seeds
@pytest.mark.filterwarnings("ignore:Early state does not predict")
def test_predictions_do_not_recall_a_chance_fate_through_other_cells_rows():
    """The fate shows in the descendants, so the maps of the other folds have learned it."""
    agreement = []
    for seed in range(4):
        adata = planted.fit(planted.inherited(300, seed, dims=20))
        c2s.tl.predict(adata, "fate")
        said, fate = c2s.get.prediction(adata, "fate")["F1"], (adata.obs["fate"][300::3] == "F1").to_numpy()
        said -= said.groupby(adata.obs["cell2state_fold"]).transform("mean")
        agreement.append(np.corrcoef(said, fate)[0, 1])
    assert np.mean(agreement) < 0.07


def test_categories_give_the_bias_between_them(fitted):
    c2s.tl.predict(fitted, "fate", categories=["F2", "F0"])
    table = c2s.get.prediction(fitted, "fate")
    assert list(table.columns) == ["F2", "F0"]
    assert table["F2"].groupby(fitted.obs["state"]).mean()[[0, 2]].tolist() == pytest.approx([0.03, 0.97], abs=0.04)


def test_numbers_and_genes_give_the_expected_mean():
    fitted = planted.quick_fit(planted.states(800))  # so many that the clones' own mean is well within the tolerance
    score = 1000 + 10 * fitted.obs["fate"].str[1].astype(float)
    adata = ad.AnnData(
        score.fillna(0).to_numpy()[:, None],
        fitted.obs,
        pd.DataFrame(index=["Mki67"]),
        fitted.uns,
        obsm=dict(fitted.obsm),
    )
    adata.obs["G2/M"] = score.where(np.arange(adata.n_obs) % 4 > 0)
    for outcome in ("G2/M", "Mki67"):
        c2s.tl.predict(adata, outcome)
        means = c2s.get.prediction(adata, outcome)[outcome].groupby(adata.obs["state"]).mean()
        assert means.tolist() == pytest.approx([1001, 1010, 1019], abs=1)


@given(st.integers(0, 1000), st.booleans())
def test_readouts_agree_with_scikit_learn(seed, is_logistic):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(400, 3)) + 2, rng.uniform(100, 200, 400)  # heavy enough to drown the prior
    y = rng.poisson(np.exp(0.3 * X[:, 0])).clip(max=2)
    if is_logistic:
        Y, expected = np.eye(3)[y], LogisticRegression(tol=1e-8).fit(X, y, weights).predict_proba(X)
    else:
        Y, expected = y[:, None], LinearRegression().fit(X, y, weights).predict(X)[:, None]
    np.testing.assert_allclose(
        readout.apply(
            readout.fit(readout.Examples(X, Y, weights, np.zeros(400), is_logistic)), X, is_logistic=is_logistic
        ),
        expected,
        atol=2e-3,
    )


@pytest.mark.parametrize("outcome", ["score", "kind"])
def test_a_replicates_outcomes_are_no_signal(outcome):
    """State 0 is mostly in one replicate, and the outcome follows the replicate alone."""
    adata = planted.states(1500)
    clone = adata.obs["clone"].str[1:].astype(int)
    batch = adata.obs["batch"] = np.where(adata.obs["state"] == 0, clone % 5 > 0, clone % 5 == 0)
    adata.obs["kind"] = np.random.default_rng(0).random(adata.n_obs) < np.where(batch, 0.8, 0.2)
    adata.obs["score"] = adata.obs["kind"].astype(float)
    planted.fit(adata, replicate_key="batch")
    with pytest.warns(UserWarning, match=f"does not predict '{outcome}'"):
        c2s.tl.predict(adata, outcome)
    assert np.ptp(c2s.get.prediction(adata, outcome).iloc[:, 0].groupby(adata.obs["state"]).mean()) < 0.07


def test_clones_table(fitted):
    table, obs, early = c2s.get.clones(fitted, "fate"), fitted.obs, planted.early(fitted)
    np.testing.assert_array_equal(
        table[["n_cells_1", "n_cells_5"]], pd.crosstab(obs["clone"], obs["day"]).loc[table.index]
    )
    shares = pd.crosstab(obs["clone"][~early], obs["fate"][~early], normalize="index").reindex(table.index)
    np.testing.assert_allclose(table[["F0", "F1", "F2"]], shares, rtol=1e-6)
    assert table["linked"].equals(table["n_cells_5"] > 0)


def test_clones_table_by_replicate(raw):
    both = planted.quick_fit(ad.concat({"a": raw, "b": raw}, label="batch", index_unique="-"), replicate_key="batch")
    table = c2s.get.clones(both)
    pd.testing.assert_frame_equal(table.loc["a"], table.loc["b"])
    assert len(table) == 400


def test_a_second_fit_removes_predictions(quickly_fitted):
    fitted = quickly_fitted.copy()
    before = planted.contents(fitted)
    c2s.tl.predict(fitted, "fate")
    assert planted.contents(planted.fit(fitted)) == before
    with pytest.raises(KeyError, match="Run `c2s.tl.predict"):
        c2s.get.prediction(fitted, "fate")


@pytest.mark.parametrize("tool", [c2s.tl.predict, c2s.tl.evaluate])
@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("Fate", {}, "Did you mean 'fate'"),
        ("cell2state_vertex", {}, "No descendant has a value.*late cells"),
        ("fate", {"categories": ["F0", "F9"]}, "No descendant has 'F9'.*Choose `categories` from 'F0'"),
        ("fate", {"categories": "F0"}, "at least two categories"),
        ("day", {}, "same for the descendants"),
        ("fate", {"key": "none"}, "Run `c2s.tl.cell2state"),
    ],
)
def test_bad_outcomes_say_what_to_do(fitted, tool, outcome, options, message):
    before = planted.contents(fitted)
    with pytest.raises((KeyError, ValueError), match=message):
        tool(fitted, outcome, **options)
    assert planted.contents(fitted) == before
