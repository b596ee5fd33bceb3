"""Columns of `obs`, however they were stored, as codes and labels."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array

R_INTEGER_NA = -(2**31)  # R's own bits for it, which converters copy as a number
_FROM_R = (f"{R_INTEGER_NA}", f"{R_INTEGER_NA}.0", "na_character_", "na_integer_", "na_real_")
BLANKS = ("", "nan", "na", "n/a", "#n/a", "<na>", *_FROM_R)  # "None" can be a treatment or a fate.
NO_TIME = (*BLANKS, "none", "null")
# What pipelines write for a cell without a clone. As a label, each would join strangers into one giant clone.
_PLACEHOLDERS = ("no contig", "no clone", "no clonotype", "no barcode", "not assigned", "not detected")
NO_BARCODE = (
    *NO_TIME,
    *("-1", "-1.0", "-", "unassigned", "unknown", "undetermined"),
    *(words.replace(" ", joint) for words in _PLACEHOLDERS for joint in (" ", "_", "-", ".", "")),
)


def listed(labels: Iterable[Any], limit: int = 12) -> str:
    labels = list(labels)
    shown = ", ".join(repr(label.item() if isinstance(label, np.generic) else label) for label in labels[:limit])
    return shown + (", ..." if len(labels) > limit else "") if labels else "none"


def only_clones(count: int) -> str:
    return f"only {count} clone" + "s" * int(count != 1)


def suggestion(name: Any, names: Iterable[Any]) -> str:
    by_lower_case = {str(other).lower(): other for other in names}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def as_list(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def in_memory(table: Any) -> pd.DataFrame:
    """`obs` or `var`, also of an object that was read lazily."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def loaded(entry: Any) -> Any:
    """A copy of a part of `uns`, with lazy arrays and tables in memory."""
    if hasattr(entry, "to_memory"):  # A lazy table is a mapping too.
        return entry.to_memory()
    if isinstance(entry, Mapping):
        return {name: loaded(value) for name, value in entry.items()}
    entry = entry.compute() if is_dask(entry) else entry
    return entry[()] if isinstance(entry, np.ndarray) and not entry.ndim else entry


def check_object(adata: Any, argument: str = "adata") -> None:
    """A MuData has `obs`, `obsm` and `uns` too, so it would fail late and obscurely."""
    modalities = getattr(adata, "mod", None)
    if isinstance(modalities, Mapping):
        likely = next((name for name in modalities if name.lower() in ("rna", "gex")), next(iter(modalities), "rna"))
        raise TypeError(
            f"`{argument}` is a MuData object. Pass the modality with the gene expression, such as "
            f"`mdata[{likely!r}]`, with the clones and times in its own obs. The modalities are {listed(modalities)}."
        )
    try:
        getattr(adata, "obsm", None)
    except ValueError:  # After `obs.index = ...` the tables in obsm keep the old names, and anndata refuses them.
        adata.obs_names = adata.obs_names


def column(adata: AnnData, name: Any, argument: str) -> pd.Series:
    """An obs column in memory. `argument` is how the user passed its name."""
    check_object(adata)
    names = list(adata.obs.columns)
    if not isinstance(name, str):
        raise TypeError(f"`{argument}` must be the name of a column of adata.obs, not a {type(name).__name__}.")
    if name not in names:
        raise KeyError(
            f"`{argument}`: adata.obs has no column {name!r}.{suggestion(name, names)} Its columns are "
            f"{listed(names, 30)}."
        )
    return adata.obs[name] if isinstance(adata.obs, pd.DataFrame) else adata.obs[[name]].to_memory()[name]


def text(value: Any) -> str:
    """One spelling for 7, 7.0 and " 7". Text is never read as a number, so "007" stays apart."""
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip()


@dataclass(frozen=True)
class Labels:
    codes: Array  # for each cell, -1 where it has none
    names: Array  # those in use, as text, in the order of the categories if there are any

    @classmethod
    def of(cls, values: pd.Series, blanks: tuple[str, ...] = BLANKS) -> "Labels":
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes, found = values.cat.codes.to_numpy(), values.cat.categories
        else:
            try:
                codes, found = pd.factorize(values)
            except TypeError:
                raise TypeError(f"The column {values.name!r} must hold one label for each cell, not lists.") from None
        # These do what `text` does, only quicker, which shows with 100,000 clones.
        quick: dict[str, Callable] = {"integer": str, "string": str.strip}
        spell = quick.get(found.inferred_type, text)
        distinct = found.to_numpy(object) if spell is str else found.to_numpy()
        names = np.array(list(map(spell, distinct)), dtype=object)
        unused = np.bincount(codes.astype("i4") + 1, minlength=len(names) + 1)[1:] == 0
        is_blank = map(set(blanks).__contains__, map(str.lower, names))
        is_dropped = unused | np.fromiter(is_blank, bool, len(names))
        if spell is str.strip and not is_dropped.any() and (names == distinct).all():
            return cls(codes.astype("i4"), names)
        names[is_dropped] = None
        merged, names = pd.factorize(names)
        return cls(np.r_[merged, -1].astype("i4")[codes], names)

    @classmethod
    def sorted_of(cls, values: pd.Series, blanks: tuple[str, ...] = BLANKS) -> "Labels":
        """In the order of the categories or, without any, in natural order."""
        from natsort import index_natsorted

        labels = cls.of(values, blanks)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return labels
        return labels.select(labels.names[index_natsorted(labels.names)])

    def select(self, names: Iterable[str]) -> "Labels":
        """Only these labels, in this order."""
        chosen = np.array(list(names), dtype=object)
        return Labels(np.r_[pd.Index(chosen).get_indexer(pd.Index(self.names)), -1].astype("i4")[self.codes], chosen)

    def mask(self, *names: str) -> Array:
        return np.r_[np.isin(self.names, names), False][self.codes]

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.names, dtype=object))
