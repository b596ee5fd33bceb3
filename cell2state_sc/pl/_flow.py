from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._adapter.columns import text
from .._adapter.question import Question
from .._core.assess.grouping import shares
from .._core.compute.arrays import Array
from .._core.predict.family import GROWTH, SURVIVAL, Family
from .._core.predict.target import Target
from .._docs import shared_docs
from .._store.stored import Stored
from . import _colors
from ._figure import COLUMN, DARK, GREY, Axes, Plot, Title, finish, panels, set_title
from ._ribbons import ribbons
from ._scales import Palette, recolored
from ._text import words

# The fewest descendants in each bin, and its name and colour.
BINS: dict[Family, dict] = {
    SURVIVAL: {1: ("survived", DARK), 0: ("vanished", GREY)},
    GROWTH: {
        10: ("10 or more", "#111111"),
        5: ("5–9", "#444444"),
        2: ("2–4", "#777777"),
        1: ("1", "#aaaaaa"),
        0: ("none", GREY),
    },
}
BULK_BINS: dict[Family, dict] = {
    SURVIVAL: BINS[SURVIVAL],
    GROWTH: {
        10: ("10 or more", "#111111"),
        3: ("3–10", "#444444"),
        1: ("1–3", "#777777"),
        1e-300: ("under 1", "#aaaaaa"),
        0: ("none", GREY),
    },
}


@shared_docs
def flow(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    groupby: str | None = None,
    title: Title = None,
    palette: Palette = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the observed flow from vertices to fates.

    Each clone has the same width. It is divided by its ancestors' vertices and by its descendants' fates. The
    numbers count clones, so divided. If a vertex has the colour of a fate with another name, the fates are dark grey,
    but for those that a vertex is named after.

    Parameters
    ----------
    {adata}
    outcome
        A categorical obs column with the descendants' fates. Where no column or gene has the name, ``"survival"``
        or ``"growth"`` (in bins), which count the vanished clones too. Or the fit's ``bulk_key``.
    categories
        Draw these fates alone.
    condition, control
        Arms of the fit: the flow in ``condition``, and in a second panel that in ``control``.
    groupby
        An obs column that groups the ancestors in place of the vertices.
    {title}
    {palette}
    {key}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.flow(adata, "cell_type", return_fig=True)
    """
    fit, question = Stored(adata, key), Question(outcome, categories, condition, control)
    of_clones = question.is_of_clones(adata)
    futures = fit.futures if of_clones else fit.linked
    observed = [_fates(fit, question, each) for each in fit.observe(question, futures)]
    groups, colors = _colors.ancestor_groups(fit, groupby, futures.units.rows)
    by_group = shares(groups, futures.units.clone, futures.units.n_clones, len(colors)).T
    flows, fates = np.array([by_group @ means for means, _ in observed]), observed[0][1]
    if not flows.any((1, 2)).all():
        raise ValueError(f"No clone has both a labelled ancestor and a descendant with a value in {outcome!r}.")
    if not of_clones:  # Fates are ordered by where they mostly come from, which spares crossings.
        weights = flows.sum(0) ** 2
        order = np.argsort(np.arange(len(weights)) @ weights / weights.sum(0).clip(1e-30))
        flows, fates = flows[:, :, order], dict(list(fates.items())[i] for i in order)

    colors = recolored(colors, palette)
    fates = fates if of_clones else _unlike(colors, fates)
    axes = panels(ax, len(flows), (COLUMN, max(2.5, 0.27 * max(flows.shape[1:]))))
    heading = "Clones by their descendants" if outcome == "growth" and of_clones else f"Clones by {words(outcome)}"
    for panel, clones, arm in zip(axes, flows, (condition, control), strict=False):
        ribbons(panel, clones, colors, fates)
        set_title(panel, heading + ("" if arm is None else f" in {text(arm)}"))
    return finish("flow", axes, title, show, return_fig)


def _fates(fit: Stored, question: Question, target: Target) -> tuple[Array, dict[str, str]]:
    """Clones x fates, and each fate's name and colour. Survival and growth are binned."""
    adata, observed = fit.adata, target.observed
    if target.family not in BINS:
        question.require_categories(target)
        colors = _colors.palette(adata, question.outcome) if question.outcome in adata.obs.columns else {}
        return observed.values.astype("f8"), {fate: colors.get(fate, DARK) for fate in target.columns}
    bins = (BULK_BINS if fit.params["bulk_key"] else BINS)[target.family]
    place = (observed.values >= list(bins)).argmax(1)
    return np.eye(len(bins))[place] * observed.is_known[:, None], dict(bins.values())


def _unlike(groups: dict[str, str], fates: dict[str, str]) -> dict[str, str]:
    """The fates' colours, such that none ties a fate to an unrelated group. Both palettes start with scanpy's."""
    from matplotlib.colors import same_color

    unrelated = [(groups[group], fates[fate]) for group in groups for fate in fates if group != fate]
    if not any(same_color(*pair) for pair in unrelated):
        return fates
    return {fate: groups.get(fate, DARK) for fate in fates}
