"""A table of bulk counts as `pp.add_bulk` leaves it in `obsm` and `uns`. docs/data.md describes the layout."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from .._core.design.reads import BulkCounts
from .._core.design.units import Units
from .arms import MAX_ARMS, Arms
from .columns import in_memory, listed, loaded

TABLE_VERSION = 3


@dataclass(frozen=True)
class Sheet:
    """What is known of the samples. Its fields' names are those in users' files, and never change."""

    columns: Array  # of the table in `obsm`, one for each sample
    arms: Array  # of each sample, as text
    average: Array  # each sample's reads of the average clone; without normalising, one unit for all
    cut_at: Array  # of each sample, the least count that a filter has left, or 0
    normalize: bool
    is_counted: bool  # The table held whole numbers, and not shares or counts per million.
    unit: str  # "reads", "molecules" or "cells"
    clone_key: str
    replicate_key: str  # empty if there is none

    def entry(self) -> dict[str, Any]:
        return {"bulk_version": TABLE_VERSION, **vars(self)}

    @staticmethod
    def is_entry(entry: Any) -> bool:
        return isinstance(entry, Mapping) and "bulk_version" in entry

    @property
    def arm_names(self) -> list[str]:
        return [str(name) for name in dict.fromkeys(self.arms)]


@dataclass(frozen=True)
class Bulk:
    key: str
    sheet: Sheet
    counts: pd.DataFrame  # cells x samples

    @classmethod
    def read(cls, adata: AnnData, key: Any) -> "Bulk":
        entry: Any = loaded(adata.uns.get(key)) if isinstance(key, str) else None
        if Sheet.is_entry(entry):  # Version 1 kept nothing of a filter, and before version 3 all counts were reads.
            entry = {"cut_at": np.zeros(len(entry.get("columns", ()))), "unit": "reads"} | entry
        if not Sheet.is_entry(entry) or key not in adata.obsm or not {f.name for f in fields(Sheet)} <= set(entry):
            raise KeyError(
                f"`bulk_key`: adata has no bulk counts under {key!r} in both obsm and uns. Run `c2s.pp.add_bulk` "
                "first, and again after joining objects."
            )
        if entry["bulk_version"] > TABLE_VERSION:
            raise ValueError(f"The counts {key!r} were stored by a newer cell2state_sc. Upgrade the package.")
        sheet = Sheet(**{field.name: entry[field.name] for field in fields(Sheet)})
        table = in_memory(adata.obsm[key]) if hasattr(adata.obsm[key], "columns") else pd.DataFrame()
        if absent := [name for name in sheet.columns if name not in table.columns]:
            raise KeyError(f"adata.obsm[{key!r}] has lost the samples {listed(absent)}. Run `c2s.pp.add_bulk` again.")
        return cls(key, sheet, table[list(sheet.columns)])

    def arms(self, is_source: Array, replicate_key: str | None) -> Arms:
        """They are paired unless each clone was counted in one of them alone."""
        names, sheet = self.sheet.arm_names, self.sheet
        if len(names) > MAX_ARMS:
            raise ValueError(
                f"The counts {self.key!r} have {len(names):,} arms, and the limit is {MAX_ARMS}. Name the repeats of "
                "each arm with `samples` in `c2s.pp.add_bulk`, or add fewer samples."
            )
        if sheet.replicate_key and sheet.replicate_key != replicate_key:
            raise ValueError(
                f"The counts {self.key!r} were added for the replicates in {sheet.replicate_key!r}. Pass "
                f"`replicate_key={sheet.replicate_key!r}` here too."
            )
        is_known = self.counts.notna().to_numpy()[is_source]  # cells x samples
        in_arms = np.column_stack([is_known[:, sheet.arms == arm].any(1) for arm in names])
        return Arms(names, paired=len(names) == 1 or bool((in_arms.sum(1) > 1).any()), bulk_key=self.key)

    def _of_clones(self, units: Units) -> Array:
        """Clones x samples."""
        one_cell = units.of_clones(units.rows)
        counts = np.empty((units.n_clones, self.counts.shape[1]))
        for i, (_, values) in enumerate(self.counts.items()):
            of_cells = values.to_numpy("f8", na_value=np.nan)
            counts[:, i] = of_cells[one_cell]
            if not np.array_equal(counts[units.clone, i], of_cells[units.rows], equal_nan=True):
                raise ValueError(
                    f"Cells of one clone have different counts in adata.obsm[{self.key!r}], which was made for the "
                    f"clones in {self.sheet.clone_key!r}. Run `c2s.pp.add_bulk` again with the clones of the fit."
                )
        return counts

    def unfiltered(self, futures: Futures, arms: list[int]) -> Futures | None:
        """With the most that a filter could have taken from these arms. None if that is nothing."""
        hidden = self.sheet.cut_at * np.isin(self.sheet.arms, np.array(self.sheet.arm_names)[arms])
        if not hidden.any():
            return None
        filled = self.futures(futures.units, hidden).bulk
        assert filled is not None and futures.bulk is not None
        filled = replace(filled, precision=futures.bulk.precision)
        return replace(futures, amounts=filled.amounts, bulk=filled)

    def futures(self, units: Units, least: Array | float = 0) -> Futures:
        counts, sheet = np.maximum(self._of_clones(units), least), self.sheet
        arm = pd.factorize(sheet.arms)[0]
        kind = {"normalize": sheet.normalize, "is_whole": sheet.is_counted}
        return Futures.in_bulk(units, BulkCounts.of(counts, sheet.average, arm, **kind, unit=sheet.unit))
