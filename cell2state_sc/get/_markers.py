import pandas as pd
from anndata import AnnData

from .._checks import check_count, check_range
from .._store.stored import Stored


def markers(
    adata: AnnData, *, n_genes: int | None = None, pval_cutoff: float | None = None, key: str = "cell2state"
) -> pd.DataFrame:
    """The result of :func:`~cell2state_sc.tl.vertex_markers` as one table, each vertex's best markers first.

    Parameters
    ----------
    adata
        Cells with markers.
    n_genes
        Keep this many genes for each vertex. By default all that were tested.
    pval_cutoff
        Keep only the genes that are higher in the vertex with an adjusted p-value below this.
    key
        The fit.

    Returns
    -------
    A row for each vertex and gene, with scanpy's columns: ``group`` (the vertex), ``names``, ``scores``,
    ``logfoldchanges``, ``pvals``, ``pvals_adj``, ``pct_nz_group`` and ``pct_nz_reference``.

    Examples
    --------
    >>> c2s.tl.vertex_markers(adata, method="wilcoxon")
    >>> c2s.get.markers(adata, n_genes=3, pval_cutoff=0.05).shape
    (12, 8)
    """
    entry = Stored(adata, key).result("markers", "vertex_markers")
    tables = []
    for vertex in entry["names"].dtype.names:
        genes = entry["names"][vertex].astype(str)
        columns = {field: entry[field][vertex] for field in ("scores", "logfoldchanges", "pvals", "pvals_adj")}
        for name, field in (("pct_nz_group", "pts"), ("pct_nz_reference", "pts_rest")):
            columns[name] = entry[field].loc[genes, vertex].to_numpy()
        tables.append(pd.DataFrame({"group": vertex, "names": genes, **columns}))
    table = pd.concat(tables)
    table["group"] = pd.Categorical(table["group"], entry["names"].dtype.names)
    if pval_cutoff is not None:
        check_range("pval_cutoff", pval_cutoff, 0, 1)
        table = table[(table["pvals_adj"] < pval_cutoff) & (table["logfoldchanges"] > 0)]
    if n_genes is not None:
        check_count("n_genes", n_genes, 1)
        table = table.groupby("group", observed=True).head(n_genes)
    return table.reset_index(drop=True)
