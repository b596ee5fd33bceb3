"""What merely tells replicates apart is no signal, and hides none."""

import anndata as ad
import numpy as np
import planted
import pytest
import tables
from scipy.spatial.distance import pdist

import cell2state_sc as c2s
from cell2state_sc._core.compute.blocks import Blocks
from cell2state_sc._core.predict import predictor
from cell2state_sc._core.predict.family import FATES, SURVIVAL
from cell2state_sc._core.predict.target import Target

pytestmark = pytest.mark.filterwarnings("ignore:.*early state does not predict")

PAPER = {"flavor": "paper", "n_features": 100, "n_basis": 20}
both_flavors = pytest.mark.parametrize("options", [{}, PAPER], ids=["auto", "paper"])


def joined(one, two):
    """Two replicates, with their rows mixed."""
    adata = ad.concat({"a": one, "b": two}, label="batch", index_unique="-")
    return adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()


@both_flavors
def test_a_shift_between_replicates_descendants_changes_nothing(options):
    """This needs centring before the kernel. After it, one fate in two replicates is already two fates."""
    adata = joined(planted.states(120, seed=1), planted.states(120, seed=2))
    early, moved = planted.early(adata), adata.copy()
    in_b = (adata.obs["batch"] == "b").to_numpy()[~early]
    moved.obsm["X_pca"][~early, 5] += 20 * (in_b - in_b.mean())
    expected, ours = (
        pdist(planted.fit(a, replicate_key="batch", **options).obsm["X_cell2state"][early]) for a in (adata, moved)
    )
    assert np.abs(ours - expected).max() < 0.02 * expected.max()


@both_flavors
def test_a_difference_in_spread_between_replicates_is_no_signal(options):
    """This needs centring after the kernel. The descendants' means agree, so centring before it does nothing."""
    rng, clone = np.random.default_rng(0), np.repeat(np.arange(120), 3)
    one, two = (
        planted.pack(rng.normal(size=(120, 4)) + shift, range(120), spread * rng.normal(size=(360, 4)), clone)
        for shift, spread in ((-2, 0.5), (2, 3))
    )
    adata = joined(one, two)
    assert planted.pvalue(planted.fit(adata, replicate_key="batch", **options)) > 0.05

    adata.obs["clone"] = adata.obs["clone"].astype(str) + adata.obs["batch"].astype(str)
    assert planted.pvalue(planted.fit(adata, **options)) < 1e-6


@pytest.mark.parametrize("n_clones", [100, 1800], ids=["all clones tested", "some clones tested"])
def test_nulls_keep_descendants_in_their_replicate(n_clones):
    """When the groups are the replicates, a swap within one changes no score, and a swap between them does."""
    one, two = (planted.states(n_clones, seed=seed) for seed in (1, 2))
    two.obs["fate"] = two.obs["fate"].str.replace("F", "G")
    adata = planted.fit(joined(one, two), replicate_key="batch", **PAPER)

    bits = c2s.tl.mutual_information(adata, "fate", groupby="batch").loc["batch"]
    assert bits[["raw_bits", "null_bits"]].tolist() == pytest.approx([1, 1], abs=0.01)
    assert bits["pvalue"] > 0.99
    inertia = c2s.tl.descendant_inertia(adata, "batch").loc["batch"]
    assert inertia["null_ratio"] == pytest.approx(inertia["ratio"], abs=1e-6)


def test_inertia_is_measured_around_each_replicates_own_mean():
    one, two = (planted.states(100, seed=seed) for seed in (1, 2))
    two.obsm["X_pca"][~planted.early(two), 5] += 20
    adata = joined(one, two)
    adata.obs["all"] = "one group"
    late = adata[~planted.early(adata)]
    parts = [late.obsm["X_pca"][late.obs["batch"] == batch] for batch in "ab"]
    expected = sum(np.square(X - X.mean(0)).sum() for X in parts)
    table = c2s.tl.descendant_inertia(planted.fit(adata, replicate_key="batch", **PAPER), "all")
    assert table.loc["all", "inertia"] == pytest.approx(expected, rel=1e-3)


@both_flavors
def test_deeper_sampling_of_a_replicate_is_not_growth(options):
    """All states grow alike. State 0 is mostly in the replicate that is sampled four times as deeply."""
    one, two = planted.states(400, growth=3, seed=1), planted.states(400, growth=12, seed=2)
    one, two = (
        part[((part.obs["state"] == 0) == deep) | part.obs["clone"].str.endswith(("0", "5"))]
        for part, deep in ((one, False), (two, True))
    )
    adata = planted.fit(joined(one, two), replicate_key="batch", **options)
    growth = adata.obs[planted.early(adata)].groupby("state")["cell2state_growth"].mean()
    assert growth.max() / growth.min() < 1.3


def test_replicates_that_differ_in_their_mix_of_states_keep_the_truth():
    """Nine tenths of each replicate are one state. Centring each replicate alone would flatten fate and growth."""
    parts = [planted.states(700, 2, fidelity=0.8, growth=[2, 6], sisters=0, seed=seed) for seed in (0, 1)]
    one, two = (
        part[(part.obs["state"] == state) | part.obs["clone"].str.endswith("0")] for state, part in enumerate(parts)
    )
    adata = planted.fit(joined(one, two), replicate_key="batch")
    c2s.tl.predict(adata, "fate")
    obs = adata.obs[planted.early(adata)].assign(share=c2s.get.prediction(adata, "fate")["F0"])
    means = obs.groupby("state")[["share", "cell2state_growth"]].mean()
    assert means["share"].tolist() == pytest.approx([0.9, 0.1], abs=0.05)
    assert means["cell2state_growth"].tolist() == pytest.approx([2, 6], rel=0.15)


def predicted(did, family, state, replicate, rng):
    """For clones of one cell, the held-out chance of what some `did`."""
    n = len(did)
    X = Blocks((rng.normal(size=(n, 10)) + 7 * np.outer(state, np.eye(10)[0])).astype("f4"))
    observed = tables.observe(np.column_stack([did, ~did])[:, : 1 + family.is_categorical], stratum=replicate)
    fold, none = rng.permutation(n) % 5, np.zeros((n, 1), "f4")
    predictors, _ = predictor.cross_fit(Target.of(observed, family), X, none, 0, fold)
    return predictor.predict(predictors, X, np.arange(n), none, fold)[:, 0, 0]


@pytest.mark.parametrize("family", [FATES, SURVIVAL], ids=["fate", "survival"])
@pytest.mark.parametrize(
    ("n_clones", "primed", "chances"),
    [(1200, 0.3, (0.1, 0.8)), (6000, 0.03, (0.002, 0.9)), (6000, [0.1, 0.002, 0.002, 0.002], (0.05, 0.05))],
    ids=["common", "rare", "by chance, beside a state of that replicate"],
)
def test_an_outcome_of_one_replicate_in_four_is_predicted_at_its_mean_over_all(family, n_clones, primed, chances):
    rng, replicate = np.random.default_rng(0), np.arange(n_clones) % 4
    state = (rng.random(n_clones) < np.resize(primed, n_clones)).astype(int)
    did = (replicate == 0) & (rng.random(n_clones) < np.array(chances)[state])
    found = predicted(did, family, state, replicate, rng)
    assert found.mean() == pytest.approx(did.mean(), rel=0.2)
    assert found[state == 1].mean() == pytest.approx(chances[1] / 4, rel=0.25, abs=0.015)


def test_a_lopsided_mix_of_states_does_not_pass_for_a_shift_between_replicates():
    means = []
    for seed in range(3):
        rng, replicate = np.random.default_rng(seed), np.arange(600) % 60
        state = (rng.random(600) < np.where(replicate % 2, 0.05, 0.95)).astype(int)
        found = predicted(rng.random(600) < np.array([0.01, 0.95])[state], FATES, state, replicate, rng)
        means.append([found[state == 0].mean(), found[state == 1].mean()])
    assert np.mean(means, 0) == pytest.approx([0.01, 0.95], abs=0.05)
