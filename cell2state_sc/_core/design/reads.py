"""From reads of barcodes in bulk samples to each clone's amount in each arm. docs/bulk.md explains the rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .giants import capped

# Cap on one barcode's share of a sample's depth. A jackpot then changes the other shares by a ninth at most.
LARGEST_SHARE = 0.1
# Barcodes per sample that can be capped. More giants than this are likely real survivors of a harsh drug.
N_JACKPOTS = 2
# Floor on the depth as a share of the total, so that stray reads do not set the scale when only one or two clones
# survive.
LEAST_DEPTH = 0.1
STRAY_SHARE = 0.05  # Survival threshold as a share of the average clone. Index hopping stays below it.
# Survival threshold in reads per sample, for libraries so shallow that the share above is almost no reads.
STRAY_READS = 3
# Variance of log amounts between deep repeats. Beyond 10 reads per clone, more depth adds little precision.
REPEAT_VARIANCE = 0.1
# The note for a table from which small counts were filtered out.
FILTERED = "if barcodes below the table's least count had nearly that many"


def depth(reads: Array) -> float:
    """Return one sample's total reads, with the largest barcodes capped at `LARGEST_SHARE` of that total."""
    total = reads.sum(dtype="f8")
    if np.count_nonzero(reads) < 1 / LARGEST_SHARE:  # With so few barcodes, not all shares can be below the cap.
        return float(total)
    largest = np.sort(np.partition(reads, -N_JACKPOTS)[-N_JACKPOTS:])[::-1]
    # With the k largest at the cap, the total is the sum of the others divided by their share, 1 - k x cap.
    others = total - np.r_[0, np.cumsum(largest, dtype="f8")]
    return float(max(np.min(others / (1 - np.arange(N_JACKPOTS + 1) * LARGEST_SHARE)), LEAST_DEPTH * total))


def average_reads(reads: Array, depths: Array) -> Array:
    """Return the reads of the average clone in each sample, from one replicate's `reads` as clones x samples.

    The average clone has the same share of the depth in every sample, so arms compare as in counts per million.
    """
    shares = np.minimum(reads / depths.clip(1e-300), LARGEST_SHARE)
    return depths * np.nanmean(np.where(depths > 0, shares, np.nan))


def without_jackpots(reads: Array, average: Array) -> Array:
    """Cap giants in clones x repeats of one arm. A giant keeps as much as its second highest repeat supports."""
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
    precision: Array  # of each sample: its precision weight within its arm, or 0 if it is left out
    arm: Array  # of each sample
    thresholds: Array  # 2 x samples: the counts needed for survival, by `STRAY_SHARE` and by `STRAY_READS`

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
        """Sum `values` (per sample, or clones x samples) over each arm's known samples, giving clones x arms."""
        return np.where(self.is_known, values, 0) @ (self.arm[:, None] == np.arange(self.arm.max() + 1))

    @property
    def amounts(self) -> Array:
        """Clones x arms, in multiples of the average clone. The survival thresholds do not apply to amounts."""
        shares = self.counts * (self.precision / self.average.clip(1e-300))
        return self.by_arm(shares) / self.by_arm(self.precision).clip(1e-300)

    @property
    def survived(self) -> Array:
        """Clones x arms."""
        totals = self.by_arm(self.counts)
        return (totals > 0) & (totals >= np.maximum(*map(self.by_arm, self.thresholds)))
