"""The share of a feature's variance that clone mates have in common, and its test. docs/maths.md has the formulas.

The nuisance is a mean for each class of similar cells, and slopes on covariates. The statistic is r' A r, with the
residuals r and the matrix A of `Mates`. Residuals would be dense and are never formed: one sparse pass over the cells
fits the nuisance, and another sums over the pairs.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import gammaincc, stdtr, stdtrit

from ..compute.arrays import Array, group_sums, indicator
from ..compute.threads import thread_map
from ..design.observed import Observed
from ..design.units import Units
from ..infer.estimate import MIN_TRIMMED_Z
from .mates import Mates, squares, with_entries
from .values import Values

N_GROUPS = 64  # Groups of clones. The variance between this many gives a standard error to within a tenth.
CELLS_PER_CLASS = 25  # Minimum average size of a class, since each class costs a degree of freedom.
# `CLASS_VALUES` limits classes x features, since several such tables are held in memory.
MAX_CLASSES, CLASS_VALUES = 200, 2**22


@dataclass(frozen=True)
class Moments:
    """Each feature's moments within each class. Arrays are classes x features unless noted."""

    means: Array
    slopes: Array  # covariates x features
    variances: Array
    thirds: Array  # third central moments
    # For each feature, whether any variance is left after the nuisance.
    varies: Array


@dataclass(frozen=True)
class Inherited:
    """The heritability of each feature. Estimates are missing where the nuisance explains all of its variance."""

    share: Array
    low: Array
    high: Array
    scores: Array
    pvalues: Array
    n_clones: Array  # the number of clones in which the feature is not zero


def crossed(first: Array, second: Array) -> Array:
    return pd.factorize(first.astype("i8") * (int(second.max()) + 1) + second)[0]


def refined(classes: Array, factors: list[Array], n_features: int) -> Array:
    """Cross the classes with each factor in turn, skipping a factor that would give too many classes."""
    limit = min(len(classes) // CELLS_PER_CLASS, MAX_CLASSES, CLASS_VALUES // n_features)
    for factor in factors:
        finer = crossed(classes, factor)
        classes = finer if finer.max() < limit else classes
    return classes


def _moments(table: Values, classes: Array, basis: Array) -> Moments:
    def of_batch(batch: tuple[Array, sp.csr_array]) -> tuple[int, Array, Array]:
        cells, Y = batch
        values, ones = Y.data.astype("f8"), np.ones(len(cells))
        linear = with_entries(Y, values).T @ np.column_stack([ones, basis[cells]])
        square = np.square(values)
        higher = [with_entries(Y, each).T @ ones for each in (square, square * values)]
        return classes[cells[0]], np.array([linear[:, 0], *higher]), linear[:, 1:].T

    sizes, every = np.bincount(classes)[:, None], np.arange(len(classes))
    sums, slopes = np.zeros((3, len(sizes), table.n_features)), np.zeros((basis.shape[1], table.n_features))
    for own, powers, along in thread_map(of_batch, table.batches(np.argsort(classes, kind="stable"), classes, every)):
        sums[:, own] += powers
        slopes += along
    means = sums[0] / sizes
    centred = (sums[1] - means * sums[0]).clip(0)
    thirds = sums[2] - 3 * means * sums[1] + 2 * np.square(means) * sums[0]
    residual = (centred.sum(0) - np.square(slopes).sum(0)).clip(0)
    freedom = len(classes) - len(sizes)
    # The share of the within-class variance that the covariates leave unexplained.
    left = residual / centred.sum(0).clip(1e-300) * freedom / max(freedom - len(slopes), 1)
    variances, thirds = (each / (sizes - 1).clip(1) for each in (centred * left, thirds * left**1.5))
    return Moments(means, slopes, variances, thirds, residual > 1e-9 * sums[1].sum(0))


def _runs(weights: Array, order: Array) -> Array:
    """Cut the items, in this order, into at most `N_GROUPS` runs of about equal weight. Return each item's run."""
    if len(weights) <= N_GROUPS:
        return np.argsort(order)
    before = np.cumsum(weights[order]) - weights[order]
    return (N_GROUPS * before / weights.sum()).astype(int)[np.argsort(order)]


def _groups(units: Units, weights: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The order of the clones, each clone's group, and each group's block. A block holds whole units.

    Clones of a stratum stay together, so that a batch meets few classes.
    """
    stratum = np.zeros(units.n_units, int)
    stratum[units.unit] = units.stratum
    unit_order = np.lexsort((rng.random(units.n_units), stratum))
    order = np.lexsort((rng.random(units.n_clones), units.stratum, np.argsort(unit_order)[units.unit]))
    block = _runs(units.totals(weights), unit_order)[units.unit]
    pairs, group = np.unique(block * N_GROUPS + _runs(weights, order), return_inverse=True)
    return order, group, pd.factorize(pairs // N_GROUPS)[0]


def _products(
    table: Values, mates: Mates, classes: Array, basis: Array, moments: Moments, order: Array, group: Array
) -> tuple[Array, Array, Array]:
    """Return r' A r and its denominator as groups x features, and the number of clones with each feature nonzero."""

    def of_batch(batch: tuple[Array, sp.csr_array]) -> tuple[int, Array, Array, Array]:
        cells, Y = batch
        Y, part = with_entries(Y, Y.data.astype("f8")), mates.part(cells)
        present, own = np.unique(classes[cells], return_inverse=True)
        Z = np.column_stack([own[:, None] == np.arange(len(present)), basis[cells]])  # cells x nuisance
        effects = np.vstack([moments.means[present], moments.slopes])  # nuisance x features

        def of_residuals(of_values: Array, weighted: Array) -> Array:
            return of_values + np.sum(effects * (Z.T @ weighted @ effects - 2 * (Y.T @ weighted).T), axis=0)

        products, n_clones = part.products(Y)
        shared = of_residuals(products, part.times(Z))
        return group[cells[0]], shared, of_residuals(squares(Y, part.degree), part.degree[:, None] * Z), n_clones

    shared, total = np.zeros((2, group.max() + 1, table.n_features))
    n_clones = np.zeros(table.n_features, int)
    for own, *found in thread_map(of_batch, table.batches(order, group, mates.clone)):
        shared[own] += found[0]
        total[own] += found[1]
        n_clones += found[2]
    return shared, total, n_clones


def _of_categories(moments: Moments) -> tuple[Array, Array, Array]:
    """Return the analogues of the variance, third moment and cubed variance for a categorical feature (classes x 1)."""
    found = []
    for p, variance in zip(moments.means, moments.variances.sum(1), strict=True):
        scale = variance / max(1 - p @ p, 1e-300)
        products = scale * (np.eye(len(p)) - p - p[:, None] + p @ p)  # inner products of the categories' residuals
        covariance = scale * (np.diag(p) - np.outer(p, p))
        found.append([p @ products**2 @ p, max(p @ products**3 @ p, 0), np.sum(covariance @ covariance * covariance)])
    seconds, thirds, cubes = np.array(found).T[:, :, None]
    return np.sqrt(seconds), np.sqrt(thirds), cubes


def _null(mates: Mates, in_class: sp.csr_array, moments: Moments, is_categorical: bool) -> tuple[Array, Array]:
    """Return the standard deviation and skewness of r' A r under two nulls: shuffling within classes, and overall.

    The second guards a sparse gene whose few cells happen to lie in classes that share no clone.
    """
    by_class = _of_categories(moments) if is_categorical else (moments.variances, moments.thirds, moments.variances**3)
    shares = in_class.sum(0) / in_class.shape[0]
    seconds, thirds = (shares @ each for each in by_class[:2])
    pooled = (seconds[None], thirds[None], (shares @ np.cbrt(by_class[2]))[None] ** 3)
    found = []
    for members, (seconds, thirds, cubes) in ((in_class, by_class), (sp.csr_array(in_class.sum(1)[:, None]), pooled)):
        variance = 2 * np.sum(seconds * (mates.between(members, 2) @ seconds), axis=0).clip(1e-150)
        of_pairs = 4 * np.sum(thirds * (mates.between(members, 3) @ thirds), axis=0)
        found.append([np.sqrt(variance), (of_pairs + 8 * (members.T @ mates.triangles) @ cubes) / variance**1.5])
    deviations, skewnesses = np.array(found).transpose(1, 0, 2)
    return deviations, skewnesses


def inherited(
    table: Values, units: Units, mates: Mates, classes: Array, covariates: Array, rng: np.random.Generator
) -> Inherited:
    """Estimate and test heritability. The cells are those of `units`, all have a mate, and `classes` nest in strata."""
    ones = np.ones(len(classes))
    basis = Observed(ones[:, None], ones, Units.single(classes, covariates)).basis
    weights = np.bincount(units.clone, mates.degree)
    factor = units.balance(weights)
    mates = replace(mates, weight=mates.weight * factor[units.clone])
    order, group, block = _groups(units, weights * factor, rng)
    order, group = np.lexsort((mates.place, np.argsort(order)[units.clone])), group[units.clone]

    moments, in_class = _moments(table, classes, basis), indicator(classes, classes.max() + 1, ones).T.tocsr()

    def in_common(pairs: Mates) -> tuple[Array, Array, Array]:
        """Return the numerator and denominator of the heritability for each group, and the clones with each feature.

        Fitting the nuisance makes residuals slightly negatively correlated. Both sums are corrected for this by adding
        (A H)_ii times each cell's variance, where H is the hat matrix.
        """
        shared, total, n_clones = _products(table, pairs, classes, basis, moments, order, group)
        lost = pairs.within(classes) / np.bincount(classes)[classes] + np.sum(pairs.times(basis) * basis, axis=1)
        regained = indicator(group, len(shared), lost) @ in_class @ moments.variances
        shared, total = shared + regained, total + regained
        if not table.column:
            return shared, np.where(moments.varies, total, np.nan), n_clones
        total = total.sum(1, keepdims=True) * (1 if moments.varies.any() else np.nan)
        return shared.sum(1, keepdims=True), total, np.array([n_clones.sum() - n_clones.max()])

    shared, total, n_clones = in_common(mates)
    whole = np.where(total.sum(0) > 0, total.sum(0), np.nan)
    share = shared.sum(0) / whole

    deviations, skewnesses = _null(mates, in_class, moments, bool(table.column))
    if mates.in_one_place.n_mates.any():
        local, of_local, _ = in_common(mates.in_one_place)
        of_local = of_local.sum(0).clip(1e-300)
        deviations = deviations * np.sqrt(mates.inflation(local.sum(0).clip(0, of_local) / of_local))
    deviation, shapes = deviations.max(0), 4 / np.square(skewnesses.clip(1e-3, 1e6))
    # No single clone may drive a finding. The full statistic is tested only if it stays significant with the largest
    # group winsorised to the second largest. Otherwise the winsorised statistic is tested.
    trimmed = np.minimum(shared, np.sort(shared, axis=0)[-2]).sum(0)
    # Correlation within wells lengthens the null's tail, so with wells the winsorised statistic is always tested.
    has_wells = mates.in_one_place.n_mates.any()
    is_plain = (trimmed > MIN_TRIMMED_Z * deviation) & ~has_wells
    tested = np.where(is_plain, share * whole, np.minimum(trimmed, share * whole))
    scores = tested / deviation
    pvalues = gammaincc(shapes, (shapes + tested / deviations * np.sqrt(shapes)).clip(0)).max(0)

    parts = np.bincount(block[group], mates.degree) / mates.degree.sum()
    errors = group_sums(shared - share * total, block, len(parts)) / np.sqrt(1 - parts).clip(1e-3)[:, None]
    error = np.maximum(np.sqrt(np.square(errors).sum(0)), deviation) / whole
    freedom = max(1 / np.square(parts).sum() - 1, 1)
    if units.by_subject:
        pvalues = np.maximum(pvalues, stdtr(freedom, -share / error))
    margin = stdtrit(freedom, 0.975) * error
    share, low, high = np.clip([share, share - margin, share + margin], 0, 1)
    return Inherited(share, low, high, scores, pvalues, n_clones)
