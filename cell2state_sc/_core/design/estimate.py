"""Numbers whose errors are sums over the independent units. Their variance is the sandwich."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..compute.arrays import Array


@dataclass(frozen=True)
class Estimate:
    value: Array  # columns
    errors: Array  # units x columns
    n_units: float  # So many equal units would be as precise,
    n_clones: float  # or so many equal clones if they were independent.

    def covariance(self, other: "Estimate") -> Array:
        """With an estimate from the same units."""
        fewer = min(self.n_units, other.n_units)
        return np.sum(self.errors * other.errors, axis=0) / max(1 - 1 / fewer, 1e-3)

    @property
    def variance(self) -> Array:
        return self.covariance(self)

    @property
    def quantile(self) -> float:
        """How many standard errors a 95% interval reaches to either side."""
        return float(stdtrit(np.clip(self.n_units - 1, 1, 1e9), 0.975))
