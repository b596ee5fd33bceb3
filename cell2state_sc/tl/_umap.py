import warnings

import numpy as np
from anndata import AnnData

from .. import _log
from .._checks import check_count
from .._docs import shared_docs
from .._store.stored import Stored
from .._store.write import Update, save


@shared_docs
def umap(
    adata: AnnData,
    *,
    n_neighbors: int = 15,
    min_dist: float = 0.5,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Lay out the source cells' embedding by UMAP. Your own neighbour graph and UMAP are left alone.

    Parameters
    ----------
    {adata}
    n_neighbors, min_dist
        As in ``umap.UMAP``.
    {key}
    {rng}
    {copy}

    Returns
    -------
    ``None``, or the copy. This field is written:

    ``obsm["X_cell2state_umap"]``
        Two coordinates, which are NaN for cells that are not source cells.

    Examples
    --------
    >>> c2s.tl.umap(adata)
    >>> ax = sc.pl.embedding(adata, "cell2state_umap", color="cell2state_vertex", show=False)
    """
    fit = Stored(adata, key)
    rows = fit.is_source
    check_count("n_neighbors", n_neighbors, 2, int(rows.sum()) - 1)
    from umap import UMAP

    _log.info(f"umap of {rows.sum():,} source cells")
    seed = int(np.random.default_rng(rng).integers(2**31))
    points = fit.embedding[rows] / (fit.embedding[rows].std() or 1)
    layout = np.full((adata.n_obs, 2), np.nan, "f4")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about UMAP's defaults, which the user cannot set here
        layout[rows] = UMAP(n_neighbors=n_neighbors, min_dist=min_dist, random_state=seed, n_jobs=1).fit_transform(
            points
        )
    return save(adata, key, fit.record, Update(obsm={fit.keys.umap: layout}), copy=copy)
