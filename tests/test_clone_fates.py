"""`clone_bias` and `fate_coupling`, which need no fit."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.stats import binom, false_discovery_control, fisher_exact

import cell2state_sc as c2s


def cells(counts, batch=0):
    """From clones x fates. Barcodes repeat between the batches."""
    clone, fate = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    batch = np.broadcast_to(batch, len(counts))
    barcode = pd.Series(batch).groupby(batch).cumcount().to_numpy()
    obs = pd.DataFrame({"clone": barcode[clone], "fate": [f"F{f}" for f in fate], "batch": batch[clone]})
    return AnnData(obs=obs.rename(index=str))


def test_clone_bias_is_fishers_test_within_replicates():
    rng, batch = np.random.default_rng(0), np.arange(40) % 2
    counts = rng.poisson(8 * rng.dirichlet([0.5, 0.5, 0.5], 40) * np.array([[1, 1, 1], [3, 1, 0]])[batch])
    adata = cells(counts, batch)
    adata.obs.loc[adata.obs_names[::17], "fate"] = None
    adata.obs["clone"] = adata.obs["clone"].mask(np.arange(adata.n_obs) % 19 == 0)

    expected = {}
    for name, obs in adata.obs.dropna().groupby("batch"):
        for clone in obs["clone"].unique():
            for fate in obs["fate"].unique():
                table = pd.crosstab(obs["clone"] == clone, obs["fate"] == fate).to_numpy()
                pvalue = fisher_exact(table, alternative="greater").pvalue
                expected[str(name), str(int(clone)), fate] = table[1, 1], table[:, 1].sum() / len(obs), pvalue
    expected = pd.DataFrame(expected, ["n_cells", "expected_share", "pvalue"]).T
    expected = expected.assign(pvalue_adj=false_discovery_control(expected["pvalue"])).query("n_cells > 0")

    table = c2s.tl.clone_bias(adata, "clone", "fate", replicate_key="batch")
    sizes = adata.obs.dropna().groupby(["batch", "clone"]).size()
    size = [sizes[int(row.replicate), int(row.clone)] for row in table.itertuples()]
    assert table["clone_size"].tolist() == size
    np.testing.assert_allclose(table["share"], table["n_cells"] / size)
    assert len(table) == len(expected) and table["pvalue"].is_monotonic_increasing
    np.testing.assert_allclose(
        table.set_index(["replicate", "clone", "fate"]).loc[expected.index, expected.columns], expected
    )


def swap_chain(has, batch, rng):
    """Samples x fates x fates of shared clones, by swapping 2 x 2 checkerboards within a batch."""
    rows, samples = has.tolist(), []
    for _ in range(1200):
        for c, d, a, b in rng.integers([len(has), len(has), *[has.shape[1]] * 2], size=(800, 4)).tolist():
            if batch[c] == batch[d] and rows[c][a] and rows[d][b] and not rows[c][b] and not rows[d][a]:
                rows[c][a], rows[d][b], rows[c][b], rows[d][a] = 0, 0, 1, 1
        samples.append(np.transpose(rows) @ rows)
    return np.array(samples[50:])


def test_coupling_follows_an_independent_swap_chain_within_replicates():
    rng, batch = np.random.default_rng(0), np.arange(120) % 2
    has = 1 * (rng.random((120, 5)) < np.array([[0.7, 0.7, 0.2, 0.2, 0.3], [0.2, 0.2, 0.7, 0.7, 0]])[batch])
    table = c2s.tl.fate_coupling(cells(3 * has, batch), "clone", "fate", replicate_key="batch")
    a, b = np.triu_indices(5, 1)
    null, shared = swap_chain(has, batch.tolist(), rng)[:, a, b], (has.T @ has)[a, b]
    assert table["n_shared"].tolist() == shared.tolist()
    np.testing.assert_allclose(table["n_expected"], null.mean(0), atol=0.5)
    exact = np.minimum(2 * np.minimum((null >= shared).mean(0), (null <= shared).mean(0)), 1)
    common = null.mean(0) > 5
    np.testing.assert_allclose(table["pvalue"][common], exact[common], atol=0.02, rtol=0.25)
    np.testing.assert_allclose(table["log2_ratio"], np.log2((shared + 0.5) / (table["n_expected"] + 0.5)))
    np.testing.assert_allclose(table["pvalue_adj"], false_discovery_control(table["pvalue"]))
    assert table["pvalue_adj"].min() > 0.05
    assert c2s.tl.fate_coupling(cells(has), "clone", "fate")["pvalue_adj"][0] < 0.05


def test_large_clones_and_common_fates_are_no_coupling():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(6):
        counts = rng.poisson(rng.lognormal(0, 1, (300, 1)) * np.geomspace(0.05, 1, 8))
        pvalues += c2s.tl.fate_coupling(cells(counts), "clone", "fate")["pvalue"].tolist()
    assert np.sum(np.array(pvalues) < 0.05) <= binom.ppf(0.95, len(pvalues), 0.05)


def test_two_rare_fates_that_always_meet_are_coupled():
    counts = np.zeros((100_000, 4), int)
    counts[np.arange(100_000), np.arange(100_000) % 2] = 1
    counts[:20_000, :2] = 1
    counts[-5:] = [0, 0, 1, 1]
    table = c2s.tl.fate_coupling(cells(counts), "clone", "fate")
    assert table["pvalue_adj"].iloc[-1] < 1e-6


def test_two_rare_fates_that_meet_once_are_not_coupled():
    """All clones have two fates. Each of one rare fate's 8 partners is the other with a chance near 8 in 1,200."""
    rng = np.random.default_rng(0)
    pairs = 2 + np.argsort(rng.random((600, 16)))[:, :2]
    pairs[:8, 0], pairs[7:15, 1] = 0, 1
    table = c2s.tl.fate_coupling(cells(np.eye(18, dtype=int)[pairs].sum(1)), "clone", "fate")
    row = table.query("fate_a == 'F0' and fate_b == 'F1'").iloc[0]
    assert row["n_shared"] == 1
    assert row["pvalue"] == pytest.approx(2 * (1 - (1 - 8 / 1200) ** 8), rel=0.3)


def test_coupling_says_why_it_has_no_number():
    has = 1 * (np.random.default_rng(0).random((60, 4)) < 0.5)
    assert c2s.tl.fate_coupling(cells(has[:, :2]), "clone", "fate")["note"].item().startswith("too few fates")
    has[:, 3] = np.arange(60) < 2
    table = c2s.tl.fate_coupling(cells(has), "clone", "fate").query("fate_b == 'F3'")
    assert table[["log2_ratio", "pvalue"]].isna().all(axis=None) and set(table["note"]) == {"only 2 clones made F3"}


@pytest.mark.parametrize("tool", [c2s.tl.clone_bias, c2s.tl.fate_coupling])
def test_one_fate_is_refused(tool):
    with pytest.raises(ValueError, match="'fate' has 1 values"):
        tool(cells(np.ones((20, 1), int)), "clone", "fate")


def test_clone_bias_points_out_a_giant_clone_but_not_the_largest_of_a_few():
    counts = np.full((50, 2), 5)
    few_large = np.vstack([counts, 20 * counts[:3]])
    c2s.tl.clone_bias(cells(few_large, np.arange(53) // 50), "clone", "fate", replicate_key="batch")
    counts[7] = 490, 0
    with pytest.warns(UserWarning, match="'7' has 50% of the cells of the replicate '0'"):
        c2s.tl.clone_bias(cells(counts), "clone", "fate", replicate_key="batch")


def test_giants_do_not_set_the_expected_shares():
    """Twelve giants, none with a tenth of all cells, make F0. The others have both fates alike."""
    counts = np.vstack([np.full((50, 2), 10), np.tile([1000, 0], (12, 1))])
    with pytest.warns(UserWarning, match="12 in all"):
        table = c2s.tl.clone_bias(cells(counts), "clone", "fate")
    assert (table["expected_share"] == 0.5).all()
    assert table.query("pvalue_adj < 0.05")["clone_size"].tolist() == [1000] * 12
    counts[50:] = 600, 400
    with pytest.warns(UserWarning, match="giants"):
        pvalue = c2s.tl.clone_bias(cells(counts), "clone", "fate")["pvalue"][0]
    assert pvalue == pytest.approx(fisher_exact([[600, 400], [500, 500]], alternative="greater").pvalue)


def test_cells_assigned_at_random_are_no_coupling_but_a_planted_pair_is():
    """Large clones have all common fates, and lone cells of the rare ones."""
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(1.2, 1.2, 20_000)).astype(int)
    counts = rng.multinomial(sizes, [0.4, 0.3, 0.22, 0.04, 0.02, 0.02])
    assert c2s.tl.fate_coupling(cells(counts), "clone", "fate")["pvalue_adj"].min() > 0.01
    counts[:200, 4:] += 1
    assert c2s.tl.fate_coupling(cells(counts), "clone", "fate")["pvalue_adj"].iloc[-1] < 1e-4


@pytest.mark.parametrize("tool", [c2s.tl.clone_bias, c2s.tl.fate_coupling, c2s.pl.clone_fates])
def test_a_score_is_no_fate(tool):
    adata, rng = cells(np.full((20, 2), 2)), np.random.default_rng(0)
    for score in (rng.random(80).round(1), rng.integers(5000, size=80)):
        adata.obs["score"] = score
        with pytest.raises(ValueError, match="'score' holds a score"):
            tool(adata, "clone", "score")


@pytest.mark.parametrize("labels", [[0, 1, 7], [0.0, 1.0, 7.0, np.nan], pd.Categorical([0.5, 1.5, 2.5])])
def test_numbers_may_label_clusters(labels):
    adata = cells(np.full((20, 2), 3))
    adata.obs["cluster"] = pd.Series(labels).iloc[np.arange(120) % len(labels)].array
    assert c2s.tl.clone_bias(adata, "clone", "cluster")["fate"].nunique() == 3
