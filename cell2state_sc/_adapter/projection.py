"""From new cells' expression to the representation that a reference was fitted on."""

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._core.arrays import Array
from .columns import listed
from .expression import COUNTS, LOGGED, SCALED, Expression
from .stored import Stored, loaded

MIN_OVERLAP = 0.5  # of the genes, and of their weight in the loadings
MAX_DEPTH_RATIO = 3
N_CELLS = 2000
_WAY_OUT = "Put the new cells into that space yourself, and pass its obsm key as `use_rep`."


def _loadings(fit: Stored) -> tuple[Expression, Array]:
    """The reference's expression, and genes x dimensions."""
    reference, use_rep, width = fit.adata, fit.params["use_rep"], len(fit.model.map.center)
    if use_rep == "X":
        return Expression.of(reference), np.eye(reference.n_vars, width)
    if use_rep != "X_pca" or "PCs" not in reference.varm:
        raise ValueError(f"The reference was fitted on {use_rep!r}, for which it holds no PCA loadings. {_WAY_OUT}")
    layer = loaded(reference.uns.get("pca", {})).get("params", {}).get("layer")
    return Expression.of(reference, layer), np.asarray(reference.varm["PCs"], "f8")[:, :width]


def _offset(fit: Stored, rows: Array, cells: sp.csr_array, loadings: Array) -> Array:
    """The reference's mean times its loadings. scanpy does not keep that mean, but any cell gives it away."""
    expected = fit.blocks.take(rows)
    offsets = cells @ loadings - expected
    if np.abs(offsets - offsets.mean(0)).max() > 0.01 * np.abs(expected).max():
        raise ValueError(
            "The reference's expression and loadings do not give its X_pca: the expression, the genes or X_pca changed "
            f"after `sc.pp.pca`. Use a reference as it was then. Or: {_WAY_OUT}"
        )
    return offsets.mean(0)


def _match(genes: Expression, new: Expression, loadings: Array) -> tuple[Array, Array]:
    """Positions of the shared genes in the reference and in the new cells."""
    for expression in (genes, new):
        expression.require_unique_genes()
    weight, found = np.square(loadings).sum(1), new.genes.get_indexer(genes.genes)
    shared, missing = (weight > 0) & (found >= 0), (weight > 0) & (found < 0)
    lost = weight[missing].sum() / weight.sum()
    report = (
        f"{missing.sum():,} of the reference's {np.sum(weight > 0):,} genes are missing from the new cells "
        f"({listed(genes.genes[missing], 5)}), with {lost:.0%} of the weight in its loadings."
    )
    if min(1 - lost, shared.sum() / np.sum(weight > 0)) < MIN_OVERLAP:
        raise ValueError(
            f"The overlap is too poor: {report} The new cells have {listed(new.genes, 5)}. Give both the same kind "
            "of gene names, in the same case, and do not subset the new cells to their own variable genes."
        )
    if missing.any():
        _log.warn(f"{report} They are set to the reference's mean, which pulls cells toward the center.")
    return np.flatnonzero(shared), found[shared]


def _check_alike(genes: Expression, new: Expression, ours: sp.csr_array, theirs: sp.csr_array) -> None:
    """`ours` and `theirs` are some cells of the reference and of the new cells, over the shared genes."""
    advice = "Preprocess the new cells as you did the reference."
    if new.scale != genes.scale:
        raise ValueError(f"The reference holds {genes.scale}, but the new cells hold {new.scale}. {advice}")
    if new.scale in (COUNTS, SCALED):
        return
    depth, other = (np.median((X.expm1() if new.scale == LOGGED else X).sum(1)) for X in (ours, theirs))
    if not depth / MAX_DEPTH_RATIO <= other <= depth * MAX_DEPTH_RATIO:
        raise ValueError(
            f"Over the shared genes, a cell of the reference is normalised to about {depth:,.0f} counts, and a new "
            f"cell to {other:,.0f}. {advice} Pass `sc.pp.normalize_total` the same `target_sum` for both."
        )


def from_expression(adata: AnnData, fit: Stored) -> Array:
    genes, loadings = _loadings(fit)
    new = Expression.of(adata, genes.layer if genes.layer in adata.layers else None)
    rows = np.arange(0, fit.adata.n_obs, 1 + fit.adata.n_obs // N_CELLS)
    cells = genes.take(rows)
    offset = _offset(fit, rows, cells, loadings)
    shared, position = _match(genes, new, loadings)

    missing = np.setdiff1d(np.arange(len(loadings)), shared)
    offset -= cells[:, missing].mean(0) @ loadings[missing]
    var = fit.adata.var
    rescale = genes.scale == SCALED and new.scale == LOGGED and {"mean", "std"} <= set(var.columns)
    if rescale:  # `sc.pp.scale` left its mean and deviation in var. Its clipping shows in the values.
        _log.info("    scaling the new cells with the reference's var['mean'] and var['std']")
        mean, std = (np.asarray(var[name])[shared] for name in ("mean", "std"))
        low, high = cells.min(), cells.max()
        limits = (-high if low == -high else -np.inf, high) if np.sum(cells.data == high) > 1 else (-np.inf, np.inf)
    else:
        _check_alike(genes, new, cells[:, shared], new.head[:, position])

    X = np.empty((adata.n_obs, loadings.shape[1]), "f4")
    for part, block in new.chunks(np.arange(adata.n_obs), dense=rescale):
        values = block[:, position]
        values = ((values.toarray() - mean) / np.where(std > 0, std, 1)).clip(*limits) if rescale else values
        X[part] = values @ loadings[shared] - offset
    return X
