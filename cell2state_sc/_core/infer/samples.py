"""Attach the leave-one-sample-out versions of an outcome to its models and means, for the jackknife."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..compute.arrays import Array
from ..design.futures import Futures
from ..design.observed import Observed
from ..design.samples import LeftOut, Rounds
from .glm import LOGIT
from .model import Model

Readings = tuple[list[Model], list[tuple[Observed, ...]]]  # as a target's `models` and `means`


def with_samples(whole: Readings, parts: list[Readings], futures: Futures, rounds: Rounds, states: Array) -> Readings:
    """Return `whole` with `left_out` filled in. `parts` has the same readings recomputed for each of the `rounds`."""
    samples, stratum = futures.samples, futures.units.stratum
    assert samples is not None
    shares, block = rounds.shares[stratum], samples.block[stratum]

    def joined(arms: Sequence[Observed], others: list[Sequence[Observed]]) -> tuple[Observed, ...]:
        found = []
        for observed, *without in zip(arms, *others, strict=True):
            changes = np.stack([_values(each) - _values(observed) for each in without], axis=1)
            weights = np.column_stack([each.weights for each in without])
            weights = weights / np.where(observed.is_known, observed.weights, np.inf)[:, None]
            found.append(replace(observed, left_out=LeftOut(changes, weights, shares, block, rounds.kind, states)))
        return tuple(found)

    models, of_rounds = [], [_by_doubt(part[0]) for part in parts]
    for doubt, model in _by_doubt(whole[0]).items():  # A reading that a round lacks is taken as unchanged.
        arms = [own.get(doubt, model).arms for own in of_rounds]
        if model.link is LOGIT:
            arms = [tuple(map(_in_balance_of, model.arms, own)) for own in arms]
        models.append(replace(model, arms=joined(model.arms, list(arms))))
    return models, [joined(arms, [part[1][i] for part in parts]) for i, arms in enumerate(whole[1])]


def _by_doubt(models: list[Model]) -> dict[tuple[str, int], Model]:
    """Key each model by its doubt and, since two can share one, by how many with that doubt come before it."""
    doubts = [model.doubt for model in models]
    return {(model.doubt, doubts[:i].count(model.doubt)): model for i, model in enumerate(models)}


def _in_balance_of(whole: Observed, part: Observed) -> Observed:
    """Rescale both sides of the ratio `part` to their totals in `whole` within each stratum, so the two compare."""
    stratum, sides = whole.units.stratum, []
    for ours, theirs in ((whole.values[:, 0], part.values[:, 0]), (1 - whole.values[:, 0], 1 - part.values[:, 0])):
        wanted, found = np.bincount(stratum, whole.weights * ours), np.bincount(stratum, part.weights * theirs)
        sides.append(part.weights * theirs * (wanted / found.clip(1e-300) * (found > 0))[stratum])
    both = sides[0] + sides[1]
    return replace(part, values=(sides[0] / both.clip(1e-300))[:, None], weights=both)


def _values(observed: Observed) -> Array:
    return observed.values if observed.offset is None else observed.values - observed.offset
