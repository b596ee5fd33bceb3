"""The simplex that the source cells fill: its corners, and where each cell lies between them."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, principal_axes, slices, sorted_sample
from ..compute.threads import thread_map

SEARCHED_CELLS = 2000  # among which the corners are sought
N_STARTS = 8
# A vertex is the median of the cells that reach farthest: so many that outliers do not move it, and so few that a
# rare state fills them. Of few cells they are at most a share divided among the vertices.
TIP_CELLS, TIP_SHARE = 30, 0.16


def barycentric(points: Array, vertices: Array) -> Array:
    """Coordinates that sum to 1, and are negative outside the simplex."""
    middle = vertices.mean(0)
    return (points - middle) @ np.linalg.pinv(vertices - middle, rcond=1e-7) + 1 / len(vertices)


def onto_simplex(coordinates: Array) -> Array:
    descending = np.sort(coordinates, axis=1)[:, ::-1]
    shift = ((descending.cumsum(1) - 1) / np.arange(1, coordinates.shape[1] + 1)).max(1, keepdims=True)
    return (coordinates - shift).clip(0)


def _place(embedding: Array, vertices: Array) -> tuple[Array, Array, Array]:
    """Memberships, each cell's vertex, and its nearness to it."""
    membership = np.empty((len(embedding), len(vertices)), "f4")
    own, nearness = np.empty(len(embedding), "i2"), np.empty(len(embedding))

    def place(rows: slice) -> None:
        coordinates = barycentric(embedding[rows], vertices)
        membership[rows] = onto_simplex(coordinates)
        own[rows] = coordinates.argmax(1)
        # The small term ranks the cells beyond a vertex, whose memberships are all 1.
        nearness[rows] = np.take_along_axis(membership[rows] + 1e-6 * coordinates, own[rows, None], 1)[:, 0]

    chunks = list(slices(len(embedding), 2**14))
    list(thread_map(place, chunks) if len(chunks) > 1 else map(place, chunks))
    return membership, own, nearness


def _corners(points: Array, n_vertices: int, tip: int, rng: np.random.Generator) -> Array:
    """The largest simplex whose corners are each the median of the cells that reach farthest that way."""
    middle, axes = principal_axes(points)
    flat = (points - middle) @ axes[:, : n_vertices - 1]

    def settle(corners: Array) -> tuple[float, Array]:
        for _ in range(20):
            tips = np.argpartition(-barycentric(flat, corners).T, tip - 1)[:, :tip]
            previous, corners = corners, np.median(flat[tips], axis=1)
            if np.array_equal(previous, corners):
                break
        return np.linalg.slogdet(corners[1:] - corners[0])[1], tips

    def start() -> Array:
        """A random cell, then each time one of those far from the span of the chosen."""
        chosen = [rng.integers(len(flat))]
        rest = flat - flat[chosen[0]]
        for _ in range(n_vertices - 1):
            squares = np.square(rest).sum(1)
            chosen.append(np.argsort(-squares)[rng.integers(tip)])
            rest = rest - np.outer(rest @ rest[chosen[-1]], rest[chosen[-1]]) / (squares[chosen[-1]] or 1)
        return flat[chosen]

    tips = max((settle(start()) for _ in range(N_STARTS)), key=lambda found: found[0])[1]
    return np.median(points[tips], axis=1)


@dataclass(frozen=True)
class Polytope:
    positions: Array  # vertices x components, the vertex with most cells first
    cutoffs: Array  # the nearness from which a cell bears its vertex's name

    @classmethod
    def find(cls, embedding: Array, weights: Array, n_vertices: int) -> "Polytope":
        if n_vertices == 0:
            return cls(np.empty((0, embedding.shape[1])), np.empty(0))
        # Repeats stand for weight, which the medians would otherwise ignore.
        picked, picked_weights = sorted_sample(embedding[:, 0], weights, SEARCHED_CELLS)
        steps = np.round(np.r_[0, np.cumsum(picked_weights)] * SEARCHED_CELLS / picked_weights.sum())
        points = np.repeat(embedding[picked].astype("f8"), np.diff(steps).astype(int), axis=0)
        tip = max(3, round(min(TIP_CELLS / len(picked), TIP_SHARE / n_vertices) * len(points)))
        positions = _corners(points, n_vertices, tip, np.random.default_rng(0))
        # A label starts halfway from the average cell to the vertex. Where nearly all cells lie at one vertex, halfway
        # from the middle of the simplex.
        average = _place(points, positions)[0].mean(0).clip(max=1 / n_vertices)
        cutoffs = (1 + average.astype("f8")) / 2
        sizes = np.bincount(_place(embedding, positions)[1], minlength=n_vertices)
        order = np.lexsort((positions[:, 0], -sizes))
        return cls(positions[order], cutoffs[order])

    def steadiness(self, probes: Array) -> Array:
        """For each vertex, the mean overlap (Jaccard) of its cells with those of the closest vertex of other maps.

        `probes` is maps x cells x components, with the map of these vertices first.
        """
        n_vertices = len(self.positions)
        if len(probes) < 2 or not n_vertices:
            return np.full(n_vertices, np.nan)
        ours, overlaps = self.assign(probes[0])[1], []
        for rows in probes[1:]:
            theirs = Polytope.find(rows, np.ones(len(rows)), n_vertices).assign(rows)[1]
            both = np.zeros((n_vertices + 1, n_vertices + 1))
            np.add.at(both, (ours, theirs), 1)
            either = both.sum(0) + both.sum(1, keepdims=True) - both
            overlaps.append((both / either.clip(1))[:-1, :-1].max(1))
        return np.mean(overlaps, axis=0)

    def assign(self, embedding: Array) -> tuple[Array, Array]:
        """Memberships, and each cell's vertex, or the number of vertices for the center."""
        if not len(self.positions):
            return np.empty((len(embedding), 0), "f4"), np.zeros(len(embedding), "i2")
        membership, own, nearness = _place(embedding, self.positions)
        return membership, np.where(nearness >= self.cutoffs[own], own, np.int16(len(self.positions)))
