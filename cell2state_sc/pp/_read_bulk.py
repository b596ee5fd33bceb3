from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from .._io import bulk_table, loci
from .._io.count_columns import Wanted
from ._add_clones import TableSource


def read_bulk(
    counts: TableSource | Mapping[Any, TableSource | pd.Series],
    *,
    samples: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
    replicate_key: str | None = None,
    clone_column: str | None = None,
    count_column: str | None = None,
    chain: str | None = None,
    unit: Literal["reads", "molecules", "cells"] | None = None,
) -> AnnData:
    """Read bulk counts of barcodes or receptors into a table of clones × samples. It needs no cells.

    Pass the table to :func:`~cell2state_sc.tl.expansion`, :func:`~cell2state_sc.pl.clone_sizes` or
    :func:`~cell2state_sc.pp.add_bulk`. See :doc:`/clones`.

    Parameters
    ----------
    counts, count_column, unit
        As in :func:`~cell2state_sc.pp.add_bulk`.
    samples
        A mapping from each sample to its arm, or a DataFrame that is indexed by sample. Its columns, such as the day
        or the mouse, go into ``var``. If one is called ``arm``, the libraries of each arm are checked against each
        other. By default each sample is an arm.
    replicate_key
        The column of ``samples`` with the patient, or the experiment that was barcoded separately. The same barcode in
        two replicates is two clones.
    clone_column
        The column of barcodes, where it is not evident. For a receptor export it is the junction's amino acids,
        and for B cells the column of lineages.
    chain
        The receptor chain, such as ``"TRB"``, where the files have several. Each chain has a total of its own.

    Returns
    -------
    An AnnData object with sparse counts in ``X``. An entry that was left empty is NaN.

    ``obs``
        ``clone``, the replicate and ``n_reads``, or ``n_molecules`` or ``n_cells`` in those units.
    ``var``
        The arm or the columns of ``samples``, the same total, ``n_clones`` and ``effective_clones``, the inverse
        Simpson index. ``failed`` marks a library with next to no counts, which gets a warning and which the other
        tools leave out. ``n_unproductive`` has the counts of receptors that are out of frame, and make no clone.

    Examples
    --------
    >>> import pandas as pd
    >>> reads = pd.DataFrame({"barcode": ["AAC", "GGT"], "D1": [90, 10], "T1": [0, 70]})
    >>> table = c2s.pp.read_bulk(reads, samples={"D1": "DMSO", "T1": "drug"})
    >>> table.var["n_clones"].to_dict()
    {'D1': 2, 'T1': 1}
    """
    return bulk_table.read(
        counts, samples, replicate_key, Wanted(clone_column, count_column, loci.checked(chain)), unit
    )
