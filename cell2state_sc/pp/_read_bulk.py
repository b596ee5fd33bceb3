from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._adapter import clone_table
from .._io import count_table, members, sample_sheet
from .._io.count_columns import Choice
from .._io.programs import UNPRODUCTIVE
from ._add_clones import Table


def read_bulk(
    counts: Table | Mapping[Any, Table | pd.Series],
    *,
    samples: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
    replicate_key: str | None = None,
    clone_column: str | None = None,
    count_column: str | None = None,
) -> AnnData:
    """Read bulk counts of barcodes or receptors into a table of clones × samples. It needs no cells.

    Pass the table to :func:`~cell2state_sc.tl.expansion`, :func:`~cell2state_sc.pl.clone_sizes` or
    :func:`~cell2state_sc.pp.add_bulk`. See :doc:`/clones`.

    Parameters
    ----------
    counts, count_column
        As in :func:`~cell2state_sc.pp.add_bulk`.
    samples
        A mapping from each sample to its arm, or a DataFrame that is indexed by sample and has the column ``arm``. Its
        further columns, such as the day, go into ``var``. By default each sample is an arm.
    replicate_key
        The column of ``samples`` with the patient, or the experiment that was barcoded separately. The same barcode in
        two replicates is two clones.
    clone_column
        The column of barcodes, where it is not evident. For a receptor export it is the junction's amino acids.

    Returns
    -------
    An AnnData object with sparse counts in ``X``. An entry that was left empty is NaN.

    ``obs``
        ``clone``, the replicate and ``n_reads``.
    ``var``
        ``arm``, the other columns of ``samples``, ``n_reads``, ``n_clones`` and ``effective_clones``, the inverse
        Simpson index. ``n_unproductive`` has the reads of receptors that are out of frame, which make no clone.

    Examples
    --------
    >>> import pandas as pd
    >>> reads = pd.DataFrame({"barcode": ["AAC", "GGT"], "D1": [90, 10], "T1": [0, 70]})
    >>> table = c2s.pp.read_bulk(reads, samples={"D1": "DMSO", "T1": "drug"})
    >>> table.var["n_clones"].to_dict()
    {'D1': 2, 'T1': 1}
    """
    given = sample_sheet.read(samples, replicate_key)
    tables = count_table.read(counts, None if given is None else list(given.index), Choice(clone_column, count_column))
    whole = [each.index for each in tables.values() if members.are_junctions(each.index)]
    if 0 < len(whole) < len(tables):  # Some program may have trimmed them.
        tables = members.untrimmed(tables, whole[0].append(whole[1:]).unique())
    sheet = sample_sheet.for_table(given, tables)
    var = sheet.drop(columns="replicate")
    if isinstance(samples, pd.DataFrame):
        var = samples.set_axis(sheet.index)
    if not isinstance(var["arm"].dtype, pd.CategoricalDtype):  # Plots follow the order of the sheet.
        var = var.assign(arm=pd.Categorical(sheet["arm"], sheet["arm"].unique()))

    blocks, clones, unproductive = [], [], pd.Series(0.0, sheet.index)
    for _, own in sheet.groupby("replicate", sort=False):
        indexes = list({id(tables[sample].index): tables[sample].index for sample in own.index}.values())
        barcodes = indexes[0].append(indexes[1:]).unique() if len(indexes) > 1 else indexes[0]
        entries = []
        for sample in own.index:
            numbers = tables[sample].numbers(sample)
            unproductive[sample] = numbers.get(UNPRODUCTIVE, 0)
            rows = barcodes.get_indexer(numbers.index)
            kept = numbers.to_numpy() != 0
            entries.append((numbers.to_numpy()[kept], rows[kept], np.full(kept.sum(), sheet.index.get_loc(sample))))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        is_own = np.bincount(rows[values > 0], minlength=len(barcodes)) >= (replicate_key is not None)
        is_own &= barcodes != UNPRODUCTIVE
        blocks.append(sp.csr_array((values, (rows, columns)), shape=(len(barcodes), len(sheet)))[is_own])
        of_replicate = {replicate_key: var.loc[own.index[0], replicate_key]} if replicate_key else {}
        clones.append(pd.DataFrame({**of_replicate, "clone": barcodes[is_own]}))
    if unproductive.any():
        var["n_unproductive"] = unproductive
    obs = pd.concat(clones, ignore_index=True)
    return clone_table.as_anndata(sp.vstack(blocks, format="csr"), obs, var, "reads", replicate_key)
