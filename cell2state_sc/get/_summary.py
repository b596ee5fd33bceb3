import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from .._docs import shared_docs
from .._store.stored import Stored


@shared_docs
def summary(adata: AnnData, *, key: str = "cell2state") -> pd.DataFrame:
    """What the fit linked and found.

    Parameters
    ----------
    adata
        Cells with a fit. Counts are of the cells it holds now.
    {key}

    Returns
    -------
    The row ``all`` for all source cells, and a row for each vertex and the ``center``. The columns:

    ``n_cells``, ``n_ancestors``
        Source cells, and those among them with a descendant.
    ``n_clones``, ``n_descendants``
        The linked clones that have an ancestor here, and their descendants. A clone can count in several rows.
        Bulk counts give no number of descendants.
    ``n_subjects``
        With ``subject_key``: the subjects of those clones.
    ``largest_clone_share``
        The share of the ancestor–descendant pairs that one clone supplies.
    ``growth``
        The mean of ``obs["cell2state_growth"]``.
    ``r2``, ``pvalue``
        In the row ``all``: the test on held-out clones. Missing for projected cells, which it is not about.
    ``steadiness``
        0 to 1: how much of the vertex is found again when a fold of the clones or subjects is left out (the Jaccard
        index of its cells, averaged over the folds). Below 0.5 the vertex is more the fit's than the data's.
    ``n_clones_{arm}``, ``survival_{arm}``
        With arms: the clones that have a descendant in this arm, and their share of those that could have. The
        share is missing where the fit needs ``empty_arms``.

    Examples
    --------
    >>> list(c2s.get.summary(adata).index)
    ['all', 'V1', 'V2', 'V3', 'V4', 'center']
    """
    fit = Stored(adata, key)
    vertices, growth = fit.vertices(), fit.obs("growth").to_numpy()
    masks = {"all": fit.is_source} | {name: vertices.mask(name) for name in vertices.names if fit.vertex_names}
    table = pd.DataFrame.from_dict(
        {
            name: {"n_cells": mask.sum(), **_linked(fit, mask), "growth": growth[mask].mean() if mask.any() else np.nan}
            for name, mask in masks.items()
        },
        orient="index",
    )
    for name, value in (("r2", fit.evidence.test.r2), ("pvalue", fit.evidence.test.pvalue)):
        table[name] = pd.Series({"all": value if fit.has_clones else np.nan})
    table["steadiness"] = pd.Series(fit.polytope.steadiness(_probes(fit)), fit.vertex_names, dtype=float)
    if fit.has_clones and fit.record.arms:
        table = table.join(
            pd.DataFrame([_by_arm(fit, fit.record.arms.names, mask) for mask in masks.values()], list(masks))
        )
    return table


def _probes(fit: Stored) -> Array:
    """In the space of the vertices. The first map left out no fold."""
    lens, probes = fit.record.lens, fit.record.probes
    return np.array([lens(rows, np.full(len(rows), i - 1)) for i, rows in enumerate(probes)]) if lens else probes


def _by_arm(fit: Stored, arms: list[str], mask: Array) -> dict[str, float]:
    futures, at_risk = fit.futures, fit.futures.beyond_filter().exposed
    columns: dict[str, float] = {}
    parts = futures.units.clone_means(mask[futures.units.rows] * 1.0)
    for i, arm in enumerate(arms):
        survived, total = futures.survived[:, i], parts @ at_risk[:, i]
        is_estimable = total and not (futures.undecided is not None and futures.undecided[:, i].any())
        columns[f"n_clones_{arm}"] = int(np.count_nonzero(parts * survived))
        columns[f"survival_{arm}"] = parts @ (survived & at_risk[:, i]) / total if is_estimable else np.nan
    return columns


def _linked(fit: Stored, mask: Array) -> dict[str, float]:
    n_early = n_late = np.zeros(0, int)
    subjects = {}
    if fit.has_clones:
        futures = fit.futures
        n_early = (
            np.bincount(futures.units.clone[mask[futures.units.rows]], minlength=futures.units.n_clones)
            * futures.linked
        )
        n_late = futures.totals * (n_early > 0)
        if futures.units.subject is not None:
            subjects = {"n_subjects": futures.units.count_subjects(n_early > 0)}
    pairs = n_early * n_late
    return {
        "n_ancestors": n_early.sum(),
        "n_clones": int(np.count_nonzero(pairs)),
        **subjects,
        "n_descendants": np.nan if fit.params["bulk_key"] else n_late.sum(),
        "largest_clone_share": pairs.max() / pairs.sum() if pairs.any() else np.nan,
    }
