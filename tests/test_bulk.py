"""A fit whose future is a table of bulk counts."""

import anndata as ad
import bulks
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import screens
from bulks import DRUG, PLAIN, RESISTANT, SLOW
from hypothesis import given
from hypothesis import strategies as st

import cell2state_sc as c2s
from cell2state_sc._core.design import reads as rules

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


@pytest.fixture(scope="module")
def data():
    return bulks.screen()


@pytest.fixture(scope="module")
def screen(data):
    with planted.one_fold_assignment():
        return bulks.fit(*data)


def raised(adata, outcome):
    table = c2s.tl.fate_markers(adata, outcome, **DRUG)
    return table.query("pvals_adj < 0.05 and scores > 0")["names"].str.split("_").str[0].value_counts()


@pytest.mark.parametrize("outcome", ["growth", "survival"])
def test_resistance_is_found_with_its_genes(screen, outcome):
    table = bulks.by_state(screen, outcome)
    assert table.loc[RESISTANT, "pvalue"] < 1e-4 and table.loc[RESISTANT, "effect"] > 1
    found = raised(screen, outcome)
    assert found["resist"] == screens.N_MARKERS and found.sum() <= screens.N_MARKERS + 2
    adata = c2s.tl.predict(screen, outcome, key_added="change", copy=True, **DRUG)
    assert c2s.get.evidence(adata).loc["change", "pvalue"] < 0.01
    assert c2s.get.prediction(adata, "change").groupby(adata.obs["state"]).mean().iloc[:, 0].idxmax() == RESISTANT


def test_the_log_ratio_and_survival_are_the_planted_ones(screen):
    means = bulks.by_state(screen)["mean"]
    assert means[RESISTANT] - means[PLAIN] == pytest.approx(np.log(6), abs=0.5)
    survival = bulks.by_state(screen, "survival", condition="drug")
    assert ((survival["low"] < [0.6, 0.1, 0.1]) & (survival["high"] > [0.6, 0.1, 0.1])).all()


def is_fooled(seed, **options):
    adata = bulks.fit(*bulks.screen(resistance=1, seed=seed, **options))
    return [bulks.by_state(adata, outcome).loc[SLOW, "pvalue"] < 0.05 for outcome in ("growth", "survival")]


@pytest.mark.parametrize("by_cell", [False, True])
def test_a_slow_state_is_neither_resistant_nor_sensitive(by_cell):
    assert not any(is_fooled(0, by_cell=by_cell))


@pytest.mark.seeds
@pytest.mark.filterwarnings("ignore:.*predicts too little")  # Without resistance, a fit has little to find.
@pytest.mark.parametrize("options", [{}, {"by_cell": True}, {"by_cell": True, "cells": 12}])
def test_a_slow_state_seldom_passes(options):
    assert np.sum([is_fooled(seed, **options) for seed in range(12)], axis=0).max() <= 2  # 3 has a chance of 2%.


def test_a_shallow_control_does_not_make_a_slow_state_resistant():
    adata, state = bulks.early_cells(1500)
    rng = np.random.default_rng(0)
    size = pd.Series(np.where(state == SLOW, 0.2, 1) * rng.lognormal(0, 0.8, len(state)), state.index)
    reads = [bulks.sequenced(size.to_frame(arm), rng, depth) for arm, depth in (("DMSO", 8), ("drug", 200))]
    adata = bulks.fit(adata, pd.concat(reads, axis=1))
    assert abs(bulks.by_state(adata).loc[SLOW, "effect"]) < 0.15


def test_damping_large_clones_adds_power(screen, monkeypatch):
    damped = c2s.tl.fate_markers(screen, "growth", **DRUG)
    monkeypatch.setattr("cell2state_sc._core.infer.counts.FEW_COUNTS", np.inf)
    plain = c2s.tl.fate_markers(screen, "growth", **DRUG)
    scores = [screens.genes_of(table, "resist")["scores"].mean() for table in (damped, plain)]
    assert scores[0] > 1.1 * scores[1]


def test_swapping_the_arms_turns_the_sign_alone(screen):
    for outcome in ("growth", "survival"):
        ours, swapped = (
            bulks.by_state(screen, outcome),
            bulks.by_state(screen, outcome, condition="DMSO", control="drug"),
        )
        np.testing.assert_allclose(ours["effect"], -swapped["effect"], atol=1e-3)
        np.testing.assert_allclose(np.log(ours["pvalue"]), np.log(swapped["pvalue"]), rtol=0.02)


def test_depth_and_a_jackpot_change_no_conclusion(data, screen):
    adata, reads = data
    reads = reads * [1, 1, 20, 20]
    slow = adata.obs.query("state == @SLOW")["clone"].iloc[0]
    reads.loc[slow, "drug_0"] = 3 * reads["drug_0"].sum()
    changed, table = bulks.by_state(bulks.fit(adata, reads)), bulks.by_state(screen)
    assert changed.loc[RESISTANT, "pvalue"] < 1e-4 and not changed.loc[SLOW, "pvalue"] < 0.05
    assert changed.loc[SLOW, "low"] < table.loc[PLAIN, "mean"] < changed.loc[SLOW, "high"]
    assert changed.loc[RESISTANT, "effect"] == pytest.approx(table.loc[RESISTANT, "effect"], abs=0.4)


@given(st.lists(st.integers(50, 100), min_size=20, max_size=40), st.lists(st.integers(1, 4000), max_size=2))
def test_depth_is_the_total_in_which_no_jackpot_passes_its_share(usual, jackpots):
    reads = np.array(usual + jackpots, "f8")
    depth = rules.depth(reads)
    assert np.minimum(reads, rules.LARGEST_SHARE * depth).sum() == pytest.approx(depth)


def counted(reads, average, unit="reads"):
    arm = np.zeros(len(average), int)
    return rules.BulkCounts.of(reads, np.array(average), arm, normalize=True, is_whole=True, unit=unit)


@pytest.mark.parametrize("n_survivors", [1, 2, 5, 9, 30])
def test_strays_beside_a_few_survivors_are_no_survival(n_survivors):
    reads = np.random.default_rng(0).poisson(2, (900, 1)) + 2e6 / n_survivors * (np.arange(900) < n_survivors)[:, None]
    assert counted(reads, [rules.depth(reads[:, 0]) / 900]).survived.sum() == n_survivors


def test_frequencies_and_unequal_repeats_give_what_counts_give(data):
    adata, reads = data[0], data[1].where(data[1] > 5, 0)[["DMSO_0", "drug_0"]]
    tables = []
    for table in (reads, reads.assign(drug_1=reads["drug_0"]) * 1e-7):
        added = bulks.add(adata, table, normalize=False)
        c2s.tl.cell2state(added, "clone", bulk_key="bulk")
        tables.append(bulks.by_state(added))
    np.testing.assert_allclose(tables[0]["mean"], tables[1]["mean"], atol=0.01)


def test_a_shallow_repeat_counts_for_little_and_strays_keep_their_amount_without_surviving():
    reads = np.array([[1000, 0], [1000, np.nan], [1000, 0], [100, 0], [20, 0], [np.nan, np.nan]])
    found = counted(reads, [1000, 0.2])
    np.testing.assert_allclose(found.amounts[:, 0], [0.98, 1, 0.98, 0.1, 0.02, 0], atol=0.005)
    assert found.survived[:, 0].tolist() == [True] * 4 + [False] * 2
    assert counted(reads, [1000, 0.2], "molecules").survived[:, 0].tolist() == [True] * 5 + [False]


def test_sorted_fates_are_shares_that_name_the_vertices():
    adata, state = bulks.early_cells(300)
    truth = 0.1 + 0.7 * np.eye(3)
    counts = pd.DataFrame(np.random.default_rng(0).multinomial(50, truth[state]), state.index, ["T", "B", "NK"])
    c2s.pp.add_bulk(adata, counts, normalize=False)
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk")
    c2s.tl.predict(adata, "bulk")
    np.testing.assert_allclose(c2s.get.prediction(adata, "bulk").groupby(adata.obs["state"]).mean(), truth, atol=0.07)
    c2s.tl.rename_vertices(adata, "bulk")
    assert list(pd.crosstab(adata.obs["state"], adata.obs["cell2state_vertex"]).idxmax(axis=1)) == ["T", "B", "NK"]
    shares = c2s.get.clones(adata, "bulk", categories=["T", "B"])["T"].dropna()
    np.testing.assert_allclose(shares, (counts["T"] / (counts["T"] + counts["B"]))[shares.index], rtol=1e-5)
    with pytest.raises(ValueError, match="takes no `condition`"):
        c2s.tl.predict(adata, "bulk", condition="T")


def test_replicates_subjects_and_covariates_are_counted(data):
    adata, reads = data[0].copy(), data[1]
    adata.obs["mouse"] = adata.obs["clone"].str[1:].astype(int) % 6
    adata.obs["depth"] = np.random.default_rng(0).normal(size=adata.n_obs)
    mouse = adata.obs.groupby("clone")["mouse"].first()
    tables = {f"{name}_{m}": reads.loc[mouse == m, name] * (1 + m) for name in reads for m in range(6)}
    sheet = pd.DataFrame([(name.split("_")[0], name[-1]) for name in tables], list(tables), ["arm", "mouse"])
    c2s.pp.add_bulk(adata, tables, samples=sheet, replicate_key="mouse")
    with pytest.raises(ValueError, match="replicate_key='mouse'"):
        c2s.tl.cell2state(adata, "clone", bulk_key="bulk")
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk", replicate_key="mouse", subject_key="mouse", covariates="depth")
    row = bulks.by_state(adata).loc[RESISTANT]
    assert row["n_subjects"] == 6 and 1e-8 < row["pvalue"] < 0.05
    assert row["effect_low"] < np.log(6) < row["effect_high"]


def test_arms_with_their_own_clones_are_compared_by_animal(data):
    adata, reads = data[0].copy(), data[1]
    adata.obs["mouse"] = adata.obs["clone"].str[1:].astype(int) % 8
    mouse, arms = adata.obs.groupby("clone")["mouse"].first(), ["DMSO", "drug"] * 4
    tables = {m: reads.loc[mouse == m, f"{arm}_0"] for m, arm in enumerate(arms)}
    with pytest.warns(UserWarning, match="Most clones of the replicates '1', '3', '5', '7'"):
        c2s.pp.add_bulk(adata, tables, samples=pd.DataFrame({"arm": arms, "mouse": range(8)}), replicate_key="mouse")
    c2s.tl.cell2state(adata, "clone", bulk_key="bulk", replicate_key="mouse")
    row = bulks.by_state(adata).loc[RESISTANT]
    assert row["n_subjects"] == 8 and row["effect"] > 1
    with pytest.raises(ValueError, match="one arm alone"):
        c2s.tl.predict(adata, "bulk")


def test_a_time_chooses_the_source_cells(data):
    adata = data[0].copy()
    adata.obs["day"] = np.where(np.arange(adata.n_obs) % 4, 0, 7)
    adata = bulks.fit(adata, data[1], time_key="day", source=0)
    assert (adata.obs["cell2state_role"].isin(["ancestor", "source"]) == (adata.obs["day"] == 0)).all()


def test_dask_gives_the_same_fit(data, screen):
    adata = data[0].copy()
    adata.obsm["X_pca"] = da.from_array(adata.obsm["X_pca"], chunks=(500, -1))
    np.testing.assert_allclose(bulks.fit(adata, data[1]).obsm["X_cell2state"], screen.obsm["X_cell2state"], atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*([Zz]arr|Consolidated).*")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_it_saves_and_subsets(screen, tmp_path, kind):
    getattr(screen.copy(), f"write_{kind}")(tmp_path / f"a.{kind}")
    loaded = getattr(ad, f"read_{kind}")(tmp_path / f"a.{kind}")
    pd.testing.assert_frame_equal(bulks.by_state(loaded), bulks.by_state(screen))
    part = loaded[::-2].copy()
    amounts = c2s.get.clones(part, "growth", condition="drug")["growth"]
    np.testing.assert_allclose(amounts, c2s.get.clones(screen, "growth", condition="drug")["growth"][amounts.index])


def test_projected_cells_are_scored_on_their_own_counts(screen):
    reference = c2s.tl.predict(screen, "survival", condition="drug", copy=True)
    new = bulks.add(*bulks.screen(400, seed=1))
    c2s.tl.project(new, reference, use_rep="X_pca")
    scores = c2s.tl.evaluate(new, "survival", condition="drug").set_index(["method", "metric"])["score"]
    assert scores["cell2state", "auroc"] > 0.65


def test_the_overview_and_methods_invent_no_late_cells(screen):
    adata = c2s.tl.predict(screen, "growth", key_added="change", copy=True, **DRUG)
    assert len(c2s.pl.overview(adata, "change", basis="pca", return_fig=True).axes) >= 5
    methods = c2s.get.methods(adata)
    assert "counted in bulk, in 4 samples" in methods and "late cells" not in methods
    assert not adata.obs["cell2state_role"].isin(["descendant", "target"]).any()


@pytest.mark.parametrize(
    "call",
    [c2s.tl.descendant_inertia, c2s.tl.mutual_information, c2s.pl.descendants, lambda a: c2s.tl.predict(a, "state")],
)
def test_what_needs_late_cells_says_so(screen, call):
    with pytest.raises(ValueError, match="late cells, and the fit has only"):
        call(screen.copy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bulk_key": "reads"}, "add_bulk"),
        ({"bulk_key": "bulk", "condition_key": "batch"}, "Leave out `condition_key`"),
        ({"bulk_key": "bulk", "source": 1}, "time_key"),
        ({"bulk_key": "bulk", "flavor": "paper"}, "needs the state of late cells"),
        ({"bulk_key": "bulk", "clone_key": "state"}, "different counts"),
        ({}, "`time_key`.*or `bulk_key`"),
    ],
)
def test_a_wrong_call_changes_nothing(data, options, message):
    adata = bulks.add(*data)
    before = planted.contents(adata)
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        c2s.tl.cell2state(adata, **{"clone_key": "clone"} | options)
    assert planted.contents(adata) == before


@pytest.mark.filterwarnings("ignore:.*no vertices are named")
def test_a_jackpot_in_each_repeat_makes_no_giant():
    adata, reads = bulks.screen(300)
    jackpots = reads.copy()
    for i in range(reads.shape[1]):
        jackpots.iloc[jackpots.index.get_loc(adata.obs["clone"].unique()[i]), i] = 10 * reads.iloc[:, i].max()
    largest, sheet = [], pd.DataFrame({"arm": "late", "mouse": range(4)}, reads.columns)
    for table in (reads, jackpots):
        c2s.pp.add_bulk(adata, table, samples=sheet, sample_key="mouse")
        c2s.tl.cell2state(adata, "clone", bulk_key="bulk")
        largest.append(c2s.get.clones(adata, "growth")["growth"].max())
    assert largest[1] < 1.3 * largest[0]
