from dataclasses import replace

from anndata import AnnData

from .. import _log
from .._checks import check_count
from .._core.model.polytope import Polytope
from .._docs import shared_docs
from .._store import write
from .._store.stored import Stored


@shared_docs
def vertices(
    adata: AnnData, *, n_vertices: int | None = None, key: str = "cell2state", copy: bool = False
) -> AnnData | None:
    """Find the meta-states again: the corners of the simplex that the source cells fill.

    :func:`~cell2state_sc.tl.cell2state` has already done so once. A vertex lies at the median of the cells that
    reach farthest in its direction, so outliers do not move it. ``V1`` has the most cells.

    Parameters
    ----------
    {adata}
    n_vertices
        From 2 to ``n_comps + 1``. By default one more than the components that stand out in
        :func:`~cell2state_sc.pl.spectrum`, and none if the held-out test failed or explained next to nothing.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. Markers and pathways of the earlier vertices are removed, and these fields are written:

    ``obsm["cell2state_membership"]``
        Cells × vertices. Rows are not negative and sum to 1.
    ``obs["cell2state_vertex"]``
        ``V1`` … ``Vk`` for the source cells that are over halfway to a vertex, and ``center`` for the rest.
        Missing for other cells, and for source cells unlike the training cells.
    ``uns["cell2state"]["vertices"]``, ``uns["cell2state_vertex_colors"]``
        Positions and colours.

    Examples
    --------
    >>> c2s.tl.vertices(adata, n_vertices=3)
    >>> list(adata.obs["cell2state_vertex"].cat.categories)
    ['V1', 'V2', 'V3', 'center']
    """
    fit = Stored(adata, key)
    familiar = fit.is_familiar
    if n_vertices is not None:
        check_count("n_vertices", n_vertices, 2, fit.embedding.shape[1] + 1)
    if weakness := fit.evidence.weakness:
        outcome = "These vertices may be noise" if n_vertices else "No vertices are named (`n_vertices` forces them)"
        _log.warn(f"{outcome}: {weakness}.")
    n_vertices = n_vertices or fit.evidence.n_vertices
    if familiar.sum() < n_vertices:
        raise ValueError(
            f"{familiar.sum()} source cells are like the training cells: too few for {n_vertices} vertices."
        )
    polytope = Polytope.find(fit.embedding[familiar], fit.source_weights()[familiar], n_vertices)
    _log.info(f"vertices: found {len(polytope.positions)}")
    record = replace(fit.record, polytope=polytope, names=())
    return write.save(adata, key, record, write.vertex_fields(fit.keys, record, fit.embedding, familiar), copy=copy)
