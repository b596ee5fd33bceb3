"""How a clone's share varies from sample to sample, for cells, molecules and reads alike.

In a sample of N counts, a share with the mean m has the variance m / N + lump x m + dispersion x m^2.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import fdtri

from ..compute.arrays import Array
from ..design.units import MIN_CLONES

CLONES_PER_DOUBLING = 400  # of abundance. Countless strays then have no more say than a few hundred true clones.
FEWEST_FITTED = 100  # the largest clones, which are kept whatever the lump
OUTLIER_VARIANCE_RATIO = 10  # times the usual variance, beyond which a clone has no say in it
LINEAR_ONLY_STEPS, MOMENT_FIT_STEPS = 3, 16  # for the lump alone, and in all. Both numbers then move by under 1%.
MAX_DISPERSION = 100  # that of a barcode which shows in one sample alone
JACKPOT_FOLD = 3  # times the next sample. Mice seldom differ by more.
MAX_PRIOR = 1000  # degrees of freedom. No clone's noise is known better from the others'.
SOLID_COUNTS = 20  # With fewer molecules, a clone's own variance is mostly counting noise.


@dataclass(frozen=True)
class Noise:
    molecule_share: float = 0  # the share of one molecule, or of one founding cell
    dispersion: float = 0  # between samples, at any abundance
    freedom: float = MAX_PRIOR  # how well these describe the single clone

    def variance(self, mean: Array, depths: Array) -> Array:
        """Clones x samples, from each clone's mean share."""
        return mean[:, None] * (1 / depths + self.molecule_share + self.dispersion * mean[:, None]) + 1e-300

    def capped(self, shares: Array, depths: Array) -> Array:
        """Clones x samples. Among three or more, a jackpot counts only as far as the next sample bears it out."""
        if shares.shape[1] < 3:
            return shares
        second = np.partition(shares, -2, axis=1)[:, -2:-1]
        return np.minimum(
            shares, JACKPOT_FOLD * (second + 2 * (1 / depths + self.molecule_share))
        )  # 2 counts can be chance.

    @classmethod
    def of(cls, shares: sp.csr_array, depths: Array) -> "Noise":
        """From clones x two samples or more, by moments."""
        given, n = shares[_evenly(shares.sum(1))].toarray(), len(depths)
        # No lump can show below one molecule, so the fit starts from one that is too large. Outliers would sustain a
        # dispersion that is too large, so that starts late, and from zero.
        found = cls(float(np.quantile(given.var(1, ddof=1) / given.mean(1), 0.9)))
        for has_dispersion in np.arange(MOMENT_FIT_STEPS) >= LINEAR_ONLY_STEPS:
            values = found.capped(given, depths)
            mean, variance = values.mean(1), values.var(1, ddof=1)
            terms = np.column_stack([mean, np.square(mean) - variance / n])  # unbiased for m and m^2
            usual, least = found.variance(mean, depths).mean(1), np.sort(mean)[-FEWEST_FITTED:][0]
            # An outlier raises its own mean, which must not excuse it.
            limit = OUTLIER_VARIANCE_RATIO * (usual - found.dispersion * np.minimum(variance / n, np.square(mean) / 2))
            is_used = (mean >= min(2 * found.molecule_share / n, least)) & (variance < limit)
            instruments = np.column_stack([mean, np.square(mean)]) * (is_used / np.square(usual))[:, None]
            excess = variance - np.mean(values / depths, axis=1)
            molecule_share, dispersion = _positive_solution(instruments.T @ terms, instruments.T @ excess)
            found = cls(molecule_share, min(dispersion, MAX_DISPERSION) * has_dispersion)
        squares = np.sum(np.square(values - mean[:, None]) / found.variance(mean, depths), axis=1)
        is_solid = mean / (np.mean(1 / depths) + found.molecule_share) >= SOLID_COUNTS
        freedom = min(_prior_freedom(squares[is_solid & is_used], n - 1), max(1, is_used.sum() * (n - 1) / 2))
        return cls(found.molecule_share, found.dispersion, freedom)


def _evenly(totals: Array) -> Array:
    """Some of the clones with a count, from every doubling of abundance. Their order plays no part."""
    order = np.argsort(totals, kind="stable")[np.sum(totals <= 0) :]
    doublings = pd.Series(order).groupby(np.floor(np.log2(totals[order])))
    step = doublings.transform("size").to_numpy() // CLONES_PER_DOUBLING + 1
    return order[doublings.cumcount().to_numpy() % step == 0]


def _positive_solution(matrix: Array, target: Array) -> tuple[float, float]:
    """Of two equations. Where a number would be negative it is zero, and the other solves its own equation."""
    alone = (target / np.diag(matrix).clip(1e-300)).clip(0)
    determinant = matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]
    if determinant <= 1e-9 * abs(matrix[0, 0] * matrix[1, 1]):  # Clones of one size do not tell the two apart.
        return float(alone[0]), float(alone[1]) * bool(matrix[1, 1] > 0)
    first, second = np.linalg.solve(matrix, target)
    return (0, alone[1]) if first < 0 else (alone[0], 0) if second < 0 else (first, second)


def _prior_freedom(squares: Array, freedom: int) -> float:
    """As in limma: the more the clones' own variances spread beyond chance, the less the common one is worth.

    The spread is from their median to their upper tenth, less its own uncertainty. So jackpots play no part.
    """
    if len(squares) < MIN_CLONES:
        return MAX_PRIOR
    levels = np.array([0.5, 0.9])
    middle, upper = np.quantile(squares, levels + np.array([1, -1]) * np.sqrt(levels * (1 - levels) / len(squares)))
    priors = np.geomspace(MAX_PRIOR, 1, 30)
    expected = fdtri(freedom, priors, levels[1]) / fdtri(freedom, priors, levels[0])
    return float(priors[min(np.searchsorted(expected, upper / max(middle, 1e-2 * freedom)), len(priors) - 1)])
