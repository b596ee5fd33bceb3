"""The variance that differences between samples add to a weighted sum over clones, by the jackknife.

Leaving a sample out changes each clone's term. Summing the changes over clones and then squaring gives the variance
between samples. Squaring clone by clone gives the part of it that is the clones' own sampling noise, which the variance
over clones already includes. The difference between the two is called the excess.
"""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, group_sums, indicator
from ..design.observed import MAX_LEVERAGE, Observed
from ..design.samples import LeftOut
from .sandwich import Sandwich
from .variance import ONE_SAMPLE, SampleSpread, Variance

MAX_UNEVEN = 10  # Cap on the bias correction where one sample outweighs its peers. More would only amplify noise.
# Standard errors subtracted from the excess summed over directions. A smaller excess can arise by chance, and is too
# weak for a fit to learn.
CLEAR_EXCESS = 2


class Jackknife:
    """The delete-one-sample jackknife for sums over clones of weight x residual x feature."""

    def __init__(self, left_out: LeftOut, weights: Array, residuals: Array, stratum: Array, *, centred: bool) -> None:
        """`residuals` are clones x columns. If `centred`, they are recentred within strata in each round."""
        n_strata, shares = stratum.max() + 1, left_out.shares

        def totals(values: Array) -> Array:
            """Return for each clone the total over its stratum."""
            return group_sums(values.reshape(len(values), -1), stratum, n_strata)[stratum].reshape(values.shape)

        kept = weights[:, None] * left_out.weights  # clones x rounds
        kept /= totals(kept).clip(1e-300)
        without = residuals[:, None] + left_out.changes  # clones x rounds x columns
        without -= totals(kept[..., None] * without) * centred
        kept *= totals(weights)[:, None]
        # The changes in each clone's term and, as a last column, in its weight.
        changes = (weights[:, None] * residuals)[:, None] - kept[..., None] * without
        errors = np.dstack([changes, weights[:, None] - kept]) * ((1 - shares) * (shares > 0))[..., None]

        self.block, self.n_blocks = left_out.block, left_out.block.max() + 1
        in_blocks = np.zeros((self.n_blocks, shares.shape[1]))
        in_blocks[self.block] = shares
        noise, freedom = [], []  # of each kind of sample: blocks x columns, and blocks
        for own in left_out.kind == np.unique(left_out.kind)[:, None]:
            errors[:, own] -= shares[:, own, None] * errors[:, own].sum(1, keepdims=True)
            errors[:, own] *= np.sqrt(unbiasing(in_blocks[:, own]))[self.block, :, None]
            noise.append(group_sums(np.square(errors[:, own, :-1]).sum(1), self.block, self.n_blocks))
            freedom.append(freedom_of(in_blocks[:, own]))
        self.errors, self.of_weights = errors[..., :-1], errors[..., -1:]
        pairs = (self.errors, self.errors), (self.errors, self.of_weights), (self.of_weights, self.of_weights)
        self.products = [np.sum(first * second, axis=1).T for first, second in pairs]  # each is columns x clones
        parts = np.array(noise) / np.sum(noise, axis=(0, 1)).clip(1e-300)
        self.freedom = 1 / np.sum(np.square(parts) / np.array(freedom)[..., None], axis=(0, 1)).clip(1e-9)[:, None]

    @classmethod
    def of(cls, observed: Observed) -> "Jackknife | None":
        """Return the jackknife for nuisance-adjusted features, or None if there are no samples to leave out."""
        if observed.left_out is None:
            return None
        return cls(observed.left_out, observed.weights, observed.residuals, observed.units.stratum, centred=True)

    def _sums(self, errors: Array, x: Array) -> Array:
        """Sum errors x features within blocks: columns x blocks x features, from one round's clones x columns."""
        by_block = errors.T.astype(x.dtype)
        if self.n_blocks > 1:
            by_block = sp.vstack([indicator(self.block, self.n_blocks, each) for each in by_block], format="csc")
        return (by_block @ x).reshape(errors.shape[1], self.n_blocks, -1).astype("f8")

    def spread(self, x: Array, slope: Array | None = None) -> SampleSpread:
        """Return the jackknife variance and its noise part as columns x features, from `x` as clones x features.

        With a `slope`, the residuals are taken around that fitted slope.
        """
        x2, total = np.square(x), np.zeros(())
        for errors, of_weights in zip(self.errors.swapaxes(0, 1), self.of_weights.swapaxes(0, 1), strict=True):
            fitted = 0 if slope is None else slope[:, None] * self._sums(of_weights, x2)
            total = total + np.square(self._sums(errors, x) - fitted).sum(1)
        squares, crossed, weights = (each.astype(x.dtype) for each in self.products)
        noise = squares @ x2
        if slope is not None:
            noise = noise - 2 * slope * (crossed @ (x2 * x)) + np.square(slope) * (weights @ np.square(x2))
        return SampleSpread(Variance(total, self.freedom), noise)

    def spread_of_scores(self, x: Array) -> SampleSpread:
        """Like `spread`, for a single sum over all columns. `x` is clones x columns, with one feature per column."""
        errors = np.sum(self.errors * x[:, None], axis=2)  # clones x rounds
        total = np.square(group_sums(errors, self.block, self.n_blocks)).sum()
        return SampleSpread(Variance(total, self.freedom.min()), np.square(errors).sum())

    def over_states(self, observed: Observed) -> tuple[Array, Array]:
        """Return the mean and the summed excess over directions of early state, each columns x 1 per unit information.

        Both serve as lower bounds. With few samples the excess in one direction is often zero by chance, so a group of
        cells gets at least the mean. A feature learned from these samples aligns with their chance deviations, so it
        gets the sum over all directions.
        """
        assert observed.left_out is not None
        states = observed.adjust(observed.left_out.states.astype("f8"))
        values, vectors = np.linalg.eigh(states.T * observed.weights @ states)
        kept = values > 1e-9 * values.max(initial=0)  # Smaller eigenvalues are rounding error.
        spread = self.spread(states @ (vectors[:, kept] / np.sqrt(values[kept])))
        excess = spread.total.value - spread.noise  # columns x directions
        usual = (excess @ values[kept, None] / values[kept].sum().clip(1e-300)).clip(0)
        chance = np.sqrt(2 * np.square(spread.noise).sum(1, keepdims=True) / self.freedom)
        return usual, np.maximum(excess.sum(1, keepdims=True) - CLEAR_EXCESS * chance, usual)


def unbiasing(shares: Array) -> Array:
    """Return blocks x rounds: the factor that makes the sum of squared errors unbiased under equal variances."""
    squares = np.square(shares)
    total, leverage = squares.sum(1, keepdims=True), shares.clip(max=MAX_LEVERAGE)
    shown = np.sum(squares * (np.square(1 - shares) + total - squares) / (1 - leverage), axis=1, keepdims=True)
    return (total / shown.clip(1e-300)).clip(max=MAX_UNEVEN) / (1 - leverage)


def freedom_of(shares: Array) -> Array:
    """Return each block's degrees of freedom, from the samples' shares as blocks x rounds."""
    shares = np.where(shares.any(1, keepdims=True), shares, 1 / shares.shape[1]).T
    return np.fmax(Sandwich.of(0 * shares, shares).freedom, 1)


def of_mean(observed: Observed, clones: Array, weights: Array) -> SampleSpread:
    """Return the between-sample variance of the weighted mean of these clones, for each column."""
    if observed.left_out is None:
        return ONE_SAMPLE
    shares, values = weights / weights.sum(), observed.values[clones]
    left_out, whole = observed.left_out.select(clones), np.zeros(len(values), int)
    jackknife = Jackknife(left_out, shares, values - shares @ values, whole, centred=False)
    found = jackknife.spread(np.ones((len(values), 1)))
    return SampleSpread(Variance(found.total.value.ravel(), jackknife.freedom.ravel()), found.noise.ravel())
