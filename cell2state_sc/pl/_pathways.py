import numpy as np
from anndata import AnnData

from .._checks import check_count, check_range
from .._docs import shared_docs
from .._store.stored import Stored
from ._dots import dot_grid, grid_panel
from ._figure import Axes, Plot, Title, finish
from ._guides import name_rows
from ._scales import Limit, limits
from ._text import words

TWO_LINES = 0.24  # inches: most names of gene sets need a second line


@shared_docs
def pathways(
    adata: AnnData,
    *,
    n_sets: int = 5,
    pval_cutoff: float = 0.05,
    title: Title = None,
    legend_loc: str | None = "auto",
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "cell2state",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the gene sets that are enriched among each vertex's markers (the paper's figure 4b).

    Underscores are drawn as spaces, and ``HALLMARK_`` is left out if every name starts with it.

    Parameters
    ----------
    adata
        Cells with the result of :func:`~cell2state_sc.tl.vertex_pathways`.
    n_sets
        Draw up to this many for each vertex.
    pval_cutoff
        Draw a dot where the adjusted p-value is below this.
    {title}
    {legend_loc}
    {limits}
    {key}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> c2s.tl.vertex_markers(adata, method="wilcoxon")
    >>> c2s.tl.vertex_pathways(adata, {"priming of A": [f"primedA_{i}" for i in range(1, 21)]})
    >>> figure = c2s.pl.pathways(adata, return_fig=True)
    """
    check_count("n_sets", n_sets, 1)
    check_range("pval_cutoff", pval_cutoff, 0, 1)
    fit = Stored(adata, key)
    table = fit.result("pathways", "vertex_pathways")
    found = table["pvals_adj"] < pval_cutoff
    table = table.assign(
        row=table["gene_set"], size=table["n_overlap"] * found, color=-np.log10(table["pvals_adj"].clip(1e-300))
    )
    sets = list(table[found].groupby("group", observed=True).head(n_sets)["gene_set"].unique())
    groups = list(table["group"].unique())
    ax = grid_panel(ax, sets, groups, row_height=TWO_LINES)
    dot_grid(
        ax,
        table,
        sets,
        groups,
        titles=("markers\nin the set", "−log10\nadjusted p"),
        largest=table["size"].max(),
        scale={"cmap": "Reds"} | limits(table["color"][found].to_numpy(), vmin, vmax, (0, None)),
        empty=f"No gene set has an adjusted p-value below {pval_cutoff:g}",
        legend_loc=legend_loc,
    )
    if sets:
        name_rows(ax, _readable(sets), share=0.42, height=0.72)
    return finish("pathways", [ax], title, show, return_fig)


def _readable(sets: list[str]) -> list[str]:
    """MSigDB writes each name as one long word, which could not be wrapped."""
    prefix = "HALLMARK_" if all(name.startswith("HALLMARK_") for name in sets) else ""
    return [words(name.removeprefix(prefix)) for name in sets]
