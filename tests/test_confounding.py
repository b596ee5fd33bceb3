"""Effects of the design that must not pass for findings, or give them the wrong sign."""

import cohorts
import numpy as np
import planted
import pytest
from cohorts import of_state

import cell2state_sc as c2s

VERSUS = {"condition": "drug", "control": "DMSO"}


def descendants(rng, is_slow, spared=0.1):
    """Clones x (drug, control). Each arm has about as many late cells as there are clones."""
    size = np.where(is_slow, 0.3, 1.3) * rng.lognormal(0, 0.4, len(is_slow))
    return rng.poisson(np.c_[10 * size * (rng.random(len(size)) < spared), size])


def slow_and_resistant(seed, n_clones=3000, spared=0.35):
    """State 1 grows slowly in both arms. The drug spares a tenth of the clones, and more of those in state 2."""
    rng = np.random.default_rng(seed)
    state = rng.choice(3, n_clones, p=[0.55, 0.3, 0.15])
    amounts = descendants(rng, state == 1, np.where(state == 2, spared, 0.1))
    late, arm = (np.repeat(index.ravel(), amounts.ravel()) for index in np.indices(amounts.shape))
    early = rng.normal(size=(n_clones, 4)) + 6 * np.eye(4)[state]
    state, arms = state[np.r_[:n_clones, late]], np.r_[[None] * n_clones, np.array(["drug", "DMSO"])[arm]]
    adata = planted.pack(
        early, range(n_clones), rng.normal(size=(len(late), 4)), late, state=(state == 1) * 1, arm=arms
    )
    adata = cohorts.with_genes(adata, 1, rng)
    adata.obs["kind"] = state
    return planted.quick_fit(adata, condition_key="arm")


def test_no_tool_calls_a_slow_state_resistant():
    adata = slow_and_resistant(0, spared=0.1)
    row = of_state(c2s.tl.vertex_fates(adata, "survival", groupby="state", **VERSUS)).iloc[0]
    assert abs(row["effect"]) < 0.4 and row["pvalue"] > 0.05 and row["effect_low"] < 0 < 1 < row["effect_high"]
    assert c2s.tl.fate_markers(adata, "survival", **VERSUS)["pvals_adj"].min() > 0.05
    with pytest.warns(UserWarning, match="does not predict"):
        c2s.tl.predict(adata, "survival", **VERSUS)
    scores = c2s.tl.evaluate(adata, "survival", n_comps=2, n_splits=3, **VERSUS)
    assert scores.query("sample == 'out' and metric == 'r2'")["low"].max() <= 0


def test_beside_a_resistant_state_a_slow_one_is_predicted_like_the_rest():
    adata = slow_and_resistant(1, 6000)
    c2s.tl.predict(adata, "survival", key_added="drug", **VERSUS)
    new = planted.projected(adata, adata.obsm["X_pca"][:6000])
    for each in (adata, new):
        plain, slow, resistant = (
            c2s.get.prediction(each, "drug")["drug"].groupby(adata.obs["kind"][:6000].to_numpy()).mean()
        )
        assert abs(slow - plain) < 0.3 and resistant - plain == pytest.approx(np.log(3.5), abs=0.35)


def test_an_effect_in_both_arms_is_no_difference_where_one_arm_has_more_of_the_state():
    rng, arm = np.random.default_rng(0), np.arange(2000) // 1000
    state = (rng.random(2000) < np.array([0.5, 0.05])[arm]) * 1
    adata = cohorts.study(rng, arm, state, 0.15 + 0.7 * state, np.zeros((2, 5)))
    adata.obs["arm"] = adata.obs["subject"].map({"s0": "drug", "s1": "DMSO"})
    planted.quick_fit(adata, condition_key="arm")
    assert c2s.tl.vertex_fates(adata, "fate", groupby="state", **VERSUS)["pvalue"].min() > 0.05
    assert c2s.tl.fate_markers(adata, "fate", **VERSUS)["pvals_adj"].min() > 0.05
    with pytest.warns(UserWarning, match="does not predict"):
        c2s.tl.predict(adata, "fate", **VERSUS)


def test_names_and_marks_follow_the_effect_within_replicates():
    """The state 1 makes less F0 in both replicates, and is common in the one that makes most."""
    rng, replicate = np.random.default_rng(0), np.arange(800) % 2
    state = (rng.random(800) < np.array([0.1, 0.9])[replicate]) * 1
    adata = cohorts.study(rng, replicate, state, np.array([0.35, 0.95])[replicate] - 0.3 * state, np.zeros((2, 5)))
    table = c2s.tl.vertex_fates(planted.quick_fit(adata, replicate_key="subject"), "fate", groupby="state")
    first = table.query("outcome == 'F0'")
    assert first["mean"].is_monotonic_increasing
    np.testing.assert_allclose(first["effect"], [0.3, -0.3], atol=0.07)

    ax = c2s.pl.vertex_fates(first, show=False)
    assert {line.get_marker(): list(line.get_ydata()) for line in ax.lines} == {"^": [0], "v": [1]}
    c2s.tl.rename_vertices(adata, "fate")
    assert adata.obs.query("state == 1")["cell2state_vertex"].mode().item() == "F1-enriched"
