from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.clones import cells_by_time
from .._adapter.columns import column
from .._adapter.outcomes import Outcome
from .._adapter.times import Times
from .._store.stored import Stored


def clones(
    adata: AnnData, outcome: str | None = None, *, categories: Sequence[str] | None = None, key: str = "cell2state"
) -> pd.DataFrame:
    """What was observed of each clone: its cells at each time, and its descendants' outcomes.

    Parameters
    ----------
    adata
        Cells with a fit.
    outcome, categories
        As in :func:`~cell2state_sc.tl.predict`.
    key
        The fit.

    Returns
    -------
    A row for each clone, indexed by its barcode or, if the fit has replicates, by replicate and barcode.
    ``n_cells_{time}`` counts its cells at each time, and ``linked`` says whether it has both source and target cells.
    With an ``outcome``, the share of each category, or the mean, among the clone's target cells follows,
    missing if none has a value.

    Examples
    --------
    >>> list(c2s.get.clones(adata, "cell_type").columns)
    ['n_cells_2', 'n_cells_6', 'linked', 'A', 'B', 'C', 'D']
    """
    fit = Stored(adata, key)
    found, times = fit.clones, Times.of(column(adata, fit.params["time_key"], "time_key")).labels
    counts = cells_by_time(found, times)
    barcoded = np.flatnonzero(found.codes >= 0)
    member = np.zeros(len(counts), int)
    member[found.codes[barcoded]] = barcoded
    index = pd.Index(found.barcodes.names[found.barcodes.codes[member]], name=fit.params["clone_key"])
    if replicate_key := fit.params["replicate_key"]:
        replicates = pd.Index(found.replicates.names[found.replicates.codes[member]], name=replicate_key)
        index = pd.MultiIndex.from_arrays([replicates, index])

    table = pd.DataFrame(counts, index, [f"n_cells_{time}" for time in times.names])
    table["linked"] = np.bincount(found.codes[fit.design.late], minlength=len(table)) > 0
    if outcome is None and categories is None:
        return table
    if outcome is None:
        raise ValueError("`categories` chooses among the values of an `outcome`. Pass that too.")
    late = np.flatnonzero(fit.roles.mask("descendant", "target") & (found.codes >= 0))
    observed = Outcome.of(adata, late, found.codes[late], len(table), outcome, categories)
    means = np.where(observed.counts[:, None] > 0, observed.means, np.nan)
    return pd.concat([table, pd.DataFrame(means, index, observed.columns)], axis=1)
