"""A group's effect in each subject, and in all together."""

import numpy as np
import pandas as pd

from .._adapter.columns import text
from .._core.compute.arrays import Array
from .._core.infer.estimate import SIGNIFICANT
from ._fate_grid import BESIDE, HALF, caption, group_names, measure_names, number, quantity
from ._figure import COLUMN, DARK, PAGE, Axes, panels, room, set_title, type_size
from ._guides import mark_missing, name_columns, name_rows
from ._tables import SOLID
from ._text import p_equals

EFFECT_COLUMNS = ["effect", "effect_low", "effect_high"]
NUMBER_ROWS = {"n_clones": "clones", "n_subjects": "subjects", "pvalue_adj": "adjusted p"}  # above each forest
MAX_NAMED_SUBJECTS = 40  # subjects in a panel. With more rows it would take over half a page.
ROW_PITCH, CAPTION = 0.115, 0.35  # inches, for one line of small type and for the caption
COLUMN_GROUPS, PAGE_GROUPS = 5, 11  # So many can be read side by side.


def has_own_arms(table: pd.DataFrame) -> bool:
    """Whether arms are compared, and some subject lies in one of them alone."""
    return "control" in table and 0 < table["control"].count() < len(table)


def _arranged(table: pd.DataFrame) -> pd.DataFrame:
    """With each row's `measure`, and the `arm` of a subject that has one. Controls stand in every comparison."""
    table = table.reset_index(drop=True).assign(arm="", is_control=False)
    if has_own_arms(table):
        own = table["control"].isna()
        compared = table.loc[~own, "condition"].unique()
        table.loc[own, "arm"] = table.loc[own, "condition"].map(text)
        table["is_control"] = ~table["condition"].isin(compared)
        controls = [table[table["is_control"]].assign(condition=arm) for arm in compared]
        table = pd.concat([*controls, table[~table["is_control"]]], ignore_index=True)
    return table.assign(measure=measure_names(table)[0])


def _subject_rows(table: pd.DataFrame) -> tuple[Array, list[str], list[int]]:
    """Each row's place, the names of the places, and which of those are headings. All together come last."""
    names: list[str] = []
    y, headings = np.zeros(len(table)), []
    is_subject = table["subject"].notna().to_numpy()
    for arm in table.loc[is_subject, "arm"].unique():
        if arm:
            headings.append(len(names))
            names.append(arm)
        rows = is_subject & (table["arm"] == arm).to_numpy()
        codes, subjects = pd.factorize(table.loc[rows, "subject"])
        y[rows] = len(names) + codes
        names += map(text, subjects)
    y[~is_subject] = len(names)
    return y, [*names, "difference" if headings else "all"], [*headings, len(names)]


def forests(ax: Axes | None, table: pd.DataFrame, colors: dict[str, str]) -> list[Axes]:
    """A panel for each fate or arm, with a row for each subject. If those are too many, one panel of `strips`."""
    arranged = _arranged(table)
    parts = dict(list(arranged.groupby("measure", sort=False)))
    n_rows = max(len(_subject_rows(part)[1]) for part in parts.values())
    if max(part["subject"].nunique() for part in parts.values()) > MAX_NAMED_SUBJECTS:
        axes = panels(ax, 1, (COLUMN, strips_height(table)))
        strips(axes[0], table, colors)
        return axes
    groups = arranged["group"].unique()
    blocks = np.array_split(np.arange(len(groups)), -(-len(groups) // PAGE_GROUPS))
    shown = [(measure, part, list(groups[block])) for measure, part in parts.items() for block in blocks]
    ncols = 1 if len(groups) > COLUMN_GROUPS else 3 if len(parts) not in (1, 2, 4) and len(groups) <= 3 else 2
    upright = 0.065 * min(20, max(len(str(name)) for name in groups)) * (len(groups) > COLUMN_GROUPS)  # turned names
    size = (
        PAGE if ncols == 1 else min(COLUMN, PAGE / ncols),
        _margin(table) + upright + 0.2 + ROW_PITCH * (n_rows + len(NUMBER_ROWS)),
    )
    captioned = (len(shown) - 1) // ncols * ncols  # the first of the last row
    if len(shown) > ncols:
        size = size[0], size[1] - CAPTION * (1 - ncols / (captioned + ncols))
    axes = panels(ax, len(shown), size, ncols=ncols)
    for i, (each, (measure, part, own)) in enumerate(zip(axes, shown, strict=True)):
        y, names, headings = _subject_rows(part)
        y, part = y[part["group"].isin(own)], part[part["group"].isin(own)]
        numbers = _numbers(each, part, pd.Index(own))
        _effects(each, part, y + len(numbers), arranged, colors, groups=pd.Index(own), has_caption=i == captioned)
        name_rows(
            each,
            numbers + names,
            share=0.3 if ncols > 1 else 0.15,
            height=ROW_PITCH * (n_rows + len(NUMBER_ROWS)) / size[1] + 0.05,
        )
        for row in headings:
            each.get_yticklabels()[len(numbers) + row].set_fontweight("bold")
        each.axhline(len(numbers + names) - 1.5, color="white", linewidth=1.2, zorder=1)
        set_title(each, f"{kind}: {measure}" if (kind := measure_names(arranged)[1]) else measure)
    return axes


def _numbers(ax: Axes, table: pd.DataFrame, groups: pd.Index) -> list[str]:
    """Write the counts and the test of all subjects together, in the first rows. Returns their names."""
    overall = table[table["subject"].isna()]
    numbers = overall.filter(list(NUMBER_ROWS)).dropna(axis=1, how="all")
    size = min(0.9 * type_size(ax), 0.18 * 72 * room(ax)[0] / len(groups))  # for six letters in a column
    for row, name in enumerate(numbers):
        for column, value in zip(groups.get_indexer(overall["group"]), numbers[name], strict=True):
            spelled = p_equals(value)[2:].removeprefix("= ") if name == "pvalue_adj" else f"{value:,.0f}"
            ax.text(column, row, spelled if pd.notna(value) else "", ha="center", va="center", fontsize=size)
    return [NUMBER_ROWS[name] for name in numbers]


def _margin(table: pd.DataFrame) -> float:
    """The inches above and below the rows. Long or many names of groups stand upright."""
    names = table["group"].astype(str)
    return 1.05 + 0.7 * (
        names.str.len().max() * min(names.nunique(), PAGE_GROUPS) > (30 if names.nunique() <= COLUMN_GROUPS else 110)
    )


def strips_height(table: pd.DataFrame) -> float:
    return _margin(table) + 0.3 + 0.3 * _arranged(table)["measure"].nunique()


def strips(ax: Axes, table: pd.DataFrame, colors: dict[str, str]) -> None:
    """A row for each fate or arm, in which the subjects are dots above the mark for all."""
    table = _arranged(table)
    row, names = pd.factorize(table["measure"])
    place = _subject_rows(table)[0]
    y = row + np.where(table["subject"].isna(), 0.27, -0.38 + 0.45 * place / max(place.max(), 1))
    _effects(ax, table, y, table, colors)
    name_rows(ax, list(names), share=0.25, height=0.5)
    ax.hlines(np.arange(1, len(names)) - 0.5, *ax.get_xlim(), color="white", linewidth=1.2, zorder=1)
    ax.set_ylabel(measure_names(table)[1])


def _effects(
    ax: Axes,
    table: pd.DataFrame,
    y: Array,
    whole: pd.DataFrame,
    colors: dict[str, str],
    *,
    groups: pd.Index | None = None,
    has_caption: bool = True,
) -> None:
    """A column for each group. The `whole` table sets the scale. With its own `groups`, it is a panel of a forest."""
    from matplotlib.colors import to_rgba_array

    in_rows, size = groups is not None, type_size(ax)
    groups = pd.Index(whole["group"].unique()) if groups is None else groups
    x, width = groups.get_indexer(table["group"]), 72 * room(ax)[0] / len(groups) / size
    start, end = _span(whole, in_rows)

    def place(column: Array, values: Array) -> Array:
        return column - HALF + 2 * HALF * (values.clip(start, end) - start) / (end - start)

    effect, low, high = table[EFFECT_COLUMNS].to_numpy(float).T
    is_all, known = table["subject"].isna().to_numpy(), ~np.isnan(effect)
    columns, extent = np.arange(len(groups)), (round(y.min()) - 0.5, round(y.max()) + 0.5)
    for column, zero in zip(columns, place(columns, np.zeros(len(groups))), strict=True):
        ax.fill_betweenx(extent, column - HALF, column + HALF, color="#f5f5f5", linewidth=0, zorder=0)
        ax.vlines(zero, *extent, color=DARK, linewidth=0.5, zorder=1.5)

    edges = to_rgba_array([colors[group] for group in table["group"]])
    is_open = np.where(is_all, ~(table["pvalue_adj"] < SIGNIFICANT), table["is_control"])
    faces = np.where(is_open[:, None], 1.0, edges)
    lined = known & (is_all | in_rows)
    ax.hlines(y[lined], place(x, low)[lined], place(x, high)[lined], color=DARK, linewidth=0.5 + 0.4 * is_all[lined])
    for tip, is_cut, arrow in ((low, low < start, "<"), (high, high > end, ">")):
        ax.plot(place(x, tip)[lined & is_cut], y[lined & is_cut], arrow, color=DARK, markersize=0.3 * size, mew=0)
    most = max(whole.loc[whole["subject"].notna(), "n_clones"].to_numpy().max(initial=0), 1)
    area = (
        0.08 + 0.45 * table["n_clones"].to_numpy() / most
        if in_rows
        else np.full(len(table), min(0.1, 4 / max(whole["subject"].nunique(), 1)))
    )
    for rows, marker, areas in ((known & ~is_all, "o", area[known & ~is_all]), (known & is_all, "D", 0.3)):
        style = {"facecolors": faces[rows], "edgecolors": edges[rows], "linewidths": 0.08 * size, "clip_on": False}
        ax.scatter(place(x, effect)[rows], y[rows], areas * size**2, marker=marker, zorder=3, **style)
    missing = np.where(is_all, table["pvalue_adj"].isna(), ~known & in_rows)
    mark_missing(ax, x[missing] + BESIDE, y[missing])

    overall = table[is_all]
    counted, title = (pd.Series(), "early state") if in_rows or overall.empty else group_names(overall)
    named = dict(zip(overall["group"], counted, strict=False))
    name_columns(ax, [named.get(group, str(group)) for group in groups], width=0.8, top=True)
    ax.set_xlabel(title)
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    # A column has room for 0 and one more number. Of narrow columns, the first alone has them.
    ticks = np.array([0, _round_below(end if end >= -start / 2 else start)])
    n_labelled = len(groups) if width > 6 else 1
    labels = [number(tick) * (column < n_labelled) for column in range(len(groups)) for tick in ticks]
    below = caption(ax, _key(whole, in_rows) if has_caption else [])
    below.set_xticks(place(columns[:, None], ticks).ravel(), labels, fontsize=0.9 * size)
    if n_labelled == 1:  # Centred, the number could run into the 0.
        below.get_xticklabels()[1].set_horizontalalignment("left" if ticks[1] > 0 else "right")


def _span(table: pd.DataFrame, in_rows: bool) -> tuple[float, float]:
    """What the scale must hold. The widest intervals of small subjects are cut, or they would squeeze all else."""
    numbers = table[EFFECT_COLUMNS].to_numpy(float)
    ends = numbers[np.isfinite(numbers).all(1), 1:]
    usual = np.percentile(ends, [5, 95]) if in_rows and len(ends) else np.zeros(0)
    values = np.r_[0, numbers[:, 0], numbers[table["subject"].isna()].ravel(), usual]
    values = values[np.isfinite(values)]
    margin = 0.08 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def _round_below(value: float) -> float:
    """With one digit, toward zero."""
    unit = 10 ** np.floor(np.log10(abs(value)))
    return float(np.trunc(value / unit) * unit)


def _key(table: pd.DataFrame, in_rows: bool) -> list[str]:
    has_missing = table["pvalue_adj"].where(table["subject"].isna(), table["effect"] if in_rows else 0).isna().any()
    dots = "dot size: clones" if in_rows else "dots: subjects"
    if (table["arm"] != "").any():
        dots = "dots: within one arm" + "".join(f", open in {arm}" for arm in table["arm"][table["is_control"]][:1])
    if (
        table.loc[table["subject"].notna(), "effect"].isna().all()
    ):  # A founder's few subclones have much the same state.
        dots = "no subject has an effect of its own"
    marks = "95% intervals; " + dots + "; ×: no test" * bool(has_missing)
    is_tested = table["pvalue_adj"].notna().any()
    return [
        quantity(table, of_effect=True),
        marks,
        f"solid diamond: {SOLID}" if is_tested else "for these subjects alone",
    ]
