from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._docs import shared_docs
from ._figure import MIDDLE, Axes, Plot, Title, finish
from ._ranked import draw_rows, top_rows
from ._tables import check_table

CLADE_GROWTH_COLUMNS = {"names", "effect", "low", "high", "pvals", "pvals_adj", "n_trees"}


@shared_docs
def clade_growth(
    table: pd.DataFrame,
    *,
    n_genes: int = 15,
    var_names: str | Sequence[str] | None = None,
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw how much higher or lower each gene is in fast-growing clades, with its 95% interval.

    A solid dot is significant. A cross marks what could not be estimated.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.clade_growth`.
    {ranked}
    {title}
    {legend_loc}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> tumour = c2s.datasets.simulate("tree")
    >>> table = c2s.tl.clade_growth(tumour, tree=tumour.uns["tree"])
    >>> figure = c2s.pl.clade_growth(table, return_fig=True)
    """
    check_table(table, CLADE_GROWTH_COLUMNS, "clade_growth(adata, tree=tree)")
    rows = top_rows(table, "effect", n_genes, var_names)
    reach = 1.08 * (np.nan_to_num(rows[["effect", "low", "high"]].abs().to_numpy()).max() or 1)
    ax = draw_rows(rows, table, "effect", (-reach, reach), legend_loc, ax)
    ax.axvline(0, color=MIDDLE, linewidth=0.6, zorder=0)
    ax.set_xlabel("change for one standard deviation\nof clade growth (95% interval;\nfor genes, in log expression)")
    return finish("clade_growth", [ax], title, show, return_fig)
