"""A column or a gene by name, and what it is for each clone's descendants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array, group_means
from .._core.design.experiment import MIN_CLONES, Design
from .._core.model.target import Family, Target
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


@dataclass(frozen=True)
class Outcome:
    """For each clone, the mean of a number or the shares of categories among its descendants that have one.

    Survival and growth are values of the clone itself.
    """

    name: str
    columns: list[str]
    family: Family
    means: Array
    counts: Array  # of those descendants; for survival and growth, 1 if the clone could have been sampled
    spread: Array  # their sum of squares around the mean; for survival and growth, their number

    @classmethod
    def of(
        cls,
        adata: AnnData,
        rows: Array,
        clone: Array,
        n_clones: int,
        name: str,
        categories: Sequence[Any] | None = None,
    ) -> "Outcome":
        """Over the descendants in `rows`, whose clones are `clone`."""
        values = values_of(adata, name, "outcome").iloc[rows]
        if is_numeric(values) and categories is None:
            numbers = as_floats(values)
            known, columns = np.isfinite(numbers), [name]
            means = group_means(np.where(known, numbers, 0)[:, None], clone, 1.0 * known, n_clones)
            spread = np.bincount(clone[known], np.square(numbers[known] - means[clone[known], 0]), n_clones)
            family: Family = "mean"
        else:
            labels = _chosen(as_fates(values), name, categories)
            known, columns, family = labels.codes >= 0, list(labels.names), "shares"
            entries = (np.ones(known.sum(), "f4"), (clone[known], labels.codes[known]))
            means = sp.coo_array(entries, shape=(n_clones, len(columns))).toarray()
            totals = means.sum(1)
            means /= totals.clip(1)[:, None]
            spread = totals * (1 - np.square(means).sum(1))
        if not known.any():
            raise ValueError(
                f"No descendant has a value in {name!r}. Pass an `outcome` that is set for the late cells."
            )
        if not known.all():
            _log.info(f"    left out {np.sum(~known):,} of {len(known):,} descendants without such a value in {name!r}")
        return cls(name, columns, family, means, np.bincount(clone[known], minlength=n_clones), spread)

    def select(self, clones: slice) -> "Outcome":
        return replace(self, means=self.means[clones], counts=self.counts[clones], spread=self.spread[clones])

    def among(self, categories: list[str]) -> "Outcome":
        """With exactly these categories, also those that no descendant has. Other descendants are left out."""
        self.require_categories()
        means = pd.DataFrame(self.means, columns=self.columns).reindex(columns=categories, fill_value=0).to_numpy()
        kept = means.sum(1)
        counts = np.round(self.counts * kept).astype(int)
        return replace(self, columns=categories, means=means / kept.clip(1e-30)[:, None], counts=counts)

    def target(self, design: Design) -> Target:
        if self.family in ("survival", "count"):
            return Target.of(design.of_clones(self.means, self.counts > 0), self.family)
        return Target.of(design.of_descendants(self.means, self.counts), self.family)

    def require_categories(self) -> None:
        if self.family != "shares":
            raise ValueError(
                f"{self.name!r} holds numbers, and this takes categories. Bin it with `pd.cut`, or convert it with "
                "`.astype('category')`."
            )

    def require_clones(self, minimum: int = MIN_CLONES) -> None:
        values = self.means[self.counts > 0]
        is_constant = len(values) > 1 and np.ptp(values, axis=0).max() <= 1e-12 * np.abs(values).max()
        if self.family == "shares" and len(self.columns) < 2:
            raise ValueError(
                f"Predicting {self.name!r} takes at least two categories among the descendants, and there is only "
                f"{listed(self.columns)}. Pass another `outcome`, or more `categories`."
            )
        if is_constant:
            raise ValueError(
                f"{self.name!r} is the same for the descendants of all clones. Pass an `outcome` that varies."
            )
        if self.family in ("survival", "count") and (found := np.count_nonzero(values)) < minimum:
            raise ValueError(
                f"Only {found} clones have a descendant in the `condition` or the `control`, and this takes at least "
                f"{minimum}. Call this before subsetting."
            )
        if (found := np.count_nonzero(self.counts)) < minimum:
            raise ValueError(
                f"Only {found} clones have a descendant with such a value in {self.name!r}, and this takes at least "
                f"{minimum}. Label more late cells, or pass more `categories`."
            )


def _chosen(labels: Labels, name: str, categories: Sequence[Any] | None) -> Labels:
    if categories is not None:
        wanted = list(dict.fromkeys(text(category) for category in as_list(categories)))
        if absent := [category for category in wanted if category not in set(labels.names)]:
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
