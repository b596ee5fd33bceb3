import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.fates import FateCounts
from .._core.model.association import adjusted
from .._docs import shared_docs

GIANT_SHARE = 0.1  # of the cells. That shifts an expected share enough for large clones to seem biased.
GIANT_SIZE = 10  # times the median clone. Among a handful of clones, any has a large share.


@shared_docs
def clone_bias(adata: AnnData, clone_key: str, fate_key: str, *, replicate_key: str | None = None) -> pd.DataFrame:
    """Find the clones that lean to a fate. It needs no fit, and nothing is written.

    A clone is compared with as many barcoded cells drawn at random. All cells of ``adata`` count, so pass those of
    one time. A bias shows that clone mates share a fate, not that their founder was committed to it. A giant
    clone sets the expected shares for all others. You get a warning if one has a tenth of the cells, and ten times
    the median size.

    Parameters
    ----------
    {fates}

    Returns
    -------
    A row for each ``clone`` (and ``replicate``) and each ``fate`` that it has, the smallest p-value first:

    ``n_cells``, ``clone_size``, ``share``
        Its cells of this fate, all its cells that have a fate, and their ratio.
    ``expected_share``
        The fate's share of all barcoded cells, in the clone's replicate.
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
    totals = sp.coo_array((entries.data, (replicate, entries.col))).toarray()  # replicates x fates
    urns = pd.DataFrame(
        {
            "found": entries.data,
            "cells": totals.sum(1)[replicate],
            "of_fate": totals[replicate, entries.col],
            "drawn": fates.counts.sum(1)[entries.row],
        }
    )
    distinct = urns.drop_duplicates()  # Most clones are small and alike, and each test is slow.
    tails = hypergeom.sf(distinct["found"] - 1, distinct["cells"], distinct["of_fate"], distinct["drawn"])
    pvalues = urns.merge(distinct.assign(pvalue=np.clip(tails, 0, 1)), how="left")["pvalue"].to_numpy()

    table = fates.clones.iloc[entries.row].reset_index(drop=True)
    table["fate"] = pd.Categorical.from_codes(entries.col, pd.Index(fates.names, dtype=object))
    table["n_cells"], table["clone_size"] = urns["found"], urns["drawn"]
    table["share"] = urns["found"] / urns["drawn"]
    table["expected_share"] = urns["of_fate"] / urns["cells"]
    table["pvalue"] = pvalues
    table["pvalue_adj"] = adjusted(pvalues, int(np.count_nonzero(totals, axis=1)[fates.replicate].sum()))
    _warn_of_giant(fates)
    return table.sort_values("pvalue", kind="stable", ignore_index=True)


def _warn_of_giant(fates: FateCounts) -> None:
    sizes = pd.Series(fates.counts.sum(1))
    within = sizes.groupby(fates.replicate)
    shares = sizes / within.transform("sum")
    shares = shares[(shares > GIANT_SHARE) & (sizes > GIANT_SIZE * within.transform("median"))]
    if len(shares):
        giant = fates.clones.iloc[shares.idxmax()]
        where = f" of the replicate {str(giant['replicate'])!r}" if "replicate" in giant else ""
        _log.warn(
            f"The clone {str(giant['clone'])!r} has {shares.max():.0%} of the cells{where}. It sets the expected "
            "shares, so other clones may seem to lean to the fates that it lacks. To check them, run again without it."
        )
