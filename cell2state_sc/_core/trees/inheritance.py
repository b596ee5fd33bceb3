"""The share of a feature's variance that closest relatives have in common, from its profile likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import erfcx, ndtri_exp

from ..compute.arrays import Array
from ..infer.estimate import CRITICAL, SIGNIFICANT, Estimate
from ..infer.variance import Variance
from .likelihood import Grid, Residuals, dispersion, effective_cells
from .replicates import Replicates

MISFIT = 2  # times the variance. A state that arose once is no drift, and its share is then off by one standard error.
TINY = 1e-9  # the least share, so that we can divide by it
N_FINE_MEMORIES = 25  # three for each step of the grid
FINE_SHARES = 8  # times the root of the number of cells, which gives several to a standard error
# The memory has no meaning without inheritance, so the deviance is tested against an equal mix of chi-squared with one
# and with two degrees of freedom. At this deviance, that gives p = 0.05.
CRITICAL_DEVIANCE = 5.138380785


@dataclass(frozen=True)
class Inheritance:
    grid: Grid
    replicates: Replicates

    @cached_property
    def _splines(self) -> tuple[Array, Array]:
        """They interpolate the grid: fine shares x its shares, and fine memories x its memories."""
        from scipy.interpolate import CubicSpline

        def between(n_points: int, n_fine: int) -> Array:
            return CubicSpline(np.linspace(0, 1, n_points), np.eye(n_points))(np.linspace(0, 1, n_fine))

        n_shares = int(FINE_SHARES * np.sqrt(max(len(self.grid.nearest), 1000)))
        return between(len(self.grid.steps), n_shares), between(len(self.grid.memories), N_FINE_MEMORIES)

    def _surfaces(self, residuals: Residuals) -> Array:
        """2 x features x shares x memories: one tree's log likelihood, and the heritability that goes with it.

        The heritability is 1 less half the expected squared difference of closest relatives, over the cells' variance.
        The share itself is the likeness of cells without time between them, which a tree of sampled cells cannot show.
        """
        fits = np.array([[fit.log_likelihood, fit.variance] for fit in residuals.fits(self.grid)])
        log_likelihoods, variances = np.moveaxis(fits, 0, 2).reshape(2, -1, *self.grid.shares.shape)
        kinship = np.exp(-residuals.design.tree.nearest[:, None] / self.grid.memories).mean(0)
        return np.array([log_likelihoods, 1 - variances * (1 - self.grid.shares * kinship)])

    def test(self, trees: Sequence[Residuals]) -> dict[str, Array]:
        """The columns of the table, with an entry for each feature."""
        log_likelihoods, heritabilities = np.stack([self._surfaces(each) for each in trees], axis=1)  # trees x ...
        weights = np.array([each.design.freedom * each.varies for each in trees])  # trees x features
        total = log_likelihoods.sum(0)
        mean = np.einsum("tf,tfsm->fsm", weights / weights.sum(0).clip(1), heritabilities)
        of_shares, of_memories = self._splines
        fine, values = ((of_shares @ each @ of_memories.T).reshape(len(total), -1) for each in (total, mean))
        dispersions = dispersion(trees, self.grid, total.reshape(len(total), -1).T)
        n_cells = np.minimum(weights.sum(0), 3 * effective_cells(trees))  # Fewer, for a feature with long tails.
        found = _profile(fine, values.clip(TINY, 1), *dispersions, n_cells)

        # Each tree's own estimate, at the common memory.
        memory = fine.argmax(1) % N_FINE_MEMORIES
        profiles, along = (
            np.einsum("tfsm,fm->tfs", each, of_memories[memory]) for each in (log_likelihoods, heritabilities)
        )
        own = [
            np.sum(of_shares[(each @ of_shares.T).argmax(1)] * h, axis=1)
            for each, h in zip(profiles, along, strict=True)
        ]
        found = self._widened(found, np.array(own), weights)

        memories = np.geomspace(self.grid.memories[0], self.grid.memories[-1], N_FINE_MEMORIES)
        lasts = np.where(found.pvalue < SIGNIFICANT, memories[memory], np.nan)
        limits = {"heritability": found.effect, "low": found.low.clip(0), "high": found.high.clip(max=1)}
        return limits | {"memory": lasts, "scores": found.z, "pvals": found.pvalue}

    def _widened(self, found: Estimate, own: Array, weights: Array) -> Estimate:
        """By the spread of the trees' `own` estimates. They and the `weights` are trees x features."""
        margin = np.maximum(found.effect - found.low, found.high - found.effect).clip(1e-6)
        levels = self.replicates.levels(Variance(np.square(margin / CRITICAL)), own, weights)
        if levels.subjects is not None:
            of_subjects = Estimate.student(found.effect, levels.subjects.value, levels.subjects.freedom)
            return Estimate.spanning([found, of_subjects]).withheld(np.isnan(of_subjects.z))
        # No tree's heritability is below zero, so trees cannot disagree about a mean of zero. The lower limit
        # therefore moves by a factor, and the test stays.
        more = (levels.estimate(found.effect).high - found.effect - margin).clip(0)
        return replace(found, low=found.low / (1 + more / found.effect.clip(1e-12)), high=found.high + more)


def _profile(log_likelihoods: Array, values: Array, at_zero: Array, at_estimate: Array, n_cells: Array) -> Estimate:
    """From features x points, of which the first has no inheritance. The other arguments are by feature."""
    estimate = np.take_along_axis(values, log_likelihoods.argmax(1)[:, None], 1)  # features x 1

    # Like a count's variance, the dispersion grows with the value that is tested. A count's deviance is close to its
    # squared difference over the variance at a third of the way from that value to the estimate, so we take that too.
    way = (1 + 2 * (values / estimate).clip(max=1)) / 3
    dispersions = at_zero[:, None] + way * (at_estimate - at_zero)[:, None]
    deviances = 2 * (log_likelihoods.max(1, keepdims=True) - log_likelihoods) / dispersions
    accepted = deviances <= CRITICAL_DEVIANCE
    low, high = values.min(1, where=accepted, initial=1), values.max(1, where=accepted, initial=0)

    # Even if each cell's inherited part were known, its share would have the standard error of an R². The lower
    # limit stays above zero if it was, so that it agrees with the test.
    share = estimate[:, 0]
    margin = (1 - share) * np.sqrt(MISFIT * CRITICAL_DEVIANCE * (4 * share - 2 * share**2) / n_cells.clip(1))
    low, high = np.clip(share - margin, low / 4, low), np.maximum(high, share + margin)
    return Estimate(share.round(6), low * ~accepted[:, 0], high, _score(deviances[:, 0]))


def _score(deviance: Array) -> Array:
    """The normal score whose two tails give the deviance's p-value."""
    log_pvalue = np.log((1 + erfcx(np.sqrt(deviance / 2))) / 2) - deviance / 2
    return np.abs(ndtri_exp(log_pvalue - np.log(2)))
