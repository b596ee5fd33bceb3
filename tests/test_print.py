"""Figures at a journal's size, scanpy's habits, and the overview."""

from itertools import combinations

import numpy as np
import planted
import pytest
import scanpy as sc
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from matplotlib.text import Text

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

FATES = [f"Granulocyte-monocyte progenitor ${i}^$" for i in range(11)]


@pytest.fixture(scope="module")
def crowded(simulated_once):
    """Eleven fates with long names, three of them rare, and named vertices."""
    adata = simulated_once.copy()
    rng, codes = np.random.default_rng(0), adata.obs["cell_type"].cat.codes.to_numpy()
    fates = 2 * (codes - 1).clip(0) + rng.integers(2, size=len(codes))
    fates = np.where(rng.random(len(codes)) < 0.01, rng.integers(8, 11, len(codes)), fates)
    adata.obs["late_fate"] = np.array(FATES)[fates]
    c2s.tl.predict(adata, "late_fate")
    c2s.tl.vertex_markers(adata, method="wilcoxon")
    c2s.tl.rename_vertices(adata, {"V1": "Neu/Mo $1^$", "V2": "Undifferentiated progenitor"})
    return adata


def drawn_texts(figure, monkeypatch):
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = Text.get_window_extent(text, renderer).padded(-1)

    figure.canvas.draw()
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return found


def assert_legible(figure, monkeypatch):
    texts, page = drawn_texts(figure, monkeypatch), figure.bbox.padded(1)
    assert not [(a, b) for a, b in combinations(texts, 2) if texts[a].overlaps(texts[b])]
    assert not [text for text, box in texts.items() if page.count_contains(box.corners()) < 4]
    assert min(text.get_fontsize() for text in texts) >= 5


PLOTS = {
    "clone_fates": lambda a, **k: c2s.pl.clone_fates(a, "clone", "late_fate", **k),
    "fate_coupling": lambda a, **k: c2s.pl.fate_coupling(c2s.tl.fate_coupling(a, "clone", "late_fate"), **k),
    "fate_markers": lambda a, **k: c2s.pl.fate_markers(c2s.tl.fate_markers(a, "late_fate"), n_genes=2, **k),
    "flow": lambda a, **k: c2s.pl.flow(a, "late_fate", **k),
    "inertia": c2s.pl.inertia,
    "markers": c2s.pl.markers,
    "polytope": lambda a, **k: c2s.pl.polytope(a, color="cell2state_predicted_late_fate", **k),
    "prediction": lambda a, **k: c2s.pl.prediction(a, "late_fate", "pca", categories=FATES[0], **k),
    "spectrum": c2s.pl.spectrum,
    "vertex_fates": lambda a, **k: c2s.pl.vertex_fates(c2s.tl.vertex_fates(a, "late_fate"), **k),
}


@pytest.mark.parametrize("name", PLOTS)
def test_is_legible_in_one_column_and_takes_a_title(crowded, name, monkeypatch):
    ax = plt.subplots(figsize=(85 / 25.4, 85 / 25.4), layout="constrained")[1]
    PLOTS[name](crowded, ax=ax, title="Mine", show=False)
    assert ax.get_title() == "Mine"
    assert_legible(ax.figure, monkeypatch)


@pytest.mark.parametrize("name", ["clone_fates", "markers", "prediction"])
def test_autosave_and_tight_layout(crowded, name, tmp_path):
    before = sc.settings.figdir
    sc.settings.figdir, sc.settings.autosave = tmp_path / "new", True
    try:
        PLOTS[name](crowded, show=False)
    finally:
        sc.settings.figdir, sc.settings.autosave = before, False
    plt.tight_layout()
    assert [path.name for path in (tmp_path / "new").iterdir()] == [f"cell2state_{name}.pdf"]


def test_size_follows_the_settings(fitted):
    for settings, inches in (
        ({"font.size": 7}, 85 / 25.4),
        ({"font.size": 14}, 170 / 25.4),
        ({"figure.figsize": (5, 4)}, 5),
    ):
        with plt.rc_context(settings):
            assert c2s.pl.spectrum(fitted, return_fig=True).get_figwidth() == pytest.approx(inches)


def test_svg_keeps_text_and_rasterises_dots(fitted, tmp_path):
    c2s.pl.polytope(fitted, return_fig=True).savefig(tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_text()
    assert ">V1</text>" in svg and "<image" in svg


def test_polytope_takes_a_predicted_fate_and_limits(fitted):
    c2s.tl.predict(fitted, "fate")
    expected = c2s.get.prediction(fitted, "fate")["F1"]
    dots = c2s.pl.polytope(fitted, color="F1", vmin=0.1, vmax="p90", show=False).collections[1]
    np.testing.assert_allclose(np.sort(dots.get_array()), np.sort(expected))
    assert dots.get_clim() == pytest.approx((0.1, expected.quantile(0.9)))
    c2s.tl.predict(fitted, "fate", key_added="again")
    with pytest.raises(ValueError, match="'fate:F1', 'again:F1'"):
        c2s.pl.polytope(fitted, color="F1")
    assert c2s.pl.polytope(fitted, color="again:F1", show=False).get_title() == "P(F1)"


def test_a_fate_keeps_its_colour_and_rare_ones_lie_on_top(fitted):
    c2s.tl.predict(fitted, "fate", categories=["F1", "F2"])
    colors = dict(zip(["F0", "F1", "F2"], ["#ff0000", "#00ff00", "#0000ff"], strict=True))
    fitted.obs["fate"] = fitted.obs["fate"].astype("category").cat.set_categories(list(colors))
    fitted.uns["fate_colors"] = list(colors.values())
    ax = c2s.pl.polytope(fitted, color="cell2state_predicted_fate", show=False)
    assert ax.get_title() == "Predicted fate"
    by_count = [
        colors[fate]
        for fate, count in fitted.obs["cell2state_predicted_fate"].value_counts().items()
        for _ in range(count)
    ]
    assert [to_hex(color) for color in ax.collections[1].get_facecolors()] == by_count
    bars = c2s.pl.flow(fitted, "fate", show=False).collections[-3:]
    assert {to_hex(bar.get_facecolor()[0]) for bar in bars} == set(colors.values())


def test_palette_and_legend(fitted):
    ax = c2s.pl.polytope(fitted, palette={"V2": "black"}, legend_loc="upper left", show=False)
    assert [to_hex(dot.get_color()) for dot in ax.get_legend().legend_handles[:2]] == ["#1f77b4", "#000000"]
    assert to_hex(ax.texts[1].get_bbox_patch().get_edgecolor()) == "#000000"
    assert c2s.pl.spectrum(fitted, legend_loc=None, show=False).get_legend() is None
    fitted.obs["fate_of"] = np.where(fitted.obs["state"] == 0, "a", "b")
    names = [
        text.get_text() for text in c2s.pl.polytope(fitted, color="fate_of", legend_loc="on data", show=False).texts
    ]
    assert names[-2:] == ["a", "b"]


def test_prediction_has_one_colour_bar_and_no_empty_panel(crowded):
    axes = c2s.pl.prediction(crowded, "late_fate", "pca", show=False)
    assert len(axes) == 8 and sum(len(ax.child_axes) for ax in axes) == 1
    assert axes[0].figure.get_figwidth() * 25.4 < 180.1


def test_overview_is_a_legible_page_and_writes_nothing(crowded, monkeypatch):
    before = planted.contents(crowded)
    figure = c2s.pl.overview(crowded, "late_fate", basis="pca", return_fig=True)
    assert len(figure.axes) == 5 and figure.get_figwidth() * 25.4 == pytest.approx(180)
    assert [bar.get_width() for bar in figure.axes[0].patches] == list(c2s.get.evidence(crowded)["r2"])
    assert_legible(figure, monkeypatch)
    assert planted.contents(crowded) == before


def test_overview_without_signal_draws_no_states(no_signal, monkeypatch):
    texts = [text.get_text() for text in drawn_texts(c2s.pl.overview(no_signal, "fate", return_fig=True), monkeypatch)]
    assert "No states" in texts and "V1" not in texts


@pytest.mark.parametrize("vmax", [0.2, 1, 2])
def test_colour_bars_stay_on_the_page(crowded, vmax):
    with plt.rc_context({"font.size": 7}):
        for figure in (
            c2s.pl.prediction(crowded, "late_fate", "pca", vmax=vmax, return_fig=True),
            c2s.pl.polytope(crowded, color="primedA_1", view="3d", vmin=-vmax, vmax=vmax, return_fig=True),
        ):
            figure.canvas.draw()  # once, as in saving
            (bar,) = (child for ax in figure.axes for child in ax.child_axes)
            assert bar.get_tightbbox().x1 <= figure.bbox.x1


@pytest.mark.parametrize("other", ["HALLMARK_E2F_TARGETS", "GO_CELL_CYCLE"])
def test_pathways_spells_out_long_names(crowded, other, monkeypatch):
    long = ["EPITHELIAL_MESENCHYMAL_TRANSITION", "INTERFERON_ALPHA_RESPONSE", "INTERFERON_GAMMA_RESPONSE"]
    sets = [other, *(f"HALLMARK_{name}" for name in long)]
    adata = crowded.copy()
    genes = ([f"primed{fate}_{i}" for i in range(1, 21)] for fate in "ABCD")
    c2s.tl.vertex_pathways(adata, dict(zip(sets, genes, strict=True)))
    ax = c2s.pl.pathways(adata, show=False)
    expected = [name.removeprefix("HALLMARK_") for name in sets] if other.startswith("HALLMARK") else sets
    assert {"_".join(label.get_text().split()) for label in ax.get_yticklabels()} == set(expected)
    assert_legible(ax.figure, monkeypatch)


def test_vertex_fates_gives_each_of_many_fates_its_scale_and_titles_its_axes(crowded):
    table = c2s.tl.vertex_fates(crowded, "late_fate")
    ax = c2s.pl.vertex_fates(table, show=False)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("early state (clones)", "fate")
    ends = np.array([float(label.get_text().removeprefix("0 to ")) for label in ax.child_axes[0].get_yticklabels()])
    tracks, bars = ax.containers
    rows = [round(bar.get_center()[1]) for bar in bars]
    filled = np.array([bar.get_width() for bar in bars]) / tracks[0].get_width()
    np.testing.assert_allclose(filled * ends[rows], table["mean"], atol=1e-9)
    highest = table.groupby("outcome", sort=False)["high"].max()
    assert (highest <= ends).all() and (highest > ends / 2).all()


@pytest.mark.parametrize("view", ["3d", "ball"])
def test_names_of_vertices_stay_on_the_page_in_three_dimensions(crowded, view, monkeypatch):
    adata = crowded.copy()
    c2s.tl.rename_vertices(adata, {"V3": "resists drug A", "V4": "resists drug B"})
    for azimuth in range(0, 360, 90):
        figure = c2s.pl.polytope(adata, view=view, angle=(20, azimuth), return_fig=True)
        for box in drawn_texts(figure, monkeypatch).values():
            assert figure.bbox.count_contains(box.corners()) == 4


def test_prediction_names_the_fates_that_it_leaves_out(crowded):
    axes = c2s.pl.prediction(crowded, "late_fate", "pca", show=False)
    said, fates = axes[0].figure.get_supxlabel().replace("\n", " "), c2s.get.prediction(crowded, "late_fate").columns
    assert sum(fate.replace("$", r"\$") in said for fate in fates) == len(fates) - len(axes) > 0


def test_the_overview_draws_the_intervals_of_r2(fitted):
    whiskers = c2s.pl.overview(fitted, "fate", basis="pca", return_fig=True).axes[0].collections[0].get_segments()
    np.testing.assert_allclose(np.array(whiskers)[:, :, 0], c2s.get.evidence(fitted)[["low", "high"]])


def test_autosave_closes_our_figure_and_not_the_users(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    figure, ax = plt.subplots()
    sc.settings.autosave = True
    try:
        c2s.pl.spectrum(fitted, show=False)
        c2s.pl.spectrum(fitted, ax=ax, show=False)
    finally:
        sc.settings.autosave = False
    assert plt.get_fignums() == [figure.number] and len(list(tmp_path.rglob("cell2state_spectrum.*"))) == 1
