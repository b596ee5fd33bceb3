"""Each group against the rest, gene by gene. Tests give (statistic, log2 fold change, p-value) x genes."""

import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from .arrays import Array, group_sums, slices
from .samples import N_PSEUDOBULKS, Samples
from .threads import n_cores


def deseq2(counts: Array, samples: Samples, place: Array, group: int) -> Array | None:
    """DESeq2 with the design ~ replicate + group. None if the samples are too few to measure their noise.

    The other groups are summed place by place, so that differences among them do not pass for noise.
    """
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.default_inference import DefaultInference
    from pydeseq2.ds import DeseqStats

    inside = samples.group == group
    _, first, number = np.unique(
        (samples.stratum * N_PSEUDOBULKS + place) * 2 + inside, return_index=True, return_inverse=True
    )
    counts, inside, replicate = group_sums(counts, number, len(first)), inside[first], samples.stratum[first]
    filled = counts.any(1)
    usable = filled & np.isin(replicate, np.intersect1d(replicate[inside & filled], replicate[~inside & filled]))
    counts, inside, replicate = counts[usable], inside[usable], replicate[usable]
    if min(inside.sum(), (~inside).sum()) < 2 or len(counts) - len(set(replicate)) - 1 < 1:
        return None

    design = pd.DataFrame({"group": np.where(inside, "vertex", "rest"), "replicate": replicate.astype(str)}).rename(
        index=str
    )
    inference = DefaultInference(n_cpus=n_cores() if counts.shape[1] > 1500 else 1)  # Processes take seconds to start.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It reports its own fallbacks, about which the user can do nothing.
        data = DeseqDataSet(
            counts=pd.DataFrame(np.round(counts).astype(int)).rename(index=str, columns=str),
            metadata=design,
            design="~replicate + group" if len(set(replicate)) > 1 else "~group",
            # The usual size factors need genes without a zero, and PyDESeq2's own way out can stall.
            size_factors_fit_type="ratio" if counts.all(0).sum() >= 10 else "poscounts",
            refit_cooks=False,
            inference=inference,
            quiet=True,
        )
        data.deseq2()
        stats = DeseqStats(
            data,
            ["group", "vertex", "rest"],
            cooks_filter=False,
            independent_filter=False,
            inference=inference,
            quiet=True,
        )
        stats.summary()
    table = stats.results_df[["stat", "log2FoldChange", "pvalue"]]
    return table.fillna({"stat": 0, "log2FoldChange": 0, "pvalue": 1}).to_numpy("f8").T


def wilcoxon(means: sp.csc_array, samples: Samples, groups: Array) -> Array:
    """The rank-sum test within strata (van Elteren's), for each of `groups`. `means` are on a linear scale."""
    from scipy.stats import rankdata

    results = np.empty((len(groups), 3, means.shape[1]))
    inside = (samples.group == groups[:, None]).astype("f8")
    strata = [np.flatnonzero(samples.stratum == stratum) for stratum in np.unique(samples.stratum)]
    for genes in slices(means.shape[1], 256):
        values = means[:, genes].toarray()
        excess, variance = np.zeros((2, len(groups), values.shape[1]))
        for rows in strata:
            ranks = rankdata(values[rows], axis=0) / (len(rows) + 1) - 0.5
            n_inside = inside[:, rows].sum(1, keepdims=True)
            excess += inside[:, rows] @ ranks
            variance += n_inside * (len(rows) - n_inside) / max(len(rows) - 1, 1) * np.square(ranks).mean(0)
        z = np.divide(excess, np.sqrt(variance), out=np.zeros_like(excess), where=variance > 1e-12)
        own, rest = (side @ values / side.sum(1, keepdims=True) for side in (inside, 1 - inside))
        floor = 1e-3 * (own + rest) + 1e-30  # A gene that one side lacks gets a large, finite fold change.
        results[:, :, genes] = np.stack([z, np.log2((own + floor) / (rest + floor)), 2 * ndtr(-np.abs(z))], axis=1)
    return results
