"""Leave a whole subject out of a ridge regression, in closed form."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, indicator
from ..design.observed import MAX_LEVERAGE, Observed


@dataclass(frozen=True)
class SharedLuck:
    """A founder's subclones share its state and its luck, so without one of them the others still give it away.

    A residual is split into its subject's mean and the clone's deviation from that, and each is left out by its own
    leverage. That is exact where a subject's clones have the same features.
    """

    unit: Array  # of each clone
    averaging: sp.csr_array  # subjects x clones
    of_subjects: Array  # subjects x features: W a^2, for the mean features a in the regression's eigenvectors
    of_nuisance: Array  # subjects: the nuisance's leverage
    of_clones: Array  # clones x features: the same as `of_subjects`, for deviations

    @classmethod
    def of(cls, observed: Observed, features: Array) -> "SharedLuck | None":
        """None where no stratum holds several subjects, since the nuisance then takes what a subject's clones share."""
        units, weights = observed.units, observed.weights
        if not units.by_subject:
            return None
        of_stratum = np.zeros(units.stratum.max() + 1, int)
        of_stratum[units.stratum] = units.unit
        if np.array_equal(of_stratum[units.stratum], units.unit):
            return None
        in_strata = sp.csr_array((weights, (units.unit, units.stratum)))  # subjects x strata
        totals = units.totals(weights)
        shares = weights / totals[units.unit]
        averaging = indicator(units.unit, units.n_units, shares.astype("f4")).tocsr()
        means = averaging @ features
        of_strata = in_strata.power(2) @ (1 / in_strata.sum(0)) / totals
        of_covariates = totals * np.square(averaging @ observed.basis).sum(1)
        of_clones = np.square(features - means[units.unit])
        of_clones *= (weights / (1 - shares).clip(1 - MAX_LEVERAGE)).astype("f4")[:, None]
        of_subjects = totals.astype("f4")[:, None] * np.square(means)
        return cls(units.unit, averaging, of_subjects, (of_strata + of_covariates).astype("f4"), of_clones)

    def left_out(self, residuals: Array, inverse: Array) -> Array:
        """`residuals` are ridges x columns x clones, and `inverse` is ridges x features."""
        flat = residuals.reshape(-1, residuals.shape[2])
        means = (self.averaging @ flat.T).T.reshape(*residuals.shape[:2], -1)
        between = (inverse @ self.of_subjects.T + self.of_nuisance).clip(max=MAX_LEVERAGE)
        within = (inverse @ self.of_clones.T).clip(max=MAX_LEVERAGE)
        residuals -= means.take(self.unit, axis=2)
        residuals /= 1 - within[:, None]
        residuals += (means / (1 - between[:, None])).take(self.unit, axis=2)
        return residuals
