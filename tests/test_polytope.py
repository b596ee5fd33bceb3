"""The search for vertices, on points whose shape is known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cell2state_sc._core.embed import heldout
from cell2state_sc._core.embed.evidence import Evidence
from cell2state_sc._core.predict.polytope import Polytope


def evidence(spectrum, n_clones):
    return Evidence({"fit": heldout.Test(n_clones, sum(spectrum), 1e-9, 0, 1e-9)}, np.array(spectrum), True, 1)


def test_a_state_that_stands_apart_gets_nearly_all_of_its_cells():
    """It is drawn out toward its vertex, and the other vertices lie in the noise."""
    rng = np.random.default_rng(0)
    points, apart = rng.normal(size=(2000, 5)), np.arange(2000) < 140
    points[:, 0] = np.where(apart, rng.normal(4, 1.2, 2000), 0.5 * points[:, 0])
    labels = Polytope.find(points, np.ones(2000), 6).assign(points)[1]
    own = labels == np.bincount(labels[apart]).argmax()
    assert own[apart].mean() > 0.88 and apart[own].mean() > 0.95


@pytest.mark.parametrize("concentration", [0.2, 1, 5])
def test_mixtures_have_no_gap(concentration):
    points = np.random.default_rng(0).dirichlet([concentration] * 3, 2000)
    assert np.isinf(Polytope.find(points, np.ones(2000), 3).gaps).all()


def test_the_outermost_cells_hardly_move_a_vertex():
    points = np.random.default_rng(0).dirichlet([1] * 3, 400)
    fewer = np.delete(points, np.argsort(-points[:, 0])[:4], axis=0)
    first, second = (Polytope.find(each, np.ones(len(each)), 3).positions for each in (points, fewer))
    assert cdist(first, second).min(1).max() < 0.05


@pytest.mark.parametrize(("gap", "n_vertices"), [(8, 5), (0, 3)])
def test_weak_components_add_vertices_only_if_those_hold(gap, n_vertices):
    rng = np.random.default_rng(0)
    points = gap * np.eye(5)[rng.integers(5, size=300)] + rng.normal(size=(300, 5))
    points = points @ np.linalg.svd(points - points.mean(0))[2].T  # along their principal axes, as an embedding is
    weak = evidence([0.04, 0.03, 0.015, 0.015, 0], 200)
    assert len(Polytope.supported(points, np.ones(300), weak).positions) == n_vertices


@pytest.mark.parametrize(
    ("spectrum", "n_clones", "n_firm"),
    [([0.04, 0.02, 0.01, 0.01], 5000, 5), ([0.03, 0.015, 0.015], 100, 3), ([0.1, 0.002, 0.002, 0.002], 5000, 2)],
)
def test_the_firm_number_of_vertices(spectrum, n_clones, n_firm):
    assert evidence(spectrum, n_clones).n_firm == n_firm
