"""The paper flavor: Algorithm 1 on the linked clones, from sums over cells instead of lists of pairs."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..compute.arrays import Array, descending_eigh, even_sample, group_means, slices, with_width
from ..compute.blocks import Blocks
from ..design.futures import Futures
from ..design.units import N_FOLDS
from .descendants import descendant_sums, sample_shifts
from .evidence import Evidence
from .kernel import KernelMap, fourier, nystroem
from .maps import Maps
from .paper_score import score
from .settings import Settings

# As in the paper.
N_FEATURES = 2000
PAPER_BASIS = 900
RIDGE = (0.1, 0.0)


def _whitening(covariance: Array, ridge: float = 0.0) -> Array:
    """W such that W.T @ (covariance + ridge) @ W is the identity, without the directions lost to rounding."""
    values, vectors = descending_eigh(covariance)
    values += ridge
    keep = values > 1e-12 * values[0]
    return vectors[:, keep] / np.sqrt(values[keep])


def _scatter(block: Array, shift: Array, shifts: Array, features: KernelMap | None) -> Array:
    """Products of [1, features] with themselves, or of [1, cells] if there are no features."""
    X = block - shifts[shift]
    F = np.column_stack([np.ones(len(X)), X if features is None else features(X)])
    return F.T @ F


def _centred(scatter: Array) -> tuple[Array, Array]:
    mean = scatter[0, 1:] / scatter[0, 0]
    return mean, scatter[1:, 1:] - np.outer(mean, scatter[0, 1:])


def _targets(sums: Array, n_early: Array, stratum: Array) -> Array:
    """Summed descendants per ancestor, with every replicate moved to the mean of all."""
    targets = sums / n_early[:, None]
    return targets - (group_means(targets, stratum, n_early) - n_early @ targets / n_early.sum())[stratum]


def _fold_moments(block: Array, clone: Array, fold: Array, features: KernelMap, table: Array) -> Array:
    """For each fold, products of the features with [features, targets]."""
    sums = np.zeros((N_FOLDS, features.width, features.width + table.shape[1]))
    for i in range(N_FOLDS):
        for chunk in slices(len(rows := np.flatnonzero(fold == i)), features.chunk_rows):
            F = features(block[rows[chunk]])
            sums[i] += np.hstack([F.T @ F, F.T @ table[clone[rows[chunk]]]])
    return sums


def _reduce(sums: Array, ridge: float, n_comps: int) -> tuple[Array, Array, Array]:
    """Weights, descendant directions and singular values of the whitened cross-covariance."""
    whitening = _whitening(sums[:, : len(sums)], ridge)
    operator = whitening.T @ sums[:, len(sums) :]
    squares, directions = descending_eigh(operator.T @ operator)
    directions = with_width(directions, n_comps)
    return whitening @ operator @ directions, directions, with_width(np.sqrt(squares)[None], n_comps)[0]


def _rotation(directions: Array, onto: Array) -> Array:
    """Procrustes on the descendant side, which turns a fold's components into the full map's frame."""
    left, _, right = np.linalg.svd(directions.T @ onto)
    return left @ right


def fit_maps(
    blocks: Blocks, whole: Futures, whole_fold: Array, settings: Settings, rng: np.random.Generator, quick: bool
) -> Maps:
    futures, fold = whole.select(whole.linked), whole_fold[whole.linked]
    n_cells = len(futures.units.rows) + len(futures.late.rows)
    settings.check_exact(n_cells, "linked cells")
    kind, ridge = settings.features or "fourier", settings.ridge or RIDGE
    n_features = n_cells if kind == "exact" else settings.n_features or N_FEATURES

    # The last row, of zeros, is the shift of early cells.
    shifts = np.vstack([sample_shifts(blocks, futures, np.ones(len(futures.late.rows))), np.zeros(blocks.n_columns)])
    sides = (
        (futures.units.rows, np.full(len(futures.units.rows), -1)),
        (futures.late.rows, futures.units.stratum[futures.late.clone]),
    )
    cells = blocks.take(
        futures.units.rows[even_sample(1 / np.sqrt(futures.units.n_cells)[futures.units.clone], 4000)[0]]
    )
    origin = cells.mean(0, dtype="f8")
    if not np.ptp(cells, axis=0).any():
        raise ValueError(f"{blocks.name} is the same for all ancestors. Pass another `use_rep`.")
    job = partial(_scatter, shifts=shifts + origin, features=None)
    center, scatter = _centred(blocks.sum(job, *sides[0]) + blocks.sum(job, *sides[1]))
    center, whitening = center + origin, _whitening(scatter)
    gamma = settings.gamma or n_cells / (2 * whitening.shape[1])  # 1 / mean squared distance
    metric = whitening * np.sqrt(gamma)

    if kind == "fourier":
        features = fourier(center, metric, n_features, rng)
    else:
        rows, shift = np.hstack(sides)[:, rng.permutation(n_cells)[:n_features]]
        features = nystroem(center, metric, blocks.take(rows) - shifts[shift])
    early, late = (blocks.sum(partial(_scatter, shifts=shifts, features=features), *side) for side in sides)
    mean, scatter = _centred(early + late)
    n_basis = min(settings.n_basis or min(PAPER_BASIS, len(futures.units.rows), len(futures.late.rows)), features.width)
    basis = descending_eigh(scatter)[1][:, :n_basis]
    n_features, features = features.width, features.then(basis, mean @ basis)

    centring = np.vstack([-mean @ basis, basis])
    describe = features.then(_whitening(centring.T @ late @ centring, ridge[1]))
    sums = descendant_sums(blocks, futures, describe, shifts[:-1])
    targets = blocks.derive(_targets, sums, futures.units.n_cells, futures.units.stratum)
    clone = futures.units.clone
    by_fold = blocks.sum(
        partial(_fold_moments, features=features), futures.units.rows, clone, fold[clone], table=targets
    )
    total = by_fold.sum(0)
    solutions = [_reduce(total - left_out, ridge[0], settings.n_comps) for left_out in (*by_fold, 0)]
    maps = [features.then(weights) for weights, _, _ in solutions]
    directions = [found for _, found, _ in solutions]
    test, spectrum = score(blocks, futures, fold, maps, directions, targets)
    return Maps(
        full=maps[-1],
        crossed=[[maps[i].then(_rotation(directions[i], directions[-1])) for i in range(whole.units.n_folds)]],
        folds=np.where(whole.linked, whole_fold, -1)[None],
        evidence=Evidence({"fit": test}, spectrum, has_scale=False, n_arms=1),
        singular_values=solutions[-1][2],
        cells=cells,
        axes=np.eye(blocks.n_columns, dtype="f4"),
        settings=replace(
            settings, features=kind, gamma=float(gamma), n_features=n_features, n_basis=n_basis, ridge=ridge
        ),
    )
