from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._checks import check_choice
from .._io.barcodes import Barcodes
from ._files import fetch, read


def larry(kind: Literal["subset", "spring", "full"] = "subset") -> AnnData:
    """Mouse blood progenitors in culture, on days 2, 4 and 6 (LARRY; Weinreb et al., Science 367, 2020).

    Files are downloaded once, into the folder ``CELL2STATE_DATA`` or your cache. See :doc:`/data`.

    Parameters
    ----------
    kind
        ``"subset"``: CoSpar's 781 cells × 2,481 genes, normalised but not logged, with 40 PCs.
        ``"spring"``: all 130,887 cells without expression, with the 2-D layout in ``obsm["X_spring"]``.
        ``"full"``: CoSpar's 49,116 barcoded cells × 25,289 genes. This download is untried.

    Returns
    -------
    Cells with obs ``clone``, ``day`` and ``cell_type``.

    Examples
    --------
    >>> c2s.datasets.larry("subset").shape
    (781, 2481)
    """
    check_choice("kind", kind, ("subset", "spring", "full"))
    if kind == "spring":
        cells = pd.read_csv(fetch("cell_metadata_in_vitro.txt.gz"), sep="\t")
        obs = {
            "clone": Barcodes.from_matrix(sp.load_npz(fetch("clone_annotation_in_vitro.npz")), len(cells)).clones(
                "drop"
            ),
            "day": cells["Time point"].astype(int),
            "cell_type": cells["Annotation"].astype("category"),
            "well": cells["Well"].astype(str).astype("category"),
        }
        layout = np.loadtxt(fetch("coordinates_in_vitro.txt.gz")).reshape(2, -1).T  # all x, then all y
        return AnnData(obs=pd.DataFrame(obs).rename(index=str), obsm={"X_spring": np.ascontiguousarray(layout)})
    adata = read("test_adata_preprocessed.h5ad" if kind == "subset" else "LARRY_adata_preprocessed.h5ad")
    adata.obs["clone"] = Barcodes.from_matrix(adata.obsm["X_clone"], adata.n_obs).clones("drop")
    adata.obs["day"] = adata.obs["time_info"].astype(float).astype(int)
    adata.obs["cell_type"] = adata.obs["state_info"].astype("category")
    return adata
