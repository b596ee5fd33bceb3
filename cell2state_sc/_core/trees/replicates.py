"""Trees as replicates, and the subjects that hold them."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, group_sums
from ..infer.sandwich import Sandwich
from ..infer.variance import MIN_REPLICATES, NONE, Levels, Variance


@dataclass(frozen=True)
class Replicates:
    subject: Array | None = None  # of each tree, where subjects are counted

    def levels(self, within: Variance, estimates: Array, weights: Array) -> Levels:
        """For the weighted mean of the trees' `estimates`. They and the `weights` are trees x features."""
        shares = weights / weights.sum(0).clip(1e-300)
        cluster = np.arange(len(shares)) if self.subject is None else self.subject
        totals, shares = (group_sums(each, cluster, int(cluster.max()) + 1) for each in (shares * estimates, shares))
        with np.errstate(divide="ignore"):  # A feature may vary in no tree.
            spread = Sandwich.of(totals, shares).spread
        if self.subject is not None:
            are_enough = np.count_nonzero(shares, axis=0) >= MIN_REPLICATES
            return Levels(within, subjects=Variance(spread.value, np.where(are_enough, spread.freedom, np.nan)))
        return Levels(within, replicates=spread if len(shares) >= MIN_REPLICATES else NONE)
