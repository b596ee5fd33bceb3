"""What was seen of each clone, with its weight and with all that must not pass for signal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, indicator

KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles; four knots bend enough for a logarithm or a square
MAX_LEVERAGE = 0.999  # A clone alone in its stratum has 1.
FULL_SIZE = 16  # More early cells tell little more about one clone, whose own luck remains.


def worth_of(n_cells: Array) -> Array:
    """What a clone's early cells weigh together. It grows slowly, so a giant clone cannot own a result."""
    return np.sqrt(n_cells.clip(max=FULL_SIZE))


def spline(values: Array) -> Array:
    """Up to three columns that span the natural cubic splines of a number, the straight line among them."""
    knots = np.unique(np.quantile(values, KNOTS, method="lower"))
    if len(knots) < len(KNOTS):  # Counts have ties.
        knots = np.unique(np.quantile(np.unique(values), KNOTS, method="nearest"))
    width = np.ptp(knots) or 1
    x, knots = (values - knots[0]) / width, (knots - knots[0]) / width
    cubes = (x[:, None] - knots).clip(0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:]]).astype("f4")


@dataclass(frozen=True)
class Observed:
    """Strata and covariates together are the nuisance. It is fitted by weighted least squares."""

    values: Array  # clones x columns
    weights: Array  # of each clone; 0 where the values are unknown
    stratum: Array  # of each clone
    covariates: Array  # clones x columns
    clone: Array  # of each early cell

    def select(self, clones: Array) -> "Observed":
        """The clones in a mask. Their cells are `clones[self.clone]`."""
        number = np.cumsum(clones) - 1
        clone = number[self.clone[clones[self.clone]]]
        return Observed(self.values[clones], self.weights[clones], self.stratum[clones], self.covariates[clones], clone)

    def weighted(self, factor: Array) -> "Observed":
        return replace(self, weights=self.weights * factor)

    def thinned(self, cells: Array) -> "Observed":
        """With only these cells, among them one of every clone. The clones weigh what those are worth."""
        fewer = replace(self, clone=self.clone[cells])
        return fewer.weighted(worth_of(fewer.n_cells) / worth_of(self.n_cells))

    @cached_property
    def known(self) -> tuple[Array, "Observed"]:
        """The cells of the clones that have weight, and those clones."""
        clones = self.weights > 0
        return np.flatnonzero(clones[self.clone]), self.select(clones)

    @cached_property
    def n_cells(self) -> Array:
        return np.bincount(self.clone, minlength=len(self.weights))

    @cached_property
    def cell_weights(self) -> Array:
        return (self.weights / self.n_cells)[self.clone]

    @cached_property
    def shares(self) -> Array:
        return self.weights / (self.weights.sum() or 1)

    @cached_property
    def _averaging(self) -> sp.csr_array:
        return indicator(self.clone, len(self.weights), (1 / self.n_cells[self.clone]).astype("f4")).tocsr()

    def clone_means(self, values: Array) -> Array:
        """From a row for each cell to one for each clone."""
        return self._averaging @ values

    @cached_property
    def _stratum_shares(self) -> Array:
        totals = np.bincount(self.stratum, self.weights)[self.stratum]
        return self.weights / np.where(totals > 0, totals, 1)

    @cached_property
    def _stratum_averaging(self) -> sp.csr_array:
        return indicator(self.stratum, self.stratum.max(initial=0) + 1, self._stratum_shares).tocsr()

    def _stratum_means(self, values: Array) -> Array:
        """For each clone, or one row for all. A stratum without weight gets the mean of all."""
        overall = self.shares.astype(values.dtype) @ values
        if not self.stratum.any():
            return overall[None]
        means = (self._stratum_averaging @ values).astype(values.dtype)
        means[self._stratum_averaging.sum(1) == 0] = overall
        return means[self.stratum]

    @cached_property
    def basis(self) -> Array:
        """Clones x rank: the covariates, centred within strata and orthonormal under the weights."""
        scaled = self.covariates.astype("f8") / np.abs(self.covariates).max(0, initial=0).clip(1e-30)
        centred = scaled - self._stratum_means(scaled)
        values, vectors = np.linalg.eigh(centred.T * self.weights @ centred)
        kept = values > 1e-10 * self.weights.sum()  # above the rounding of float32 columns
        return centred @ (vectors[:, kept] / np.sqrt(values[kept]))

    def adjust(self, values: Array) -> Array:
        """A row of floats for each clone, less the nuisance. Clones without weight get the others' effects."""
        centred = values - self._stratum_means(values)
        if self.basis.size:
            slopes = (self.basis.T * self.weights).astype(values.dtype) @ centred
            centred -= self.basis.astype(values.dtype) @ slopes
        return centred

    @cached_property
    def residuals(self) -> Array:
        return self.adjust(self.values.astype("f8"))

    @cached_property
    def leverage(self) -> Array:
        """How much of each clone's own value the nuisance takes up."""
        return (self._stratum_shares + self.weights * np.square(self.basis).sum(1)).clip(max=MAX_LEVERAGE)
