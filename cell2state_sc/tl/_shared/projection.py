"""From new cells' expression to the representation that a reference was fitted on."""

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from ... import _log
from ..._adapter.columns import in_memory, listed, loaded
from ..._adapter.expression import LOGGED, NORMALISED, SCALED, Expression, scale_of
from ..._adapter.preprocessing import WAY_OUT, Scaling, check_alike, check_depth, with_one_base
from ..._adapter.representation import PCA_KEYS
from ..._core.compute.arrays import Array
from ..._store.stored import Stored

MIN_OVERLAP = 0.5  # of the genes, and of their weight in the loadings
COMPARED_CELLS = 1000


def _pca_keys(adata: AnnData, use_rep: str) -> tuple[str, str]:
    """Where `sc.pp.pca` keeps the loadings (varm) and options (uns) of this obsm key. `key_added` names all three."""
    return ("PCs", "pca") if use_rep in PCA_KEYS and use_rep not in adata.varm else (use_rep, use_rep)


def _loadings(fit: Stored) -> tuple[Expression, Array]:
    """The reference's expression, and genes x dimensions."""
    reference, use_rep, width = fit.adata, fit.params["use_rep"], len(fit.model.map.center)
    if use_rep == "X":
        return Expression.of(reference), np.eye(reference.n_vars, width)
    in_varm, in_uns = _pca_keys(reference, use_rep)
    if in_varm not in reference.varm:
        raise ValueError(
            f"The reference was fitted on {use_rep!r}, for which it holds no PCA loadings. Run `sc.pp.pca` on it and "
            f"fit again. {WAY_OUT}"
        )
    layer = loaded(reference.uns.get(in_uns, {})).get("params", {}).get("layer")
    return Expression.of(reference, layer), np.asarray(reference.varm[in_varm], "f8")[:, :width]


def _offset(fit: Stored, rows: Array, cells: sp.csr_array, loadings: Array) -> Array:
    """The reference's mean times its loadings. scanpy does not keep that mean, but any cell gives it away."""
    expected = fit.blocks.take(rows)
    offsets = cells @ loadings - expected
    if np.abs(offsets - offsets.mean(0)).max() > 0.01 * np.abs(expected).max():
        use_rep = fit.params["use_rep"]
        raise ValueError(
            f"The reference's expression and loadings do not give its {use_rep}: the expression, the genes or "
            f"{use_rep} changed after `sc.pp.pca`. Use a reference as it was then. {WAY_OUT}"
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


def _nearest_depth(totals: Array, early: Array, other: float) -> float:
    """That of all cells or of the early ones. Where only variable genes are kept, their total differs by stage."""
    depths = [float(np.median(part)) for part in (totals, totals[early]) if len(part)]
    return min(depths, key=lambda depth: abs(depth - other))


def from_expression(adata: AnnData, fit: Stored) -> Array:
    genes, loadings = _loadings(fit)
    if fit.representation_changed:
        raise ValueError(f"The reference's {fit.params['use_rep']!r} is no longer what its fit saw. Fit it again.")
    new = Expression.of(adata, genes.layer if genes.layer in adata.layers else None)
    genes, new = with_one_base(genes, new)
    rows = np.arange(0, fit.adata.n_obs, 1 + fit.adata.n_obs // COMPARED_CELLS)
    cells = genes.take(rows)
    offset = _offset(fit, rows, cells, loadings)
    shared, position = _match(genes, new, loadings)
    missing = np.setdiff1d(np.arange(len(loadings)), shared)
    offset -= cells[:, missing].mean(0) @ loadings[missing]

    # Cells scaled on their own have lost how they differ from the reference, so their scaling is undone first.
    ours, theirs = cells[:, shared].toarray(), new.head[:, position].toarray()
    scaling, own = (
        Scaling.find(ours, in_memory(genes.var).iloc[shared], genes.scale),
        Scaling.find(theirs, in_memory(new.var).iloc[position], new.scale),
    )
    if new.scale == SCALED and not (scaling and own):
        scaling = own = None
    ours, theirs = scaling.undo(ours) if scaling else ours, own.undo(theirs) if own else theirs
    our_scale, their_scale = (
        scale_of(values.clip(0)) if undone else side.scale
        for values, undone, side in ((ours, scaling, genes), (theirs, own, new))
    )
    check_alike(our_scale, their_scale)
    if our_scale == LOGGED:
        ours, theirs = np.expm1(ours * genes.log_unit), np.expm1(theirs * new.log_unit)
    if our_scale in (LOGGED, NORMALISED):
        other = float(np.median(theirs.sum(1)))
        depth = _nearest_depth(ours.sum(1), fit.roles.mask("ancestor", "source")[rows], other)
        check_depth(depth, other, genes.target_sum, new.target_sum)

    X = np.empty((adata.n_obs, loadings.shape[1]), "f4")
    for part, block in new.chunks(np.arange(adata.n_obs), dense=bool(scaling or own)):
        values = block[:, position].toarray() if scaling or own else block[:, position]
        values = own.undo(values) if own else values
        X[part] = (scaling.apply(values) if scaling else values) @ loadings[shared] - offset
    return X


def check_own_pca(adata: AnnData, fit: Stored, use_rep: str) -> None:
    loadings = [side.varm.get(_pca_keys(side, use_rep)[0]) for side in (fit.adata, adata)]
    if use_rep == fit.params["use_rep"] and all(side is not None for side in loadings):
        ours, theirs = (np.sort(np.asarray(side)[:, 0]) for side in loadings)
        if not np.allclose(ours[[0, -1]], theirs[[0, -1]], atol=1e-4):
            _log.warn(
                f"The new cells have PCA loadings of their own. If their {use_rep} comes from those, it is not the "
                "reference's space and the result is meaningless: leave out `use_rep`."
            )
