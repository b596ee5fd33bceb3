import numpy as np
import pandas as pd

from .._checks import check_count, check_range
from .._docs import shared_docs
from ._dots import dot_grid, grid_panel
from ._figure import BLUE, Axes, Plot, Title, finish, letters, type_size
from ._guides import name_rows
from ._scales import DIVERGING, Limit, around_zero, limits
from ._tables import check_table
from ._text import p_equals, words, wrapped

GENE_COLUMNS = {"group", "names", "scores", "logfoldchanges", "pvals", "pvals_adj"}
ARM_LINES = 4  # room for two long names, as of drugs with their doses
LARGEST = 8  # −log10 p. One overwhelming gene must not shrink the dots of all others.


@shared_docs
def fate_markers(
    table: pd.DataFrame,
    *,
    n_genes: int = 5,
    pval_cutoff: float = 0.05,
    title: Title = None,
    legend_loc: str | None = "auto",
    vmin: Limit = None,
    vmax: Limit = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the early genes that go with each observed fate: their fold change, and the evidence for it.

    A cross marks a gene or a fate that could not be tested. A single outcome, such as survival, is drawn as bars.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.fate_markers`, or the tables of several arms joined by ``pd.concat``.
    n_genes, pval_cutoff
        Draw up to this many higher genes for each fate, of those with an adjusted p-value below the cutoff.
    {title}
    {legend_loc}
    {limits}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.fate_markers(c2s.tl.fate_markers(adata, "cell_type"), return_fig=True)
    """
    check_table(table, GENE_COLUMNS, "fate_markers(adata, outcome)")
    check_count("n_genes", n_genes, 1)
    check_range("pval_cutoff", pval_cutoff, 0, 1)
    genes = top_genes(table, n_genes, pval_cutoff)
    ax = grid_panel(ax, genes, list(_columns(table).unique()))
    draw(ax, table, genes, pval_cutoff, legend_loc=legend_loc, vmin=vmin, vmax=vmax)
    return finish("fate_markers", [ax], title, show, return_fig)


def _arms(table: pd.DataFrame, *, shared: bool) -> pd.Series:
    """What follows each row's group, such as " in A against DMSO": the part that all rows share, or the rest."""
    arms = pd.Series("", table.index)
    for column, word in (("condition", "in"), ("control", "against")):
        if column in table and (table[column].nunique(dropna=False) == 1) == shared:
            arms += (f" {word} " + table[column].astype(str)).where(table[column].notna(), "")
    return arms


def _columns(table: pd.DataFrame) -> pd.Series:
    """Each row's group, with the arms in which rows differ."""
    return table["group"].astype(str) + _arms(table, shared=False)


def top_genes(table: pd.DataFrame, n_genes: int, pval_cutoff: float) -> list[str]:
    table = table.assign(group=_columns(table))
    found = table[(table["pvals_adj"] < pval_cutoff) & (table["scores"] > 0)]
    groups = found.groupby("group", observed=True, sort=False)
    return list(dict.fromkeys(gene for _, rows in groups for gene in rows.nsmallest(n_genes, "pvals")["names"]))


def draw(
    ax: Axes,
    table: pd.DataFrame,
    genes: list[str],
    pval_cutoff: float,
    *,
    legend_loc: str | None = "auto",
    vmin: Limit = None,
    vmax: Limit = None,
) -> None:
    in_arms = _arms(table, shared=True).iloc[0]
    table = table.assign(group=_columns(table))
    groups, empty = list(table["group"].unique()), _none_found(table, pval_cutoff)
    table = table[table["names"].isin(genes)]
    if genes and len(groups) == 1:
        _bars(ax, table.set_index("names").loc[genes], words(groups[0]) + in_arms)
        return
    # A gene that was tested keeps a speck, however large its p-value.
    evidence = (-np.log10(table["pvals_adj"].clip(1e-300))).clip(0.1)
    column, unit = _change(table)
    changes = table[column].to_numpy()
    dot_grid(
        ax,
        table.assign(row=table["names"], size=evidence, color=changes),
        genes,
        groups,
        titles=("−log10\nadjusted p", unit.replace(" change", "\nchange")),
        largest=min(LARGEST, np.ceil(evidence.max())),
        scale={"cmap": DIVERGING} | limits(changes, vmin, vmax, around_zero(changes, 90, 1)),
        empty=empty,
        legend_loc=legend_loc,
    )
    notes = [in_arms.strip(), "×: no test" if evidence.isna().any() else ""]
    ax.set_xlabel(wrapped("; ".join(filter(None, notes)), letters(ax, 0.7), ARM_LINES), fontsize=0.9 * type_size(ax))


def _none_found(table: pd.DataFrame, pval_cutoff: float) -> str:
    if table["pvals"].isna().all():
        return "No gene could be tested"
    return (
        f"No gene is higher at an adjusted p-value below {pval_cutoff:g}. Few clones or subjects show only strong "
        "genes: try `gene_sets` in `tl.fate_markers`."
    )


def _change(table: pd.DataFrame) -> tuple[str, str]:
    """The column with the size of the effect, and its name."""
    return ("difference", "difference") if "difference" in table else ("logfoldchanges", "log2 fold change")


def _bars(ax: Axes, table: pd.DataFrame, outcome: str) -> None:
    column, unit = _change(table)
    bars = ax.barh(range(len(table)), table[column], 0.7, color=BLUE)
    ax.bar_label(bars, [p_equals(value) for value in table["pvals_adj"]], padding=2, fontsize=0.85 * type_size(ax))
    ax.margins(x=0.45)
    name_rows(ax, list(table.index))
    label = wrapped(f"with {outcome}", letters(ax, 0.8), ARM_LINES)
    ax.set_xlabel(f"{unit} (adjusted p-value)\n{label}")
