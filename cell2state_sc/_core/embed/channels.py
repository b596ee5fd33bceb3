"""What the default flavor predicts: in each arm, the state of a clone's descendants and their number."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array, descending_eigh, even_sample, frame, weighted_draw
from ..compute.blocks import Blocks
from ..design.futures import Futures
from ..design.observed import Observed
from .descendants import descendant_sums, sample_shifts
from .kernel import N_LANDMARKS, KernelMap, mean_squared_distance, nystroem

BASIS_CELLS = 2000  # enough for the leading kernel components of the descendants
SHARES_SD = 1.4  # over all arms: about that of the descendants' components together
GROWTH_SD = 0.7  # Growth then weighs about as much as one leading component of the descendants.


@dataclass(frozen=True)
class Sample:
    """Early cells and their clones' futures, in channels that each weigh the clones in their own way."""

    X: Array
    channels: list[Observed]  # those of the descendants' state, then those of growth, with a column for each arm
    linked: Array  # for each clone

    @property
    def clone(self) -> Array:
        return self.channels[0].units.clone

    @property
    def columns(self) -> list[slice]:
        """Of each channel, among the targets of all."""
        ends = np.cumsum([channel.values.shape[1] for channel in self.channels])
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def cell_weights(self) -> Array:
        return np.sum([channel.cell_weights for channel in self.channels], axis=0)

    def weighted(self, factor: Array) -> "Sample":
        """With a factor on each clone's weight, and without the clones whose factor is 0."""
        if (factor == 1).all():  # This keeps what the channels have cached.
            return self
        kept = factor > 0
        channels = [channel.weighted(factor).select(kept) for channel in self.channels]
        return Sample(self.X[kept[self.clone]], channels, self.linked[kept])


def _components(X: Array, weights: Array, n_basis: int, ridge: float, rng: np.random.Generator) -> KernelMap:
    """The leading kernel components of the descendants, partly whitened. The pairing plays no part."""
    center, axes = frame(X)
    metric = axes / np.float32(np.sqrt(mean_squared_distance((X - center) @ axes)))
    features = nystroem(center, metric, weighted_draw(X, weights, max(N_LANDMARKS, n_basis), rng))
    F, share = features(X).astype("f8"), weights / weights.sum()
    mean = share @ F
    values, vectors = descending_eigh((F - mean).T * share @ (F - mean))
    whitening = vectors[:, :n_basis] / np.sqrt(values[:n_basis] + ridge * values[0] + 1e-6)
    return features.then(whitening, mean @ whitening)


def states(blocks: Blocks, futures: Futures, n_basis: int, ridge: float, rng: np.random.Generator) -> list[Observed]:
    """For each arm, each clone's mean descendant. Of bulk counts, its shares over the arms if it has any."""
    if futures.cells is None:
        shares = futures.shares_of_arms(np.arange(futures.n_arms))
        return (
            [_with_spread(shares, 1, SHARES_SD)] if futures.exposed.sum(1).max() > 1 and shares.is_known.any() else []
        )
    weights = (futures.units.size_weights / (futures.totals + 1))[futures.late.clone]
    shifts = sample_shifts(blocks, futures, weights)
    late, picked_weights = even_sample(weights, BASIS_CELLS)
    X = blocks.take(futures.late.rows[late]) - shifts[futures.late_sample[late]]
    describe = _components(X, picked_weights, n_basis, ridge, rng)

    sums = blocks.fetch(descendant_sums(blocks, futures, describe, shifts)).reshape(
        futures.units.n_clones, futures.n_arms, -1
    )
    return [
        futures.of_descendants(sums[:, arm] / n.clip(1)[:, None], futures.late.arm == arm)
        for arm, n in enumerate(futures.n_descendants.T)
    ]


def growth(futures: Futures, factor: Array) -> list[Observed]:
    """log(1 + descendants) in each arm, on a scale that does not depend on how deeply the arm was sampled."""
    futures = futures.beyond_filter()
    counts = [futures.growth(arm) for arm in range(futures.n_arms)]
    channels = [_with_spread(replace(each, values=np.log1p(each.values)), factor, GROWTH_SD) for each in counts]
    if futures.cells is None and (futures.exposed == futures.exposed[:, :1]).all():  # One regression serves all.
        return [replace(channels[0], values=np.hstack([channel.values for channel in channels]))]
    return channels


def _with_spread(observed: Observed, factor: Array | float, wanted: float) -> Observed:
    sampled = observed.weighted(factor)
    spread = np.sqrt(sampled.shares @ np.square(sampled.residuals).sum(1))
    return replace(observed, values=observed.values * (wanted / spread if spread > 1e-6 else 0))
