import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import only_clones
from .._adapter.fates import FateCounts
from .._core.clonal.coupling import coupling
from .._core.infer.estimate import MIN_TESTED
from .._core.infer.multiple import adjusted
from .._docs import shared_docs


@shared_docs
def fate_coupling(
    adata: AnnData,
    clone_key: str,
    fate_key: str,
    *,
    replicate_key: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Find the fates that share more clones than chance, or fewer. It needs no fit, and nothing is written.

    By chance, clones trade fates of which they have about as many cells. That keeps each clone's size and number of
    fates, and each fate's number of clones, so neither large clones nor common fates look coupled. A pair is thus
    judged against the other pairs. All cells count, so pass those of one time.

    Parameters
    ----------
    {fates}
    {rng}

    Returns
    -------
    A row for each pair ``fate_a``, ``fate_b``:

    ``n_shared``, ``n_expected``
        The clones that have both, and their mean by chance.
    ``log2_ratio``
        Of the two, with half a clone added to each.
    ``pvalue``, ``pvalue_adj``
        Two-sided, and adjusted by Benjamini–Hochberg.
    ``note``
        Why values are missing, if they are.

    Examples
    --------
    >>> c2s.tl.fate_coupling(adata[adata.obs["day"] == 6], "clone", "cell_type").shape
    (6, 8)
    """
    fates = FateCounts.read(adata, clone_key, fate_key, replicate_key)
    counts = fates.counts.astype(np.min_scalar_type(fates.counts.max())).T.toarray()  # fates x clones
    shared, expected, pvalues = coupling(counts, fates.replicate, np.random.default_rng(rng))

    a, b = np.triu_indices(len(counts), 1)
    n_clones = np.count_nonzero(counts, axis=1)
    rarer = np.where(n_clones[a] < n_clones[b], a, b)
    notes = np.full(len(a), "", object)
    notes[np.isnan(pvalues[a, b])] = "too few fates, or clones with several, for chance to differ"
    for i in np.flatnonzero(n_clones < MIN_TESTED):
        notes[rarer == i] = f"{only_clones(n_clones[i])} made {fates.names[i]}"

    names = pd.Index(fates.names, dtype=object)
    table = pd.DataFrame(
        {
            "fate_a": pd.Categorical.from_codes(a, names),
            "fate_b": pd.Categorical.from_codes(b, names),
            "n_shared": shared[a, b].astype(int),
            "n_expected": expected[a, b],
            "log2_ratio": np.where(notes == "", np.log2((shared[a, b] + 0.5) / (expected[a, b] + 0.5)), np.nan),
            "pvalue": np.where(notes == "", pvalues[a, b], np.nan),
        }
    )
    return table.assign(pvalue_adj=adjusted(table["pvalue"].to_numpy()), note=notes)
