"""What the unbarcoded source cells tell of the barcode's detection, on which the clones' sizes rest."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.assess.grouping import kmeans
from .._core.compute.arrays import Array
from .._core.compute.blocks import Blocks
from .._core.design.detection import fold_difference
from .clones import Clones
from .columns import Labels, column

COUNTED_CELLS = 50_000  # They give a state's rate to about 0.01.
N_STATES = 12  # at most; enough to set a state of a few percent apart
CELLS_PER_STATE = 100  # Fewer give no rate.
HARMFUL_FOLD = 1.25  # Growth is off by at most this factor, and by less where most clones have one early cell.


def complaint(adata: AnnData, blocks: Blocks, clones: Clones, is_source: Array, params: dict[str, Any]) -> str:
    """The warning to give with survival or growth. Empty if detection is even, or nothing shows it."""
    rng, strata = np.random.default_rng(params["rng"]), clones.strata
    rows = np.flatnonzero(is_source & (strata >= 0))
    if len(rows) > COUNTED_CELLS:
        rows = np.sort(rng.choice(rows, COUNTED_CELLS, replace=False))
    is_read = clones.barcodes.codes[rows] >= 0
    if is_read.all() or len(rows) < CELLS_PER_STATE:
        return ""

    sample = strata[rows].astype("i8")
    if params["time_key"] in adata.obs.columns:
        times = Labels.of(column(adata, params["time_key"], "time_key").iloc[rows])
        sample = sample * (len(times.names) + 1) + times.codes + 1
    state = kmeans(blocks, rows, rng.permutation(len(rows)), min(N_STATES, 1 + len(rows) // CELLS_PER_STATE), rng)
    fold = fold_difference(clones.barcodes.codes[rows], state, pd.factorize(sample)[0])
    if fold < HARMFUL_FOLD:
        return ""
    return (
        f"The barcode in {params['clone_key']!r} is detected about {fold:.1f} times as often in some states of the "
        "source cells as in others. Survival and growth allow for a clone's number of early cells, so where the "
        "barcode is missed, clones look too small and seem to do better than they did. Check the share of barcoded "
        "cells in any state that stands out. Fates, and a comparison of arms over which clones were split, suffer less."
    )
