"""What the unbarcoded cells tell of the barcode's detection, on which the clones' sizes and fates rest."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.assess.grouping import kmeans
from .._core.compute.arrays import Array
from .._core.compute.blocks import Blocks
from .._core.design.detection import detection_weights
from .._core.design.futures import Futures
from .._core.infer.counts import Missed
from .clones import Clones
from .columns import Labels, column

N_STATES = 16  # at most; enough to set a state of a few percent apart
BARCODED_PER_STATE = 100  # They give its rate to a tenth or better.
NOT_READ = "if the barcode was missed in the states that show it less often"


def _first_column(block: Array) -> Array:
    return block[:, 0]


@dataclass(frozen=True)
class Unbarcoded:
    """All source and target cells, with or without a barcode."""

    adata: AnnData
    clones: Clones
    time_key: str | None
    is_source: Array
    is_target: Array
    blocks: Blocks | None  # in which cells of one state lie together, whether they have a barcode or not

    def _weights(self, cells: Array, chosen: Array, sample: Array, state: Array | None = None) -> Array | None:
        """For the `chosen` rows, which are among the `cells`. States are compared within samples and times."""
        rows = np.flatnonzero(cells & (sample >= 0) & (True if state is None else state >= 0))
        is_read = self.clones.barcodes.codes[rows] >= 0
        if is_read.all():
            return None
        if state is not None:
            state = state[rows]
        elif self.blocks is not None and is_read.sum() >= BARCODED_PER_STATE:
            n_states = min(N_STATES, 1 + int(is_read.sum()) // BARCODED_PER_STATE)
            order = self.blocks.stack(_first_column, rows)
            state = kmeans(self.blocks, rows, order, n_states, np.random.default_rng(0))
        else:
            return None
        sample = sample[rows].astype("i8")
        if self.time_key in self.adata.obs.columns:
            times = Labels.of(column(self.adata, str(self.time_key), "time_key").iloc[rows])
            sample = sample * (len(times.names) + 1) + times.codes + 1
        if (found := detection_weights(is_read, state, pd.factorize(sample)[0])) is None:
            return None
        weights = np.ones(len(cells))
        weights[rows] = found
        return weights[chosen]

    def with_late(self, futures: Futures, fate: Array | None = None) -> Futures | None:
        """With a weight on each descendant, or None if they are all alike. `fate` has a state for every cell."""
        if futures.cells is None:
            return None
        sample, arms = self.clones.replicates.codes, self.clones.arm_labels
        if arms is not None:
            sample = np.where((sample >= 0) & (arms.codes >= 0), sample.astype("i8") * len(arms.names) + arms.codes, -1)
        weight = self._weights(self.is_target, futures.late.rows, sample, fate)
        return None if weight is None else replace(futures, cells=replace(futures.late, weight=weight))

    def in_counts(self, futures: Futures, *, of_early: bool) -> list[Missed]:
        """The reading of survival and growth in which barcodes were missed, unless it changes nothing."""
        units, late = futures.units, self.with_late(futures)
        early = self._weights(self.is_source, units.rows, self.clones.strata) if of_early else None
        if early is None and late is None:
            return []
        return [
            Missed(NOT_READ, late or futures, np.ones(units.n_clones) if early is None else units.clone_means(early))
        ]
