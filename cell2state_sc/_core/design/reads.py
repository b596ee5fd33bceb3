"""From reads of barcodes in bulk samples to each clone's amount in each arm. docs/bulk.md explains the rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .giants import capped

LARGEST_SHARE = 0.1  # of a sample's reads that one barcode counts for. A jackpot then moves the others by a ninth.
N_JACKPOTS = 2  # in a sample. More giants are what a harsh drug leaves.
LEAST_DEPTH = 0.1  # of the total. Beside one or two true survivors, the strays must not set the scale.
STRAY_SHARE = 0.05  # of the average clone. Reads that hop between libraries stay below it.
STRAY_READS = 3  # in each sample, for libraries so shallow that the share is next to no read
REPEAT_VARIANCE = 0.1  # of log amounts between deep repeats. Beyond 10 reads a clone, depth then adds little worth.
FILTERED = "if barcodes below the table's least count had nearly that many"  # the doubt about a cut table


def depth(reads: Array) -> float:
    """The total of all barcodes in one sample, in which jackpots count for no more than the largest share."""
    total = reads.sum(dtype="f8")
    if np.count_nonzero(reads) < 1 / LARGEST_SHARE:  # So few barcodes cannot all keep below it.
        return float(total)
    largest = np.sort(np.partition(reads, -N_JACKPOTS)[-N_JACKPOTS:])[::-1]
    # With the k largest at their limit, the total is that of the others over the share that is left to them.
    others = total - np.r_[0, np.cumsum(largest, dtype="f8")]
    return float(max(np.min(others / (1 - np.arange(N_JACKPOTS + 1) * LARGEST_SHARE)), LEAST_DEPTH * total))


def average_reads(reads: Array, depths: Array) -> Array:
    """For each sample of one replicate, the reads of the average clone. `reads` is its clones x samples.

    That clone has one share of the depth in all samples, so arms compare as they do in counts per million.
    """
    shares = np.minimum(reads / depths.clip(1e-300), LARGEST_SHARE)
    return depths * np.nanmean(np.where(depths > 0, shares, np.nan))


def without_jackpots(reads: Array, average: Array) -> Array:
    """Of clones x one arm's repeats. A giant in one repeat counts only as far as another repeat bears it out."""
    if reads.shape[1] < 2:
        return reads
    usual = np.column_stack([capped(own, np.isfinite(own)) for own in reads.T])
    second = np.sort(np.nan_to_num(reads) / average.clip(1e-300), axis=1)[:, -2:-1]
    return np.minimum(reads, np.maximum(usual, second * average))


@dataclass(frozen=True)
class BulkCounts:
    """The clones' counts in the bulk samples."""

    counts: Array  # clones x samples, and NaN where a clone was not counted
    average: Array  # of each sample: the count of the average clone
    precision: Array  # of each sample: its weight in its arm, or 0 if it is left out
    arm: Array  # of each sample
    thresholds: Array  # 2 x samples: the counts that survival takes, by its share and by its number of reads

    @classmethod
    def of(
        cls, counts: Array, average: Array, arm: Array, *, normalize: bool, is_whole: bool, unit: str
    ) -> "BulkCounts":
        if not normalize:
            return cls(counts, average, np.ones(len(arm)), arm, np.zeros((2, len(arm))))
        counts = counts.copy()
        for own in arm == np.unique(arm)[:, None]:
            counts[:, own] = without_jackpots(counts[:, own], average[own])
        variance = REPEAT_VARIANCE + is_whole / average.clip(1e-300)  # of a log amount
        thresholds = np.array([STRAY_SHARE * average, np.full(len(arm), STRAY_READS * is_whole)]) * (unit == "reads")
        return cls(counts, average, (average > 0) / variance, arm, thresholds)

    @cached_property
    def is_known(self) -> Array:
        """Clones x samples."""
        return np.isfinite(self.counts) & (self.precision > 0)

    def by_arm(self, values: Array | float) -> Array:
        """Clones x arms: the sums of a value for each sample, or for each clone in each, over the known samples."""
        return np.where(self.is_known, values, 0) @ (self.arm[:, None] == np.arange(self.arm.max() + 1))

    @property
    def amounts(self) -> Array:
        """Clones x arms, in multiples of the average clone. Counts below the line keep theirs, at any depth."""
        shares = self.counts * (self.precision / self.average.clip(1e-300))
        return self.by_arm(shares) / self.by_arm(self.precision).clip(1e-300)

    @property
    def survived(self) -> Array:
        """Clones x arms."""
        totals = self.by_arm(self.counts)
        return (totals > 0) & (totals >= np.maximum(*map(self.by_arm, self.thresholds)))
