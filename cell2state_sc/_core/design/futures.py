"""What became of each clone in each arm. Only this module turns late cells or bulk counts into values of clones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, count_pairs, group_means, group_sums, indicator
from .observed import Observed, spline
from .reads import BulkCounts
from .samples import HALF_WEIGHT_CELLS, Samples
from .target_times import effect_within_clones
from .units import MIN_CLONES, Units

MISSING_CLONES = 7  # If this many clones are expected, the Poisson probability of seeing none is 0.001.


@dataclass(frozen=True)
class Descendants:
    """The late cells of the clones. They are needed only for outcomes about the descendants' state."""

    rows: Array  # ascending
    clone: Array
    arm: Array
    time: Array | None = None  # where there are several target times
    weight: Array | None = None  # inverse probability of detection, where barcodes were missed
    sample: Array | None = None  # its mouse or well, where the user named those. Each lies in one arm.
    balance: Array | None = None  # the weight that keeps a deep sample from outweighing its peers

    def take(self, cells: Array) -> "Descendants":
        return replace(self, **{name: each[cells] for name, each in vars(self).items() if each is not None})

    def select(self, clones: Array) -> "Descendants":
        kept = self.take(clones[self.clone])
        return replace(kept, clone=(np.cumsum(clones) - 1).astype("i4")[kept.clone])

    @property
    def kinds(self) -> tuple[Array, Array]:
        """Return each sample's arm and its kind, a code for the combination of arm and sampling times."""
        assert self.sample is not None
        times = np.zeros(len(self.sample), int) if self.time is None else self.time
        described = np.zeros((self.sample.max(initial=0) + 1, 2 + times.max(initial=0)), int)
        described[self.sample, 0], described[self.sample, 1 + times] = self.arm, 1
        return described[:, 0], np.unique(described, axis=0, return_inverse=True)[1].ravel()

    @property
    def weights(self) -> Array:
        factors = [each for each in (self.weight, self.balance) if each is not None]
        return np.prod(factors, axis=0) if factors else np.ones(len(self.rows), "f4")


@dataclass(frozen=True)
class Futures:
    """Each clone's amount in each arm. A clone is linked if it survived in at least one arm."""

    units: Units
    amounts: Array  # clones x arms: its sampled descendants, or its amount in bulk
    exposed: Array  # clones x arms: whether descendants could have been sampled there
    cells: Descendants | None  # None where the clones were counted in bulk
    bulk: BulkCounts | None = None
    undecided: Array | None = None  # clones x arms: where it is unknown whether the arm was sampled for the clone
    fewest_cells: int = 1  # Clones with fewer cells in total were filtered out of the data.

    @classmethod
    def link(cls, units: Units, clone: Array, arm: Array, n_arms: int) -> "Futures":
        """Link late cells to clones, from each cell's clone code (-1: none) and arm code (-1: not a late cell).

        An arm counts as sampled for the clones of a stratum if any of them has a descendant there.
        """
        number = np.full(clone.max(initial=0) + 2, -1, "i4")
        number[clone[units.rows]] = units.clone
        rows = np.flatnonzero((arm >= 0) & (number[clone] >= 0))
        late = Descendants(rows, number[clone[rows]], arm[rows].astype("i1"))
        amounts = count_pairs(late.clone, late.arm, (units.n_clones, n_arms)).toarray()
        sampled = np.zeros((units.stratum.max(initial=0) + 1, n_arms), bool)
        sampled[units.stratum[late.clone], late.arm] = True
        return cls(units, amounts, sampled[units.stratum], late)

    @classmethod
    def in_bulk(cls, units: Units, bulk: BulkCounts) -> "Futures":
        return cls(units, bulk.amounts, bulk.by_arm(1) > 0, None, bulk)

    @property
    def late(self) -> Descendants:
        if self.cells is None:
            raise ValueError("This needs the state of late cells, and the fit has only their barcodes' bulk counts.")
        return self.cells

    @property
    def n_arms(self) -> int:
        return self.amounts.shape[1]

    @cached_property
    def totals(self) -> Array:
        """Each clone's amount over all arms."""
        return self.amounts.sum(1)

    @cached_property
    def linked(self) -> Array:
        return np.count_nonzero(self.survived, axis=1) > 0

    @cached_property
    def survived(self) -> Array:
        """Clones x arms."""
        return self.amounts > 0 if self.bulk is None else self.bulk.survived

    @property
    def counts_per_amount(self) -> Array:
        """Clones x arms: the cells or reads that make one unit of amount."""
        return np.ones(self.amounts.shape) if self.bulk is None else self.bulk.by_arm(self.bulk.average)

    @cached_property
    def samples(self) -> Samples | None:
        """The samples of the arms, or None if no sample has a peer to be compared with."""
        stratum, n_strata = self.units.stratum, self.units.stratum.max(initial=0) + 1
        if self.bulk is not None:
            found = Samples(
                self.bulk.arm, self.bulk.arm, group_sums(self.bulk.is_known * self.bulk.precision, stratum, n_strata)
            )
        elif self.cells is not None and (sample := self.cells.sample) is not None:
            n_cells = count_pairs(stratum[self.cells.clone], sample, (n_strata, sample.max(initial=0) + 1)).toarray()
            arm, kind = self.cells.kinds
            found = Samples(arm, kind, n_cells / (n_cells + HALF_WEIGHT_CELLS))
        else:
            return None
        return found if found.has_peers.any() else None

    def in_samples(self, kept: Array) -> "Futures":
        """Recompute the futures from the samples in the mask `kept`.

        Each sample is weighted by its precision, and the amounts stay on the scale of all samples together.
        """
        if self.bulk is not None:
            bulk = replace(self.bulk, precision=self.bulk.precision * kept)
            return replace(self, amounts=bulk.amounts, exposed=self.exposed & (bulk.by_arm(1) > 0), bulk=bulk)
        late, stratum = self.late, self.units.stratum
        assert late.sample is not None
        is_kept, of_cells = kept[late.sample], stratum[late.clone].astype("i8") * len(kept)
        place, peers = (pd.factorize(of_cells + each)[0] for each in (late.sample, late.kinds[1][late.sample]))
        balance = is_kept / (np.bincount(place)[place] + HALF_WEIGHT_CELLS)
        balance *= (np.bincount(peers) / np.bincount(peers, balance).clip(1e-300))[peers]
        late = replace(late, balance=balance).take(is_kept)
        amounts = count_pairs(late.clone, late.arm, self.amounts.shape, late.balance).toarray()
        part, whole = (group_sums(each * 1.0, stratum, stratum.max() + 1)[stratum] for each in (amounts, self.amounts))
        return replace(self, amounts=amounts, exposed=self.exposed & ((part > 0) | (whole == 0)), cells=late)

    @property
    def ancestors(self) -> Array:
        """Rows of the early cells of linked clones."""
        return self.units.rows[self.linked[self.units.clone]]

    @property
    def late_sample(self) -> Array:
        """For each late cell, its stratum and arm as one number."""
        return self.units.stratum[self.late.clone] * self.n_arms + self.late.arm

    @property
    def unseen(self) -> Array:
        """Clones x arms: where the design puts a clone, but no clone of its stratum has a descendant."""
        belongs = True if self.units.arm is None else self.units.arm[:, None] == np.arange(self.n_arms)
        return belongs & ~self.exposed & self.exposed.any(0)  # An arm that is empty for all was subset away.

    @property
    def n_descendants(self) -> Array:
        """Clones x arms."""
        return count_pairs(self.late.clone, self.late.arm, self.amounts.shape).toarray()

    @property
    def weighted_amounts(self) -> Array:
        """The amounts, corrected for late cells whose barcode was not detected."""
        if self.cells is None or self.cells.weight is None:
            return self.amounts
        return count_pairs(self.late.clone, self.late.arm, self.amounts.shape, self.late.weights).toarray()

    def with_filter(self, n_cells: Array, fewest: int) -> "Futures":
        """Detect whether clones below a minimum total size were filtered out, and record that size if so.

        `n_cells` is each clone's number of cells at all times, and `fewest` the smallest such number. If large clones
        often have only early cells, small ones should too. That no such small clone exists reveals a filter.
        """
        is_large = self.units.n_cells >= fewest
        if min(np.sum(is_large & self.linked), np.sum(~is_large)) < 2 * MIN_CLONES:
            return self
        expected = np.sum(~is_large) * np.mean(n_cells[is_large] == self.units.n_cells[is_large])
        return replace(self, fewest_cells=fewest) if expected >= MISSING_CLONES else self

    def beyond_filter(self) -> "Futures":
        """Keep exposed only the clones whose early cells alone pass the size filter.

        A smaller clone would be missing from the data if it had vanished, so its survival is biased.
        """
        if self.fewest_cells == 1:
            return self
        return replace(self, exposed=self.exposed & (self.units.n_cells >= self.fewest_cells)[:, None])

    def select(self, clones: Array) -> "Futures":
        undecided = None if self.undecided is None else self.undecided[clones]
        units, cells = self.units.select(clones), self.cells and self.cells.select(clones)
        bulk = self.bulk and replace(self.bulk, counts=self.bulk.counts[clones])
        return Futures(units, self.amounts[clones], self.exposed[clones], cells, bulk, undecided, self.fewest_cells)

    def pooled(self) -> "Futures":
        """Merge all arms into one."""
        cells = self.cells and replace(self.cells, arm=np.zeros_like(self.cells.arm))
        exposed = self.exposed.max(1, keepdims=True)
        return Futures(self.units, self.totals[:, None], exposed, cells, fewest_cells=self.fewest_cells)

    def growth(self, arm: int) -> Observed:
        return self._of_clones(self.amounts[:, arm], arm, np.log1p)

    def survival(self, arm: int) -> Observed:
        return self._of_clones(self.survived[:, arm], arm, np.sign)

    def _of_clones(self, values: Array, arm: int, scale: Callable[[Array], Array]) -> Observed:
        """Return an outcome adjusted for the number of early cells, since large clones are likelier to recur."""
        exposed = self.exposed[:, arm]
        # Poisson noise applies only to integer counts of cells.
        noise = _noise_of_counts(self.amounts[exposed, arm], scale) if self.amounts.dtype.kind == "i" else np.nan
        return Observed(values[:, None] * 1.0, self.units.size_weights * exposed, self._sized_units, noise)

    @cached_property
    def _sized_units(self) -> Units:
        return self.units.with_covariates(spline(np.log(self.units.n_cells)))

    def of_descendants(self, means: Array, known: Array, values: sp.sparray | None = None) -> Observed:
        """Wrap the clones' `means` over their `known` descendants with precision weights, adjusted for target time.

        If `values` has a row for each of those cells, the effect of time is also estimated within clones.
        """
        late, units, offset = self.late, self.units, None
        clone = late.clone[known]
        counts, weights = (np.bincount(clone, each, units.n_clones) for each in (None, late.weights[known]))
        if late.time is not None:
            shape = units.n_clones, late.time.max(initial=0) + 1
            at_times = count_pairs(clone, late.time[known], shape, late.weights[known]).toarray()
            at_times /= weights.clip(1e-30)[:, None]
            units = units.with_shares(at_times)
            if values is not None and late.weight is None and late.balance is None:
                offset = effect_within_clones(values.tocsr(), clone, late.time[known], at_times)
        # The weight grows as n / (n + 1), so a clone with one descendant has half the weight of one with very many.
        return Observed(means, self.units.size_weights * weights / (counts + 1), units, offset=offset)

    def means(self, numbers: Array, arm: int) -> Observed:
        """Return each clone's mean in one arm, from a number for each late cell, which may be missing."""
        known = np.isfinite(numbers) & (self.late.arm == arm)
        numbers, clone, n_clones = numbers[known], self.late.clone[known], self.units.n_clones
        counts = np.bincount(clone, minlength=n_clones)
        means = group_means(numbers[:, None], clone, self.late.weights[known], n_clones)
        squares = np.bincount(clone, np.square(numbers - means[clone, 0]), n_clones)
        observed = self.of_descendants(means, known, sp.coo_array(numbers[:, None]))
        return replace(observed, noise=_noise_of_means(counts, squares))

    def shares(self, fate: Array, n_fates: int, arm: int) -> Observed:
        """Return each clone's fate shares in one arm, from a fate code for each late cell (-1: none)."""
        known = (fate >= 0) & (self.late.arm == arm)
        clone, weights = self.late.clone[known], self.late.weights[known]
        shares = count_pairs(clone, fate[known], (self.units.n_clones, n_fates), weights).toarray()
        counts = np.bincount(clone, minlength=self.units.n_clones)
        shares /= shares.sum(1, keepdims=True).clip(1e-30)
        squares = counts * (1 - np.square(shares).sum(1))
        observed = self.of_descendants(shares, known, indicator(fate[known], n_fates, weights).T)
        return replace(observed, noise=_noise_of_means(counts, squares))

    def shares_of_arms(self, arms: Array) -> Observed:
        """Return each clone's shares over these arms. A clone that lacks an arm that its stratum has gets weight 0."""
        amounts, exposed = self.amounts[:, arms], self.exposed[:, arms]
        sampled = (
            group_means(exposed * 1.0, self.units.stratum, self.units.size_weights, self.units.stratum.max() + 1) > 0
        )
        is_whole = (exposed == sampled[self.units.stratum]).all(1)
        is_known = is_whole & self.survived[:, arms].any(1)  # A clone with only stray reads has no shares.
        totals = amounts.sum(1) * is_known
        shares = amounts * is_known[:, None] / np.where(totals > 0, totals, 1)[:, None]
        one_descendant = totals[totals > 0].min(initial=np.inf)  # The smallest total counts as one descendant.
        return Observed(shares.astype("f4"), self.units.size_weights * totals / (totals + one_descendant), self.units)


def _noise_of_means(counts: Array, squares: Array) -> float:
    """Return the average sampling variance of a clone's mean, from its number of descendants and sum of squares."""
    counts, squares = counts[counts > 0], squares[counts > 0]
    if counts.max(initial=0) < 2:
        return np.nan
    within = squares / (counts - 1).clip(1)
    # Clones with one descendant borrow their variance, mostly from the small clones that resemble them.
    usual = np.average(within[counts > 1], weights=1 / counts[counts > 1])
    return float(np.mean(np.where(counts > 1, within, usual) / counts))


def _noise_of_counts(counts: Array, scale: Callable[[Array], Array]) -> float:
    """Estimate the average variance of scale(count) that is due to Poisson sampling.

    The unbiased estimator is the series n (first difference)^2 - n (n - 1) (second difference)^2 / 2 + ... It is cut
    after the second term, which is halved because the signs alternate.
    """
    clones = np.bincount(counts)
    n = np.arange(len(clones))
    now, less, least = (scale((n - step).clip(0)) for step in range(3))
    noise = n * (now - less) ** 2 - n * (n - 1) * (now - 2 * less + least) ** 2 / 4
    return float(clones @ noise / max(len(counts), 1))
