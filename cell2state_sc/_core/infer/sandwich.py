"""The cluster-robust (sandwich) variance of a sum. The clusters are clones, subjects or replicates."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, group_sums
from ..design.observed import MAX_LEVERAGE
from .variance import Variance

MAX_SHARE = 0.875  # If one cluster holds more of the information, the variance between clusters cannot be estimated.


@dataclass(frozen=True)
class Sandwich:
    errors: Array  # clusters x ...: each cluster's residual, corrected for leverage
    shares: Array  # clusters x ...: each cluster's share of the information
    freedom: Array  # degrees of freedom; missing where one cluster holds nearly all of the information

    @classmethod
    def of(cls, totals: Array, shares: Array, of_nuisance: Array | float = 0) -> "Sandwich":
        """Build the sandwich from each cluster's contribution to the sum (`totals`) and its share of the information.

        A cluster's residual is its total minus its share of the sum, divided by sqrt(1 - leverage). `of_nuisance` is
        the leverage that the nuisance terms add. The degrees of freedom are those of Bell and McCaffrey: the number of
        clusters minus one if their shares are equal, and fewer otherwise.
        """
        leverage = (shares + of_nuisance).clip(max=MAX_LEVERAGE)
        errors = (totals - shares * totals.sum(0)) / np.sqrt(1 - leverage)
        own = np.square(shares) / (1 - leverage)
        of_others = (own.sum(0) - own) / (1 - shares).clip(1 - MAX_LEVERAGE)
        freedom = 1 / np.sum(np.square(shares) + shares * leverage * of_others, axis=0)
        is_lone = np.sum(shares * leverage, axis=0) > MAX_SHARE**2
        return cls(errors, shares, np.where(is_lone, np.nan, freedom))

    @classmethod
    def of_clones(cls, scores: Array, weights: Array, cluster: Array) -> "Sandwich":
        """Build it for the sum of the `scores` (clones x columns), with information proportional to the `weights`."""
        shares = np.bincount(cluster, weights) / weights.sum()
        return cls.of(group_sums(scores, cluster, len(shares)), shares[:, None])

    @property
    def variance(self) -> Array:
        return np.square(self.errors).sum(0)

    def times(self, factor: Array | float) -> "Sandwich":
        return Sandwich(self.errors * factor, self.shares, self.freedom)

    def among(self, numbers: Array, n_clusters: int) -> "Sandwich":
        """Place the clusters at the positions `numbers` among `n_clusters`. The other clusters contribute zero."""
        errors, shares = (group_sums(each, numbers, n_clusters) for each in (self.errors, self.shares))
        return Sandwich(errors, shares, self.freedom)

    def __sub__(self, other: "Sandwich") -> "Sandwich":
        """Return the sandwich of a difference. Sums over disjoint clusters get Welch's degrees of freedom."""
        freedom = np.minimum(self.freedom, other.freedom)
        if not np.any(self.shares * other.shares > 0):
            freedom = np.asarray((self.spread + other.spread).freedom)
        return Sandwich(self.errors - other.errors, (self.shares + other.shares) / 2, freedom)

    @property
    def spread(self) -> Variance:
        return Variance(self.variance, self.freedom)
