"""Score a reference's prediction on the clones of the cells that were projected onto it."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ... import _log
from ..._adapter import targets
from ..._adapter.columns import Labels, as_list, listed, text
from ..._adapter.experiment import Reading
from ..._adapter.missed import Unbarcoded
from ..._adapter.outcomes import values_of
from ..._adapter.question import Question
from ..._core.assess.scores import LOWEST, constant, held_out_metrics, resampled_metrics
from ..._core.compute.arrays import Array
from ..._core.design.units import Units
from ..._store import predictions
from ..._store.record import Prediction
from ..._store.stored import Stored
from . import replicates

N_RESAMPLES = 400  # ten beyond each end of the interval
SCORED_CELLS = 10_000  # as many as a prediction learns from
SAME_ROW = 1e-5  # of the embedding's extent: the rounding of a projection
MAX_SEEN = 0.2  # Where the embedding is nearly a line, some cells coincide by chance.


def _prediction(fit: Stored, question: Question) -> Prediction:
    """The one that answers the question, or that has the outcome's name."""
    asked = [None if part is None else text(part) for part in (question.outcome, question.condition, question.control)]
    fitting = [
        found
        for found in fit.record.predictions.values()
        if [found.outcome, found.condition, found.control] == asked or found.name == question.name
        if question.categories is None or set(map(text, as_list(question.categories))) == set(found.categories)
    ]
    if not fitting:
        raise KeyError(
            f"These cells were projected, and their reference had no such prediction of {question.name!r}, only "
            f"{listed(fit.record.predictions)}. Run `c2s.tl.predict` on the reference, and project again."
        )
    return next((found for found in fitting if found.name == question.name), fitting[0])


def _check_fates(prediction: Prediction, present: list[str], *, all_fates: bool) -> None:
    unknown = [name for name in present if name not in prediction.categories]
    report = (
        f"The descendants have {listed(unknown)} in {prediction.outcome!r}, and the reference predicts "
        f"{listed(prediction.categories)}."
    )
    if len(present) - len(unknown) < 2:
        raise ValueError(f"{report} Scoring takes two fates in common: give both the same labels.")
    if unknown and all_fates:
        _log.warn(f"{report} The former are left out. Give both the same labels, or pass `categories`.")


def _check_unseen(fit: Stored, early: Array) -> None:
    """The probes are training cells as the same map places them, so a cell that the reference saw lies on one."""
    if not fit.record.probes.size:
        return
    from scipy.spatial import KDTree

    probes = fit.record.probes[0]
    distances, _ = KDTree(fit.embedding[early]).query(probes, distance_upper_bound=SAME_ROW * np.abs(probes).max())
    if np.isfinite(distances).mean() > MAX_SEEN:
        _log.warn(
            "Many of these barcoded cells are the reference's own training cells, so the scores flatter it. "
            "Project only clones that its fit has not seen."
        )


def scores(fit: Stored, question: Question, rng: np.random.Generator) -> pd.DataFrame:
    prediction, adata = _prediction(fit, question), fit.adata
    names = [fit.params[f"{name}_key"] for name in ("clone", "time", "replicate", "subject", "sample", "condition")]
    for name in (*names, *as_list(fit.params["covariates"])):
        if name is not None and name not in adata.obs.columns:
            raise KeyError(
                f"These cells were projected. To score the prediction on their own clones, they need the reference's "
                f"column {name!r}."
            )
    reading = Reading.of(adata, fit.params)
    _check_unseen(fit, reading.futures.units.rows)
    asked = Question(prediction.outcome, prediction.categories or None, prediction.condition, prediction.control)
    if prediction.categories and reading.futures.cells:
        late = np.isin(reading.futures.late.arm, asked.arm_numbers(reading.clones.arms))
        present = Labels.of(values_of(adata, asked.outcome, "outcome").iloc[reading.futures.late.rows[late]]).names
        _check_fates(prediction, list(present), all_fates=question.categories is None)
    outcomes = asked.observe(adata, reading.futures, reading.clones, all_occur=False)
    if outcomes[0].family.is_categorical and not prediction.categories:
        raise ValueError(f"{prediction.outcome!r} held numbers in the reference. Convert it with `pd.to_numeric`.")

    cells = Unbarcoded(adata, reading.clones, fit.params["time_key"], reading.is_source, reading.is_target, None)
    whole = targets.target(asked, outcomes, reading.futures, cells, fit.predictive_part)
    target, _ = whole.sample(SCORED_CELLS, rng, purpose="for the scores")
    table = predictions.read(fit, prediction.name)
    predicted = table.to_numpy("f8")[(np.cumsum(fit.is_source) - 1)[target.units.rows]]
    predicted = target.family.unlinked(predicted, target.observed)
    target = target.on_working_scale()
    observed, everyone = target.observed, np.ones(len(target.factor), bool)

    replicates.warn_if_alone(target.units, "the scores")

    rows = []
    for method, values in (("cell2state", predicted), ("constant", constant(observed))):
        n_comps = fit.embedding.shape[1] if method == "cell2state" else np.nan
        resampled = resampled_metrics(target, values, everyone, N_RESAMPLES, rng)
        for metric, score in held_out_metrics(target, observed, values, everyone).items():
            rows.append(
                (method, n_comps, np.nan, "out", metric, score, *_limits(score, resampled[metric], target.units))
            )
    table = pd.DataFrame(rows, columns=["method", "n_comps", "gamma", "sample", "metric", "score", "low", "high"])
    table["low"] = table["low"].clip(table["metric"].map(LOWEST))
    return table.assign(**replicates.count_columns(target.units))


def _limits(score: float, resampled: pd.Series, units: Units) -> tuple[float, float]:
    """Of the 95% interval. The percentiles of a few subjects would be far too close, so those get Student's."""
    if not units.by_subject:
        return resampled.quantile(0.025), resampled.quantile(0.975)
    n = units.n_units
    margin = stdtrit(n - 1, 0.975) * resampled.std() * np.sqrt((n + 1) / (n - 1))  # as the bootstrap shrinks a variance
    return score - margin, min(score + margin, 1)
