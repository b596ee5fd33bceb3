"""Each group against the rest, gene by gene. Tests give (statistic, log2 fold change, p-value) x genes."""

import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from ..compute.arrays import Array, indicator, slices
from ..compute.threads import n_cores, single_blas_thread
from .samples import CellPools, pseudobulks

MIN_STEADY_GENES = 10
REPLICATES_PER_MODEL = 32  # in one DESeq2 model, whose time grows faster than its columns


def _depth(counts: Array, inside: Array) -> Array:
    """Each sample's total over the genes that do not clearly differ between the two sides.

    DESeq2's median of ratios runs low in shallow samples, as a vertex's are, so that every gene would look
    higher there. A plain total would follow the few strongest markers.
    """
    shares = counts / counts.sum(1, keepdims=True)
    genes = np.flatnonzero(shares[inside].any(0) & shares[~inside].any(0))
    sides = shares[inside][:, genes], shares[~inside][:, genes]
    change = np.log(sides[0].mean(0) / sides[1].mean(0))
    error = np.sqrt(sum(side.var(0, ddof=1) / len(side) / side.mean(0) ** 2 for side in sides))
    steady = np.ones(len(genes), bool)
    for _ in range(3):
        if steady.sum() >= MIN_STEADY_GENES:
            steady = np.abs(change - np.median(change[steady])) <= 2.5 * error
    return counts[:, genes[steady] if steady.sum() >= MIN_STEADY_GENES else slice(None)].sum(1).clip(1)


def deseq2(pooled: sp.csr_array, pools: CellPools, group: int) -> Array | None:
    """DESeq2 with the design ~ replicate + group. None if the samples are too few to measure their noise."""
    samples = pseudobulks(pools, group)
    inside, replicate, used = samples.group, samples.stratum, samples.of_cell >= 0
    counts = (indicator(samples.of_cell[used], len(inside), np.ones(used.sum())) @ pooled[used]).toarray()
    filled = counts.any(1)
    usable = filled & np.isin(replicate, np.intersect1d(replicate[inside & filled], replicate[~inside & filled]))
    counts, inside, replicate = counts[usable], inside[usable], replicate[usable]
    if min(inside.sum(), (~inside).sum()) < 2 or len(counts) - len(set(replicate)) - 1 < 1:
        return None

    # As the one control gene, the depth sets the size factors.
    counts = np.round(np.column_stack([counts, _depth(counts, inside)])).astype(int)
    replicates = np.unique(replicate)
    batches = np.array_split(replicates, -(-len(replicates) // REPLICATES_PER_MODEL))
    members = (np.isin(replicate, batch) for batch in batches)
    tables = [_deseq2_table(counts[rows], inside[rows], replicate[rows]) for rows in members]
    table = tables[0] if len(tables) == 1 else _combined(tables)
    table = table[["stat", "log2FoldChange", "pvalue"]]
    return table.fillna({"stat": 0, "log2FoldChange": 0, "pvalue": 1}).to_numpy("f8").T


def _combined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One Wald test from those of disjoint replicates, with weights w = 1 / SE².

    change = Σ w change / Σ w, and z = change √(Σ w). A batch in which a gene has no p-value does not count for it.
    """
    weights = pd.DataFrame([(table["lfcSE"] ** -2).where(table["pvalue"].notna()) for table in tables])
    changes = pd.DataFrame([table["log2FoldChange"] for table in tables])
    precision = weights.sum(min_count=1)
    change = (weights * changes.to_numpy()).sum() / precision
    z = change * np.sqrt(precision)
    return pd.DataFrame({"stat": z, "log2FoldChange": change, "pvalue": 2 * ndtr(-np.abs(z))})


def _deseq2_table(counts: Array, inside: Array, replicate: Array) -> pd.DataFrame:
    """PyDESeq2's results, a row for each gene, from counts of samples x genes with the depth as a last column."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.default_inference import DefaultInference
    from pydeseq2.ds import DeseqStats

    design = pd.DataFrame({"group": np.where(inside, "vertex", "rest"), "replicate": replicate.astype(str)}).rename(
        index=str
    )
    inference = DefaultInference(n_cpus=n_cores() if counts.shape[1] > 1500 else 1)  # Processes take seconds to start.
    with warnings.catch_warnings(), single_blas_thread():
        warnings.simplefilter("ignore")  # It reports its own fallbacks, about which the user can do nothing.
        data = DeseqDataSet(
            counts=pd.DataFrame(counts).rename(index=str, columns=str),
            metadata=design,
            design="~replicate + group" if len(set(replicate)) > 1 else "~group",
            control_genes=[str(counts.shape[1] - 1)],
            inference=inference,
            quiet=True,
        )
        data.deseq2()
        stats = DeseqStats(
            data,
            ["group", "vertex", "rest"],
            independent_filter=False,
            inference=inference,
            quiet=True,
        )
        stats.summary()
    return stats.results_df.iloc[:-1]


def wilcoxon(means: sp.csc_array, samples: CellPools, groups: Array) -> Array:
    """The rank-sum test within strata (van Elteren's), for each of `groups`. `means` are on a linear scale."""
    from scipy.stats import rankdata

    results = np.empty((len(groups), 3, means.shape[1]))
    inside = (samples.group == groups[:, None]).astype("f8")
    strata = [np.flatnonzero(samples.stratum == stratum) for stratum in np.unique(samples.stratum)]
    for genes in slices(means.shape[1], 256):
        values = means[:, genes].toarray()
        excess, variance, own, rest = np.zeros((4, len(groups), values.shape[1]))
        for rows in strata:
            ranks = rankdata(values[rows], axis=0) / (len(rows) + 1) - 0.5
            n_own = inside[:, rows].sum(1, keepdims=True)
            n_rest = len(rows) - n_own
            excess += inside[:, rows] @ ranks
            variance += n_own * n_rest / max(len(rows) - 1, 1) * np.square(ranks).mean(0)
            # Both sides give a stratum the same weight, so that it cannot pass for a fold change.
            own += n_rest / len(rows) * (inside[:, rows] @ values[rows])
            rest += n_own / len(rows) * ((1 - inside[:, rows]) @ values[rows])
        z = np.divide(excess, np.sqrt(variance), out=np.zeros_like(excess), where=variance > 1e-12)
        floor = 1e-3 * (own + rest) + 1e-30  # A gene that one side lacks gets a large, finite fold change.
        results[:, :, genes] = np.stack([z, np.log2((own + floor) / (rest + floor)), 2 * ndtr(-np.abs(z))], axis=1)
    return results


def significant(table: pd.DataFrame, pval_cutoff: float) -> pd.DataFrame:
    """A marker is higher in its vertex, with an adjusted p-value below the cutoff."""
    return table[(table["pvals_adj"] < pval_cutoff) & (table["logfoldchanges"] > 0)]
