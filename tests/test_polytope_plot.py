import numpy as np
import planted
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def n_dots(ax):
    return sum(len(dots.get_offsets()) for dots in ax.collections if type(dots).__name__.startswith("Path"))


@pytest.mark.parametrize("view", ["3d", "ball", "flat"])
@pytest.mark.parametrize("n_vertices", [2, 4, 7])
def test_views_show_each_source_cell_and_vertex(fitted, view, n_vertices):
    c2s.tl.vertices(fitted, n_vertices=n_vertices)
    before = planted.contents(fitted)
    ax = c2s.pl.polytope(fitted, view=view, show=False)
    ax.figure.canvas.draw()
    assert n_dots(ax) == planted.early(fitted).sum()
    assert [text.get_text() for text in ax.texts] == [f"V{i + 1}" for i in range(n_vertices)]
    assert planted.contents(fitted) == before


def test_cells_lie_at_their_vertex_in_its_colour(fitted):
    fitted.uns["cell2state_vertex_colors"] = ["red", "green", "blue", "grey"]
    ax = c2s.pl.polytope(fitted, view="flat", show=False)
    dots = ax.collections[1]
    colors = np.array([to_hex(color) for color in dots.get_facecolors()])
    for text, color in zip(ax.texts, ["red", "green", "blue"], strict=True):
        assert np.linalg.norm(dots.get_offsets()[colors == to_hex(color)].mean(0) - text.get_position()) < 0.4


def test_colours_by_gene_and_keeps_text_as_text(simulated):
    simulated.obs["$x^$"] = np.where(np.arange(simulated.n_obs) % 2, r"$\nope$", "_hidden")
    figure = c2s.pl.polytope(simulated, color=["primedA_1", "$x^$"], view="flat", return_fig=True)
    figure.canvas.draw()
    expected = simulated[planted.early(simulated), "primedA_1"].X.toarray().ravel()
    np.testing.assert_allclose(np.sort(figure.axes[0].collections[1].get_array()), np.sort(expected))
    assert len(figure.axes[1].get_legend().get_texts()) == 2


def test_without_vertices_it_says_why(no_signal):
    for view in ("3d", "ball", "flat"):
        ax = c2s.pl.polytope(no_signal, view=view, show=False)
        assert "No vertices" in ax.texts[0].get_text() and n_dots(ax) == planted.early(no_signal).sum()


def test_given_axes_set_the_view(simulated):
    ax = plt.subplots()[1]
    assert c2s.pl.polytope(simulated, ax=ax, show=False) is ax
    with pytest.raises(ValueError, match="projection='3d'"):
        c2s.pl.polytope(simulated, view="ball", ax=ax)
    with pytest.raises(KeyError, match="Did you mean 'cell_type'"):
        c2s.pl.polytope(simulated, color="celltype")


def test_edges_on_the_far_side_of_the_ball_are_dotted(simulated):
    ax = c2s.pl.polytope(simulated, view="ball", angle=(0, 0), show=False)  # seen along the first axis
    arcs = [line for line in ax.lines if line.get_marker() == "None"]
    solid, dotted = (np.ravel([arc.get_data_3d()[0] for arc in arcs if arc.get_ls() == style]) for style in "-:")
    assert dotted.min() < 0
    np.testing.assert_array_equal(solid[np.isfinite(solid)], dotted[dotted > 0])
