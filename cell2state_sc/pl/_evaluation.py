from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._checks import check_choice
from .._docs import shared_docs
from ._figure import BLUE, COLUMN, MIDDLE, Axes, Plot, Title, finish, panels, type_size
from ._guides import legend, mark_missing, name_rows
from ._tables import check_table

CURVES = {"cell2state": BLUE, "embedding": "#e08214"}
METHOD_COLORS = CURVES | {"linear": "#8c564b", "neighbors": "#279e68", "mlp": "#aa40fc", "constant": MIDDLE}
DODGE = {"cell2state": -2, "embedding": 2}  # in points, so that their intervals stand side by side
METRICS = {"r2": "R²", "r": "correlation", "accuracy": "accuracy of the dominant fate", "auroc": "AUROC"}
MAX_MARGIN = 0.3  # of a score, beyond the best and the worst
SCORE_COLUMNS = {"method", "n_comps", "gamma", "sample", "metric", "score", "low", "high"}


@shared_docs
def evaluation(
    table: pd.DataFrame,
    *,
    metric: str = "r2",
    title: Title = None,
    legend_loc: str | None = "auto",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the scores by dimensions and, if there are any, by kernel widths (the paper's figures 3i–l and 5d–e).

    Solid lines are held-out clones, with their 95% intervals. Baselines are level lines. A table of projected cells
    has one score for each method, and these are drawn side by side.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.evaluate`.
    metric
        ``"r2"``, and ``"accuracy"`` for categories, ``"r"`` for numbers or ``"auroc"`` for survival.
    {title}
    {legend_loc}
    {ax_panels}
    {show}
    {return_fig}

    Returns
    -------
    {returns_plot}

    Examples
    --------
    >>> table = c2s.tl.evaluate(adata, "cell_type", n_splits=2)
    >>> figure = c2s.pl.evaluation(table, metric="accuracy", return_fig=True)
    """
    check_table(table, SCORE_COLUMNS, "evaluate(adata, outcome)")
    check_choice("metric", metric, tuple(table["metric"].unique()))
    table = table[table["metric"] == metric]
    is_curve = table["method"].isin(list(CURVES))
    ours, baselines = table[is_curve], table[~is_curve & (table["sample"] == "out")]
    if (table["sample"] == "out").all() and table["method"].is_unique:
        axes = panels(ax, 1, (COLUMN, 0.8 + 0.25 * len(table)))
        _side_by_side(axes[0], table, METRICS[metric])
        return finish("evaluation", axes, title, show, return_fig)

    curves = {"n_comps": ours[ours["gamma"].isna()]}
    if ours["gamma"].notna().any():
        curves["gamma"] = ours[ours["gamma"].notna() & (ours["n_comps"] == ours["n_comps"].max())]
    axes = panels(ax, len(curves), (COLUMN, 2.3))
    # Only very wide intervals run off the panel, so that they do not flatten the scores.
    scores = pd.concat([*curves.values(), baselines])["score"].dropna()
    margin = 0.2 * (scores.max() - scores.min()) + 0.01
    margin = max(margin, min(MAX_MARGIN, 1.1 * (table["score"] - table["low"])[table["sample"] == "out"].median()))
    for panel, (x, curve) in zip(axes, curves.items(), strict=True):
        lines = _curves(panel, curve.astype({x: float}).sort_values(x), x, baselines)
        if len(scores):
            panel.set_ylim(scores.min() - margin, scores.max() + margin)
    axes[0].set_ylabel(METRICS[metric])
    labels = [line.get_label() for line in lines]
    legend(
        axes[-1], lines, labels, legend_loc, handlelength=1.8, title="held-out clones,\n95% intervals", alignment="left"
    )
    return finish("evaluation", axes, title, show, return_fig)


def _curves(ax: Axes, table: pd.DataFrame, x: str, baselines: pd.DataFrame) -> list:
    from matplotlib.transforms import offset_copy

    lines, style = [], {"marker": "o", "markersize": 0.4 * type_size(ax), "linewidth": 1}
    for method, color in CURVES.items():
        out, within = (table[(table["method"] == method) & (table["sample"] == side)] for side in ("out", "in"))
        if len(out):
            errors = (out["score"] - out["low"], out["high"] - out["score"])
            bars = {"elinewidth": 0.6, "capsize": 1.5, "capthick": 0.6, "zorder": 3 + (method == "cell2state")}
            aside = offset_copy(ax.transData, ax.figure.figure, DODGE[method], units="points")
            drawn = ax.errorbar(out[x], out["score"], errors, color=color, label=method, **style, **bars)
            for part in drawn.get_children():
                part.set_transform(aside)
            lines.append(drawn)
        if len(within) and method == "cell2state":
            faint = {"color": color, "alpha": 0.6, "markerfacecolor": "white", "label": "cell2state, in-sample"}
            lines += ax.plot(within[x], within["score"], "--", **style, **faint)
    for row in baselines.itertuples():
        label = row.method + " (missing)" * bool(np.isnan(row.score))
        lines.append(ax.axhline(row.score, color=METHOD_COLORS[row.method], label=label, linewidth=1))
        ax.axhspan(row.low, row.high, color=METHOD_COLORS[row.method], alpha=0.1, linewidth=0)
    if x == "gamma":
        ax.set(xscale="log", xlabel=f"gamma, with {table['n_comps'].max():.0f} dimensions")
        ax.minorticks_off()
        ax.set_xticks(table[x].unique(), [f"{value:.3g}" for value in table[x].unique()])
    else:
        ax.set_xlabel("dimensions")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return lines


def _side_by_side(ax: Axes, table: pd.DataFrame, label: str) -> None:
    """One score for each method, as projected cells have."""
    y, colors = np.arange(len(table)), [METHOD_COLORS[method] for method in table["method"]]
    ax.hlines(y, table["low"], table["high"], color=colors, linewidth=1)
    ax.scatter(table["score"], y, (0.6 * type_size(ax)) ** 2, colors)
    missing = table["score"].isna().to_numpy()
    mark_missing(ax, np.zeros(missing.sum()), y[missing])
    name_rows(ax, list(table["method"]))
    ax.set_xlabel(f"{label}, 95% interval")
