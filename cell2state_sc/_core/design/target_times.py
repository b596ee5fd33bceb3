"""The effect of a descendant's sampling time on its outcome."""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array

# Minimum ratio of within-clone to between-clone information on time. Below it, the estimate is mostly noise.
LEAST_WITHIN = 0.1


def effect_within_clones(values: sp.csr_array, clone: Array, time: Array, at_times: Array) -> Array | None:
    """Return clones x columns: the offset due to each clone's mix of sampling times, estimated within clones.

    `values`, `clone` and `time` have a row for each cell, and `at_times` is each clone's share at each time. The result
    is None if too few clones were sampled at several times.
    """
    counts = np.bincount(clone, minlength=len(at_times))
    shares = counts / (counts + 1)
    within = (np.eye(at_times.shape[1])[time] - at_times[clone])[:, 1:]  # cells x later times
    between = (at_times - shares @ at_times / shares.sum().clip(1e-30))[:, 1:]
    weighted = within / (counts[clone, None] + 1)
    gram = weighted.T @ within
    if np.linalg.eigvalsh(gram - LEAST_WITHIN * (between.T * shares @ between))[0] <= 1e-9:
        return None
    return between @ np.linalg.solve(gram, (values.T @ weighted).T)
