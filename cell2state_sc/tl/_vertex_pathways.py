import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._checks import check_count, check_range
from .._core.assess.differential import significant
from .._core.infer.multiple import adjusted
from .._docs import shared_docs
from .._io import gene_sets as reader
from .._io.gene_sets import GeneSets
from .._store.stored import Stored
from .._store.write import Update, save


@shared_docs
def vertex_pathways(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    pval_cutoff: float = 0.05,
    min_size: int = 3,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Find the gene sets that are over-represented among each vertex's markers.

    The test is hypergeometric, against the genes that :func:`~cell2state_sc.tl.vertex_markers` tested. Symbols match
    whatever their case, so human sets serve for most mouse genes.

    Parameters
    ----------
    adata
        Cells with markers.
    gene_sets
        A dict from names to genes, the path of a GMT file, or a table with the columns ``source`` (the set) and
        ``target`` (the gene), as decoupler uses. Weights are ignored.
    pval_cutoff
        A marker is higher in its vertex, with an adjusted p-value below this.
    min_size
        Leave out sets with fewer tested genes.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. This field is written:

    ``uns["cell2state_pathways"]``
        A DataFrame with a row for each vertex and set, best first: ``group`` (the vertex), ``gene_set``,
        ``n_overlap``, ``n_set``, ``n_markers``, ``fold_enrichment``, ``pvals``, ``pvals_adj`` (Benjamini–Hochberg
        within the vertex) and ``genes`` (the overlap, between commas).

    Examples
    --------
    >>> c2s.tl.vertex_markers(adata, method="wilcoxon")
    >>> sets = {state: list(genes.index) for state, genes in adata.var.groupby("marker_of", observed=True)}
    >>> c2s.tl.vertex_pathways(adata, sets)
    >>> len(adata.uns["cell2state_pathways"].query("pvals_adj < 0.001"))
    4
    """
    from scipy.stats import hypergeom

    check_range("pval_cutoff", pval_cutoff, 0, 1)
    check_count("min_size", min_size, 1)
    fit = Stored(adata, key)
    markers = fit.markers()
    vertices, symbols = markers["group"].cat.categories, markers["names"].unique()
    passed = significant(markers, pval_cutoff)
    tested = {gene.upper() for gene in symbols}
    # Markers are raised genes, so only the targets that a source activates speak for it.
    raising = {name: [gene for gene in own if own[gene] > 0] for name, own in reader.read(gene_sets).items()}
    sets = reader.matched(raising, symbols, min_size)

    tables, sizes = [], np.array([len(genes) for genes in sets.values()])
    for vertex in vertices:
        own = {gene.upper(): gene for gene in passed.loc[passed["group"] == vertex, "names"]}
        overlaps = [[gene for symbol, gene in own.items() if symbol in genes] for genes in sets.values()]
        counts = np.array([len(overlap) for overlap in overlaps])
        pvalues = hypergeom.sf(counts - 1, len(tested), sizes, len(own)).clip(0, 1)
        columns = {
            "group": vertex,
            "gene_set": list(sets),
            "n_overlap": counts,
            "n_set": sizes,
            "n_markers": len(own),
            "fold_enrichment": counts * len(tested) / (sizes * max(len(own), 1)),
            "pvals": pvalues,
            "pvals_adj": adjusted(pvalues),
            "genes": [",".join(overlap) for overlap in overlaps],
        }
        tables.append(pd.DataFrame(columns).sort_values("pvals", kind="stable"))
    table = pd.concat(tables, ignore_index=True).astype(dict.fromkeys(("group", "gene_set", "genes"), object))
    if not table["n_markers"].any():
        _log.warn(f"No vertex has a marker with an adjusted p-value below {pval_cutoff:g}, so no set can be enriched.")
    return save(adata, key, fit.record, Update(uns={fit.keys("pathways"): table}), copy=copy)
