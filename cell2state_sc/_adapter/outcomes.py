"""A column or a gene by name, as numbers or as fates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .columns import R_INTEGER_NA, Labels, as_list, column, listed, suggestion, text
from .expression import Expression, raw_genes

MAX_CATEGORIES = 200


def is_stored(adata: AnnData, name: str) -> bool:
    """Whether an obs column or a gene has this name."""
    return name in adata.obs.columns or name in adata.var_names or name in raw_genes(adata)


def values_of(adata: AnnData, name: Any, argument: str) -> pd.Series:
    """A column of obs, else a gene from X, else from raw."""
    if not isinstance(name, str):
        raise TypeError(f"`{argument}` must be the name of one obs column or gene, not a {type(name).__name__}.")
    if name in adata.obs.columns:
        if name in adata.var_names:
            raise ValueError(f"`{argument}`: {name!r} is both an obs column and a gene. Rename the column.")
        return column(adata, name, argument)
    if is_stored(adata, name):
        return pd.Series(Expression.of(adata, raw=name not in adata.var_names).gene(name), name=name)
    raise KeyError(
        f"`{argument}`: {name!r} is neither an obs column nor a "
        f"gene.{suggestion(name, [*adata.obs.columns, *adata.var_names])} Pass a gene from adata.var_names, or one of "
        f"the columns {listed(adata.obs.columns, 30)}."
    )


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" or (
        values.dtype == object and pd.api.types.infer_dtype(values) in ("floating", "mixed-integer-float")
    )


def as_floats(values: pd.Series) -> Array:
    numbers = pd.to_numeric(values).to_numpy("f8", na_value=np.nan)
    return np.where(numbers == R_INTEGER_NA, np.nan, numbers)


def as_fates(values: pd.Series) -> Labels:
    """The text "NA" is how R writes a missing value, but it also abbreviates cell types, so its loss is announced."""
    written = Labels.of(values, blanks=())
    spellings = [name for name in written.names if name.upper() == "NA"]
    if spellings:
        _log.warn(
            f"{written.mask(*spellings).sum():,} cells have the text {spellings[0]!r} in {values.name!r}, and are left "
            "out as missing. If it is a fate, rename it. If it is not, set it to NaN to silence this."
        )
    return Labels.sorted_of(values)


def chosen_fates(labels: Labels, name: str, categories: Sequence[Any] | None, *, all_occur: bool) -> Labels:
    if categories is not None:
        wanted = list(dict.fromkeys(text(category) for category in as_list(categories)))
        if all_occur and (absent := [category for category in wanted if category not in set(labels.names)]):
            raise ValueError(
                f"No descendant has {listed(absent)} in {name!r}. Choose `categories` from {listed(labels.names, 30)}."
            )
        if not wanted:
            raise ValueError(f"`categories` is empty. Leave it out, or choose from {listed(labels.names, 30)}.")
        labels = labels.select(wanted)
    if len(labels.names) > MAX_CATEGORIES:
        raise ValueError(
            f"{name!r} has {len(labels.names):,} categories among the descendants, and the limit is {MAX_CATEGORIES}. "
            "Choose some with `categories` or, if they are numbers stored as text, convert them with `pd.to_numeric`."
        )
    return labels
