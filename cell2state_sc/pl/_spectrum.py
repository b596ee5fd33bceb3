import numpy as np
from anndata import AnnData

from .._docs import shared_docs
from .._store.stored import Stored
from ._figure import BLUE, COLUMN, DARK, MIDDLE, Axes, Plot, Title, finish, panels, set_title
from ._guides import legend
from ._text import p_equals


@shared_docs
def spectrum(
    adata: AnnData,
    *,
    title: Title = None,
    legend_loc: str | None = "auto",
    key: str = "cell2state",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw what each component explains on held-out clones. Each above the line can add a vertex.

    With few clones there are fewer vertices unless all of them hold, and a fit with signal has at least two. The title
    then gives their number. Components that reach the line only together add a third vertex. The vertices of one
    ``outcome`` do not follow this spectrum.

    Parameters
    ----------
    {adata}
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
    >>> figure = c2s.pl.spectrum(adata, return_fig=True)
    """
    fit = Stored(adata, key)
    explained, significant = 100 * fit.evidence.spectrum, not fit.evidence.weakness
    line = 100 * fit.evidence.line
    (ax,) = panels(ax, 1, (COLUMN, 2.3))
    ax.bar(1 + np.arange(len(explained)), explained, color=np.where(significant & (explained > line), BLUE, MIDDLE))
    ax.axhline(0, color=DARK, linewidth=0.8)
    if significant:
        needed = ax.axhline(line, color=DARK, linewidth=0.8, linestyle="--")
        legend(ax, [needed], ["needed for a vertex"], legend_loc, "upper right")
        ax.margins(y=0.2)
    ax.locator_params(axis="x", integer=True)
    verdict = "" if significant else ": no vertices"
    if significant and not (explained > line).any() and len(fit.vertex_names) == 2:
        verdict = ": the minimum of 2 vertices"
    elif not fit.record.lens and fit.evidence.n_firm <= len(fit.vertex_names) < fit.evidence.n_vertices:
        verdict = f": {len(fit.vertex_names)} vertices hold"
    set_title(ax, f"R² = {fit.evidence.test.r2:.3f}, {p_equals(fit.evidence.test.pvalue)}{verdict}")
    ax.set(xlabel="component", ylabel="held-out variance explained (%)")
    return finish("spectrum", [ax], title, show, return_fig)
