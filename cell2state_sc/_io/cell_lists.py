"""Tables with a row for each clone, which lists its cells in one field."""

import pandas as pd

from .calls import Request
from .cell_names import parts_of
from .fields import LIST_MARKS
from .headers import columns_of

N_PROBED = 1000  # rows


def _lists_cells(fields: list[str], mark: str, request: Request) -> bool:
    """Whether several pieces of a field are cells. With samples, their names may have a prefix or suffix more."""

    def is_cell(piece: str) -> bool:
        if piece in request.distinct_names:
            return True
        longest = max(parts_of([piece]), key=len, default="")
        return request.samples is not None and not longest.isdigit() and longest in request.name_parts

    joined = [field for field in fields if mark in field and field not in request.distinct_names]
    return 2 * sum(sum(is_cell(piece.strip()) for piece in field.split(mark)) > 1 for field in joined) > len(joined)


def exploded(table: pd.DataFrame, request: Request) -> pd.DataFrame | None:
    """With a row for each cell. None if no column lists cells."""
    if request.is_numbered and request.cell_column is None:  # Lists of counts would pass for cells.
        return None
    for i, values in enumerate(columns_of(table.iloc[:: 1 + len(table) // N_PROBED])):
        fields = [field for field in values if isinstance(field, str)]
        if request.is_numbered and values.name != request.cell_column:
            continue
        for mark in request.split or "", *LIST_MARKS:
            if not mark or not _lists_cells(fields, mark, request):
                continue
            if mark != request.split:
                raise ValueError(f"The table's {values.name!r} lists several cells in a row. Pass split={mark!r}.")
            flat = pd.concat([column.reset_index(drop=True) for column in columns_of(table)], axis=1)
            name = flat.columns[i]
            return flat.assign(**{name: flat[name].str.split(mark, regex=False)}).explode(name, ignore_index=True)
    return None
