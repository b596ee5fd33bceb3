"""Each clone's change in abundance against the typical clone's. docs/maths.md has the formulas."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, logit, ndtri, polygamma, stdtr, stdtrit, xlogy

from ..compute.arrays import Array
from ..design.units import MIN_CLONES
from ..infer.estimate import SIGNIFICANT, Estimate

HALF_WEIGHT = 10  # cells, from which a clone has half the say of a giant in what is typical
OUTLYING = 3  # standard deviations, beyond which a clone has no say in it
SOLID_READS = 20  # in two samples together. Barcodes with fewer are strays, which follow depth and not the clones.
TREND_CLONES = 51, 501  # of like abundance give a clone's usual noise, to a fifth or better
MAX_DISPERSION = 100  # that of a barcode which shows in one repeat alone
MAX_PRIOR = 50  # degrees of freedom. No trend is known better.
LOG_RANGE, BISECTIONS = 16, 22  # A limit beyond that log ratio is infinite, and the others are good to 1e-5.


def of_cells(after: Array, before: Array) -> Estimate:
    """Given a clone's cells on both sides together, those after are binomial. The test and its interval are exact."""
    total = after + before
    weights = 1 / (total + HALF_WEIGHT)
    share = _share(after, total, weights)
    is_usual = np.abs(after - share * total) <= OUTLYING * np.sqrt(total * share * (1 - share)) + 1
    share = _share(after, total, weights * is_usual)

    (a, b), position = np.unique([after, before], axis=1, return_inverse=True)  # Most clones are small and alike.
    more = np.where(a > 0, betainc(a.clip(1), b + 1, share), 1)
    fewer = np.where(b > 0, betainc(b.clip(1), a + 1, 1 - share), 1)
    z = np.where(more < fewer, -1, 1) * ndtri(np.minimum(more, fewer).clip(1e-300, 0.5))
    low = np.where(a > 0, logit(betaincinv(a.clip(1), b + 1, SIGNIFICANT / 2)), -np.inf)
    high = np.where(b > 0, -logit(betaincinv(b.clip(1), a + 1, SIGNIFICANT / 2)), np.inf)
    effect = np.log((a + share) / (b + 1 - share))  # One typical cell keeps it finite.
    found = np.vstack([np.array([effect, low, high]) - logit(share), z])
    return Estimate(*found[:, position.ravel()])


def _share(after: Array, total: Array, weights: Array) -> float:
    return float((weights @ after + 0.01) / (weights @ total + 0.02))


def could_be_found(after: Array, before: Array) -> Array:
    """Clones with so many cells that some split of them would be significant. The others need not be adjusted for."""
    share = _share(after, after + before, 1 / (after + before + HALF_WEIGHT))
    return min(share, 1 - share) ** (after + before) < SIGNIFICANT / 2


def _typical_ratio(reads: Array, reference: Array) -> float:
    """The median over the solid barcodes that both have. Strays have about one read at any depth, and would mislead."""
    total = reads + reference
    solid = (reads > 0) & (reference > 0) & (total >= SOLID_READS)
    if solid.sum() >= MIN_CLONES:
        return float(np.median(reads[solid] / reference[solid]))
    return float(np.exp(logit(_share(reads, total, 1 / (total + HALF_WEIGHT)))))


@dataclass(frozen=True)
class Repeats:
    """One side's samples. A count has the mean m = size x amount, and the variance m + dispersion x m^2."""

    reads: Array  # clones x repeats
    sizes: Array

    @classmethod
    def of(cls, reads: Array) -> "Repeats":
        sizes = [_typical_ratio(own, reads.sum(1) - own) for own in reads.T]
        sizes = np.array(sizes) / (1 + np.array(sizes))  # each one's share of the side's reads
        return cls(reads, sizes / sizes.sum())

    @property
    def amounts(self) -> Array:
        return self.reads.sum(1) / self.sizes.sum()

    def trend(self) -> tuple[Array, Array]:
        """Ascending amounts, and the dispersion among the clones of about that amount."""
        from scipy.ndimage import uniform_filter1d

        values, n = self.reads[self.amounts > 0] / self.sizes, len(self.sizes)
        mean = values.mean(1)
        order = np.argsort(mean, kind="stable")
        excess = (values.var(1, ddof=1) - mean * np.mean(1 / self.sizes)) / np.square(mean)
        usual = uniform_filter1d(excess[order], int(np.clip(len(mean) // 50, *TREND_CLONES)), mode="reflect").clip(0)
        return mean[order], usual / (1 - usual / n).clip(n / MAX_DISPERSION)  # A noisy mean hides part of the spread.

    def pooled(self, amounts: Array, dispersion: Array) -> tuple[Array, Array, Array]:
        """Each clone's weighted mean amount, and the size and the dispersion of one sample that would be as precise."""
        weights = 1 / (1 / self.sizes + (dispersion * amounts)[:, None])
        weights /= weights.sum(1, keepdims=True)
        size = 1 / (np.square(weights) @ (1 / self.sizes))
        return np.sum(weights * self.reads / self.sizes, axis=1), size, dispersion * np.square(weights).sum(1)

    def pearson(self, mean: Array, trend: tuple[Array, Array]) -> tuple[Array, Array]:
        """Each clone's squared residuals in units of the usual variance, and their degrees of freedom."""
        expected = mean[:, None] * self.sizes
        variance = expected + np.interp(mean, *trend)[:, None] * np.square(expected)
        squares = np.sum(np.square(self.reads - expected) / variance.clip(1e-300), axis=1)
        return squares, (len(self.sizes) - 1.0) * (mean > 0)


def _prior_freedom(squares: Array, freedom: Array) -> float:
    """As in limma: the more the clones' own variances spread beyond chance, the less the trend is worth."""
    from scipy.optimize import brentq

    if len(squares) < MIN_CLONES:
        return 1.0
    excess = np.var(np.log((squares / freedom).clip(1e-4))) - polygamma(1, freedom / 2).mean()
    if excess <= polygamma(1, MAX_PRIOR / 2):
        return min(MAX_PRIOR, float(freedom.sum()))
    return float(brentq(lambda prior: polygamma(1, prior / 2) - excess, 1e-3, MAX_PRIOR))


def _deviance(first: tuple[Array, ...], second: tuple[Array, ...], log_ratio: Array | float) -> Array:
    """Of two negative binomial counts, if their amounts have this ratio. Each is a mean, a size and a dispersion."""
    (mean1, size1, a1), (mean0, size0, a0) = first, second
    y1, y0, s1 = mean1 * size1, mean0 * size0, size1 * np.exp(log_ratio)
    # The amount that fits best solves a quadratic.
    a, b, c = s1 * size0 * (a1 + a0), s1 + size0 - y1 * a0 * size0 - y0 * a1 * s1, y1 + y0
    root = np.sqrt(b * b + 4 * a * c)
    amount = np.where(b > 0, 2 * c / (b + root).clip(1e-300), (root - b) / (2 * a))
    parts = (
        xlogy(y, y / m) - (y + 1 / d) * (np.log1p(d * y) - np.log1p(d * m))
        for y, m, d in ((y1, s1 * amount, a1), (y0, size0 * amount, a0))
    )
    return np.clip(2 * sum(parts), 0, None)


def of_reads(after: Array, before: Array) -> Estimate:
    """From clones x repeats, by a quasi-likelihood test as in edgeR. Without any repeats, the effect alone."""
    first, second = Repeats.of(after), Repeats.of(before)
    first = Repeats(after, first.sizes * _typical_ratio(after.sum(1), before.sum(1)))
    sides, both = (first, second), (after.sum(1) + before.sum(1)) / (first.sizes.sum() + 1)
    repeated = [side for side in sides if len(side.sizes) > 1]
    trends = [(side if len(side.sizes) > 1 else repeated[0]).trend() for side in sides if repeated]
    dispersions = [np.interp(both, *trend).clip(1e-6) for trend in trends] or [0 * both] * 2
    one, other = (side.pooled(both, each) for side, each in zip(sides, dispersions, strict=True))
    half = 0.5 / (first.sizes.sum() + 1)  # a read, which keeps the effect finite
    effect = np.log((one[0] + half) / (other[0] + half))
    if not repeated:
        return Estimate(effect, *np.full((3, len(effect)), np.nan))

    parts = [side.pearson(own[0], trend) for side, own, trend in zip(sides, (one, other), trends, strict=True)]
    squares, freedom = np.sum(parts, axis=0)
    is_solid = (np.minimum(after.sum(1), before.sum(1)) >= SOLID_READS) & (freedom > 0)
    prior = _prior_freedom(squares[is_solid], freedom[is_solid])
    scale, freedom = ((prior + squares) / (prior + freedom)).clip(1), prior + freedom  # No clone is surer than usual.
    t = np.sqrt(_deviance(one, other, 0) / scale)
    z = np.sign(effect) * np.minimum(-ndtri(stdtr(freedom, -t)), t)
    distinct, position = np.unique(freedom, return_inverse=True)
    critical = scale * np.square(stdtrit(distinct, 1 - SIGNIFICANT / 2))[position]

    with np.errstate(divide="ignore"):
        best = (np.log(one[0]) - np.log(other[0])).clip(-LOG_RANGE, LOG_RANGE)
    limits = []
    for end in (-LOG_RANGE, LOG_RANGE):
        inside, outside = best, np.full(len(best), end * 1.0)
        for step in range(BISECTIONS):  # The first step is to zero, so that the interval agrees with the test.
            middle = np.where((step == 0) & (inside * outside < 0), 0, (inside + outside) / 2)
            is_inside = _deviance(one, other, middle) <= critical
            inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
        limits.append(np.where(outside == end, end * np.inf, (inside + outside) / 2))
    return Estimate(effect.clip(limits[0], limits[1]), limits[0], limits[1], z)
