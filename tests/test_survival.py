"""The outcomes "survival" and "growth"."""

import numpy as np
import pandas as pd
import planted
import pytest
import screens

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

HAZARDS = np.array([1.5, 0.5, 0.1])


@pytest.fixture(scope="module")
def one_arm():
    return planted.fit(screens.screen(4000, {"only": HAZARDS}))


def held_out(adata, outcome, **options):
    table = c2s.tl.evaluate(adata, outcome, n_comps=8, n_splits=2, **options)
    return table.query("sample == 'out'").set_index(["metric", "method"])["score"]


@pytest.mark.parametrize(("outcome", "truth"), [("survival", 1 - np.exp(-HAZARDS)), ("growth", HAZARDS)])
def test_predictions_are_calibrated(one_arm, outcome, truth):
    adata = c2s.tl.predict(one_arm, outcome, copy=True)
    predicted = c2s.get.prediction(adata, outcome)
    np.testing.assert_allclose(screens.by_state(adata, predicted), truth, rtol=0.15, atol=0.03)
    assert c2s.get.evidence(adata).loc[outcome, "n_clones"] == 4000
    table = c2s.tl.vertex_fates(adata, outcome, groupby="state")
    assert ((table["low"] < truth) & (truth < table["high"])).all()


def test_clones_that_vanished_count(one_arm):
    cells = pd.crosstab(one_arm.obs["clone"], one_arm.obs["day"])[5]
    assert c2s.get.clones(one_arm, "growth")["growth"].to_dict() == cells.to_dict()
    assert c2s.get.clones(one_arm, "survival")["survival"].to_dict() == (cells > 0).to_dict()


def test_a_column_of_the_same_name_comes_first(one_arm):
    adata = one_arm.copy()
    adata.obs["growth"] = 100.0 + adata.obs["state"]
    assert c2s.get.clones(adata, "growth")["growth"].min() == pytest.approx(100)
    with pytest.raises(ValueError, match="no categories"):
        c2s.get.clones(adata, "survival", categories=[1])


def test_size_does_not_pass_for_state():
    adata = screens.screen(600, {"only": np.full(3, 0.2)}, sisters=1.2, by_size=True)
    size = np.log(adata.obs["clone"].map(adata.obs.query("day == 1")["clone"].value_counts()).to_numpy(float))
    adata.obsm["X_pca"][:, 5] += 3 * size * planted.early(adata)
    adata.X = adata.X.toarray() + np.outer(np.round(3 * size), np.arange(adata.n_vars) >= 190).astype("f4")
    adata.obs["large"] = size > 1
    with pytest.warns(UserWarning, match="no vertices"):
        planted.fit(adata)
    for outcome in ("survival", "growth"):
        with pytest.warns(UserWarning, match="does not predict"):
            c2s.tl.predict(adata, outcome)
        assert c2s.tl.fate_markers(adata, outcome)["pvals_adj"].min() > 0.05
        assert not (c2s.tl.vertex_fates(adata, outcome, groupby="large")["pvalue"] < 0.05).any()
    auroc = held_out(adata, "survival")["auroc"]
    assert auroc["constant"] == 0.5 and auroc.max() < 0.6


def test_larrys_day_2_state_predicts_survival_and_growth_as_well_as_the_baselines(data_folder):
    adata = planted.fit(c2s.datasets.larry("spring"), source=2, target=6, use_rep="X_spring")
    for outcome in ("survival", "growth"):
        scores = held_out(adata, outcome)
        r2 = scores["r2"]
        assert r2["cell2state"] > max(0.02, r2["linear"] - 0.005, r2["neighbors"] - 0.005)
        assert outcome == "growth" or scores["auroc", "cell2state"] > 0.57
