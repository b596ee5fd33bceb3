"""The change in all cells, the change within clones, and their difference, which is selection.

Each is a sum a'y over the cells, with the errors a (y - fit) summed by clone. The fit is dense and y is sparse, so the
squared errors are multiplied out, and one pass over the cells gives all their terms. docs/maths.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, indicator
from ..compute.threads import thread_map
from ..design.observed import MAX_LEVERAGE, Observed
from ..design.units import Units
from ..infer.estimate import CRITICAL, Estimate
from ..infer.sandwich import Sandwich, has_replicates
from ..infer.tails import skewed
from .mates import with_entries
from .values import Values

PARTS = ("overall", "within", "selection")
MIX = np.array([[1, 0], [0, 1], [1, -1]])  # of the first two in each part
MIN_RESPONSE, TYPICAL_GENES = 0.1, 50  # Fainter genes are mostly noise, and fewer do not show what is typical.
MAX_CLUSTERS = 200  # More subjects are joined into so many groups, whose spread is then known well enough.


@dataclass(frozen=True)
class Design:
    """All cells lie in replicates that have a clone on both sides."""

    units: Units
    weights: Array  # 2 x cells: a, for the overall change and for that within clones
    nuisance: Array  # cells x columns: side and depth, centred in each replicate
    slopes: Array  # (columns - 1) x cells: the weights that give the slopes on depth
    is_paired: Array  # of each clone

    @classmethod
    def of(cls, units: Units, side: Array, depth: Array) -> "Design":
        """`side` is 1 or 0 for each cell. Both changes weigh the replicates alike, or that would pass for selection."""
        clone, stratum = units.clone, units.stratum[units.clone]
        cells = np.bincount(2 * clone + side, minlength=2 * units.n_clones).reshape(-1, 2)  # clones x sides
        worth = cells.prod(1) / (cells.prod(1) + cells.sum(1))  # its precision, which levels off in a large clone
        worth *= units.balance(worth)
        worth /= worth.sum()
        in_samples = np.bincount(2 * stratum + side)[2 * stratum + side]
        overall = np.bincount(units.stratum, worth)[stratum] / in_samples
        weights = (2 * side - 1) * np.array([overall, worth[clone] / cells[clone, side]])

        ones = np.ones(len(side))
        basis = Observed(ones[:, None], ones, Units.single(2 * stratum + side, depth)).basis  # within samples
        # In terms of that basis, depth with the differences between samples left in.
        centred = Observed(ones[:, None], ones, Units.single(stratum, depth[:, :0])).adjust(np.c_[side, depth * 1.0])
        depth = centred[:, 1:] @ np.linalg.pinv(basis.T @ centred[:, 1:])
        weights -= weights @ depth @ basis.T
        return cls(units, weights, np.c_[centred[:, 0], depth], basis.T, cells.min(1) > 0)

    @property
    def is_balanced(self) -> bool:
        """Every clone weighs the same in both changes, so their difference is rounding alone."""
        return bool(np.abs(self.weights[0] - self.weights[1]).max() < 1e-9 * np.abs(self.weights).max())

    @property
    def cluster(self) -> Array | None:
        """Of each clone: its subject or else its replicate, if they have a variance of their own."""
        units = self.units
        if units.by_subject:
            return units.unit % MAX_CLUSTERS
        return units.stratum if has_replicates(units, self.is_paired * 1.0) else None


class Sums:
    """What one pass over the cells gives."""

    def __init__(self, design: Design, table: Values) -> None:
        units = design.units
        self.design, self.of_parts = design, MIX @ design.weights  # parts x cells
        self.shares = np.array([np.bincount(units.clone, each * design.nuisance[:, 0]) for each in design.weights])
        by_side = [[np.bincount(units.clone, side.clip(0)) for side in (each, -each)] for each in design.weights]
        leverage = np.abs(MIX)[:, :, None] * np.max(by_side, axis=1)  # a clone's largest share of a side
        self.scale = 1 / np.sqrt(1 - leverage.max(1).clip(max=MAX_LEVERAGE))  # parts x clones

        n_strata, n_slopes = units.stratum.max() + 1, len(design.slopes)
        self.n_terms = n_strata + n_slopes + 2  # of the fit: the replicates' means, depth, and the two changes
        cluster = design.cluster
        self.linear = np.zeros((self.n_terms, table.n_features))
        self.powers = np.zeros((4, table.n_features))  # of the values from the second on, and of the clones' means
        self.squares, self.crossed = np.zeros((3, table.n_features)), np.zeros((3, self.n_terms, table.n_features))
        self.by_cluster = np.zeros((2, 0 if cluster is None else cluster.max() + 1, table.n_features))
        self.n_clones = np.zeros(table.n_features, int)
        self.terms = self._terms()

        order = np.lexsort((units.clone, units.stratum[units.clone]))
        for own, found in thread_map(self._of_batch, table.batches(order, units.stratum[units.clone], units.clone)):
            self.linear[own] += found[0]
            self.powers += found[1]
            self.squares += found[2]
            self.crossed[:, own] += found[3]
            self.n_clones += found[4]
            for part, (clusters, sums) in enumerate(found[5]):
                self.by_cluster[part, clusters] += sums

    def _terms(self) -> Array:
        """Parts x clones x terms, with one column for a clone's own replicate: the weights summed times each term."""
        design, clone = self.design, self.design.units.clone
        columns = np.c_[np.ones(len(clone)), design.nuisance[:, 1:]]
        terms = [indicator(clone, clone.max() + 1, each) @ columns for each in self.of_parts]
        return np.concatenate([terms, MIX[:, None] * self.shares.T], axis=2)

    def positions(self, stratum: int) -> Array:
        """Of the terms that a replicate's clones have."""
        return np.r_[stratum, self.n_terms - self.terms.shape[2] + 1 : self.n_terms]

    def _of_batch(self, batch: tuple[Array, sp.csr_array]) -> tuple[Array, list]:
        (cells, Y), design = batch, self.design
        Y, ones = with_entries(Y, Y.data.astype("f8")), np.ones(len(cells))
        local, clones = pd.factorize(design.units.clone[cells])

        def summed(weights: Array) -> sp.csr_array:
            return indicator(local, len(clones), weights).tocsr() @ Y

        def column_sums(A: sp.csr_array, entries: Array, weights: Array) -> Array:
            return with_entries(A, entries).T @ weights

        linear = (Y.T @ np.vstack([ones, design.slopes[:, cells], design.weights[:, cells]]).T).T
        totals, square = summed(ones), np.square(Y.data)
        powers = [column_sums(Y, each, ones) for each in (square, square * Y.data, np.square(square))]
        powers.append(column_sums(totals, np.square(totals.data), 1 / np.bincount(local)))
        errors = [summed(each[cells]) for each in self.of_parts]
        scale = np.square(self.scale[:, clones])
        squares = [column_sums(A, np.square(A.data), each) for A, each in zip(errors, scale, strict=True)]
        crossed = [(A.T @ each).T for A, each in zip(errors, self.terms[:, clones] * scale[..., None], strict=True)]
        by_cluster = []
        if (cluster := design.cluster) is not None:
            number, clusters = pd.factorize(cluster[clones])
            summing = indicator(number, len(clusters), np.ones(len(clones))).tocsr()
            by_cluster = [(clusters, (summing @ A).toarray()) for A in errors[:2]]
        n_clones = np.bincount(totals.indices, minlength=Y.shape[1])
        own = self.positions(design.units.stratum[clones[0]])
        return own, [linear, np.array(powers), np.array(squares), np.array(crossed), n_clones, by_cluster]


def _by_clone(sums: Sums, fit: Array, terms: Array) -> tuple[Array, Array]:
    """Parts x features of the sandwich over clones, and each part's degrees of freedom."""
    scaled, clone = terms * sums.scale[..., None], sums.design.units.clone
    variance = sums.squares - 2 * np.sum(sums.crossed * fit, axis=1)
    variance += np.sum(fit * (scaled.transpose(0, 2, 1) @ scaled @ fit), axis=1)
    # A clone's part in the variance, if half of it is what its cells share.
    parts = np.array([np.square(np.bincount(clone, each)) + np.bincount(clone, each**2) for each in sums.of_parts])
    parts = (parts * np.square(sums.scale)).clip(1e-100)
    return variance.clip(0), (np.square(parts.sum(1)) / np.square(parts).sum(1) - 1).clip(1)[:, None]


def _by_cell(sums: Sums, effect: Array, mean: Array) -> Estimate:
    """If a clone's cells were exchangeable. A sparse gene can have too small a sandwich by luck, but not this."""
    n_cells, n_clones = sums.of_parts.shape[1], sums.design.units.n_clones
    second, third, fourth = sums.powers[:3] / n_cells
    variance = (second - mean**2).clip(1e-100)
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    a2, a3, a4 = (np.sum(sums.of_parts**k, axis=1, keepdims=True) for k in (2, 3, 4))
    a2 = a2.clip(1e-100)
    error = np.sqrt(a2 * (sums.powers[0] - sums.powers[3]).clip(0) / (n_cells - n_clones)).clip(1e-100)
    z, above, below = skewed(
        effect / error, skewness.clip(-1e4, 1e4) * a3 / a2**1.5, kurtosis.clip(0, 1e8) * a4 / a2**2
    )
    return Estimate(effect, effect - above * error, effect + below * error, z)


def _beside_typical(found: Estimate, mean: Array) -> Estimate:
    """Expression is a share of the cell's total, so where some genes rise all others fall. This reading undoes that.

    A common factor moves the log1p of a gene by about 1 - exp(-mean) times its logarithm.
    """
    response = -np.expm1(-mean)
    is_expressed = (response > MIN_RESPONSE) & np.isfinite(found.effect).all(0)
    if is_expressed.sum() < TYPICAL_GENES:
        return found
    common = np.median(found.effect[:, is_expressed] / response[is_expressed], axis=1, keepdims=True)
    effect, low, high = found.stacked[:3] - common * response
    reach = np.where(effect > 0, effect - low, high - effect).clip(1e-300)
    return Estimate(effect, low, high, CRITICAL * effect / reach)


def change(design: Design, table: Values, *, of_genes: bool) -> tuple[Estimate, Array]:
    """Parts x features, and in how many clones each feature is not zero."""
    sums, units = Sums(design, table), design.units
    in_strata = np.bincount(units.stratum[units.clone])
    fit = sums.linear.copy()  # terms x features
    fit[: len(in_strata)] /= in_strata[:, None]
    effect, mean = MIX @ fit[-2:], in_strata @ fit[: len(in_strata)] / in_strata.sum()
    terms = np.zeros((3, units.n_clones, sums.n_terms))
    for stratum in range(len(in_strata)):
        own = np.flatnonzero(units.stratum == stratum)
        terms[np.ix_(np.arange(3), own, sums.positions(stratum))] = sums.terms[:, own]

    variance, freedom = _by_clone(sums, fit, terms)
    readings = [Estimate.student(effect, variance, freedom), _by_cell(sums, effect, mean)]
    if (cluster := design.cluster) is not None:
        summing = indicator(cluster, cluster.max() + 1, np.ones(len(cluster)))
        errors = sums.by_cluster - np.array([summing @ each for each in terms[:2]]) @ fit
        shares = np.abs(MIX) @ np.abs(summing @ sums.shares.T).T  # parts x clusters
        sandwich = Sandwich.of(np.einsum("pk,kcf->cpf", MIX, errors), (shares.T / shares.sum(1))[..., None])
        spread = (sandwich.variance, sandwich.freedom) if units.by_subject else sandwich.beyond(variance)
        readings.append(Estimate.student(effect, *spread))
    found = Estimate.spanning(readings).withheld(np.isnan(readings[-1].z))
    if of_genes:
        found = Estimate.spanning([found, _beside_typical(found, mean)])
    varies = sums.powers[0] / in_strata.sum() - mean**2 > 1e-9 * mean**2
    return Estimate(*np.where(varies, found.stacked, np.nan)), sums.n_clones
