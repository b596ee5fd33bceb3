"""Nothing that is said about a clone has seen that clone's future, and what is said of chance is honest."""

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from scipy.stats import norm

import cell2state_sc as c2s

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ee]arly state does not predict", "ignore:.*overshoots")

SMALL_PAPER = {"flavor": "paper", "n_features": 20, "n_basis": 6}
MEMORISING_PAPER = {"flavor": "paper", "n_features": 300, "n_basis": 140}


def unrelated(n_clones, seed):
    """One early and one late cell to a clone, drawn independently."""
    early, late = np.random.default_rng(seed).normal(size=(2, n_clones, 4))
    return planted.pack(early, range(n_clones), late, range(n_clones))


def scores(table, sample="out"):
    return table[(table["sample"] == sample) & (table["metric"] == "r2")].set_index("method")


@pytest.mark.seeds
def test_z_scores_under_chance_spread_no_more_than_a_standard_normal():
    """Clones help to predict each other. Taken as independent, they give z-scores with a spread near √2."""
    z = norm.isf([planted.pvalue(planted.fit(unrelated(100, seed), rng=seed, **SMALL_PAPER)) for seed in range(200)])
    assert 0.7 < z.std() < 1.2


@pytest.mark.filterwarnings("ignore:.*'k0' holds")
@pytest.mark.parametrize("options", [{}, SMALL_PAPER], ids=["auto", "paper"])
def test_growth_has_not_seen_its_own_clone(options):
    """One clone gets as many descendants as all others together. Only the others may learn of it."""
    adata = planted.states(80, sisters=0, growth=4)
    early, own = planted.early(adata), (adata.obs["clone"] == "k0").to_numpy()
    more = adata[own & ~early].copy()
    boosted = ad.concat([adata, *[more] * (np.sum(~early) // more.n_obs)], index_unique="-")
    before, after = (planted.fit(a, **options).obs["cell2state_growth"].to_numpy() for a in (adata, boosted))
    change = after[: adata.n_obs] / before
    assert change[early & own].item() < 1.4
    assert change[early & ~own].mean() > 1.05


@pytest.fixture(scope="module")
def memorised_once():
    """Fate is chance, and the paper's in-sample embedding has learned it by heart."""
    rng = np.random.default_rng(0)
    fate, clone = rng.integers(3, size=150), np.repeat(np.arange(150), 3)
    late = 0.3 * rng.normal(size=(450, 10)) + 6 * np.eye(10)[fate[clone]]
    adata = planted.pack(rng.normal(size=(150, 10)), range(150), late, clone)
    adata.obs["fate"] = [None] * 150 + [f"F{f}" for f in fate[clone]]
    adata.obs["score"] = adata.obsm["X_pca"][:, 0]
    planted.fit(adata, ridge=(1e-3, 10.0), **MEMORISING_PAPER)

    design, truth = np.c_[np.ones(150), adata.obsm["X_cell2state"][:150]], np.eye(3)[fate]
    assert np.mean((design @ np.linalg.lstsq(design, truth, rcond=None)[0]).argmax(1) == fate) > 0.9
    return adata, fate


@pytest.fixture
def memorised(memorised_once):
    return memorised_once[0].copy()


def test_paper_predictions_do_not_recall_a_chance_fate(memorised, memorised_once):
    c2s.tl.predict(memorised, "fate")
    said = c2s.get.prediction(memorised, "fate")[["F0", "F1", "F2"]].to_numpy()
    assert said[np.arange(150), memorised_once[1]].mean() < 0.4


def test_paper_inertia_and_information_find_nothing_in_a_chance_fate(memorised):
    inertia = c2s.tl.descendant_inertia(memorised).loc["cell2state"]
    assert inertia["ratio"] == pytest.approx(inertia["null_ratio"], abs=0.08)
    assert abs(c2s.tl.mutual_information(memorised, "fate").loc["cell2state", "bits"]) < 0.12


def test_paper_evaluation_learns_its_read_out_from_held_out_rows(memorised):
    """A read-out of in-sample rows would trust them: near 1 on the fitted clones, and far below 0 on the others."""
    table = c2s.tl.evaluate(memorised, "score", n_comps=8, n_splits=4)
    assert scores(table).loc[["cell2state", "embedding"], "score"].min() > -0.15
    assert scores(table, "in").loc[["cell2state", "embedding"], "score"].max() < 0.4


def test_paper_growth_does_not_recall_a_chance_clone_size():
    rng = np.random.default_rng(0)
    size = rng.choice([1, 8], 150)
    clone = np.repeat(np.arange(150), size)
    adata = planted.pack(rng.normal(size=(150, 10)), range(150), 0.3 * rng.normal(size=(len(clone), 10)) + 2, clone)
    planted.fit(adata, ridge=(1e-3, 10.0), **MEMORISING_PAPER)
    assert abs(np.corrcoef(adata.obsm["X_cell2state"][:150, 0], size)[0, 1]) > 0.7
    assert np.corrcoef(adata.obs["cell2state_growth"][:150], size)[0, 1] < 0.25


def test_paper_predictions_ignore_the_ancestors_in_sample_rows():
    """The signal is real here. Without one a prediction uses no component, whichever rows it is given."""
    raw = planted.states(200, dims=4, gap=8)
    raw.obsm["X_pca"][:, 3] *= 1000  # Only the embedding whitens this noise away, so the prediction leans on it.
    spoiled = planted.fit(raw, **SMALL_PAPER).copy()
    spoiled.obsm["X_cell2state"][spoiled.obs["cell2state_role"] == "ancestor"] *= -1
    for adata in (raw, spoiled):
        c2s.tl.predict(adata, "fate")
    assert raw.uns["cell2state"]["predictions"]["fate"]["stack"]["mix"][0] > 0.1
    pd.testing.assert_frame_equal(c2s.get.prediction(spoiled, "fate"), c2s.get.prediction(raw, "fate"))


def test_paper_growth_follows_the_state_but_not_a_clones_random_effect():
    """The state is real, so growth is read from components whose in-sample rows also hold each clone's own effect."""
    rng = np.random.default_rng(0)
    state, clone_effect = rng.integers(2, size=(2, 400))
    size = 1 + 8 * state + 4 * clone_effect
    clone = np.repeat(np.arange(400), size)
    early = rng.normal(size=(400, 10)) + 8 * np.eye(10)[state]
    adata = planted.pack(early, range(400), 0.3 * rng.normal(size=(len(clone), 10)) + 2, clone)
    planted.fit(adata, ridge=(1e-3, 10.0), **MEMORISING_PAPER)
    growth = adata.obs["cell2state_growth"].to_numpy()[:400]
    assert np.corrcoef(growth, state)[0, 1] > 0.5
    assert np.polyfit(growth, size, 1)[0] == pytest.approx(1, abs=0.1)  # Learned on in-sample rows, it overshoots.

    def with_clone_effect(values):
        return np.mean([np.corrcoef(values[state == s], clone_effect[state == s])[0, 1] for s in (0, 1)])

    assert abs(with_clone_effect(adata.obsm["X_cell2state"][:400, 0])) > 0.3
    assert with_clone_effect(growth) < 0.15


@pytest.mark.parametrize(("method", "dims"), [("linear", 64), ("neighbors", 10), ("mlp", 10)])
def test_baselines_are_tuned_on_whole_clones(method, dims):
    """Clone mates are near twins, and each clone's outcome is chance.

    Folds assigned by cell would reward recalling a twin, and the baseline would then do far worse than the mean.
    """
    rng = np.random.default_rng(0)
    clone = np.repeat(np.arange(160), 6)
    early = rng.normal(size=(160, dims))[clone] + 0.01 * rng.normal(size=(len(clone), dims))
    adata = planted.pack(early, clone, rng.normal(size=(160, dims)), range(160))
    adata.obs["score"] = adata.obsm["X_pca"][:, 0]
    table = c2s.tl.evaluate(planted.fit(adata, **SMALL_PAPER), "score", n_comps=2, mlp=method == "mlp", n_splits=3)
    assert scores(table).loc[method, "score"] > -0.4


@pytest.mark.seeds
def test_intervals_match_the_spread_between_repeated_experiments():
    """Splits of one experiment share their clones. Taken as independent, their intervals are a third as wide."""
    tables = []
    for seed in range(12):
        adata = planted.fit(planted.states(100, gap=3, seed=seed), **SMALL_PAPER)
        adata.obs["score"] = adata.obsm["X_pca"][:, 0]
        tables.append(scores(c2s.tl.evaluate(adata, "score", n_comps=2, n_splits=8, rng=seed)))
    for _, rows in pd.concat(tables).loc[["linear", "neighbors"]].groupby("method"):
        needed = 2 * norm.isf(0.025) * rows["score"].std()
        assert 0.7 < (rows["high"] - rows["low"]).mean() / needed < 2.5


def test_each_clone_counts_once_in_a_score():
    """A tenth of the clones have most of the ancestors, and are the only ones to take the rarer fate."""
    rng = np.random.default_rng(0)
    large = np.arange(200) % 10 == 0
    clone = np.repeat(np.arange(200), np.where(large, 16, 1))
    adata = planted.pack(rng.normal(size=(len(clone), 4)), clone, rng.normal(size=(200, 4)), range(200))
    adata.obs["fate"] = [None] * len(clone) + list(np.where(large, "rare", "usual"))
    table = c2s.tl.evaluate(planted.fit(adata, **SMALL_PAPER), "fate", n_comps=2, n_splits=4)
    accuracy = table.query("method == 'constant' and sample == 'out' and metric == 'accuracy'")["score"].item()
    assert accuracy == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("tool", [c2s.tl.descendant_inertia, c2s.tl.mutual_information])
def test_pvalues_of_groups_have_their_floors(fitted, tool):
    """That of 499 permutations and, for groups from the embedding alone, that of the held-out test."""
    fitted.uns["cell2state"]["heldout"]["pvalue"] = 0.03
    # The states themselves are the fit's vertices, cell for cell, and would be taken for a copy of them.
    fitted.obs["mine"] = fitted.obsm["X_pca"][:, 0] > 1
    pvalues = tool(fitted, groupby=["mine", "cell2state_vertex"])["pvalue"]
    assert pvalues[["expression", "mine"]].tolist() == pytest.approx([0.002, 0.002])
    assert pvalues[["cell2state", "cell2state_vertex"]].tolist() == pytest.approx([0.03, 0.03])
