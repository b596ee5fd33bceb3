"""The variance of a clone's share between samples, for counts of cells, molecules or reads.

In a sample of N counts, a share with mean m has the variance m / N + molecule_share x m + dispersion x m^2. The terms
are counting noise, the bottleneck of molecules or founding cells, and overdispersion between samples.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import fdtri

from ..compute.arrays import Array
from ..design.units import MIN_CLONES

# Clones used per doubling of abundance, so that countless stray barcodes weigh no more than a few hundred true clones.
CLONES_PER_DOUBLING = 400
FEWEST_FITTED = 100  # This many of the largest clones are used even if they are below two molecules.
OUTLIER_VARIANCE_RATIO = 10  # Clones with more than this multiple of the modelled variance are left out of the fit.
# Iterations without the dispersion, and in total. Both parameters then change by under 1%.
LINEAR_ONLY_STEPS, MOMENT_FIT_STEPS = 3, 16
MAX_DISPERSION = 100  # Cap on the dispersion, for barcodes that appear in only one sample.
JACKPOT_FOLD = 3  # Cap on a share as a multiple of the next largest sample's. Mice seldom differ by more.
MAX_PRIOR = 1000  # Cap on the prior degrees of freedom. Other clones never determine a clone's noise more precisely.
SOLID_COUNTS = 20  # With fewer molecules, a clone's own variance is mostly counting noise.


@dataclass(frozen=True)
class Noise:
    molecule_share: float = 0  # the share of one molecule, or of one founding cell
    dispersion: float = 0  # the squared coefficient of variation between samples, at any abundance
    freedom: float = MAX_PRIOR  # prior degrees of freedom: how well the common model fits a single clone

    def variance(self, mean: Array, depths: Array) -> Array:
        """Clones x samples, from each clone's mean share."""
        return mean[:, None] * (1 / depths + self.molecule_share + self.dispersion * mean[:, None]) + 1e-300

    def capped(self, shares: Array, depths: Array) -> Array:
        """Cap jackpots in clones x samples at a multiple of the second largest share, given three samples or more."""
        if shares.shape[1] < 3:
            return shares
        second = np.partition(shares, -2, axis=1)[:, -2:-1]
        # Two extra counts are allowed for, since they can arise by chance.
        return np.minimum(shares, JACKPOT_FOLD * (second + 2 * (1 / depths + self.molecule_share)))

    @classmethod
    def of(cls, shares: sp.csr_array, depths: Array) -> "Noise":
        """Fit the model by the method of moments, from shares as clones x samples (two or more)."""
        given, n = shares[_evenly(shares.sum(1))].toarray(), len(depths)
        # The share of a molecule cannot be estimated from clones below one molecule, so it starts too large. Outliers
        # would sustain a dispersion that is too large, so the dispersion starts later, and from zero.
        found = cls(float(np.quantile(given.var(1, ddof=1) / given.mean(1), 0.9)))
        for has_dispersion in np.arange(MOMENT_FIT_STEPS) >= LINEAR_ONLY_STEPS:
            values = found.capped(given, depths)
            mean, variance = values.mean(1), values.var(1, ddof=1)
            terms = np.column_stack([mean, np.square(mean) - variance / n])  # unbiased for m and m^2
            usual, least = found.variance(mean, depths).mean(1), np.sort(mean)[-FEWEST_FITTED:][0]
            # An outlier inflates its own mean and thus its modelled variance, so the limit is corrected for that.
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
    """Return a subset of the nonzero clones, spaced evenly by rank within each doubling of abundance."""
    order = np.argsort(totals, kind="stable")[np.sum(totals <= 0) :]
    doublings = pd.Series(order).groupby(np.floor(np.log2(totals[order])))
    step = doublings.transform("size").to_numpy() // CLONES_PER_DOUBLING + 1
    return order[doublings.cumcount().to_numpy() % step == 0]


def _positive_solution(matrix: Array, target: Array) -> tuple[float, float]:
    """Solve two linear equations for non-negative unknowns. A negative one is set to 0, and the other is refitted."""
    alone = (target / np.diag(matrix).clip(1e-300)).clip(0)
    determinant = matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]
    # The system is singular if all clones have the same size.
    if determinant <= 1e-9 * abs(matrix[0, 0] * matrix[1, 1]):
        return float(alone[0]), float(alone[1]) * bool(matrix[1, 1] > 0)
    first, second = np.linalg.solve(matrix, target)
    return (0, alone[1]) if first < 0 else (alone[0], 0) if second < 0 else (first, second)


def _prior_freedom(squares: Array, freedom: int) -> float:
    """Estimate the prior degrees of freedom as in limma: fewer if the clones' variances spread more than by chance.

    The spread is the ratio of the 90th percentile to the median, each moved inward by its standard error. Using
    quantiles keeps jackpots from affecting it.
    """
    if len(squares) < MIN_CLONES:
        return MAX_PRIOR
    levels = np.array([0.5, 0.9])
    middle, upper = np.quantile(squares, levels + np.array([1, -1]) * np.sqrt(levels * (1 - levels) / len(squares)))
    priors = np.geomspace(MAX_PRIOR, 1, 30)
    expected = fdtri(freedom, priors, levels[1]) / fdtri(freedom, priors, levels[0])
    return float(priors[min(np.searchsorted(expected, upper / max(middle, 1e-2 * freedom)), len(priors) - 1)])
