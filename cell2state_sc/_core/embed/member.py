"""One map of the default flavor: tuned and fitted without one fold of clones, and scored on that fold."""

from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, weighted_draw
from ..design.sampling import draw_clones
from .channels import Sample
from .kernel import N_LANDMARKS, KernelMap, fourier, nystroem
from .operator import regress, solve
from .settings import Settings
from .tuning import Choice, Tuner

TUNING_CELLS = 3200  # A metric gains little from more, and each map draws its own.
TUNING_LANDMARKS = 64  # They span 50 linear directions, and cost a quarter of twice as many.
FEW_CELLS = 1000  # A map of fewer gains nothing from more landmarks than that, and little from threads.


@dataclass(frozen=True)
class Member:
    map: KernelMap
    directions: Array  # targets x components
    rows: Array  # of all cells in the sample
    gains: Array  # by how much each component lowers the loss of the held-out clones
    choices: list[Choice]  # for each metric that it went through


def make_features(
    settings: Settings, center: Array, metric: Array, landmarks: Array, rng: np.random.Generator
) -> KernelMap:
    if settings.features == "fourier":
        return fourier(center, metric, settings.n_features or 0, rng)
    return nystroem(center, metric, landmarks[: settings.n_features])


def _gains(sample: Sample, held_out: Array, rows: Array, directions: Array) -> Array:
    """For each component p with direction v, the sum of w (2 p v.y - |p v|^2) over the held-out clones."""
    gains = np.zeros(rows.shape[1])
    for channel, columns in zip(sample.channels, sample.columns, strict=True):
        weights = channel.weights * held_out
        means = channel.units.clone_means(rows)
        adjusted = channel.adjust(means)
        squares = np.square(adjusted) + channel.units.clone_means(np.square(rows)) - np.square(means)
        products = adjusted * (channel.residuals @ directions[columns])
        gains += weights @ (2 * products - squares * np.square(directions[columns]).sum(0))
    return gains


def fit_member(
    sample: Sample,
    held_out: Array,
    center: Array,
    axes: Array,
    settings: Settings,
    known: list[Choice] | None,
    rng: np.random.Generator,
) -> Member:
    """`settings` has the kind and the number of features filled in."""
    seen = sample.weighted(~held_out)
    tuning = seen.weighted(draw_clones(seen.channels[0].units.n_cells, seen.linked, TUNING_CELLS, rng))
    landmarks = weighted_draw(seen.X, seen.cell_weights, max(settings.n_features or 0, N_LANDMARKS), rng)
    tuner = Tuner(tuning, center, axes, landmarks[:TUNING_LANDMARKS], settings, rng)
    best, choices = tuner.search() if known is None else tuner.follow(known)

    is_final = len(seen.X) <= FEW_CELLS and (settings.features, settings.n_features) == ("nystroem", N_LANDMARKS)
    features = best.features if is_final else make_features(settings, center, best.features.metric, landmarks, rng)
    F = features(sample.X)
    regressions = best.regressions if is_final else regress(F[~held_out[sample.clone]], seen)
    operator = solve(regressions, best.choice.ridges, settings.n_comps, rng)
    rows = (F @ operator.weights.astype("f4") - operator.offset).astype("f4")
    return Member(
        map=features.then(operator.weights, operator.offset),
        directions=operator.directions.astype("f4"),
        rows=rows,
        gains=_gains(sample, held_out, rows, operator.directions),
        choices=choices,
    )
