from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter.columns import as_list, listed, suggestion, text
from .._adapter.measured import Measured
from .._adapter.outcomes import as_floats, values_of
from .._checks import check_choice, check_count
from .._core.compute.arrays import Array, even_sample
from .._core.infer.estimate import SIGNIFICANT
from .._core.infer.means import Mean
from .._docs import shared_docs
from .._store import predictions
from .._store.stored import Stored
from ._figure import BLUE, COLUMN, MIDDLE, PAGE, Axes, Plot, Title, finish, letters, panels, set_title
from ._text import words, wrapped

MAX_GENES = 24
CLONES_PER_POINT, MAX_TREND_POINTS = 15, 12  # With fewer clones a band is too wide to read.
TREND_CELLS = 20_000  # The bands are then as thin as the line.


@shared_docs
def trends(
    adata: AnnData,
    outcome: str,
    genes: str | Sequence[str],
    *,
    category: str | None = None,
    title: Title = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw early expression along the held-out prediction, with 95% bands that count clones, or subjects.

    The barcoded source cells are sorted by their prediction and cut into up to 12 equal parts. The prediction is made
    from expression, so a trend describes it. :func:`~cell2state_sc.tl.fate_markers` tests a gene against the outcome.
    A prediction that failed its held-out test is drawn in grey, and its axis says so.

    Parameters
    ----------
    {adata}
    outcome
        The name of a prediction from :func:`~cell2state_sc.tl.predict`.
    genes
        Up to 24 genes, or obs columns of numbers. Each gets a panel.
    category
        The fate whose probability is drawn, if the prediction has several.
    {title}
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
    >>> figure = c2s.pl.trends(adata, "cell_type", adata.var_names[:3], category="A", return_fig=True)
    """
    fit, names = Stored(adata, key), list(dict.fromkeys(as_list(genes)))
    check_count("The number of `genes`", len(names), 1, MAX_GENES)
    table, found = predictions.read(fit, outcome), predictions.find(fit, outcome)
    check_choice("category", category if category is None else text(category), tuple(found.categories) or (None,))
    units = fit.futures.units
    cells, weights = even_sample(units.row_weights(adata.n_obs)[units.rows], TREND_CELLS)
    rows, unit = units.rows[cells], units.unit[units.clone[cells]]
    predicted = table[outcome if category is None else text(category)].to_numpy()[np.cumsum(fit.is_source)[rows] - 1]
    values = _values(adata, names, rows)

    n_points = int(np.clip(units.n_clones // CLONES_PER_POINT, 2, MAX_TREND_POINTS))
    shares = np.arange(1, n_points) / n_points
    order = np.argsort(predicted)
    edges = predicted[order][np.searchsorted(np.cumsum(weights[order]), shares * weights.sum())]
    part = np.searchsorted(edges, predicted)
    points = []
    for own in part == np.unique(part)[:, None]:
        mean = Mean.of(values[own], weights[own], unit[own])
        points.append(
            [
                np.full(len(names), np.average(predicted[own], weights=weights[own])),
                mean.value,
                *mean.interval("number"),
            ]
        )
    x, means, low, high = np.array(points).transpose(1, 2, 0)  # each is genes x points

    ncols = min(len(names), 3 if len(names) in (3, 5, 6, 9) else 2 if len(names) <= 4 else 4)
    axes = panels(
        ax, len(names), (COLUMN, 2.2) if len(names) == 1 else (min(COLUMN / 2, PAGE / ncols), 1.45), ncols=ncols
    )
    label = (
        f"predicted {words(outcome)}"
        if category is None
        else f"predicted {'change in' if found.control else 'share of'} {category}"
    )
    color = BLUE
    if found.test is not None and not found.test.decisive < SIGNIFICANT:
        color, label = MIDDLE, f"{label}: may be noise"
        _log.warn(f"The prediction {outcome!r} did not pass its held-out test, so trends along it may be noise.")
    for i, (panel, name) in enumerate(zip(axes, names, strict=True)):
        least = -np.inf if values[:, i].min() < 0 else 0
        panel.fill_between(x[i], low[i].clip(least), high[i], color=color, alpha=0.2, linewidth=0)
        panel.plot(x[i], means[i], ".-", color=color, linewidth=0.9, markersize=2.5)
        panel.locator_params(nbins=4)
        panel.set_xlabel(wrapped(label, letters(panel, 0.8), 3) * (i >= len(names) - ncols))
        panel.set_ylabel(("early value" if name in adata.obs.columns else "early log expression") * (i % ncols == 0))
        set_title(panel, str(name))
    return finish("trends", axes, title, show, return_fig)


def _values(adata: AnnData, names: list[str], rows: Array) -> Array:
    """Cells x names. Genes are read as `tl.fate_markers` reads them."""
    table = pd.DataFrame(index=range(len(rows)))
    if genes := [name for name in names if name not in adata.obs.columns]:
        measured = Measured.read(adata, None, None)
        position = pd.Index(measured.names).get_indexer(genes)
        if absent := list(np.compress(position < 0, genes)):
            raise KeyError(f"`genes`: adata has no {listed(absent)}.{suggestion(absent[0], measured.names)}")
        blocks = [block[:, position] for _, block in measured.chunks(rows, np.zeros((len(rows), 2)))]
        table[genes] = sp.vstack(blocks).toarray()
    for name in set(names) - set(genes):
        table[name] = as_floats(values_of(adata, name, "genes").iloc[rows])
        if table[name].isna().any():
            raise ValueError(f"`genes`: some barcoded source cells have no number in {name!r}. Leave those cells out.")
    return table[names].to_numpy("f8")
