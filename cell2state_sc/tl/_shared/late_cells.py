"""The late cells from which a prediction learns what each fate looks like."""

import numpy as np
import pandas as pd

from ..._adapter.columns import Labels
from ..._adapter.outcomes import as_floats, values_of
from ..._adapter.question import Question
from ..._core.compute.arrays import Array
from ..._core.compute.blocks import Blocks
from ..._core.predict.prior import LateCells
from ..._core.predict.target import Target
from ..._store.stored import Stored

PRIOR_CLONES = 500  # More clones tell all that a straight line through the late cells could.
PRIOR_CELLS = 4000  # some eighty for each of fifty dimensions


def late_cells(fit: Stored, blocks: Blocks | None, question: Question, target: Target) -> LateCells | None:
    """None where they would not help. They say nothing of survival or growth, or of how two arms differ."""
    if blocks is None or fit.clones.bulk or target.family.of_clones or len(target.arms) > 1:
        return None
    if target.observed.is_known.sum() > PRIOR_CLONES:
        return None
    clones = fit.clones
    usable = fit.is_target & (clones.replicates.codes >= 0)
    if clones.subjects is not None:
        usable &= clones.subjects.codes >= 0
    if clones.arm_labels is not None:
        usable &= clones.arm_labels.codes == question.arm_numbers(clones.arms)[0]
    rows = np.flatnonzero(usable)

    column = values_of(fit.adata, question.outcome, "outcome").iloc[rows]
    if target.family.is_categorical:
        values = Labels.sorted_of(column).select(list(target.columns)).codes
        known = np.flatnonzero(values >= 0)
    else:
        values = as_floats(pd.to_numeric(column, errors="coerce"))
        known = np.flatnonzero(np.isfinite(values))
    known = np.sort(np.random.default_rng(fit.params["rng"]).permutation(known)[:PRIOR_CELLS])
    rows, values = rows[known], values[known]
    values = np.eye(len(target.columns))[values] if target.family.is_categorical else values[:, None]
    return LateCells(blocks.take(rows), values, clones.replicates.codes[rows], _owners(fit, target, rows))


def _owners(fit: Stored, target: Target, rows: Array) -> Array:
    """For each late cell a clone of its unit, or -1."""
    units, subjects = target.units, fit.clones.subjects
    codes = subjects.codes if subjects is not None and units.by_subject else fit.clones.codes
    owner = np.full(codes.max() + 2, -1)
    owner[codes[units.rows]] = units.clone
    return owner[codes[rows]]
