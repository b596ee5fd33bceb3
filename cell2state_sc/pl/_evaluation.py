from collections.abc import Sequence

import pandas as pd

from .._checks import check_choice
from .._docs import shared_docs
from ._figure import BLUE, Axes, Plot, finish, panels

COLORS = {"linear": "#8c564b", "neighbors": "#279e68", "mlp": "#aa40fc", "constant": "#969696"}
METRICS = {"r2": "R²", "r": "correlation", "accuracy": "accuracy of the dominant fate"}
COLUMNS = {"method", "n_comps", "gamma", "sample", "metric", "score", "low", "high"}


@shared_docs
def evaluation(
    table: pd.DataFrame,
    *,
    metric: str = "r2",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Plot:
    """Draw the scores by dimensions and, if there are any, by kernel widths (the paper's figures 3i–l and 5d–e).

    Solid lines are held-out clones, with their 95% intervals. Baselines are level lines.

    Parameters
    ----------
    table
        From :func:`~cell2state_sc.tl.evaluate`.
    metric
        ``"r2"``, and ``"accuracy"`` for categories or ``"r"`` for numbers.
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
    if not isinstance(table, pd.DataFrame) or not set(table.columns) >= COLUMNS:
        raise TypeError("Pass the table that `c2s.tl.evaluate(adata, outcome)` returns.")
    check_choice("metric", metric, tuple(table["metric"].unique()))
    table = table[table["metric"] == metric]
    ours, baselines = (
        table[table["method"] == "cell2state"],
        table[(table["method"] != "cell2state") & (table["sample"] == "out")],
    )
    curves = {"n_comps": ours[ours["gamma"].isna()]}
    if ours["gamma"].notna().any():
        curves["gamma"] = ours[ours["gamma"].notna() & (ours["n_comps"] == ours["n_comps"].max())]

    axes = panels(ax, len(curves), (4 + 2 / len(curves), 3.4))
    for panel, (x, curve) in zip(axes, curves.items(), strict=True):
        out, within = (curve[curve["sample"] == sample].astype({x: float}).sort_values(x) for sample in ("out", "in"))
        errors = (out["score"] - out["low"], out["high"] - out["score"])
        lines = [
            panel.errorbar(
                out[x],
                out["score"],
                errors,
                color=BLUE,
                marker="o",
                markersize=4,
                capsize=2,
                zorder=3,
                label="cell2state",
            )
        ]
        lines += panel.plot(within[x], within["score"], ".--", color=BLUE, alpha=0.6, label="cell2state, in-sample")
        for row in baselines.itertuples():
            lines.append(panel.axhline(row.score, color=COLORS[row.method], label=row.method))
            panel.axhspan(row.low, row.high, color=COLORS[row.method], alpha=0.12, linewidth=0)
        if x == "gamma":
            panel.set(xscale="log", xlabel=f"gamma, with {curve['n_comps'].max():.0f} dimensions")
            panel.minorticks_off()
            panel.set_xticks(out[x], [f"{value:.3g}" for value in out[x]])
        else:
            panel.set_xlabel("dimensions")
            panel.locator_params(axis="x", integer=True, min_n_ticks=1)
    # Wide intervals may run off the panel, so that they do not flatten the scores.
    scores = pd.concat([*curves.values(), baselines])["score"]
    room = 0.2 * (scores.max() - scores.min()) + 0.01
    for panel in axes:
        panel.set_ylim(scores.min() - room, scores.max() + room)
    axes[0].set_ylabel(METRICS[metric])
    axes[-1].legend(handles=lines, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return finish(axes, show, return_fig)
