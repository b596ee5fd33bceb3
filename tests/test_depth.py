"""Expansion and change in samples of unequal depth and noise."""

import mice
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from mice import ARMS, N_MARKERS

import cell2state_sc as c2s

DESIGNS = [((3, 3), "reads"), ((2, 2), "molecules"), ((3, 1), "reads"), ((1, 1), "reads"), ((2, 3), "cells")]
ESTIMATE = ["effect", "low", "high", "pvalue"]
MARKERS, INDUCED = (list(map(str, range(start, start + N_MARKERS))) for start in (0, N_MARKERS))


def hits(table):
    return table.filter(like="_adj").iloc[:, 0] < 0.05


@pytest.mark.parametrize(("n_mice", "unit"), DESIGNS)
def test_expansion_keeps_its_level_and_finds_the_planted_clones(n_mice, unit):
    tables = [mice.expansion(mice.barcodes(seed, n_mice=n_mice, unit=unit, n_grown=20), unit) for seed in range(5)]
    found = np.array([hits(table) for table in tables])
    assert found[:, :20].mean() > 0.6 and found[:, 20:].sum() <= 0.1 * found.sum()
    tested = pd.concat(tables).dropna(subset="pvalue")
    assert ((tested["pvalue"] < 0.05) == ((tested["low"] > 0) | (tested["high"] < 0))).all()
    assert (tested.loc[np.isinf(tested["high"]), "note"] != "").all()


@pytest.mark.parametrize(("n_mice", "unit"), DESIGNS)
def test_swapping_the_sides_turns_the_sign_of_expansion(n_mice, unit):
    counts = mice.barcodes(0, n_mice=n_mice, unit=unit, n_grown=20, n_clones=500)
    ours, swapped = mice.expansion(counts, unit), mice.expansion(counts, unit, condition="DMSO", control="drug")
    np.testing.assert_allclose(ours[ESTIMATE[:3]], -swapped[["effect", "high", "low"]], atol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_thinning_a_side_moves_no_expansion(seed):
    counts = mice.barcodes(seed, unit="molecules")
    thinned = counts.copy()
    thinned.iloc[:, 3:] = np.random.default_rng(seed).binomial(counts.iloc[:, 3:], 0.1)
    whole, part = (mice.expansion(each, "molecules") for each in (counts, thinned))
    assert abs((part["effect"] - whole["effect"])[whole["n_condition"].nlargest(100).index].mean()) < 0.04
    assert hits(part).sum() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_libraries_of_one_mouse_are_its_sample_once_declared_and_refused_until_then(seed):
    split = mice.barcodes(seed, n_mice=(2, 2), n_libraries=2, n_clones=1000)
    whole = split.T.groupby(lambda name: name[:-2]).sum().T
    pd.testing.assert_frame_equal(mice.expansion(split, sample_key="mouse"), mice.expansion(whole))
    with pytest.raises(ValueError, match="_0_0', '(DMSO|drug)_0_1'.*sample_key"):
        mice.expansion(split)


def test_an_input_pool_is_not_given_the_bottleneck_of_its_mice():
    """Few cells of a clone engraft. The first ten clones grow twentyfold, and a control mouse is as noisy as any."""

    def experiment(seed, is_pool):
        rng = np.random.default_rng(seed)
        size, fold = np.r_[np.ones(10), rng.lognormal(0, 1, 990)], np.r_[np.full(10, 20), np.ones(990)]
        cells = [size if is_pool else rng.poisson(0.5 * size), *rng.poisson(0.5 * size * fold, (4, 1000))]
        counts = [rng.multinomial(300_000, each / each.sum()) for each in cells]
        names = ["DMSO_0_0", *(f"drug_{mouse}_0" for mouse in range(4))]
        return hits(mice.expansion(pd.DataFrame(counts, names).T.rename(index="bc{}".format)))

    of_pool, of_mouse = (np.array([experiment(seed, is_pool) for seed in range(4)]) for is_pool in (True, False))
    assert of_pool[:, :10].mean() > 0.8
    assert of_pool[:, 10:].sum() + of_mouse[:, 10:].sum() <= 4


def test_a_shallow_mouse_does_not_make_the_others_alike():
    counts = mice.barcodes(0, unit="molecules", between=0)
    counts.iloc[:, 0] = np.random.default_rng(0).binomial(counts.iloc[:, 0], 0.04)
    assert hits(mice.expansion(counts, "molecules")).sum() <= 1


def test_jackpots_and_strays_are_no_expansion():
    for n_mice in ((2, 2), (3, 3)):
        counts = mice.barcodes(0, n_mice=n_mice, between=0.1)
        counts.iloc[:20, -1] *= 50
        strays = np.random.default_rng(0).poisson(0.3, (30_000, counts.shape[1]))
        strays[0] = 6 * counts.columns.str.startswith("drug")
        assert (
            hits(
                mice.expansion(pd.concat([counts, pd.DataFrame(strays, columns=counts.columns).rename(index=str)]))
            ).sum()
            <= 1
        )


def test_a_cut_table_spans_what_it_hides():
    counts = mice.barcodes(0, between=0.1)
    counts = (counts * 1e6 / counts.sum()).round()
    counts.iloc[0] = [95] * 3 + [130] * 3
    row = mice.expansion(counts.where(counts >= 100, 0)).iloc[0]
    assert row["low"] < np.log(130 / 95) and row["pvalue"] > 0.05


def test_too_many_columns_or_replicates_are_refused():
    adata = mice.two_libraries(0)
    adata.obs["size"] = np.arange(adata.n_obs)
    with pytest.raises(ValueError, match="limit is 500"):
        c2s.tl.expansion(c2s.get.clone_table(adata, "clone", ["arm", "size"]), "arm", **ARMS)
    with pytest.raises(ValueError, match="limit is 500"):
        mice.change(adata, replicate_key="clone")


def logged(adata):
    adata = adata.copy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


@pytest.mark.parametrize("depth", [0.1, 0.7, 5])
def test_depth_is_no_change(depth):
    for seed in range(2):
        assert hits(mice.change(logged(mice.two_libraries(seed, depth=depth)))).sum() <= 1


def test_a_doubling_is_two_thirds_however_the_counts_are_stored():
    adata = mice.two_libraries(0, induced=2, depth=0.3)
    expected = mice.change(adata)
    # The other genes' shares fall by a thirtieth.
    assert expected.loc["within"].loc[INDUCED, "effect"].mean() == pytest.approx(2 / 3 - 0.03, abs=0.04)
    apart = sc.concat([logged(adata[adata.obs["arm"] == arm]) for arm in ("DMSO", "drug")])
    for other in (logged(adata), apart):
        np.testing.assert_allclose(mice.change(other)["effect"], expected["effect"], atol=1e-4)
    swapped = mice.change(adata, condition="DMSO", control="drug")
    np.testing.assert_allclose(swapped[ESTIMATE[:3]], -expected[["effect", "high", "low"]], atol=1e-6)


def test_sets_change_like_their_genes_and_not_with_depth():
    sets = {"induced": INDUCED, "mixed": dict.fromkeys(INDUCED, -1) | dict.fromkeys(MARKERS, 1)}
    sets |= {f"other {i}": list(map(str, range(i, i + 40))) for i in range(100, 500, 40)}
    found = mice.change(mice.two_libraries(0, induced=2, depth=0.3), gene_sets=sets).loc["within"]
    assert set(found.index[hits(found)]) == {"induced", "mixed"}
    assert found.loc["induced", "effect"] == pytest.approx(2 / 3, abs=0.07) and found.loc["mixed", "effect"] < -0.3


def test_a_response_of_large_clones_is_no_selection_and_a_selected_type_is():
    found = hits(mice.change(mice.two_libraries(0, induced=3, selected=3, only_large=True)))
    assert found["selection"][INDUCED].sum() <= 1 and found["within"][INDUCED].all()
    assert found["selection"][MARKERS].mean() > 0.7 and found["within"][MARKERS].sum() <= 1


def test_a_panel_may_have_changed_as_a_whole():
    found = hits(mice.change(logged(mice.two_libraries(0, induced=2))[:, 20:50]))["within"]
    assert found[INDUCED].all() and found.drop(INDUCED).sum() <= 2


@pytest.mark.parametrize("n_replicates", [2, 3])
def test_each_library_s_own_bias_is_no_change(n_replicates):
    for seed in range(2):
        found = hits(mice.change(mice.two_libraries(seed, induced=2, n_replicates=n_replicates)))["within"]
        assert found[INDUCED].mean() > 0.7 and found.drop(INDUCED).sum() <= 3


def test_rounding_is_no_change():
    for seed in range(5):
        found = mice.change(mice.two_libraries(seed, selected=4, n_genes=41), keys="type").loc["within"]
        assert (found["effect"] == 0).all() and (found["pvals"] == 1).all()


def test_the_bias_of_a_mouse_s_library_is_no_change_once_the_mice_are_named():
    adata, rng = mice.two_libraries(0, induced=2), np.random.default_rng(0)
    adata.obs["mouse"] = rng.integers(3, size=adata.n_obs) + 3 * (adata.obs["arm"] == "drug")
    adata.X = rng.binomial(adata.X.toarray().astype(int), rng.uniform(0.6, 1, (6, adata.n_vars))[adata.obs["mouse"]])
    named, unnamed = (hits(mice.change(adata, sample_key=key))["within"] for key in ("mouse", None))
    assert named.drop(INDUCED).sum() <= 2 < 20 < unnamed.drop(INDUCED).sum() and named[INDUCED].mean() > 0.5


def test_raw_counts_of_chosen_genes_are_shares_of_the_cell_s_total():
    adata = mice.two_libraries(0, induced=2, depth=0.3)
    with pytest.warns(UserWarning, match="raw counts of only 30 genes"):
        mice.change(adata[:, 20:50])
    adata.obs["total_counts"] = np.ravel(adata.X.sum(1))
    np.testing.assert_allclose(
        mice.change(adata[:, 20:50])["effect"], mice.change(logged(adata)[:, 20:50])["effect"], atol=1e-4
    )


def test_chosen_clones_keep_their_shares():
    counts = mice.barcodes(0, n_grown=20)
    table = c2s.pp.read_bulk(counts, samples=mice.sheet_of(counts))
    whole, part = (c2s.tl.expansion(each, "arm", **ARMS).iloc[:20] for each in (table, table[:200]))
    np.testing.assert_allclose(part[["share_condition", "effect"]], whole[["share_condition", "effect"]], rtol=0.05)


@pytest.mark.parametrize("n_survivors", [1, 3])
def test_the_few_survivors_of_a_harsh_drug_have_expanded(n_survivors):
    counts = mice.barcodes(0, n_grown=3, n_clones=300, unit="molecules")
    counts.iloc[n_survivors:, 3:] = 0
    counts.iloc[:, 3:] *= 5
    assert list(np.flatnonzero(hits(mice.expansion(counts, "molecules")))) == list(range(n_survivors))


def test_a_state_that_expands_does_not_make_the_others_shrink():
    found = hits(mice.expansion(mice.barcodes(0, n_grown=200, n_clones=1000)))
    assert found[200:].sum() <= 0.05 * found.sum()
