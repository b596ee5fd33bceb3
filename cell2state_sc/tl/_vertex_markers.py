from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.columns import listed
from .._adapter.expression import COUNTS, SCALED, Expression, scale_of
from .._checks import check_choice, check_range
from .._core.assess import differential
from .._core.assess.samples import CellPools, by_subject, for_ranking, pools, units
from .._core.compute.arrays import Array, indicator
from .._core.infer.multiple import adjusted_by_side
from .._docs import shared_docs
from .._store import format
from .._store.stored import Stored
from .._store.write import Update, save
from ._shared import replicates

MIN_UNITS = 2


@shared_docs
def vertex_markers(
    adata: AnnData,
    *,
    method: Literal["deseq2", "wilcoxon"] | None = None,
    layer: str | None = None,
    min_pct: float = 0.25,
    min_logfc: float = 0.25,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that mark each vertex, against all other labelled source cells.

    Clones are the independent units. A clone counts only in the group that has most of its cells, and a cell
    without a barcode is a unit of its own. Replicates are compared within themselves.

    With ``subject_key``, the subjects are the units: each patient's cells in the vertex are compared with its other
    cells, and a founder counts in the group that has most of its cells. Cells without a subject are left out.

    Vertices are found from expression, so these p-values rank genes. They do not prove a link to fate.

    Parameters
    ----------
    adata
        Cells with a fit that has vertices.
    method
        ``"deseq2"`` runs PyDESeq2 on pseudobulks, each clone in one of them. ``"wilcoxon"`` is a rank-sum test
        over clone means. By default DESeq2 or, with a warning, Wilcoxon where there are no integer counts.
    layer
        The counts. By default ``layers["counts"]``, else ``X``. ``raw`` is used if ``X`` is scaled or empty, and for
        DESeq2 if only ``raw`` holds counts.
    min_pct
        A gene must be expressed in this share of a vertex's cells, or of the rest if it is lower in the vertex.
    min_logfc
        And must differ by this log2 fold change. Genes that fail a filter get an adjusted p-value of 1.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. This field is written:

    ``uns["cell2state_markers"]``
        As from ``sc.tl.rank_genes_groups``, with ``pts``, for the genes that pass ``min_pct`` anywhere.
        Read it with :func:`~cell2state_sc.get.markers`, or pass ``key="cell2state_markers"`` to scanpy.

    Examples
    --------
    >>> c2s.tl.vertex_markers(adata)
    >>> top = sc.get.rank_genes_groups_df(adata, "V1", key="cell2state_markers").iloc[0]
    >>> bool(top["pvals_adj"] < 0.001 and top["logfoldchanges"] > 0)
    True

    :func:`~cell2state_sc.pl.markers` draws the fold changes. For scanpy's ``values_to_plot``, which wants a value for
    every gene and group, keep the tested ones:

    >>> tested = adata.uns["cell2state_markers"]["pts"]
    >>> part = adata[adata.obs["cell2state_vertex"].isin(tested.columns), tested.index].copy()
    >>> axes = sc.pl.rank_genes_groups_dotplot(
    ...     part, key="cell2state_markers", values_to_plot="logfoldchanges", n_genes=3, dendrogram=False, show=False
    ... )
    """
    check_choice("method", method, ("deseq2", "wilcoxon", None))
    check_range("min_pct", min_pct, 0, 1)
    check_range("min_logfc", min_logfc, 0, np.inf)
    fit = Stored(adata, key)
    fit.require_vertices()
    layer = "counts" if layer is None and "counts" in adata.layers else layer
    wants_counts = layer is None and method != "wilcoxon"
    expression = Expression.counts(adata) if wants_counts else Expression.unscaled(adata, layer)
    expression.require_unique_genes()
    chosen = _choose_method(method, expression)

    vertices = fit.vertices()
    rows = np.flatnonzero(vertices.codes >= 0)
    group, names = vertices.codes[rows], np.array(fit.vertex_names)
    if len(np.unique(group)) < 2:
        raise ValueError("The source cells that are left do not span two groups. Call this before subsetting.")
    independent = _units(fit, rows, group)
    samples = pools(independent) if chosen == "deseq2" else for_ranking(independent)
    sums, expressing = _read(expression, rows, group, len(names) + 1, samples, linear=chosen == "wilcoxon")

    sizes = np.bincount(group, minlength=len(expressing))[:, None]
    pts, pts_rest = expressing / sizes.clip(1), (expressing.sum(0) - expressing) / (len(rows) - sizes).clip(1)
    n_units = np.bincount(independent.group, minlength=len(expressing))
    tested = np.flatnonzero((np.minimum(n_units, n_units.sum() - n_units) >= MIN_UNITS)[:-1])
    genes = np.flatnonzero((np.maximum(pts, pts_rest)[tested] >= min_pct).any(0) & expressing.any(0))
    if len(tested) and not len(genes):
        raise ValueError(f"No gene is expressed in {min_pct:.0%} of a vertex's cells. Lower `min_pct`.")
    _log.info(f"markers by {chosen} from the {expression.scale} in {expression.name}: {len(genes):,} genes")
    if chosen == "deseq2":
        counts = sums[:, genes]
        found = {i: differential.deseq2(counts, samples, int(i)) for i in _log.progress(tested, len(tested), "DESeq2")}
        results = {i: result for i, result in found.items() if result is not None}
    else:
        means = sp.csc_array(sums[:, genes] / samples.sizes()[:, None])
        results = dict(zip(tested, differential.wilcoxon(means, samples, tested), strict=True))
    if not results:
        raise ValueError("No vertex has enough clones to test. Try fewer vertices, or method='wilcoxon'.")
    if len(results) < len(names):
        _log.info(f"    left out {listed(np.delete(names, list(results)))}: too few clones to test")

    symbols = expression.genes[genes].to_numpy(object)
    tables = {
        str(names[i]): _ranked(symbols, result, pts[i, genes], pts_rest[i, genes], min_pct, min_logfc)
        for i, result in results.items()
    }
    params = {
        "method": chosen,
        "groupby": fit.keys("vertex"),
        "reference": "rest",
        "use_raw": expression.name == "adata.raw.X",
        "layer": expression.layer,
        "corr_method": "benjamini-hochberg",
        "units": "cells" if not fit.has_clones else "subjects" if fit.futures.units.by_subject else "clones",
        "min_pct": min_pct,
        "min_logfc": min_logfc,
    }
    update = Update(uns={fit.keys("markers"): format.write_markers(tables, params), fit.keys("pathways"): None})
    return save(adata, key, fit.record, update, copy=copy)


def _choose_method(method: str | None, expression: Expression) -> str:
    if expression.is_scaled or (method == "deseq2" and expression.scale != COUNTS):
        raise ValueError(
            f"{expression.name} holds {SCALED if expression.is_scaled else expression.scale}, not integer counts. "
            "Pass the `layer` with the raw counts, or use method='wilcoxon' on unscaled expression."
        )
    if method is None and expression.scale != COUNTS:
        _log.info(f"{expression.name} holds {expression.scale} and no counts, so markers come from method='wilcoxon'")
    return method or ("deseq2" if expression.scale == COUNTS else "wilcoxon")


def _units(fit: Stored, rows: Array, group: Array) -> CellPools:
    """Numbered along the embedding, so that the order of the cells does not matter."""
    clone, replicate = np.full(len(rows), -1), np.zeros(len(rows), int)
    if fit.has_clones:
        clone, replicate = fit.clones.codes[rows], fit.clones.strata[rows] + 1
    order = np.argsort(fit.embedding[rows, 0], kind="stable")
    found = units(group[order], clone[order], replicate[order])
    if fit.has_clones and (subjects := fit.clones.subjects) is not None:
        subject = subjects.codes[rows]
        n_subjects = len(np.unique(subject[subject >= 0]))
        _log.info(f"markers from {len(found.group):,} clones and unbarcoded cells{replicates.of_subjects(n_subjects)}")
        if fit.futures.units.by_subject:
            found = by_subject(found, group[order], subject[order], replicate[order])
        else:
            _log.warn("There are too few subjects to count, so the markers count clones and hold for these alone.")
    return replace(found, of_cell=found.of_cell[np.argsort(order)])


def _read(
    expression: Expression, rows: Array, group: Array, n_groups: int, samples: CellPools, *, linear: bool
) -> tuple[sp.csr_array, Array]:
    """In one pass: each sample's summed expression, and the cells of each group that express each gene."""
    n_genes, scale = len(expression.genes), expression.scale
    sums, expressing = sp.csr_array((len(samples.group), n_genes)), np.zeros((n_groups, n_genes))
    for part, block in expression.chunks(rows):
        if scale == COUNTS and scale_of(block.data) != COUNTS:
            raise ValueError(
                f"{expression.name} holds integer counts for some cells only. Pass the `layer` with raw counts."
            )
        seen = sp.csr_array(((block.data > 0).astype("f4"), block.indices, block.indptr), block.shape)
        expressing += (indicator(group[part], n_groups, np.ones(block.shape[0], "f4")).tocsr() @ seen).toarray()
        sample = samples.of_cell[part]
        block, sample = block[sample >= 0], sample[sample >= 0]
        weights = 1e4 / block.sum(1).clip(1) if linear and scale == COUNTS else np.ones(len(sample))
        sums += indicator(sample, sums.shape[0], weights).tocsr() @ expression.linear(block)
    return sums, expressing


def _ranked(genes: Array, result: Array, pts: Array, pts_rest: Array, min_pct: float, min_logfc: float) -> pd.DataFrame:
    """One vertex's table: first the genes that are higher and pass the filters, each part by score.

    The ranks of a few subjects give many genes one score, so the fold change breaks ties.
    """
    scores, logfc, pvalues = result
    passes = (np.where(logfc > 0, pts, pts_rest) >= min_pct) & (np.abs(logfc) >= min_logfc) & (logfc * scores > 0)
    order = np.lexsort((-logfc, -scores, ~(passes & (logfc > 0))))
    columns = {
        "names": pd.Series(genes, dtype=object),
        "scores": scores.astype("f4"),
        "logfoldchanges": logfc.astype("f4"),
        "pvals": pvalues,
        "pvals_adj": np.where(passes, adjusted_by_side(pvalues, logfc > 0), 1),
        "pct_nz_group": pts,
        "pct_nz_reference": pts_rest,
    }
    return pd.DataFrame(columns).iloc[order]
