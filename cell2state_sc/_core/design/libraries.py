"""Detect libraries that are technical repeats of one sample, by their similarity."""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array

# Ratio of squared distances that marks technical repeats. Mice that merely favour the same states stay below it.
FAR_MORE_ALIKE = 3
LARGE_CLONES = 300  # The largest clones have the least counting noise, and this many give a distance to a tenth.
CANDIDATES = 10_000  # The large clones are chosen among this many, since PCR jackpots inflate the first ranking.
FEWEST_CLONES = 20  # With fewer clones, no similarity is significant.
# Minimum expected count of a clone in the shallowest library. If that library has only zeros and ones, the deeper ones
# look like repeats.
FEWEST_COUNTS = 3
LARGEST_FOLD = 3  # Cap on a share relative to the clone's mean share, so that a jackpot adds little to a distance.
MIN_SHARED_Z = 4  # In standard errors. It is high because the most similar of all pairs is tested.


def alike(counts: sp.csr_array, arm: Array, fold: float = FAR_MORE_ALIKE) -> Array:
    """Return a group label for each library, from one replicate's clones x libraries.

    Libraries share a label if they are `fold` times closer, in squared distance, than to others of their arm.
    """
    from scipy.sparse.csgraph import connected_components

    totals, links = counts.sum(0).clip(1e-300), np.eye(len(arm), dtype=bool)
    # If the table holds fractions, the smallest is taken as one count.
    depths = totals / counts.data.min(initial=1, where=counts.data > 0)
    for own in arm == np.unique(arm)[:, None]:
        if own.sum() >= 3:
            rows = np.sort(np.argsort(-(counts @ (own / totals)), kind="stable")[:CANDIDATES])
            shares = sp.csr_array(counts[rows].multiply(1 / totals))
            links[np.ix_(own, own)] = _pairs(*_relative(shares, own, depths[own].min()), fold)
    return connected_components(links, directed=False)[1]


def _relative(shares: sp.csr_array, own: Array, depth: float) -> tuple[Array, Array | None]:
    """Return the large clones' shares relative to their mean in the arm `own`.

    The first result is clones x the arm's libraries. The second is the mean of all other libraries, or None.
    """
    in_arm = shares[:, own]
    size = in_arm.sum(1) - in_arm.max(1).toarray().ravel()  # The largest value may be a jackpot, so it is left out.
    n_counted = np.count_nonzero(size / (own.sum() - 1) * depth >= FEWEST_COUNTS)
    large = np.argsort(-size, kind="stable")[: min(LARGE_CLONES, n_counted)]
    values = np.column_stack([in_arm[large].toarray(), shares[large][:, ~own].sum(1) / max(np.sum(~own), 1)])
    values = (values / values[:, :-1].mean(1, keepdims=True)).clip(max=LARGEST_FOLD)
    values /= (values.sum(0) / max(len(values), 1)).clip(1e-300)
    return values[:, :-1], None if own.all() else values[:, -1]


def _pairs(values: Array, elsewhere: Array | None, fold: float) -> Array:
    """Return libraries x libraries: whether a library and its nearest neighbour share a deviation from the others.

    Distance alone is not enough. Two deep libraries are also near each other and far from a shallow one, but their
    deviations are uncorrelated.
    """
    n_clones, n_libraries = values.shape
    found = np.zeros((n_libraries, n_libraries), bool)
    if n_clones < FEWEST_CLONES:
        return found
    products = values.T @ values / n_clones
    distances = np.diag(products) + np.diag(products)[:, None] - 2 * products
    np.fill_diagonal(distances, -1)
    for i, (_, nearest, *others) in enumerate(np.argsort(distances, axis=1)):
        noise = distances[i, nearest]
        if distances[i, others[-1]] <= fold * noise:
            continue
        for outside in [*values.T[others[-2:-1]], *([] if elsewhere is None else [elsewhere])]:
            shared = (values[:, i] - values[:, others[-1]]) * (values[:, nearest] - outside)
            chance = MIN_SHARED_Z * shared.std() / np.sqrt(n_clones)
            found[i, nearest] |= shared.mean() > max(chance, (fold - 1) * noise / 2)
    return found
