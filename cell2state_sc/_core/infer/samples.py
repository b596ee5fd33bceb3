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

    models = []
    for i, model in enumerate(whole[0]):  # If a round lacks the last reading, that reading is taken as unchanged.
        others = [part[0][i] if i < len(part[0]) else model for part in parts]
        arms = [each.arms for each in others]
        if model.link is LOGIT:
            arms = [tuple(map(_in_balance_of, model.arms, own)) for own in arms]
        models.append(replace(model, arms=joined(model.arms, list(arms))))
    return models, [joined(arms, [part[1][i] for part in parts]) for i, arms in enumerate(whole[1])]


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
