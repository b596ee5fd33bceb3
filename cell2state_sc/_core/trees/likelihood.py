"""The restricted likelihood of each feature on a grid of shares and memories. docs/maths.md has the formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import Units
from .covariance import Covariance
from .tree import Tree

N_MEMORIES = 9  # With fewer, interpolating between them makes false peaks in large trees.
LONGEST_MEMORY = 5  # heights of the tree. Longer ones look alike.
MAX_ODDS = 50  # of inherited variance to noise, between closest relatives. More is not seen in cells.
FAINT = 10  # In n cells, a share of 10 / n can just be detected. The grid is linear below it, and geometric above.
# A sum of squares is lowered by this factor at most, or a few very close sisters would make findings.
MAX_LOWERING = 1.02
ROUNDING = 1e-9  # of a sum of squares. A feature that the covariates leave less of does not vary.


@dataclass(frozen=True)
class Design:
    """One tree and its cells' covariates."""

    tree: Tree
    basis: Array  # cells x columns, orthonormal. They span the mean.
    growth_size: float = 0  # The last column times this is standardised growth, less the covariates.

    @classmethod
    def of(cls, tree: Tree, covariates: Array, growth: Array | None) -> "Design | None":
        """With `growth` as the last column, or None if the covariates leave nothing of that."""
        ones = np.ones(tree.n_cells)
        basis = Observed(ones[:, None], ones, Units.single(np.zeros(tree.n_cells, int), covariates)).basis
        basis = np.column_stack([ones / np.sqrt(tree.n_cells), basis])
        if growth is None:
            return cls(tree, basis)
        left = growth - basis @ (basis.T @ growth)
        if left @ left <= ROUNDING * (growth @ growth):
            return None
        size = float(np.linalg.norm(left))
        return cls(tree, np.column_stack([basis, left / size]), size / growth.std())

    @property
    def freedom(self) -> int:
        return self.tree.n_cells - self.basis.shape[1]


@dataclass(frozen=True)
class Grid:
    """Shares x memories. Along a row, closest relatives are about equally alike, so that the likelihood is smooth."""

    memories: Array
    steps: Array  # one for each row, evenly spaced: log(1 + the share's odds, in multiples of the faintest)
    nearest: Array  # every cell's path to its closest relative

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Grid":
        height, nearest = max(tree.height for tree in trees), np.concatenate([tree.nearest for tree in trees])
        shortest = min(np.median(nearest) / 2, height)
        last = np.log1p(MAX_ODDS * len(nearest) / FAINT)
        memories = np.geomspace(shortest, LONGEST_MEMORY * height, N_MEMORIES)
        return cls(memories, np.linspace(0, last, int(last) + 2), nearest)

    @cached_property
    def shares(self) -> Array:
        kinship = np.exp(-self.nearest[:, None] / self.memories).mean(0)
        odds = np.expm1(self.steps)[:, None] * FAINT / len(self.nearest) / kinship
        return odds / (1 + odds)

    @cached_property
    def points(self) -> list[tuple[float, float]]:
        """Each share with its memory, row by row."""
        return [point for row in self.shares for point in zip(row, self.memories, strict=True)]


@dataclass(frozen=True)
class Regression:
    """Generalised least squares of one tree's features on its basis."""

    design: Array  # contrasts x columns, whitened and orthonormal
    lengths: Array  # of each whitened column, beyond those before it
    along: Array  # columns x features
    residual_squares: Array

    @classmethod
    def of(cls, covariance: Covariance, basis: Array, values: Array) -> "Regression":
        whitened = covariance.whitened(basis)
        factor = np.linalg.cholesky(whitened.T @ whitened)
        design = whitened @ np.linalg.inv(factor).T
        along, squares = covariance.products(design, values)
        return cls(design, np.diag(factor), along, (squares - np.square(along).sum(0)).clip(1e-300))


@dataclass(frozen=True)
class Residuals:
    """Of one tree's features, by ordinary least squares."""

    design: Design
    values: Array  # cells x features. Those that do not vary are zero.
    coefficients: Array  # columns x features
    are_categories: bool  # The features are then one: their sums of squares are added.

    @classmethod
    def of(cls, design: Design, values: Array, are_categories: bool = False) -> "Residuals":
        values = values.astype("f8")
        coefficients = design.basis.T @ values
        left = values - design.basis @ coefficients
        left[:, np.square(left).sum(0) <= ROUNDING * np.square(values).sum(0)] = 0
        return cls(design, left, coefficients, are_categories)

    def pooled(self, squares: Array) -> Array:
        return squares.sum(-1, keepdims=True) if self.are_categories else squares

    @cached_property
    def squares(self) -> Array:
        """Each cell's, as a share of all."""
        squares = self.pooled(np.square(self.values))
        return squares / squares.sum(0).clip(1e-300)

    @cached_property
    def varies(self) -> Array:
        return self.squares.sum(0) > 0

    @cached_property
    def _dimensions(self) -> float:
        """As how many independent features the categories count."""
        if not self.are_categories:
            return 1
        products = self.values.T @ self.values
        return max(np.trace(products) ** 2 / max(np.square(products).sum(), 1e-300), 1)

    def pair_sums(self, covariance: Covariance, own: Array) -> Array:
        """3 x these features: the variance of the sum of relatives' products, for three kinds of squared residuals.

        They are all alike, or as the covariates predict them, or as they are.
        """
        basis, seen = self.design.basis, np.square(self.values if self.are_categories else self.values[:, own])
        predicted = (basis @ (basis.T @ seen)).clip(0)
        alike = covariance.pair_sums(np.ones((len(seen), 1))) * self.varies[own]
        sums = [self.pooled(covariance.pair_sums(squares)) for squares in (predicted, seen)]
        return np.vstack([alike, sums / self.pooled(np.square(seen.mean(0))).clip(1e-300)])

    def fits(self, grid: Grid) -> Iterator["Fit"]:
        """At each point of the grid.

        The model expects larger differences on long branches, so an outlier there would look like inheritance. The sum
        of squares is therefore scaled to what it would be if the large residuals lay in any cells.
        """
        tree, total = self.design.tree, self.pooled(np.square(self.values).sum(0)).clip(1e-300)
        for share, memory in grid.points:
            covariance = Covariance.of(tree, share, memory)
            regression, diagonal = Regression.of(covariance, self.design.basis, self.values), covariance.diagonal()
            of_diagonal = (diagonal @ self.squares / diagonal.mean()).clip(1e-300, MAX_LOWERING)
            variance = np.where(self.varies, self.pooled(regression.residual_squares) / total / of_diagonal, 1)
            determinants = covariance.log_determinant + 2 * np.log(regression.lengths).sum()
            deviance = (self.design.freedom * np.log(variance) + determinants) * self._dimensions
            yield Fit(-deviance * self.varies / 2, variance, regression)


@dataclass(frozen=True)
class Fit:
    """Of one tree's features, at one share and memory."""

    log_likelihood: Array  # against no inheritance
    variance: Array  # of the model, as a multiple of the variance that these cells show
    regression: Regression


def by_point(grid: Grid, log_likelihoods: Array) -> Iterator[tuple[int, Array]]:
    """Each point that is the best of some features, and those. A share of 0 is passed over, as it relates no cells."""
    skipped = len(grid.memories)
    best = skipped + log_likelihoods[skipped:].argmax(0)
    return ((point, np.flatnonzero(best == point)) for point in np.unique(best))


def dispersion(trees: Sequence[Residuals], grid: Grid, log_likelihoods: Array) -> tuple[Array, Array]:
    """By what factor the evidence varies more than the model expects, without inheritance and at the estimate.

    The evidence is a sum of products of relatives' residuals, and varies more where large residuals lie together.
    Without inheritance that happens as far as the covariates tell the noise, as for a gene of one tissue. At the
    estimate, the residuals themselves show it.
    """
    sums = np.zeros((3, log_likelihoods.shape[1]))
    for point, own in by_point(grid, log_likelihoods):
        for each in trees:
            sums[:, own] += each.pair_sums(Covariance.of(each.design.tree, *grid.points[point]), own)
    at_zero, at_estimate = (sums[1:] / sums[0].clip(1e-300)).clip(1)
    return at_zero, np.maximum(at_zero, at_estimate)


def effective_cells(trees: Sequence[Residuals]) -> Array:
    """For a feature that only m cells have, m. For a normal one, a third of the cells. 0 if it does not vary."""
    return np.sum([each.varies / np.square(each.squares).sum(0).clip(1e-300) for each in trees], axis=0)
