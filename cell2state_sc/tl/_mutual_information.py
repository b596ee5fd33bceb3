from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import entr

from .._adapter.question import Question
from .._adapter.targets import warn_if_of_subjects
from .._checks import check_count
from .._core.assess.grouping import MAX_GROUPS, permutation_test, shares
from .._core.compute.arrays import Array
from .._docs import shared_docs
from .._store.stored import Stored
from ._shared import groupings, replicates


@shared_docs
def mutual_information(
    adata: AnnData,
    outcome: str | None = None,
    *,
    groupby: str | Sequence[str] | None = None,
    n_clusters: int = 7,
    n_states: int = 7,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    r"""The bits that the quantised embedding keeps about the descendants' states (the paper's Theorem 2).

    It is :math:`\sum_{g, s} p(g, s) \log_2 p(g, s) / (p(g) p(s))` for the group :math:`g` of a random ancestor and
    the state :math:`s` of a random descendant of a random clone. Few clones inflate this, so its mean over
    permutations of whole clones within replicates is subtracted. Nothing is written.

    With subjects, none weighs more than the median one, and the groups must differ in the same way
    from one subject to the next: that takes six subjects for p < 0.05.

    Parameters
    ----------
    {adata}
    outcome
        A categorical obs column with the descendants' states. By default they are k-means clusters.
    groupby
        Columns of ``obs`` that group the ancestors, to score as well.
    n_clusters
        The number of k-means clusters of ancestors.
    n_states
        The number of k-means clusters of descendants, without an ``outcome``.
    {key}
    {rng}

    Returns
    -------
    The rows ``cell2state`` (k-means on the held-out embedding), ``expression`` (on the representation) and one for
    each of ``groupby``. The columns are ``n_groups``, ``bits`` (corrected, so near 0 and maybe below it without
    signal), ``raw_bits``, ``null_bits`` and ``pvalue``, and with subjects ``n_clones`` and ``n_subjects``.

    Examples
    --------
    >>> bits = c2s.tl.mutual_information(adata, "cell_type")["bits"]
    >>> bool(bits["cell2state"] > bits["expression"])
    True
    """
    fit, rng = Stored(adata, key), np.random.default_rng(rng)
    futures = fit.linked
    is_fixed = False
    if outcome is None:
        check_count("n_states", n_states, 2, MAX_GROUPS)
        clusters = groupings.descendant_clusters(fit, n_states, groupings.descendant_centring(fit), rng)
        states = shares(clusters, futures.late.clone, futures.units.n_clones).toarray()
    else:
        question = Question(outcome)
        if futures.cells:
            (target,) = question.of_descendants(adata, futures.pooled(), [0])
        else:
            (target,) = question.observe(adata, futures, fit.clones)
        question.require_categories(target)
        warn_if_of_subjects(outcome, target)
        is_fixed = target.observed.is_fixed
        states = target.observed.values.astype("f8")
    known = states.any(1)
    units = futures.units.select(known)
    replicates.warn_if_alone(units, "groups")
    groups = {name: rows[known] for name, rows in groupings.ancestor_groupings(fit, groupby, n_clusters, rng).items()}
    joints, null, pvalues = permutation_test(list(groups.values()), [states[known]], units, _bits, rng)
    raw = np.array([_bits(joint) for joint in joints])
    return pd.DataFrame(
        {
            "n_groups": [groupings.n_groups(rows) for rows in groups.values()],
            "bits": raw - null,
            "raw_bits": raw,
            "null_bits": null,
            "pvalue": np.nan if is_fixed else groupings.capped_pvalues(fit, list(groups), pvalues),
        }
        | replicates.count_columns(units),
        index=list(groups),
    )


def _bits(joint: Array) -> Array:
    """Of counts (... x groups x states)."""
    joint = joint.clip(0)
    joint = joint / joint.sum((-2, -1), keepdims=True).clip(1e-300)
    return (entr(joint.sum(-1)).sum(-1) + entr(joint.sum(-2)).sum(-1) - entr(joint).sum((-2, -1))) / np.log(2)
