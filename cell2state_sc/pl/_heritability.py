from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._docs import shared_docs
from ._figure import Axes, Plot, Title, finish
from ._ranked import draw_rows, top_rows
from ._tables import check_table

HERITABILITY_COLUMNS = {"names", "heritability", "low", "high", "pvals", "pvals_adj"}


@shared_docs
def heritability(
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
    """Draw the share of the variance that clone mates or closest relatives have in common, with its 95% interval.

    A solid dot is significant. A cross marks what could not be estimated.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.heritability`.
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
    >>> table = c2s.tl.heritability(adata[adata.obs["day"] == 6], "clone")
    >>> figure = c2s.pl.heritability(table, return_fig=True)
    """
    check_table(table, HERITABILITY_COLUMNS, "heritability(adata, clone_key)")
    rows = top_rows(table, "heritability", n_genes, var_names)
    right = min(1, 1.08 * np.fmax(rows["high"].max(), 0.05))
    ax = draw_rows(rows, table, "heritability", (0, right), legend_loc, ax)
    relatives = "closest relatives" if "memory" in table else "clone mates"
    ax.set_xlabel(f"share of variance in common\nbetween {relatives} (95% interval)")
    return finish("heritability", [ax], title, show, return_fig)
