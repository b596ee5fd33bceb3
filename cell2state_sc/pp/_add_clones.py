import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.columns import check_object, column
from .._checks import check_choice, check_range
from .._core.compute.arrays import Array
from .._io import chains, loci, sources
from .._io.barcodes import Barcodes
from .._io.nesting import founder_column, overlapping_share, rivalling_share
from .._store.keys import check_name
from .._store.write import Update

NOTABLE_LOSS = 0.1  # of the barcoded cells. Doublets and stricter filters cost less.
NOTABLE_OVERLAP = 0.15  # of the barcoded cells. Doublets give less.
NOTABLE_RIVALRY = 0.3  # of the cells with a clone. Heavy ambient reads give a fifth, and two integrations over half.
TableSource: TypeAlias = pd.DataFrame | str | os.PathLike


def add_clones(
    adata: AnnData,
    clones: TableSource | Mapping[Any, TableSource] | Sequence[str] | Array | sp.sparray | sp.spmatrix,
    *,
    sample_key: str | None = None,
    cell_column: str | None = None,
    clone_column: str | Sequence[str] | None = None,
    count_column: str | None = None,
    min_count: float | None = None,
    sep: str | None = None,
    split: str | Literal[False] | None = None,
    chain: str | None = None,
    missing: Any = None,
    multiple: Literal["drop", "combine", "merge", "largest"] = "drop",
    key_added: str = "clone",
    copy: bool = False,
) -> AnnData | None:
    """Turn a pipeline's clone calls into one obs column. :doc:`/input` has a recipe for each pipeline.

    Parameters
    ----------
    adata
        The cells.
    clones
        A table, as a DataFrame or a path, which is matched to ``obs_names``. It has one or more rows for a cell, or is
        a cell × barcode matrix in either orientation. With ``sample_key``, it may be a mapping from samples to tables.
        Or a cell × clone matrix, as an ``obsm`` key, an array or a file without names (``.mtx``, ``.npy``,
        ``.npz`` or text); it is matched by position, and any entry above 0 counts.
        Or a list of obs columns, such as CellTag's rounds.
    sample_key
        The obs column with each cell's sample. Cells are then matched within their sample, also if their names got a
        prefix or suffix when the samples were joined. A single table needs a column with the samples.
    cell_column, clone_column
        The table's columns, where they are not evident. ``clone_column`` may list several.
    count_column
        The table's column of UMI or read counts. Rows of the same cell and barcode are summed. The counts of a matrix
        are its entries, and in a table with a row for each UMI, the rows.
    min_count
        A barcode with a lower count in a cell is left out of that cell.
    sep
        The character between a file's columns, where it is not evident. ``" "`` stands for any run of spaces.
    split
        The mark between several barcodes in one field, such as ``";"``. It splits their counts too. Or the mark
        between several cells, where a row lists those of one clone. ``False`` says that each field is one barcode,
        whatever marks it holds, as CARLIN's alleles are.
    chain
        A receptor chain, such as ``"TRB"``. Only its productive rows, or the columns that are named after it, make the
        clone. Unless you pass ``clone_column``, the barcode is the junction's amino acids, and for B cells the column
        of lineages. See :doc:`/receptors`.
    missing
        Further labels that mean no barcode, such as ``["NC", 0]``. Case plays no part.
    multiple
        What becomes of a cell with several barcodes. ``"drop"``: it gets no clone. ``"combine"``: its set of barcodes
        is its clone. ``"merge"``: clones that share a cell become one. ``"largest"``: the barcode with the highest
        count is its clone, and a tie gives none. Combined rounds of tags give subclones, which are not independent: a
        warning then names the column to pass as ``subject_key`` to :func:`~cell2state_sc.tl.cell2state`.
    key_added
        The column to write.
    copy
        Return a changed copy, and leave ``adata`` alone.

    Returns
    -------
    ``None``, or the copy. These fields are written:

    ``obs["clone"]``
        Categories of text, and missing for cells without a clone. Barcodes from several columns are named
        ``column:label``, and combined or merged ones are joined by ``+``.
    ``uns["clone_chains"]``
        The chain of each barcode, if they are receptor sequences.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"cell": ["cell0", "cell1", "cell1"], "tag": ["007", "007", "7"]})
    >>> c2s.pp.add_clones(adata, table, multiple="combine", key_added="tags")
    >>> list(adata.obs["tags"].dropna())
    ['007', '007+7']
    """
    check_object(adata)
    check_choice("multiple", multiple, ("drop", "combine", "merge", "largest"))
    check_name("key_added", key_added)
    if min_count is not None:
        check_range("min_count", min_count, 0, np.inf)
    sep = " " if sep == r"\s+" else sep  # as pandas spells it
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1):
        raise ValueError(f"`sep` must be one character, such as ',' or '\\t', not {sep!r}.")
    if split is not None and split is not False and not (isinstance(split, str) and split):
        raise ValueError(f"`split` must be the mark between barcodes, such as ';', not {split!r}.")

    columns, chain = (cell_column, clone_column, count_column), loci.checked(chain)
    options = sources.Options(sample_key, *columns, sep, split or None, missing, chain, may_list=split is not False)
    found, is_listed = sources.read(adata, clones, options)
    if not found.carried.nnz:
        raise ValueError("No cell of adata has a barcode in `clones`: all its values are blank. Check `clone_column`.")
    if (min_count is not None or multiple == "largest") and not found.has_counts:
        raise ValueError("`min_count` and multiple='largest' go by counts. Pass a table and its `count_column`.")
    if min_count is not None:
        if min_count > (highest := found.carried.data.max()):
            raise ValueError(f"No barcode reaches min_count={min_count}: the highest count is {highest:g}.")
        found = found.at_least(min_count)
    if count_column is None:
        found.warn_if_edits()
    result = found.clones(multiple)
    _report(found, result, multiple)
    if multiple == "combine":
        _warn_if_divided(found, result, in_obs=clone_column is None)
    if multiple == "largest" and (share := rivalling_share(found)) > NOTABLE_RIVALRY:
        _log.warn(
            f"In {share:.0%} of the cells with a clone, a second barcode comes close to the largest, and in other "
            "cells the two swap places. If a clone has several barcodes, multiple='largest' cuts it into pieces, which "
            "are not independent: pass your pipeline's own clones, or remove doublets and pass multiple='merge'. If "
            "the extra barcodes are ambient, drop them with `min_count`."
        )
    _warn_if_erasing(adata, key_added, is_listed)
    uns: dict[str, Any] = {f"{key_added}_colors": None}
    record = chains.entry(found.names, found.chains)
    if record or chains.is_entry(adata.uns.get(chains.key(key_added))):
        uns[chains.key(key_added)] = record
    return Update(obs={key_added: result}, uns=uns).apply(adata, copy)


def _report(found: Barcodes, result: pd.Categorical, multiple: str) -> None:
    n_barcoded, n_several = np.sum(found.per_cell > 0), np.sum(found.per_cell > 1)
    sizes = np.bincount(result.codes[result.codes >= 0])
    _log.info(
        f"{sizes.sum():,} of {len(result):,} cells are in {len(result.categories):,} clones; "
        f"{n_several:,} cells have several barcodes (multiple={multiple!r})"
    )
    n_dropped = n_barcoded - sizes.sum()
    if n_dropped > NOTABLE_LOSS * n_barcoded:
        tied = " tied for the highest count" if multiple == "largest" else ""
        _log.warn(
            f"{n_dropped:,} of the {n_barcoded:,} barcoded cells have several barcodes{tied}, and get no clone. "
            "If the extra barcodes are ambient, drop them with `count_column` and `min_count`. If they are real, pass "
            "multiple='merge' or 'combine'."
        )
    second = np.sort(np.bincount(found.carried.indices))[-2:][0]  # The commonest barcode may be the one that chains.
    if multiple == "merge" and n_several and sizes.max() > max(n_barcoded / 4, 2 * second):
        _log.warn(
            f"Merging chained {sizes.max():,} of the {n_barcoded:,} barcoded cells into one clone. Doublets or shared "
            "barcodes do that: filter them, or use fewer columns or another `multiple`."
        )


def _warn_if_divided(found: Barcodes, result: pd.Categorical, in_obs: bool) -> None:
    if (founders := founder_column(found)) is None:
        if (share := overlapping_share(found, result)) > NOTABLE_OVERLAP:
            _log.warn(
                f"About {share:.0%} of the barcoded cells have much the same barcodes as another clone. If a cell "
                "shows only some of its clone's barcodes, multiple='combine' cuts that clone into pieces, which are "
                "not independent. Pass multiple='merge', or your pipeline's own clones."
            )
        return
    again = f"Call `add_clones` again with `clone_column={founders!r}, key_added='founder'`, and pass"
    _log.warn(
        f"The columns are nested, as rounds of tags are: {founders!r} holds the founders, and the clones are their "
        "subclones. Subclones of one founder are not independent, so counting them gives p-values that are too small. "
        f"{'Pass' if in_obs else again} `subject_key={founders if in_obs else 'founder'!r}` to `tl.cell2state`."
    )


def _warn_if_erasing(adata: AnnData, key: str, is_listed: Array) -> None:
    """As when the function is called once for each sample."""
    if key not in adata.obs.columns:
        return
    had_clone = column(adata, key, "key_added").notna().to_numpy()
    n_erased = np.sum(had_clone & ~is_listed)
    if n_erased > NOTABLE_LOSS * had_clone.sum():
        _log.warn(
            f"{n_erased:,} cells lose the clone that they had in {key!r}, because `clones` does not list them. For "
            "several samples, pass all tables in one call, with `sample_key`. To keep both, pass another `key_added`."
        )
