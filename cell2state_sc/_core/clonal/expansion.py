"""Each clone's change in abundance between two sides of one replicate. docs/maths.md has the formulas."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array, slices
from ..compute.threads import thread_map
from ..design.reads import FILTERED, depth
from ..infer.estimate import SIGNIFICANT, Estimate
from ..infer.variance import NONE, Levels, Variance
from . import ratios
from .noise import Noise
from .ratios import Pooled

HALF_WEIGHT = 10  # At this count, a clone has half the weight of a very large one in the typical ratio.
OUTLIER_SDS = 3  # Clones more standard deviations than this from the typical ratio are excluded from it.
TYPICAL_ROUNDS = 5  # The last iteration changes the ratio by under 1%.
QUARTILE = 0.32  # The lower quartile of |z| for a standard normal z, used for a robust scale.
OWN_BY_CHANCE = 3  # A clone's own variance counts only beyond this multiple of the common one, as for a jackpot.
FEW_CLONES = 30  # This many clones estimate a variance to a quarter at best.
CHUNK_CLONES = 2**14  # Clones tested at a time, so that their arrays stay in the CPU cache.
TYPICAL = "against the typical clone"


@dataclass(frozen=True)
class Side:
    """The samples on one side of the comparison, with their noise model."""

    counts: sp.csr_array  # clones x samples
    depths: Array  # of each sample, with giants capped
    cutoffs: Array  # of each sample: the count below which clones were filtered out, or 0
    noise: Noise = Noise()

    @classmethod
    def of(cls, counts: sp.csr_array, totals: Array, cutoffs: Array) -> "Side":
        """`totals` are the samples' total counts, including clones that are not in `counts`."""
        by_sample = counts.tocsc()
        depths = np.array([depth(own) - own.sum() for own in np.split(by_sample.data, by_sample.indptr[1:-1])])
        side = cls(counts, depths + totals, cutoffs)
        return replace(side, noise=Noise.of(side.shares, side.depths)) if side.is_repeated else side

    @property
    def is_repeated(self) -> bool:
        return len(self.depths) > 1

    @property
    def shares(self) -> sp.csr_array:
        return sp.csr_array(self.counts.multiply(1 / self.depths))

    @cached_property
    def mean(self) -> Array:
        """Each clone's mean share over the samples."""
        return self.counts @ (1 / self.depths) / len(self.depths)

    @property
    def effective_depth(self) -> float:
        """The depth of a single sample with the same counting noise as `mean`."""
        return len(self.depths) / np.mean(1 / self.depths)

    def effective_size(self, mean: Array) -> Array:
        """Return the effective number of independent counts for clones with the share `mean`, given overdispersion."""
        return 1 / (
            1 / self.effective_depth + (self.noise.molecule_share + self.noise.dispersion * mean) / len(self.depths)
        )

    def pooled(self, clones: slice, usual: Array, *, filled: bool = False) -> tuple[Pooled, Array]:
        """Pool the samples with inverse-variance weights, evaluated at the shares `usual`.

        It also returns each clone's Pearson chi-squared between samples. If `filled`, counts are raised to the cutoffs.
        """
        counts = self.counts[clones].toarray()
        shares = self.noise.capped((np.maximum(counts, self.cutoffs) if filled else counts) / self.depths, self.depths)
        weights = 1 / self.noise.variance(usual, self.depths)
        weights /= weights.sum(1, keepdims=True)
        mean = np.sum(weights * shares, axis=1)
        size = 1 / (np.square(weights) @ (1 / self.depths + self.noise.molecule_share))
        dispersion = (self.noise.dispersion * np.square(weights).sum(1)).clip(1e-6)
        squares = np.sum(np.square(shares - mean[:, None]) / self.noise.variance(mean, self.depths), axis=1)
        return Pooled(mean * size, size, dispersion), squares


def _typical(after: Side, before: Side) -> float:
    """Return the typical clone's log ratio, as a robust ratio of weighted totals that unequal depths do not bias."""
    counts = np.array([after.mean * after.effective_depth, before.mean * before.effective_depth])
    is_clear = counts.min(0) >= HALF_WEIGHT / 2
    # Start from the median. Depth biases it, but unlike the mean it is robust even if a third of the clones changed.
    ratio = np.median(after.mean[is_clear] / before.mean[is_clear]) if is_clear.sum() >= FEW_CLONES else np.nan
    is_trimmed, ratio = np.isfinite(ratio), np.nan_to_num(ratio, nan=1)
    level = (after.mean + before.mean) / 2  # each clone's share before, if it is typical
    for i in range(TYPICAL_ROUNDS):
        sizes = after.effective_size(ratio * level), before.effective_size(level)
        level = (sizes[0] * after.mean + sizes[1] * before.mean) / (sizes[0] * ratio + sizes[1])
        sizes = after.effective_size(ratio * level), before.effective_size(level)
        totals, expected = sizes[0] * after.mean + sizes[1] * before.mean, sizes[0] * ratio + sizes[1]
        share = sizes[0] * ratio / expected
        errors = np.abs(sizes[0] * after.mean - share * totals) / np.sqrt(totals * share * (1 - share) + 1 / 4)
        is_large = totals >= min(HALF_WEIGHT, np.quantile(totals, 0.9))
        spread = max(1, np.quantile(errors[is_large], 0.25) / QUARTILE) if i or is_trimmed else np.inf
        weights = (errors <= OUTLIER_SDS * spread) * sizes[0] * sizes[1] / expected / (totals + HALF_WEIGHT)
        least = 1e-6 * weights @ level  # This pseudocount keeps the ratio finite.
        ratio = (weights @ after.mean + least) / (weights @ before.mean + least)
    return float(np.log(ratio))


def _supported(side: Side, other: Side) -> Side:
    """If too few clones are present on a side to estimate its noise, raise that to at least the other side's."""
    if np.sum(side.mean > 0) >= np.minimum(FEW_CLONES, np.sum(other.mean > 0)):
        return side
    molecule_share, dispersion = (
        max(side.noise.molecule_share, other.noise.molecule_share),
        max(side.noise.dispersion, other.noise.dispersion),
    )
    return replace(side, noise=Noise(molecule_share, dispersion, other.noise.freedom))


def _with_noise(after: Side, before: Side, are_cells: bool) -> tuple[Side, Side]:
    """Give both sides a noise model. A side with a single sample borrows that of the other side.

    Unless the counts are cells, its noise is raised to what the typical scatter between the two sides implies. It
    borrows no narrower bottleneck than that scatter allows, as an input pool has not passed through the mice's.
    """
    if after.is_repeated and before.is_repeated:
        return _supported(after, before), _supported(before, after)
    between, ratio = Noise(), 1.0
    if not are_cells:
        # Until the noise is known, both sides get equal weight. Otherwise the seemingly exact side would bias the
        # ratio.
        one, other = (replace(side, noise=Noise(0, len(side.depths) / HALF_WEIGHT)) for side in (after, before))
        ratio = np.exp(_typical(one, other) / 2)
        both = sp.csr_array(np.column_stack([after.mean / ratio, before.mean * ratio]))
        between = Noise.of(both, np.array([after.effective_depth * ratio, before.effective_depth / ratio]))

    def borrowing(side: Side, other: Side, factor: float) -> Side:
        if side.is_repeated:
            return side
        known, n = other.noise, len(other.depths)
        # `between` averages the two sides' noise, and either side may account for all of its linear term.
        total = 2 * between.molecule_share * factor
        borrowed = known.molecule_share if are_cells else min(known.molecule_share, total)
        molecule_share = max(total - known.molecule_share / n, borrowed)
        dispersion = max(between.dispersion, known.dispersion)
        return replace(side, noise=Noise(molecule_share, dispersion, min(known.freedom, between.freedom)))

    return borrowing(after, before, ratio), borrowing(before, after, 1 / ratio)


def expansion(after: Side, before: Side, *, are_cells: bool) -> tuple[list[tuple[str, Estimate]], Array]:
    """Return each reading's note and estimate, and which clones have enough counts to possibly be significant."""
    is_exact = are_cells and not (after.is_repeated or before.is_repeated)
    after, before = _with_noise(after, before, are_cells)
    offsets, usual = (0.0, _typical(after, before)), (after.mean + before.mean) / 2
    is_cut = bool(after.cutoffs.any()), bool(before.cutoffs.any())
    prior = min(after.noise.freedom, before.noise.freedom)

    def of_chunk(clones: slice) -> tuple[list[Estimate], Array]:
        (first, own), (second, others) = (side.pooled(clones, usual[clones]) for side in (after, before))
        freedom = (len(after.depths) - 1.0) * (first.counts > 0) + (len(before.depths) - 1.0) * (second.counts > 0)
        own_scale = Variance((own + others) / freedom.clip(1), freedom.clip(1)) if freedom.any() else NONE
        scale = Levels(Variance(np.ones(len(own)), prior), replicates=own_scale, chance=OWN_BY_CHANCE).readings()[0]
        pairs = [(first, second)]  # Filtered counts move the ratio in opposite directions on the two sides.
        if is_cut[0]:
            pairs.append((after.pooled(clones, usual[clones], filled=True)[0], second))
        if is_cut[1]:
            pairs.append((first, before.pooled(clones, usual[clones], filled=True)[0]))
        test = ratios.exact if is_exact else partial(ratios.by_likelihood, scale=scale)
        found = [estimate for one, other in pairs for estimate in test(one, other, offsets)]
        smaller = np.minimum(first.depth, second.depth) / (first.depth + second.depth)
        return found, smaller ** (first.counts + second.counts) < SIGNIFICANT / 2

    parts, could_be_found = zip(*thread_map(of_chunk, slices(len(usual), CHUNK_CLONES)), strict=True)
    doubts = ["", TYPICAL, *[FILTERED] * (2 * sum(is_cut))]
    return list(zip(doubts, map(Estimate.joined, zip(*parts, strict=True)), strict=True)), np.concatenate(
        could_be_found
    )
