"""The polytope as a Plotly figure."""

import html
from typing import Any

import numpy as np

from ._cells import dot_size
from ._coloring import Coloring
from ._colors import MAX_LEGEND
from ._figure import DARK, GREY
from ._scales import limits
from ._views import View, label_places, screen, toward_viewer

STALK = 45  # pixels from a vertex to the middle of its name: enough to clear the cells around it


def _text(label: str) -> str:
    """Plotly reads HTML in every label, and mathematics between dollar signs."""
    return html.escape(label, quote=False).replace("$", "&#36;")


def _badges(vertices: np.ndarray, labels: list[str], sight: np.ndarray) -> list[dict[str, Any]]:
    """Each vertex's name on a stalk. Unlike text in the scene, an annotation is never hidden by the cells."""
    style = {"bgcolor": "white", "bordercolor": DARK, "arrowcolor": DARK, "arrowwidth": 1, "font": {"size": 14}}
    badges = []
    for vertex, place, label in zip(vertices, label_places(vertices, sight), labels, strict=True):
        right, up = sight @ (place - vertex)
        turn = np.arctan2(up, right)
        stalk = {"ax": STALK * np.cos(turn), "ay": -STALK * np.sin(turn), "arrowhead": 0}
        badges.append(dict(zip("xyz", vertex, strict=False)) | {"text": label} | stalk | style)
    return badges


def figure(
    view: View,
    coloring: Coloring,
    names: list[str],
    note: str,
    *,
    angle: tuple[float, float],
    size: float | None,
    cmap: str | None,
    vmin: float | None,
    vmax: float | None,
) -> Any:
    from matplotlib import pyplot as plt
    from matplotlib.colors import to_hex

    try:
        import plotly.graph_objects as go
    except ImportError:
        raise ImportError(
            "interactive=True needs Plotly: `pip install plotly`, or this package's `interactive` extra."
        ) from None

    def trace(points: np.ndarray, **style: Any) -> Any:
        kind = go.Scatter3d if points.shape[1] == 3 else go.Scattergl
        return kind(**dict(zip("xyz", points.T.astype("f4"), strict=False)), **style)

    def dots(rows: Any, name: str | None, **marker: Any) -> Any:
        marker["size"] = max(1.5, np.sqrt(size or dot_size(len(view.cells))))
        hover = (
            {"hoverinfo": "name", "hoverlabel": {"namelength": -1}}
            if name
            else {"hovertemplate": "%{marker.color:.3g}<extra></extra>"}
        )
        return trace(
            view.cells[rows], mode="markers", marker=marker, name=name and _text(name), showlegend=bool(name), **hover
        )

    values = coloring.values
    if coloring.colors is None:
        missing, scale = ~np.isfinite(values), [to_hex(color) for color in plt.get_cmap(cmap)(np.linspace(0, 1, 32))]
        ends = limits(values, vmin, vmax, ("p0", "p100"))  # Plotly takes both or neither.
        bar = {
            "colorscale": scale,
            "colorbar": {"len": 0.6, "thickness": 12, "title": {"text": coloring.change, "side": "right"}},
        }
        traces = [dots(~missing, None, color=values[~missing], cmin=ends["vmin"], cmax=ends["vmax"], **bar)]
    elif len(coloring.colors) <= MAX_LEGEND:
        missing = values < 0
        traces = [dots(values == i, name, color=color) for i, (name, color) in enumerate(coloring.colors.items())]
    else:
        missing = values < 0
        traces = [dots(~missing, None, color=np.array(list(coloring.colors.values()))[values[~missing]])]
        traces[0].update(
            hovertemplate=None, hoverinfo="text", hovertext=np.array([*map(_text, coloring.colors)])[values[~missing]]
        )
    traces += [dots(missing, "NA", color=GREY)] if missing.any() else []
    quiet = {"showlegend": False, "hoverinfo": "skip"}
    traces += [trace(edge, mode="lines", line={"color": DARK, "width": 2}, **quiet) for edge in view.edges]
    labels = [_text(name) for name in names]
    if names:
        tips = {"marker": {"color": DARK, "size": 4}, "text": labels, "hoverinfo": "text", "showlegend": False}
        traces.append(trace(view.vertices, mode="markers", **tips))
    is_flat = view.cells.shape[1] == 2
    badges = _badges(view.vertices, labels, np.eye(2) if is_flat else screen(*angle))
    eye = 2.3 * toward_viewer(*np.radians(angle))  # far enough to leave room for the names

    hidden = {"visible": False}
    return go.Figure(traces).update_layout(
        title=_text(coloring.title) + ("<br>" + note.replace("\n", " ") if note else ""),
        template="simple_white",
        legend={"itemsizing": "constant", "orientation": "v" if coloring.colors else "h"},
        scene={
            "xaxis": hidden,
            "yaxis": hidden,
            "zaxis": hidden,
            "aspectmode": "data",
            "annotations": [] if is_flat else badges,
            "camera": {"eye": dict(zip("xyz", eye, strict=True))},
        },
        annotations=badges if is_flat else [],
        xaxis=hidden,
        yaxis=hidden | {"scaleanchor": "x"},
        margin={"l": 0, "r": 0, "b": 0, "t": 60},
    )
