"""What the user said about the tables, and the rows that are read from one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .._adapter.columns import Labels
from .cell_names import parts_of


@dataclass(frozen=True)
class Request:
    names: pd.Index  # of adata's cells
    samples: Labels | None  # of those cells
    sample_column: str | None  # where one table holds all samples
    cell_column: str | None
    clone_column: str | Sequence[str] | None
    count_column: str | None
    split: str | None
    chain: str | None

    # The table of every sample needs these, and they take a pass over all cells.
    @cached_property
    def distinct_names(self) -> pd.Index:
        return self.names if self.names.is_unique else self.names.unique()

    @cached_property
    def name_parts(self) -> set[str]:
        return parts_of(self.names)

    @cached_property
    def is_numbered(self) -> bool:
        return all(map(str.isdigit, self.names))


@dataclass(frozen=True)
class Calls:
    """Columns of equal length, with any number of rows for a cell."""

    cells: pd.Series
    barcodes: list[pd.Series]
    counts: pd.Series | None = None
    samples: pd.Series | None = None
    rows_may_count: bool = False  # The table has no numbers that could be counts.
    listed_cells: bool = False  # `split` has served for the cells, and so not for the barcodes.
    chains: pd.Series | None = None  # where the barcodes are receptor sequences

    @classmethod
    def joined(cls, by_sample: dict[str, "Calls"]) -> "Calls":
        parts = list(by_sample.values())
        sizes = [len(part.cells) for part in parts]
        samples = pd.Series(list(by_sample), dtype="category").repeat(sizes)
        columns = zip(*(part.barcodes for part in parts), strict=True)
        barcodes = [_stacked([_without_decimal(values) for values in column]) for column in columns]
        counts = [part.counts for part in parts if part.counts is not None]
        chains = [part.chains for part in parts if part.chains is not None]
        cells = _stacked([part.cells for part in parts])
        return cls(
            cells,
            barcodes,
            _stacked(counts) if len(counts) == len(parts) else None,
            samples,
            all(part.rows_may_count for part in parts),
            any(part.listed_cells for part in parts),
            _stacked(chains) if len(chains) == len(parts) else None,
        )


def _stacked(columns: list[pd.Series]) -> pd.Series:
    return pd.concat([values.astype(object) for values in columns], ignore_index=True).rename(columns[0].name)


def _without_decimal(values: pd.Series) -> pd.Series:
    """pandas saves the clone 7 as "7.0" in just those samples that have a cell without a clone."""
    labels = Labels.of(values)
    names = [name.removesuffix(".0") if name.removesuffix(".0").isdigit() else name for name in labels.names]
    return pd.Series([*names, None], dtype=object, name=values.name).iloc[labels.codes]
