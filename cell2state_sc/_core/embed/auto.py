"""The default flavor: the mean of many maps, each tuned and fitted without one fold of clones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ... import _log
from ..compute.arrays import Array, descending_eigh, even_sample, frame, weighted_draw, with_width
from ..compute.blocks import Blocks, total
from ..compute.threads import single_blas_thread, thread_map
from ..design.futures import Futures
from ..design.sampling import cells_per_clone, draw_cells, draw_clones, draw_priority, log_sample, subject_priority
from .channels import Sample, growth, states
from .evidence import Evidence
from .heldout import Agreement, Test
from .kernel import N_LANDMARKS, KernelMap
from .maps import Maps
from .member import FEW_CELLS, Member, fit_member, make_features
from .settings import Settings
from .tuning import Choice

N_FOURIER = 512  # Random features need about four for each landmark.
AUTO_BASIS = 16  # Further components of the descendants are mostly noise.
DESCENDANT_RIDGE = 0.1  # relative to the leading component's variance
MAP_CELLS = 24_000  # A map of 128 features has then stopped gaining.
MERGING_CELLS = 4000  # some thirty for each feature of the merged map
# Repeats times linked clones. Two repeats hide the folds from a neighbour graph, and eight outweigh the seed.
REPEATED_CLONES, MIN_REPEATS, MAX_REPEATS = 1500, 2, 8
# The p-value that the first fold assignment must reach. At most 1% of fits without signal then reuse its choices.
CLEAR_SIGNAL = 0.01
RARE_SHARE = 0.2  # Where fewer clones are drawn, their rows are lost among those from the full map.
CHEAP_FEATURES = 512  # With more, each map takes seconds.


def _sample(
    blocks: Blocks, futures: Futures, factor: Array, limit: int, settings: Settings, rng: np.random.Generator
) -> Sample:
    ridge = DESCENDANT_RIDGE if settings.ridge is None else settings.ridge[1]
    channels = states(blocks, futures, settings.n_basis or 0, ridge, rng)
    channels += growth(futures, factor)
    cells = draw_cells(futures.units.clone, limit, rng)
    X = blocks.take(futures.units.rows[cells])
    if not np.ptp(X, axis=0).any():
        raise ValueError(f"{blocks.name} is the same for all barcoded source cells. Pass another `use_rep`.")
    channels = [
        replace(channel.weighted(factor).balanced(), units=channel.units.thinned(cells)) for channel in channels
    ]
    return Sample(X, channels, futures.linked)


def _n_repeats(futures: Futures, whole: Futures, settings: Settings) -> int:
    if futures.units.n_clones < RARE_SHARE * whole.units.n_clones:
        return 1
    if (settings.n_features or 0) > CHEAP_FEATURES:
        return MIN_REPEATS
    return int(np.clip(round(REPEATED_CLONES / futures.linked.sum()), MIN_REPEATS, MAX_REPEATS))


def _shared(
    sample: Sample, members: list[Member], settings: Settings, rng: np.random.Generator
) -> tuple[KernelMap, list[Array]]:
    """Centred features in the members' mean metric, and for each member the slopes that imitate its rows.

    On shared features the mean of the members is one map, and what the imitation loses is the same for all cells.
    """
    cells, weights = even_sample(sample.cell_weights, MERGING_CELLS)
    X, shares = sample.X[cells], weights / weights.sum()
    metrics = np.hstack([member.map.metric for member in members]) / np.sqrt(len(members))
    values, vectors = descending_eigh(metrics.astype("f8") @ metrics.T)
    metric = (vectors * np.sqrt(values))[:, : members[0].map.metric.shape[1]].astype("f4")
    landmarks = weighted_draw(X, weights, settings.n_features or 0, rng)
    features = make_features(settings, members[0].map.center, metric, landmarks, rng)

    F = features(X).astype("f8")
    middle = shares @ F
    F -= middle
    gram = F.T * shares @ F
    gram[np.diag_indices_from(gram)] += 1e-5 * np.trace(gram) + 1e-30  # The rows have no noise, but float32 has.
    imitate = np.linalg.solve(gram, F.T * shares)  # features x cells
    centred = replace(features, offset=middle.astype("f4"))
    return centred, [imitate @ member.rows[cells] for member in members]


def _tests(sample: Sample, predicted: Array, n_arms: int) -> dict[str, Test]:
    """The last `n_arms` targets are growth."""
    of_state, of_arms = [], []
    for channel, columns in zip(sample.channels, sample.columns, strict=True):
        if columns.stop <= predicted.shape[1] - n_arms:
            of_state.append(Agreement.of(channel, predicted[:, columns]))
            continue
        for values, own in zip(channel.values.T, predicted[:, columns].T, strict=True):
            of_arms.append(Agreement.of(replace(channel, values=values[:, None]), own[:, None]))
    found = {"fit": of_state + of_arms, "fit:state": of_state, "fit:growth": of_arms}
    if n_arms > 1:
        found |= {f"fit:growth:{arm}": [part] for arm, part in enumerate(of_arms)}
    return {name: total(parts).test() for name, parts in found.items() if parts}


def _predicted(sample: Sample, members: list[Member], held_out: list[Array]) -> Array:
    """Cells x targets: the sum over the maps that held a cell out."""
    predicted = np.zeros((len(sample.X), sample.columns[-1].stop), "f4")
    for member, clones in zip(members, held_out, strict=False):
        cells = clones[sample.clone]
        predicted[cells] += member.rows[cells] @ member.directions.T
    return predicted


def _fit_members(
    sample: Sample, held_out: list[Array], n_folds: int, fit: Callable[..., Member], rng: np.random.Generator
) -> list[Member]:
    """A map for each mask. If the first fold assignment finds a clear signal, the further ones reuse its choices.

    Those were made with the clones that the further maps hold out. Without a signal, they would be fitted to
    noise that then passes the test, so each map chooses its own.
    """
    generators = rng.spawn(len(held_out))

    def fitted(numbers: range, known: list[list[Choice]] | None = None) -> list[Member]:
        def one(i: int) -> Member:
            return fit(sample, held_out[i], known=known[i % n_folds] if known else None, rng=generators[i])

        # Without a search, a small map is all short calls, and threads would only wait for each other.
        mapped = map if known and len(sample.X) <= FEW_CELLS else thread_map
        return list(_log.progress(mapped(one, numbers), len(numbers), "maps"))

    first = fitted(range(n_folds))
    if len(held_out) == n_folds:
        return first
    is_clear = _tests(sample, _predicted(sample, first, held_out), 0)["fit"].decisive < CLEAR_SIGNAL
    return first + fitted(range(n_folds, len(held_out)), [each.choices for each in first] if is_clear else None)


@single_blas_thread()  # Rounding, too, is then the same on any number of cores.
def fit_maps(
    blocks: Blocks, whole: Futures, fold: Array, given: Settings, rng: np.random.Generator, quick: bool
) -> Maps:
    given.check_exact(len(whole.units.rows), "barcoded source cells")
    kind = given.features or "nystroem"
    n_features = given.n_features or (N_FOURIER if kind == "fourier" else N_LANDMARKS)
    n_features = len(whole.units.rows) if kind == "exact" else n_features
    settings = replace(
        given, features=kind, n_features=n_features, n_basis=given.n_basis or max(AUTO_BASIS, given.n_comps)
    )

    limit = cells_per_clone(whole.units.n_cells, whole.linked, MAP_CELLS)
    priorities = draw_priority(np.log1p(whole.amounts), whole.units.size_weights) * subject_priority(
        whole.units.balance(whole.units.size_weights)
    )
    factor = draw_clones(whole.units.n_cells.clip(max=limit), whole.linked, MAP_CELLS, rng, priorities)
    drawn = factor > 0
    futures = whole.select(drawn)
    sample = _sample(blocks, futures, factor[drawn], limit, settings, rng)
    if not quick:
        log_sample("for the maps", sample.channels[0].units, whole.units.n_clones, len(whole.units.rows))
    center, axes = frame(sample.X)
    n_repeats = 1 if quick else _n_repeats(futures, whole, settings)
    folds = [fold[drawn], *(futures.units.assign_folds(futures.linked, rng) for _ in range(n_repeats - 1))]
    n_folds = whole.units.n_folds
    held_out = [assignment == i for assignment in folds for i in range(n_folds)]
    members = _fit_members(
        sample, held_out, n_folds, partial(fit_member, center=center, axes=axes, settings=settings), rng
    )
    predicted = _predicted(sample, members, held_out) / len(folds)
    variance = sum(channel.weights @ np.square(channel.residuals).sum(1) for channel in sample.channels)
    gains = total(member.gains for member in members) / len(folds)

    features, slopes = _shared(sample, members, settings, rng)
    to_targets = [own @ member.directions.T for own, member in zip(slopes, members, strict=True)]
    merged = features.then(np.mean(to_targets, axis=0))
    cells = sample.X[even_sample(sample.cell_weights, MERGING_CELLS)[0]]
    variances, directions = descending_eigh(np.atleast_2d(np.cov(merged(cells).T)))
    directions = with_width(directions, settings.n_comps)
    turned = [features.then(own @ directions) for own in to_targets]

    all_folds = np.full((len(folds), whole.units.n_clones), -1, "i1")
    all_folds[:, drawn] = folds
    typical_ridge = float(np.median([member.choices[-1].ridges[0] for member in members]))
    chosen = replace(
        settings,
        gamma=float(np.median([member.choices[-1].gamma for member in members])),
        n_features=max(2, len(merged.points)),
        n_basis=max(2, sample.channels[0].values.shape[1]),
        ridge=given.ridge or (typical_ridge, DESCENDANT_RIDGE),
    )
    return Maps(
        full=merged.then(directions),
        crossed=[turned[start : start + n_folds] for start in range(0, len(turned), n_folds)],
        folds=all_folds,
        evidence=Evidence(
            _tests(sample, predicted, whole.n_arms), gains / max(variance, 1e-30), has_scale=True, n_arms=whole.n_arms
        ),
        singular_values=with_width(np.sqrt(variances)[None], settings.n_comps)[0],
        cells=cells,
        axes=axes,
        settings=chosen,
    )
