from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._adapter import nuisance
from .._adapter.columns import Labels, column, only_clones
from .._adapter.outcomes import as_floats, values_of
from .._adapter.question import Question
from .._adapter.times import Times
from .._checks import check_choice
from .._core.assess.commitment import Offspring, Parts, change, divide
from .._core.compute.arrays import Array, indicator
from .._core.design.futures import Descendants, Futures
from .._core.design.units import MIN_CLONES
from .._core.infer.estimate import Estimate
from .._docs import shared_docs
from .._store.stored import Stored
from ._shared import features, replicates
from ._shared.notes import ALONE

PART_NAMES = ("predicted", "hidden", "chance")


@shared_docs
def commitment(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    across: str | None = None,
    matched: bool = False,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """For each source time, tell how much of fate shows in the state, and how much is decided without showing.

    It divides the variance of one descendant's outcome into three parts that sum to 1. ``predicted`` is what one early
    cell's state tells on held-out clones, and each time is learned on its own. ``hidden`` is what descendants of one
    clone have in common beyond that. ``chance`` is the rest. Nothing is written. See :doc:`/inheritance`.

    ``hidden`` also holds the noise of measuring one cell and what the model failed to learn. Without ``across``, it
    holds shared surroundings too.

    Parameters
    ----------
    {adata}
    outcome
        An obs column, such as cell types or a score, or a gene. Only the descendants' values are read.
    categories
        Only these fates. Descendants of other kinds are left out.
    condition
        The arm, if the fit has arms.
    across
        Column of ``obs``, such as the well. Only clone mates that differ in it are compared: two descendants, or a
        source cell and a descendant. A source cell without a value differs from all. A descendant without one is left
        out.
    matched
        Use only the clones that have cells at every source time, so that the times differ in nothing else.
    {key}
    {rng}

    Returns
    -------
    A row for each source ``time`` and ``part``:

    ``share``, ``low``, ``high``
        The share and its 95% interval. The share is that in held-out clones, and the interval also spans
        that in the clones which the fit saw. So with few clones it reaches further up for ``predicted``.
    ``n_clones``, ``n_subjects``
        The clones that tell of this part, and their subjects if those are counted.
    ``pvalue``, ``note``
        Two-sided, for the change from the first time that has a value, and why values are missing.

    Examples
    --------
    >>> table = c2s.tl.commitment(adata, "cell_type")
    >>> list(table["part"]), round(float(table["share"].sum()), 6)
    (['predicted', 'hidden', 'chance'], 1.0)
    """
    check_choice("matched", matched, (True, False))
    fit, generator = Stored(adata, key), np.random.default_rng(rng)
    whole = _offspring(fit, Question(outcome, categories, condition), across)
    units = whole.futures.units
    labels = column(adata, fit.params["time_key"], "time_key")
    codes, labels = Times.of(labels).labels.codes[units.rows], labels.iloc[units.rows]
    at_time = [codes == code for code in np.unique(codes[codes >= 0])]
    is_usable = _has_descendant_elsewhere(whole)
    if matched:
        is_usable &= np.all([np.bincount(units.clone, cells & is_usable) > 0 for cells in at_time], axis=0)[units.clone]

    n_covariates = fit.adjusted().units.covariates.shape[1] - fit.futures.units.covariates.shape[1]
    fewest = max(MIN_CLONES, nuisance.CLONES_PER_COLUMN * n_covariates)
    elsewhere = "" if across is None else f" to a descendant with another {across!r}"
    tables, first = [], None
    for cells in at_time:
        time, cells = labels[cells].iloc[0], cells & is_usable
        clones = np.bincount(units.clone, cells) > 0
        parts: list[Parts] = []
        note = f"{only_clones(int(clones.sum()))} linked{elsewhere}, and this takes {fewest}"
        if clones.sum() >= fewest:
            _log.info(f"commitment at {time}: {clones.sum():,} clones")
            parts, note = divide(fit.blocks, _at_time(fit, whole, cells, clones), generator), features.FIXED
        table = pd.DataFrame({"time": time, "part": PART_NAMES} | _columns(parts, int(clones.sum()), note))
        if units.subject is not None:
            table.insert(table.columns.get_loc("pvalue"), "n_subjects", units.count_subjects(clones))
        if parts and parts[0].units.lacks_subjects:
            table.loc[table["note"] == "", "note"] = ALONE
        elif parts:
            numbers = pd.unique(units.unit[clones])
            if first is not None:
                table["pvalue"] = change(first[0], parts, first[1], numbers)
            first = first or (parts, numbers)
        tables.append(table)
    replicates.warn_if_alone(units, "a change over time")
    return pd.concat(tables, ignore_index=True)


def _offspring(fit: Stored, question: Question, across: str | None) -> Offspring:
    """Of all source times, with the descendants in the arm that have a value."""
    adata, futures = fit.adata, fit.futures
    late = futures.late
    if question.is_of_clones(adata):
        raise ValueError(
            f"{question.outcome!r} belongs to a whole clone, and this divides what single descendants became. Pass a "
            "column such as the cell type."
        )
    (target,) = fit.observe(question, futures)
    if target.family.is_categorical and len(target.columns) < 2:
        raise ValueError(f"The descendants have one category in {question.outcome!r}. Pass an `outcome` that varies.")
    given = values_of(adata, question.outcome, "outcome").iloc[late.rows]
    if target.family.is_categorical:
        codes = Labels.sorted_of(given).select(target.columns).codes
        known, values = codes >= 0, indicator(codes.clip(0), len(target.columns), np.ones(len(codes))).T.tocsr()
    else:
        numbers = as_floats(pd.to_numeric(given, errors="coerce"))
        known, values = np.isfinite(numbers), sp.csr_array(numbers[:, None])
    known &= late.arm == question.arm_numbers(fit.record.arms)[0]

    early_place, late_place = np.full(len(futures.units.rows), -1), None
    if across is not None:
        places = Labels.of(column(adata, across, "across")).codes
        if n_lost := np.sum(known & (places[late.rows] < 0)):
            _log.info(f"    left out {n_lost:,} descendants without a value in {across!r}")
        known &= places[late.rows] >= 0
        if not known.any():
            raise ValueError(f"`across`: no descendant has a value in {across!r}. Pass a column such as their well.")
        early_place, late_place = places[futures.units.rows], places[late.rows[known]]
    time = None if late.time is None else late.time[known]
    cells = Descendants(late.rows[known], late.clone[known], np.zeros(known.sum(), "i1"), time)
    amounts = np.bincount(cells.clone, minlength=futures.units.n_clones)[:, None]
    futures = Futures(replace(fit.as_sampled.units, arm=None), amounts, np.ones(amounts.shape, bool), cells)
    has_levels = late_place is not None and nuisance.holds_many_clones(late_place, cells.clone)
    return Offspring(futures, values[known], target.family, early_place, late_place, has_levels)


def _has_descendant_elsewhere(offspring: Offspring) -> Array:
    """For each early cell."""
    futures = offspring.futures
    n_descendants = futures.totals[futures.units.clone]
    if offspring.late_place is None:
        return n_descendants > 0
    in_place = pd.Series(1, [futures.late.clone, offspring.late_place]).groupby(level=[0, 1]).sum()
    beside = in_place.reindex(pd.MultiIndex.from_arrays([futures.units.clone, offspring.early_place]), fill_value=0)
    return n_descendants > beside.to_numpy()


def _at_time(fit: Stored, whole: Offspring, cells: Array, clones: Array) -> Offspring:
    """With these early cells and their clones, and with the fit's covariates as they are in those cells."""
    futures, late = whole.futures.select(clones), clones[whole.futures.late.clone]
    futures = replace(futures, units=futures.units.thinned(np.flatnonzero(cells[clones[whole.futures.units.clone]])))
    names = nuisance.names_of(fit.params["covariates"])
    futures = nuisance.with_covariates(futures, fit.adata, names)
    late_place = None if whole.late_place is None else whole.late_place[late]
    return replace(
        whole, futures=futures, values=whole.values[late], early_place=whole.early_place[cells], late_place=late_place
    )


def _columns(readings: list[Parts], n_clones: int, note: str) -> dict[str, Any]:
    """`note` says why there are no parts."""
    if not readings:
        return dict.fromkeys(("share", "low", "high"), np.nan) | {"n_clones": n_clones, "pvalue": np.nan, "note": note}
    parts, found = readings[0], Estimate.spanning([each.estimate for each in readings])
    unpaired = f"{only_clones(parts.n_paired)} with two descendants to compare, and this takes {MIN_CLONES}"
    return {
        "share": parts.shares,
        "low": found.low.clip(0),
        "high": found.high.clip(max=1),
        "n_clones": [n_clones, parts.n_paired, parts.n_paired],
        "pvalue": np.nan,
        "note": np.where(np.isnan(parts.shares), unpaired, "").astype(object),
    }
