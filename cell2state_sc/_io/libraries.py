"""Bulk samples that look wrong: failed libraries, and repeats that disagree."""

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import listed
from .._core.compute.arrays import Array
from .._core.design.reads import STRAY_READS

FAILED_FOLD = 50  # Healthy libraries differ about tenfold in depth.
SOLID_READS = 10  # A barcode with this many is no stray.
SOLID_SHARE = 0.1  # of a sample's reads. The survivors of even a harsh drug hold more.
MIN_LARGE_CLONES = 5  # With fewer above the average, a correlation is luck.
MIN_RELIABILITY = 0.6  # the share of a sample's variance that is not counting noise
MISFIT_FOLD = 2.5  # in 1 - r. Noisy repeats of a clean control are up to twice as far from each other as from it.
MIN_CORRELATION_GAP = 0.1  # beyond luck. Smaller ones come from PCR.
UNRELATED = 0.3  # Samples that hold the same clones correlate more than this, through the clones' sizes.
FULL_SAMPLE = 0.75  # of the clones. With fewer, chance survival alone can make repeats differ.
MANY_BLANKS = 0.05  # of a sample's entries. Fewer would change little.
FILTER_SHARE = 0.1  # of the average clone. A lower cut loses too little of a slow state to matter.
COMPARED_CLONES = 20_000


def solid_share(reads: Array) -> float:
    return float(reads[reads >= SOLID_READS].sum() / max(reads.sum(), 1))


def warn_of_failed(samples: pd.DataFrame, *, normalize: bool, is_counted: bool) -> Array:
    """Which of one replicate's samples failed. `samples` has their `arm`, `total` and `solid_share`.

    Few reads alone are no failure, since a drug or a rare fate can leave few.
    """
    faults = {}
    for name, sample in samples.iterrows():
        repeats = samples["total"][samples["arm"] == sample["arm"]].drop(name)
        usual = repeats.median() if len(repeats) else 0
        deepest = samples["total"].max()
        is_shallow = normalize and is_counted and FAILED_FOLD * sample["total"] < deepest
        if FAILED_FOLD * max(sample["total"], is_counted) < usual:
            faults[name] = f"{name!r} has a total of {sample['total']:,.0f}, and its repeats {usual:,.0f}"
        elif normalize and sample["total"] == 0:
            faults[name] = f"{name!r} has no reads"
        elif is_shallow and sample["solid_share"] < SOLID_SHARE:
            faults[name] = f"{name!r} has {sample['total']:,.0f} scattered reads, and the deepest {deepest:,.0f}"
    if faults:
        _log.warn(
            f"A library seems to have failed: {'; '.join(faults.values())}. Its clones would pass for lost. If it did "
            "fail, leave it out of `samples`."
        )
    return samples.index.isin(list(faults))


def cut_at(reads: Array) -> float:
    """The least count that a filter has left, or 0. Without one, the counts thin out toward the smallest."""
    seen = reads[reads > 0]
    least = seen.min(initial=np.inf)
    edge, beyond = (np.sum((low <= seen) & (seen < 1.5 * low)) for low in (least, 1.5 * least))
    is_cut = least > STRAY_READS and edge >= max(5, len(seen) / 20) and 0 < beyond < 2 * edge < len(seen)
    return float(least) if is_cut else 0


def filters(samples: pd.DataFrame, average: Array) -> Array:
    """For each sample, the count below which a filter may have hidden clones that matter, or 0.

    A pipeline treats all samples alike, though one with few survivors does not show its edge.
    """
    cut = np.minimum(samples["least"], samples["cut_at"].max()).to_numpy(float)
    cut = np.where((cut > STRAY_READS) & (cut > FILTER_SHARE * average), cut, 0)
    if cut.any():
        _log.info(
            f"the samples {listed(samples.index[cut > 0])} have lost all counts below {cut[cut > 0].min():g}, so "
            "intervals span what may have been there. Unfiltered counts give narrower ones"
        )
    return cut


def warn_of_blanks(samples: pd.DataFrame) -> None:
    if (suspect := samples["blanks_for_zeros"]).any():
        _log.warn(
            f"The samples {listed(samples.index[suspect])} have empty entries and no zeros. An empty entry is unknown, "
            "so its clone is left out of that sample. If it means no reads, pass `table.fillna(0)`."
        )


def _correlations(counts: Array, is_counted: bool) -> Array:
    """Samples x samples, as they would be without counting noise, and NaN for a sample that tells too little."""
    scale = counts.mean(0).clip(SOLID_READS if is_counted else 1e-300)
    logged = np.log1p(counts / scale)  # Neither strays nor a jackpot weigh much in this.
    logged -= logged.mean(0)
    covariance = logged.T @ logged / len(counts)
    noise = np.mean(counts / (scale + counts) ** 2, axis=0) if is_counted else 0  # Poisson's, by the delta method
    signal = np.diag(covariance) - noise
    is_telling = (signal > MIN_RELIABILITY * np.diag(covariance)) & ((counts > scale).sum(0) >= MIN_LARGE_CLONES)
    spread = np.sqrt(np.where(is_telling, signal, np.nan))
    correlations = (covariance / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(correlations, np.nan)
    return correlations


def warn_of_disagreement(counts: Array, arms: pd.Series, *, is_counted: bool) -> None:
    """`counts` is one replicate's clones x samples, and `arms` is indexed by sample."""
    counts = counts[np.isfinite(counts).all(1) & (counts > 0).any(1)]
    counts = counts[:: 1 + len(counts) // COMPARED_CLONES]
    if arms.is_unique or not len(counts):
        return
    r = np.nan_to_num(_correlations(counts, is_counted), nan=-np.inf)
    luck = 1 / np.sqrt((counts > counts.mean(0)).sum(0).clip(1))
    is_full = np.mean(counts > counts.mean(0) / 20, axis=0) >= FULL_SAMPLE
    faults = []
    for i, (name, arm) in enumerate(arms.items()):
        in_arm = (arms == arm).to_numpy()
        is_repeat = in_arm & np.isfinite(r[i])
        if not is_repeat.any():
            continue
        own = r[i, is_repeat].max()
        clearly_more = max(own + MIN_CORRELATION_GAP + luck[i], 1 - (1 - own) / MISFIT_FOLD)
        elsewhere = np.where(in_arm, -np.inf, r[i])
        is_odd_one = r[np.ix_(is_repeat, is_repeat)].max() > clearly_more
        is_unrelated = own + luck[i] < UNRELATED and is_full[i] and is_full[is_repeat].all()
        fault = f"{name!r} has a correlation of {own:.2f} with {listed(arms.index[is_repeat], 3)}"
        if elsewhere.max() > clearly_more:
            faults.append(f"{fault}, but of {elsewhere.max():.2f} with {arms.index[elsewhere.argmax()]!r}")
        elif is_odd_one or is_unrelated:
            faults.append(fault)
    if faults:
        _log.warn(
            f"Repeats of an arm disagree: {'; '.join(faults)}. Check for swapped labels in `samples`. Samples from "
            "separately barcoded cells need `replicate_key`."
        )
