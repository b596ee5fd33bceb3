from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._docs import shared_docs
from ..tl import descendant_inertia
from ._figure import BLUE, COLUMN, DARK, MIDDLE, Axes, Plot, Title, finish, panels, type_size
from ._guides import legend, name_rows
from ._text import p_equals, words


@shared_docs
def inertia(
    adata: AnnData,
    groupby: str | Sequence[str] | None = None,
    *,
    n_clusters: int = 7,
    title: Title = None,
    legend_loc: str | None = "auto",
    key: str = "cell2state",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the table of :func:`~cell2state_sc.tl.descendant_inertia` with its null (the paper's figure 3h).

    Parameters
    ----------
    adata, groupby, n_clusters
        As in ``tl.descendant_inertia``, which is run with its default seed.
    {title}
    {legend_loc}
    {key}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.inertia(adata, "cell2state_vertex", return_fig=True)
    """
    table = descendant_inertia(adata, groupby, n_clusters=n_clusters, key=key)
    table = table.loc[[*table.index.drop("descendants"), "descendants"]]
    (ax,) = panels(ax, 1, (COLUMN, 0.9 + 0.28 * len(table)))
    y = np.arange(len(table))
    ax.barh(y, table["ratio"], 0.65, color=[BLUE, *[MIDDLE] * (len(y) - 2), "#dddddd"])
    null = ax.vlines(table["null_ratio"].iloc[:-1], y[:-1] - 0.42, y[:-1] + 0.42, color=DARK, linewidth=1.2)
    style = {"textcoords": "offset points", "va": "center", "fontsize": 0.9 * type_size(ax)}
    for i, row in enumerate(table.itertuples()):
        note = "the floor" if i == y[-1] else p_equals(row.pvalue)
        ax.annotate(f"{row.ratio:.2f}, {note}", (1, i), (4, 0), **style)
    name_rows(ax, [f"{words(name)} ({count})" for name, count in table["n_groups"].items()])
    ax.set(xlim=(0, 1.01), xlabel="descendant inertia, relative to one group\n(lower is better)")
    ax.set_ylabel("grouping (groups)")
    legend(ax, [null], ["clones permuted"], legend_loc, "lower right")
    if legend_loc == "auto":  # The bars fill the axes, so the legend gets a row of its own.
        ax.set_ylim(len(y) + 0.2, -0.5)
    return finish("inertia", [ax], title, show, return_fig)
