"""`tl.evaluate` on projected cells."""

import numpy as np
import pandas as pd
import planted
import pytest

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def projected(adata, reference):
    return c2s.tl.project(adata, reference, use_rep="X_pca", copy=True)


def r2(adata, outcome="fate"):
    return c2s.tl.evaluate(adata, outcome).query("method == 'cell2state' and metric == 'r2'").iloc[0]


@pytest.fixture(scope="module")
def reference(fitted_once):
    return c2s.tl.predict(fitted_once, "fate", copy=True)


def test_the_score_is_that_of_the_stored_prediction_on_the_new_clones(reference):
    new = projected(planted.states(seed=1), reference)
    late = new.obs.query("day == 5")
    shares = pd.crosstab(late["clone"], late["fate"], normalize="index")
    clone = new.obs.query("day == 1 and clone in @shares.index")["clone"]
    errors = np.square(c2s.get.prediction(new, "fate").loc[clone.index] - shares.loc[clone].to_numpy()).sum(axis=1)
    expected = 1 - errors.groupby(clone, observed=True).mean().mean() / shares.var(ddof=0).sum()

    before, found = planted.contents(new), r2(new)
    assert found["score"] == pytest.approx(expected, abs=0.003)
    assert expected - 0.1 < found["low"] < expected < found["high"] < expected + 0.1
    assert planted.contents(new) == before


def test_growth_is_scored_on_the_log_scale_with_a_95_percent_interval():
    """Against a plain bootstrap. Each clone has one source cell, so there is no size to take out."""
    reference, new = (planted.states(400, growth=[1, 3, 9], sisters=0, seed=seed) for seed in (0, 1))
    new = projected(new, c2s.tl.predict(planted.fit(reference), "growth", copy=True))
    seen = np.log1p(pd.crosstab(new.obs["clone"], new.obs["day"]).loc[new.obs["clone"][:400], 5].to_numpy())
    errors = seen - np.log1p(c2s.get.prediction(new, "growth").to_numpy().ravel()[:400])

    def score(errors, seen):
        return 1 - np.square(errors).mean() / seen.var()

    draws = np.random.default_rng(0).integers(400, size=(2000, 400))
    low, high = np.quantile([score(errors[rows], seen[rows]) for rows in draws], [0.025, 0.975])
    found = r2(new, "growth")
    assert found["score"] == pytest.approx(score(errors, seen), abs=0.003)
    assert [found["low"], found["high"]] == pytest.approx([low, high], abs=0.1 * (high - low))


def test_the_references_evidence_is_not_passed_on(reference):
    new = projected(planted.shuffled(planted.states(seed=1)), reference)
    assert r2(new)["high"] < 0
    assert c2s.get.summary(new)[["r2", "pvalue"]].isna().all(axis=None)
    with pytest.raises(ValueError, match="projected"):
        c2s.get.evidence(new)


def test_fates_may_be_numbers_and_may_be_absent(fitted):
    new = planted.states(n_states=2, seed=1)
    for adata in (fitted, new):
        adata.obs["code"] = adata.obs["fate"].astype(object).str[1].astype(float)
    c2s.tl.predict(fitted, "code", categories=[0, 1, 2])
    assert r2(projected(new, fitted), "code")["low"] > 0.7


def test_what_is_missing_is_named(reference):
    new = projected(planted.states(seed=1), reference)
    with pytest.raises(KeyError, match="no such prediction of 'state'"):
        c2s.tl.evaluate(new, "state")
    with pytest.raises(ValueError, match="Nothing is refitted"):
        c2s.tl.evaluate(new, "fate", n_comps=2)
    del new.obs["day"]
    with pytest.raises(KeyError, match="reference's column 'day'"):
        c2s.tl.evaluate(new, "fate")


def test_the_references_own_clones_and_other_labels_are_pointed_out(fitted):
    c2s.tl.predict(fitted, "fate")
    own, other = planted.states(), planted.states(seed=1)
    for new in (own, other):
        c2s.tl.project(new, fitted, use_rep="X_pca")
    with pytest.warns(UserWarning, match="own training cells"):
        c2s.tl.evaluate(own, "fate")
    other.obs["fate"] = other.obs["fate"].replace("F0", "zero")
    with pytest.warns(UserWarning, match="have 'zero' in 'fate'"):
        c2s.tl.evaluate(other, "fate")
    other.obs["fate"] = other.obs["fate"].str.lower()
    with pytest.raises(ValueError, match="the same labels"):
        c2s.tl.evaluate(other, "fate")
