"""The held-out tests as bars."""

import pandas as pd

from .._core.infer.estimate import SIGNIFICANT
from .._store.stored import Stored
from ._coloring import in_arms
from ._figure import DARK, Axes, type_size
from ._guides import name_rows
from ._text import p_equals, words

LIGHT_BLUE, LIGHT_GREY = "#6b9bc3", "#c4c4c4"  # so that the intervals show on the bars
TEST_LABELS = {"fit": "whole future", "fit:state": "late state", "fit:growth": "growth"}


def evidence_rows(fit: Stored, outcome: str) -> dict[str, str]:
    """The label of each row of `get.evidence`, but for predictions of other outcomes."""
    parts = TEST_LABELS | ({"fit:state": "shares of the arms"} if fit.params["bulk_key"] else {})
    rows = {name: parts.get(name, name.replace("fit:growth:", "growth in ", 1)) for name in fit.evidence.tests}
    for name, prediction in fit.record.predictions.items():
        if prediction.test and prediction.outcome == outcome:
            is_default = name.startswith(outcome) and prediction.condition is not None
            label = words(outcome) + in_arms(prediction, "vs") if is_default else words(name)
            label += " (its own model)" * (label in rows.values())
            rows[f"outcome:{name}" if name in rows else name] = label
    return rows


def evidence_bars(ax: Axes, fit: Stored, table: pd.DataFrame, outcome: str) -> None:
    rows = evidence_rows(fit, outcome)
    table = table.loc[list(rows)]
    colors = [LIGHT_BLUE if pvalue < SIGNIFICANT else LIGHT_GREY for pvalue in table["pvalue"]]
    ax.barh(range(len(table)), table["r2"], 0.62, color=colors)
    ax.hlines(range(len(table)), table["low"], table["high"], color="black", linewidth=0.6)
    ends = table[["r2", "high"]].max(axis=1).clip(lower=0)
    style = {"textcoords": "offset points", "va": "center", "fontsize": 0.85 * type_size(ax)}
    for i, (pvalue, end) in enumerate(zip(table["pvalue"], ends, strict=True)):
        ax.annotate(p_equals(pvalue), (end, i), (2, 0), **style)
    ax.axvline(0, color=DARK, linewidth=0.6)
    low, high = min(0, table[["r2", "low"]].min(axis=None)), max(0.05, ends.max())
    # With several mice in an arm, each R² was learned and scored in the same ones.
    label = f"R² on held-out {_units(table)}" + "\nof these samples" * (fit.futures.samples is not None)
    label += "\n(95% interval)" * bool(table["low"].notna().any())
    ax.set_xlabel(label + "\ngrey: not significant" * (LIGHT_GREY in colors))
    ax.set_xlim(1.1 * low, high + 0.75 * (high - low))  # with room for the p-values
    ax.locator_params(axis="x", nbins=4)
    left, right = ax.get_xlim()
    ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= min(right, 1)])
    ax.spines["bottom"].set_bounds(left, min(right, 1))
    name_rows(ax, list(rows.values()), share=0.45, height=0.75)


def _units(table: pd.DataFrame) -> str:
    """A comparison of arms may count mice where the fit counts clones."""
    by_subject = table.reindex(columns=["n_subjects", "pvalue"]).notna().all(axis=1)
    return " or ".join(dict.fromkeys(by_subject.map({True: "subjects", False: "clones"})))
