"""Diversity, overlap, and the plots of the table of clones."""

from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, hypergeom
from test_print import assert_legible

import cell2state_sc as c2s


def of_cells(**samples):
    obs = [pd.DataFrame({"clone": np.repeat(np.arange(len(own)), own), "day": name}) for name, own in samples.items()]
    return c2s.get.clone_table(ad.AnnData(obs=pd.concat(obs, ignore_index=True).rename(index=str)), "clone", "day")


def measures(draws):
    """From draws x clones."""
    richness, shannon = (draws > 0).sum(1).mean(), entropy(draws, axis=1).mean()
    simpson = 1 / np.square(draws / draws.sum(1, keepdims=True)).sum(1).mean()
    return [richness, np.exp(shannon), simpson, 1 - shannon / np.log(richness)]


@pytest.mark.parametrize("seed", range(6))
def test_rarefaction_is_the_mean_over_all_draws(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, 4)
    cells, depth = np.repeat(np.arange(4), counts), int(rng.integers(2, counts.sum() + 1))
    draws = np.array([np.bincount(each, minlength=4) for each in combinations(cells, depth)])
    np.testing.assert_allclose(c2s.tl.diversity(of_cells(a=counts), depth=depth)["value"], measures(draws), atol=1e-9)


@pytest.mark.parametrize("depth", [150, 3000, 9990])
def test_large_clones_have_their_hypergeometric_entropy(depth):
    counts, drawn = np.array([6000, 2500, 1000, 300, 105, 95]), np.arange(1, depth + 1)
    expected = sum(
        hypergeom.pmf(drawn, 10_000, count, depth) @ (drawn / depth * np.log(depth / drawn)) for count in counts
    )
    assert c2s.tl.diversity(of_cells(a=counts), depth=depth)["value"][1] == pytest.approx(np.exp(expected), rel=1e-5)


@pytest.mark.parametrize("spread", [0.5, 2])
def test_intervals_cover_the_population_at_any_depth(spread):
    rng = np.random.default_rng(0)
    shares = (size := rng.lognormal(0, spread, 800)) / size.sum()
    table = of_cells(**{f"{n} {i}": rng.multinomial(n, shares) for n in (300, 3000) for i in range(80)})
    found = c2s.tl.diversity(table)
    truth = pd.Series(np.tile(measures(rng.multinomial(300, shares, 2000)), 160))
    groups = [found["n_cells"], found["measure"]]
    assert truth.between(found["low"], found["high"]).groupby(groups).mean().min() > 0.85
    widths = (found["high"] - found["low"]).groupby(groups).mean() / found["value"].groupby(groups).std()
    assert widths.max() < 2 * 3.92
    pairs = c2s.tl.overlap(table)
    assert (pairs["high"] == 1).groupby([pairs["first_day"].str[:4], pairs["second_day"].str[:4]]).mean().min() > 0.9


def test_a_tiny_sample_gets_a_note_and_sets_no_depth():
    found = c2s.tl.diversity(of_cells(a=[50] * 10, b=[30] * 10, c=[8], d=[400])).set_index(["sample", "measure"])
    assert (found["depth"] == 300).all() and found.loc["c", "value"].isna().all()
    assert (found.loc["c", "note"] == "only 8 cells").all()
    np.testing.assert_allclose(found.loc["d", "value"], 1)


def test_reads_say_what_their_interval_covers_and_shares_are_refused():
    reads = pd.DataFrame({"a": [500, 300, 1], "b": [900, 200, 2]}, ["AAC", "GGT", "TTA"])
    table = c2s.pp.read_bulk(reads, samples=pd.DataFrame({"depth": ["x", "y"]}, ["a", "b"]))
    found = c2s.tl.diversity(table)
    assert found["note"].str.contains("not PCR").all() and list(found["depth_var"].unique()) == ["x", "y"]
    for tool in (c2s.tl.diversity, c2s.tl.overlap):
        with pytest.raises(ValueError, match="counts themselves"):
            tool(c2s.pp.read_bulk(reads / reads.sum()))
        with pytest.raises(ValueError, match="limit is 500"):
            tool(of_cells(**{f"s{i}": [2] for i in range(501)}))


@pytest.mark.parametrize("seed", range(3))
def test_overlap_counts_pairs_of_cells(seed, monkeypatch):
    monkeypatch.setattr("cell2state_sc._core.clonal.overlap.OVERLAP_BLOCK_ENTRIES", 12)
    rng = np.random.default_rng(seed)
    counts = dict(zip("abc", rng.poisson(5 * (rng.random((3, 15)) < 0.6)), strict=True))
    cells = {name: np.repeat(np.arange(15), own) for name, own in counts.items()}
    within = {name: np.mean([a == b for a, b in combinations(own, 2)]) for name, own in cells.items()}
    for pair in c2s.tl.overlap(of_cells(**counts)).itertuples():
        first, second = cells[pair.first], cells[pair.second]
        expected = 2 * np.mean(first[:, None] == second) / (within[pair.first] + within[pair.second])
        assert (pair.morisita, pair.n_shared) == (pytest.approx(min(expected, 1)), len(set(first) & set(second)))


@pytest.mark.parametrize(("n_clones", "spread", "depths"), [(20_000, 0, (100, 100)), (500, 2.5, (100, 5000))])
@pytest.mark.parametrize("common", [0.2, 1])
def test_the_overlaps_interval_covers_with_singletons_and_with_giants(n_clones, spread, depths, common):
    rng = np.random.default_rng(0)
    first = (size := rng.lognormal(0, spread, n_clones)) / size.sum()
    shares = {"a": np.r_[first, 0 * first], "b": np.r_[common * first, (1 - common) * first]}
    truth = 2 * shares["a"] @ shares["b"] / sum(each @ each for each in shares.values())
    draws = {
        f"{name}{i}": rng.multinomial(n, shares[name]) for name, n in zip("ab", depths, strict=True) for i in range(40)
    }
    pairs = c2s.tl.overlap(of_cells(**draws)).query("first_day.str[0] != second_day.str[0]").dropna()
    assert ((pairs["low"] <= truth) & (truth <= pairs["high"] + 1e-9)).mean() > 0.85


def test_one_draw_is_alike_in_deep_and_shallow_samples():
    rng = np.random.default_rng(0)
    shares = (size := np.arange(1, 3000) ** -1.0) / size.sum()
    table = of_cells(**{f"{n} {i}": rng.multinomial(n, shares) for n in (60, 500) for i in range(150)})
    spread = c2s.tl.diversity(table).query("measure == 'shannon'").groupby("n_cells")[["value", "one_draw"]].std()
    assert spread.loc[500, "value"] < 0.6 * spread.loc[60, "value"]
    assert spread.loc[500, "one_draw"] == pytest.approx(spread.loc[60, "one_draw"], rel=0.25)


@pytest.mark.parametrize("least", [2, 10])
def test_a_minimum_count_does_not_make_the_shallow_sample_less_diverse(least):
    rng = np.random.default_rng(0)
    shares = (size := rng.lognormal(0, 1.5, 2000)) / size.sum()
    reads = pd.DataFrame({"a": rng.multinomial(20_000, shares), "b": rng.multinomial(150_000, shares)})
    found = c2s.tl.diversity(c2s.pp.read_bulk(reads.where(reads >= least, 0).rename(index="c{}".format)))
    shallow, deep = found.query("measure == 'shannon'")["value"]
    assert shallow == pytest.approx(deep, rel=0.06) and found["note"].str.contains("a filter hid").all()


def test_a_depth_at_which_all_look_alike_gets_a_warning():
    with pytest.warns(UserWarning, match="larger `depth`"):
        c2s.tl.diversity(of_cells(a=[1] * 14, b=[1, 2] * 40, c=[1] * 100))


def study(n_patients, months, name="P{}"):
    """The first patient's last sample has eight cells. Each patient's largest clone is public."""
    rng, rows = np.random.default_rng(0), []
    for patient in range(n_patients):
        size = np.r_[30, rng.lognormal(0, 1.2, 150)]
        for month in months:
            size[1] *= 3 if month == months[1] else 1
            clone = rng.choice(151, 8 if (patient, month) == (0, months[-1]) else 900, p=size / size.sum())
            names = [f"CASS{patient * bool(i)}L{i}GQGAYEQYF" for i in clone]
            rows.append(pd.DataFrame({"clone": names, "month": month, "patient": name.format(patient)}))
    cells = ad.AnnData(obs=pd.concat(rows, ignore_index=True).rename(index=str))
    return c2s.get.clone_table(cells, "clone", "month", replicate_key="patient" if n_patients > 1 else None)


def test_replicates_share_the_clones_that_have_one_name():
    pairs = c2s.tl.overlap(study(3, [1, 2, 3])[:, 3:])
    assert (pairs.query("first_patient != second_patient")["n_shared"] == 1).all()
    assert pairs.query("first_patient == second_patient")["morisita"].min() > 0.7


STUDIES = {
    "two": (1, ["before treatment with anti-PD-1 $", "week 12"]),
    "twelve": (1, [1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 60]),
    "sixty": (1, [f"mouse {i}, bone marrow" for i in range(60)]),
    "ten patients": (10, [1, 3, 12, 60], "Responder cohort, patient {}"),
}
PLOTS = {
    "sizes": lambda table, **options: c2s.pl.clone_sizes(table, "month", **options),
    "heatmap": lambda table, **options: c2s.pl.clone_sizes(table, "month", kind="heatmap", **options),
    "diversity": lambda table, **options: c2s.pl.diversity(c2s.tl.diversity(table), "month", **options),
    "overlap": lambda table, **options: c2s.pl.overlap(c2s.tl.overlap(table), dendrogram=True, **options),
    "expansion": lambda table, **options: c2s.pl.expansion(expansion(table), **options),
}


def expansion(table):
    control, condition = table.var["month"].unique()[:2]
    return c2s.tl.expansion(table, "month", condition=condition, control=control)


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("design", STUDIES)
def test_plots_are_legible(design, plot, monkeypatch):
    assert_legible(PLOTS[plot](study(*STUDIES[design]), return_fig=True), monkeypatch)


def test_clone_sizes_has_one_scale_true_times_and_marks_a_tiny_sample():
    axes = c2s.pl.clone_sizes(study(10, [1, 3, 12, 60]), "month", show=False)
    assert len({(ax.get_xlim(), ax.get_ylim()) for ax in axes}) == 1 and axes[0].get_gridspec().ncols == 4
    assert [(text.get_text(), text.get_position()[0]) for ax in axes for text in ax.texts] == [("n = 8", 60)]
    assert np.ptp(axes[1].collections[0].get_paths()[0].vertices[:, 0]) == pytest.approx(59 + 0.2 * (2 + 48))


def test_clone_sizes_says_where_its_axis_is_cut():
    table = of_cells(m1=[20] * 30, m2=[20] * 30)
    cut, whole = (c2s.pl.clone_sizes(table, "day", n_clones=n, show=False) for n in (2, 20))
    assert cut.get_ylim()[1] < 10 and cut.get_ylabel() == "cells (%), axis cut"
    assert whole.get_ylim()[1] == 100 and whole.get_ylabel() == "cells (%)"


def test_labels_get_bars_of_their_shares_and_a_heat_map():
    table = of_cells(m1=[60, 30, 10], m2=[0, 50, 150])
    bars = c2s.pl.clone_sizes(table, "day", n_clones=2, show=False).containers
    np.testing.assert_allclose([each.datavalues for each in bars], [[10, 75], [60, 0], [30, 25]])
    tiles = c2s.pl.clone_sizes(table, "day", kind="heatmap", n_clones=2, show=False).collections[1].get_array()
    np.testing.assert_allclose(tiles.filled(0).ravel(), [60, 0, 10, 75])


def test_diversity_has_a_line_for_each_replicate():
    found = c2s.tl.diversity(study(3, [1, 3, 12]))
    *lines, crosses = c2s.pl.diversity(found, "month", show=False).lines
    values = found.query("measure == 'shannon'").dropna(subset="value").groupby("patient")["value"]
    assert [list(line.get_ydata()) for line in lines] == [list(own) for _, own in values]
    assert crosses.get_xdata().round() == 12


def test_overlap_is_ordered_by_columns_and_hides_what_it_cannot_tell():
    pairs = c2s.tl.overlap(study(2, [1, 3]))
    ax = c2s.pl.overlap(pairs, "month", show=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["P0, 1", "P1, 1", "P0, 3", "P1, 3"]
    tiles = ax.collections[0].get_array().reshape(4, 4)
    assert tiles[1, 3] == pairs["morisita"].iloc[-1] and tiles.mask[2, 3]


def test_expansion_colours_its_findings_and_has_a_margin_for_zeros():
    table = of_cells(a=[*[20] * 48, 0, 40], b=[*[20] * 48, 40, 0])
    ax = c2s.pl.expansion(c2s.tl.expansion(table, "day", condition="b", control="a"), show=False)
    zero, dots = ax.get_xticks()[0], {line.get_label(): line.get_xydata() for line in ax.lines}
    assert ax.get_xticklabels()[0].get_text() == "0" and zero < 2
    for name, expected in {"neither": (2, 2), "grew": (zero, 4), "shrank": (4, zero)}.items():
        np.testing.assert_allclose(dots[name], [expected])


def test_a_few_keys_get_rows_with_all_three_parts(simulated, monkeypatch):
    table = c2s.tl.change(simulated, "clone", "day", condition=6, control=2, keys="cell_type")
    ax = c2s.pl.change(table, show=False)
    assert len(ax.get_yticklabels()) == table["names"].nunique()
    solid = [line.get_xdata() for line in ax.lines if line.get_marker() == "o" and line.get_mfc() != "white"]
    np.testing.assert_allclose(np.sort(np.concatenate(solid)), np.sort(table.query("pvals_adj < 0.05")["effect"]))
    assert_legible(ax.figure, monkeypatch)


def test_genes_are_named_by_leader_lines_and_an_overall_change_shows(simulated, monkeypatch):
    table = c2s.tl.change(simulated, "clone", "day", condition=6, control=2)
    ax = c2s.pl.change(table, show=False)
    effects = table.pivot(index="names", columns="part", values="effect")
    for text in ax.texts:
        assert text.arrow_patch is not None and tuple(text.xy) == tuple(
            effects.loc[text.get_text(), ["within", "selection"]]
        )
    assert_legible(ax.figure, monkeypatch)
    only_overall = table.assign(pvals_adj=table["pvals_adj"].where(table["part"] == "overall", 1))
    drawn = {line.get_label(): len(line.get_xdata()) for line in c2s.pl.change(only_overall, show=False).lines}
    assert drawn["overall alone"] == (only_overall["pvals_adj"] < 0.05).sum()


def test_saved_tables_keep_their_replicates_and_joined_ones_are_refused(tmp_path):
    table = study(3, [1, 3, 12])
    for name, found in {"diversity": c2s.tl.diversity(table), "expansion": expansion(table)}.items():
        found.to_csv(tmp_path / name)
    assert len(c2s.pl.diversity(pd.read_csv(tmp_path / "diversity"), "month", show=False).lines) == 3 + 1
    assert len(c2s.pl.expansion(pd.read_csv(tmp_path / "expansion"), show=False)) == 3
    assert c2s.pl.expansion(expansion(study(1, [1, 3, 6])).reset_index(), show=False).get_title().endswith("shrank")
    with pytest.raises(ValueError, match="several values of 'depth'"):
        c2s.pl.diversity(pd.concat([c2s.tl.diversity(table, depth=n) for n in (200, 800)]), "month")


def test_the_sheets_order_is_saved_and_a_failed_library_keeps_its_place(tmp_path):
    reads = pd.DataFrame({"a": [600, 300, 100], "b": 0, "c": [100, 400, 500]}, ["AAC", "GGT", "TTA"])
    with pytest.warns(UserWarning, match="failed"):
        table = c2s.pp.read_bulk(reads, samples=pd.DataFrame({"visit": ["pre", "on", "post"]}, list("abc")))
    table.write_h5ad(tmp_path / "table.h5ad")
    ax = c2s.pl.clone_sizes(ad.read_h5ad(tmp_path / "table.h5ad")[:1], "visit", show=False)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["pre", "on", "post"]
    assert [text.get_text() for text in ax.texts] == ["empty or failed"]
    np.testing.assert_allclose(ax.containers[0].datavalues, [60, 0, 10])
    assert c2s.tl.diversity(table).query("sample == 'b'")["note"].iloc[0] == "the library failed"
