"""What the bars and the forest of `pl.vertex_fates` share: names for the table's rows, and the ruler below."""

from collections.abc import Sequence

import pandas as pd

from .._adapter.question import OF_CLONES
from ._figure import Axes, letters, type_size
from ._text import words, wrapped

HALF = 0.42  # of a column's width, the rest being the gap to the next
BESIDE = 1.09 * HALF  # from a column's middle to a mark in that gap, which no bar reaches
LATE_SIZE = "late size of a clone (tested given early size)"


def group_names(table: pd.DataFrame) -> tuple[pd.Series, str]:
    """Each row's group, with its numbers of clones and subjects if those are the same in all arms, and their title."""
    names, counts = table["group"].astype(str), table.filter(["n_clones", "n_subjects"]).dropna(axis=1)
    if counts.groupby(names).nunique().max(axis=None) > 1:
        return names, "early state"
    numbers = ["/".join(f"{count:,.0f}" for count in row) for row in counts.to_numpy()]
    gap = "\n" if counts.shape[1] > 1 else " "  # On one line it would be taller than a few rows.
    return names + " (" + numbers + ")", f"early state{gap}({'/'.join(counts.columns.str.removeprefix('n_'))})"


def measure_names(table: pd.DataFrame) -> tuple[pd.Series, str]:
    """What each row is about: its outcome, its arm, or both. And their title."""
    outcomes = table["outcome"].astype(str)
    if "condition" not in table:
        return outcomes, "fate" * (outcomes.nunique() > 1)
    arms = table["condition"].astype(str)
    if outcomes.nunique() == 1:
        return arms, "arm"
    return (outcomes, "fate") if arms.nunique() == 1 else (outcomes + ", " + arms, "fate, arm")


def quantity(table: pd.DataFrame, *, of_effect: bool = False) -> str:
    """What the table's `mean` is, or its `effect`."""
    outcomes = table["outcome"].unique()
    name = words(str(outcomes[0])) if len(outcomes) == 1 else f"share of {table.attrs.get('share_of', 'descendants')}"
    if len(outcomes) > 1 and "condition" in table and table["condition"].nunique() == 1:
        name += f" in {table['condition'].iloc[0]}"
    is_ratio = table.attrs.get("is_of_clones", name in OF_CLONES)  # A table read from a file has only the name.
    if len(controls := table.get("control", pd.Series()).dropna()):
        change = "natural log ratio of" if is_ratio else "change in"
        name = "amounts" if is_ratio and name == "survival" else name
        return f"{change} {name} against {controls.iloc[0]}" + ", minus that of the other cells" * of_effect
    if is_ratio and name == "growth":
        return "natural log ratio of growth to the other cells" if of_effect else LATE_SIZE
    return f"difference in {name} from the other cells" if of_effect else f"observed {name}"


def ruler(ax: Axes, side: str) -> Axes:
    made = (ax.secondary_xaxis if side == "bottom" else ax.secondary_yaxis)(side)
    made.tick_params(length=2, width=0.5, pad=1.5)
    made.spines[:].set_visible(False)
    return made


def caption(ax: Axes, lines: Sequence[str]) -> Axes:
    """A ruler without ticks below the columns, and these lines below that."""
    below = ruler(ax, "bottom")
    below.set_xticks([])
    below.set_xlabel("\n".join(wrapped(line, letters(ax, 0.92), 4) for line in lines), fontsize=0.9 * type_size(ax))
    return below


def number(value: float) -> str:
    return f"{value:g}".replace("-", "−")
