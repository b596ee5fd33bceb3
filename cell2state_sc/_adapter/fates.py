"""Each clone's cells by fate, straight from the user's columns. No fit is needed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._core.compute.arrays import Array
from .clone_table import CloneCounts
from .clones import Clones
from .columns import Labels, column
from .outcomes import MAX_CATEGORIES, as_fates, as_floats, is_numeric
from .placeholders import warn_of_odd

FEW_LABELS = 20  # So many whole numbers may be clusters, however few cells each has.


@dataclass(frozen=True)
class FateCounts:
    counts: sp.csr_array  # clones x fates, of the cells that have both
    names: Array  # of the fates
    clones: pd.DataFrame  # the barcode of each, and its replicate if there are any
    replicate: Array  # of each clone, numbered from 0

    @classmethod
    def read(cls, adata: AnnData, clone_key: str, fate_key: str, replicate_key: str | None) -> "FateCounts":
        found, values = Clones.read(adata, clone_key, replicate_key), column(adata, fate_key, "fate_key")
        warn_of_odd(found.barcodes.names, found.barcodes.counts(), clone_key)
        cells = np.flatnonzero(found.codes >= 0)
        if _is_score(values.iloc[cells]):
            raise ValueError(
                f"`fate_key`: {fate_key!r} holds a score or a count, and this takes fates. Bin it with `pd.cut` or, if "
                "the numbers are labels, convert them with `.astype('category')`."
            )
        fates = as_fates(values.iloc[cells])
        if not 2 <= len(fates.names) <= MAX_CATEGORIES:
            raise ValueError(
                f"`fate_key`: {fate_key!r} has {len(fates.names):,} values among the {len(cells):,} cells with a "
                f"barcode in {clone_key!r}, and this takes 2 to {MAX_CATEGORIES} fates."
                + " Bin numbers with `pd.cut`."
                * (len(fates.names) > MAX_CATEGORIES)
            )
        codes = np.full(adata.n_obs, -1)
        codes[cells] = fates.codes
        counted = CloneCounts.of(found, [Labels(codes, fates.names)])
        member, replicates = counted.clone_rows, found.replicates
        table = pd.DataFrame({"clone": found.barcodes.names[found.barcodes.codes[member]]})
        if replicate_key is not None:
            table.insert(0, "replicate", replicates.names[replicates.codes[member]])
        return cls(counted.counts, fates.names, table, pd.factorize(replicates.codes[member])[0])


def _is_score(values: pd.Series) -> bool:
    """Numbers that label clusters are whole, and are shared by many cells."""
    if not is_numeric(values):
        return False
    numbers = as_floats(values)
    numbers = numbers[~np.isnan(numbers)]
    distinct = pd.unique(numbers)
    return bool(np.any(distinct != distinct.round()) or len(distinct) > max(FEW_LABELS, len(numbers) / 3))
