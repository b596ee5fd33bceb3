"""Bulk libraries that look wrong: failed ones, cut ones, and repeats that disagree."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.clone_table import FAILED, Table, by_column, known
from .._adapter.columns import listed
from .._core.compute.arrays import Array
from .._core.design.reads import STRAY_READS

FAILED_FOLD = 50  # Healthy libraries differ about tenfold in depth.
SOLID_READS = 10  # A barcode with this many is no stray.
SOLID_SHARE = 0.1  # of a sample's reads. The survivors of even a harsh drug hold more.
MIN_LARGE_CLONES = 5  # With fewer clones above the average, a correlation is mostly sampling noise.
MIN_RELIABILITY = 0.6  # the share of a sample's variance that is not counting noise
MISFIT_FOLD = 2.5  # in 1 - r. Noisy repeats of a clean control are up to twice as far from each other as from it.
MIN_CORRELATION_GAP = 0.1  # in addition to one standard error. Smaller gaps come from PCR.
UNRELATED = 0.3  # Samples that hold the same clones correlate more than this, through the clones' sizes.
FULL_SAMPLE = 0.75  # of the clones. With fewer, chance survival alone can make repeats differ.
MANY_BLANKS = 0.05  # of a sample's entries. Fewer would change little.
COMPARED_CLONES, COMPARED_SHARE = 20_000, 0.99  # the largest, up to that share of the counts. The rest are strays.


def check(table: AnnData, arms: pd.Series, *, normalize: bool, given: pd.Series | None = None) -> None:
    """Mark the libraries that failed in `var`, unless those are `given`, and warn of doubts. Both are by library."""
    found, failed = Table.read(table), pd.Series(False, table.var_names)
    is_counted = is_whole(found.counts)
    for clones, samples in found.replicates().values():
        counts, own = found.block(clones, samples), arms[found.var.index[samples]]
        _warn_of_blanks(counts, own.index)
        if given is None:
            has_failed = _failed(known(counts), own, found.unit, normalize=normalize, is_counted=is_counted)
        else:
            has_failed = given[own.index].to_numpy(bool)
        failed[own.index[has_failed]] = True
        _warn_of_disagreement(counts[:, ~has_failed], own[~has_failed], is_counted=is_counted)
    table.var[FAILED] = failed


def is_whole(counts: sp.csr_array) -> bool:
    return counts.dtype.kind in "iu" or not np.any(np.floor(counts.data) < counts.data)


def require_counts(table: Table) -> None:
    if not is_whole(table.counts) or np.any(table.counts.data < 0):
        raise ValueError(
            "The table holds shares or normalised values, and this needs the counts themselves. Make the table "
            "again from raw counts, and normalise only a copy."
        )


def _failed(counts: sp.csr_array, arms: pd.Series, unit: str, *, normalize: bool, is_counted: bool) -> Array:
    """Of one replicate's libraries. Few reads alone are no failure, since a drug or a rare fate can leave few."""
    faults, totals = {}, pd.Series(counts.sum(0), arms.index)
    for (name, total), reads in zip(totals.items(), by_column(counts), strict=True):
        repeats = totals[arms == arms[name]].drop(name)
        usual = repeats.median() if len(repeats) else 0
        is_shallow = normalize and is_counted and unit == "reads" and FAILED_FOLD * total < totals.max()
        if FAILED_FOLD * max(total, is_counted) < usual:
            faults[name] = f"{name!r} has a total of {total:,.0f}, and its repeats {usual:,.0f}"
        elif normalize and total == 0:
            faults[name] = f"{name!r} has no {unit}"
        elif is_shallow and reads[reads >= SOLID_READS].sum() < SOLID_SHARE * total:
            faults[name] = f"{name!r} has {total:,.0f} scattered reads, and the deepest {totals.max():,.0f}"
    if faults:
        _log.warn(
            f"A library seems to have failed: {'; '.join(faults.values())}. It is left out, as its clones would pass "
            f"for lost. To keep it, read the table with `c2s.pp.read_bulk` and set its `var[{FAILED!r}]` to False."
        )
    return arms.index.isin(list(faults))


def _cut_at(seen: Array, above: float = STRAY_READS) -> float:
    """The least count that a filter has left, or 0. Without one, the counts thin out toward the smallest."""
    least = seen.min(initial=np.inf)
    edge, beyond = (np.sum((low <= seen) & (seen < 1.5 * low)) for low in (least, 1.5 * least))
    has_tail = 2 * edge < len(seen) or least <= STRAY_READS  # Twos can be most of a repertoire.
    is_cut = least > above and edge >= max(5, len(seen) / 20) and 0 < beyond < 2 * edge and has_tail
    return float(least) if is_cut else 0


def filters(table: Table, above: float = STRAY_READS) -> Array:
    """For each library, the count below which a filter may have hidden clones, or 0 unless that is `above` this.

    A pipeline treats all libraries alike, though one with few survivors does not show its edge.
    """
    seen = [own[own > 0].astype("f8") for own in by_column(table.counts)]
    cut = np.minimum([own.min(initial=np.inf) for own in seen], max((_cut_at(own, above) for own in seen), default=0))
    return np.where(cut > above, cut, 0)


def _warn_of_blanks(counts: sp.csr_array, names: pd.Index) -> None:
    n_clones = counts.shape[0]
    if suspect := [
        name
        for name, own in zip(names, by_column(counts), strict=True)
        if len(own) == n_clones and np.isnan(own).sum() > MANY_BLANKS * n_clones
    ]:
        _log.warn(
            f"The samples {listed(suspect)} have empty entries and no zeros. An empty entry is unknown, so its clone "
            "is left out of that sample. If it means no reads, pass `table.fillna(0)`."
        )


def _compared(counts: sp.csr_array) -> Array:
    """The rows of the larger clones that are known in all libraries."""
    sizes = np.nan_to_num(counts @ (1 / known(counts).sum(0).clip(1e-300)))
    order = np.argsort(-sizes, kind="stable")[: min(COMPARED_CLONES, np.count_nonzero(sizes))]
    return counts[order[np.cumsum(sizes[order]) - sizes[order] < COMPARED_SHARE * sizes.sum()]].toarray()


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


def _warn_of_disagreement(block: sp.csr_array, arms: pd.Series, *, is_counted: bool) -> None:
    """`block` is one replicate's clones x libraries."""
    if arms.is_unique or not len(counts := _compared(block)):
        return
    r = np.nan_to_num(_correlations(counts, is_counted), nan=-np.inf)
    standard_error = 1 / np.sqrt((counts > counts.mean(0)).sum(0).clip(1))
    is_full = np.mean(counts > counts.mean(0) / 20, axis=0) >= FULL_SAMPLE
    faults = []
    for i, (name, arm) in enumerate(arms.items()):
        in_arm = (arms == arm).to_numpy()
        is_repeat = in_arm & np.isfinite(r[i])
        if not is_repeat.any():
            continue
        own = r[i, is_repeat].max()
        clearly_more = max(own + MIN_CORRELATION_GAP + standard_error[i], 1 - (1 - own) / MISFIT_FOLD)
        elsewhere = np.where(in_arm, -np.inf, r[i])
        is_odd_one = r[np.ix_(is_repeat, is_repeat)].max() > clearly_more
        is_unrelated = own + standard_error[i] < UNRELATED and is_full[i] and is_full[is_repeat].all()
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
