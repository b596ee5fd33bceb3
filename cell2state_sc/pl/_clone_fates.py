import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .._adapter.fates import FateCounts
from .._core.compute.arrays import Array, count_pairs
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

    Clones are sorted by their main fate, then by their second. A clone's stripe is as wide as the root of its number of
    cells, so that a single cell does not look like a committed clone. Stripes too thin to print are averaged.
    All cells count, so pass those of one time.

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
    order = _order(shares)
    edges = np.r_[0, np.cumsum(np.sqrt(fates.counts.sum(1))[order])]
    n_clones, cuts = len(order), np.linspace(0, edges[-1], MAX_STRIPES + 1)
    points = np.union1d(edges, cuts)  # Each piece lies in one clone and one printed stripe.
    clone, stripe = (np.searchsorted(each, points[:-1], side="right") - 1 for each in (edges, cuts))
    image = (count_pairs(stripe, order[clone], (MAX_STRIPES, n_clones), np.diff(points) / cuts[1]) @ shares).toarray().T

    (ax,) = panels(ax, 1, (COLUMN, max(1.7, 0.7 + 0.18 * len(image))))
    extent, scale = (0, edges[-1], len(image) - 0.5, -0.5), limits(image, vmin, vmax, (0, 1))
    tiles = ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent, cmap="Blues", **scale)
    name_rows(ax, list(fates.names), height=0.78)
    ax.set_xticks([])
    ax.set_xlabel(f"{n_clones:,} clones, by main fate\nwidth: root of the clone's cells")
    color_bar(ax, tiles, "share of the clone's cells")
    return finish("clone_fates", [ax], title, show, return_fig)


def _order(shares: sp.csr_array) -> Array:
    """The clones by their main fate, the pure ones first, then by their second fate and by falling purity."""
    sizes, first = np.diff(shares.indptr), shares.indptr[:-1]
    falling = np.lexsort((-shares.data, np.repeat(np.arange(len(sizes)), sizes)))
    main, second = falling[first], falling[first + (sizes > 1)]
    return np.lexsort((-shares.data[main], shares.indices[second], sizes > 1, shares.indices[main]))
