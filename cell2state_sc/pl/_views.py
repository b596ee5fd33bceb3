"""Where the cells, vertices and edges of the polytope lie in each view."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .._core.compute.arrays import Array, principal_axes, with_width
from .._core.predict.polytope import barycentric, onto_simplex


@dataclass(frozen=True)
class View:
    cells: Array
    vertices: Array
    edges: list[Array]  # each a line of points
    is_ball: bool = False


def _edges(vertices: Array, steps: int = 2) -> list[Array]:
    return [np.linspace(start, end, steps) for start, end in combinations(vertices, 2)]


def _centred(embedding: Array, vertices: Array) -> tuple[Array, Array]:
    """The three leading axes of the cells. They are the first three components, unless one of those is constant."""
    middle, axes = principal_axes(embedding)
    axes = with_width(axes, 3)
    return (embedding - middle) @ axes, (vertices - middle) @ axes


def solid(embedding: Array, vertices: Array) -> View:
    cells, vertices = _centred(embedding, vertices)
    return View(cells, vertices, _edges(vertices))


def ball(embedding: Array, vertices: Array) -> View:
    """Each cell's direction from the middle, which drops how committed it is."""

    def unit(points: Array) -> Array:
        return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-30)

    cells, vertices = _centred(embedding, vertices)
    arcs = [unit(edge) for edge in _edges(vertices, 40)] if len(vertices) > 2 else []
    return View(unit(cells), unit(vertices), arcs, is_ball=True)


def _tour(vertices: Array) -> Array:
    """An order around a circle in which neighbours are alike: reverse stretches while that shortens the round."""
    distances = np.linalg.norm(vertices[:, None] - vertices, axis=2)
    order, shortened = np.arange(len(vertices)), True
    while shortened:
        shortened = False
        for i, j in combinations(range(1, len(order)), 2):
            before, first, last, after = order[[i - 1, i, j, (j + 1) % len(order)]]
            if distances[before, last] + distances[first, after] < (
                distances[before, first] + distances[last, after]
            ) * (1 - 1e-9):
                order[i : j + 1], shortened = order[i : j + 1][::-1], True
    return order


def flat(embedding: Array, vertices: Array) -> View:
    """Vertices on a circle, and each cell at their mean, weighted by its barycentric coordinates."""
    if not len(vertices):
        return View(_centred(embedding, vertices)[0][:, :2], np.empty((0, 2)), [])
    weights, order = barycentric(embedding, vertices), _tour(vertices)
    angles = np.pi * {2: 1, 4: 0.75}.get(len(order), 0.5) - 2 * np.pi * np.argsort(order) / len(order)
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    if len(vertices) > 3:  # On a polygon, negative coordinates would carry a cell toward other vertices.
        weights = 0.8 * onto_simplex(weights) + 0.2 * weights
    cells = weights @ corners
    if len(vertices) == 2:  # Two vertices span a line. Jitter shows how many cells lie where.
        cells[:, 1] = np.random.default_rng(0).uniform(-0.3, 0.3, len(cells))
    return View(cells, corners, [corners[np.r_[order, order[0]]]])


def toward_viewer(elevation: Array, azimuth: Array) -> Array:
    """The line of sight for angles in radians, (... x 3)."""
    return np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)


def camera(vertices: Array) -> tuple[float, float]:
    """The elevation and azimuth from which the vertices, and the middle, lie farthest apart."""
    if len(vertices) < 2:
        return 25, -60
    elevation, azimuth = np.radians(np.mgrid[10:81:5, 0:360:5].reshape(2, -1))
    sight = toward_viewer(elevation, azimuth)
    gaps = np.array([start - end for start, end in combinations([*vertices, vertices.mean(0)], 2)])
    seen = np.square(gaps).sum(1) - np.square(sight @ gaps.T)
    # The lengths that are shortest on screen count most. A tetrahedron then stands a little off its symmetric view.
    best = (1 / (seen + 0.5 * seen.mean() + 1e-30)).sum(1).argmin()
    turn = len(vertices) == 4
    return float(np.degrees(elevation[best])) - 12 * turn, float(np.degrees(azimuth[best])) + 18 * turn


def screen(elevation: float, azimuth: float) -> Array:
    """The directions in space that point right and up on the screen."""
    up, around = np.radians([elevation, azimuth])
    return np.array(
        [[-np.sin(around), np.cos(around), 0], [-np.sin(up) * np.cos(around), -np.sin(up) * np.sin(around), np.cos(up)]]
    )


def label_places(vertices: Array, screen: Array) -> Array:
    """A step outward from each vertex as seen on the screen, and further where a label is in the way."""
    if not len(vertices):
        return vertices
    seen = (vertices - vertices.mean(0)) @ screen.T
    radius = np.linalg.norm(seen, axis=1).clip(1e-30)
    step, places = 0.2 * radius.max(), seen.copy()
    for i, outward in enumerate(seen / radius[:, None]):
        options = seen[i] + step * np.arange(1, 4, 0.5)[:, None] * outward
        clear = (np.linalg.norm(options[:, None] - places[:i], axis=2) > 0.9 * step).all(1)
        places[i] = options[clear.argmax()]
    return vertices + (places - seen) @ screen
