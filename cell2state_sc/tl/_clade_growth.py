from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from .._docs import shared_docs
from .._io.gene_sets import GeneSets
from .._store.keys import check_name
from .._store.write import Update
from ._shared import features, on_trees


@shared_docs
def clade_growth(
    adata: AnnData,
    *,
    tree: Any,
    depth_key: str | None = None,
    keys: str | Sequence[str] | None = None,
    subject_key: str | None = None,
    covariates: str | Sequence[str] | None = None,
    gene_sets: GeneSets | None = None,
    modality: str | AnnData | None = None,
    layer: str | None = None,
    key_added: str | None = None,
) -> pd.DataFrame:
    """Find the genes, scores or states that go with the fast-growing clades of a lineage tree.

    A cell's growth is how densely the tree branches around it. Relatives share both growth and expression, and the
    test allows for that. A gene that marks fast clades need not cause their growth. See :doc:`/trees`.

    Parameters
    ----------
    adata
        Cells.
    {tree}
    keys
        Columns of ``obs`` to test in place of genes: scores, or categories, which get a row each. Depth is taken out
        of numbers, and not of categories. Cells without a value still count for the growth of their relatives.
    subject_key
        Column of ``obs`` with the animals or patients, where each holds several trees. Tests and intervals then count
        them.
    covariates
        Columns of ``obs`` to take out, such as the tissue or the batch. Whole numbers count as categories, of which
        there may be 50 in a tree. The number of detected genes is always taken out.
    {features}
    key_added
        A column of ``obs`` to write each cell's growth to, in standard deviations within its tree. Without it nothing
        is written.

    Returns
    -------
    A row for each gene, set, feature, score or category, the smallest p-value first:

    ``names``, ``effect``, ``low``, ``high``
        The change for one standard deviation of growth within a tree, and its 95% interval. It is in log expression
        for genes, in a score's own units, and in the share of cells for a category.
    ``pvals``, ``pvals_adj``
        Two-sided, and adjusted by Benjamini–Hochberg.
    ``n_cells``, ``n_trees``, ``note``
        The cells and trees in which it varies, and why values are missing.

    Examples
    --------
    >>> tumour = c2s.datasets.simulate("tree")
    >>> table = c2s.tl.clade_growth(tumour, tree=tumour.uns["tree"])
    >>> table["names"][0].startswith(("fast", "slow"))
    True
    """
    if key_added is not None:
        check_name("key_added", key_added)
    study = on_trees.Study.read(adata, tree, depth_key, covariates, subject_key)
    table = study.table(features.Choice(keys, gene_sets, modality, layer), of_growth=True)
    if key_added is not None:
        Update(obs={key_added: _standardised_growth(study)}).apply(adata, copy=False)
    return table.sort_values("pvals", kind="stable", ignore_index=True)


def _standardised_growth(study: on_trees.Study) -> Array:
    """For each cell. It is missing outside the trees, and in a tree whose cells all grow alike."""
    growth = np.full(study.adata.n_obs, np.nan)
    for tree in study.trees:
        if tree.has_clades and (spread := tree.growth.std()) > 1e-9:  # more than rounding
            growth[tree.cells] = (tree.growth - tree.growth.mean()) / spread
    return growth
