"""The clonal overlap between each pair of samples. docs/maths.md has the formulas."""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..infer.estimate import CRITICAL

WIDE_INTERVAL = 0.6  # An interval this wide covers most of the index's range, and is flagged as uninformative.
OVERLAP_BLOCK_ENTRIES = 2**20  # Entries made dense at a time. Dense products are several times faster than sparse ones.


def _sums(counts: sp.csr_array, totals: Array) -> Array:
    """Return 4 x samples x samples: the sums over clones of [seen in both], p q, p q² and p p' q.

    p and q are a clone's shares in the row and the column sample, and p' is p with one of its counts removed.
    """
    n_samples = counts.shape[1]
    found, step = np.zeros((4, n_samples, n_samples)), max(1, OVERLAP_BLOCK_ENTRIES // n_samples)
    for start in range(0, counts.shape[0], step):
        rows = counts[start : start + step]
        # A block mostly has counts in the samples of one replicate only.
        used = np.flatnonzero(np.bincount(rows.indices, minlength=n_samples))
        block = rows.toarray()[:, used].astype("f8", copy=False)
        seen, shares = (block > 0).astype("f4"), block / totals[used]
        pairs = shares * (block - 1) / (totals[used] - 1)
        found[:, used[:, None], used] += [seen.T @ seen, shares.T @ shares, shares.T @ shares**2, pairs.T @ shares]
    return found


def overlap(counts: sp.csr_array) -> tuple[Array, Array]:
    """Return the number of clones that each pair of samples shares, and Morisita's index with its 95% limits.

    `counts` is clones x samples. The index and its limits are 3 x samples x samples.
    """
    totals = counts.sum(0).astype("f8")
    has_pairs, totals = totals >= 2, totals.clip(2)
    n_shared, cross, by_square, by_pairs = _sums(counts, totals)
    squares, cubes = np.diag(cross).clip(1e-100), np.diag(by_square)
    # the probability that two distinct counts are of the same clone
    own = ((totals * squares - 1) / (totals - 1)).clip(0)
    own[own * totals**2 < 1] = 0  # Less than one pair is rounding error.
    both = np.where(np.outer(has_pairs, has_pairs), own + own[:, None], 0)
    both[both == 0] = np.nan
    index = 2 * cross / both

    # Delta method for the sampling noise of the row sample.
    # One of its counts moves the index by 2 (q - index p') / both.
    own_squares = (totals**2 * cubes - 2 * totals * squares + 1) / (totals - 1) ** 2
    spread = by_square - 2 * index * by_pairs + index**2 * own_squares[:, None] - (cross - index * own[:, None]) ** 2
    variance = 4 * spread.clip(0) / both**2 / totals[:, None]
    # The second-order term, from pairs of counts, matters where few clones recur. One pseudo-pair is added between the
    # samples.
    n_within, n_between = totals * (totals - 1), np.outer(totals, totals)
    variance += 2 * (index**2 * (own / n_within)[:, None] + (cross + 1 / n_between) / n_between) / both**2
    # A small sample can miss the other's large clones. As in Wilson's interval, the limits allow for one such count.
    step = cubes / squares**2 / totals[:, None]
    shift = CRITICAL**2 * np.maximum(step, step.T) / 2
    reach = np.sqrt(CRITICAL**2 * (variance + variance.T) + shift**2)
    return n_shared.astype(int), np.array([index, np.minimum(index, 1) - reach, index + shift + reach]).clip(0, 1)
