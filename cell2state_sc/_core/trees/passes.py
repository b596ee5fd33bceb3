"""The compiled passes over a tree. Importing this module loads numba, so it is imported where it is used.

Each node carries one summary of the cells below it, scaled so that its noise has unit variance. A merge rotates its two
children's summaries into the node's own and a contrast, which is independent of all others and of the node's state.
"""

import numpy as np
from numba import njit

from ..compute.arrays import Array


@njit(nogil=True)
def rotations(children: Array, kept: Array, share: float) -> tuple[Array, float, float]:
    """For the covariance share * exp(-path / memory) + (1 - share) I, where `kept` is exp(-length / memory) by branch.

    Returns merges x 4, the factor of the root's summary, and the covariance's log determinant. A merge's first two
    numbers weigh its children in the summary, and the last two in the contrast.
    """
    n_cells = len(children) + 1
    weights = np.empty((len(children), 4))
    signal, noise = np.ones(len(kept)), np.ones(len(kept))  # A summary is signal * state + noise.
    noise[:n_cells] = 1 - share
    log_determinant = 0.0
    for k in range(len(children)):
        left, right = children[k, 0], children[k, 1]
        left_scale = 1 / np.sqrt(noise[left] + share * signal[left] ** 2 * (1 - kept[left] ** 2))
        right_scale = 1 / np.sqrt(noise[right] + share * signal[right] ** 2 * (1 - kept[right] ** 2))
        of_left, of_right = signal[left] * kept[left] * left_scale, signal[right] * kept[right] * right_scale
        of_left += 1e-100  # Where both have forgotten the node, any rotation will do.
        signal[n_cells + k] = np.sqrt(of_left**2 + of_right**2)
        cosine, sine = of_left / signal[n_cells + k], of_right / signal[n_cells + k]
        weights[k, 0], weights[k, 1] = cosine * left_scale, sine * right_scale
        weights[k, 2], weights[k, 3] = sine * left_scale, -cosine * right_scale
        log_determinant -= 2 * np.log(left_scale * right_scale)
    of_root = 1 + share * signal[-1] ** 2
    return weights, 1 / np.sqrt(of_root), log_determinant + np.log(of_root)


@njit(nogil=True, fastmath=True)
def rotate(places: Array, weights: Array, values: Array) -> None:
    """In place. A merge leaves its summary in the first of its two rows, and its contrast in the second."""
    for k in range(len(places)):
        left, right = values[places[k, 0]], values[places[k, 1]]
        a, b, c, d = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
        for j in range(len(left)):
            first, second = left[j], right[j]
            left[j] = a * first + b * second
            right[j] = c * first + d * second


@njit(nogil=True, fastmath=True)
def products(children: Array, slots: Array, weights: Array, design: Array, values: Array) -> tuple[Array, Array, Array]:
    """What `rotate` would give, summed on the way: the `design`'s products with the contrasts, and their squares.

    The design has a row for each merge. The third result is the root's summary. Only summaries that wait for their
    merge are held, each in its node's slot, so the pass stays in the processor's cache.
    """
    n_cells, n_features = values.shape
    along, squares = np.zeros((design.shape[1], n_features)), np.zeros(n_features)
    waiting, contrast = np.empty((slots.max() + 1, n_features)), np.empty(n_features)
    for k in range(len(children)):
        first, second = children[k, 0], children[k, 1]
        left = values[first] if first < n_cells else waiting[slots[first]]
        right = values[second] if second < n_cells else waiting[slots[second]]
        summary = waiting[slots[n_cells + k]]
        a, b, c, d = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
        for j in range(n_features):
            summary[j] = a * left[j] + b * right[j]
        for j in range(n_features):
            contrast[j] = c * left[j] + d * right[j]
            squares[j] += contrast[j] ** 2
        for column in range(design.shape[1]):
            weight, sums = design[k, column], along[column]
            for j in range(n_features):
                sums[j] += weight * contrast[j]
    return along, squares, waiting[slots[-1]]


@njit(nogil=True)
def precisions(children: Array, weights: Array, of_root: float) -> Array:
    """For each node, the sum of squares that a unit of its summary adds to all contrasts.

    For the cells, that is the diagonal of the precision matrix.
    """
    n_cells = len(children) + 1
    found = np.full(2 * n_cells - 1, of_root**2)
    for k in range(len(children) - 1, -1, -1):
        for side in range(2):
            found[children[k, side]] = weights[k, side] ** 2 * found[n_cells + k] + weights[k, 2 + side] ** 2
    return found


@njit(nogil=True, fastmath=True)
def pair_sums(places: Array, weights: Array, of_nodes: Array, values: Array) -> Array:
    """For each column, the sum over pairs of cells of their two `values` times their squared precision.

    `of_nodes` are the `precisions` of the merges. The `values` are overwritten.
    """
    found = np.zeros(values.shape[1])
    for k in range(len(places)):
        left, right = values[places[k, 0]], values[places[k, 1]]
        a, b, c, d = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3]
        of_pair = (a * b * of_nodes[k] + c * d) ** 2
        for j in range(len(left)):
            found[j] += of_pair * left[j] * right[j]
            left[j] = a * a * left[j] + b * b * right[j]
    return found


@njit(nogil=True)
def clade_products(children: Array, weights: Array, of_root: float, contrasts: Array) -> tuple[Array, Array]:
    """For each node, the whitened indicator of its cells: its products with the `contrasts`, and with itself.

    The `contrasts` have a row for each merge, and a last one for the root.
    """
    n_cells, n_columns = contrasts.shape
    n_nodes = 2 * n_cells - 1
    outside, outside_squares = np.zeros((n_nodes, n_columns)), np.zeros(n_nodes)  # for a summary of 1 in the node
    outside_squares[-1] = of_root**2
    for j in range(n_columns):
        outside[-1, j] = of_root * contrasts[-1, j]
    for k in range(n_cells - 2, -1, -1):
        for side in range(2):
            node, child, kept, shown = n_cells + k, children[k, side], weights[k, side], weights[k, 2 + side]
            outside_squares[child] = kept**2 * outside_squares[node] + shown**2
            for j in range(n_columns):
                outside[child, j] = kept * outside[node, j] + shown * contrasts[k, j]

    summary, inside, inside_squares = np.ones(n_nodes), np.zeros((n_nodes, n_columns)), np.zeros(n_nodes)
    for k in range(n_cells - 1):
        node, left, right = n_cells + k, children[k, 0], children[k, 1]
        summary[node] = weights[k, 0] * summary[left] + weights[k, 1] * summary[right]
        contrast = weights[k, 2] * summary[left] + weights[k, 3] * summary[right]
        inside_squares[node] = inside_squares[left] + inside_squares[right] + contrast**2
        for j in range(n_columns):
            inside[node, j] = inside[left, j] + inside[right, j] + contrast * contrasts[k, j]
    for node in range(n_nodes):
        inside_squares[node] += summary[node] ** 2 * outside_squares[node]
        for j in range(n_columns):
            inside[node, j] += summary[node] * outside[node, j]
    return inside, inside_squares
