import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._adapter.clone_table import OWN_COLUMNS, Table, check_size, known
from .._core.clonal import overlap as core
from .._core.compute.arrays import indicator
from .._io import libraries
from ._shared.notes import COVERS


def overlap(table: AnnData) -> pd.DataFrame:
    """Measure how alike each pair of samples is in its clones. It needs no fit, and nothing is written.

    Between replicates, clones are matched by name, which shows contamination and public receptors. That means nothing
    if each replicate numbers its own clones. Libraries that failed are left out. See :doc:`/samples`.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.get.clone_table` or :func:`~cell2state_sc.pp.read_bulk`, with its counts unchanged.

    Returns
    -------
    A row for each pair of samples:

    ``first``, ``second``
        Their ``var_names``.
    ``n_shared``
        The clones that were seen in both. It rises with depth.
    ``morisita``, ``low``, ``high``
        Morisita's index, from 0 for no common clone to 1 for the same shares. Large clones count most.
        Its 95% interval covers the drawing of the counts, and not PCR.
        Depth does not move it, unless hardly a clone was seen twice. It is NaN if none was.
    ``note``
        What the interval leaves out, or that there are too few counts to tell.
    ``first_…``, ``second_…``
        Your columns of ``table.var``.

    Examples
    --------
    >>> pairs = c2s.tl.overlap(c2s.get.clone_table(adata, "clone", "day"))
    >>> pairs[["first", "second"]].to_numpy().tolist()
    [['2', '6']]
    """
    found = Table.read(table)
    check_size(len(found.var))
    libraries.require_counts(found)
    if len(found.var) < 2:
        raise ValueError(f"An overlap needs two samples, and the table has {len(found.var)}.")
    counts = known(found.counts)
    if found.replicate_key is not None:
        codes, names = pd.factorize(found.barcodes)
        counts = sp.csr_array(indicator(codes, len(names), np.ones(len(codes))) @ counts)
    n_shared, (index, low, high) = core.overlap(counts)

    pairs = np.triu_indices(len(found.var), 1)
    sides = dict(zip(("first", "second"), pairs, strict=True))
    columns = {side: pd.Categorical.from_codes(rows, found.var.index) for side, rows in sides.items()}
    columns |= {"n_shared": n_shared[pairs], "morisita": index[pairs], "low": low[pairs], "high": high[pairs]}
    columns["note"] = np.where(
        high[pairs] - low[pairs] < core.WIDE_INTERVAL, COVERS[found.unit], "too few counts to tell"
    )
    described = found.var.drop(columns=[f"n_{found.unit}", "n_unproductive", *OWN_COLUMNS], errors="ignore")
    for name, values in described.items():
        columns |= {f"{side}_{name}": values.array[rows] for side, rows in sides.items()}
    return pd.DataFrame(columns)
