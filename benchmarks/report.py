"""Put measured tables into the manual, between `<!-- name -->` and `<!-- end -->`."""

import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).resolve().parents[1] / "docs"


def interval(score: float, low: float, high: float) -> str:
    return f"{score:.2f} ({low:.2f} to {high:.2f})".replace("-0.00", "0.00").replace("-", "−")


def publish(page: str, name: str, table: pd.DataFrame) -> None:
    rows = [[table.index.name or "", *table.columns], ["---"] * (1 + table.shape[1]), *table.fillna("").itertuples()]
    text = "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
    print(f"\n{name}\n{text}", flush=True)
    path, pattern = DOCS / page, re.compile(f"<!-- {name} -->.*?<!-- end -->", re.DOTALL)
    page_text, found = pattern.subn(lambda _: f"<!-- {name} -->\n\n{text}\n\n<!-- end -->", path.read_text("utf-8"))
    if not found:
        raise ValueError(f"{path} has no place for the table {name!r}")
    path.write_text(page_text, "utf-8")
