"""The change in all cells, the change within clones, and selection. docs/maths.md has the formulas."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..compute.arrays import Array, count_pairs, group_sums
from ..design.samples import Rounds, Samples
from ..infer.estimate import MIN_TESTED, Estimate
from ..infer.jackknife import freedom_of, unbiasing
from ..infer.sandwich import Sandwich
from ..infer.tails import skewed
from ..infer.variance import MIN_POOLED, NONE, ONE_SAMPLE, Clusters, Levels, SampleSpread, Variance, usual_ratio
from .contrasts import MIX, ChangeDesign, Sums
from .values import Values

PARTS = ("overall", "within", "selection")
MAX_CLUSTERS = 200  # More subjects are merged into this many clusters, which estimate the variance well enough.
# Genes of similar expression are pooled in bins of this size, which give the typical excess to a seventh.
GENES_PER_BIN = 100
MANY_GENES = 300  # Fewer genes are a targeted panel, chosen because they change, so its median gene is no reference.
# The median gene is taken from at most this many of the better expressed half. Weaker genes add mostly noise.
TYPICAL_GENES = 2000
UNPAIRED = "if the clones that were seen on one side did not change"
MEDIAN_GENE = "if the median gene did not change"


def _by_clone(sums: Sums) -> Variance:
    """Return the sandwich variance over clones as parts x features, with Satterthwaite's degrees of freedom."""
    clone = sums.design.units.clone
    # Each clone's expected contribution to the variance, assuming an intraclass correlation of one half.
    parts = np.array([np.square(np.bincount(clone, each)) + np.bincount(clone, each**2) for each in sums.parts])
    parts = (parts * sums.scale).clip(1e-100)
    freedom = (np.square(parts.sum(1)) / np.square(parts).sum(1) - 1).clip(1)
    return Variance(np.maximum(sums.squares, np.square(sums.rounding)).clip(1e-100), freedom[:, None])


def _by_cluster(sums: Sums) -> Variance | None:
    if sums.cluster is None:
        return None
    of_contrasts = np.abs(group_sums(sums.design.shares.T, sums.cluster, len(sums.by_cluster)))
    shares = of_contrasts @ np.abs(MIX).T  # clusters x parts
    return Sandwich.of(sums.by_cluster, (shares / shares.sum(0))[..., None]).spread


def _usual(below: Variance, sandwich: Variance, alike: list[Array]) -> Variance:
    """Return the typical excess of `sandwich` over the variance `below` it, pooled within each bin in `alike`."""
    value, freedom = np.zeros((2, *below.value.shape))
    for own in alike:
        variances = below.value[:, own]
        value[:, own] = (usual_ratio(sandwich.value[:, own] / variances) - 1).clip(0) * variances
        freedom[:, own] = len(own) / 2  # Features are correlated, so only half of them are counted.
    return Variance(value * np.isfinite(sandwich.freedom), freedom.clip(1) * np.fmax(sandwich.freedom, 1))


def _of_libraries(below: Variance, sandwich: Variance, alike: list[Array], level: Array, is_gene: Array) -> Variance:
    """Return the typical excess between libraries, with a floor proportional to the squared expression level.

    A library's bias is a fraction of a gene's level, so it does not shrink with the counting noise. It can also shift
    all genes of a set together, so a set gets at least the floor of the best expressed genes.
    """
    usual = _usual(below, sandwich, alike)
    value, freedom = usual.value, np.asarray(usual.freedom)
    for genes in (own for own in alike if is_gene[own[0]]):
        typical = np.median(value[:, genes] / np.square(level[genes]), axis=1, keepdims=True)
        is_like = np.isin(np.arange(len(level)), genes) | (~is_gene & (genes is alike[-1]))
        is_raised = is_like & (typical * np.square(level) > value)
        value = np.where(is_raised, typical * np.square(level), value)
        freedom = np.where(is_raised, freedom[:, genes[:1]], freedom)
    return Variance(value, freedom)


def _alike(is_pooled: Array, is_gene: Array, level: Array) -> list[Array]:
    """Bin the features by similar noise: first those that are not genes, then the genes by expression level."""
    genes, others = np.flatnonzero(is_pooled & is_gene), np.flatnonzero(is_pooled & ~is_gene)
    by_level = np.array_split(genes[np.argsort(level[genes], kind="stable")], max(1, len(genes) // GENES_PER_BIN))
    return [own for own in (others, *by_level) if len(own) >= MIN_POOLED]


def _within_clones(sums: Sums) -> Array:
    """Each feature's variance among a clone's cells."""
    return (sums.powers[0] - sums.powers[3]).clip(0) / (sums.parts.shape[1] - sums.design.units.n_clones)


def _moderated(by_clone: Variance, sums: Sums, alike: list[Array]) -> Variance:
    """Moderate the variance over clones by pooling across features, which saves power when clones are few.

    The variance among cells is the base level, and the clones add their excess as replicates do in `Levels`.
    """
    by_cell = np.square(sums.parts).sum(1, keepdims=True) * _within_clones(sums)
    below = Variance(by_cell.clip(1e-100), sums.parts.shape[1] - sums.design.units.n_clones)
    found = Levels(below, replicates=by_clone, usual=_usual(below, by_clone, alike)).readings()[0]
    is_pooled = np.isin(np.arange(sums.table.n_features), np.concatenate(alike))
    return Variance(
        np.where(is_pooled, found.value, by_clone.value), np.where(is_pooled, found.freedom, by_clone.freedom)
    )


def _from_cumulants(effect: Array, second: Array, third: Array, fourth: Array) -> Estimate:
    """Return the interval and test with skew-corrected tails, from the effect's second to fourth cumulants."""
    second = second.clip(1e-100)
    error = np.sqrt(second)
    z, above, below = skewed(effect / error, (third / second**1.5).clip(-1e4, 1e4), (fourth / second**2).clip(0, 1e8))
    return Estimate(effect, effect - above * error, effect + below * error, z)


def _by_cell(sums: Sums, effect: Array) -> Estimate:
    """Test against the variance among a clone's cells, treating them as exchangeable.

    This guards sparse features, whose sandwich variance can be too small by chance.
    """
    n_cells, mean, within = sums.parts.shape[1], sums.mean, _within_clones(sums)
    second, third, fourth = sums.powers[:3] / n_cells
    variance = (second - mean**2).clip(1e-100)
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    a2, a3, a4 = (np.sum(sums.parts**k, axis=1, keepdims=True) for k in (2, 3, 4))
    shape = skewness.clip(-1e4, 1e4), kurtosis.clip(0, 1e8)
    return _from_cumulants(effect, a2 * within, a3 * shape[0] * within**1.5, a4 * shape[1] * within**2)


def _by_count(sums: Sums, effect: Array) -> Estimate:
    """Test against Poisson counting noise alone.

    This guards rare genes, which a shallow side can lack by chance and so show no variance.
    """
    counts, weighted, squares = sums.counts
    mean = counts / np.sum(1 / sums.steps)
    # The dispersion is below 1 where a cell's smallest value represents several counts.
    dispersion = (squares - 2 * mean * weighted + mean**2 * np.sum(1 / sums.steps**2)) / counts.clip(1e-100)
    dispersion = dispersion.clip(0, 1)
    cumulants = ((sums.parts**k @ sums.steps ** (k - 1))[:, None] * mean * dispersion ** (k - 1) for k in (2, 3, 4))
    return _from_cumulants(effect, *cumulants)


def _common(effect: Array, level: Array, is_gene: Array) -> tuple[Array, Array] | None:
    """Return the median gene's relative change and its error, each parts x 1, or None for a small panel.

    Expression is compositional: when some genes rise, all others appear to fall by this amount.
    """
    genes = np.flatnonzero(is_gene & np.isfinite(level))
    if is_gene.sum() < MANY_GENES or not len(genes):
        return None
    genes = genes[np.argsort(-level[genes])[: min(TYPICAL_GENES, len(genes) // 2 + 1)]]
    low, median, high = np.quantile(effect[:, genes] / level[genes], [0.25, 0.5, 0.75], axis=1, keepdims=True)
    # The error is about twice the standard error, because changed genes also bias the median.
    return median, 2 * (high - low) / np.sqrt(len(genes))


def _rounds(design: ChangeDesign, sample: Array | None) -> tuple[Rounds | None, Array]:
    """Return the jackknife rounds over each side's samples, and their cell weights as (rounds x parts) x cells."""
    if sample is not None:
        units, side = design.units, np.zeros(sample.max() + 1, int)
        side[sample] = design.side
        n_cells = count_pairs(units.stratum[units.clone], sample, (units.stratum.max() + 1, len(side))).toarray()
        if rounds := Samples(side, side, n_cells).rounds([0, 1]):
            return rounds, np.vstack(
                [ChangeDesign.of(units, design.side, ~own[sample]).parts for own in rounds.samples]
            )
    return None, np.zeros((0, len(design.side)))


def _by_sample(sums: Sums, rounds: Rounds) -> Variance:
    """Return the jackknife variance over samples as parts x features, summed over the two sides."""
    changes = sums.effect - sums.sums_without.reshape(len(rounds.kind), *sums.effect.shape)
    total = NONE
    for own in rounds.kind == np.unique(rounds.kind)[:, None]:
        shares = rounds.shares[:, own].sum(0) / rounds.shares[:, own].sum()
        errors = (1 - shares)[:, None, None] * changes[own]
        errors -= shares[:, None, None] * errors.sum(0)
        total += Variance(np.tensordot(unbiasing(shares[None])[0], np.square(errors), 1), freedom_of(shares[None])[0])
    return total


def change(design: ChangeDesign, table: Values, sample: Array | None) -> tuple[list[tuple[str, Estimate]], Array]:
    """Return each reading's note and estimate (parts x features), and the number of clones with each feature nonzero.

    `sample` is each cell's mouse or well, which lies on one side.
    """
    units, (rounds, without) = design.units, _rounds(design, sample)
    clusters = Clusters.of(units, design.is_paired, pooled=table.n_features >= MIN_POOLED)
    sums = Sums(design, table, None if clusters.of_clones is None else clusters.of_clones % MAX_CLUSTERS, without)
    is_gene = np.arange(table.n_features) >= (np.inf if table.first_gene is None else table.first_gene)
    variance = sums.powers[0] / len(units.clone) - sums.mean**2
    varies = variance > 1e-9 * sums.mean**2
    level = np.where(varies, np.where(is_gene, sums.level, 1), np.nan)

    by_clone, by_cluster = _by_clone(sums), _by_cluster(sums)
    alike = _alike(varies & (sums.n_clones >= MIN_TESTED) & (_within_clones(sums) > 1e-6 * variance), is_gene, level)
    by_clone = _moderated(by_clone, sums, alike) if alike else by_clone
    of_libraries = partial(_of_libraries, alike=alike, level=level, is_gene=is_gene)
    samples, usual = ONE_SAMPLE, NONE
    if rounds is not None:
        by_sample = _by_sample(sums, rounds)
        usual = of_libraries(by_clone, by_sample)
        samples = SampleSpread(by_sample, by_clone.value + usual.value)
    if by_cluster is not None and not units.by_subject:
        usual += of_libraries(by_clone + usual, by_cluster)
    levels = clusters.levels(by_clone, by_cluster, samples, usual)
    versions = {"": (sums.effect, levels)}
    if common := _common(sums.effect, level, is_gene):
        shift, error = (each * sums.level for each in common)
        versions[MEDIAN_GENE] = sums.effect - shift, replace(levels, usual=levels.usual + Variance(np.square(error)))

    readings = []
    for doubt, (effect, own) in versions.items():
        robust = own.estimate(effect)
        found = Estimate.spanning([robust, _by_cell(sums, effect), _by_count(sums, effect).withheld(~is_gene)])
        parts = np.where(varies, found.withheld(np.isnan(robust.z)).times(1 / level).stacked, np.nan)
        readings += [(doubt, Estimate(*parts[:, :3])), (doubt or UNPAIRED, Estimate(*parts[:, [0, 1, 3]]))]
    return readings, sums.n_clones
