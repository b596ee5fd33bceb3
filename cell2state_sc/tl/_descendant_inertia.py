from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.assess import inertia
from .._core.assess.grouping import permutation_test
from .._docs import shared_docs
from .._store.stored import Stored
from ._shared import groupings, replicates


@shared_docs
def descendant_inertia(
    adata: AnnData,
    groupby: str | Sequence[str] | None = None,
    *,
    n_clusters: int = 7,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    r"""Score groupings of the ancestors by how alike each group's descendants are. Lower is better.

    The inertia is :math:`\sum_{(i, j)} \lVert x_j - \mu_{g(i)} \rVert^2 / n_i` over each ancestor :math:`i` and
    descendant :math:`j` of a clone with :math:`n_i` ancestors, where :math:`\mu_g` is the mean descendant of
    group :math:`g` in the fit's representation. The null gives each clone the descendants of another from its
    replicate. With subjects, none weighs more than the median one, and the groups must differ in the same way
    from one subject to the next: that takes six subjects for p < 0.05. Nothing is written.

    Parameters
    ----------
    {adata}
    groupby
        Columns of ``obs`` to score as well, such as your cell types. Ancestors without a value are left out,
        so compare rows by ``ratio``.
    n_clusters
        The number of k-means clusters in the first three rows.
    {key}
    {rng}

    Returns
    -------
    The rows ``cell2state`` (k-means on the held-out embedding; one group if the fit found no signal), ``expression``
    (on the representation), ``descendants`` (on the descendants themselves: a floor, which equals its null) and one
    for each of ``groupby``. The columns are ``n_groups``, ``inertia``, ``ratio`` (to the inertia of one group),
    ``null_ratio`` and ``pvalue``, and with subjects ``n_clones`` and ``n_subjects``.

    Examples
    --------
    >>> table = c2s.tl.descendant_inertia(adata, "cell2state_vertex")
    >>> list(table.index)
    ['cell2state', 'expression', 'descendants', 'cell2state_vertex']
    >>> bool(table.loc["cell2state", "ratio"] < table.loc["expression", "ratio"])
    True
    """
    fit, rng = Stored(adata, key), np.random.default_rng(rng)
    futures, late, blocks = fit.linked, fit.linked.late, fit.blocks
    groups = groupings.ancestor_groupings(fit, groupby, n_clusters, rng)
    replicates.warn_if_alone(futures.units, "groups")
    centring = groupings.descendant_centring(fit)
    by_clone = inertia.sums_in_parts(blocks, late.rows, late.clone, *centring)
    sums, null, pvalues = permutation_test(
        list(groups.values()), by_clone, futures.units, lambda s: -inertia.ratio(s), rng, n_sizes=2
    )
    pvalues = groupings.capped_pvalues(fit, list(groups), pvalues)
    rows = {
        name: (groupings.n_groups(shares), float(inertia.within(own)), float(inertia.ratio(own)), -null[i], pvalues[i])
        for i, ((name, shares), own) in enumerate(zip(groups.items(), sums, strict=True))
    }

    # These groups ignore the ancestors, so permuting clones changes nothing.
    own = inertia.sums(blocks, late.rows, groupings.descendant_clusters(fit, n_clusters, centring, rng), *centring)
    floor = float(inertia.ratio(own))
    rows["descendants"] = (len(own), float(inertia.within(own)), floor, floor, 1.0)
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["n_groups", "inertia", "ratio", "null_ratio", "pvalue"]
    )
    return table.loc[[*groupings.BUILT_IN, *list(groups)[2:]]].assign(**replicates.count_columns(futures.units))
