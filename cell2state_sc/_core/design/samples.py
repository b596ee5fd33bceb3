"""The samples (mice, wells or blood draws) over which the clones were split, and the jackknife over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..compute.arrays import Array, group_sums

# Jackknife rounds per kind of sample. More samples are left out in this many groups, which estimate the variance well
# enough.
MAX_LEFT_OUT = 10
NEGLIGIBLE = 0.15  # A sample below this share of its largest peer's size is mostly noise, and is never left out.
# Number of cells at which a sample gets half the maximum weight. The counting noise of a state's share is then about as
# large as the variation between mice, some 10%.
HALF_WEIGHT_CELLS = 500


@dataclass(frozen=True)
class Rounds:
    """The rounds of a jackknife. Each leaves out one sample, or group of samples, from each set of peers of a kind."""

    samples: Array  # rounds x samples: which are left out
    kind: Array  # of each round
    shares: Array  # strata x rounds: the left-out samples' share of the total size of their peers


@dataclass(frozen=True)
class Samples:
    """The samples and their peers: those of the same kind and stratum, or the same kind if samples span strata."""

    arm: Array  # of each sample
    kind: Array  # of each sample: its arm and its time as one number
    sizes: Array  # strata x samples: each sample's weight in each stratum

    @cached_property
    def block(self) -> Array:
        """Each stratum's block. Strata are separate blocks unless a sample spans several, and then all form one."""
        spans_strata = (np.count_nonzero(self.sizes, axis=0) > 1).any()
        return np.arange(len(self.sizes)) * (not spans_strata)

    @cached_property
    def peers(self) -> Array:
        """A label for each sample's set of peers. A negligible sample gets a negative label of its own."""
        peers, size = self.block[self.sizes.argmax(0)] * (self.kind.max() + 1) + self.kind, self.sizes.sum(0)
        largest = pd.Series(size).groupby(peers).transform("max").to_numpy()
        return np.where(size > NEGLIGIBLE * largest, peers, -1 - np.arange(len(peers)))

    @cached_property
    def has_peers(self) -> Array:
        return pd.Series(self.peers).duplicated(keep=False).to_numpy()

    def _ranks(self, order: Array) -> Array:
        """Return each sample's rank among its peers, given an `order` of all samples."""
        return pd.Series(self.peers)[order].groupby(self.peers[order]).cumcount().sort_index().to_numpy()

    def rounds(self, arms: Sequence[int]) -> Rounds | None:
        """Return the jackknife rounds for these arms, or None if no sample in them has a peer.

        With more than two arms, the arms share their rounds to limit the run time.
        """
        is_used = self.has_peers & np.isin(self.arm, arms)
        if not is_used.any():
            return None
        kind = self.kind * (len(arms) <= 2)
        number = kind * MAX_LEFT_OUT + self._ranks(np.arange(len(kind))) % MAX_LEFT_OUT
        numbers = np.unique(number[is_used])
        left_out, of_kind = (
            is_used & (each == own[:, None]) for each, own in ((number, numbers), (kind, numbers // MAX_LEFT_OUT))
        )
        sizes = group_sums(self.sizes.astype("f8"), self.block, len(self.block))  # blocks x samples
        shares = (sizes @ left_out.T) / (sizes @ of_kind.T).clip(1e-300)
        return Rounds(left_out, numbers // MAX_LEFT_OUT, shares[self.block])

    def halves(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Two masks that split each set of peers at random. A sample without peers is in both."""
        is_first = self._ranks(rng.permutation(len(self.arm))) % 2 == 0
        return is_first, ~is_first | ~self.has_peers


@dataclass(frozen=True)
class LeftOut:
    """How the clones' values and weights change in each round of a jackknife over samples."""

    changes: Array  # clones x rounds x columns
    weights: Array  # clones x rounds: factors on the clones' full-data weights
    shares: Array  # clones x rounds: `Rounds.shares`
    block: Array  # of each clone
    kind: Array  # of each round
    states: Array  # clones x features that span the early states, computed without the outcome

    def select(self, clones: Array) -> "LeftOut":
        return replace(self, **{name: each[clones] for name, each in vars(self).items() if name != "kind"})

    def scaled(self, factor: Array) -> "LeftOut":
        """Rescale the changes for values that were multiplied by a factor for each clone."""
        return replace(self, changes=self.changes * factor[:, None, None])

    def where(self, clones: Array, other: "LeftOut") -> "LeftOut":
        """Keep the rows of the clones in the mask, and take the remaining rows from `other`."""
        changes = np.where(clones[:, None, None], self.changes, other.changes)
        return replace(self, changes=changes, weights=np.where(clones[:, None], self.weights, other.weights))
