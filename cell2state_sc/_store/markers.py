"""Vertex markers in the layout of `sc.tl.rank_genes_groups`, and as one table."""

from typing import Any

import numpy as np
import pandas as pd

from .keys import storable

RANKED = ("names", "scores", "logfoldchanges", "pvals", "pvals_adj")
SHARES = {"pct_nz_group": "pts", "pct_nz_reference": "pts_rest"}
# scanpy's tables of shares have a column for each group, which cannot be saved if a name holds a slash. They then
# stand under this key, with numbered columns.
NUMBERED = "numbered"


def _shares(entry: dict[str, Any]) -> dict[str, pd.DataFrame]:
    vertices = list(entry["names"].dtype.names)
    return {field: entry.get(NUMBERED, entry)[field].set_axis(vertices, axis=1) for field in SHARES.values()}


def _entry(ranked: dict[str, pd.DataFrame], shares: dict[str, pd.DataFrame], params: dict[str, Any]) -> dict[str, Any]:
    """All tables are genes x vertices."""
    entry = {"params": params} | {field: table.to_records(index=False) for field, table in ranked.items()}
    vertices = ranked["names"].columns
    if all(storable(name) == name != "_index" for name in vertices):
        return entry | shares
    numbers = np.arange(len(vertices)).astype(str)
    return entry | {NUMBERED: {field: table.set_axis(numbers, axis=1) for field, table in shares.items()}}


def write(tables: dict[str, pd.DataFrame], params: dict[str, Any]) -> dict[str, Any]:
    """From each vertex's table, which is in the order of rank and indexed by the gene's position."""
    ranked = {
        field: pd.DataFrame({vertex: table[field].to_numpy() for vertex, table in tables.items()}) for field in RANKED
    }
    genes = pd.Index(next(iter(tables.values()))["names"].sort_index().to_numpy(), dtype=object)
    shares = {
        field: pd.DataFrame({vertex: table[column].sort_index().to_numpy() for vertex, table in tables.items()}, genes)
        for column, field in SHARES.items()
    }
    return _entry(ranked, shares, params)


def renamed(entry: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    ranked = {field: pd.DataFrame(entry[field]).rename(columns=names) for field in RANKED}
    shares = {field: table.rename(columns=names) for field, table in _shares(entry).items()}
    return _entry(ranked, shares, entry["params"])


def read(entry: dict[str, Any]) -> pd.DataFrame:
    vertices, shares = entry["names"].dtype.names, _shares(entry)
    tables = []
    for vertex in vertices:
        table = pd.DataFrame({"group": vertex, "names": entry["names"][vertex].astype(str)})
        for field in RANKED[1:]:
            table[field] = entry[field][vertex]
        for column, field in SHARES.items():
            table[column] = shares[field].loc[table["names"], vertex].to_numpy()
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    table["group"] = pd.Categorical(table["group"], vertices)
    return table


def significant(table: pd.DataFrame, pval_cutoff: float) -> pd.DataFrame:
    """A marker is higher in its vertex, with an adjusted p-value below the cutoff."""
    return table[(table["pvals_adj"] < pval_cutoff) & (table["logfoldchanges"] > 0)]
