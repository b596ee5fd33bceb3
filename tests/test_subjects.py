"""Patients, mice and founders, through the public tools."""

import anndata as ad
import cohorts
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import screens
from cohorts import KNOCKOUT, MICE, N_MARKERS, PATIENTS, of_state
from scipy.stats import binom

import cell2state_sc as c2s

CARRIED = {"effects": [0.8] + [0] * 7, "sizes": [500] + [40] * 7}
without_signal = pytest.mark.filterwarnings("ignore:.*(no vertices|may be noise|overshoots)")


@pytest.fixture(scope="module")
def patients():
    adata = planted.quick_fit(cohorts.patients([0.5] * 12, 40), **PATIENTS)
    c2s.tl.predict(adata, "fate")
    return adata


@pytest.fixture(scope="module")
def mice():
    return planted.quick_fit(cohorts.patients([0.7] * 5 + [0] * 5), **MICE)


def state_rows(adata, outcome="fate", **options):
    return of_state(c2s.tl.vertex_fates(adata, outcome, groupby="state", **options))


def markers_found(adata, **options):
    table = c2s.tl.fate_markers(adata, "fate", **options).query("group == 'F0' and pvals_adj < 0.05")
    return table["names"].str.startswith("marker").sum()


def held_out(adata, **options):
    return c2s.get.evidence(c2s.tl.predict(adata, "fate", key_added="tested", copy=True, **options)).loc["tested"]


def test_what_holds_in_all_patients_is_found_and_counted(patients):
    row = state_rows(patients).iloc[0]
    assert row["pvalue"] < 1e-4 and row["effect_low"] < 0.5 < row["effect_high"] and row["n_subjects"] == 12
    assert markers_found(patients) == N_MARKERS
    evidence = c2s.get.evidence(patients).loc[["fit", "fate"]]
    assert (evidence["pvalue"] < 0.001).all() and (evidence["n_subjects"] == 12).all()
    for table in (c2s.tl.descendant_inertia(patients), c2s.tl.mutual_information(patients, "fate")):
        assert table.loc["cell2state", "pvalue"] < 0.02 and table.loc["cell2state", "n_subjects"] == 12
    assert c2s.get.summary(patients).loc["all", "n_subjects"] == 12
    assert "the 12 subjects in 'subject'" in c2s.get.methods(patients)


def test_a_patients_outcomes_play_no_part_in_its_own_prediction(patients):
    changed, own = patients.copy(), patients.obs["subject"] == "s3"
    changed.obs["fate"] = changed.obs["fate"].mask(own, changed.obs["fate"].map({"F0": "F1", "F1": "F0"}))
    c2s.tl.predict(changed, "fate")
    moved = (c2s.get.prediction(changed, "fate") - c2s.get.prediction(patients, "fate"))["F0"].abs()
    assert moved[own].max() < 1e-4 < 0.02 < moved[~own].max()


@without_signal
def test_one_large_patient_carries_nothing():
    adata = planted.quick_fit(cohorts.patients(**CARRIED), **PATIENTS)
    rows = state_rows(adata, per_subject=True).set_index("subject")
    together = rows[rows.index.isna()].iloc[0]
    assert together["pvalue"] > 0.05 and together["effect"] < 0.25
    assert len(rows) == 9 and rows.loc["s0", "effect"] == pytest.approx(0.8, abs=0.08)
    assert markers_found(adata) == 0 and held_out(adata)["pvalue"] > 0.05
    assert c2s.tl.descendant_inertia(adata, "state").loc["state", "pvalue"] > 0.05
    bits = c2s.tl.mutual_information(adata, "fate", groupby="state").loc["state"]
    assert bits["pvalue"] > 0.05 and bits["bits"] < 0.03


def test_samples_of_a_large_study_keep_its_small_patients(monkeypatch):
    for name in ("_core.embed.auto.MAP_CELLS", "_core.predict.predictor.STACK_CELLS", "tl._fate_markers.GENE_CELLS"):
        monkeypatch.setattr(f"cell2state_sc.{name}", 900)
    adata = planted.quick_fit(cohorts.patients([0.5] * 8, [12_000] + [40] * 7), **PATIENTS)
    assert planted.pvalue(adata) < 0.01 and held_out(adata)["pvalue"] < 0.01 and markers_found(adata) == N_MARKERS


def test_one_replicate_does_not_carry_a_result():
    adata = planted.quick_fit(cohorts.patients(**CARRIED), replicate_key="subject")
    assert state_rows(adata)["pvalue"].item() > 0.05 and markers_found(adata) == 0
    with pytest.warns(UserWarning, match="does not predict"):
        assert held_out(adata)["pvalue"] > 0.05


@without_signal
def test_replicates_that_disagree_widen_the_interval_and_those_that_agree_keep_their_power():
    row = state_rows(planted.quick_fit(cohorts.patients([0.7, -0.3, 0.7, -0.3], 300), replicate_key="subject")).iloc[0]
    assert row["effect_low"] < -0.3 < 0.7 < row["effect_high"] and row["pvalue"] > 0.2
    adata = planted.quick_fit(cohorts.patients([0.5] * 4, 100), replicate_key="subject")
    assert markers_found(adata) == N_MARKERS and held_out(adata)["pvalue"] < 1e-6
    rows = state_rows(adata, per_subject=True)
    assert rows["subject"].tolist()[1:] == ["s0", "s1", "s2", "s3"] and "n_subjects" not in rows


def test_arms_of_mice_are_compared_by_mouse_without_a_subject_key(mice):
    rows = state_rows(mice, per_subject=True, **KNOCKOUT)
    together, each = rows.iloc[0], rows.iloc[1:]
    assert together["n_subjects"] == 10 and 1e-9 < together["pvalue"] < 0.001
    assert together["effect_low"] < -0.7 < together["effect_high"]
    assert each.groupby("condition")["effect"].mean().to_dict() == pytest.approx({"WT": 0.7, "KO": 0}, abs=0.1)
    assert markers_found(mice, **KNOCKOUT) == N_MARKERS
    assert held_out(mice, **KNOCKOUT)["n_subjects"] == 10 and held_out(mice, **KNOCKOUT)["pvalue"] < 0.01
    assert "counted the subjects in 'subject' (5 in KO and 5 in WT)" in c2s.get.methods(mice)


def test_arms_are_compared_by_mouse_where_the_subjects_are_founders_within_them():
    adata = cohorts.patients([0.7] * 3 + [0] * 3)
    adata.obs["founder"] = adata.obs["clone"].str[1:].astype(int) // 3
    rows = state_rows(planted.quick_fit(adata, subject_key="founder", **MICE), per_subject=True, **KNOCKOUT)
    assert rows["n_subjects"].iloc[0] == rows["subject"].count() == 6


def test_one_mouse_in_an_arm_gives_the_estimate_and_no_test(mice):
    few = mice[mice.obs["subject"].isin(["s0", "s5", "s6", "s7"])].copy()
    with pytest.warns(UserWarning, match="these animals or patients alone"):
        row, genes, test = (
            state_rows(few, **KNOCKOUT).iloc[0],
            c2s.tl.fate_markers(few, "fate", **KNOCKOUT),
            held_out(few, **KNOCKOUT),
        )
    assert row["effect"] == pytest.approx(-0.7, abs=0.2) and np.isnan(row["pvalue"]) and "alone" in row["note"]
    assert genes["pvals"].isna().all() and genes["note"].str.contains("alone").all() and genes["scores"].notna().all()
    assert np.isnan(test["pvalue"]) and test["r2"] > 0.05


def test_two_patients_get_vertices_and_no_pvalue():
    with pytest.warns(UserWarning, match="too few subjects to test the fit"):
        adata = planted.quick_fit(cohorts.patients([0.7, 0.7]), **PATIENTS)
    assert c2s.get.evidence(adata)["pvalue"].isna().all() and adata.obsm["cell2state_membership"].shape[1] == 2
    with pytest.warns(UserWarning, match="alone"):
        assert np.isnan(c2s.tl.descendant_inertia(adata).loc["cell2state", "pvalue"])
        c2s.tl.rename_vertices(adata, "fate")
    assert "hold for these subjects alone" in c2s.get.methods(adata) and "F0" in c2s.get.summary(adata).index


def test_differences_between_founders_are_signal_and_mark_vertices():
    adata = planted.quick_fit(cohorts.founders(60, 4, linked=True), subject_key="subject")
    assert held_out(adata)["pvalue"] < 1e-6 and markers_found(adata) == N_MARKERS
    c2s.tl.vertex_markers(adata, method="wilcoxon")
    best = c2s.get.markers(adata).nlargest(N_MARKERS, "scores")
    assert best["names"].str.startswith("marker").all()
    assert 4 < best["scores"].min() <= best["scores"].max() < np.sqrt(0.75 * 60)  # the most that 60 ranks can give


def test_vertex_markers_compare_each_patient_with_itself(patients):
    adata = c2s.tl.vertex_markers(patients, method="wilcoxon", copy=True)
    found = c2s.get.markers(adata, pval_cutoff=0.05).query("logfoldchanges > 1")
    assert sorted(found["names"]) == [f"marker_{i}" for i in range(N_MARKERS)]
    assert found["scores"].max() < np.sqrt(1.5 * 12)  # the most that 12 sets of three ranks can give


@without_signal
def test_a_new_patient_is_scored_and_not_new_clones_of_known_ones():
    """Within these founders a clone is predicted by its sisters, and nothing tells a new founder's bias."""
    adata = planted.quick_fit(cohorts.founders(16, 10, linked=False), subject_key="subject")
    with planted.one_fold_assignment():
        table = c2s.tl.evaluate(adata, "fate", n_comps=2, n_splits=2).query("metric == 'r2' and sample == 'out'")
    assert table["score"].max() < 0.1 and (table["n_subjects"] == 16).all()
    assert held_out(adata)["pvalue"] > 0.05 and held_out(adata)["r2"] > -0.3


@without_signal
def test_standard_errors_grow_where_patients_differ(patients):
    differing = planted.quick_fit(cohorts.patients([0.8, -0.4] * 6, 40), **PATIENTS)
    c2s.tl.predict(differing, "fate")
    wide, narrow = (c2s.get.prediction(adata, "fate", statistic="se")["F0"].mean() for adata in (differing, patients))
    assert wide > 1.5 * narrow


@pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*")
def test_subjects_are_saved_projected_and_counted_there(patients, tmp_path):
    patients.copy().write_h5ad(tmp_path / "a.h5ad")
    read = ad.read_h5ad(tmp_path / "a.h5ad")
    for table in (c2s.get.evidence, state_rows):
        pd.testing.assert_frame_equal(table(read), table(patients))

    def score(effects):
        new = c2s.tl.project(cohorts.patients(effects, 100, seed=1), read, use_rep="X_pca", copy=True)
        return c2s.tl.evaluate(new, "fate").iloc[0]

    alike, unlike = score([0.5] * 6), score([0.8, 0.8, 0.8, 0.8, -0.3, 0])
    assert alike["low"] > 0.2 and alike["n_subjects"] == 6
    assert unlike["low"] < 0 < 0.1 < unlike["score"]


def test_dask_gives_the_same(patients):
    lazy = cohorts.patients([0.5] * 12, 40)
    lazy.obsm["X_pca"] = da.from_array(lazy.obsm["X_pca"], (700, -1))
    c2s.tl.predict(planted.quick_fit(lazy, **PATIENTS), "fate")
    pd.testing.assert_frame_equal(c2s.get.evidence(lazy), c2s.get.evidence(patients))


@without_signal
def test_an_outcome_of_the_patient_points_to_arms(patients):
    with pytest.warns(UserWarning, match="same for all clones of a subject.*condition_key='arm'"):
        adata = c2s.tl.predict(patients, "arm", copy=True)
    assert np.isnan(c2s.get.evidence(adata).loc["arm", "pvalue"])
    with pytest.warns(UserWarning, match="condition_key='arm'"):
        assert c2s.tl.mutual_information(patients, "arm")["pvalue"].isna().all()


def test_a_group_in_one_patient_has_no_interval_and_no_test(patients):
    adata = patients.copy()
    adata.obs["state"] *= adata.obs["subject"] == "s0"
    row = state_rows(adata).iloc[0]
    assert row[["low", "high", "effect_low", "pvalue"]].isna().all() and "one subject" in row["note"]


def test_power_says_that_it_plans_in_clones(patients, monkeypatch):
    monkeypatch.setattr("cell2state_sc._core.assess.power.MAX_DRAWS", 3)
    with pytest.warns(UserWarning, match="plans in clones, not in subjects"):
        assert "not in subjects" in c2s.tl.power(patients, "fate", n_clones=40)["note"].item()


@without_signal
def test_a_barcode_in_two_subjects_is_two_clones_and_changed_subjects_are_noticed(patients, fitted):
    shared = cohorts.patients([0.8] * 6, 30)
    shared.obs["clone"] = shared.obs["clone"].str[1:].astype(int) % 30
    clones = c2s.get.clones(planted.quick_fit(shared, subject_key="subject"))
    assert len(clones) == 180 and clones.index.names == ["subject", "clone"]

    merged = patients.copy()
    merged.obs["subject"] = merged.obs["subject"].str[-1].astype(int) % 4
    with pytest.raises(ValueError, match="subjects in 'subject' are no longer those of the fit"):
        state_rows(merged)
    shared.obs["subject"] = shared.obs["subject"].where(shared.obs["subject"] > "s1")
    with pytest.warns(UserWarning, match="barcoded cells have no subject"):
        planted.quick_fit(shared, subject_key="subject")
    with pytest.raises(ValueError, match="within one subject of 'day'"):
        planted.fit(fitted, subject_key="day")
    with pytest.raises(ValueError, match="`per_subject` needs subjects"):
        state_rows(fitted, per_subject=True)


def test_founders_as_replicates_over_many_days_are_refused_at_once():
    adata = cohorts.founders(400, 3, linked=True)
    adata.obs["day"] = adata.obs["day"].where(~planted.early(adata), np.arange(adata.n_obs) % 4)
    with pytest.raises(ValueError, match="400 replicates .* 4 source.*`subject_key` alone"):
        planted.fit(adata, **PATIENTS)


def test_effects_on_growth_and_between_arms_are_log_ratios_within_replicates():
    """One replicate was sampled ten times as deeply, and holds most of the resistant clones."""
    hazards = [screens.hazards(0.3 * depth, 0.1 * depth) for depth in (1, 10)]
    parts = [
        screens.screen(2000, arms, mix=mix) for arms, mix in zip(hazards, ([0.1, 0, 0.9], [0.6, 0, 0.4]), strict=True)
    ]
    adata = planted.quick_fit(
        ad.concat(parts, label="sample", index_unique="-"), condition_key="arm", replicate_key="sample"
    )
    for outcome, control in (("growth", None), ("growth", "DMSO"), ("survival", "DMSO")):
        row = c2s.tl.vertex_fates(adata, outcome, groupby="state", condition=screens.DRUG, control=control).iloc[0]
        assert row["effect"] == pytest.approx(np.log(8), abs=0.25)
        assert 0.05 < row["effect_high"] - row["effect_low"] < 1


@pytest.mark.seeds
@without_signal
@pytest.mark.parametrize("design", ["patients", "mice", "founders"])
def test_subjects_that_differ_at_random_give_no_finding(design):
    found = []
    for seed in range(20):
        rng, arms = np.random.default_rng(seed), KNOCKOUT if design == "mice" else {}
        if design == "patients":
            adata = planted.quick_fit(
                cohorts.patients(rng.normal(0, 0.35, 6), rng.integers(30, 200, 6), seed=seed), **PATIENTS
            )
        elif design == "mice":
            adata = planted.quick_fit(cohorts.patients(rng.normal(0.3, 0.3, 6), 100, seed=seed), **MICE)
        else:
            adata = planted.quick_fit(cohorts.founders(16, 10, linked=False, seed=seed), subject_key="subject")
        pvalues = state_rows(adata, **arms)["pvalue"].item(), held_out(adata, **arms)["pvalue"]
        found.append([*(not pvalue >= 0.05 for pvalue in pvalues), markers_found(adata, **arms) > 0])
    assert np.sum(found, axis=0).max() <= binom.ppf(0.98, len(found), 0.05)
