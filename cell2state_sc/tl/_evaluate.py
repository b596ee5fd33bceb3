from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.columns import as_list
from .._adapter.question import Question
from .._checks import check_count
from .._core.assess.evaluation import Experiment, half_width, split_scores
from .._core.assess.scores import LOWEST
from .._core.design.futures import Futures
from .._core.design.units import MIN_CLONES
from .._core.embed.settings import MAX_COMPS
from .._core.predict.target import Target
from .._docs import shared_docs
from .._store.stored import Stored
from ._shared import replicates, transfer
from ._shared.late_cells import late_cells

SCORE_KEYS = ["method", "n_comps", "gamma", "sample", "metric"]


@shared_docs
def evaluate(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    n_comps: int | Sequence[int] | None = None,
    gamma: float | Sequence[float] | None = None,
    mlp: bool = False,
    n_splits: int = 10,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Score the prediction of an outcome on held-out clones, beside baselines. Nothing is written.

    The clones are split in half ``n_splits`` times. Each time the embedding, its tuning, the prediction and the
    baselines are fitted anew on one half, with the arguments that the fit was given. Each ancestor's prediction is
    compared with its clone's descendants, and each clone counts once. Of more than 10,000 clones, about that many
    are used, and besides those with a rare outcome, with weights. See :doc:`/method`.

    With subjects, it is they that are split, and none counts more than the median one. The score then says how well
    the clones of a new subject are predicted. Where an arm has several samples, such as mice, those are split too, and
    the held-out clones are scored in the other samples.

    After :func:`~cell2state_sc.tl.project`, it scores the reference's prediction on the new cells' own clones, without
    refitting. They need the columns that the fit was given. The table then has the ``out`` rows of ``cell2state``
    and of ``constant``, their own mean, and the intervals are from resampling their clones or subjects.

    Parameters
    ----------
    {adata}
    {outcome}
    n_comps
        Numbers of dimensions to score. By default 1, 2, 3, 4, 6, 8, … up to the fit's.
    gamma
        Kernel widths to score as well, in the units of the fit's flavor. Each takes as long as the rest.
    mlp
        Also score a multilayer perceptron.
    n_splits
        The number of splits.
    {key}
    {rng}

    Returns
    -------
    A row for each combination of these columns, with the mean ``score`` and its 95% interval ``low`` to ``high``:

    ``method``
        ``cell2state``, which is what ``tl.predict`` does; ``embedding``, a linear read-out of the embedding alone;
        ``linear`` (the same read-out), ``neighbors`` and ``mlp`` on the representation; and ``constant``, the mean.
    ``n_comps``, ``gamma``
        The width of the embedding, and of its kernel. Missing for baselines. Report the largest ``n_comps``.
        ``gamma`` is also missing where it is set as in the fit.
    ``sample``
        ``in`` for the clones that were fitted, ``out`` for the others. Judge by ``out``.
    ``metric``
        ``r2`` against ``constant``; for categories ``accuracy`` of the dominant fate; for numbers the correlation
        ``r``; for survival also ``auroc``, without what clone size and replicate tell. Higher is better. Growth is
        scored as log(1 + descendants).
    ``n_clones``, ``n_subjects``
        Where subjects are counted: how many there are in both halves together.

    Examples
    --------
    >>> table = c2s.tl.evaluate(adata, "cell_type", n_comps=8, n_splits=3)
    >>> best = table.query("sample == 'out' and metric == 'r2'").set_index("method")["score"]
    >>> bool(best["cell2state"] > best["neighbors"])
    True
    """
    fit, rng = Stored(adata, key), np.random.default_rng(rng)
    check_count("n_splits", n_splits, 2)
    question = Question(outcome, categories, condition, control)
    if not fit.has_clones:
        if n_comps is not None or gamma is not None or mlp:
            raise ValueError("Nothing is refitted on projected cells, so leave out `n_comps`, `gamma` and `mlp`.")
        return transfer.scores(fit, question, rng).astype({"n_comps": "Int64"})
    settings = fit.record.settings
    dimensions = [n for n in (1, 2, 3, 4, 6, 8, 16, 32, 64, 128) if n < settings.n_comps] + [settings.n_comps]
    dimensions = dimensions if n_comps is None else as_list(n_comps)
    for count in dimensions or [0]:
        check_count("n_comps", count, 1, MAX_COMPS)
    settings = replace(settings, n_comps=max(dimensions))
    fits = [settings, *(replace(settings, gamma=g) for g in dict.fromkeys([] if gamma is None else as_list(gamma)))]
    futures = fit.adjusted()
    target = fit.target(question, futures, 2 * MIN_CLONES)

    experiment = Experiment.gather(fit.blocks, futures, target, late_cells(fit, fit.blocks, question, target), rng)
    _require_halves(experiment.target)
    replicates.warn_if_alone(target.units, "the scores")
    tested = experiment.target.units.select(experiment.target.observed.is_known)
    _log.info(f"evaluating {outcome!r} on {replicates.counted(experiment.target)}, split {n_splits} times")
    baselines = ["linear", "neighbors", *["mlp"] * mlp]
    scores = []
    for split in _log.progress(rng.spawn(n_splits), n_splits, "splits"):
        own = experiment if futures.samples is None else _in_other_samples(fit, question, futures, target, split)
        scores += split_scores(own, fits, sorted(set(dimensions)), baselines, split)
    grouped = pd.DataFrame(scores, columns=[*SCORE_KEYS, "score"]).groupby(SCORE_KEYS, dropna=False, sort=False)[
        "score"
    ]
    score, margin = grouped.mean(), half_width(grouped.std(), n_splits, tested.n_units)
    table = pd.DataFrame({"score": score, "low": score - margin, "high": (score + margin).clip(upper=1)}).reset_index()
    table["low"] = table["low"].clip(table["metric"].map(LOWEST))
    return table.astype({"n_comps": "Int64"}).assign(**replicates.count_columns(tested))


def _in_other_samples(
    fit: Stored, question: Question, futures: Futures, whole: Target, rng: np.random.Generator
) -> Experiment:
    """It learns from a random half of each arm's samples, and is scored on the rest."""
    assert futures.samples is not None
    first, second = (futures.in_samples(half) for half in futures.samples.halves(rng))
    question = replace(question, categories=whole.columns if whole.arms[0].family.is_categorical else None)
    with _log.silenced():
        try:
            learned, retest = (fit.target(question, each, all_occur=False) for each in (first, second))
        except ValueError as error:
            raise ValueError(
                f"The scores take {question.outcome!r} in both halves of each arm's samples, and one half lacks it. "
                f"{error}"
            ) from None
        late = late_cells(fit, fit.blocks, question, whole)
        return Experiment.gather(fit.blocks, first, whole, late, rng, (learned, retest))


def _require_halves(target: Target) -> None:
    sizes = np.sort(target.units.totals(target.observed.is_known * 1.0))
    sizes = sizes[sizes > 0]
    if (fewest := int(sizes[: len(sizes) // 2].sum())) < MIN_CLONES and target.units.by_subject:
        raise ValueError(
            f"The smaller half of the {len(sizes)} subjects has only {fewest} clones with this outcome, and a fit "
            f"takes {MIN_CLONES}. `c2s.get.evidence` has the score of `c2s.tl.predict` on held-out subjects."
        )
