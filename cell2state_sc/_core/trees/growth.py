"""The slope of each feature on the growth of a cell's clade, by generalised least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from ..design.observed import MAX_LEVERAGE
from ..infer.variance import Variance
from .covariance import Covariance
from .likelihood import Grid, Regression, Residuals, by_point, dispersion
from .replicates import Replicates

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
        inflation, n_contrasts = self._sandwich(trees, total, parts)
        variance = np.sum(weights * (parts.sum(0) * inflation + np.square(pooled - effect)), axis=0)
        # The model and the sandwich both fail only if very few contrasts hold the growth. In trees of 3 to 10 clades
        # that differ at random, these degrees of freedom keep the level, and they cost ordinary trees little.
        within = Variance(variance, np.square(n_contrasts - 1).clip(1))

        levels = self.replicates.levels(within, np.sum(weights * slopes, axis=1), np.sum(weights * shares, axis=1))
        found = levels.estimate(effect).withheld(n_contrasts < 2)
        return {
            "effect": found.effect,
            "low": found.low,
            "high": found.high,
            "pvals": found.pvalue,
            "note": np.where(n_contrasts < 2, ONE_BRANCH, ""),
        }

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

    def _sandwich(self, trees: Sequence[Residuals], log_likelihoods: Array, parts: Array) -> tuple[Array, Array]:
        """The variance over the contrasts (HC3) as a multiple of the model's, and the effective number of contrasts.

        Without them, one large change on the branch of one fast clade would make a finding. `parts` are the trees'
        parts in the model's variance.
        """
        inflation, concentration = np.zeros((2, log_likelihoods.shape[1]))
        for point, own in by_point(self.grid, log_likelihoods):
            shares = parts[:, point, own] / parts[:, point, own].sum(0).clip(1e-300)
            for each, share in zip(trees, shares, strict=True):
                covariance = Covariance.of(each.design.tree, *self.grid.points[point])
                fit = Regression.of(covariance, each.design.basis, each.values[:, own])
                leverage = np.square(fit.design).sum(1).clip(max=MAX_LEVERAGE)
                squares = np.square(covariance.whitened(each.values[:, own]) - fit.design @ fit.along)
                sandwich = np.square(fit.design[:, -1] / (1 - leverage)) @ squares
                inflation[own] += share * sandwich / (fit.residual_squares / each.design.freedom)
                concentration[own] += np.square(share) * np.sum(fit.design[:, -1] ** 4)
        return inflation.clip(1), 1 / concentration.clip(1e-9)
