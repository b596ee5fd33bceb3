"""Leave a whole subject out of a ridge regression, in closed form."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..design.observed import MAX_LEVERAGE, Observed


@dataclass(frozen=True)
class SubjectEffects:
    """A founder's subclones share its state and its random effect, so leaving out one subclone still leaks its outcome.

    A residual is split into its subject's mean and the clone's deviation from that, and each is left out by its own
    leverage. That is exact where a subject's clones have the same features.
    """

    unit: Array  # of each clone
    averaging: sp.csr_array  # subjects x clones
    of_subjects: Array  # subjects x features: W a^2, for the mean features a in the regression's eigenvectors
    of_nuisance: Array  # subjects: the nuisance's leverage
    of_clones: Array  # clones x features: the same as `of_subjects`, for deviations

    @classmethod
    def of(cls, observed: Observed, features: Array) -> "SubjectEffects | None":
        if (subjects := observed.subjects) is None:
            return None
        unit, means = observed.units.unit, subjects.averaging @ features
        of_clones = np.square(features - means[unit])
        of_clones *= (observed.weights / (1 - subjects.shares).clip(1 - MAX_LEVERAGE)).astype("f4")[:, None]
        of_subjects = subjects.weights.astype("f4")[:, None] * np.square(means)
        return cls(unit, subjects.averaging, of_subjects, subjects.leverage, of_clones)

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
