from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import as_list, text
from .._adapter.question import Question
from .._checks import check_choice
from .._docs import shared_docs
from .._store import predictions
from .._store.record import Prediction
from .._store.stored import Stored
from ._cells import backdrop, drawn, layout, panel_size, scatter
from ._coloring import Coloring, change_unit, in_arms
from ._figure import Axes, Plot, Title, finish, letters, n_columns, panels, type_size
from ._guides import color_bar
from ._scales import DIVERGING, Limit, around_zero, limits
from ._text import words, wrapped

MAX_FATE_PANELS = 12
# A fate below both of these, in its likeliest cell and on average, would get a panel of one colour.
VISIBLE_PEAK, VISIBLE_MEAN = 0.2, 0.02


@shared_docs
def prediction(
    adata: AnnData,
    outcome: str,
    basis: str = "umap",
    *,
    categories: Sequence[str] | None = None,
    size: float | None = None,
    cmap: str | None = None,
    title: Title = None,
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the source cells' predicted futures on an embedding, a panel for each fate.

    Other cells are grey, and so are source cells that are too unlike the training cells to trust. A comparison of
    arms is red where ``condition`` has more than ``control``, and blue where it has less.

    Parameters
    ----------
    adata
        Cells with a prediction.
    outcome
        The prediction's name, as in :func:`~cell2state_sc.get.prediction`.
    {basis}
    categories
        The fates to draw. By default up to 12 of the most likely or, of two, the first. Fates that are rare
        and stay below 0.2 in every cell are left out, and a line below names them.
    {size}
    cmap
        The colour map.
    {title}
    {limits}
    {key}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type")
    >>> figure = c2s.pl.prediction(adata, "cell_type", "pca", return_fig=True)
    """
    fit = Stored(adata, key)
    found, table, points = predictions.find(fit, outcome), predictions.read(fit, outcome), layout(adata, basis)
    n_axes = None if ax is None else np.size(ax)
    columns = _visible_columns(table, n_axes) if categories is None else [text(name) for name in as_list(categories)]
    for name in columns or [""]:
        check_choice("categories", name, tuple(table.columns))

    shown = drawn(np.flatnonzero(fit.is_familiar[fit.is_source]))[: max(20_000, 100_000 // len(columns))]
    cells, values = points[np.flatnonzero(fit.is_source)[shown]], table[columns].to_numpy()[shown]
    of_clones = Question(found.outcome).is_of_clones(adata)
    label, default_cmap, default = _scale(fit, found, values, of_clones=of_clones)
    scale = {"cmap": cmap or default_cmap} | limits(values, vmin, vmax, default)
    axes = panels(ax, len(columns), panel_size(len(columns)))
    for i, (panel, name) in enumerate(zip(axes, columns, strict=True)):
        backdrop(panel, points)
        # Of many fates each is rare, and would lie hidden under the cells that lack it.
        order = np.argsort(np.abs(values[:, i])) if len(found.categories) > 2 else slice(None)
        coloring = Coloring(_title(found, name, of_clones=of_clones) + in_arms(found), values[order, i])
        dots = scatter(panel, cells[order], coloring, size=size, **scale)
        if i == (n_columns(len(axes)) if ax is None else len(axes)) - 1:  # One bar serves all, as they share a scale.
            color_bar(panel, dots, label)
    if categories is None and table.shape[1] > 2 and (others := table.columns.difference(columns, sort=False)).size:
        _say_left_out(axes, list(others), is_own=ax is None)
    return finish("prediction", axes, title, show, return_fig)


def _say_left_out(axes: list[Axes], fates: list[str], *, is_own: bool) -> None:
    """Under the figure or, in one of the user's, under the last panel."""
    names = ", ".join(fates[:MAX_FATE_PANELS]) + f" and {len(fates) - MAX_FATE_PANELS} more" * (
        len(fates) > MAX_FATE_PANELS
    )
    width = letters(axes[-1], n_columns(len(axes)) if is_own else 1)
    note, size = wrapped(f"Less likely, and not drawn: {names}", width, 4), 0.9 * type_size(axes[-1])
    if is_own:
        axes[-1].figure.supxlabel(note, fontsize=size)
    else:
        axes[-1].annotate(note, (0.5, 0), xycoords="axes fraction", ha="center", va="top", fontsize=size)


def _visible_columns(table: pd.DataFrame, n_axes: int | None) -> list[str]:
    if table.shape[1] <= 2:
        return ["True"] if list(table.columns) == ["False", "True"] else [table.columns[0]]
    peaks, means = table.abs().max(), table.abs().mean()
    visible = (peaks >= min(VISIBLE_PEAK, peaks.max())) | (means >= VISIBLE_MEAN)
    visible |= n_axes == min(table.shape[1], MAX_FATE_PANELS)  # The user has made room for all.
    return list(table.columns.intersection(means[visible].nlargest(MAX_FATE_PANELS).index))


def _title(found: Prediction, name: str, *, of_clones: bool) -> str:
    if not found.categories:
        return f"Predicted {found.outcome}" if of_clones else f"Descendants' {found.outcome}"
    if found.categories == ["False", "True"]:
        return f"{words(found.outcome)} is {name}"
    others = [other for other in found.categories if other != name]
    return f"{name}, not {others[0]}" if len(others) == 1 else name


def _scale(
    fit: Stored, found: Prediction, values: np.ndarray, *, of_clones: bool
) -> tuple[str, str | None, tuple[Limit, Limit]]:
    """The colour bar's label, and its default colour map and limits."""
    if found.control is not None:
        return change_unit(fit, found), DIVERGING, around_zero(values, 99.5)
    if found.categories:
        is_pair = len(found.categories) == 2 and found.categories != ["False", "True"]
        return "probability", "coolwarm" if is_pair else None, (0, 1)
    if of_clones:
        amount = "expected amount" if fit.params["bulk_key"] else "expected descendants"
        return "probability" if found.outcome == "survival" else amount, None, (0, "p99.5")
    return "expected mean", None, ("p0", "p100")
