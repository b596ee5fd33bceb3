"""Tables with a row for each clone, which lists its cells in one field."""

import re

import pandas as pd

from .calls import Request
from .cell_names import BASES
from .fields import LIST_MARKS
from .headers import bare, columns_of

N_PROBED = 1000  # rows


def _is_cell(name: str, request: Request) -> bool:
    """By its name, or by its bases if a prefix or suffix differs."""
    bases = re.search(BASES, name)
    return name in request.distinct_names or (bases is not None and bases[0] in request.name_parts)


def _mark(fields: list[str], request: Request) -> str | None:
    """What stands between several cells, if most fields that have it list them."""
    for mark in filter(None, (request.split, *LIST_MARKS)):
        lists = [field.split(mark) for field in fields if mark in field and field not in request.distinct_names]
        if 2 * sum(sum(_is_cell(name.strip(), request) for name in names) > 1 for names in lists) > len(lists):
            return mark
    return None


def exploded(table: pd.DataFrame, request: Request) -> pd.DataFrame | None:
    """With a row for each cell. None if no column lists cells, or if one holds a single cell in each row."""
    if request.is_numbered and request.cell_column is None:  # Lists of counts would pass for cells.
        return None
    probes = {
        i: [field for field in values if isinstance(field, str)]
        for i, values in enumerate(columns_of(table.iloc[:: 1 + len(table) // N_PROBED]))
        if request.cell_column is None or bare(values.name) == bare(request.cell_column)
    }
    marks = {i: mark for i, fields in probes.items() if (mark := _mark(fields, request))}
    if not marks or any(_is_cell(field, request) for i in probes if i not in marks for field in probes[i]):
        return None
    flat = pd.concat([values.reset_index(drop=True) for values in columns_of(table)], axis=1)
    position, mark = next(iter(marks.items()))
    name = flat.columns[position]
    if mark != request.split:
        raise ValueError(f"The table's {name!r} lists several cells in a row. Pass split={mark!r}.")
    return flat.assign(**{name: flat[name].str.split(mark, regex=False)}).explode(name, ignore_index=True)
