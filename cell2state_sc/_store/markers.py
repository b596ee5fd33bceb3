"""Vertex markers in the layout of `sc.tl.rank_genes_groups`, and as one table."""

from typing import Any

import pandas as pd

RANKED = ("names", "scores", "logfoldchanges", "pvals", "pvals_adj")
SHARES = {"pct_nz_group": "pts", "pct_nz_reference": "pts_rest"}


def write(tables: dict[str, pd.DataFrame], params: dict[str, Any]) -> dict[str, Any]:
    """From each vertex's table, which is in the order of rank and indexed by the gene's position."""
    entry: dict[str, Any] = {"params": params}
    for field in RANKED:
        columns = {vertex: table[field].to_numpy() for vertex, table in tables.items()}
        entry[field] = pd.DataFrame(columns).to_records(index=False)
    genes = pd.Index(next(iter(tables.values()))["names"].sort_index().to_numpy(), dtype=object)
    for column, field in SHARES.items():
        columns = {vertex: table[column].sort_index().to_numpy() for vertex, table in tables.items()}
        entry[field] = pd.DataFrame(columns, genes)
    return entry


def read(entry: dict[str, Any]) -> pd.DataFrame:
    vertices = entry["names"].dtype.names
    tables = []
    for vertex in vertices:
        table = pd.DataFrame({"group": vertex, "names": entry["names"][vertex].astype(str)})
        for field in RANKED[1:]:
            table[field] = entry[field][vertex]
        for column, field in SHARES.items():
            table[column] = entry[field].loc[table["names"], vertex].to_numpy()
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    table["group"] = pd.Categorical(table["group"], vertices)
    return table


def significant(table: pd.DataFrame, pval_cutoff: float) -> pd.DataFrame:
    """A marker is higher in its vertex, with an adjusted p-value below the cutoff."""
    return table[(table["pvals_adj"] < pval_cutoff) & (table["logfoldchanges"] > 0)]
