from anndata import AnnData

from .. import get
from .._docs import shared_docs
from ._dots import dot_grid, grid_panel
from ._figure import Axes, Plot, Title, finish
from ._scales import DIVERGING, Limit, around_zero, limits


@shared_docs
def markers(
    adata: AnnData,
    *,
    n_genes: int = 5,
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
    """Draw each vertex's top markers: their fold change and the share of cells expressing them (figure 4a).

    For expression itself, use ``sc.pl.rank_genes_groups_dotplot(adata, key="cell2state_markers")``. scanpy's heatmap
    and tracksplot fail on cells without a vertex, so give them ``adata[adata.obs["cell2state_vertex"].notna()]``.

    Parameters
    ----------
    adata
        Cells with markers.
    n_genes, pval_cutoff
        As in :func:`~cell2state_sc.get.markers`.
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
    >>> figure = c2s.pl.markers(adata, n_genes=3, return_fig=True)
    """
    genes = get.markers(adata, n_genes=n_genes, pval_cutoff=pval_cutoff, key=key)["names"].unique()
    table = get.markers(adata, key=key)
    table = table.assign(row=table["names"], size=100 * table["pct_nz_group"], color=table["logfoldchanges"])
    changes = table.loc[table["names"].isin(genes), "color"].to_numpy()
    limit = min(4, around_zero(changes, 95, 1)[1])
    groups = list(table["group"].unique())
    ax = grid_panel(ax, list(genes), groups)
    dot_grid(
        ax,
        table,
        list(genes),
        groups,
        titles=("cells\nexpressing (%)", "log2 fold\nchange"),
        largest=100,
        scale={"cmap": DIVERGING} | limits(changes, vmin, vmax, (-limit, limit)),
        empty=f"No marker has an adjusted p-value below {pval_cutoff:g}",
        legend_loc=legend_loc,
    )
    return finish("markers", [ax], title, show, return_fig)
