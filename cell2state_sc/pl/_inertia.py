from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._docs import shared_docs
from ..tl import descendant_inertia
from ._figure import BLUE, DARK, Axes, Plot, finish, panels
from ._text import plain


@shared_docs
def inertia(
    adata: AnnData,
    groupby: str | Sequence[str] | None = None,
    *,
    n_clusters: int = 7,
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
    (ax,) = panels(ax, 1, (6, 1.3 + 0.42 * len(table)))
    y = np.arange(len(table))
    ax.barh(y, table["ratio"], 0.65, color=[BLUE, *["#969696"] * (len(y) - 2), "#dddddd"])
    null = ax.vlines(table["null_ratio"].iloc[:-1], y[:-1] - 0.42, y[:-1] + 0.42, color=DARK, linewidth=2)
    for i, row in enumerate(table.itertuples()):
        ax.text(1.03, i, f"{row.ratio:.2f}, " + ("the floor" if i == y[-1] else f"p = {row.pvalue:.2g}"), va="center")
    ax.set_yticks(y, [f"{plain(name)} ({count})" for name, count in table["n_groups"].items()])
    ax.set(
        xlim=(0, 1.01), ylim=(len(y) - 0.4, -0.6), xlabel="descendant inertia, relative to one group (lower is better)"
    )
    ax.set_ylabel("grouping (groups)")
    ax.legend([null], ["clones permuted"], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    return finish("inertia", [ax], None, show, return_fig)
