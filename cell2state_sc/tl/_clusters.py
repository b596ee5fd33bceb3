import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.columns import Labels
from .._checks import check_count
from .._core.assess.grouping import MAX_GROUPS, kmeans
from .._core.compute.blocks import Blocks
from .._docs import shared_docs
from .._store.stored import Stored
from .._store.write import Update, save


@shared_docs
def clusters(
    adata: AnnData,
    *,
    n_clusters: int = 7,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Cluster the source cells by k-means in the embedding.

    Parameters
    ----------
    {adata}
    n_clusters
        The number of clusters.
    {key}
    {rng}
    {copy}

    Returns
    -------
    ``None``, or the copy. This field is written:

    ``obs["cell2state_cluster"]``
        ``"0"``, ``"1"``, … by falling size, and missing for cells that are not source cells.

    Examples
    --------
    >>> c2s.tl.clusters(adata, n_clusters=5)
    >>> adata.obs["cell2state_cluster"].nunique()
    5
    """
    fit = Stored(adata, key)
    rows = np.flatnonzero(fit.is_source)
    check_count("n_clusters", n_clusters, 1, min(len(rows), MAX_GROUPS))
    rng = np.random.default_rng(rng)
    found = kmeans(Blocks(fit.embedding), rows, fit.embedding[rows, 0], n_clusters, rng)
    sizes = np.bincount(found)
    codes = np.full(adata.n_obs, -1)
    codes[rows] = np.argsort(np.argsort(-sizes, kind="stable"))[found]
    labels = Labels(codes, np.arange(len(sizes)).astype(str)).categorical()
    _log.info(f"clusters: {len(sizes)} among {len(rows):,} source cells")
    return save(adata, key, fit.record, Update(obs={fit.keys("cluster"): labels}), copy=copy)
