import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from scipy.stats import entropy

import cell2state_sc as c2s
from cell2state_sc._core.predict import fit

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def held_out(table, metric="r2", sample="out"):
    return table[(table["sample"] == sample) & (table["metric"] == metric)].set_index("method")


def test_rings_need_a_nonlinear_model():
    adata = planted.fit(c2s.datasets.simulate("rings", n_clones=600))
    before = planted.contents(adata)
    table = c2s.tl.evaluate(adata, "cell_type", n_comps=4, mlp=True, n_splits=2)
    accuracy = held_out(table, "accuracy")["score"]
    assert accuracy[["cell2state", "embedding", "neighbors", "mlp"]].min() > 0.7
    assert accuracy[["linear", "constant"]].max() < 0.45
    assert ((table["low"] <= table["score"]) & (table["score"] <= table["high"])).all()
    assert planted.contents(adata) == before


def test_shared_traits_do_not_leak_between_halves():
    """Clone mates are near twins with one random outcome: a split by cell would score near 1."""
    rng = np.random.default_rng(0)
    clone = np.repeat(np.arange(120), 5)
    X = rng.normal(size=(120, 10))[clone] + 0.01 * rng.normal(size=(600, 10))
    adata = planted.pack(X, clone, rng.normal(size=(120, 10))[clone], clone)
    adata.obs["score"] = adata.obsm["X_pca"][:, 0]
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata)
    assert held_out(c2s.tl.evaluate(adata, "score", n_splits=4))["score"].max() < 0.03


def test_a_winning_baseline_is_shown(raw):
    """The outcome follows an early trait that the descendants' representation does not show."""
    trait = pd.Series(raw.obsm["X_pca"][:, 7], raw.obs_names)[planted.early(raw)].groupby(raw.obs["clone"]).mean()
    raw.obs["score"] = raw.obs["clone"].map(trait)
    r = held_out(c2s.tl.evaluate(planted.fit(raw), "score", n_comps=2, n_splits=3), "r")
    assert r.loc["linear", "score"] > 0.7 > 0.3 > r.loc["embedding", "score"]
    assert r.loc["cell2state", "score"] > r.loc["linear", "score"] - 0.02


def test_no_method_scores_by_batch():
    one, two = planted.states(100, fidelity=0, seed=1), planted.states(100, fidelity=0, seed=2)
    two.obsm["X_pca"] += 3
    adata = ad.concat({"a": one, "b": two}, label="batch", index_unique="-")
    adata.obs["score"] = adata.obsm["X_pca"][:, 5]
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata, replicate_key="batch")
    assert held_out(c2s.tl.evaluate(adata, "score", n_splits=3))["score"].max() < 0.05


def test_each_split_refits_as_the_user_asked(raw, monkeypatch):
    planted.quick_fit(raw, n_features=40)
    calls, learn = [], fit.learn
    monkeypatch.setattr(fit, "learn", lambda *args, **options: calls.append(args) or learn(*args, **options))
    table = c2s.tl.evaluate(raw, "fate", n_comps=[1, 2], gamma=0.5, n_splits=2)
    assert [(s.n_features, s.gamma, s.ridge) for _, _, s, _ in calls] == [(40, None, None), (40, 0.5, None)] * 2
    assert {futures.units.n_clones for _, futures, _, _ in calls} == {100}
    curve = held_out(table).query("method == 'embedding' and gamma == 0.5")
    assert list(curve["n_comps"]) == [1, 2] and curve["score"].is_monotonic_increasing
    pd.testing.assert_frame_equal(table, c2s.tl.evaluate(raw, "fate", n_comps=[1, 2], gamma=0.5, n_splits=2))


@pytest.mark.parametrize("fidelity", [0.5, 0.9])
@pytest.mark.parametrize("outcome", [None, "fate"])
def test_mutual_information_is_the_true_value(fidelity, outcome):
    adata = planted.fit(planted.states(2000, fidelity=fidelity, gap=8))
    truth = np.log2(3) - entropy(fidelity * np.eye(3)[0] + (1 - fidelity) / 3, base=2)
    table = c2s.tl.mutual_information(adata, outcome, groupby="state", n_states=3)
    assert table["bits"].tolist() == pytest.approx([truth] * 3, abs=0.05)


def test_mutual_information_of_shuffled_clones_is_near_zero():
    with pytest.warns(UserWarning, match="does not predict"):
        adata = planted.fit(planted.shuffled(planted.states(150, fidelity=1)))
    table = c2s.tl.mutual_information(adata, n_clusters=15)
    assert table["bits"].abs().max() < 0.04 < 0.1 < table.loc["expression", "raw_bits"]
    assert table["pvalue"].min() >= 0.05 and table.loc["cell2state", "n_groups"] == 1
    with pytest.raises(ValueError, match="takes categories"):
        c2s.tl.mutual_information(adata, "cell2state_growth")
