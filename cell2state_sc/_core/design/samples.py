"""The mice, wells or blood draws over which each clone was split, and what the clones look like without each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..compute.arrays import Array, group_sums

MAX_LEFT_OUT = 10  # for each arm. More samples are left out in so many groups, whose spread is known well enough.
NEGLIGIBLE = 0.15  # of the largest peer's size. A smaller sample shows noise alone, and is never left out.
HALF_WEIGHT_CELLS = 500  # cells. Their counting noise is then as large as mice differ, some 10% for a state.


@dataclass(frozen=True)
class Rounds:
    """Of a jackknife. Each leaves out one sample from each set of peers of one kind."""

    samples: Array  # rounds x samples: which are left out
    kind: Array  # of each round
    shares: Array  # strata x rounds: the part of their peers' total size that they have


@dataclass(frozen=True)
class Samples:
    """A sample is compared with its peers: those of its kind and stratum, or of its kind if samples span strata."""

    arm: Array  # of each sample
    kind: Array  # of each sample: its arm and its time as one number
    sizes: Array  # strata x samples: how much each adds to the stratum's clones

    @cached_property
    def block(self) -> Array:
        """For each stratum, the set of strata that share their samples."""
        spans_strata = (np.count_nonzero(self.sizes, axis=0) > 1).any()
        return np.arange(len(self.sizes)) * (not spans_strata)

    @cached_property
    def peers(self) -> Array:
        """For each sample, a number that it shares with its peers."""
        peers, size = self.block[self.sizes.argmax(0)] * (self.kind.max() + 1) + self.kind, self.sizes.sum(0)
        largest = pd.Series(size).groupby(peers).transform("max").to_numpy()
        return np.where(size > NEGLIGIBLE * largest, peers, -1 - np.arange(len(peers)))

    @cached_property
    def has_peers(self) -> Array:
        return pd.Series(self.peers).duplicated(keep=False).to_numpy()

    def _ranks(self, order: Array) -> Array:
        """Of each sample among its peers, in this order of all samples."""
        return pd.Series(self.peers)[order].groupby(self.peers[order]).cumcount().sort_index().to_numpy()

    def rounds(self, arms: Sequence[int]) -> Rounds | None:
        """None if each of these arms is one sample. More than two share their rounds, which bounds the work."""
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
    weights: Array  # clones x rounds, as factors on the clones' own
    shares: Array  # clones x rounds: `Rounds.shares`
    block: Array  # of each clone
    kind: Array  # of each round
    states: Array  # clones x features that span the early states, and owe nothing to the outcome

    def select(self, clones: Array) -> "LeftOut":
        return replace(self, **{name: each[clones] for name, each in vars(self).items() if name != "kind"})

    def scaled(self, factor: Array) -> "LeftOut":
        """For values that are multiplied by a factor for each clone."""
        return replace(self, changes=self.changes * factor[:, None, None])

    def where(self, clones: Array, other: "LeftOut") -> "LeftOut":
        """With the `other`'s rows for the clones outside this mask."""
        changes = np.where(clones[:, None, None], self.changes, other.changes)
        return replace(self, changes=changes, weights=np.where(clones[:, None], self.weights, other.weights))
