"""An embedding of clones by the distribution of their cells: principal components of the kernel mean embedding."""

import numpy as np

from ..compute.arrays import Array, descending_eigh, frame, with_width
from ..compute.blocks import Blocks
from ..compute.threads import single_blas_thread
from ..embed.kernel import mean_squared_distance, nystroem

CLONE_MAP_LANDMARKS = 128  # Landmarks of the Nystroem approximation.
WIDTH = 4  # The kernel's gamma times the mean squared distance. It is large enough to separate neighbouring cell types.
SAMPLED_CELLS = 4000
N_COMPONENTS = 20


@single_blas_thread()
def clone_map(blocks: Blocks, rows: Array, clone: Array) -> Array:
    """Return clones x components, from the ascending `rows` and their clones.

    Each component is shrunk by the share of its variance that is sampling noise, so that small clones do not stand
    apart merely because they are noisy.
    """
    rng, sizes = np.random.default_rng(0), np.bincount(clone)
    chances = 1 / np.sqrt(sizes[clone])  # A giant clone must not take all landmarks.
    picked = rng.choice(len(rows), min(len(rows), SAMPLED_CELLS), replace=False, p=chances / chances.sum())
    X = blocks.take(rows[picked])
    center, axes = frame(X)
    metric = axes * np.float32(np.sqrt(WIDTH / mean_squared_distance((X - center) @ axes)))
    features = nystroem(center, metric, X[:CLONE_MAP_LANDMARKS])
    sums = blocks.clone_sums(features, rows, clone, shape=(len(sizes), features.width), dtype="f4")
    means = blocks.fetch(sums) / sizes[:, None].astype("f4")

    weights = (sizes / (sizes + 1)).astype("f4")
    weights /= weights.sum()
    has_mates = sizes[clone[picked]] > 1
    own = clone[picked][has_mates]
    deviations = (features(X[has_mates]) - means[own]) * np.sqrt(sizes[own] / (sizes[own] - 1))[:, None]
    means -= weights @ means
    variances, directions = (each[..., :N_COMPONENTS] for each in descending_eigh((means.T * weights) @ means))
    noise = np.square(deviations @ directions).sum(0) / max(len(own), 1) * (weights @ (1 / sizes))
    kept = (1 - noise / variances.clip(1e-30)).clip(0.05, 1)  # A component of pure noise stays small but nonzero.
    return with_width(means @ (directions * kept).astype("f4"), N_COMPONENTS)
