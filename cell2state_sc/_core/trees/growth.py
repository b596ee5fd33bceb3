"""The slope of each feature on the growth of a cell's clade, by generalised least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from ..design.observed import MAX_LEVERAGE
from ..infer.estimate import MIN_TRIMMED_Z, SIGNIFICANT, Estimate
from ..infer.variance import Variance
from .covariance import Covariance
from .likelihood import Design, Grid, Regression, Residuals, by_point, dispersion
from .replicates import Replicates

ONE_CHANGE = "not significant without the change on one branch"
ONE_BRANCH = "nearly all of the difference in growth lies on one branch"


@dataclass(frozen=True)
class Growth:
    """For designs whose last column is growth."""

    grid: Grid
    replicates: Replicates

    def test(self, trees: Sequence[Residuals]) -> dict[str, Array]:
        """The columns of the table, with an entry for each feature."""
        by_tree = np.array([self._slopes(each) for each in trees])
        log_likelihoods, slopes, variances, information = by_tree.swapaxes(0, 1)  # each is trees x points x features
        total = log_likelihoods.sum(0)
        shares = information / information.sum(0)
        pooled, parts = np.sum(shares * slopes, axis=0), np.square(shares) * variances

        # A faint inheritance that goes unseen would make a slope look too sure. So each point counts by its likelihood.
        weights = softmax(total / dispersion(trees, self.grid, total)[1], axis=0)
        effect = np.sum(weights * pooled, axis=0)
        inflation, n_contrasts, shifts = self._checks(trees, total, parts, shares)
        variance = np.sum(weights * (parts.sum(0) * inflation + np.square(pooled - effect)), axis=0)
        # The model and the sandwich both fail only if very few contrasts hold the growth. In trees of 3 to 10 clades
        # that differ at random, these degrees of freedom keep the level, and they cost ordinary trees little.
        within = Variance(variance, np.square(n_contrasts - 1).clip(1))
        levels = self.replicates.levels(within, np.sum(weights * slopes, axis=1), np.sum(weights * shares, axis=1))
        found = levels.estimate(effect)

        # No one branch makes a finding: if its change is set aside, a sign of the effect must remain.
        rest = effect - np.where(effect > 0, shifts[1], shifts[0])
        needs_branch = rest * np.sign(effect) < MIN_TRIMMED_Z * np.sqrt(variance)
        without = Estimate(*np.where(needs_branch, levels.estimate(rest).stacked, found.stacked))
        notes = np.where(needs_branch & (found.pvalue < SIGNIFICANT), ONE_CHANGE, "")
        found = Estimate.spanning([found, without]).withheld(n_contrasts < 2)
        notes = np.where(n_contrasts < 2, ONE_BRANCH, notes)
        return {"effect": found.effect, "low": found.low, "high": found.high, "pvals": found.pvalue, "note": notes}

    def _slopes(self, residuals: Residuals) -> Array:
        """4 x points x features: the log likelihood, the slope, its variance, and what the tree tells of any slope."""
        design, found = residuals.design, []
        for each in residuals.fits(self.grid):
            fit = each.regression
            slope = (residuals.coefficients[-1] + fit.along[-1] / fit.lengths[-1]) / design.growth_size
            information = np.square(fit.lengths[-1] * design.growth_size)
            variance = fit.residual_squares / design.freedom / information
            found.append([each.log_likelihood, slope, variance, np.full(len(slope), information)])
        return np.swapaxes(found, 0, 1)

    def _checks(
        self, trees: Sequence[Residuals], log_likelihoods: Array, parts: Array, shares: Array
    ) -> tuple[Array, Array, Array]:
        """What `_diagnostics` gives, over all trees and at each feature's best point.

        `parts` are the trees' parts in the model's variance, and `shares` their weights in the slope.
        """
        n_features = log_likelihoods.shape[1]
        inflation, concentration, shifts = np.zeros(n_features), np.zeros(n_features), np.zeros((2, n_features))
        for point, own in by_point(self.grid, log_likelihoods):
            of_variance = parts[:, point, own] / parts[:, point, own].sum(0).clip(1e-300)
            for each, part, share in zip(trees, of_variance, shares[:, point, own], strict=True):
                covariance = Covariance.of(each.design.tree, *self.grid.points[point])
                ratio, fourths, moved = _diagnostics(covariance, each.design, each.values[:, own])
                inflation[own] += part * ratio
                concentration[own] += np.square(part) * fourths
                shifts[0, own] = np.minimum(shifts[0, own], share * moved.min(0))
                shifts[1, own] = np.maximum(shifts[1, own], share * moved.max(0))
        return inflation.clip(1), 1 / concentration.clip(1e-9), shifts


def _diagnostics(covariance: Covariance, design: Design, values: Array) -> tuple[Array, float, Array]:
    """Three checks of one tree's slopes, for features that jump and do not drift.

    They are the sandwich variance over the contrasts (HC2) as a multiple of the model's, the inverse of the effective
    number of contrasts, and nodes x features: how much of the slope is due to a jump on the branch above each.
    """
    fit = Regression.of(covariance, design.basis, values)
    growth, noise = fit.design[:, -1], fit.residual_squares / design.freedom
    residuals = covariance.whitened(values) - fit.design @ fit.along
    leverage = np.square(fit.design).sum(1).clip(max=MAX_LEVERAGE)
    ratio = np.square(growth) / (1 - leverage) @ np.square(residuals) / noise

    products, squares = covariance.clade_products(np.hstack([fit.design, residuals]))
    with_design, with_residuals = np.split(products, [fit.design.shape[1]], axis=1)
    beyond_design = (squares - np.square(with_design).sum(1)).clip(1e-6 * squares + 1e-300)
    jumps = with_residuals / beyond_design[:, None]  # each as if its clade were one more covariate
    return ratio, np.sum(growth**4), jumps * with_design[:, -1:] / (fit.lengths[-1] * design.growth_size)
