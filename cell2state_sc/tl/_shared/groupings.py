"""The groupings of ancestors that the scores compare."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ... import _log
from ..._adapter.columns import Labels, as_list, column
from ..._checks import check_count
from ..._core.assess.grouping import MAX_GROUPS, kmeans, shares
from ..._core.compute.arrays import Array
from ..._core.compute.blocks import Blocks
from ..._core.embed.descendants import sample_means
from ..._core.predict.predictor import predictive_part
from ..._store.stored import Stored
from .provenance import makers

BUILT_IN = ("cell2state", "expression", "descendants")


def of_column(fit: Stored, name: str, rows: Array) -> Labels:
    values = column(fit.adata, name, "groupby").iloc[rows]
    labels = Labels.sorted_of(values)
    if not len(labels.names):
        raise ValueError(f"`groupby`: no ancestor has a value in {name!r}. Pass a column that labels the early cells.")
    if len(labels.names) > MAX_GROUPS or (values.dtype.kind == "f" and (values.dropna() % 1).any()):
        raise ValueError(
            f"`groupby`: {name!r} must hold at most {MAX_GROUPS:,} groups, not measurements. Bin it with `pd.cut`."
        )
    if missing := np.sum(labels.codes < 0):
        _log.info(f"    left out {missing:,} ancestors without a value in {name!r}")
    return labels


def _centring(fit: Stored, rows: Array, sample: Array) -> tuple[Array, Array]:
    """Each row's sample, and the mean of these rows in each sample."""
    return sample, sample_means(fit.blocks, rows, sample, np.ones(len(sample)))[0]


def ancestor_groupings(
    fit: Stored, groupby: str | Sequence[str] | None, n_clusters: int, rng: np.random.Generator
) -> dict[str, sp.csr_array]:
    """For each row of a score's table, the share of each linked clone's ancestors in each group."""
    futures = fit.linked
    check_count("n_clusters", n_clusters, 1, min(len(futures.units.rows), MAX_GROUPS))
    given = {
        name: of_column(fit, name, futures.units.rows).codes for name in ([] if groupby is None else as_list(groupby))
    }
    if taken := set(given) & set(BUILT_IN):
        raise ValueError(f"`groupby`: {taken.pop()!r} is the name of a row that is always there. Rename the column.")
    order = fit.embedding[futures.units.rows, 0]
    centring = _centring(fit, futures.units.rows, futures.units.stratum[futures.units.clone])
    rows = predictive_part(fit.heldout[futures.units.rows], fit.evidence.n_scored)
    found = {
        "cell2state": kmeans(Blocks(rows), np.arange(len(rows)), order, n_clusters, rng),
        "expression": kmeans(fit.blocks, futures.units.rows, order, n_clusters, rng, centring=centring),
    }
    return {
        name: shares(groups, futures.units.clone, futures.units.n_clones) for name, groups in (found | given).items()
    }


def descendant_centring(fit: Stored) -> tuple[Array, Array]:
    return _centring(fit, fit.linked.late.rows, fit.linked.late_sample)


def descendant_clusters(fit: Stored, n_clusters: int, centring: tuple[Array, Array], rng: np.random.Generator) -> Array:
    rows = fit.linked.late.rows
    return kmeans(fit.blocks, rows, fit.embedding[rows, 0], n_clusters, rng, centring=centring)


def n_groups(grouping: sp.csr_array) -> int:
    return int(np.count_nonzero(grouping.sum(0)))


def capped_pvalues(fit: Stored, names: Sequence[str], pvalues: Array) -> Array:
    """Groups found from an embedding were learned from the other clones, which permutation overlooks.

    So their p-value is never below that of their fit's held-out test.
    """
    capped = pvalues.copy()
    capped[0] = max(capped[0], fit.pvalue)
    for i, name in enumerate(names):
        for maker in [] if name in BUILT_IN else makers(fit, name):
            capped[i] = max(capped[i], maker.pvalue)
            if maker.flavor.in_sample:
                _log.warn(f"{name!r} comes from flavor='paper', which saw the descendants: its row flatters it.")
    return capped
