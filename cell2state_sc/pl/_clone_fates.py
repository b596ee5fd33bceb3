import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._adapter.fates import FateCounts
from .._core.compute.arrays import Array, indicator
from .._docs import shared_docs
from ._figure import COLUMN, Axes, Plot, Title, finish, panels
from ._guides import color_bar, name_rows
from ._scales import Limit, limits

MAX_STRIPES = 500  # about the dots that a printer has for them


@shared_docs
def clone_fates(
    adata: AnnData,
    clone_key: str,
    fate_key: str,
    *,
    replicate_key: str | None = None,
    title: Title = None,
    vmin: Limit = None,
    vmax: Limit = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the share of each clone's cells in each fate. It needs no fit.

    Clones are sorted by their main fate, then by their second. Of more than 500, neighbours in that order are
    averaged. All cells count, so pass those of one time.

    Parameters
    ----------
    adata, clone_key, fate_key, replicate_key
        As in :func:`~cell2state_sc.tl.clone_bias`.
    {title}
    {limits}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.clone_fates(adata[adata.obs["day"] == 6], "clone", "cell_type", return_fig=True)
    """
    fates = FateCounts.read(adata, clone_key, fate_key, replicate_key)
    shares = sp.csr_array(fates.counts.multiply(1 / fates.counts.sum(1)[:, None]))
    n_clones, n_columns = shares.shape[0], min(shares.shape[0], MAX_STRIPES)
    column = _ranks(shares) * n_columns // n_clones
    image = (indicator(column, n_columns, 1 / np.bincount(column)[column]) @ shares).toarray().T

    (ax,) = panels(ax, 1, (COLUMN, max(1.6, 0.6 + 0.18 * len(image))))
    extent, scale = (0, n_clones, len(image) - 0.5, -0.5), limits(image, vmin, vmax, (0, 1))
    tiles = ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent, cmap="Blues", **scale)
    name_rows(ax, list(fates.names), height=0.78)
    ax.locator_params(axis="x", nbins=3, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_xlabel(f"{n_clones:,} clones, by main fate")
    color_bar(ax, tiles, "share of the clone's cells")
    return finish("clone_fates", [ax], title, show, return_fig)


def _ranks(shares: sp.csr_array) -> Array:
    """Each clone's place: by its main fate, the pure ones first, then by its second fate and by falling purity."""
    sizes, first = np.diff(shares.indptr), shares.indptr[:-1]
    falling = np.lexsort((-shares.data, np.repeat(np.arange(len(sizes)), sizes)))
    main, second = falling[first], falling[first + (sizes > 1)]
    order = np.lexsort((-shares.data[main], shares.indices[second], sizes > 1, shares.indices[main]))
    return np.argsort(order)
