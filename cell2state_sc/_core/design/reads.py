"""From reads of barcodes in bulk samples to each clone's amount in each arm. docs/bulk.md explains the rules."""

import numpy as np

from ..compute.arrays import Array
from .futures import capped

LARGEST_SHARE = 0.1  # of a sample's reads that one barcode counts for. A jackpot then moves the others by a ninth.
N_JACKPOTS = 2  # in a sample. More giants are what a harsh drug leaves.
LEAST_DEPTH = 0.1  # of the total. Beside one or two true survivors, the strays must not set the scale.
STRAY_SHARE = 0.05  # of the average clone. Reads that hop between libraries stay below it.
STRAY_READS = 3  # in each repeat, for libraries so shallow that the share is next to no read
REPEAT_VARIANCE = 0.1  # of log amounts between deep repeats. Beyond 10 reads a clone, depth then adds little worth.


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


def pooled(reads: Array, average: Array, *, is_counted: bool) -> tuple[Array, Array]:
    """From clones x one arm's repeats to multiples of the average clone (NaN where none is known), and survival.

    Too few reads are no survival, but keep their amount. Else a shallow arm would shrink small clones alone.
    """
    is_known = np.isfinite(reads) & (average > 0)
    reads, average = np.where(is_known, reads, 0), average.clip(1e-300)
    worth = is_known / (REPEAT_VARIANCE + is_counted / average)  # the inverse variance of a log amount
    total = worth.sum(1)
    amounts = (worth * reads / average).sum(1) / np.where(total > 0, total, np.nan)
    amounts *= reads.sum(1) >= STRAY_SHARE * (is_known @ average)
    return amounts, (amounts > 0) & (reads.sum(1) >= is_counted * STRAY_READS * is_known.sum(1))


def averaged(counts: Array) -> Array:
    """The same for numbers that need no normalising."""
    n_known = np.isfinite(counts).sum(1)
    return np.nansum(counts, axis=1) / np.where(n_known > 0, n_known, np.nan)
