"""What a spreadsheet adds to a table of counts: rows and columns of totals, and row numbers."""

import re

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import listed
from .._core.compute.arrays import Array
from .headers import SUMMARIES, bare

FEWEST_SUMMED = 3  # rows. Among fewer, one is the sum of the others by chance.
NEAR = 3  # rows. Means and footnotes stand so near to the total, or to an end of the table.
ROUNDED = 1e-4  # Shares are saved with few digits.
MIN_TOTAL_COUNTS = 1000  # counts. A clone with fewer can hold exactly half of a single sample.
USUAL = 0.7  # of the names. If so many are of one kind, a name of another kind stands out.
_TOTAL = re.compile(r"(?i)(?<![a-z])(tota[a-z]+|sum|summe|somme|suma|gesamt)(?![a-z])")
_SEQUENCE = re.compile(r"[ACGTNacgtn+;_-]{4,}|C[A-Z*_~?]{5,}")


def _kind(name: str) -> str:
    if _SEQUENCE.fullmatch(name):
        return "sequence"
    return "numbered" if re.search(r"\d", name) else "word" if name else "blank"


def _names(barcodes: pd.Series, rows: Array) -> list[str]:
    return ["" if pd.isna(name) else str(name).strip() for name in barcodes.iloc[rows]]


def _numbers(values: pd.Series) -> Array:
    if values.dtype.kind not in "iuf":
        values = pd.to_numeric(values.astype(str).str.replace(",", "."), errors="coerce")
    return values.to_numpy("f8", na_value=np.nan)


def rows(barcodes: pd.Series, columns: list[pd.Series]) -> Array:
    """The positions of a row of totals, and of the means and notes beside it. `columns` may hold counts."""
    numbers = (each for each in map(_numbers, columns) if np.any(each > 0))
    if len(barcodes) <= FEWEST_SUMMED or (first := next(numbers, None)) is None:
        return np.zeros(0, int)
    largest, last = int(np.nanargmax(first)), len(barcodes) - 1
    near = np.unique((np.array([[0], [largest], [last]]) + np.arange(-NEAR, NEAR + 1)).clip(0, last))
    names = pd.Series(_names(barcodes, near), near)
    kinds = pd.Series(map(_kind, _names(barcodes, np.arange(0, last, 1 + last // 200)))).value_counts(normalize=True)
    is_odd = ~names.map(_kind).isin([kinds.index[0], "sequence"]) & (kinds.iloc[0] >= USUAL)
    odd = near[is_odd & (names != "")]
    found = near[names.map(bare).isin(SUMMARIES) | (is_odd & np.isnan(first[near]))]
    if _kind(names[largest]) == "sequence":
        return found

    block = np.array([[*values[near], np.nansum(values)] for values in (first, *numbers)])  # columns x (near, all)
    own, is_whole = block[:, near.searchsorted(largest)], not np.any(first % 1 > 0)
    for beside in (found, np.union1d(found, odd)):  # The odd rows are clones, or else notes and means.
        left_out = np.union1d(beside, [largest])
        rest = block[:, -1] - np.nansum(block[:, near.searchsorted(left_out)], axis=1)
        is_evident = is_odd[largest] or (largest in (0, last) and (len(own) > 1 or own[0] >= MIN_TOTAL_COUNTS))
        if is_evident and np.allclose(own, rest, rtol=0 if is_whole else ROUNDED):
            _log.info(f"left out the rows {listed(names[left_out])}, which hold totals")
            return left_out
    if is_odd[largest] and (own >= rest).all() and names[largest]:
        if _TOTAL.search(names[largest]):  # as from before a filter
            return left_out
        _log.warn(f"{names[largest]!r} holds more than all other clones. If it is a total, remove that row.")
    return found


def columns(samples: list[pd.Series]) -> list[pd.Series]:
    """Those that are the sum of all other samples, in every row."""
    numeric = [values for values in samples if values.dtype.kind in "iuf"]
    sums = [values.sum() for values in numeric]
    if len(numeric) < 3 or len(numeric[0]) <= FEWEST_SUMMED or not np.isclose(2 * max(sums), sum(sums), rtol=ROUNDED):
        return []
    largest = numeric[int(np.argmax(sums))]
    is_sum = np.allclose(2 * largest.fillna(0), sum(values.fillna(0) for values in numeric), rtol=ROUNDED)
    return [largest] if is_sum and np.count_nonzero(sums) > 2 else []


def is_row_numbers(values: pd.Series) -> bool:
    numbers = pd.to_numeric(values.head(100), errors="coerce").to_numpy("f8", na_value=np.nan)
    return len(numbers) > FEWEST_SUMMED and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
