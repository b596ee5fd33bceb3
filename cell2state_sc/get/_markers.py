import pandas as pd
from anndata import AnnData

from .._checks import check_count, check_range
from .._core.assess.differential import significant
from .._docs import shared_docs
from .._store.stored import Stored


@shared_docs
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
    {key}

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
    table = Stored(adata, key).markers()
    if pval_cutoff is not None:
        check_range("pval_cutoff", pval_cutoff, 0, 1)
        table = significant(table, pval_cutoff)
    if n_genes is not None:
        check_count("n_genes", n_genes, 1)
        table = table.groupby("group", observed=True).head(n_genes)
    return table.reset_index(drop=True)
