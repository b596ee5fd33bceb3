"""A sample's diversity at a lower depth, by exact rarefaction. docs/maths.md has the formulas."""

import numpy as np
from scipy.special import softmax, xlogy

from ..compute.arrays import Array
from ..infer.estimate import CRITICAL

MEASURES = ("richness", "shannon", "simpson", "clonality")
# A clone with this expected count is never missed, and a Taylor series gives its entropy to four digits.
LARGE_MEAN = 30
MAX_EXACT = 10**9  # NumPy can sample without replacement only from fewer counts than this.
N_TERMS = 100  # Terms of the hypergeometric distribution. Further ones are negligible below `LARGE_MEAN`.


def _chances(count: Array, total: float, depth: int) -> tuple[Array, Array]:
    """Return the possible counts of each clone in a draw and their hypergeometric probabilities, as clones x terms."""
    count = count[:, None]
    drawn = (count + depth - total).clip(0) + np.arange(N_TERMS)
    ratios = (count - drawn).clip(0) * (depth - drawn).clip(0) / ((drawn + 1) * (total - count - depth + drawn + 1))
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.log(ratios[:, :-1]), axis=1)
    return drawn, softmax(np.pad(logs, ((0, 0), (1, 0))), axis=1)


def _parts(count: Array, total: float, depth: int) -> Array:
    """Return 3 x clones: each clone's expected contribution to a draw's richness, entropy and sum of squared shares."""
    share = count / total
    mean = depth * share
    variance = mean * (1 - share) * (total - depth) / max(total - 1, 1)
    third = variance * (1 - 2 * share) * (total - 2 * depth) / max(total - 2, 1)
    is_small, large = mean < LARGE_MEAN, mean.clip(LARGE_MEAN)
    seen = np.ones(len(count))
    k_log_k = xlogy(mean, mean) + variance / (2 * large) - third / (6 * large**2) + variance**2 / (4 * large**3)
    drawn, chances = _chances(count[is_small], total, depth)
    seen[is_small] = np.sum(chances * (drawn > 0), axis=1)
    k_log_k[is_small] = np.sum(chances * xlogy(drawn, drawn), axis=1)
    return np.array([seen, (mean * np.log(depth) - k_log_k) / depth, (variance + mean**2) / depth**2])


def _covariance(count: Array, n_clones: Array, depth: int) -> Array:
    """Return the 3 x 3 covariance of the sums of `_parts`, by the jackknife over single counts."""
    total, n_counts = count @ n_clones, count * n_clones
    # Add a pseudo-singleton and a pseudo-doubleton, because a sample without any would show no sampling noise.
    count, n_counts = np.r_[count, 1, 2].clip(max=total - 1), np.r_[n_counts, 1, 2]
    with_it, without = (_parts(each, total - 1, int(min(depth, total - 1))) for each in (count, count - 1))
    return total * np.cov(with_it - without, aweights=n_counts, ddof=0)


def diversity(counts: Array, depth: int) -> Array:
    """`MEASURES` x the value and its 95% limits, from one sample's counts of its clones."""
    count, n_clones = np.unique(counts[counts > 0], return_counts=True)
    richness, entropy, squares = _parts(count, count @ n_clones, depth) @ n_clones
    entropy = max(entropy, 0)
    evenness = entropy / max(np.log(richness), 1e-9)  # A single clone has evenness 0.
    by_sums = np.array([evenness / richness, -1, 0]) / np.log(max(richness, 2))  # the gradient of clonality
    gradients = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1 / squares], by_sums])
    errors = np.sqrt(np.diag(gradients @ _covariance(count, n_clones, depth) @ gradients.T).clip(0))
    found = np.array([richness, entropy, -np.log(squares), 1 - evenness])[:, None] + np.outer(
        errors, [0, -CRITICAL, CRITICAL]
    )
    found[1:3] = np.exp(found[1:3])
    return np.vstack([found[:3].clip(1, depth), found[3].clip(0, 1)])


def large_clones(counts: Array, least: float) -> Array:
    """Keep the largest clones, such that each has at least the share `least` of the total that is kept."""
    count, n_clones = np.unique(counts, return_counts=True)
    kept_total = np.cumsum((count * n_clones)[::-1])[::-1]
    return counts[counts >= count[count >= least * kept_total].min(initial=counts.max(initial=0))]


def of_one_draw(counts: Array, depth: int, rng: np.random.Generator) -> Array:
    """The `MEASURES` of one random draw, which is as noisy from a deep sample as from a shallow one."""
    counts = counts.astype("i8")
    if counts.sum() < MAX_EXACT:
        drawn = rng.multivariate_hypergeometric(counts, depth)
    else:
        drawn = rng.binomial(counts, depth / counts.sum())
    shares = drawn[drawn > 0] / drawn.sum()
    entropy = -shares @ np.log(shares)
    return np.array([len(shares), np.exp(entropy), 1 / (shares @ shares), 1 - entropy / np.log(max(len(shares), 2))])
