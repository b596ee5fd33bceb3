"""Plots of what the clones did: the tools' tables, survival, growth and arms."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from matplotlib.colors import to_hex

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

ARMS = ["DMSO", "A", "B"]


@pytest.fixture(scope="module")
def screen():
    adata = c2s.datasets.simulate("drug", n_clones=1200)
    adata.obsm["X_pca"] = np.log1p(adata.X[:, :60].toarray()).reshape(-1, 6, 10).mean(2)
    c2s.tl.cell2state(adata, "clone", "day", condition_key="arm", use_rep="X_pca")
    return adata


def names(labels):
    return [label.get_text().replace("\n", " ") for label in labels]


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found.get_xydata()


def test_vertex_fates_draws_each_vertex_in_each_arm_with_its_interval(screen):
    table = c2s.tl.vertex_fates(screen, "survival", condition=ARMS)
    ax = c2s.pl.vertex_fates(table, show=False)
    assert names(ax.get_xticklabels()) == ARMS
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("arm", "early state (clones)")
    assert names(ax.get_yticklabels())[0] == f"V1 ({table['n_clones'][0]:,})"
    bars, whiskers = ax.containers[1], np.array(ax.collections[0].get_segments())
    unit, zeros = bars[0].get_width() / table["mean"][0], np.array([bar.get_x() for bar in bars])
    np.testing.assert_allclose([bar.get_width() / unit for bar in bars], table["mean"])
    np.testing.assert_allclose((whiskers[:, :, 0] - zeros[:, None]) / unit, table[["low", "high"]])
    assert [ARMS[round(zero)] for zero in zeros] == list(table["condition"])
    (scale,) = ax.child_axes
    assert float(names(scale.get_xticklabels())[1]) == pytest.approx(np.diff(scale.get_xticks())[0] / unit)
    assert [bar.get_facecolor()[3] == 1 for bar in bars] == list(table["pvalue_adj"] < 0.05)
    colors = list(screen.uns["cell2state_vertex_colors"])
    assert [to_hex(bar.get_facecolor()) for bar in bars] == colors * 3


def test_vertex_fates_marks_what_is_missing(fitted):
    table = c2s.tl.vertex_fates(fitted, "fate").query("group != 'center'").copy()
    table.loc[4, ["mean", "low", "high", "pvalue_adj"]] = np.nan
    ax = c2s.pl.vertex_fates(table, show=False)
    assert line(ax, "missing").round().tolist() == [[1, 1]] and len(ax.containers[1]) == len(table) - 1


def test_fate_markers_draws_the_top_genes_and_marks_an_untested_fate(simulated):
    table = c2s.tl.fate_markers(simulated, "cell_type")
    table.loc[table["group"] == "D", ["scores", "logfoldchanges", "pvals", "pvals_adj"]] = np.nan
    ax = c2s.pl.fate_markers(table, n_genes=2, show=False)
    genes = list(table[table["group"] != "D"].groupby("group", observed=True).head(2)["names"])
    assert names(ax.get_yticklabels()) == genes and line(ax, "missing")[:, 0].tolist() == [3] * 6
    assert ax.get_xlabel() == "×: no test"
    changes, dots = table.set_index(["group", "names"])["logfoldchanges"], ax.collections[0]
    expected = [changes["ABC"[int(x)], genes[int(y)]] for x, y in dots.get_offsets()]
    np.testing.assert_allclose(dots.get_array(), expected)

    alone = table[table["group"] == "B"]
    bars = c2s.pl.fate_markers(alone, show=False).patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], alone["logfoldchanges"][:5])
    assert "No gene" in c2s.pl.fate_markers(table, pval_cutoff=0, show=False).texts[0].get_text()


def test_power_marks_the_extrapolated_the_missing_and_the_ceiling():
    r2 = np.array([0.1, 0.2, 0.3, np.nan])
    columns = {"n_clones": [25, 50, 100, 200], "power": 3 * r2, "r2": r2, "low": r2 - 0.05, "high": r2 + 0.05}
    table = pd.DataFrame(columns).assign(ceiling=0.6, extrapolated=[False, False, True, True])
    chance, score = c2s.pl.power(table, show=False)
    np.testing.assert_allclose(line(chance, "within the pilot"), [[25, 0.3], [50, 0.6]])
    np.testing.assert_allclose(line(score, "extrapolated"), [[50, 0.2], [100, 0.3], [200, np.nan]])
    assert line(score, "ceiling")[0, 1] == 0.6 < score.get_ylim()[1] and line(score, "missing")[0, 0] == 200
    score = c2s.pl.power(table.assign(ceiling=np.nan), show=False)[1]
    assert "ceiling" not in names(score.get_legend().get_texts())


def test_fate_coupling_draws_each_pair_and_marks_the_missing():
    columns = {"fate_a": list("aab"), "fate_b": list("bcc"), "log2_ratio": [2, np.nan, -1]}
    ax = c2s.pl.fate_coupling(pd.DataFrame(columns).assign(pvalue_adj=[0.01, np.nan, 0.5]), show=False)
    tiles = ax.collections[0]
    assert tiles.get_array().tolist() == [[2, None], [None, -1]] and tiles.get_clim() == (-2, 2)
    assert names(ax.get_xticklabels()) == ["a", "b"] and names(ax.get_yticklabels()) == ["b", "c"]
    assert ax.lines[0].get_xydata().tolist() == [[0, 0]] and line(ax, "missing").tolist() == [[0, 1]]


@pytest.mark.parametrize("name", ["fate_markers", "vertex_fates", "power", "fate_coupling", "evaluation"])
def test_a_table_plot_names_its_tool(raw, name):
    with pytest.raises(TypeError, match="Pass the table that `c2s.tl."):
        getattr(c2s.pl, name)(raw)


def cells(clones, fates):
    return ad.AnnData(obs=pd.DataFrame({"clone": clones, "fate": fates}).rename(index=str))


def test_clone_fates_sorts_clones_by_their_fates():
    ax = c2s.pl.clone_fates(cells(list("ppqqqqr"), list("bbaaaba")), "clone", "fate", show=False)
    first = np.asarray(ax.images[0].get_array()[0])
    assert np.all(np.diff(first) < 1e-9)
    widths = [np.isclose(first, share).mean() for share in (1, 0.75, 0)]
    np.testing.assert_allclose(widths, np.sqrt([1, 4, 2]) / np.sqrt([1, 4, 2]).sum(), atol=0.01)


def test_clone_fates_averages_many_clones():
    clones = np.arange(100_000)
    ax = c2s.pl.clone_fates(cells(clones, np.where(clones % 4, "b", "a")), "clone", "fate", show=False)
    np.testing.assert_allclose(ax.images[0].get_array()[0], np.arange(500) < 125)
    assert ax.get_xlim() == (0, 100_000)


def test_flow_counts_vanished_clones_in_each_arm(screen):
    axes = c2s.pl.flow(screen, "survival", condition="A", control="DMSO", show=False)
    for ax, arm in zip(axes, ("A", "DMSO"), strict=True):
        n = screen.obs["clone"][screen.obs["arm"] == arm].nunique()
        assert names(ax.texts)[-2:] == [f"survived ({n})", f"vanished ({1200 - n:,})"] and arm in ax.get_title()
    with pytest.raises(ValueError, match="Pass one as `condition`"):
        c2s.pl.flow(screen, "survival")


def test_flow_bins_growth(screen):
    sizes = screen.obs["clone"][screen.obs["arm"] == "B"].value_counts()
    bins = pd.cut(sizes, [-1, 0, 1, 4, 9, np.inf], labels=["none", "1", "2–4", "5–9", "10 or more"]).value_counts()
    labels = names(c2s.pl.flow(screen, "growth", condition="B", show=False).texts)
    assert set(labels[-5:]) == {f"{name} ({count:,})" for name, count in bins.items()}


def test_clones_shows_each_arm(screen):
    share, _, shared = c2s.pl.clones(screen, "clone", "day", condition_key="arm", show=False)
    assert names(share.get_xticklabels()) == ["2, untreated", "6, DMSO", "6, A", "6, B"]
    counts = screen.obs.groupby("arm", observed=True)["clone"].nunique()
    assert names(shared.texts)[:4] == [f"{count:,}" for count in counts]


def test_prediction_of_a_comparison_diverges_from_zero(screen):
    adata = screen.copy()
    for outcome, control, label in (
        ("survival", None, "probability"),
        ("growth", None, "expected descendants"),
        ("survival", "DMSO", "log ratio"),
    ):
        c2s.tl.predict(adata, outcome, condition="A", control=control, key_added="asked")
        dots = c2s.pl.prediction(adata, "asked", "pca", show=False).collections[-1]
        assert dots.colorbar.ax.get_ylabel() == label and dots.norm.vmin == (-dots.norm.vmax if control else 0)
    assert dots.cmap.name == "RdBu_r" and dots.axes.get_title() == "Predicted survival, A against DMSO"


def test_evaluation_draws_the_embedding_and_auroc(screen):
    table = c2s.tl.evaluate(screen, "survival", condition="A", n_comps=[1, 2], n_splits=2)
    ax = c2s.pl.evaluation(table, metric="auroc", show=False)
    scores = table.query("metric == 'auroc' and sample == 'out'").groupby("method")["score"]
    for curve, method in zip(ax.containers, ("cell2state", "embedding"), strict=True):
        np.testing.assert_allclose(curve.lines[0].get_ydata().astype(float), scores.get_group(method))
    assert ax.get_ylabel() == "AUROC"


def test_evaluation_draws_projected_cells(fitted):
    c2s.tl.predict(fitted, "fate")
    new = planted.states(seed=1)
    c2s.tl.project(new, fitted, use_rep="X_pca")
    table = c2s.tl.evaluate(new, "fate")
    ax = c2s.pl.evaluation(table, show=False)
    assert names(ax.get_yticklabels()) == ["cell2state", "constant"]
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], table.query("metric == 'r2'")["score"])


def test_overview_shows_the_arms(screen):
    *_, fates, genes = c2s.pl.overview(screen, "survival", basis="pca", show=False)
    assert names(fates.get_xticklabels()) == ARMS
    assert names(genes.get_xticklabels()) == [f"survival in {arm}" for arm in ARMS]


def test_fate_markers_names_its_arms(screen):
    against = c2s.tl.fate_markers(screen, "survival", condition="A", control="DMSO").assign(
        condition="A", control="DMSO"
    )
    alone = c2s.tl.fate_markers(screen, "survival", condition="DMSO").assign(condition="DMSO")
    assert "survival in A against DMSO" in names([c2s.pl.fate_markers(against, show=False).xaxis.label])[0]
    both = c2s.pl.fate_markers(pd.concat([against, alone]), show=False)
    assert names(both.get_xticklabels()) == ["survival in A against DMSO", "survival in DMSO"]
    fates = c2s.pl.fate_markers(pd.concat([alone.assign(group="x"), alone.assign(group="y")]), show=False)
    assert names(fates.get_xticklabels()) == ["x", "y"] and fates.get_xlabel() == "in DMSO"


def test_vertex_fates_keeps_the_numbers_of_neighbouring_columns_apart(screen):
    table = c2s.tl.vertex_fates(screen, "survival", condition=ARMS)
    table[["mean", "low", "high"]] /= 10  # for longer numbers
    ax = c2s.pl.vertex_fates(table, show=False)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.child_axes[0].get_xticklabels()]
    assert len(boxes) == 6
    assert all(right.x0 - left.x1 > left.height / 2 for left, right in pairwise(boxes))


@pytest.mark.parametrize(("outcome", "ratio"), [("growth", "growth"), ("survival", "amounts")])
def test_vertex_fates_calls_a_change_in_the_users_own_column_no_log_ratio(screen, outcome, ratio):
    def label(adata):
        table = c2s.tl.vertex_fates(adata, outcome, condition="A", control="DMSO")
        return " ".join(names([c2s.pl.vertex_fates(table, show=False).child_axes[0].xaxis.label])[0].split())

    adata = screen.copy()
    assert label(adata).startswith(f"natural log ratio of {ratio} against DMSO")
    adata.obs[outcome] = adata.obsm["X_pca"][:, 0]
    assert label(adata).startswith(f"change in {outcome} against DMSO")


def test_polytope_gives_the_unit_of_a_change_between_arms(screen):
    adata = screen.copy()
    c2s.tl.predict(adata, "survival", condition="A", control="DMSO")
    (bar,) = c2s.pl.polytope(adata, color="survival_A_vs_DMSO", show=False).child_axes
    assert bar.get_ylabel() == "log ratio"
    figure = c2s.pl.polytope(adata, color="survival_A_vs_DMSO", interactive=True, show=False)
    assert figure.data[0].marker.colorbar.title.text == "log ratio"
