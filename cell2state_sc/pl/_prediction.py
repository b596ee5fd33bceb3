from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from .._adapter.columns import as_list, text
from .._checks import check_choice
from .._docs import shared_docs
from .._store import predictions
from .._store.stored import Stored
from ._colors import Coloring, backdrop, drawn, layout, scatter
from ._figure import Axes, Plot, finish, panels


@shared_docs
def prediction(
    adata: AnnData,
    outcome: str,
    basis: str = "umap",
    *,
    categories: Sequence[str] | None = None,
    size: float | None = None,
    cmap: str | None = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the source cells' predicted futures on an embedding, a panel for each fate.

    Other cells are grey, and so are source cells that are too unlike the training cells to trust.

    Parameters
    ----------
    adata
        Cells with a prediction.
    outcome
        As it was given to :func:`~cell2state_sc.tl.predict`.
    {basis}
    categories
        The fates to draw. By default up to 12 of the most likely or, of two, the first.
    {size}
    cmap
        The colour map.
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
    table, points = predictions.read(fit, outcome), layout(adata, basis)
    numeric = not predictions.find(fit, outcome).categories
    columns = list(
        table.columns[:1] if table.shape[1] <= 2 else table.columns.intersection(table.mean().nlargest(12).index)
    )
    boolean = list(table.columns) == ["False", "True"]
    columns = ["True"] if boolean else columns
    columns = columns if categories is None else [text(name) for name in as_list(categories)]
    for name in columns or [None]:
        check_choice("categories", name, tuple(table.columns))

    shown = drawn(np.flatnonzero(fit.is_familiar[fit.is_source]))[: max(20_000, 100_000 // len(columns))]
    cells = points[np.flatnonzero(fit.is_source)[shown]]
    axes = panels(ax, len(columns), (3.8, 3.2) if len(columns) > 1 else (5, 4.2))
    for panel, name in zip(axes, columns, strict=True):
        title = f"descendants' {name}" if numeric else f"P({name})"
        scale = {"cmap": cmap} if numeric else {"cmap": cmap, "vmin": 0, "vmax": 1}
        if boolean:
            title = f"P({outcome} is {name})"
        elif table.shape[1] == 2:
            title, scale["cmap"] = f"P({name}, not {table.columns.drop(name)[0]})", cmap or "coolwarm"
        backdrop(panel, points)
        coloring = Coloring(title, table[name].to_numpy()[shown])
        scatter(panel, cells, coloring, size=size, **scale)
    return finish(axes, show, return_fig)
