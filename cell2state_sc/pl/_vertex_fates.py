import numpy as np
import pandas as pd

from .._core.compute.arrays import Array
from .._core.infer.estimate import SIGNIFICANT
from .._docs import shared_docs
from .._store.colors import default_palette, default_vertex_palette
from ._fate_grid import BESIDE, HALF, caption, group_names, measure_names, number, quantity, ruler
from ._figure import COLUMN, DARK, Axes, Plot, Title, finish, panels, room, type_size
from ._forest import EFFECT_COLUMNS, forests
from ._guides import mark_missing, name_columns, name_rows
from ._scales import Palette, recolored
from ._tables import SOLID, check_table

FATE_COLUMNS = {"group", "outcome", "n_clones", "mean", "low", "high", "effect", "pvalue_adj"}
MANY_DOTS = 200  # on one scale: more than patients or mice give


@shared_docs
def vertex_fates(
    table: pd.DataFrame,
    *,
    title: Title = None,
    palette: Palette = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw what each vertex's clones became, in each arm, with 95% intervals.

    The numbers in brackets count clones, and subjects if there are any. A bar is the mean as observed. It
    is solid where the vertex differs from the other cells at an adjusted p-value below 0.05, and a triangle then points
    up or down with its ``effect``, which is within replicates. A cross marks a value that is missing or could not be
    tested. The table's ``note`` says why. Where the rows are fates, each has a scale of its own, which
    is given on its right.

    A table made with ``per_subject=True`` is drawn as a forest plot of its ``effect``, with a panel for each fate or
    arm. Each subject has a row, and the diamond stands for all together. An arrow ends an interval that is cut.
    Subjects that lie in one arm are listed by arm, and the diamond is then the difference between the arms. More than
    40 subjects are drawn as unnamed dots, in one panel. More than five groups take the width of a page, and more than
    eleven are spread over several panels.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.vertex_fates`, with one ``condition`` or several.
    {title}
    {palette}
    {ax}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> figure = c2s.pl.vertex_fates(c2s.tl.vertex_fates(adata, "cell_type"), return_fig=True)
    """
    check_table(table, FATE_COLUMNS, "vertex_fates(adata, outcome)")
    groups = table["group"]
    names = list(groups.cat.categories if isinstance(groups.dtype, pd.CategoricalDtype) else groups.unique())
    colors = default_vertex_palette(names[:-1]) if names[-1] == "center" else default_palette(names)
    colors = recolored(colors | table.attrs.get("colors", {}), palette)
    if "subject" in table:
        check_table(table, set(EFFECT_COLUMNS), "vertex_fates(adata, outcome, per_subject=True)")
        axes = forests(ax, table, colors)
    else:
        axes = panels(ax, 1, (COLUMN, height(table)))
        draw(axes[0], table, colors)
    return finish("vertex_fates", axes, title, show, return_fig)


def _apart(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows for all together, and those of subjects, each with the number of its `bar` among the former."""
    is_own = table["subject"].notna() if "subject" in table else np.zeros(len(table), bool)
    overall, keys = table[~is_own], list(table.filter(["group", "outcome", "condition"]))
    return overall, table[is_own].merge(overall[keys].assign(bar=np.arange(len(overall))), on=keys)


def height(table: pd.DataFrame) -> float:
    """In inches, in print."""
    table = _apart(table)[0]
    names = group_names(table)[0], measure_names(table)[0]
    is_wordy = min(each.str.len().max() for each in names) > 14  # The columns' names then stand upright.
    return 1.35 + 0.7 * is_wordy + 0.2 * max(each.nunique() for each in names)


def draw(ax: Axes, table: pd.DataFrame, colors: dict[str, str]) -> None:
    """A table of bars. The rows are the groups or the measures, whichever are more. Subjects are dots."""
    from matplotlib.colors import to_rgba_array

    table, dots = _apart(table)
    bar, own = dots["bar"].to_numpy(), dots["mean"].to_numpy(float)
    sides = group_names(table), measure_names(table)
    (row_names, row_title), (column_names, column_title) = sorted(sides, key=lambda side: -side[0].nunique())
    y, rows = pd.factorize(row_names)
    x, columns = pd.factorize(column_names)
    numbers = table[["mean", "low", "high"]].to_numpy(float)
    mean, low, high = numbers.T
    # On the scale of the commonest fate, the rows of rare ones would be blank.
    has_row_scales = table["outcome"].nunique() > 1 and len(rows) > table["group"].nunique()
    scale = pd.factorize(table["outcome"])[0] if has_row_scales else np.zeros(len(table), int)
    width = 72 * room(ax)[0] / len(columns) / type_size(ax)
    ticks = [
        _ticks(np.append(numbers[scale == i], _usual(own[scale[bar] == i])), width) for i in range(scale.max() + 1)
    ]
    start, end = np.array([each[[0, -1]] for each in ticks])[scale].T

    def place(values: Array, at: Array | slice = slice(None)) -> Array:
        return x[at] - HALF + 2 * HALF * (values - start[at]) / (end - start)[at]

    known, zero = np.isfinite(mean), place(np.zeros(len(x)))
    faces = to_rgba_array([colors[group] for group in table["group"]])
    faces[:, 3] = np.where(table["pvalue_adj"] < SIGNIFICANT, 1, 0.25)
    ax.barh(y, 2 * HALF, 0.76, x - HALF, color="#f5f5f5", linewidth=0)
    ax.barh(y[known], (place(mean) - zero)[known], 0.76, zero[known], color=faces[known], linewidth=0)
    ax.hlines(y, place(low), place(high), color=DARK, linewidth=0.7)
    ax.vlines(zero, y - 0.5, y + 0.5, color=DARK, linewidth=0.5)
    if len(dots):
        subject, names = pd.factorize(dots["subject"])
        spread, area = (
            0.6 * ((subject + 0.5) / len(names) - 0.5),
            np.clip(2 / len(names), 0.02, 0.08) * type_size(ax) ** 2,
        )
        ax.scatter(
            place(own.clip(start[bar], end[bar]), bar),
            y[bar] + spread,
            area,
            DARK,
            linewidths=0,
            alpha=0.7,
            clip_on=False,
            zorder=3,
        )
    _mark_effects(ax, table, x + BESIDE, y)
    missing = ~known | table["pvalue_adj"].isna().to_numpy()
    mark_missing(ax, x[missing] + BESIDE, y[missing])

    name_rows(ax, [str(name) for name in rows], height=0.58)
    name_columns(ax, [str(name) for name in columns], width=0.45 if max(map(len, rows)) > 14 else 0.65, top=True)
    ax.set(xlabel=column_title, ylabel=row_title)
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if has_row_scales:
        first = np.unique(y, return_index=True)[1]
        _name_row_scales(ax, start[first], end[first])
    marks = "95% intervals" + "; dots: subjects" * bool(len(dots)) + "; ×: no test" * bool(missing.any())
    marks += "; pale: neither ▲ nor ▼" * bool((faces[~missing, 3] < 1).any())
    below = caption(ax, [quantity(table), f"▲ above, ▼ below the rest, {SOLID}", marks])
    if not has_row_scales:
        _number_columns(below, ticks[0], len(columns), width, 0.9 * type_size(ax))


def _usual(dots: Array) -> Array:
    """Those that the scale must hold. One giant among many founders would squeeze all else, and sits at the end."""
    dots = dots[np.isfinite(dots)]
    return np.percentile(dots, [5, 95]) if len(dots) > MANY_DOTS else dots


def _mark_effects(ax: Axes, table: pd.DataFrame, x: Array, y: Array) -> None:
    """Where replicates differ, the longer bar may be the one that has less."""
    for marker, side in (("^", table["effect"] > 0), ("v", table["effect"] < 0)):
        own = (side & (table["pvalue_adj"] < SIGNIFICANT)).to_numpy()
        ax.plot(x[own], y[own], marker, color=DARK, markersize=0.55 * type_size(ax), mec="white", mew=0.4)


def _name_row_scales(ax: Axes, starts: Array, ends: Array) -> None:
    spans = [f"{number(start)} to {number(end)}" for start, end in zip(starts, ends, strict=True)]
    right = ruler(ax, "right")
    right.set_yticks(range(len(spans)), spans, fontsize=ax.get_yticklabels()[0].get_fontsize())
    right.set_ylabel("scale of the row", fontsize=0.9 * type_size(ax))
    right.tick_params(length=0)


def _number_columns(below: Axes, ticks: Array, n_columns: int, width: float, size: float) -> None:
    """The same ticks under each column. Narrow ones have room for one number each, so the first alone is labelled."""
    offsets = 2 * HALF * (ticks - ticks[0]) / np.ptp(ticks) - HALF
    places = [column + offset for column in range(n_columns) for offset in offsets]
    n_labelled = n_columns if width > 10 else 1
    labels = [number(tick) if column < n_labelled else "" for column in range(n_columns) for tick in ticks]
    below.set_xticks(places, labels, fontsize=size)
    if n_labelled > 1:  # Centred, one column's last number would run into the next one's first.
        for last in below.get_xticklabels()[len(ticks) - 1 :: len(ticks)]:
            last.set_horizontalalignment("right")


def _ticks(values: Array, width: float) -> Array:
    """Round numbers that span the values and 0: only the ends, if a column is few letters wide."""
    from matplotlib.ticker import MaxNLocator

    values = np.append(values[np.isfinite(values)], 0)
    low, high = values.min(), values.max()
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1).round(12)
    if width > 25:
        return ticks
    return np.unique([ticks[0], 0, ticks[-1]]) if width > 14 else ticks[[0, -1]]
