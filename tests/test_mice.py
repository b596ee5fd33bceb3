"""One pool of clones in several mice: states, genes and predictions must stand against the mice's differences."""

from types import SimpleNamespace

import mice
import numpy as np
import pandas as pd
import pytest
from mice import ARMS
from scipy import stats

import cell2state_sc as c2s
from cell2state_sc._core.design.observed import Observed
from cell2state_sc._core.design.units import Units
from cell2state_sc._core.infer.model import Model
from cell2state_sc._core.infer.samples import with_samples

pytestmark = [
    pytest.mark.usefixtures("one_fold_assignment"),
    pytest.mark.filterwarnings("ignore:.*(no vertices are named|may be noise|embedding is noise)"),
]
NUMBERS = ["effect", "effect_low", "effect_high", "pvalue"]


def spared(adata, outcome="growth", **arms):
    return c2s.tl.vertex_fates(adata, outcome, groupby="state", **(arms or ARMS)).query("group == '1'").iloc[0]


def predicted(adata, outcome="growth", **arms):
    c2s.tl.predict(adata, outcome, key_added="tested", **(arms or ARMS))
    return c2s.get.evidence(adata).loc["tested", "pvalue"]


def test_where_mice_differ_much_the_interval_is_that_of_their_own_log_ratios():
    pool = mice.pool(0, between=0.2, spared=2, n_mice=6, n_clones=3000, n_states=2)
    own = np.log(pool.counts[pool.state == 1].sum() / pool.counts[pool.state == 0].sum())
    expected = stats.ttest_ind(own[6:], own[:6]).confidence_interval()
    assert spared(pool.fitted())[NUMBERS[1:3]].tolist() == pytest.approx(list(expected), abs=0.06)


@pytest.mark.parametrize("as_cells", [False, True])
def test_the_chance_of_a_mouse_is_no_finding(as_cells):
    false = []
    for seed in range(6):
        pool = mice.pool(seed, between=0.3, depth=2 if as_cells else 200)
        adata = pool.fitted_on_cells() if as_cells else pool.fitted()
        genes = c2s.tl.fate_markers(adata, "growth", **ARMS)["pvals_adj"].min()
        false.append(np.array([spared(adata)["pvalue"], genes, predicted(adata)]) < 0.05)
    assert np.sum(false, axis=0).max() <= 1


@pytest.mark.seeds
def test_a_mouse_s_bias_in_fate_is_no_finding_once_it_is_named():
    false = []
    for seed in range(5):
        pool = mice.pool(seed, between=0.3, depth=3)
        fits = [pool.fitted_on_cells(key) for key in ("mouse", None)]
        false.append(
            [
                [
                    spared(each, "fate", condition="drug")["pvalue"] < 0.05,
                    predicted(each, "fate", condition="drug") < 0.05,
                ]
                for each in fits
            ]
        )
    named, unnamed = np.sum(false, axis=0)
    assert named.max() <= 1 and unnamed.min() >= 3


def test_a_prediction_does_not_pass_by_learning_the_chance_of_many_states():
    pools = (mice.pool(seed, between=0.3, n_states=15, n_clones=1500) for seed in range(5))
    assert sum(predicted(pool.fitted()) < 0.05 for pool in pools) <= 1


def test_a_spared_state_is_found_and_mice_that_agree_cost_little():
    ratios = []
    for seed in range(4):
        pool = mice.pool(seed, between=0, spared=1.5)
        adata, sheet = pool.fitted(), mice.sheet_of(pool.counts)
        apart = spared(adata)
        assert apart["effect_low"] > 0 and predicted(adata) < 0.05
        c2s.pp.add_bulk(adata, pool.counts, samples=sheet.assign(mouse=0), sample_key="mouse")
        joined = spared(adata)
        ratios.append((apart["effect_high"] - apart["effect_low"]) / (joined["effect_high"] - joined["effect_low"]))
    assert np.median(ratios) < 1.3


def test_a_mean_s_interval_holds_the_differences_between_mice():
    pool = mice.pool(0, between=0.4, depth=3, n_mice=5)
    named, unnamed = (spared(pool.fitted_on_cells(key), "fate", condition="drug") for key in ("mouse", None))
    own = pool.made_a.filter(like="drug").iloc[1]
    assert (named["high"] - named["low"]) / 2 == pytest.approx(stats.t.ppf(0.975, 4) * own.sem(), rel=0.4)
    assert unnamed["high"] - unnamed["low"] < (named["high"] - named["low"]) / 3


def test_scores_are_those_of_other_mice():
    pool = mice.pool(0, between=0.5, n_states=10, n_mice=2, depth=5)
    tables = [
        c2s.tl.evaluate(pool.fitted_on_cells(key), "growth", **ARMS, n_comps=8, n_splits=3) for key in ("mouse", None)
    ]
    named, unnamed = (
        each.query("method == 'cell2state' and sample == 'out' and metric == 'r2'").iloc[0] for each in tables
    )
    assert named["low"] < 0 < unnamed["low"]


@pytest.mark.parametrize("seed", range(3))
def test_two_declared_libraries_are_their_sample(seed):
    pool = mice.pool(seed, spared=2)
    half = np.random.default_rng(seed).binomial(pool.counts, 0.3)
    split = pd.concat([(pool.counts - half).add_suffix("_a"), (0 * pool.counts + half).add_suffix("_b")], axis=1)
    adata = pool.fitted()
    expected = spared(adata)[NUMBERS].astype(float)
    with pytest.raises(ValueError, match="far more alike.*'DMSO_0_a', 'DMSO_0_b'.*sample_key"):
        c2s.pp.add_bulk(adata, split, samples=mice.sheet_of(split))
    c2s.pp.add_bulk(adata, split, samples=mice.sheet_of(split), sample_key="mouse")
    np.testing.assert_allclose(spared(adata)[NUMBERS].astype(float), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_thinning_an_arm_moves_no_effect_and_swapping_the_arms_turns_it(seed):
    pool = mice.pool(seed, spared=2, n_clones=2000)
    pool.counts[pool.state == 1] //= 50  # A shallow sample misses most of these tiny clones.
    adata = pool.fitted()
    whole, swapped = spared(adata), spared(adata, condition="DMSO", control="drug")
    assert swapped["effect"] == pytest.approx(-whole["effect"], abs=1e-3)
    assert swapped["pvalue"] == pytest.approx(whole["pvalue"], rel=0.01)
    pool.counts.iloc[:, :3] = np.random.default_rng(seed).binomial(pool.counts.iloc[:, :3], 0.1)
    assert spared(pool.fitted())["effect"] == pytest.approx(whole["effect"], abs=0.15)


def test_the_methods_say_what_was_counted_and_late_cells_need_a_sample():
    pool = mice.pool(0, depth=2)
    adata = pool.fitted_on_cells()
    assert "in 'mouse' (3 in DMSO and 3 in drug)" in c2s.get.methods(adata)
    assert "each arm were taken as one sample" in c2s.get.methods(pool.fitted_on_cells(None))
    adata.obs.loc[adata.obs_names[-5:], "mouse"] = None
    with pytest.raises(ValueError, match="5 of the .* descendants have no value in 'mouse'"):
        c2s.tl.cell2state(adata, "clone", "day", condition_key="arm", sample_key="mouse")


def test_a_finding_among_many_features_is_solved_exactly():
    adata = mice.pool(0, between=0, spared=8).fitted()
    rows = []
    for n in (2, 100):
        adata.obsm["m"] = np.c_[adata.obs["state"] == 1, np.random.default_rng(0).normal(size=(adata.n_obs, n))]
        rows.append(c2s.tl.fate_markers(adata, "growth", **ARMS, modality="m").set_index("names").loc["m_0"])
    np.testing.assert_allclose(*(row[["effect", "low", "high"]].astype(float) for row in rows), atol=0.03)


def test_an_annotation_from_before_the_fit_is_the_users_under_any_name_and_a_copy_of_the_vertices_is_not():
    adata = mice.pool(0, between=0, spared=3, n_states=2).fitted()
    assert pd.crosstab(adata.obs["state"], adata.obs["cell2state_vertex"]).max(axis=1).sum() > 0.98 * adata.n_obs

    def width(name):
        row = c2s.tl.vertex_fates(adata, "growth", groupby=name, condition="drug").iloc[0]
        return row["effect_high"] - row["effect_low"]

    adata.obs["renamed"] = adata.obs["state"].map({0: "a", 1: "b"})
    own = width("state")
    assert width("renamed") == own < width("cell2state_vertex") / 1.3
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk", key_added="other", rng=1)
    assert width("state") == own

    adata.obs["copy"] = adata.obs["cell2state_vertex"].astype(object)
    adata.obs.loc[adata.obs_names[:12], "copy"] = None  # So it is no longer the annotation itself.
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk")
    assert width("copy") > 1.3 * own


def test_trends_along_a_failed_prediction_say_so():
    adata = mice.pool(0, between=0).fitted()
    assert predicted(adata) > 0.05
    with pytest.warns(UserWarning, match="did not pass"):
        ax = np.ravel(c2s.pl.trends(adata, "tested", adata.var_names[0], show=False))[0]
    assert "noise" in ax.get_xlabel()


def test_mice_of_different_times_are_no_peers_and_a_nearly_empty_one_costs_nothing():
    for seed in range(2):
        pool = mice.pool(seed, between=0, n_mice=6, depth=2)
        pool.made_a.iloc[pool.state == 1, 9:] = 0.95
        adata = pool.fitted_on_cells()
        adata.obs.loc[adata.obs["mouse"].isin(["3", "4", "5"]), "day"] = 9
        c2s.tl.cell2state(adata, "clone", "day", source=2, target=[6, 9], condition_key="arm", sample_key="mouse")
        row = spared(adata, "fate", condition="drug")
        assert row["effect_high"] - row["effect_low"] < 0.15  # As peers, the six would give 0.5.

    pool = mice.pool(0, between=0, n_mice=2, depth=3, spared=2)
    pool.counts.iloc[6:, [1, 3]] = 0
    with pytest.warns(UserWarning, match="just one sample"):
        assert spared(pool.fitted_on_cells())["pvalue"] < 1e-6


def test_scores_allow_a_fate_that_one_mouse_has_and_clones_that_lie_in_one_mouse():
    pool = mice.pool(0, between=0, n_mice=2, depth=8, n_clones=400)
    pool.made_a.iloc[pool.state == 1] = 0.95
    pool.counts.iloc[::2, 2], pool.counts.iloc[1::2, 3] = 0, 0
    adata = pool.fitted_on_cells()
    adata.obs.loc[adata.obs.query("arm == 'drug' and mouse == '0'").index[::20], "fate"] = "C"
    table = c2s.tl.evaluate(adata, "fate", condition="drug", n_comps=8, n_splits=2)
    assert table.query("method == 'cell2state' and sample == 'out' and metric == 'r2'")["score"].item() > 0.15


def test_the_interval_of_a_prediction_that_mice_explain_reaches_zero():
    adata = mice.pool(0, between=0.5).fitted()
    assert predicted(adata) > 0.05
    row = c2s.get.evidence(adata).loc["tested"]
    assert row["low"] < 0 < 0.2 < row["r2"]


def test_strays_in_two_deep_mice_do_not_make_them_one():
    adata = c2s.datasets.simulate("bulk", n_clones=500, rng=6)
    reads = adata.uns["reads"]
    c2s.pp.add_bulk(adata, reads, samples={name: name.split("_")[0] for name in reads})
    assert adata.obsm["bulk"].shape[1] == 6


def test_a_round_that_lacks_a_reading_does_not_shift_the_others():
    units = Units.single(np.zeros(4, int), np.empty((4, 0)))
    futures = SimpleNamespace(units=units, samples=SimpleNamespace(block=np.zeros(1, int)))
    rounds = SimpleNamespace(shares=np.ones((1, 1)), kind=np.zeros(1, int))

    def readings(*pairs):
        return [
            Model((Observed(np.full((4, 1), value), np.ones(4), units),), doubt=doubt) for doubt, value in pairs
        ], []

    whole = readings(("a", 10.0), ("b", 20.0), ("c", 30.0), ("c", 40.0))
    models, _ = with_samples(
        whole, [readings(("a", 11.0), ("c", 32.0), ("c", 43.0))], futures, rounds, np.zeros((4, 1))
    )
    assert [model.arms[0].left_out.changes.mean() for model in models] == [1, 0, 2, 3]
