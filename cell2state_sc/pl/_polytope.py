import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from anndata import AnnData

from .._adapter.columns import as_list
from .._checks import check_choice
from .._docs import shared_docs
from .._store.stored import Stored
from . import _views
from ._cells import drawn, name_groups, scatter
from ._coloring import Coloring
from ._figure import COLUMN, DARK, Axes, Plot, Title, finish, panels, should_show, type_size
from ._frame import frame, stage
from ._guides import BELOW, MARGIN, color_bar
from ._scales import Limit, Palette, recolored

VIEWS = {"3d": _views.solid, "ball": _views.ball, "flat": _views.flat}


@shared_docs
def polytope(
    adata: AnnData,
    *,
    color: str | Sequence[str] | None = None,
    view: Literal["3d", "ball", "flat"] | None = None,
    angle: tuple[float, float] | None = None,
    size: float | None = None,
    cmap: str | None = None,
    interactive: bool = False,
    title: Title = None,
    legend_loc: str | None = "auto",
    palette: Palette = None,
    vmin: Limit = None,
    vmax: Limit = None,
    key: str = "cell2state",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the source cells between the vertices. Without vertices it draws the cloud and says why.

    Of more than 100,000 source cells, that many are drawn at random.

    Parameters
    ----------
    {adata}
    color
        Obs columns, genes, predictions or predicted fates, a panel for each. By default the vertex labels. If
        several predictions have a fate, name it as ``"{prediction}:{fate}"``.
    view
        ``"3d"``: the three leading axes of the embedding, or of the outcome whose vertices these are.
        ``"ball"``: the same, with each cell moved onto the unit sphere, as in the paper's figure 3c; edges on its far
        side are dotted. ``"flat"``: the vertices on a circle, like ones side by side; with more than three,
        different mixtures can share a spot. By default ``"3d"`` for four vertices, else ``"flat"``.
    angle
        Elevation and azimuth of a 3-D view, in degrees. By default one that keeps the vertices apart.
    {size}
    cmap
        The colour map for numbers.
    interactive
        Make a Plotly figure that can be rotated, for one ``color``. It needs the ``interactive`` extra.
    {title}
    {legend_loc}
        ``"on data"`` puts each name on its cells.
    {palette}
    {limits}
    {key}
    ax
        Axes to draw on, one for each panel. The 3-D views need ``projection="3d"``.
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}
    An interactive figure is returned if not shown.

    Examples
    --------
    >>> figure = c2s.pl.polytope(adata, color=["cell2state_vertex", "primedA_1"], return_fig=True)
    """
    check_choice("view", view, (*VIEWS, None))
    fit = Stored(adata, key)
    rows, positions = drawn(np.flatnonzero(fit.is_source)), fit.polytope.positions
    given_3d = None if ax is None else all(axes.name == "3d" for axes in np.ravel(ax))
    view = view or ("3d" if (interactive or len(positions) == 4 if given_3d is None else given_3d) else "flat")
    if given_3d is not None and given_3d != (view != "flat"):
        raise ValueError(f"view={view!r} needs axes made {'without' if given_3d else 'with'} projection='3d'.")
    fit.vertices()  # Refuses renamed vertices, whose cells would not match their badges.
    colorings = [Coloring.of(fit, name, rows) for name in as_list(fit.keys("vertex") if color is None else color)]
    if not colorings or (interactive and (len(colorings) > 1 or ax is not None)):
        raise ValueError("`color` needs at least one name. With interactive=True it takes one, and there is no `ax`.")
    colorings = [replace(each, colors=each.colors and recolored(each.colors, palette)) for each in colorings]
    scales: list[dict] = [each.limits(vmin, vmax) | {"cmap": cmap or each.default_cmap} for each in colorings]
    placed, outlines = VIEWS[view](fit.placed[rows].astype("f8"), positions), dict.fromkeys(fit.vertex_names, DARK)
    verdict = "These vertices may be noise" if len(positions) else "No vertices"
    note = fit.record.vertex_weakness and textwrap.fill(f"{verdict}: {fit.record.vertex_weakness}", 45)
    angle = angle or (_views.camera(placed.vertices) if view != "flat" else (90, -90))
    if interactive:
        from ._interactive import figure

        coloring = colorings[0] if title is None else replace(colorings[0], title=str(as_list(title)[0]))
        result = figure(placed, coloring, fit.vertex_names, note, angle=angle, size=size, **scales[0])
        result.update_layout(showlegend=legend_loc not in (None, "none"))
        return result if return_fig or not should_show(show) else result.show()

    axes = panels(ax, len(colorings), (COLUMN, 2.9), ncols=2, projection=None if view == "flat" else "3d")
    for panel, coloring, scale in zip(axes, colorings, scales, strict=True):
        if view != "flat":
            stage(panel, placed, angle)
        dots = scatter(panel, placed.cells, coloring, size=size, **scale)
        own = coloring.colors if coloring.of_vertices and coloring.colors else {}
        frame(panel, placed, outlines | own)
        if coloring.colors is None:
            color_bar(panel, dots, coloring.change)
        elif legend_loc != "auto" or not coloring.of_vertices:  # The vertices' names are their legend.
            # Long labels beside long names would leave the cells no room.
            # In 3-D the layout does not see the vertices' names, which would reach into the margin.
            has_long_names = view != "flat" and max(map(len, fit.vertex_names), default=0) > 8
            is_wide = len(coloring.colors) <= 12 and (has_long_names or max(map(len, coloring.colors), default=0) > 14)
            name_groups(panel, placed.cells, coloring, legend_loc, BELOW if is_wide else MARGIN)
        if note:
            panel.annotate(note, (0.5, 0), xycoords="axes fraction", ha="center", va="top", fontsize=type_size(panel))
    return finish("polytope", axes, title, show, return_fig)
