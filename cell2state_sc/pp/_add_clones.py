import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.columns import column, suggestion
from .._checks import check_choice
from .._core.compute.arrays import Array
from .._io import clone_table
from .._io.barcodes import Barcodes
from .._store.keys import check_name
from .._store.write import Update


def add_clones(
    adata: AnnData,
    clones: pd.DataFrame | str | os.PathLike | Sequence[str] | Array | sp.sparray | sp.spmatrix,
    *,
    cell_column: str | None = None,
    clone_column: str | Sequence[str] | None = None,
    multiple: Literal["drop", "combine", "merge"] = "drop",
    key_added: str = "clone",
    copy: bool = False,
) -> AnnData | None:
    """Turn a pipeline's clone calls into one obs column. :doc:`/data` lists the formats.

    Parameters
    ----------
    adata
        The cells.
    clones
        A long table with one or more rows for a cell, as a DataFrame or a path; it is matched to ``obs_names``.
        Or a cell × clone matrix, as an ``obsm`` key, an array or the path of a Matrix Market file; it is matched by
        position, and any entry above 0 counts. Or a list of obs columns, such as CellTag's rounds.
    cell_column, clone_column
        The table's columns, where they are not evident. ``clone_column`` may list several.
    multiple
        What becomes of a cell with several barcodes. ``"drop"``: it gets no clone. ``"combine"``: its set of barcodes
        is its clone. ``"merge"``: clones that share a cell become one.
    key_added
        The column to write.
    copy
        Return a changed copy, and leave ``adata`` alone.

    Returns
    -------
    ``None``, or the copy. This field is written:

    ``obs["clone"]``
        Categories of text, and missing for cells without a clone. Barcodes from several columns are named
        ``column:label``, and combined or merged ones are joined by ``+``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"cell": ["cell0", "cell1", "cell1"], "tag": ["007", "007", "7"]})
    >>> c2s.pp.add_clones(adata, table, multiple="combine", key_added="tags")
    >>> list(adata.obs["tags"].dropna())
    ['007', '007+7']
    """
    check_choice("multiple", multiple, ("drop", "combine", "merge"))
    check_name("key_added", key_added)
    found = _load(adata, clones)
    if isinstance(found, pd.DataFrame):
        found = clone_table.barcodes(found, adata.obs_names, cell_column, clone_column)
    elif cell_column is not None or clone_column is not None:
        raise ValueError("`cell_column` and `clone_column` are for tables. Leave them out for a matrix or obs columns.")
    n_barcoded, n_several = np.sum(found.per_cell > 0), np.sum(found.per_cell > 1)
    if not n_barcoded:
        raise ValueError("No cell of adata has a barcode in `clones`: all its values are blank. Check `clone_column`.")
    result = found.clones(multiple)
    _log.info(
        f"{np.sum(result.codes >= 0):,} of {adata.n_obs:,} cells are in {len(result.categories):,} clones; "
        f"{n_several:,} cells have several barcodes (multiple={multiple!r})"
    )
    if multiple == "drop" and n_several > n_barcoded / 10:
        _log.warn(
            f"{n_several:,} of the {n_barcoded:,} barcoded cells have several barcodes, and get no clone. "
            "To keep them, pass multiple='combine' or 'merge'."
        )
    largest = np.bincount(result.codes[result.codes >= 0]).max(initial=0)
    if multiple == "merge" and largest > max(n_barcoded / 4, 2 * np.bincount(found.carried.indices).max()):
        _log.warn(
            f"Merging chained {largest:,} of the {n_barcoded:,} barcoded cells into one clone. Doublets or shared "
            "barcodes do that: filter them, or use fewer columns or another `multiple`."
        )
    return Update(obs={key_added: result}, uns={f"{key_added}_colors": None}).apply(adata, copy)


def _load(adata: AnnData, clones: Any) -> Barcodes | pd.DataFrame:
    if isinstance(clones, pd.Series):
        return clones.to_frame()
    if isinstance(clones, pd.DataFrame):
        return clones
    if isinstance(clones, str) and clones in adata.obsm:
        return Barcodes.from_matrix(adata.obsm[clones], adata.n_obs)
    clones = [clones] if isinstance(clones, str) and clones in adata.obs.columns else clones
    if isinstance(clones, str | os.PathLike):
        path = Path(clones).expanduser()
        if not path.is_file():
            raise FileNotFoundError(
                f"`clones`: {str(clones)!r} is no file, obsm key or obs "
                f"column.{suggestion(clones, [*adata.obsm, *adata.obs.columns])}"
            )
        if ".mtx" not in path.suffixes:
            return clone_table.read(path)
        from scipy.io import mmread

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # of the sparse class it returns; any will do
                clones = mmread(path)
        except ValueError as error:
            raise ValueError(f"{path} is not a valid Matrix Market file: {error}") from None
    if isinstance(clones, list | tuple | pd.Index) and len(clones) and all(isinstance(name, str) for name in clones):
        columns = [column(adata, name, "clones") for name in dict.fromkeys(clones)]
        return Barcodes.from_columns(columns, np.arange(adata.n_obs), adata.n_obs)
    if isinstance(clones, dict | AnnData):
        raise TypeError(
            "`clones` must be a table, a matrix or names of obs columns. Pass `pd.Series(a_dict)`, or an AnnData's "
            "`.X`."
        )
    return Barcodes.from_matrix(clones, adata.n_obs)
