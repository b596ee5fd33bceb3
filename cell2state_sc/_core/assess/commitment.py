"""Of the variance of a descendant's outcome: what early state predicts, what is decided but hidden, and chance."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..clonal.mates import Mates
from ..compute.arrays import Array, group_means, indicator
from ..compute.blocks import Blocks
from ..design.futures import Futures
from ..design.observed import Observed
from ..design.units import MIN_CLONES, Units
from ..embed.settings import Settings
from ..infer.estimate import Estimate
from ..infer.sandwich import Sandwich
from ..infer.variance import CROSS_FIT_INFLATION
from ..predict.family import Family
from ..predict.fit import embed
from ..predict.predictor import cross_fit, predict
from ..predict.target import Target


@dataclass(frozen=True)
class Offspring:
    """One source time's linked clones. Each descendant has a value, and each early cell one in another place."""

    futures: Futures  # with one arm
    values: sp.csr_array  # descendants x columns
    family: Family
    early_place: Array  # of each early cell, or -1 if it differs from all
    late_place: Array | None  # of each descendant
    has_levels: bool  # Each place has an effect of its own, which is taken out.


@dataclass(frozen=True)
class Parts:
    """Predicted, hidden and chance. The last two are missing if too few clones have a pair of descendants."""

    shares: Array
    errors: Array  # clones x parts: each clone's part in the error
    weights: Array  # of each clone
    n_paired: int
    units: Units

    @property
    def sandwich(self) -> Sandwich:
        return Sandwich.of_clones(self.errors, self.weights, self.units.unit)

    @property
    def estimate(self) -> Estimate:
        return Estimate.student(self.shares, self.sandwich.variance, self.sandwich.freedom)


def _by_place(offspring: Offspring) -> Observed:
    """Each clone's early cells in one place as a clone of their own, with the mean of its descendants elsewhere."""
    units, late = offspring.futures.units, offspring.futures.late
    late_place = np.zeros(len(late.clone), int) if offspring.late_place is None else offspring.late_place
    width = int(max(offspring.early_place.max(), late_place.max())) + 2
    part, keys = pd.factorize(units.clone.astype("i8") * width + offspring.early_place + 1)
    clone, beside = keys // width, pd.Index(keys).get_indexer(late.clone.astype("i8") * width + late_place + 1)

    counted = sp.hstack([offspring.values, np.ones((len(late.clone), 1))], format="csr")
    in_clone = indicator(late.clone, units.n_clones, np.ones(len(late.clone))) @ counted
    in_place = indicator(beside.clip(0), len(keys), (beside >= 0) * 1.0) @ counted
    sums = in_clone.toarray()[clone] - in_place.toarray()
    counts = sums[:, -1]
    parts = replace(
        units,
        clone=part,
        stratum=units.stratum[clone],
        time=units.time[clone],
        covariates=units.covariates[clone],
        subject=None if units.subject is None else units.subject[clone],
    )
    weights = units.size_weights[clone] * parts.n_cells / units.n_cells[clone] * counts / (counts + 1)
    return Observed(sums[:, :-1] / counts[:, None], weights, parts)


def _predicted(blocks: Blocks, offspring: Offspring, observed: Observed, rng: np.random.Generator) -> list[Array]:
    """For each early cell, by a fit to this time alone: one that never saw its unit, and the one that saw all."""
    units = offspring.futures.units
    embedded = embed(blocks, offspring.futures, units.rows, Settings(), rng, quick=True)
    values = observed.values + offspring.values.mean(axis=0)
    values = values.clip(0) / values.clip(0).sum(1, keepdims=True) if offspring.family.is_probability else values
    target = Target.of(replace(observed, values=values.astype("f4")), offspring.family).balanced()
    predictors, _ = cross_fit(target, blocks, embedded.held_out, embedded.n_predictive, embedded.fold, rng)
    ways = (embedded.held_out, embedded.fold), (embedded.full, np.full_like(embedded.fold, -1))
    return [predict(predictors, blocks, units.rows, rows, fold)[:, 0].astype("f8") for rows, fold in ways]


@dataclass(frozen=True)
class Spread:
    """The outcome without the nuisance. What that took of each clone's own value is given back."""

    observed: Observed  # the clones' means
    values: Array  # descendants x columns
    squares: Array  # for each clone, the mean square of a descendant
    products: Array  # and the mean product of two,
    pairs: Array  # of which it has so many, by weight


def _spread(offspring: Offspring, weights: Array) -> Spread:
    units, late = offspring.futures.units, offspring.futures.late
    values, counts = offspring.values.toarray(), np.bincount(late.clone)
    values = values - np.average(values, axis=0, weights=(weights / counts)[late.clone])
    of_levels = np.zeros(
        units.n_clones
    )  # how much of its own value each clone gives to the means of its wells and target times
    apart = [each for each in (offspring.late_place if offspring.has_levels else None, late.time) if each is not None]
    if apart:
        level = pd.MultiIndex.from_arrays([units.stratum[late.clone], *apart]).factorize()[0]
        values = values - group_means(values, level, (weights / counts)[late.clone])[level]
        n_clones = pd.Series(late.clone).groupby(level).transform("nunique").to_numpy()
        of_levels = np.bincount(late.clone, 1 / n_clones.clip(2)) / counts
    observed = Observed(group_means(values, late.clone, np.ones(len(values))), weights, units)
    values = values - (observed.values - observed.residuals)[late.clone]
    leverage = np.maximum(observed.leverage, of_levels)
    regained = np.square(observed.residuals).sum(1) * leverage / (1 - leverage)

    mates = Mates.of(late.clone, offspring.late_place)
    pairs = np.bincount(late.clone, mates.degree)
    products = np.bincount(late.clone, np.sum(values * mates.times(values), axis=1)) / pairs.clip(1e-300)
    squares = np.bincount(late.clone, np.square(values).sum(1)) / counts
    values = values * ((1 - observed.leverage) / (1 - leverage))[late.clone, None]
    return Spread(observed, values, squares + regained, products + regained, pairs)


def _ratio(above: Array, below: Array, weights: Array) -> tuple[float, Array]:
    """Of two weighted sums over the clones, and each clone's part in its error."""
    whole = max(float(weights @ below), 1e-300)
    ratio = float(weights @ above) / whole
    return ratio, weights * (above - ratio * below) / whole


def divide(blocks: Blocks, offspring: Offspring, rng: np.random.Generator) -> list[Parts]:
    """In two readings, or none if the nuisance leaves nothing of the outcome.

    A fit predicts new clones worse than their state could, and its own clones better. The truth lies between.
    """
    units, counts = offspring.futures.units, offspring.futures.totals
    weights = units.size_weights * counts / (counts + 1)
    weights = weights * units.balance(weights)
    spread = _spread(offspring, weights)
    if weights @ spread.squares <= 1e-12 * weights.sum() * offspring.values.power(2).sum() / counts.sum():
        return []

    seen = _by_place(replace(offspring, values=sp.csr_array(spread.values)))
    return [_parts(guesses, seen, spread, weights) for guesses in _predicted(blocks, offspring, seen, rng)]


def _parts(guesses: Array, seen: Observed, spread: Spread, weights: Array) -> Parts:
    """From a prediction for each early cell, and the mean of the descendants that are `seen` beside it."""
    units, squares, pairs = spread.observed.units, spread.squares, spread.pairs
    of_clones = units.clone_means(guesses)
    guesses -= (of_clones - spread.observed.adjust(of_clones))[units.clone]
    gains = units.clone_means(np.sum(guesses * (2 * seen.values[seen.units.clone] - guesses), axis=1))
    gains = gains / (1 - spread.observed.leverage)
    predicted, errors = _ratio(gains, squares, weights)
    if predicted < 0:  # A model that learned nothing takes nothing from the other parts.
        predicted, gains = 0.0, 0 * gains

    paired_weights = units.size_weights * pairs / (pairs + 1)
    paired_weights = paired_weights * units.balance(paired_weights)
    decided, own = _ratio(spread.products - gains, squares - gains, paired_weights)  # of what is not predicted
    decided = float(np.clip(decided, 0, 1)) if np.count_nonzero(pairs) >= MIN_CLONES else np.nan
    shares = np.array([predicted, (1 - predicted) * decided, (1 - predicted) * (1 - decided)])
    chance_errors = -(1 - predicted) * own - (1 - decided) * errors
    errors = errors * np.sqrt(CROSS_FIT_INFLATION)
    all_errors = np.column_stack([errors, -errors - chance_errors, chance_errors])
    return Parts(shares, all_errors, weights, int(np.count_nonzero(pairs)), units)


def change(first: list[Parts], later: list[Parts], first_units: Array, later_units: Array) -> Array:
    """The p-value of each part's change, over all readings. The last two give each time's units common numbers."""
    n_units = max(first_units.max(), later_units.max()) + 1
    readings = []
    for before, after in product(first, later):
        sandwich = after.sandwich.among(later_units, n_units) - before.sandwich.among(first_units, n_units)
        readings.append(Estimate.student(after.shares - before.shares, sandwich.variance, sandwich.freedom))
    return Estimate.spanning(readings).pvalue
