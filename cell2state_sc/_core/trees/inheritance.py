"""The share of a feature's variance that closest relatives have in common, from its profile likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erfcx, ndtri_exp

from ..compute.arrays import Array
from ..infer.estimate import CRITICAL, SIGNIFICANT, Estimate
from ..infer.variance import Variance
from .likelihood import Design, Grid, Residuals, dispersion
from .replicates import Replicates
from .tree import Tree

N_FINE_MEMORIES = 25  # three for each step of the grid
FINE_SHARES = 8  # times the root of the number of cells, which gives several to a standard error
# The memory has no meaning without inheritance, so the deviance is tested against an equal mix of chi-squared with one
# and with two degrees of freedom. At this deviance, that gives p = 0.05.
CRITICAL_DEVIANCE = 5.138380785


@dataclass(frozen=True)
class Inheritance:
    grid: Grid
    replicates: Replicates
    memories: Array  # of the fine grid, which lies between the grid's points
    splines: tuple[Array, Array]  # fine points x the grid's, for the shares and for the memories
    heritabilities: Array  # fine shares x memories

    @classmethod
    def of(cls, designs: Sequence[Design], grid: Grid, replicates: Replicates) -> "Inheritance":
        from scipy.interpolate import CubicSpline

        steps = np.linspace(0, grid.steps[-1], int(FINE_SHARES * np.sqrt(max(len(grid.nearest), 1000))))
        fine = replace(grid, steps=steps, memories=np.geomspace(grid.memories[0], grid.memories[-1], N_FINE_MEMORIES))
        of_shares = CubicSpline(grid.steps, np.eye(len(grid.steps)))(fine.steps)
        of_memories = CubicSpline(np.log(grid.memories), np.eye(len(grid.memories)))(np.log(fine.memories))
        by_tree = [_heritabilities(design.tree, fine) for design in designs]
        heritabilities = np.average(by_tree, axis=0, weights=[design.freedom for design in designs]).clip(0)
        return cls(grid, replicates, fine.memories, (of_shares, of_memories), heritabilities)

    def test(self, trees: Sequence[Residuals]) -> dict[str, Array]:
        """The columns of the table, with an entry for each feature."""
        by_tree = np.array([[found for found, _ in each.log_likelihoods(self.grid)] for each in trees])
        at_zero, at_estimate = dispersion(trees, self.grid, by_tree.sum(0))
        by_tree = np.moveaxis(by_tree, 2, 0).reshape(len(at_zero), len(trees), len(self.grid.steps), -1)
        of_shares, of_memories = self.splines
        fine = (of_shares @ by_tree.sum(1) @ of_memories.T).reshape(len(at_zero), -1)  # features x fine points
        share, memory = np.unravel_index(fine.argmax(1), self.heritabilities.shape)
        estimate = self.heritabilities[share, memory]

        # The dispersion grows with the heritability. As in Bernstein's bound for a count, a value is judged by the
        # dispersion a third of the way from it to the estimate.
        values = np.broadcast_to(self.heritabilities.ravel(), fine.shape)
        way = (1 + 2 * (values / estimate[:, None].clip(1e-12)).clip(max=1)) / 3
        deviances = (
            2 * (fine.max(1, keepdims=True) - fine) / (at_zero[:, None] + way * (at_estimate - at_zero)[:, None])
        )
        accepted = deviances <= CRITICAL_DEVIANCE
        low, high = values.min(1, where=accepted, initial=1), values.max(1, where=accepted, initial=0)
        found = Estimate(estimate, low, high, _score(deviances[:, 0]))

        profiles = np.einsum("ftsm,fm->tfs", by_tree, of_memories[memory])  # Each tree's, at the common memory.
        own = np.array([self.heritabilities[(each @ of_shares.T).argmax(1), memory] for each in profiles])
        found = self._widened(found, own, np.array([each.design.freedom * each.varies for each in trees]))
        limits = {"heritability": estimate, "low": found.low.clip(0), "high": found.high.clip(max=1)}
        lasts = np.where(found.pvalue < SIGNIFICANT, self.memories[memory], np.nan)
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


def _heritabilities(tree: Tree, grid: Grid) -> Array:
    """Shares x memories: 1 less the expected squared difference of closest relatives over that of any two cells.

    The share itself is the likeness of cells without time between them, which a tree of sampled cells cannot show.
    """
    closest = np.exp(-tree.nearest[:, None] / grid.memories).mean(0)
    return 1 - (1 - grid.shares * closest) / (1 - grid.shares * tree.mean_kinship(grid.memories))


def _score(deviance: Array) -> Array:
    """The normal score whose two tails give the deviance's p-value."""
    log_pvalue = np.log((1 + erfcx(np.sqrt(deviance / 2))) / 2) - deviance / 2
    return np.abs(ndtri_exp(log_pvalue - np.log(2)))
