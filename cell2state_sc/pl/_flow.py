from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._adapter.outcomes import Outcome
from .._core.compute.arrays import Array
from .._core.stats.grouping import shares
from .._docs import shared_docs
from .._store.stored import Stored
from ._colors import ancestor_groups
from ._figure import DARK, Axes, Plot, finish, panels, plain

GAP = 0.04


@shared_docs
def flow(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    groupby: str | None = None,
    key: str = "cell2state",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the observed flow from vertices to fates.

    Each clone has the same width. It is divided by its ancestors' vertices and by its descendants' fates.

    Parameters
    ----------
    {adata}
    outcome
        A categorical obs column with the descendants' fates.
    categories
        Draw these fates alone.
    groupby
        An obs column that groups the ancestors in place of the vertices.
    {key}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.flow(adata, "cell_type", return_fig=True)
    """
    fit = Stored(adata, key)
    design = fit.linked
    observed = Outcome.of(adata, design.late, design.late_clone, design.n_clones, outcome, categories)
    observed.require_categories()
    groups, colors = ancestor_groups(fit, groupby)
    clones = shares(groups, design.early_clone, design.n_clones, len(colors)).T @ observed.means.astype("f8")
    if not clones.any():
        raise ValueError(f"No clone has both a labelled ancestor and a descendant with a value in {outcome!r}.")
    # Fates are ordered by where they mostly come from, which spares crossings.
    by_origin = np.arange(len(clones)) @ clones**2 / (clones**2).sum(0).clip(1e-30)
    left, right = np.flatnonzero(clones.any(1)), np.array([j for j in np.argsort(by_origin) if clones[:, j].any()])
    names, clones = np.array(list(colors))[left], clones[np.ix_(left, right)]
    widths = clones / clones.sum()
    starts, ends = _stack(widths.sum(1)), _stack(widths.sum(0))

    (ax,) = panels(ax, 1, (5.5, max(4, 0.4 * max(widths.shape))))
    x = np.linspace(0, 1, 50)
    bend = x**2 * (3 - 2 * x)
    for i, j in np.argwhere(widths):
        top = (1 - bend) * (starts[i] + widths[i, :j].sum()) + bend * (ends[j] + widths[:i, j].sum())
        behind = names[i] == "center"
        ax.fill_between(
            x,
            top,
            top + widths[i, j],
            color=colors[names[i]],
            alpha=0.3 if behind else 0.6,
            linewidth=0,
            zorder=2 - behind,
        )
    for name, top, width, count in zip(names, starts, widths.sum(1), clones.sum(1), strict=True):
        ax.fill_between([-0.04, 0], top, top + width, color=colors[name], linewidth=0)
        ax.text(-0.06, top + width / 2, f"{plain(name)} ({count:,.0f})", ha="right", va="center")
    for j, top, width, count in zip(right, ends, widths.sum(0), clones.sum(0), strict=True):
        ax.fill_between([1, 1.04], top, top + width, color=DARK, linewidth=0)
        ax.text(1.06, top + width / 2, f"{plain(observed.columns[j])} ({count:,.0f})", va="center")
    ax.set(xlim=(-0.05, 1.05), title=f"Ancestors to {plain(outcome)}\n(clones, each split among its cells)")
    ax.invert_yaxis()
    ax.set_axis_off()
    return finish([ax], show, return_fig)


def _stack(widths: Array) -> Array:
    """Where each bar starts, with gaps between them and the middle of the stack at 0."""
    ends = np.cumsum(widths + GAP * max(1, len(widths) / 8))
    return ends - widths - ends[-1] / 2
