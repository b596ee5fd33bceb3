"""Effects of the design that must not pass for findings, or give them the wrong sign."""

import cohorts
import numpy as np
import planted
import pytest
import scipy.sparse as sp
from cohorts import of_state
from scipy.stats import binom
from tables import observe

import cell2state_sc as c2s
from cell2state_sc._core.assess.findings import Findings
from cell2state_sc._core.predict.comparison import Comparison
from cell2state_sc._core.predict.family import NUMBERS, SURVIVAL
from cell2state_sc._core.predict.target import Target

VERSUS = {"condition": "drug", "control": "DMSO"}


def descendants(rng, is_slow, spared=0.1):
    """Clones x (drug, control). Each arm has about as many late cells as there are clones."""
    size = np.where(is_slow, 0.3, 1.3) * rng.lognormal(0, 0.4, len(is_slow))
    return rng.poisson(np.c_[10 * size * (rng.random(len(size)) < spared), size])


def survival(amounts):
    arms = (Target.of(observe(counts > 0), SURVIVAL) for counts in amounts.T)
    return Comparison.between(*arms, np.empty((len(amounts), 0)), amounts, paired=True)


def test_slow_growth_is_no_resistance_and_a_slow_state_can_still_resist():
    rng, is_slow = np.random.default_rng(0), np.arange(2000) < 600
    X = sp.csr_array(is_slow[:, None])
    found = [Findings.of(survival(descendants(rng, is_slow)), X) for _ in range(40)]
    assert np.median([each.unconfirmed for each in found]) < 1e-4
    assert sum(each.pvalues.item() < 0.05 for each in found) <= binom.ppf(0.95, len(found), 0.05)
    assert Findings.of(survival(descendants(rng, is_slow, np.where(is_slow, 0.3, 0.1))), X).pvalues.item() < 1e-6


def test_no_tool_calls_a_slow_state_resistant():
    rng, is_slow = np.random.default_rng(0), np.arange(1500) < 500
    amounts = descendants(rng, is_slow)
    late, arm = (np.repeat(index.ravel(), amounts.ravel()) for index in np.indices(amounts.shape))
    early = rng.normal(size=(1500, 4)) + 6 * np.outer(is_slow, np.eye(4)[0])
    state, arms = is_slow[np.r_[:1500, late]] * 1, np.r_[[None] * 1500, np.array(["drug", "DMSO"])[arm]]
    adata = planted.pack(early, range(1500), rng.normal(size=(len(late), 4)), late, state=state, arm=arms)
    adata = planted.quick_fit(cohorts.with_genes(adata, 1, rng), condition_key="arm")

    row = of_state(c2s.tl.vertex_fates(adata, "survival", groupby="state", **VERSUS)).iloc[0]
    assert row["effect"] > 0.5 and np.isnan(row["pvalue"]) and "size" in row["note"]
    genes = c2s.tl.fate_markers(adata, "survival", **VERSUS)
    assert genes["pvals_adj"].min() > 0.05
    assert genes["scores"].max() > 3 and "size" in genes["note"][genes["scores"].idxmax()]
    with pytest.warns(UserWarning, match="does not predict"), pytest.warns(UserWarning, match="merely grow slowly"):
        c2s.tl.predict(adata, "survival", **VERSUS)


def test_an_effect_in_both_arms_is_no_difference_where_one_arm_has_more_of_the_state():
    rng, is_first = np.random.default_rng(0), np.arange(2000) < 1000
    state = rng.random(2000) < np.where(is_first, 0.5, 0.05)
    arms = (Target.of(observe(state + rng.normal(0, 0.3, 2000), own), NUMBERS) for own in (is_first, ~is_first))
    arms = (arm.with_units(lambda units: observe(state, stratum=is_first * 1).units) for arm in arms)
    target = Comparison.between(*arms, np.empty((2000, 0)), np.ones((2000, 2)), paired=False)
    assert Findings.of(target, sp.csr_array(state[:, None])).pvalues.item() > 0.05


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
    assert adata.obs.query("state == 1")["cell2state_vertex"].mode().item() == "F1"
