"""Clones that are larger, barcodes that are missed, filters and days: none of them is growth or fate."""

import bulks
import numpy as np
import pandas as pd
import planted
import pytest
from designs import Design
from scipy.stats import binom

import cell2state_sc as c2s
from cell2state_sc._core.design.detection import detection_weights

pytestmark = pytest.mark.filterwarnings("ignore:.*may be noise")


def sampled(seed, *, n=4000, larger=1, faster=1, read=1, read_late=1, fewest=1, whole=False, late=1.0):
    """Both times sample each clone by its size. State 1 differs as the arguments say, and makes A with 0.8."""
    rng = np.random.default_rng(seed)
    state = (rng.random(n) < 0.4) * 1
    size = rng.lognormal(0, 0.7, n) * np.where(state, larger, 1)
    n_early = 1 + rng.poisson(size) if whole else rng.poisson(1.3 * size)
    n_late = rng.poisson(late * (n_early / 2 if whole else size) * np.where(state, faster, 1))
    early, later = np.repeat(np.arange(n), n_early), np.repeat(np.arange(n), n_late)
    is_a, clone = rng.random(len(later)) < np.where(state, 0.8, 0.2)[later], np.r_[early, later]
    adata = planted.pack(
        rng.normal(size=(len(early), 4)) + 7 * np.eye(4)[state[early]],
        early,
        rng.normal(size=(len(later), 4)) + 7 * np.eye(4)[2 + is_a],
        later,
        state=state[clone],
        fate=np.r_[np.full(len(early), None), np.where(is_a, "A", "B")],
    )
    is_read = rng.random(adata.n_obs) < np.r_[np.where(state[early], read, 1), np.where(is_a, read_late, 1)]
    adata.obs["clone"] = adata.obs["clone"].where(is_read & ((n_early + n_late)[clone] >= fewest))
    adata.obsm["genes"] = rng.normal(state[clone, None], size=(adata.n_obs, 30))
    return Design(adata, {}, {}).fitted()


def row(adata, outcome, **options):
    return c2s.tl.vertex_fates(adata, outcome, groupby="state", **options).query("group == '1'").iloc[0]


NUISANCES = {
    "larger clones": {"larger": 2.5},
    "all early cells seen": {"larger": 2.5, "whole": True},
    "missed early": {"read": 0.5},
    "silenced late": {"read_late": 0.35},
    "singletons dropped": {"larger": 0.4, "fewest": 2},
}


@pytest.mark.parametrize("name", NUISANCES)
def test_no_group_gene_or_prediction_finds_growth_or_survival(name):
    adata, *others = (sampled(seed, **NUISANCES[name]) for seed in range(3))
    rows = [row(each, outcome) for each in (adata, *others) for outcome in ("growth", "survival")]
    assert sum(not found["effect_low"] < 0 < found["effect_high"] for found in rows) <= 1  # of six 95% intervals
    for outcome in ("growth", "survival"):
        assert c2s.tl.fate_markers(adata, outcome, modality="genes")["pvals_adj"].min() > 0.05
        c2s.tl.predict(adata, outcome)
        assert c2s.get.evidence(adata).loc[outcome, "pvalue"] > 0.01  # of ten tests


@pytest.mark.seeds
@pytest.mark.parametrize("name", NUISANCES)
def test_they_seldom_do(name):
    fits = (sampled(seed, n=2000, **NUISANCES[name]) for seed in range(1, 17))
    found = [[row(adata, outcome)["pvalue"] < 0.05 for outcome in ("growth", "survival")] for adata in fits]
    assert np.sum(found, axis=0).max() <= binom.ppf(0.99, 16, 0.05)


@pytest.mark.parametrize("options", [{"larger": 2.5}, {"fewest": 2}], ids=str)
def test_faster_growth_is_found_at_its_size(options):
    found = row(sampled(0, faster=2, **options), "growth")
    assert found["effect"] == pytest.approx(np.log(2), abs=0.15) and found["pvalue"] < 1e-6 and not found["note"]


def test_the_note_names_the_reading_that_took_a_finding_away():
    assert "barcode was missed" in row(sampled(0, read=0.5), "growth")["note"]
    assert "all that a clone had" in row(sampled(0, larger=2.5, whole=True), "growth")["note"]
    single = planted.quick_fit(planted.states(300, sisters=0, growth=[1, 3, 1]))
    assert "size and growth" in row(single, "growth")["note"] and row(single, "growth")["pvalue"] < 1e-6


def test_the_interval_of_a_silenced_fate_reaches_its_true_share():
    found = row(sampled(0, read_late=0.35, late=3), "fate")
    assert (
        found["mean"] == pytest.approx(0.58, abs=0.03)
        and found["low"] < 0.58
        and found["high"] == pytest.approx(0.81, abs=0.025)
    )
    assert row(sampled(0, late=3), "fate")["high"] - row(sampled(0, late=3), "fate")["low"] < 0.05


def test_rates_are_those_within_samples():
    rng, sample = np.random.default_rng(0), np.arange(40_000) % 2
    state = 1 * (rng.random(40_000) < np.array([0.2, 0.8])[sample])
    by_state, by_sample = (rng.random(40_000) < np.array([0.8, 0.4])[codes] for codes in (state, sample))
    weights = detection_weights(by_state, state, sample)
    assert weights.max() / weights.min() == pytest.approx(2, abs=0.1)
    assert detection_weights(by_sample, state, sample) is None


def test_a_rich_sample_gets_no_warning_of_dropped_clones():
    """It would warn otherwise."""
    assert row(planted.quick_fit(planted.states(300, growth=[9, 18, 9])), "growth")["pvalue"] < 0.01


@pytest.mark.parametrize("cut_arms", [["DMSO"], ["DMSO", "drug"]], ids=str)
def test_a_table_cut_at_a_least_count_makes_no_slow_state_resistant(cut_arms):
    adata, state = bulks.early_cells(2000)
    rng = np.random.default_rng(0)
    size = pd.Series(np.where(state == bulks.SLOW, 0.25, 1) * rng.lognormal(0, 0.6, len(state)), state.index)
    reads = pd.concat([bulks.sequenced(size.to_frame(arm), rng, d) for arm, d in (("DMSO", 40), ("drug", 200))], axis=1)
    is_cut = reads.columns.str.split("_").str[0].isin(cut_arms)
    found = bulks.by_state(bulks.fit(adata, reads.mask((reads < 20) & is_cut, 0))).loc[bulks.SLOW]
    assert found["effect"] > 0.3 and found["effect_low"] < 0 and "least count" in found["note"]


def two_days(seed, effect):
    """A is rare on day 4 and common on day 5, when most descendants of state 1 were sampled."""
    rng = np.random.default_rng(seed)
    state, late = np.arange(1000) % 2, np.repeat(np.arange(1000), 4)
    is_later = rng.random(4000) < np.where(state, 0.85, 0.3)[late]
    is_a = rng.random(4000) < np.where(is_later, 0.7, 0.1) + effect * state[late]
    early, later = (
        rng.normal(size=(1000, 4)) + 6 * np.eye(4)[state],
        rng.normal(size=(4000, 4)) + 6 * np.eye(4)[2 + is_a],
    )
    fate = np.r_[np.full(1000, None), np.where(is_a, "A", "B")]
    adata = planted.pack(early, range(1000), later, late, state=state[np.r_[:1000, late]], fate=fate)
    adata.obs["day"] -= np.r_[np.zeros(1000, int), ~is_later]
    return Design(adata, {"target": [4, 5]}, {}).fitted()


def test_late_cells_are_compared_within_their_day():
    adata = two_days(0, 0)
    c2s.tl.predict(adata, "fate")
    assert (
        row(adata, "fate")["pvalue"] > 0.05
        and c2s.get.evidence(adata).loc[["fit:state", "fate"], "pvalue"].min() > 0.05
    )
    assert np.ptp(c2s.get.prediction(adata, "fate")["A"].groupby(adata.obs["state"]).mean()) < 0.05
    assert row(two_days(0, 0.2), "fate")["effect"] == pytest.approx(0.2, abs=0.04)
