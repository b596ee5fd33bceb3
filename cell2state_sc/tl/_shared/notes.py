"""Why a row of a table has no test."""

import numpy as np

from ..._adapter.columns import only_clones
from ..._core.compute.arrays import Array
from ..._core.predict.association import MIN_WITNESSES
from ..._core.predict.target import Target

SIZE_ALONE = "set aside: growth does not agree, so the size of the clones may explain it"


def column_notes(target: Target, tested: Array | slice = slice(None)) -> list[str]:
    """For each column, why the clones in the mask `tested` cannot test it. Empty if they can."""
    sides = target.arms[0].family.sides
    if not sides:
        return [""] * len(target.columns)
    observed = [arm.observed for arm in target.arms]
    values = np.array([np.where(each.is_known[:, None], each.values, np.nan)[tested] for each in observed])
    counts = np.array([(values > 0).any(0).sum(0), (values < 1).any(0).sum(0)])[: len(sides)]  # sides x columns
    return [
        f"{only_clones(column.min())} {sides[column.argmin()]}" if column.min() < MIN_WITNESSES else ""
        for column in counts.T
    ]
