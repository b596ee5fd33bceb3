from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter import clone_table
from .._adapter.bulk import Sheet
from .._adapter.clone_table import by_column, known, summed
from .._adapter.columns import NO_BARCODE, Labels, check_object, column, listed
from .._checks import check_choice
from .._core.compute.arrays import Array, group_sums
from .._core.design import reads
from .._io import bulk_table, chains, libraries, loci, sample_sheet
from .._io.count_columns import Wanted
from .._io.matches import Matches
from .._io.members import Members, spellings
from .._store.keys import check_name, storable
from .._store.write import Update
from ._add_clones import TableSource

FILTER_SHARE = 0.1  # of the average clone. A lower cut loses too little of a slow state to matter.


def add_bulk(
    adata: AnnData,
    counts: TableSource | AnnData | Mapping[Any, TableSource | pd.Series],
    *,
    clone_key: str = "clone",
    samples: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
    replicate_key: str | None = None,
    sample_key: str | None = None,
    clone_column: str | None = None,
    count_column: str | None = None,
    chain: str | None = None,
    unit: Literal["reads", "molecules", "cells"] | None = None,
    normalize: bool = True,
    key_added: str = "bulk",
    copy: bool = False,
) -> AnnData | None:
    """Give each cell the bulk counts of its clone's barcode. :ref:`count-tables` has a recipe for each pipeline.

    Then pass ``bulk_key`` to :func:`~cell2state_sc.tl.cell2state`, which needs no late cells.

    Parameters
    ----------
    adata
        The early cells, with their clones.
    counts
        A table, as a DataFrame or a path. It is wide, with the barcodes and then a column for each sample, or long,
        with the columns ``barcode``, ``sample`` and ``count``. Or a mapping from samples to tables of barcodes and
        counts, which need no header, or to the exports of a :doc:`receptor pipeline </receptors>`. Or the result of
        :func:`~cell2state_sc.pp.read_bulk`, which brings its samples and replicates. Rows of one barcode are summed.
        Pass all barcodes, also those without a cell, since they show a sample's depth.
    clone_key
        The obs column with each cell's barcode, spelled as in the table. A clone of several barcodes, as
        :func:`~cell2state_sc.pp.add_clones` makes it, gets the mean of those that the table has.
    samples
        A mapping from each sample to its arm, such as a drug or a sorted fate. Findings must stand against the
        differences between the samples of an arm, and unlisted ones are left out. By default each sample is an arm.
        With ``replicate_key`` or ``sample_key`` it is a DataFrame by sample, with those columns and ``arm``.
    replicate_key
        The obs column with the experiments that were barcoded separately. A sample counts the clones of one of them.
    sample_key
        The column of ``samples`` with the mouse, well or blood draw, where you made several libraries of one. Those
        are then added up. Without it, libraries that are far more alike than the others of their arm are refused.
    clone_column
        The table's column of barcodes. By default it is the one that holds the cells' clones.
    count_column
        The column of counts in a long table or in that of one sample. An export gives cells or molecules if it has
        them, and else reads.
    chain
        The receptor chain, such as ``"TRB"``. By default it is the one that the cells' clones match.
    unit
        What was counted: ``"reads"``, ``"molecules"`` (UMIs) or ``"cells"`` (also templates or genomes). An export's
        column tells it, and other tables hold reads unless you say otherwise. One molecule or cell is survival.
    normalize
        Allow for each sample's depth in the fit. Pass ``False`` if the numbers are comparable between samples, as
        counted cells are.
    key_added
        The name of the fields to write, and of the outcome that is each clone's shares over the arms.
    copy
        Return a changed copy, and leave ``adata`` alone.

    Returns
    -------
    ``None``, or the copy. These fields are written:

    ``obsm["bulk"]``
        A DataFrame with a column for each sample, which holds the counts of each cell's clone as given. They are 0
        where the table lacks the barcode. They are NaN for a cell without a clone, for an entry that was left empty,
        in the samples of other replicates, and for a receptor clone that lacks the sequenced chain. A library
        that has failed is left out, with a warning. A sample of several libraries has their names, joined by ``+``.
    ``uns["bulk"]``
        The unit, and each sample's arm, its reads of the average clone, and the count at which a filter has cut it.

    Examples
    --------
    >>> import pandas as pd
    >>> barcodes = adata.obs["clone"].dropna().unique()
    >>> table = pd.DataFrame({"barcode": barcodes, "D1": 200, "D2": 300, "T1": 50})
    >>> c2s.pp.add_bulk(adata, table, samples={"D1": "DMSO", "D2": "DMSO", "T1": "drug"})
    >>> adata.obsm["bulk"].dropna().iloc[0].to_dict()
    {'D1': 200.0, 'D2': 300.0, 'T1': 50.0}
    """
    check_object(adata)
    check_choice("normalize", normalize, (True, False))
    _check_key(adata, key_added)
    clones = Labels.of(column(adata, clone_key, "clone_key"), NO_BARCODE)
    if not len(clones.names):
        raise ValueError(f"`clone_key`: no cell has a barcode in {clone_key!r}.")
    if isinstance(samples, pd.DataFrame) and "arm" not in samples.columns:
        raise KeyError(
            f"`samples` needs a column 'arm'. Its columns are {listed(samples.columns)}. Rename the column of times or "
            "treatments to 'arm'."
        )
    if sample_key is not None and not (isinstance(counts, AnnData) or isinstance(samples, pd.DataFrame)):
        raise TypeError(f"With `sample_key`, `samples` must be a DataFrame with the columns 'arm' and {sample_key!r}.")
    if isinstance(counts, AnnData):
        if (clone_column, count_column, chain) != (None, None, None):
            raise ValueError(
                "The table has its clones. Give `clone_column`, `count_column` and `chain` to `read_bulk`."
            )
        whole = bulk_table.described(counts, samples, replicate_key, unit, normalize=normalize)
    else:
        wanted = Wanted(clone_column, count_column, loci.checked(chain), spellings(clones.names))
        whole = bulk_table.read(counts, samples, replicate_key, wanted, unit, normalize=normalize)
    table = clone_table.Table.read(whole)
    if table.var.empty:
        raise ValueError("No sample has any counts. Check the table, and the column that `count_column` names.")
    replicates = Labels(np.zeros(adata.n_obs, "i1"), np.array([""], object))
    if table.replicate_key is not None:
        replicates = Labels.sorted_of(column(adata, table.replicate_key, "replicate_key"))
    cells_of = {name: replicates.mask(name) & (clones.codes >= 0) for name in replicates.names}
    table = sample_sheet.for_replicates(table, [name for name, cells in cells_of.items() if cells.any()])
    is_own = {
        name: np.bincount(clones.codes[cells], minlength=len(clones.names)) > 0 for name, cells in cells_of.items()
    }
    members = Members.of(clones.names, table.barcodes.unique(), partial(chains.of, adata, clone_key))
    matches = Matches.of(table, members, is_own)
    matches.report()

    if sample_key is not None and "arm" not in table.var.columns:
        raise KeyError("With `sample_key`, the table's var needs a column 'arm'. Copy your times or treatments there.")
    arms = Labels.of(table.var["arm"] if "arm" in table.var.columns else table.var.index.to_series())
    sample = table.samples(arms.codes, sample_key)
    first = np.unique(sample, return_index=True)[1]  # library of each sample
    of_clones = group_sums(matches.counts.T, sample, len(first)).T
    is_counted = libraries.is_whole(table.counts)
    # Floors on the log scale take 1 for little, so frequencies are brought to the scale of the average clone.
    average = np.full(len(first), 1.0 if is_counted else min(1.0, np.nanmean(of_clones)))
    of_cells, depths = np.full((adata.n_obs, len(first)), np.nan), _depths(table, sample)
    for name, (_, own_libraries) in table.replicates().items():
        own, cells = np.unique(sample[own_libraries]), cells_of[name]
        block = of_clones[np.ix_(is_own[name], own)]
        if normalize:
            average[own] = reads.average_reads(block, depths[own]) if (block > 0).any() else 0
        of_cells[np.ix_(cells, own)] = of_clones[np.ix_(clones.codes[cells], own)]

    cut_at = np.bincount(sample, libraries.filters(table)) * (normalize and is_counted)
    cut_at *= cut_at > FILTER_SHARE * average
    names = table.var.index.to_series().groupby(sample).agg("+".join)
    if cut_at.any():
        _log.info(
            f"the samples {listed(names[cut_at > 0])} have lost all counts below {cut_at[cut_at > 0].min():g}, so "
            "intervals span what may have been there. Unfiltered counts give narrower ones"
        )
    # anndata keeps "_index" for itself.
    columns = np.array(["%5Findex" if name == "_index" else storable(name) for name in names], dtype=object)
    sheet = Sheet(
        columns=columns,
        arms=arms.names[arms.codes[first]],
        average=average,
        cut_at=cut_at,
        normalize=bool(normalize),
        is_counted=is_counted,
        unit=table.unit,
        clone_key=clone_key,
        replicate_key=table.replicate_key or "",
    )
    frame = pd.DataFrame(of_cells, adata.obs_names, pd.Index(columns, dtype=object), copy=False)
    return Update(obsm={key_added: frame}, uns={key_added: sheet.entry()}).apply(adata, copy)


def _depths(table: clone_table.Table, sample: Array) -> Array:
    """Of each sample, over all barcodes with or without a cell, and with the unproductive receptors."""
    counts = by_column(summed(known(table.counts), sample))
    totals = np.array([own.sum() for own in counts])
    others = np.bincount(sample, table.var["n_unproductive"]) if "n_unproductive" in table.var.columns else 0
    return np.array(list(map(reads.depth, counts))) * (1 + others / totals.clip(1e-300))


def _check_key(adata: AnnData, key: str) -> None:
    check_name("key_added", key)
    if key in ("growth", "survival") or key in adata.obs.columns:
        taken = "a column of adata.obs" if key in adata.obs.columns else "another outcome"
        raise ValueError(f"`key_added` becomes the name of an outcome, and {key!r} is {taken}. Pass another.")
    if Sheet.is_entry(adata.uns.get(key)):
        return
    is_left_by_concat = key == "bulk" and hasattr(adata.obsm.get(key), "columns")
    if key in adata.uns or (key in adata.obsm and not is_left_by_concat):
        slot = "uns" if key in adata.uns else "obsm"
        raise ValueError(f"adata.{slot}[{key!r}] holds something else. Delete it, or pass another `key_added`.")
