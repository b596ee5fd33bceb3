"""Each clone's observed outcome, with its weight and the nuisance terms to adjust for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, indicator
from .samples import LeftOut
from .units import Units

KNOTS = (0.05, 0.35, 0.65, 0.95)  # As quantiles. Four knots are flexible enough for a logarithm or a square.
MAX_LEVERAGE = 0.999  # The cap avoids division by zero, as a clone alone in its stratum has leverage 1.


def spline(values: Array) -> Array:
    """Return a natural cubic spline basis of up to three columns. The first is linear."""
    knots = np.unique(np.quantile(values, KNOTS, method="lower"))
    if len(knots) < len(KNOTS):  # Tied values, as in counts, gave duplicate knots.
        knots = np.unique(np.quantile(np.unique(values), KNOTS, method="nearest"))
    width = np.ptp(knots) or 1
    x, knots = (values - knots[0]) / width, (knots - knots[0]) / width
    cubes = (x[:, None] - knots).clip(0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:]]).astype("f4")


@dataclass(frozen=True)
class SubjectWeights:
    weights: Array  # of each subject
    shares: Array  # of each clone in its subject
    averaging: sp.csr_array  # subjects x clones
    leverage: Array  # the leverage of the nuisance terms on each subject's mean


@dataclass(frozen=True)
class Observed:
    """A table of the clones' outcomes. The nuisance (strata and covariates) is removed by weighted least squares."""

    values: Array  # clones x columns
    weights: Array  # of each clone; 0 where the values are unknown
    units: Units
    noise: float = np.nan  # a clone's variance from the sampling of descendants, on the scale of the regression
    offset: Array | None = None  # clones x columns: a part of the nuisance that is known already
    left_out: LeftOut | None = None  # where an arm has several samples, and a test needs them

    def select(self, clones: Array) -> "Observed":
        offset = None if self.offset is None else self.offset[clones]
        units, left_out = self.units.select(clones), self.left_out and self.left_out.select(clones)
        return Observed(self.values[clones], self.weights[clones], units, offset=offset, left_out=left_out)

    def weighted(self, factor: Array | float) -> "Observed":
        return replace(self, weights=self.weights * factor)

    def balanced(self) -> "Observed":
        return self.weighted(self.units.balance(self.weights))

    def thinned(self, cells: Array) -> "Observed":
        """Keep only these early cells, at least one per clone, and reduce each clone's weight to match."""
        fewer = self.units.thinned(cells)
        return replace(
            self, weights=self.weights * (fewer.size_weights / self.units.size_weights), units=fewer, noise=np.nan
        )

    @property
    def is_known(self) -> Array:
        return self.weights > 0

    @cached_property
    def known(self) -> tuple[Array, "Observed"]:
        """The positions of the early cells of clones with positive weight, and the table of those clones."""
        return np.flatnonzero(self.is_known[self.units.clone]), self.select(self.is_known)

    @cached_property
    def cell_weights(self) -> Array:
        return (self.weights / self.units.n_cells)[self.units.clone]

    @cached_property
    def shares(self) -> Array:
        return self.weights / (self.weights.sum() or 1)

    @cached_property
    def stratum_shares(self) -> Array:
        totals = np.bincount(self.units.stratum, self.weights)[self.units.stratum]
        return self.weights / np.where(totals > 0, totals, 1)

    @cached_property
    def _stratum_averaging(self) -> sp.csr_array:
        return indicator(self.units.stratum, self.units.stratum.max(initial=0) + 1, self.stratum_shares).tocsr()

    def stratum_means(self, values: Array) -> Array:
        """Return the weighted mean of each clone's stratum, or a single row if there is one stratum.

        A stratum without weight gets the overall mean.
        """
        overall = self.shares.astype(values.dtype) @ values
        if not self.units.stratum.any():
            return overall[None]
        means = (self._stratum_averaging @ values).astype(values.dtype)
        means[self._stratum_averaging.sum(1) == 0] = overall
        return means[self.units.stratum]

    @cached_property
    def basis(self) -> Array:
        """Clones x rank: the covariates, centred within strata and orthonormal under the weights."""
        if not self.units.covariates.size:
            return np.zeros((len(self.weights), 0))
        scaled = self.units.covariates.astype("f8") / np.abs(self.units.covariates).max(0, initial=0).clip(1e-30)
        centred = scaled - self.stratum_means(scaled)
        values, vectors = np.linalg.eigh(centred.T * self.weights @ centred)
        kept = values > 1e-10 * self.weights.sum()  # Smaller eigenvalues are float32 rounding error.
        return centred @ (vectors[:, kept] / np.sqrt(values[kept]))

    def adjust(self, values: Array) -> Array:
        """Regress the nuisance out of `values`, which has a row of floats for each clone.

        Clones with zero weight are adjusted with the coefficients fitted to the others.
        """
        centred = values - self.stratum_means(values)
        if self.basis.size:
            slopes = (self.basis.T * self.weights).astype(values.dtype) @ centred
            centred -= self.basis.astype(values.dtype) @ slopes
        return centred

    @cached_property
    def residuals(self) -> Array:
        return self.adjust(self.values.astype("f8") - (0 if self.offset is None else self.offset))

    @cached_property
    def leverage(self) -> Array:
        """Each clone's leverage in the nuisance regression (the diagonal of the hat matrix)."""
        return (self.stratum_shares + self.weights * np.square(self.basis).sum(1)).clip(max=MAX_LEVERAGE)

    @cached_property
    def subjects(self) -> SubjectWeights | None:
        """The subjects' weights, or None if no stratum has several subjects, as strata then absorb their effects."""
        units = self.units
        if not units.share_strata:
            return None
        in_strata = sp.csr_array((self.weights, (units.unit, units.stratum)))  # subjects x strata
        totals = units.totals(self.weights)
        shares = self.weights / totals[units.unit]
        averaging = indicator(units.unit, units.n_units, shares.astype("f4")).tocsr()
        of_strata = in_strata.power(2) @ (1 / in_strata.sum(0)) / totals
        of_covariates = totals * np.square(averaging @ self.basis).sum(1)
        return SubjectWeights(totals, shares, averaging, (of_strata + of_covariates).astype("f4"))

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom after fitting the nuisance."""
        n_strata = np.count_nonzero(np.bincount(self.units.stratum, self.weights))
        return int(self.is_known.sum() - n_strata - self.basis.shape[1])

    @property
    def is_fixed(self) -> bool:
        """Whether the nuisance explains the values entirely, up to rounding error."""
        spread = self.shares @ np.square(self.values - self.shares @ self.values).sum(1)
        return bool(self.shares @ np.square(self.residuals).sum(1) <= 1e-12 * spread)
