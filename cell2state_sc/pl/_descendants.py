from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._core.assess.grouping import shares
from .._docs import shared_docs
from .._store.stored import Stored
from ._cells import DOTS, backdrop, dot_size, drawn, layout, panel_size
from ._colors import ancestor_groups
from ._figure import Axes, Plot, Title, finish, panels, set_title
from ._scales import Palette, recolored


@shared_docs
def descendants(
    adata: AnnData,
    basis: str = "umap",
    *,
    groupby: str | None = None,
    size: float | None = None,
    title: Title = None,
    palette: Palette = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw where each vertex's descendants lie, a panel for each (the paper's figures 3d and 3g).

    A descendant is as opaque as the share of its clone's ancestors that belong to the vertex.

    Parameters
    ----------
    {adata}
    {basis}
    groupby
        An obs column that groups the ancestors in place of the vertices, such as ``"cell2state_cluster"``.
    {size}
    {title}
    {palette}
    {key}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.descendants(adata, "pca", return_fig=True)
    """
    from matplotlib.colors import to_rgba_array

    fit = Stored(adata, key)
    futures, late, points = fit.linked, fit.linked.late, layout(adata, basis)
    groups, colors = ancestor_groups(fit, groupby, futures.units.rows)
    colors = recolored(colors, palette)
    weights = shares(groups, futures.units.clone, futures.units.n_clones, len(colors)).tocsc()
    shown = [(i, name) for i, name in enumerate(colors) if groupby or name != "center"]
    axes = panels(ax, len(shown), panel_size(len(shown)))
    for panel, (i, name) in zip(axes, shown, strict=True):
        of_clone = weights[:, [i]].toarray()[:, 0]
        rows = drawn(np.flatnonzero(of_clone[late.clone]))[:20_000]
        rgba = np.repeat(to_rgba_array(colors[name]), len(rows), axis=0)
        rgba[:, 3] = of_clone[late.clone[rows]].clip(max=1)
        backdrop(panel, points)
        dots = size or 0.7 * dot_size(len(rows) + len(late.rows) // 20, panel)
        panel.scatter(*points[late.rows[rows]].T, c=rgba, s=dots, **DOTS)
        set_title(panel, f"{name}: {np.count_nonzero(of_clone):,} clones")
    return finish("descendants", axes, title, show, return_fig)
