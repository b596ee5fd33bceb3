"""The polytope's edges and the names of its vertices, and the 3-D box around them."""

from typing import Any

import numpy as np

from . import _views
from ._figure import DARK, LETTER, letters, room, type_size
from ._text import wrapped

RADIUS = 0.3  # of a flat polytope, roughly, as a share of its panel
EDGE = {"color": DARK, "linewidth": 0.6, "alpha": 0.8, "zorder": 3}  # thin, as it lies over the cells


def stage(ax: Any, view: _views.View, angle: tuple[float, float]) -> None:
    """An undistorted 3-D box around the cells, drawn in the order given so that edges stay on top."""
    ax.computed_zorder = False
    ax.set_proj_type("ortho")
    ax.view_init(*angle)
    middle = view.vertices.mean(0) if len(view.vertices) and not view.is_ball else np.zeros(3)
    reach = float(np.quantile(np.linalg.norm(view.cells - middle, axis=1), 0.99))
    reach = max(reach, 1.3 * np.linalg.norm(view.vertices - middle, axis=1).max(initial=0)) or 1
    ax.set(xlim=middle[0] + [-reach, reach], ylim=middle[1] + [-reach, reach], zlim=middle[2] + [-reach, reach])
    ax.set_box_aspect((1, 1, 1), zoom=1.65)
    if view.is_ball:
        around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 73), np.linspace(0, np.pi, 37))
        surface = np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)
        ax.plot_wireframe(*surface, rstride=6, cstride=6, color="#dddddd", linewidth=0.4, zorder=0)


def frame(ax: Any, view: _views.View, colors: dict[str, str]) -> None:
    """Edges, and each vertex's name on a stalk, clear of the cells that define it."""
    ax.set_axis_off()
    if ax.name != "3d":
        ax.set_aspect("equal", adjustable="datalim")
        ax.margins(0.02)
    for edge in view.edges:
        if view.is_ball:  # Solid on the far side, an arc would seem to cross those on the near side.
            ax.plot(*edge.T, ":", **EDGE)
            is_near = edge @ _views.toward_viewer(*np.radians([ax.elev, ax.azim])) > 0
            edge = np.where(is_near[:, None], edge, np.nan)
        ax.plot(*edge.T, **EDGE)
    sight = _views.screen(ax.elev, ax.azim) if ax.name == "3d" else np.eye(2)
    places, size = _views.label_places(view.vertices, sight), 0.9 * type_size(ax)
    names = [wrapped(name, max(16, letters(ax, 0.26)), 3) for name in colors]
    for vertex, place, name, color in zip(view.vertices, places, names, colors.values(), strict=False):  # no center
        ax.plot(*np.transpose([vertex, place]), "-o", color=DARK, markevery=[0], markersize=2, linewidth=0.5, zorder=3)
        badge = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": color, "linewidth": 1.1}
        outward = sight @ (place - vertex)
        right, up = np.sign(outward) * (np.abs(outward) > 0.3 * np.linalg.norm(outward))
        # A name grows away from the cells: up or down where it can, as it is wider than tall.
        ha = "center" if up and abs(outward[1]) > abs(outward[0]) * 1.2 else ("right", "center", "left")[int(right) + 1]
        va = ("top", "center", "bottom")[int(up) + 1]
        if ax.name == "3d":  # No layout makes room for text in 3-D, so a name that grew sideways would leave the page.
            ha, va = "center", "bottom" if outward[1] > 0 else "top"
        ax.text(*place, name, ha=ha, va=va, ma="center", fontsize=size, linespacing=0.95, bbox=badge, zorder=4)
        if ax.name != "3d":  # The title and the legend must clear the names.
            lines, per_letter = name.split("\n"), size / 72 / (RADIUS * min(room(ax)))
            width = LETTER * max(map(len, lines)) * (ha != "center")
            ax.update_datalim([place + per_letter * np.array([right * width, up * (len(lines) + 0.4)])])
