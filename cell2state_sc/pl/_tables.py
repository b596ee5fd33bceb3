"""The tools' tables, as the plots take them."""

import pandas as pd

from .._core.infer.estimate import SIGNIFICANT

SOLID = f"adjusted p < {SIGNIFICANT:g}"


def check_table(table: object, columns: set[str], call: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(table.columns) >= columns:
        raise TypeError(f"Pass the table that `c2s.tl.{call}` returns.")
    if table.empty:
        raise ValueError("The table has no rows to draw.")
