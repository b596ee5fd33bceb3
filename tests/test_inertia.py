import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import cell2state_sc as c2s
from cell2state_sc._core.assess import grouping, inertia

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def over_pairs(adata, column):
    cells = adata.obs.assign(row=np.arange(adata.n_obs))
    early = cells[planted.early(adata)]
    early = early.assign(weight=1 / early.groupby("clone")["row"].transform("size"))
    pairs = early.merge(cells.loc[~planted.early(adata), ["clone", "row"]], on="clone", suffixes=("", "_late"))
    total = 0
    for _, group in pairs.groupby(column):
        X = adata.obsm["X_pca"][group["row_late"]].astype("f8")
        total += group["weight"] @ np.square(X - np.average(X, 0, group["weight"])).sum(1)
    return total


@given(seed=st.integers(0, 1000), n_groups=st.integers(1, 30), missing=st.sampled_from([0, 0.3]))
def test_inertia_is_the_sum_over_pairs(fitted_once, seed, n_groups, missing):
    rng = np.random.default_rng(seed)
    adata = fitted_once[rng.random(fitted_once.n_obs) < 0.8].copy()
    adata.obs["mine"] = np.where(rng.random(adata.n_obs) < missing, np.nan, rng.integers(n_groups, size=adata.n_obs))
    adata.obs["one"] = adata.obs["mine"] * 0
    row = c2s.tl.descendant_inertia(adata, "mine").loc["mine"]
    assert row["inertia"] == pytest.approx(over_pairs(adata, "mine"))
    assert row["ratio"] == pytest.approx(row["inertia"] / over_pairs(adata, "one"))


@pytest.mark.parametrize("tested_clones", [3000, 60])
def test_real_groups_beat_the_null(fitted, tested_clones, monkeypatch):
    monkeypatch.setattr(grouping, "TESTED_CLONES", tested_clones)
    before = planted.contents(fitted)
    table = c2s.tl.descendant_inertia(fitted, "state", n_clusters=3)
    assert list(table.columns) == ["n_groups", "inertia", "ratio", "null_ratio", "pvalue"]
    assert table["ratio"].idxmin() == "descendants"
    assert table.loc["cell2state", "ratio"] == pytest.approx(table.loc["state", "ratio"], rel=0.05)
    assert table.loc["state", "pvalue"] == 0.002 and table.loc["state", "null_ratio"] > 0.95
    assert planted.contents(fitted) == before


@pytest.mark.parametrize("tested_clones", [3000, 60])
def test_summing_the_clones_in_parts_changes_nothing(fitted, tested_clones, monkeypatch):
    monkeypatch.setattr(grouping, "TESTED_CLONES", tested_clones)
    fitted.obs["mine"] = np.arange(fitted.n_obs) % 5
    whole = c2s.tl.descendant_inertia(fitted, "mine")
    monkeypatch.setattr(inertia, "PART_VALUES", 1)
    np.testing.assert_allclose(c2s.tl.descendant_inertia(fitted, "mine"), whole, rtol=1e-10)


def test_the_null_permutes_whole_clones():
    """Clone mates share a fate that no group predicts. Permuting cells would call every grouping significant."""
    adata = planted.shuffled(planted.states(60, fidelity=1, growth=30, sisters=5))
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata)
    rng, columns = np.random.default_rng(0), [f"random{i}" for i in range(40)]
    for name in columns:
        adata.obs[name] = rng.integers(4, size=60)[adata.obs["clone"].str[1:].astype(int)]
    table = c2s.tl.descendant_inertia(adata, columns).loc[columns]
    assert np.sum(table["pvalue"] < 0.05) <= binom.ppf(0.98, len(columns), 0.05)
    assert table["ratio"].mean() == pytest.approx(table["null_ratio"].mean(), abs=0.01)


def test_a_batch_does_not_handicap_expression(raw):
    raw.obs["batch"] = raw.obs["clone"].str[-1].astype(int) % 2
    raw.obsm["X_pca"][raw.obs["batch"] == 1, 7] += 30
    ratio = c2s.tl.descendant_inertia(planted.fit(raw, replicate_key="batch"), n_clusters=3)["ratio"]
    assert ratio["expression"] < 1.1 * ratio["cell2state"]


def test_in_sample_groups_are_no_evidence(raw):
    with pytest.warns(UserWarning, match="does not predict"):
        adata = planted.fit(planted.fit(planted.shuffled(raw)), flavor="paper", n_features=200, key_added="paper")
    c2s.tl.clusters(adata, key="paper")
    with pytest.warns(UserWarning, match="flatters"):
        assert c2s.tl.descendant_inertia(adata, "paper_cluster").loc["paper_cluster", "pvalue"] >= 0.05


@pytest.mark.parametrize(("groupby", "message"), [("fate", "no ancestor has a value"), ("cell2state_growth", "pd.cut")])
def test_bad_groupings_are_refused(fitted, groupby, message):
    with pytest.raises(ValueError, match=message):
        c2s.tl.descendant_inertia(fitted, groupby)
