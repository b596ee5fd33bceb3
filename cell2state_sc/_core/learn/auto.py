"""The auto flavor: one map for each fold of clones and one for all, each tuned on its own clones alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from ... import _log
from ..compute.arrays import Array, descending_eigh, even_sample, group_means, sample_within, slices
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread, thread_map
from ..design.experiment import FOLDS, Design, clone_weights
from .descendants import descendant_sums, replicate_shifts, tamed_growth
from .heldout import Maps
from .kernel import KernelMap, fourier, mean_squared_distance, nystroem
from .operator import N_FLIPS, moments, solve
from .settings import Settings
from .tuning import Sample, Trial, tune

N_LANDMARKS = 128
N_FOURIER = 512
N_BASIS = 16
DESCENDANT_RIDGE = 0.1  # relative to the leading component's variance
TUNING_CELLS = 4000
TUNING_CELLS_PER_CLONE = 32
DESCENDANT_CELLS = 2000
MAX_DIMENSIONS = 128


def _tuning_cells(design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
    """Positions among the early cells, and for each clone a weight that undoes the preference for linked ones."""
    size = np.minimum(design.n_early, TUNING_CELLS_PER_CLONE)
    order = rng.permutation(design.n_clones)
    linked, unlinked = order[design.linked[order]], order[~design.linked[order]]
    room = TUNING_CELLS - min(size[unlinked].sum(), TUNING_CELLS // 4)
    some_linked = linked[np.cumsum(size[linked]) <= room]
    some_unlinked = unlinked[np.cumsum(size[unlinked]) <= TUNING_CELLS - size[some_linked].sum()]
    weight = np.zeros(design.n_clones, "f4")
    weight[some_linked] = 1
    weight[some_unlinked] = len(unlinked) / max(len(some_unlinked), 1) * len(some_linked) / len(linked)

    cells = np.flatnonzero(weight[design.early_clone])
    return cells[sample_within(design.early_clone[cells], TUNING_CELLS_PER_CLONE, rng)], weight


def _frame(X: Array) -> tuple[Array, Array]:
    """A center, and the axes to start from: those given or, if there are many, the leading principal ones."""
    center = np.median(X[:: 1 + len(X) // 256], axis=0)
    if X.shape[1] <= MAX_DIMENSIONS:
        return center, np.eye(X.shape[1], dtype="f4")
    from sklearn.utils.extmath import randomized_svd

    return center, randomized_svd(X - center, MAX_DIMENSIONS, random_state=0)[2].T.astype("f4")


def _draw(X: Array, weights: Array, size: int, rng: np.random.Generator) -> Array:
    return X[rng.choice(len(X), min(size, len(X)), replace=False, p=weights / weights.sum(dtype="f8"))]


def _descendant_features(X: Array, weights: Array, n_basis: int, ridge: float, rng: np.random.Generator) -> KernelMap:
    """The leading kernel components of the descendants, partly whitened. The pairing plays no part."""
    center, axes = _frame(X)
    metric = axes / np.float32(np.sqrt(mean_squared_distance((X - center) @ axes)))
    features = nystroem(center, metric, _draw(X, weights, max(N_LANDMARKS, n_basis), rng))
    F, share = features(X).astype("f8"), weights / weights.sum()
    mean = share @ F
    values, vectors = descending_eigh((F - mean).T * share @ (F - mean))
    whitening = vectors[:, :n_basis] / np.sqrt(values[:n_basis] + ridge * values[0] + 1e-6)
    return features.then(whitening, mean @ whitening)


def _targets(sums: Array, n_late: Array, replicate: Array, weights: Array, growth: Array) -> Array:
    targets = np.empty((len(sums), sums.shape[1] + 1), "f4")
    means = np.divide(sums, n_late.clip(1).astype("f4")[:, None], out=targets[:, :-1])
    centers = group_means(means, replicate, weights)
    for rows in slices(len(sums), 2**16):
        means[rows] -= centers[replicate[rows]]
    targets[:, -1] = growth
    return targets


def _fold_moments(
    block: Array, clone: Array, fold: Array, weights: Array, signs: Array, features: list[KernelMap], table: Array
) -> Array:
    """Each map's moments over the cells it may see, as an object array, since the maps may differ in size."""
    sums = np.zeros(len(FOLDS), object)
    for i, left_out in enumerate(FOLDS):
        seen = np.flatnonzero(fold != left_out)
        for chunk in slices(len(seen), features[i].chunk_rows):
            rows = seen[chunk]
            sums[i] += moments(features[i](block[rows]), weights[rows], table[clone[rows]], signs[rows])
    return sums


@single_blas_thread()  # Rounding, too, is then the same on any number of cores.
def fit_maps(blocks: Blocks, design: Design, fold: Array, settings: Settings, rng: np.random.Generator) -> Maps:
    settings.check_exact(len(design.early), "barcoded source cells")
    kind = settings.features or "nystroem"
    n_features = settings.n_features or (N_FOURIER if kind == "fourier" else N_LANDMARKS)
    n_basis = settings.n_basis or max(N_BASIS, settings.n_comps)
    descendant_ridge = DESCENDANT_RIDGE if settings.ridge is None else settings.ridge[1]

    weights = np.column_stack([clone_weights(design.n_early, design.n_late), np.sqrt(design.n_early)]).astype("f4")
    signs = np.where(rng.random((design.n_clones, 1 + N_FLIPS), "f4") < 0.5, np.int8(-1), np.int8(1))
    signs[:, 0] = 1
    late_weights = (weights[:, 0] / design.n_late.clip(1))[design.late_clone]
    late, picked_weights = even_sample(late_weights, DESCENDANT_CELLS)
    early, sampling_weight = _tuning_cells(design, rng)
    X_early, X_late = np.split(blocks.take(np.r_[design.early[early], design.late[late]]), [len(early)])
    if not np.ptp(X_early, axis=0).any():
        raise ValueError(f"{blocks.name} is the same for all barcoded source cells. Pass another `use_rep`.")

    shifts = replicate_shifts(blocks, design, late_weights)
    X_late = X_late - shifts[design.replicate[design.late_clone[late]]]
    describe = _descendant_features(X_late, picked_weights, n_basis, descendant_ridge, rng)
    center, axes = _frame(X_early)
    growth = tamed_growth(design, weights[:, 1])
    targets = blocks.derive(
        _targets,
        descendant_sums(blocks, design, describe, shifts),
        design.n_late,
        design.replicate,
        weights[:, 0],
        growth,
    )

    clones, clone = np.unique(design.early_clone[early], return_inverse=True)
    sample_targets = blocks.fetch(blocks.derive(np.take, targets, clones, 0))
    sample = Sample(X_early, clone, sample_targets, (weights * sampling_weight[:, None])[clones], signs[clones])
    X_all = blocks.take(design.early) if kind == "exact" else None

    def tune_without(job: tuple[int, np.random.Generator]) -> Trial:
        left_out, rng = job
        seen = sample.select(fold[clones] != left_out)
        landmarks = _draw(seen.X, seen.cell_weights().sum(1, dtype="f8"), max(n_features, N_LANDMARKS), rng)
        best = tune(seen, center, axes, landmarks[:N_LANDMARKS], settings, int(design.linked.sum()))
        metric = best.features.metric
        if kind == "fourier":
            return replace(best, features=fourier(center, metric, n_features, rng))
        landmarks = landmarks[:n_features] if X_all is None else X_all[fold[design.early_clone] != left_out]
        return replace(best, features=nystroem(center, metric, landmarks))

    jobs = zip(FOLDS, rng.spawn(len(FOLDS)), strict=True)
    trials = list(_log.progress(thread_map(tune_without, jobs), len(FOLDS), "tuning"))
    cell_clone = design.early_clone
    sums = blocks.sum(
        partial(_fold_moments, features=[trial.features for trial in trials]),
        design.early,
        cell_clone,
        fold[cell_clone],
        (weights / design.n_early[:, None].astype("f4"))[cell_clone],
        signs[cell_clone],
        table=targets,
    )
    operators = list(thread_map(lambda i: solve(sums[i], trials[i].ridges, settings.n_comps), range(len(FOLDS))))

    full = trials[-1]
    chosen = replace(
        settings,
        features=kind,
        gamma=float(full.gamma),
        n_features=full.features.width,
        n_basis=describe.width,
        ridge=settings.ridge or (float(full.ridges[0]), descendant_ridge),
    )
    return Maps(
        maps=[trial.features.then(op.weights, op.offset) for trial, op in zip(trials, operators, strict=True)],
        directions=[op.directions for op in operators],
        singular_values=np.sqrt(operators[-1].variance.clip(0)),
        targets=targets,
        weights=weights,
        channel=np.r_[np.zeros(describe.width, int), 1],
        cells=X_early,
        axes=axes,
        settings=chosen,
    )
