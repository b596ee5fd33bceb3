"""The simplex that the source cells fill: its corners, and where each cell lies between them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, principal_axes, slices, sorted_sample
from ..compute.threads import thread_map
from ..embed.evidence import Evidence

SEARCHED_CELLS = 2000  # among which the corners are sought
REPEATS = 3  # points for each of few cells, which is fine enough for their weights
N_STARTS = 8
# A corner starts at the median of the cells that reach farthest: so many that outliers do not move it, and so few that
# a rare state fills them. Of few cells they are at most a share divided among the vertices.
TIP_CELLS, TIP_SHARE = 30, 0.16
# Least squares then lets all cells place the corners. Each is drawn inward as if by so many cells, which a handful
# cannot outweigh, but by no more than a share of few cells.
PULL_CELLS, MAX_PULL = 10, 0.03
REACH = 1.5  # times the starting simplex. A cell farther out counts as if it lay there.
N_STEPS = 30  # Labels have then stopped changing.
APART = 1.8  # times the sum of the two spreads. The halves of an even continuum lie 1.73 apart.
BRIDGE = 0.03  # of the rest, in the last quarter of the way to a gap. Mixtures of two states put more there.
# Beyond the firm components, one adds a vertex if its variance is twice the next one's and this share of the first's
# more. Components of like variance turn into each other with the seed, and a faint one is drowned by the others.
STANDS_OUT = 0.2


def barycentric(points: Array, vertices: Array) -> Array:
    """Coordinates that sum to 1, and are negative outside the simplex. `vertices` may be a stack of simplices."""
    middle = vertices.mean(-2, keepdims=True)
    return (points - middle) @ np.linalg.pinv(vertices - middle, rcond=1e-7) + 1 / vertices.shape[-2]


def onto_simplex(coordinates: Array) -> Array:
    descending = np.sort(coordinates, axis=1)[:, ::-1].T.copy()  # Sums along short rows would be slow.
    shift = ((descending.cumsum(0) - 1) / np.arange(1, len(descending) + 1)[:, None]).max(0)
    return (coordinates - shift[:, None]).clip(0)


def _place(embedding: Array, vertices: Array, gaps: Array | float = np.inf) -> tuple[Array, Array, Array, Array]:
    """Memberships, each cell's vertex, its nearness to it, and the one vertex whose gap it lies beyond, or -1."""
    membership = np.empty((len(embedding), len(vertices)), "f4")
    own, nearness = np.empty(len(embedding), "i2"), np.empty(len(embedding))
    apart = np.empty(len(embedding), "i2")

    def place(rows: slice) -> None:
        coordinates = barycentric(embedding[rows], vertices)
        membership[rows] = onto_simplex(coordinates)
        own[rows] = coordinates.argmax(1)
        # The small term ranks the cells beyond a vertex, whose memberships are all 1.
        nearness[rows] = np.take_along_axis(membership[rows] + 1e-6 * coordinates, own[rows, None], 1)[:, 0]
        beyond = coordinates > gaps
        apart[rows] = np.where(beyond.sum(1) == 1, beyond.argmax(1), -1)

    list(thread_map(place, list(slices(len(embedding), 2**14))))
    return membership, own, nearness, apart


def _corners(flat: Array, n_vertices: int, tip: int, rng: np.random.Generator) -> Array:
    """The largest simplex whose corners are each the median of the cells that reach farthest that way."""

    def start() -> Array:
        """A random cell, then each time one of those far from the span of the chosen."""
        chosen = [rng.integers(len(flat))]
        rest = flat - flat[chosen[0]]
        for _ in range(n_vertices - 1):
            squares = np.square(rest).sum(1)
            chosen.append(np.argsort(-squares)[rng.integers(tip)])
            rest = rest - np.outer(rest @ rest[chosen[-1]], rest[chosen[-1]]) / (squares[chosen[-1]] or 1)
        return flat[chosen]

    corners = np.array([start() for _ in range(N_STARTS)])  # starts x vertices x dimensions
    for _ in range(20):
        tips = np.argpartition(-barycentric(flat, corners).swapaxes(1, 2), tip - 1)[..., :tip]
        previous, corners = corners, np.median(flat[tips], axis=2)
        if np.array_equal(previous, corners):
            break
    return corners[np.linalg.slogdet(corners[:, 1:] - corners[:, :1])[1].argmax()]


def _fitted(points: Array, corners: Array, pull: float) -> Array:
    """From these corners, the simplex with the least squared distance to the points. `pull` draws it to their mean."""
    n_vertices = len(corners)
    coordinates = (barycentric(points, corners) - 1 / n_vertices) / REACH + 1 / n_vertices
    middle = corners.mean(0)
    points = middle + REACH * onto_simplex(coordinates) @ (corners - middle)
    mean = points.mean(0)
    points, corners = points - mean, corners - mean
    for _ in range(N_STEPS):
        membership = onto_simplex(barycentric(points, corners))
        corners = np.linalg.solve(membership.T @ membership + pull * np.eye(n_vertices), membership.T @ points)
    return mean + corners


def _gap(coordinate: Array) -> float:
    """The barycentric coordinate halfway between a state that stands apart and the rest. Infinite if none does."""
    gap = 0.5
    for _ in range(5):
        rest, state = coordinate[coordinate <= gap], coordinate[coordinate > gap]
        if not len(rest) or not len(state):
            return np.inf
        gap = (np.median(rest) + np.median(state)) / 2
    is_far = np.median(state) - np.median(rest) > APART * (state.std() + rest.std())
    has_bridge = np.mean(rest > gap - (gap - np.median(rest)) / 4) > BRIDGE
    return float(gap) if is_far and not has_bridge else np.inf


@dataclass(frozen=True)
class Polytope:
    positions: Array  # vertices x components, the vertex with most cells first
    cutoffs: Array  # the nearness from which a cell bears its vertex's name
    gaps: Array  # the barycentric coordinate beyond which it does so in any case; infinite where no state stands apart

    @classmethod
    def find(cls, embedding: Array, weights: Array, n_vertices: int) -> "Polytope":
        if n_vertices == 0:
            return cls(np.empty((0, embedding.shape[1])), np.empty(0), np.empty(0))
        # Repeats stand for weight, which the medians would otherwise ignore.
        picked, picked_weights = sorted_sample(embedding[:, 0], weights, SEARCHED_CELLS)
        n_points = min(SEARCHED_CELLS, len(picked) * (REPEATS if np.ptp(picked_weights) else 1))
        steps = np.round(np.r_[0, np.cumsum(picked_weights)] * n_points / picked_weights.sum())
        points = np.repeat(embedding[picked].astype("f8"), np.diff(steps).astype(int), axis=0)
        tip = max(3, round(min(TIP_CELLS / len(picked), TIP_SHARE / n_vertices) * len(points)))
        middle, axes = principal_axes(points)
        axes = axes[:, : n_vertices - 1]
        flat = (points - middle) @ axes
        corners = _corners(flat, n_vertices, tip, np.random.default_rng(0))
        pull = min(PULL_CELLS / len(picked), MAX_PULL) * len(points)
        positions = middle + _fitted(flat, corners, pull) @ axes.T
        # A label starts halfway from the average cell to the vertex. Where nearly all cells lie at one vertex, halfway
        # from the middle of the simplex.
        average = _place(points, positions)[0].mean(0).clip(max=1 / n_vertices)
        cutoffs = (1 + average.astype("f8")) / 2
        gaps = np.array([_gap(coordinate) for coordinate in barycentric(points, positions).T])
        sizes = np.bincount(_place(embedding, positions)[1], minlength=n_vertices)
        order = np.lexsort((positions[:, 0], -sizes))
        return cls(positions[order], cutoffs[order], gaps[order])

    @classmethod
    def supported(cls, embedding: Array, weights: Array, evidence: Evidence) -> "Polytope":
        """With the firm number of vertices, or with more if the components above the line end in a clear drop."""
        variances = np.r_[np.diag(np.atleast_2d(np.cov(embedding.T, aweights=weights, ddof=0))), 0, 0]
        doubtful = range(evidence.n_firm + 1, evidence.n_vertices + 1)
        clear = [n for n in doubtful if variances[n - 2] > 2 * variances[n - 1] + STANDS_OUT * variances[0]]
        return cls.find(embedding, weights, max(clear, default=evidence.n_firm))

    def _overlaps(self, probes: Array) -> Iterator[Array]:
        n_vertices, ours = len(self.positions), self.assign(probes[0])[1]
        for rows in probes[1:]:
            theirs = Polytope.find(rows, np.ones(len(rows)), n_vertices).assign(rows)[1]
            both = np.zeros((n_vertices + 1, n_vertices + 1))
            np.add.at(both, (ours, theirs), 1)
            either = both.sum(0) + both.sum(1, keepdims=True) - both
            yield (both / either.clip(1))[:-1, :-1].max(1)

    def steadiness(self, probes: Array) -> Array:
        """For each vertex, the mean overlap (Jaccard) of its cells with those of the closest vertex of other maps.

        `probes` is maps x cells x components, with the map of these vertices first.
        """
        if len(probes) < 2 or not len(self.positions):
            return np.full(len(self.positions), np.nan)
        return np.mean(list(self._overlaps(probes)), axis=0)

    def assign(self, embedding: Array) -> tuple[Array, Array]:
        """Memberships, and each cell's vertex, or the number of vertices for the center."""
        if not len(self.positions):
            return np.empty((len(embedding), 0), "f4"), np.zeros(len(embedding), "i2")
        membership, own, nearness, apart = _place(embedding, self.positions, self.gaps)
        near = np.where(nearness >= self.cutoffs[own], own, np.int16(len(self.positions)))
        return membership, np.where(apart >= 0, apart, near)
