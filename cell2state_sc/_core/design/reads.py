"""From reads of barcodes in bulk samples to each clone's amount in each arm. docs/bulk.md explains the rules."""

import numpy as np

from ..compute.arrays import Array

LARGEST_SHARE = 0.1  # of a sample's reads that one barcode counts for. A jackpot then moves the others by a ninth.
STRAY_SHARE = 0.05  # of the average clone. Reads that hop between libraries stay below it.
STRAY_READS = 3  # in each repeat, for libraries so shallow that the share is next to no read
REPEAT_VARIANCE = 0.1  # of log amounts between deep repeats. Beyond 10 reads a clone, depth then adds little worth.


def depth(reads: Array) -> float:
    """The total of all barcodes in one sample, in which none counts for more than its largest share."""
    most = round(1 / LARGEST_SHARE)
    if np.count_nonzero(reads) < most:  # So few barcodes cannot all keep below it.
        return float(reads.sum())
    largest = np.sort(np.partition(reads, -most)[-most:])[::-1]
    # With the k largest at their limit, the total is that of the others over the share that is left to them.
    others = reads.sum(dtype="f8") - np.r_[0, np.cumsum(largest[:-1], dtype="f8")]
    return float(np.min(others / (1 - np.arange(most) * LARGEST_SHARE)))


def average_reads(reads: Array, depths: Array) -> Array:
    """For each sample of one replicate, the reads of the average clone. `reads` is its clones x samples.

    That clone has one share of the depth in all samples, so arms compare as they do in counts per million.
    """
    shares = np.minimum(reads / depths.clip(1e-300), LARGEST_SHARE)
    return depths * np.nanmean(np.where(depths > 0, shares, np.nan))


def pooled(reads: Array, average: Array, *, is_counted: bool) -> Array:
    """From clones x one arm's repeats to multiples of the average clone: 0 for strays, and NaN where none is known."""
    is_known = np.isfinite(reads) & (average > 0)
    reads, average = np.where(is_known, reads, 0), average.clip(1e-300)
    worth = is_known / (REPEAT_VARIANCE + is_counted / average)  # the inverse variance of a log amount
    total = worth.sum(1)
    amounts = (worth * reads / average).sum(1) / np.where(total > 0, total, np.nan)
    stray_amount = (worth * STRAY_READS / average).sum(1) / np.where(total > 0, total, np.nan)
    return amounts * (amounts >= np.maximum(STRAY_SHARE, is_counted * stray_amount))


def summed(counts: Array) -> Array:
    """The same for numbers that need no normalising. The other repeats stand in for an empty entry."""
    n_known = np.isfinite(counts).sum(1)
    return np.nansum(counts, axis=1) * counts.shape[1] / np.where(n_known > 0, n_known, np.nan)
