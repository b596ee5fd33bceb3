"""The contrasts that define each part of a change, and their sums over the cells.

Each part is a linear contrast a'y of the cells' values. Its sandwich variance sums the residuals a (y - fit) by clone.
The fit is dense and y is sparse, so residuals are never formed: one pass over the cells gives the fit, and a second
gives the squared residuals in expanded form.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..compute.arrays import Array, group_sums, indicator
from ..compute.threads import thread_map
from ..design.observed import MAX_LEVERAGE
from ..design.units import Units
from .mates import with_entries
from .values import Values

# Parts x contrasts. The parts are the overall change, that within clones, and the two readings of selection.
MIX = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, -1, 0], [1, 0, 0, -1]])
# A contrast below this fraction of a feature's root mean square is treated as zero. Rounding error is far smaller.
CONTRAST_TOLERANCE = 1e-9
Batch = tuple[Array, sp.csr_array]


@dataclass(frozen=True)
class ChangeDesign:
    """The cell weights that compare two sides. Every replicate has at least one clone that is seen on both sides."""

    units: Units
    side: Array  # of each cell, 1 or 0
    # 4 x cells. Row 0 is the change in all cells. Rows 1 to 3 are the change within clones, with the clones weighted by
    # their precision, by their share of the paired clones' cells, and by their share of all cells.
    contrasts: Array
    is_paired: Array  # of each clone

    @classmethod
    def of(cls, units: Units, side: Array, kept: Array | None = None) -> "ChangeDesign":
        """Build the contrasts from the `kept` cells.

        All contrasts give a replicate the same weight. Otherwise differences between replicates would look like
        selection.
        """
        clone, stratum, kept = units.clone, units.stratum, np.ones(len(side)) if kept is None else kept
        cells = np.bincount(2 * clone + side, kept, 2 * units.n_clones).reshape(-1, 2)  # clones x sides
        is_paired = cells.min(1) > 0
        # Each clone's precision weight, which levels off in large clones.
        precision = cells.prod(1) / (cells.prod(1) + cells.sum(1)).clip(1)
        precision *= units.balance(precision)
        precision /= precision.sum() or 1
        of_replicate = np.bincount(stratum, precision)[stratum]
        shares = cells / group_sums(cells, stratum, stratum.max() + 1).clip(1)[stratum]  # of its side's cells
        of_all = shares.mean(1) * is_paired
        of_paired = of_all / np.bincount(stratum, of_all).clip(1e-300)[stratum]

        overall = of_replicate[clone] * shares[clone, side]
        within = np.array([precision, of_replicate * of_paired, of_replicate * of_all])[:, clone]
        signs = (2 * side - 1) * kept / cells[clone, side].clip(1)
        return cls(units, side, signs * np.vstack([overall, within]), is_paired)

    @property
    def parts(self) -> Array:
        """Parts x cells."""
        return MIX @ self.contrasts

    @property
    def is_balanced(self) -> bool:
        """Whether every clone has the same share on both sides, so that selection is zero up to rounding."""
        return bool(np.abs(self.parts[2]).max() < CONTRAST_TOLERANCE * np.abs(self.contrasts).max())

    @property
    def shares(self) -> Array:
        """Contrasts x clones: each clone's share of a contrast if all cells changed by the same amount."""
        stratum = self.units.stratum[self.units.clone]
        centred = self.side - (np.bincount(stratum, self.side) / np.bincount(stratum))[stratum]
        found = np.array([np.bincount(self.units.clone, each * centred) for each in self.contrasts])
        return found / found.sum(1, keepdims=True)

    @property
    def scale(self) -> Array:
        """Parts x clones: the correction 1 / (1 - leverage), where leverage is the clone's largest share of a side."""
        place = 2 * self.units.clone + self.side
        by_side = np.array([np.bincount(place, np.abs(each), 2 * self.units.n_clones) for each in self.contrasts])
        leverage = np.abs(MIX)[:, :, None] * by_side.reshape(len(by_side), -1, 2).max(2)
        return 1 / (1 - leverage.max(1).clip(max=MAX_LEVERAGE))


def _column_sums(A: sp.csr_array, entries: Array, weights: Array) -> Array:
    return with_entries(A, entries).T @ weights


class Sums:
    """The sufficient statistics from two passes over the cells. The last axis of each array is the features."""

    def __init__(self, design: ChangeDesign, table: Values, cluster: Array | None, without: Array) -> None:
        """`cluster` is each clone's subject or replicate, if their variance is to be estimated.

        `without` holds the jackknife's weights as rows x cells, whose sums are computed too.
        """
        self.design, self.table, self.cluster, self.without = design, table, cluster, without
        self.parts, self.scale, units = design.parts, design.scale, design.units
        self.stratum = units.stratum[units.clone]
        self._first_pass()
        # Parts x clones x terms: the coefficients of a clone's fitted sum on its replicate's mean and on each contrast.
        totals = np.array([np.bincount(units.clone, each) for each in self.parts])
        self.terms = np.concatenate([totals[..., None], MIX[:, None] * design.shares.T], axis=2)
        self._second_pass()

    def _batches(self) -> Iterator[Batch]:
        clone = self.design.units.clone
        for cells, Y in self.table.batches(np.lexsort((clone, self.stratum)), self.stratum, clone):
            yield cells, with_entries(Y, Y.data.astype("f8"))

    def _first_pass(self) -> None:
        n_features, in_strata = self.table.n_features, np.bincount(self.stratum)
        self.means = np.zeros((len(in_strata), n_features))  # of each replicate
        self.steps = np.zeros(len(self.stratum))  # each cell's smallest nonzero value, taken to be one count
        sums = np.zeros((10 + len(self.without), n_features))
        for cells, totals, found, steps in thread_map(self._moments, self._batches()):
            self.means[self.stratum[cells[0]]] += totals / in_strata[self.stratum[cells[0]]]
            self.steps[cells] = steps
            sums += found
        # `level` is the mean of the two sides. `powers` holds the sums over cells of y^2, y^3, y^4 and of the squared
        # mean of the cell's clone.
        self.level, self.powers, self.n_clones = sums[4], sums[5:9], sums[9]
        self.sums_without = sums[10:]
        self.mean = in_strata @ self.means / in_strata.sum()
        self.rounding = CONTRAST_TOLERANCE * np.sqrt(self.powers[0] / in_strata.sum())
        self.contrasts = sums[:4]
        effect = MIX @ self.contrasts
        self.effect = np.where(np.abs(effect) > self.rounding, effect, 0)

        sample, is_seen = 2 * self.stratum + self.design.side, self.steps > 0
        usual = np.bincount(sample, self.steps) / np.bincount(sample, is_seen).clip(1)
        self.steps = np.where(is_seen, self.steps, np.where(usual > 0, usual, 1)[sample])

    def _moments(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        (cells, Y), contrasts = batch, self.design.contrasts[:, batch[0]]
        ones, local = np.ones(len(cells)), pd.factorize(self.design.units.clone[cells])[0]
        linear = (Y.T @ np.vstack([ones, contrasts, np.abs(contrasts[0]) / 2]).T).T
        totals, square = indicator(local, local.max() + 1, ones).tocsr() @ Y, np.square(Y.data)
        powers = [_column_sums(Y, each, ones) for each in (square, square * Y.data, np.square(square))]
        powers.append(_column_sums(totals, np.square(totals.data), 1 / np.bincount(local)))
        n_clones = np.bincount(totals.indices, minlength=Y.shape[1])
        steps, is_seen = np.zeros(len(cells)), np.diff(Y.indptr) > 0
        steps[is_seen] = np.minimum.reduceat(np.abs(Y.data), Y.indptr[:-1][is_seen])
        return cells, linear[0], np.vstack([linear[1:], powers, n_clones, (Y.T @ self.without[:, cells].T).T]), steps

    def _second_pass(self) -> None:
        n_clusters = 0 if self.cluster is None else self.cluster.max() + 1
        self.squares = np.zeros((len(MIX), self.table.n_features))  # the sandwich over clones
        self.by_cluster = np.zeros((n_clusters, *self.squares.shape))  # each cluster's summed residuals
        self.counts = np.zeros((3, self.table.n_features))  # sums of y / step, y / step^2 and (y / step)^2
        for squares, counts, clusters, errors in thread_map(self._errors, self._batches()):
            self.squares += squares
            self.counts += counts
            if errors:
                self.by_cluster[clusters] += np.stack(errors, axis=1)

    def _errors(self, batch: Batch) -> tuple[Array, Array, Array, list[Array]]:
        cells, Y = batch
        local, clones = pd.factorize(self.design.units.clone[cells])
        number, clusters = pd.factorize(np.zeros(len(clones), int) if self.cluster is None else self.cluster[clones])
        summing = indicator(number, len(clusters), np.ones(len(clones))).tocsr()
        fit = np.vstack([self.means[self.stratum[cells[0]]], self.contrasts])  # terms x features
        squares, errors = [], []
        for weights, terms, scale in zip(self.parts, self.terms[:, clones], self.scale[:, clones], strict=True):
            A, scaled = indicator(local, len(clones), weights[cells]).tocsr() @ Y, terms * scale[:, None]
            crossed = (scaled.T @ terms) @ fit - 2 * (A.T @ scaled).T
            squares.append(_column_sums(A, np.square(A.data), scale) + np.sum(fit * crossed, axis=0))
            if self.cluster is not None:
                errors.append((summing @ A).toarray() - (summing @ terms) @ fit)
        inverse = 1 / self.steps[cells]
        counts = np.array([Y.T @ inverse, Y.T @ inverse**2, _column_sums(Y, np.square(Y.data), inverse**2)])
        return np.array(squares), counts, clusters, errors
