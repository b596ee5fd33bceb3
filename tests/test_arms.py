import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc
import screens
from scipy.stats import norm
from screens import DRUG, FIT, PLAIN, RESISTANT, genes_of

import cell2state_sc as c2s

VERSUS = {"condition": DRUG, "control": "DMSO"}
CHANGES = np.log(np.array([8, 1, 1]) / 3)


@pytest.fixture(scope="module")
def paired_once():
    adata = screens.fit(screens.screen(2000))
    c2s.tl.predict(adata, "survival", **VERSUS)
    return adata


@pytest.fixture
def paired(paired_once):
    return paired_once.copy()


@pytest.fixture(scope="module")
def unpaired():
    return screens.fit(screens.screen(3000, paired=False))


def called(adata, outcome, **options):
    """How many resistance, fitness and other genes are higher."""
    table = c2s.tl.fate_markers(adata, outcome, **options).query("pvals_adj < 0.01 and scores > 0")
    return [len(genes_of(table, prefix)) for prefix in ("resist", "fit", "other")]


@pytest.mark.parametrize("outcome", ["survival", "growth"])
@pytest.mark.parametrize("design", ["paired", "unpaired"])
def test_resistance_is_distinguished_from_fitness(request, design, outcome):
    adata = c2s.tl.predict(request.getfixturevalue(design), outcome, key_added="change", copy=True, **VERSUS)
    assert c2s.get.evidence(adata).loc["change", "pvalue"] < 1e-3
    predicted = screens.by_state(adata, c2s.get.prediction(adata, "change"))
    np.testing.assert_allclose(predicted, CHANGES, atol=0.6)
    assert called(adata, outcome, **VERSUS) == [10, 0, 0]
    assert called(adata, outcome, condition="DMSO")[:2] == [0, 10]

    table = c2s.tl.vertex_fates(adata, outcome, groupby="state", **VERSUS)
    assert (np.abs(table["mean"] - CHANGES) < 0.7 * (table["high"] - table["low"])).all()
    assert table["low"][RESISTANT] > table["high"][[FIT, PLAIN]].max() and table["pvalue"][RESISTANT] < 1e-4


@pytest.mark.parametrize("control", [0.15, 0.7])
@pytest.mark.parametrize("is_paired", [True, False])
def test_general_fitness_is_no_difference_at_any_depth(control, is_paired):
    arms = screens.hazards(control, resistance=1)
    adata = screens.fit(screens.screen(2500, arms, paired=is_paired, mix=(0, 0.3, 0.7)))
    for outcome in ("survival", "growth"):
        with pytest.warns(UserWarning, match="does not predict"):
            c2s.tl.predict(adata, outcome, **VERSUS)
        assert c2s.tl.fate_markers(adata, outcome, **VERSUS)["pvals_adj"].min() > 0.05
        table = c2s.tl.vertex_fates(adata, outcome, groupby="state", **VERSUS)
        assert table["pvalue"].min() > 0.01
        np.testing.assert_allclose(table["mean"], np.log(0.1 / control), atol=0.45)


@pytest.mark.filterwarnings("ignore:.*no vertices")
def test_fitness_that_the_embedding_missed_is_no_difference_between_groups():
    """Survival saturates in the deeper arm, so a group that is fitter in both would seem to resist the drug."""
    arms = {"DMSO": np.array([1, 4, 0.25]), DRUG: np.array([1, 4, 0.25]) / 5}
    adata = screens.screen(2000, arms, mix=(0, 0.2, 0.8), sisters=0)
    adata.obsm["X_pca"] = adata.obsm["X_pca"][:, 3:]
    table = c2s.tl.vertex_fates(screens.fit(adata), "survival", groupby="state", **VERSUS)
    assert table["pvalue"].min() > 0.01


def test_depth_and_a_shift_in_expression_are_no_signal():
    with pytest.warns(UserWarning, match="no vertices"):
        screens.fit(screens.screen(600, screens.hazards(1, 0.2), mix=(0, 0, 1)))


def test_fates_are_compared_by_their_difference(unpaired):
    table = c2s.tl.vertex_fates(unpaired, "fate", groupby="state", **VERSUS).query("outcome == 'persister'")
    np.testing.assert_allclose(table["mean"], [0.6, 0, 0], atol=0.15)
    assert table["pvalue"].iloc[RESISTANT] < 1e-3


def test_the_tables_show_the_arms(paired, unpaired):
    cells = pd.crosstab(paired.obs["clone"], paired.obs["arm"]).reindex(c2s.get.clones(paired).index, fill_value=0)
    clones = c2s.get.clones(paired, "growth", **VERSUS)
    np.testing.assert_array_equal(clones[[f"growth_{DRUG}", "growth_DMSO"]], cells[[DRUG, "DMSO"]])
    np.testing.assert_allclose(clones["growth"], np.log((1 + cells[DRUG]) / (1 + cells["DMSO"])))
    assert c2s.get.summary(paired).loc["all", f"survival_{DRUG}"] == pytest.approx(np.mean(cells[DRUG] > 0))
    assert {f"fit:growth:{DRUG}", f"survival_{DRUG}_vs_DMSO"} < set(c2s.get.evidence(paired).index)
    assert set(c2s.tl.vertex_fates(paired, "survival", condition=[DRUG, "DMSO"])["condition"]) == {DRUG, "DMSO"}

    own = c2s.get.clones(unpaired, "survival", condition=DRUG)["survival"]
    assert own["DMSO"].isna().all() and own[DRUG].notna().all()


def test_a_fate_in_both_arms_counts_its_clone_once(paired):
    both = pd.crosstab(paired.obs["clone"], paired.obs["arm"]).min(axis=1).nlargest(3).index
    paired.obs["fate"] = paired.obs["fate"].astype(object).mask(paired.obs["clone"].isin(both), "rare")
    table = c2s.tl.fate_markers(paired, "fate", **VERSUS)
    assert set(table.query("group == 'rare'")["note"]) == {"only 3 clones made this fate"}


def test_a_giant_clone_is_no_resistance(paired):
    late = paired.obs.query("arm == @DRUG and state == @FIT").index[0]
    rows = np.r_[np.arange(paired.n_obs), np.full(5000, paired.obs_names.get_loc(late))]
    giant = ad.AnnData(paired.X[rows], paired.obs.iloc[rows].reset_index(drop=True).rename(index=str), paired.var)
    giant.obsm["X_cell2state"], giant.uns = paired.obsm["X_cell2state"][rows], paired.uns
    assert called(giant, "growth", **VERSUS) == [10, 0, 0]


def test_an_arm_that_a_replicate_lacks_is_not_death_and_a_covariate_is_taken_out():
    adata = screens.screen(2000)
    adata = adata[~((adata.obs["batch"] == 1) & (adata.obs["arm"] == DRUG))].copy()
    adata.obs["arm"] = adata.obs["arm"].map({"DMSO": 0, DRUG: 2.5})
    adata.obs["is_fit"] = adata.obs["state"] == FIT
    screens.fit(adata, replicate_key="batch", covariates="is_fit", empty_arms="skip")
    survival = c2s.get.clones(adata, "survival", condition=2.5)["survival"]
    assert survival["1"].isna().all() and survival["0"].notna().all()
    assert called(adata, "survival", condition=2.5, control=0) == [10, 0, 0]
    assert called(adata, "survival", condition=0) == [0, 0, 0]
    table = c2s.tl.evaluate(adata, "survival", condition=2.5, control=0.0, n_comps=4, n_splits=2)
    assert table.query("method == 'cell2state' and sample == 'out' and metric == 'r2'")["score"].item() > 0.02


@pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_arms_are_saved_and_projected(paired, tmp_path, kind):
    c2s.tl.predict(paired, "fate", condition=DRUG)
    getattr(paired, f"write_{kind}")(tmp_path / f"screen.{kind}")
    read = getattr(ad, f"read_{kind}")(tmp_path / f"screen.{kind}")
    for table in (
        c2s.get.evidence,
        c2s.get.summary,
        lambda adata: c2s.get.prediction(adata, f"fate_{DRUG}"),
        lambda adata: c2s.tl.fate_markers(adata, "growth", **VERSUS),
    ):
        pd.testing.assert_frame_equal(table(read), table(paired), check_like=True)

    new = c2s.tl.project(screens.screen(seed=1), read, use_rep="X_pca", copy=True)
    predicted = c2s.get.prediction(new, f"survival_{DRUG}_vs_DMSO")[planted.early(new)]
    np.testing.assert_allclose(screens.by_state(new, predicted), CHANGES, atol=0.6)
    assert c2s.tl.evaluate(new, "survival", **VERSUS)["low"][0] > 0.02


def test_dask_gives_the_same(paired):
    lazy = screens.screen(2000)
    lazy.obsm["X_pca"] = da.from_array(lazy.obsm["X_pca"], (700, -1))
    c2s.tl.predict(screens.fit(lazy), "survival", **VERSUS)
    pd.testing.assert_frame_equal(c2s.get.evidence(lazy), c2s.get.evidence(paired), rtol=0.01, atol=1e-4)


@pytest.mark.parametrize(
    "tool",
    [c2s.tl.predict, c2s.tl.evaluate, c2s.tl.fate_markers, c2s.tl.vertex_fates, c2s.tl.power, c2s.get.clones],
)
def test_bad_arms_get_a_message_that_names_the_cause(paired, fitted, tool):
    for options, message in (
        ({"condition": "dmso"}, "'dmso' is no arm.*Did you mean 'DMSO'"),
        ({"condition": DRUG, "control": "water"}, "`control`: 'water' is no arm"),
        ({"condition": DRUG, "control": ["DMSO"]}, "`control` takes one arm"),
        ({"control": "DMSO"}, "Pass `condition` too"),
        ({"condition": DRUG, "control": DRUG}, "two different arms"),
        ({}, "pooled.*Pass one as `condition`"),
    ):
        for outcome in ("survival", "fate"):
            with pytest.raises(ValueError, match=message):
                tool(paired, outcome, **options)
    with pytest.raises(ValueError, match="leave out `condition` and `control`.*fit with `condition_key`"):
        tool(fitted, "fate", condition=DRUG)


def test_bad_designs_are_refused():
    with pytest.raises(ValueError, match=r"Only \d clones .* arm 'lethal'"):
        screens.fit(screens.screen(300, screens.hazards() | {"lethal": np.full(3, 0.015)}))
    with pytest.raises(ValueError, match="2 to 24 arms"):
        screens.fit(screens.screen(300, {"DMSO": np.ones(3)}))
    adata = screens.screen(300, paired=False)
    with pytest.raises(ValueError, match="flavor='paper' knows no arms"):
        screens.fit(adata, flavor="paper")
    adata.obs.loc[adata.obs_names[0], "arm"] = "typo"
    with pytest.raises(ValueError, match="source cells have .*'typo'"):
        screens.fit(adata)


def test_dropped_clones_are_noticed_though_no_arm_has_them_all(paired):
    kept = paired[paired.obs["cell2state_role"] != "source"].copy()
    with pytest.warns(UserWarning, match="vanished were dropped"):
        c2s.get.clones(kept, "survival", condition=DRUG)
    c2s.get.clones(kept, "fate", condition=DRUG)


def test_the_simulated_screen_leads_to_its_resistance_genes():
    adata = c2s.datasets.simulate("drug", n_clones=1500)
    assert (adata.X.data % 1 == 0).all()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=20)
    screens.fit(adata)
    early, vertices = adata.obs.query("day == 2"), set()
    for drug in "AB":
        table = c2s.tl.fate_markers(adata, "survival", condition=drug, control="DMSO")
        is_marker = adata.var.loc[table["names"][:20], "marker_of"] == f"resists {drug}"
        assert is_marker[:18].all() and is_marker.sum() >= 19  # With a cell or two for each clone, none is damped.
        assert genes_of(table, "fitness").query("scores > 0")["pvals_adj"].fillna(1).ge(0.05).all()
        vertices.add(
            early.query(f"true_state == 'resists {drug}' and cell2state_vertex != 'center'")[
                "cell2state_vertex"
            ].mode()[0]
        )

        seen = c2s.tl.vertex_fates(adata, "survival", condition=drug, groupby="true_state")["mean"]
        truth = early.groupby("true_state", observed=True)[f"true_survival_{drug}"].mean()
        np.testing.assert_allclose(seen, truth, atol=0.1)
    assert len(vertices) == 2


@pytest.mark.seeds
def test_large_clones_that_vanish_by_chance_do_not_hide_resistance():
    """Large clones nearly always survive. One in twenty is lost from an arm all the same."""
    scores = []
    for seed in range(3):
        adata = screens.screen(400, screens.hazards(0.15, 0.06), sisters=3, by_size=True, seed=seed)
        sample = adata.obs.groupby(["clone", "arm"], observed=True).ngroup().fillna(-1).to_numpy(int)
        is_lost = np.r_[np.random.default_rng(seed).random(sample.max() + 1) < 0.05, False][sample]
        table = c2s.tl.fate_markers(screens.fit(adata[~is_lost].copy()), "survival", **VERSUS)
        scores.append(genes_of(table, "resist")["scores"].mean())
    # The score at which Benjamini and Hochberg's rule finds the resistance genes among all, at 5%.
    assert np.mean(scores) > norm.isf(0.05 * screens.N_MARKERS / adata.n_vars)


def test_a_predictions_name_is_told_from_its_outcome(fitted):
    c2s.tl.predict(fitted, "fate", key_added="future")
    with pytest.raises(ValueError, match="names a prediction. Pass its outcome: 'fate'"):
        c2s.tl.vertex_fates(fitted, "future")
