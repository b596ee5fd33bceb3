import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.fates import FateCounts
from .._core.compute.arrays import Array, indicator
from .._core.infer.multiple import adjusted
from .._docs import shared_docs

GIANT_SHARE = 0.1  # of the cells in clones up to its size. That shifts a share enough for others to seem biased.
GIANT_SIZE = 10  # times the median clone. Among a handful of clones, any has a large share.


@shared_docs
def clone_bias(adata: AnnData, clone_key: str, fate_key: str, *, replicate_key: str | None = None) -> pd.DataFrame:
    """Find the clones that lean to a fate. It needs no fit, and nothing is written.

    A clone is compared with as many barcoded cells drawn at random. All cells of ``adata`` count, so pass those of
    one time. A bias shows that clone mates share a fate, not that their founder was committed to it. A giant
    clone would set the expected shares for all others, so it is left out of them, with a warning. A giant has ten
    times the median size, and a tenth of the cells in the clones up to its size.

    Parameters
    ----------
    {fates}

    Returns
    -------
    A row for each ``clone`` (and ``replicate``) and each ``fate`` that it has, the smallest p-value first:

    ``n_cells``, ``clone_size``, ``share``
        Its cells of this fate, all its cells that have a fate, and their ratio.
    ``expected_share``
        The fate's share of all barcoded cells outside giant clones, in the clone's replicate.
    ``pvalue``, ``pvalue_adj``
        One-sided and hypergeometric. Adjusted by Benjamini–Hochberg over all clones and fates, absent ones too.

    Examples
    --------
    >>> table = c2s.tl.clone_bias(adata[adata.obs["day"] == 6], "clone", "cell_type")
    >>> bool(table["share"][0] > table["expected_share"][0])
    True
    """
    from scipy.stats import hypergeom

    fates = FateCounts.read(adata, clone_key, fate_key, replicate_key)
    entries = fates.counts.tocoo()
    replicate = fates.replicate[entries.row]
    sizes = fates.counts.sum(1)
    is_giant = _giants(sizes, fates.replicate)
    by_replicate = indicator(fates.replicate, fates.replicate.max() + 1, np.ones_like(sizes))
    totals = (by_replicate.multiply(~is_giant) @ fates.counts).toarray()  # replicates x fates
    cells, of_fate = totals.sum(1)[replicate], totals[replicate, entries.col]
    joins = is_giant[entries.row]  # A clone is drawn from cells that include its own.
    urns = pd.DataFrame(
        {
            "found": entries.data,
            "cells": cells + joins * sizes[entries.row],
            "of_fate": of_fate + joins * entries.data,
            "drawn": sizes[entries.row],
        }
    )
    distinct = urns.drop_duplicates()  # Most clones are small and alike, and each test is slow.
    tails = hypergeom.sf(distinct["found"] - 1, distinct["cells"], distinct["of_fate"], distinct["drawn"])
    pvalues = urns.merge(distinct.assign(pvalue=np.clip(tails, 0, 1)), how="left")["pvalue"].to_numpy()

    table = fates.clones.iloc[entries.row].reset_index(drop=True)
    table["fate"] = pd.Categorical.from_codes(entries.col, pd.Index(fates.names, dtype=object))
    table["n_cells"], table["clone_size"] = urns["found"], urns["drawn"]
    table["share"] = urns["found"] / urns["drawn"]
    table["expected_share"] = of_fate / cells
    table["pvalue"] = pvalues
    n_fates = np.count_nonzero((by_replicate @ fates.counts).toarray(), axis=1)  # of each replicate
    table["pvalue_adj"] = adjusted(pvalues, int(n_fates[fates.replicate].sum()))
    if is_giant.any():
        _warn_of_giants(fates, sizes, is_giant)
    return table.sort_values("pvalue", kind="stable", ignore_index=True)


def _giants(sizes: Array, replicate: Array) -> Array:
    """A mask of clones. Each is measured against the smaller ones, so that giants cannot hide each other."""
    ascending = pd.Series(sizes).sort_values(kind="stable")
    group = replicate[ascending.index]
    within = ascending.groupby(group)
    stands_out = (ascending > GIANT_SHARE * within.cumsum()) & (ascending > GIANT_SIZE * within.transform("median"))
    smallest_giant = ascending.where(stands_out).groupby(group).min()  # NaN where a replicate has none
    return sizes >= smallest_giant.to_numpy()[replicate]


def _warn_of_giants(fates: FateCounts, sizes: Array, is_giant: Array) -> None:
    shares = is_giant * sizes / np.bincount(fates.replicate, sizes)[fates.replicate]
    giant = fates.clones.iloc[shares.argmax()]
    where = f" of the replicate {str(giant['replicate'])!r}" if "replicate" in giant else ""
    _log.warn(
        f"The clone {str(giant['clone'])!r} has {shares.max():.0%} of the cells{where}. Such giants ({is_giant.sum()} "
        "in all) are left out of the expected shares. Check that the label does not stand for 'no barcode'."
    )
