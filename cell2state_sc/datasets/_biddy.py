from typing import Literal

import pandas as pd
from anndata import AnnData

from .._adapter.columns import NO_BARCODE, Labels
from .._checks import check_choice
from ._files import read


def biddy(kind: Literal["subset", "full"] = "subset") -> AnnData:
    """Mouse fibroblasts reprogrammed to endoderm progenitors (CellTag; Biddy et al., Nature 564, 2018).

    Files are downloaded once, into the folder ``CELL2STATE_DATA`` or your cache. See :doc:`/data`.

    Parameters
    ----------
    kind
        ``"subset"``: integer counts of 995 cells × 2,000 genes.
        ``"full"``: CellRank's 104,679 cells × 22,630 genes, about 1.5 GiB. This download is untried.
        The paper's 48,515 cells are those with ``obs["cluster"]`` set.

    Returns
    -------
    Cells with obs ``clone`` (the tags of day 0), ``day``, ``cell_type`` and ``replicate``.

    Examples
    --------
    >>> c2s.datasets.biddy("subset").shape
    (995, 2000)
    """
    check_choice("kind", kind, ("subset", "full"))
    adata = read("Biddy_scvi_test.h5ad" if kind == "subset" else "Biddy_full.h5ad")
    adata.obs["clone"] = Labels.of(adata.obs["CellTagD0_48k"], NO_BARCODE).categorical()
    adata.obs["day"] = pd.to_numeric(adata.obs["reprogramming_day"].astype(object))
    adata.obs["replicate"] = Labels.sorted_of(adata.obs["timecourse"]).categorical()
    return adata
