from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get, tl
from .._adapter.expression import Expression
from .._adapter.question import Question
from .._core.design.units import MIN_CLONES
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from .._store.colors import vertex_palette
from .._store.stored import Stored
from . import _fate_markers, _forest, _vertex_fates, _views
from ._cells import backdrop, drawn, layout, name_groups, scatter
from ._coloring import Coloring
from ._evidence import evidence_bars, evidence_rows
from ._figure import PAGE, TYPE, Axes, Plot, Title, finish, new_figure, prepared, say, set_title
from ._frame import frame
from ._text import plain

PANEL_POINTS = 25_000  # More would only cover each other in a panel of 55 mm.
N_GENES = 18  # about as many rows as fit beside eleven fates
Panel = tuple[str, float, Callable[[Axes], None]]  # its title, its relative width, and what draws it
Row = tuple[float, list[Panel]]  # its height in inches, and its panels


@shared_docs
def overview(
    adata: AnnData,
    outcome: str,
    *,
    basis: str = "umap",
    title: Title = None,
    key: str = "cell2state",
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the analysis as one figure of lettered panels, 180 mm wide.

    The panels are the held-out tests of :func:`~cell2state_sc.get.evidence`, the polytope, the vertices on your
    layout, :func:`~cell2state_sc.pl.vertex_fates` and, if ``adata`` has unscaled expression,
    :func:`~cell2state_sc.pl.fate_markers`. Run :func:`~cell2state_sc.tl.predict` first, and the first panel has the
    outcome's own test too. Of a fit without signal the figure says so, and it draws no vertices, even forced ones.
    The center's fates are left out if it has under ten clones.
    Where subjects are counted, each is a dot among the fates. If each lies in one of two compared arms, that panel
    shows the effect of each vertex in each subject, and the difference between the arms.

    Parameters
    ----------
    {adata}
    outcome
        An obs column, a gene, ``"survival"`` or ``"growth"``, which is drawn for each arm if the fit has arms.
        Or the name of a prediction, such as ``"survival_A_vs_DMSO"``, for its categories and its arms. Only
        such a comparison tells resistance from general fitness.
    {basis}
    {title}
    {key}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type")
    >>> figure = c2s.pl.overview(adata, "cell_type", basis="pca", return_fig=True)
    """
    from matplotlib import rc_context, rcParams

    fit, tests = Stored(adata, key), get.evidence(adata, key=key)
    questions = _questions(fit, outcome)
    evidence = partial(evidence_bars, fit=fit, table=tests, outcome=questions[0].outcome)
    first: list[Panel] = [("What is predicted", 1, evidence)]
    second: list[Panel] = []
    heights = [0.0]
    if fit.vertex_names and not fit.evidence.weakness:
        first += [
            ("Early cells between the vertices", 1.1, partial(_polytope, fit=fit)),
            ("Vertices on the layout", 1, partial(_on_layout, fit=fit, points=layout(adata, basis))),
        ]
        fates = _fates(fit, questions)
        by_arm = _forest.has_own_arms(fates)  # A subject then has no contrast of its own, to stand on a bar.
        became = partial(_forest.strips if by_arm else _vertex_fates.draw, table=fates, colors=vertex_palette(fit))
        second += [("What their clones became", 1, became)]
        heights += [_forest.strips_height(fates) if by_arm else 0.85 * _vertex_fates.height(fates) + 0.2]
    else:
        questions[0].observe(adata, fit.futures, fit.clones)  # A misspelt outcome is refused all the same.
        reason = fit.evidence.weakness or "the fit has no vertices"
        first += [("No states", 1, partial(say, message=f"No states are drawn, as {reason}."))]
    if _has_expression(adata):
        table = _markers(fit, questions)
        found = table[(table["pvals_adj"] < SIGNIFICANT) & (table["scores"] > 0)]
        n_found = len(found.filter(["group", "condition"]).drop_duplicates())
        genes = _fate_markers.top_genes(table, int(np.clip(N_GENES // max(n_found, 1), 1, 10)), SIGNIFICANT)
        draw = partial(_fate_markers.draw, table=table, genes=genes, pval_cutoff=SIGNIFICANT)
        (second or first).append(("Early genes that go with it" if second else "Early genes", 1, draw))
        heights += [1 + 0.115 * len(genes)]

    top = max(2.2, 0.55 + 0.3 * len(evidence_rows(fit, questions[0].outcome)))
    rows = [(top, first), (max(heights), second)] if second else [(max(top, *heights), first)]
    if len(second) == 1:  # Four panels make a square.
        rows = [(top, first[:2]), (max(2.6, *heights), [first[2], *second])]
    with rc_context({"font.size": min(TYPE, rcParams["font.size"])}):
        axes = _lettered(rows)
        if isinstance(title, str):
            axes[0].figure.figure.suptitle(plain(title))
        return finish("overview", axes, None if isinstance(title, str) else title, show, return_fig)


def _questions(fit: Stored, name: str) -> list[Question]:
    """That of the prediction with this name, or else the outcome in each arm."""
    if isinstance(name, str) and (found := fit.record.predictions.get(name)):
        categories = found.categories or None
        return [Question(found.outcome, categories, found.condition, found.control)]
    return [Question(name, condition=arm) for arm in Question(name).conditions(fit.record.arms)]


def _fates(fit: Stored, questions: list[Question]) -> pd.DataFrame:
    asked, arms = questions[0], [each.condition for each in questions if each.condition is not None]
    may_count = bool(fit.params["subject_key"] or (fit.params["replicate_key"] and asked.control is not None))
    options = vars(replace(asked, condition=arms or None))
    table = tl.vertex_fates(fit.adata, **options, per_subject=may_count, key=fit.keys.key)
    if table.loc[table["group"] == "center", "n_clones"].max() < MIN_CLONES:  # Its interval would set the scale.
        table = table[table["group"] != "center"]
    return table[table["subject"].isna()] if may_count and "n_subjects" not in table else table


def _has_expression(adata: AnnData) -> bool:
    return adata.X is not None and adata.n_vars > 0 and not Expression.unscaled(adata, None).is_scaled


def _markers(fit: Stored, questions: list[Question]) -> pd.DataFrame:
    """The tables of all arms as one."""
    tables = [tl.fate_markers(fit.adata, **vars(asked), key=fit.keys.key) for asked in questions]
    return pd.concat(tables, ignore_index=True)


def _vertices(fit: Stored) -> tuple[np.ndarray, Coloring]:
    rows = drawn(np.flatnonzero(fit.is_source))[:PANEL_POINTS]
    return rows, Coloring.of(fit, fit.keys("vertex"), rows)


def _polytope(ax: Axes, fit: Stored) -> None:
    rows, coloring = _vertices(fit)
    view = _views.flat(fit.placed[rows].astype("f8"), fit.polytope.positions)
    scatter(ax, view.cells, coloring)
    frame(ax, view, vertex_palette(fit))


def _on_layout(ax: Axes, fit: Stored, points: np.ndarray) -> None:
    rows, coloring = _vertices(fit)
    backdrop(ax, points)
    scatter(ax, points[rows], coloring)
    name_groups(ax, points[rows], coloring, "auto")
    if not fit.is_source.all():
        ax.text(0.5, 0, "pale grey: other times", transform=ax.transAxes, ha="center", va="top", fontsize="small")


def _lettered(rows: list[Row]) -> list[Axes]:
    """Each panel is a subfigure, so that long labels take no room from the others."""
    heights, axes = [height for height, _ in rows], []
    figure = new_figure((PAGE, sum(heights)), "constrained")
    strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights)[:, 0]
    for strip, (_, panels) in zip(strips, rows, strict=True):
        parts = strip.subfigures(1, len(panels), squeeze=False, width_ratios=[width for _, width, _ in panels])[0]
        for part, (title, _, draw) in zip(parts, panels, strict=True):
            axes.append(ax := prepared(part.add_subplot()))
            draw(ax)
            if ax.get_xlabel() in ("fate", "arm", "fate, arm", "early state"):  # It would read as a second title.
                ax.set_xlabel("")
            set_title(ax, title)
            part.text(0.01, 0.99, "abcde"[len(axes) - 1], va="top", weight="bold", fontsize=9)
    return axes
