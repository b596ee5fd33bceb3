"""Time points: their order, and which are the source and the target."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import _log
from .columns import NO_TIME, Labels, as_list, listed, text

_ONE_NUMBER = re.compile(r"(\D*?)(-?)(\d+(?:\.\d+)?)(\D*)")


def _letters(part: str) -> str:
    """In lower case, and without the plural of "2 weeks"."""
    return re.sub(r"[\W_]|(?<=[a-z]{2})s\b", "", part.lower())


def _parse(labels: list[str]) -> list[tuple[str, float] | None]:
    """The spelling and the number of each label that holds one number."""
    matches = [_ONE_NUMBER.fullmatch(label) for label in labels]
    # In "day-2", "day-10" the hyphen joins; in "d-1", "d3" and in "day -1" it is a sign.
    joins = all(match[2] and match[1][-1:].isalpha() for match in matches if match)
    return [
        (f"{_letters(m[1])}#{_letters(m[4])}", float(m[3] if joins else m[2] + m[3])) if m else None for m in matches
    ]


@dataclass(frozen=True)
class Times:
    labels: Labels  # earliest first, if the order is known
    ordered: bool
    column: str

    @classmethod
    def of(cls, values: pd.Series) -> "Times":
        labels, name = Labels.of(values, NO_TIME), str(values.name)
        parsed = _parse(list(labels.names))
        numbers = [pair[1] for pair in parsed if pair]
        by_number = len(numbers) == len(parsed) and len({pair[0] for pair in parsed if pair}) == 1
        dtype = values.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            if dtype.ordered:
                if by_number and numbers != sorted(numbers):
                    _log.warn(
                        f"The categories of {name!r} are ordered {listed(labels.names)}, against their numbers. That "
                        "order is used. If it is not that of time, reorder them or call `.cat.as_unordered()`."
                    )
                return cls(labels, True, name)
            dtype = dtype.categories.dtype
        if dtype.kind in "iufbmM":
            in_order = np.sort(np.asarray(values.dropna().unique()))
            return cls(labels.select(Labels.of(pd.Series(in_order)).names), True, name)
        if by_number:  # Labels with the same number, such as "Day 2" and "day2", are one time.
            _, one_each, rank = np.unique(numbers, return_index=True, return_inverse=True)
            return cls(Labels(np.r_[rank, -1].astype("i4")[labels.codes], labels.names[one_each]), True, name)
        return cls(labels, False, name)

    def _find(self, value: Any, argument: str) -> int:
        names = list(self.labels.names)
        if text(value) in names:
            return names.index(text(value))
        (wanted,) = _parse([text(value)])
        matches = [
            i
            for i, pair in enumerate(_parse(names))
            if pair and wanted and pair[1] == wanted[1] and (pair[0] == wanted[0] or "#" in (pair[0], wanted[0]))
        ]
        if len(matches) != 1:
            problem = "matches several times" if matches else "is not a time"
            raise ValueError(f"`{argument}`: {value!r} {problem} in {self.column!r}. Choose from {listed(names, 30)}.")
        return matches[0]

    def some(self, source: Any) -> list[str]:
        """The labels of the source where there is no target: by default all."""
        if source is None:
            return list(self.labels.names)
        return list(self.labels.names[sorted({self._find(value, "source") for value in as_list(source)})])

    def choose(self, source: Any, target: Any) -> tuple[list[str], list[str]]:
        """The labels of the source and of the target, with the defaults filled in."""
        names = self.labels.names
        if len(names) < 2:
            raise ValueError(
                f"The column {self.column!r} has {'one time point' if len(names) else 'no time point'} "
                f"({listed(names)}), and a fit needs cells from two. Pass a `time_key` that tells early from late "
                "cells, or add the late barcodes' counts with `c2s.pp.add_bulk` and pass `bulk_key`."
            )
        if not self.ordered and (source is None or target is None):
            raise ValueError(
                f"The labels in {self.column!r} have no evident order: {listed(names, 30)}. "
                "Pass both `source` and `target`, or make the column an ordered categorical."
            )
        late = [len(names) - 1] if target is None else sorted({self._find(v, "target") for v in as_list(target)})
        early = list(range(min(late, default=0)))
        if source is not None:
            early = sorted({self._find(v, "source") for v in as_list(source)})
        if not early or not late or set(early) & set(late) or (self.ordered and max(early) > min(late)):
            raise ValueError(
                f"`source` ({listed(names[early])}) must be one or more times before `target` ({listed(names[late])}). "
                f"The times in {self.column!r} are {listed(names, 30)}."
            )
        return list(names[early]), list(names[late])
