from typing import Any

import numpy as np
import pandas as pd

from .._adapter.question import OF_CLONES
from .._core.compute.arrays import Array
from .._core.learn.evidence import SIGNIFICANT
from .._docs import shared_docs
from .._store.colors import default_palette, default_vertex_palette
from ._figure import COLUMN, DARK, Axes, Plot, Title, finish, letters, panels, room, type_size
from ._guides import mark_missing, name_columns, name_rows
from ._scales import Palette, recolored
from ._tables import SOLID, check_table
from ._text import words, wrapped

FATE_COLUMNS = {"group", "outcome", "n_clones", "mean", "low", "high", "pvalue_adj"}
HALF = 0.42  # of a column's width, the rest being the gap to the next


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

    The numbers in brackets count clones. A bar is solid where the vertex differs from the other cells, up or down, at
    an adjusted p-value below 0.05. A cross marks a value that is missing or could not be tested. The table's ``note``
    says why. Where the rows are fates, each has a scale of its own, which is given on its right.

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
    (ax,) = panels(ax, 1, (COLUMN, height(table)))
    draw(ax, table, recolored(colors | table.attrs.get("colors", {}), palette))
    return finish("vertex_fates", [ax], title, show, return_fig)


def _groups(table: pd.DataFrame) -> pd.Series:
    """Each row's group, with its number of clones if that is the same in all arms."""
    names = table["group"].astype(str)
    return names + table["n_clones"].map(" ({:,})".format) if _has_one_count(table) else names


def _has_one_count(table: pd.DataFrame) -> bool:
    return table.groupby("group", observed=True)["n_clones"].nunique().max() == 1


def _group_title(table: pd.DataFrame) -> str:
    return "early state (clones)" if _has_one_count(table) else "early state"


def _measures(table: pd.DataFrame) -> pd.Series:
    """What each row is about: its outcome, its arm, or both."""
    outcomes = table["outcome"].astype(str)
    if "condition" not in table:
        return outcomes
    arms = table["condition"].astype(str)
    return arms if outcomes.nunique() == 1 else outcomes if arms.nunique() == 1 else outcomes + ", " + arms


def _measure_title(table: pd.DataFrame) -> str:
    if table["outcome"].nunique() == 1:
        return "arm" if "condition" in table else ""
    return "fate, arm" if "condition" in table and table["condition"].nunique() > 1 else "fate"


def height(table: pd.DataFrame) -> float:
    """In inches, in print."""
    names = _groups(table), _measures(table)
    is_wordy = min(each.str.len().max() for each in names) > 14  # The columns' names then stand upright.
    return 1.35 + 0.7 * is_wordy + 0.2 * max(each.nunique() for each in names)


def draw(ax: Axes, table: pd.DataFrame, colors: dict[str, str]) -> None:
    """A table of bars. The rows are the groups or the measures, whichever are more."""
    from matplotlib.colors import to_rgba_array

    sides = (_groups(table), _group_title(table)), (_measures(table), _measure_title(table))
    (row_names, row_title), (column_names, column_title) = sorted(sides, key=lambda side: -side[0].nunique())
    y, rows = pd.factorize(row_names)
    x, columns = pd.factorize(column_names)
    numbers = table[["mean", "low", "high"]].to_numpy(float)
    mean, low, high = numbers.T
    # On the scale of the commonest fate, the rows of rare ones would be blank.
    has_row_scales = table["outcome"].nunique() > 1 and len(rows) > table["group"].nunique()
    scale = pd.factorize(table["outcome"])[0] if has_row_scales else np.zeros(len(table), int)
    width = 72 * room(ax)[0] / len(columns) / type_size(ax)
    ticks = [_ticks(np.append(numbers[scale == i], 0), width) for i in range(scale.max() + 1)]
    start, end = np.array([each[[0, -1]] for each in ticks])[scale].T

    def place(values: Array) -> Array:
        return x - HALF + 2 * HALF * (values - start) / (end - start)

    known, zero = np.isfinite(mean), place(np.zeros(len(x)))
    faces = to_rgba_array([colors[group] for group in table["group"]])
    faces[:, 3] = np.where(table["pvalue_adj"] < SIGNIFICANT, 1, 0.25)
    ax.barh(y, 2 * HALF, 0.76, x - HALF, color="#f5f5f5", linewidth=0)
    ax.barh(y[known], (place(mean) - zero)[known], 0.76, zero[known], color=faces[known], linewidth=0)
    ax.hlines(y, place(low), place(high), color=DARK, linewidth=0.7)
    ax.vlines(zero, y - 0.5, y + 0.5, color=DARK, linewidth=0.5)
    missing = ~known | table["pvalue_adj"].isna().to_numpy()
    mark_missing(ax, x[missing] + 0.7 * HALF, y[missing])

    name_rows(ax, [str(name) for name in rows], height=0.58)
    name_columns(ax, [str(name) for name in columns], width=0.45 if max(map(len, rows)) > 14 else 0.65, top=True)
    ax.set(xlabel=column_title, ylabel=row_title)
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if has_row_scales:
        first = np.unique(y, return_index=True)[1]
        _name_row_scales(ax, start[first], end[first])
    below, size = _ruler(ax.secondary_xaxis("bottom")), 0.9 * type_size(ax)
    below.set_xticks([])
    if not has_row_scales:
        _number_columns(below, ticks[0], len(columns), width, size)
    lines = _quantity(table), "95% intervals" + "; ×: no test" * bool(missing.any()), f"solid: unlike the rest, {SOLID}"
    below.set_xlabel("\n".join(wrapped(line, letters(ax, 0.92)) for line in lines), fontsize=size)


def _ruler(ax: Any) -> Any:
    ax.tick_params(length=2, width=0.5, pad=1.5)
    ax.spines[:].set_visible(False)
    return ax


def _name_row_scales(ax: Axes, starts: Array, ends: Array) -> None:
    spans = [f"{_number(start)} to {_number(end)}" for start, end in zip(starts, ends, strict=True)]
    right = _ruler(ax.secondary_yaxis("right"))
    right.set_yticks(range(len(spans)), spans, fontsize=ax.get_yticklabels()[0].get_fontsize())
    right.set_ylabel("scale of the row", fontsize=0.9 * type_size(ax))
    right.tick_params(length=0)


def _number_columns(ruler: Axes, ticks: Array, n_columns: int, width: float, size: float) -> None:
    """The same ticks under each column. Narrow ones have room for one number each, so the first alone is labelled."""
    offsets = 2 * HALF * (ticks - ticks[0]) / np.ptp(ticks) - HALF
    places = [column + offset for column in range(n_columns) for offset in offsets]
    n_labelled = n_columns if width > 10 else 1
    labels = [_number(tick) if column < n_labelled else "" for column in range(n_columns) for tick in ticks]
    ruler.set_xticks(places, labels, fontsize=size)
    if n_labelled > 1:  # Centred, one column's last number would run into the next one's first.
        for last in ruler.get_xticklabels()[len(ticks) - 1 :: len(ticks)]:
            last.set_horizontalalignment("right")


def _number(value: float) -> str:
    return f"{value:g}".replace("-", "−")


def _ticks(values: Array, width: float) -> Array:
    """Round numbers that span the values: only the ends, if a column is few letters wide."""
    from matplotlib.ticker import MaxNLocator

    low, high = np.nanmin(values[~np.isinf(values)]), np.nanmax(values[~np.isinf(values)])
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1).round(12)
    if width > 25:
        return ticks
    return np.unique([ticks[0], 0, ticks[-1]]) if width > 14 else ticks[[0, -1]]


def _quantity(table: pd.DataFrame) -> str:
    outcomes = table["outcome"].unique()
    name = words(str(outcomes[0])) if len(outcomes) == 1 else "share of descendants"
    if len(outcomes) > 1 and "condition" in table and table["condition"].nunique() == 1:
        name += f" in {table['condition'].iloc[0]}"
    if "control" in table:
        is_ratio = table.attrs.get("is_of_clones", name in OF_CLONES)  # A table read from a file has only the name.
        change = "log ratio of" if is_ratio else "change in"
        name = "−log(1 − survival)" if is_ratio and name == "survival" else name
        return f"{change} {name} against {table['control'].iloc[0]}"
    return f"observed {name}"
