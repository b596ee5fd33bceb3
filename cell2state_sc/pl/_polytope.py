import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .._adapter.columns import as_list
from .._checks import check_choice
from .._docs import shared_docs
from .._store.stored import Stored
from . import _views
from ._cells import drawn, name_groups, scatter
from ._coloring import Coloring
from ._colors import vertex_palette
from ._figure import DARK, Axes, Plot, finish, panels
from ._guides import color_bar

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
        Obs columns or genes, a panel for each. By default the vertex labels.
    view
        ``"3d"``: the three leading axes of the embedding. ``"ball"``: the same, with each cell moved onto the unit
        sphere, as in the paper's figure 3c. ``"flat"``: the vertices on a circle, like ones side by side; with more
        than three, different mixtures can share a spot. By default ``"3d"`` for four vertices, else ``"flat"``.
    angle
        Elevation and azimuth of a 3-D view, in degrees. By default one that keeps the vertices apart.
    {size}
    cmap
        The colour map for numbers.
    interactive
        Make a Plotly figure that can be rotated, for one ``color``. It needs the ``interactive`` extra.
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
    placed, colors = VIEWS[view](fit.embedding[rows].astype("f8"), positions), vertex_palette(fit)
    note = "" if len(positions) else textwrap.fill(f"No vertices: {fit.evidence.weakness}", 45)
    angle = angle or (_views.camera(placed.vertices) if view != "flat" else (90, -90))
    if interactive:
        from ._interactive import figure

        return figure(
            placed, colorings[0], colors, note, angle=angle, size=size, cmap=cmap, show=show, return_fig=return_fig
        )

    axes = panels(ax, len(colorings), (5, 4.3), ncols=3, projection=None if view == "flat" else "3d")
    for panel, coloring in zip(axes, colorings, strict=True):
        if view == "flat":
            panel.set_aspect("equal")
            panel.margins(0.08)
        else:
            _stage(panel, placed, angle, sphere=view == "ball")
        panel.set_axis_off()
        dots = scatter(panel, placed.cells, coloring, size=size, cmap=cmap)
        if coloring.colors is None:
            color_bar(panel, dots)
        else:
            name_groups(panel, placed.cells, coloring, "auto")
        _frame(panel, placed, colors if coloring.of_vertices else dict.fromkeys(colors, DARK))
        if note:
            panel.annotate(note, (0.5, 0), xycoords="axes fraction", ha="center", va="top", fontsize="small")
    return finish("polytope", axes, None, show, return_fig)


def _stage(ax: Any, view: _views.View, angle: tuple[float, float], *, sphere: bool) -> None:
    """An undistorted 3-D box around the cells, drawn in the order given so that edges stay on top."""
    ax.computed_zorder = False
    ax.set_proj_type("ortho")
    ax.view_init(*angle)
    middle = view.vertices.mean(0) if len(view.vertices) and not sphere else np.zeros(3)
    reach = float(np.quantile(np.linalg.norm(view.cells - middle, axis=1), 0.99))
    reach = max(reach, 1.3 * np.linalg.norm(view.vertices - middle, axis=1).max(initial=0)) or 1
    ax.set(xlim=middle[0] + [-reach, reach], ylim=middle[1] + [-reach, reach], zlim=middle[2] + [-reach, reach])
    ax.set_box_aspect((1, 1, 1), zoom=1.65)
    if sphere:
        around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 73), np.linspace(0, np.pi, 37))
        surface = np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)
        ax.plot_wireframe(*surface, rstride=6, cstride=6, color="#dddddd", linewidth=0.4, zorder=0)


def _frame(ax: Any, view: _views.View, colors: dict[str, str]) -> None:
    """Edges, and each vertex's name on a stalk, clear of the cells that define it."""
    for edge in view.edges:
        ax.plot(*edge.T, color=DARK, linewidth=0.9, alpha=0.8, zorder=3)
    sight = _views.screen(ax.elev, ax.azim) if ax.name == "3d" else np.eye(2)
    places = _views.label_places(view.vertices, sight)
    for vertex, place, (name, color) in zip(view.vertices, places, colors.items(), strict=False):  # not the center
        ax.plot(*np.transpose([vertex, place]), "-o", color=DARK, markevery=[0], markersize=3, linewidth=0.6, zorder=3)
        badge = {"boxstyle": "circle,pad=0.25", "facecolor": "white", "edgecolor": color, "linewidth": 1.8}
        ax.text(*place, name, ha="center", va="center", fontsize="small", weight="bold", bbox=badge, zorder=4)
