import numpy as np
import planted
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

ODD = r"$\odd^$ <b>x</b>"


@pytest.fixture(scope="module")
def analysed(simulated_once):
    adata = simulated_once.copy()
    adata.obs[ODD] = adata.obs["cell_type"].cat.rename_categories({"A": ODD, "progenitor": ODD + "!"})
    c2s.tl.predict(adata, ODD)
    c2s.tl.vertex_markers(adata, method="wilcoxon")
    c2s.tl.vertex_pathways(adata, {ODD: [f"primedA_{i}" for i in range(1, 21)]})
    return adata


PLOTS = {
    "descendants": lambda a, **k: c2s.pl.descendants(a, "pca", groupby=ODD, **k),
    "flow": lambda a, **k: c2s.pl.flow(a, ODD, **k),
    "inertia": lambda a, **k: c2s.pl.inertia(a, ODD, **k),
    "spectrum": c2s.pl.spectrum,
    "markers": c2s.pl.markers,
    "pathways": c2s.pl.pathways,
    "prediction": lambda a, **k: c2s.pl.prediction(a, ODD, "pca", categories=[ODD], **k),
    "evaluation": lambda a, **k: c2s.pl.evaluation(c2s.tl.evaluate(a, ODD, n_splits=2), **k),
}


@pytest.mark.parametrize("name", PLOTS)
def test_draws_on_given_axes_with_text_as_text_and_writes_nothing(analysed, name):
    before, ax = planted.contents(analysed), plt.subplots()[1]
    assert PLOTS[name](analysed, ax=ax, show=False) is ax and ax.has_data()
    ax.figure.canvas.draw()  # fails if ODD is read as mathematics
    assert planted.contents(analysed) == before


def test_descendants_are_those_of_the_vertex(fitted):
    obs = fitted.obs
    for i, ax in enumerate(c2s.pl.descendants(fitted, "pca", show=False)):
        clones = obs["clone"][obs["cell2state_vertex"] == f"V{i + 1}"]
        expected = fitted.obsm["X_pca"][obs["clone"].isin(clones) & ~planted.early(fitted), 0]
        np.testing.assert_allclose(np.sort(ax.collections[1].get_offsets()[:, 0]), np.sort(expected))
        assert to_hex(ax.collections[1].get_facecolors()[0]) == fitted.uns["cell2state_vertex_colors"][i]


def test_flow_counts_each_clone_once(fitted):
    fitted.obs["everyone"] = "all"
    labels = {text.get_text() for text in c2s.pl.flow(fitted, "fate", groupby="everyone", show=False).texts}
    clones = c2s.get.clones(fitted, "fate").dropna()
    assert labels == {f"all ({len(clones)})", *(f"{fate} ({clones[fate].sum():.0f})" for fate in ("F0", "F1", "F2"))}


def test_bars_and_dots_are_the_results(analysed):
    heights = [bar.get_height() for bar in c2s.pl.spectrum(analysed, show=False).patches]
    entry = analysed.uns["cell2state"]
    assert heights == pytest.approx(100 * entry["spectrum"])
    # The bars are those of single maps, and R² is that of their mean, which can only do better.
    assert 95 * entry["heldout"]["r2"] < sum(heights) <= 100 * entry["heldout"]["r2"]
    genes = [label.get_text() for label in c2s.pl.markers(analysed, n_genes=2, show=False).get_yticklabels()]
    assert genes == list(c2s.get.markers(analysed, n_genes=2)["names"])
    assert "No gene set" in c2s.pl.pathways(analysed, pval_cutoff=0, show=False).texts[0].get_text()


def test_evaluation_draws_the_embedding_as_a_curve_of_its_own(fitted):
    table = c2s.tl.evaluate(fitted, "fate", n_comps=[1, 2], n_splits=2)
    rows = table.query("method == 'embedding' and sample == 'out' and metric == 'r2'")
    (curve,) = (each for each in c2s.pl.evaluation(table, show=False).containers if each.get_label() == "embedding")
    np.testing.assert_allclose(curve.lines[0].get_xydata(), rows[["n_comps", "score"]].astype(float))


def test_clones_shows_shares_sizes_and_shared_clones():
    adata = planted.pack(np.zeros((4, 2)), "aabx", np.zeros((4, 2)), "abbc")
    adata.obs["clone"] = adata.obs["clone"].replace("kx", "NA")
    adata.obs["day"] = ["d2"] * 4 + ["d10"] * 3 + ["d4"]
    share, sizes, shared = c2s.pl.clones(adata, "clone", "day", show=False)
    share.figure.canvas.draw()
    assert [label.get_text() for label in share.get_xticklabels()] == ["d2", "d4", "d10"]
    assert [bar.get_height() for bar in share.patches] == [75, 100, 100]
    assert sizes.lines[0].get_xydata().tolist() == [[1, 2], [2, 1]]
    assert [text.get_text() for text in shared.texts] == ["2", "0", "2", "1", "0", "2"]


def test_interactive_labels_are_escaped(analysed):
    figure = c2s.pl.polytope(analysed, color=ODD, interactive=True, show=False)
    assert figure.layout.title.text == r"&#36;\odd^&#36; &lt;b&gt;x&lt;/b&gt;" == figure.data[0].name[:-1]
    assert len(figure.data[0].z) == planted.early(analysed).sum()
    assert list(figure.data[-1].text) == ["V1", "V2", "V3", "V4"]


def test_flow_ties_no_fate_to_an_unrelated_vertex_by_colour(fitted):
    def colors():
        ax = c2s.pl.flow(fitted, "fate", show=False)
        bars = zip(ax.texts, ax.collections[-len(ax.texts) :], strict=True)
        return [(label.get_text().split()[0], to_hex(bar.get_facecolor()[0])) for label, bar in bars]

    vertices, fates = dict(colors()[:-3]), dict(colors()[-3:])
    stored = zip(fitted.obs["cell2state_vertex"].cat.categories, fitted.uns["cell2state_vertex_colors"], strict=True)
    assert {"V1", "V2", "V3"} <= set(vertices) and vertices.items() <= dict(stored).items()
    assert not set(vertices.values()) & set(fates.values())
    c2s.tl.rename_vertices(fitted, "fate")
    assert len(set(colors())) == len({color for _, color in colors()}) == len(vertices)  # Each fate is a vertex.


def test_spectrum_explains_two_vertices_without_a_bar_above_the_line(fitted, monkeypatch):
    assert "vertices" not in c2s.pl.spectrum(fitted, show=False).get_title()
    monkeypatch.setattr("cell2state_sc._core.embed.evidence.Evidence.line", 1.0)
    assert "vertices" not in c2s.pl.spectrum(fitted, show=False).get_title()  # This fit has three.
    c2s.tl.vertices(fitted, n_vertices=2)
    assert c2s.pl.spectrum(fitted, show=False).get_title().replace("\n", " ").endswith("the minimum of 2 vertices")


@pytest.mark.parametrize("view", ["3d", "flat"])
def test_interactive_names_are_annotations_at_their_vertices(analysed, view):
    figure = c2s.pl.polytope(analysed, view=view, interactive=True, show=False)
    badges = (figure.layout if view == "flat" else figure.layout.scene).annotations
    assert [badge.text for badge in badges] == ["V1", "V2", "V3", "V4"]
    np.testing.assert_allclose([badge.x for badge in badges], figure.data[-1].x, rtol=1e-5)
