"""Whether groups of clones differ in the same way at both times, as batches do."""

import numpy as np

from ..compute.arrays import Array, frame, group_means

CLEAR = 6  # standard deviations. It is tested unasked in every column, so it must hardly ever speak by chance.
ALIKE = 0.7  # the cosine between the early and the late shifts


def shifts_alike(early: Array, late: Array, group: Array, stratum: Array) -> bool:
    """From an early and a late cell of each clone. Groups are compared within strata."""
    ones, sizes, axes = np.ones(len(group)), np.bincount(group), frame(early)[1]
    shifts = []
    for X in (early @ axes, late @ axes):
        X = X.astype("f8") - group_means(X, stratum, ones)[stratum]
        shift, covariance = np.sqrt(sizes)[:, None] * group_means(X, group, ones), X.T @ X / len(X)
        by_chance, spread = (
            np.trace(covariance) * (len(sizes) - 1),
            np.linalg.norm(covariance) * np.sqrt(2 * len(sizes)),
        )
        if np.square(shift).sum() <= by_chance + CLEAR * spread:
            return False
        shifts.append(shift / np.linalg.norm(shift))
    return bool(np.sum(shifts[0] * shifts[1]) > ALIKE)
