"""Columns of obs that may be batches, and that were not passed to the fit."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._core.assess.batches import shifts_alike
from .._core.compute.blocks import Blocks
from .._core.design.futures import Futures
from .columns import Labels, column, listed

CHECKED_CLONES = 2000  # A shift that so many do not show predicts next to nothing.
WHOLE = 0.95  # of the clones have one value at both times. Misassigned barcodes make up the rest.
CLONES_PER_BATCH = 10  # on average. Smaller groups are founders or the clones themselves.
DESIGN_KEYS = ("clone_key", "time_key", "replicate_key", "subject_key", "condition_key")


def warn_of_batches(adata: AnnData, blocks: Blocks, futures: Futures, params: dict[str, Any]) -> None:
    """From one early and one late cell of each clone."""
    passed = {*(params[key] for key in DESIGN_KEYS), *(params["covariates"] or [])}
    if futures.cells is None:
        return
    clones, first = np.unique(futures.late.clone, return_index=True)
    some = slice(None, None, 1 + len(clones) // CHECKED_CLONES)
    early, late = futures.units.of_clones(futures.units.rows)[clones[some]], futures.late.rows[first[some]]
    candidates = {}
    for name in adata.obs.columns[~adata.obs.columns.duplicated(keep=False)]:
        if name in passed or not isinstance(name, str):
            continue
        values = column(adata, name, "obs").iloc[np.r_[early, late]]
        if values.dtype == object and pd.api.types.infer_dtype(values) == "mixed":  # It may hold lists.
            continue
        if not 2 <= values.nunique() <= len(early) / CLONES_PER_BATCH:
            continue
        before, after = np.split(Labels.of(values).codes, 2)
        if np.mean((before == after) & (before >= 0)) >= WHOLE:
            candidates[name] = pd.factorize(before)[0]
    if not candidates:
        return
    X, stratum = np.split(blocks.take(np.r_[early, late]), 2), futures.units.stratum[clones[some]]
    if found := [name for name, batch in candidates.items() if shifts_alike(X[0], X[1], batch, stratum)]:
        _log.warn(
            f"{listed(found)} in obs holds whole clones, and shifts their early and late cells alike. That alone lets "
            "early state predict the future. If it is a batch or a sample, fit again with it as `replicate_key`. If "
            "it is a state that clones inherit, the fit stands."
        )
