import numpy as np
from anndata import AnnData

from .._docs import shared_docs
from .._store.stored import Stored
from ._figure import BLUE, DARK, Axes, Plot, finish, panels


@shared_docs
def spectrum(
    adata: AnnData,
    *,
    key: str = "cell2state",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw what each component explains on held-out clones. Those above the line set the number of vertices.

    Parameters
    ----------
    {adata}
    {key}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.spectrum(adata, return_fig=True)
    """
    fit = Stored(adata, key)
    explained, significant = 100 * fit.evidence.spectrum, not fit.evidence.weakness
    line = 100 * fit.evidence.line
    (ax,) = panels(ax, 1, (4.5, 3.2))
    ax.bar(1 + np.arange(len(explained)), explained, color=np.where(significant & (explained > line), BLUE, "#969696"))
    ax.axhline(0, color=DARK, linewidth=0.8)
    if significant:
        ax.axhline(line, color=DARK, linewidth=0.8, linestyle="--", label="needed for a vertex")
        ax.legend(frameon=False, fontsize="small", loc="upper right")
        ax.margins(y=0.2)
    ax.locator_params(axis="x", integer=True)
    title = f"R² = {fit.evidence.test.r2:.3f}, p = {fit.pvalue:.1g}" + ("" if significant else ": no vertices")
    ax.set(xlabel="component", ylabel="held-out variance explained (%)", title=title)
    return finish("spectrum", [ax], None, show, return_fig)
