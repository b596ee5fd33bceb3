"""Libraries that were made from one sample, told by how alike they are."""

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array

FAR_MORE_ALIKE = 3  # times, in squared distance. Mice that merely favour the same states stay below it.
LARGE_CLONES = 300  # They show least counting noise, and give a distance to a tenth.
CANDIDATES = 10_000  # The large clones are sought among so many, since jackpots pass for large at first.
FEWEST_CLONES = 20  # With fewer, no likeness is beyond chance.
FEWEST_COUNTS = 3  # in the shallowest library. Where it has only zeros and ones, the deeper ones seem alike.
LARGEST_FOLD = 3  # of a clone's mean share. A jackpot then adds little to a distance.
MIN_SHARED_Z = 4  # standard errors, which allows for choosing the likest pair


def alike(counts: sp.csr_array, arm: Array, fold: float = FAR_MORE_ALIKE) -> Array:
    """From one replicate's clones x libraries, a number that those share which are so many times more alike."""
    from scipy.sparse.csgraph import connected_components

    totals, links = counts.sum(0).clip(1e-300), np.eye(len(arm), dtype=bool)
    depths = totals / counts.data.min(initial=1, where=counts.data > 0)  # Of fractions, the least is one count.
    for own in arm == np.unique(arm)[:, None]:
        if own.sum() >= 3:
            rows = np.sort(np.argsort(-(counts @ (own / totals)), kind="stable")[:CANDIDATES])
            shares = sp.csr_array(counts[rows].multiply(1 / totals))
            links[np.ix_(own, own)] = _pairs(*_relative(shares, own, depths[own].min()), fold)
    return connected_components(links, directed=False)[1]


def _relative(shares: sp.csr_array, own: Array, depth: float) -> tuple[Array, Array | None]:
    """The large clones' shares over their mean in this arm: clones x its libraries, and all other libraries as one."""
    in_arm = shares[:, own]
    size = in_arm.sum(1) - in_arm.max(1).toarray().ravel()  # without a jackpot
    n_counted = np.count_nonzero(size / (own.sum() - 1) * depth >= FEWEST_COUNTS)
    large = np.argsort(-size, kind="stable")[: min(LARGE_CLONES, n_counted)]
    values = np.column_stack([in_arm[large].toarray(), shares[large][:, ~own].sum(1) / max(np.sum(~own), 1)])
    values = (values / values[:, :-1].mean(1, keepdims=True)).clip(max=LARGEST_FOLD)
    values /= (values.sum(0) / max(len(values), 1)).clip(1e-300)
    return values[:, :-1], None if own.all() else values[:, -1]


def _pairs(values: Array, elsewhere: Array | None, fold: float) -> Array:
    """Libraries x libraries: whether one shares much with its nearest that the farthest lacks.

    Two deep libraries are near each other too, and far from a shallow one. But they share no deviation.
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
