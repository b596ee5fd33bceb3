"""Columns of obs as the state: cell types, or the measurements of an index sort."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from .columns import Labels, column
from .outcomes import MAX_CATEGORIES, as_floats, is_numeric

CATEGORY = 2  # Two categories then lie as far apart as the ends of a number's usual range.


@dataclass(frozen=True)
class Encoding:
    """An entry for each dimension. Its fields' names are those in users' files, and never change."""

    columns: Array
    categories: Array  # empty for a number
    means: Array
    deviations: Array

    @classmethod
    def learn(cls, adata: AnnData, names: list[str], is_source: Array) -> "Encoding":
        """Numbers are standardised among the source cells, or among all if no source cell has one."""
        rows: list[tuple[str, str, float, float]] = []
        for values in (column(adata, name, "use_rep") for name in names):
            if not is_numeric(values):
                rows += [(values.name, name, 0, 1 / CATEGORY) for name in _categories(values)]
                continue
            numbers = as_floats(values)
            is_known = np.isfinite(numbers)
            if is_known[is_source].any():
                _require_all(values.name, is_known[is_source])
                is_known &= is_source
            if is_known.any():
                rows.append((values.name, "", numbers[is_known].mean(), numbers[is_known].std() or 1))
        if not rows:
            raise ValueError(f"`use_rep`: no cell has a value in {names}.")
        columns, categories, *moments = zip(*rows, strict=True)
        return cls(np.array(columns, object), np.array(categories, object), *np.array(moments, "f8"))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.columns))

    def matrix(self, adata: AnnData) -> Array:
        """Cells x dimensions. A missing number counts as the mean, and an unknown category as none of the others."""
        X = np.zeros((adata.n_obs, max(len(self.columns), 2)), "f4")
        for name in self.names:
            values, own = column(adata, name, "use_rep"), np.flatnonzero(self.columns == name)
            if self.categories[own[0]]:
                found = Labels.of(values).select(self.categories[own]).codes[:, None] == np.arange(len(own))
            else:
                found = as_floats(values)[:, None]
            X[:, own] = np.nan_to_num((found - self.means[own]) / self.deviations[own], posinf=0, neginf=0)
        return X

    def require_values(self, adata: AnnData) -> None:
        """Of new cells: a measurement that some have, all must have."""
        for name in self.columns[self.categories == ""]:
            if (is_known := np.isfinite(as_floats(column(adata, name, "use_rep")))).any():
                _require_all(name, is_known)


def _categories(values: pd.Series) -> Array:
    names = Labels.sorted_of(values).names
    if len(names) > MAX_CATEGORIES:
        raise ValueError(
            f"`use_rep`: {values.name!r} has {len(names):,} categories, and the limit is {MAX_CATEGORIES}. If they are "
            "numbers stored as text, convert them with `pd.to_numeric`."
        )
    return names


def _require_all(name: str, is_known: Array) -> None:
    if not is_known.all():
        raise ValueError(
            f"`use_rep`: {np.sum(~is_known):,} of the {len(is_known):,} early cells have no value in {name!r}. Fill "
            "them in, or leave those cells out."
        )
