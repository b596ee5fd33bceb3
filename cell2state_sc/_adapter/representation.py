"""The cells x dimensions matrix that a fit works on."""

from typing import Any

import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._checks import check_count
from .._core.compute.blocks import Blocks
from .columns import is_dask, listed, suggestion
from .expression import is_empty
from .obs_state import Encoding

MAX_COLUMNS = 5000
MAX_GENES_WITHOUT_PCA = 50  # as in scanpy
PCA_KEYS = ("X_pca", "pca", "PCA", "X_PCA")  # scanpy's, then those of its 2.0 preset and of converters from R


def obs_columns(adata: AnnData, use_rep: Any) -> list[str]:
    """Those that `use_rep` names. A key of obsm comes first."""
    if pd.api.types.is_list_like(use_rep):
        if not len(use_rep):
            raise ValueError("`use_rep` is empty. List columns of adata.obs, or name a key of obsm.")
        return list(dict.fromkeys(use_rep))
    is_matrix = use_rep in adata.obsm or (use_rep == "X" and adata.X is not None)
    return [use_rep] if use_rep in adata.obs.columns and not is_matrix else []


def of_obs(adata: AnnData, encoding: Encoding) -> Blocks:
    return Blocks(encoding.matrix(adata), f"The state in {listed(encoding.names)}")


def choose(adata: AnnData, use_rep: Any, n_pcs: int | None) -> Any:
    """The name of the representation, with the default filled in."""
    if n_pcs is not None and n_pcs != 0:
        check_count("n_pcs", n_pcs, 2)
    if use_rep is not None:
        if n_pcs is not None and obs_columns(adata, use_rep):
            raise ValueError("`n_pcs` counts columns of obsm, and `use_rep` names columns of obs. Leave `n_pcs` out.")
        return use_rep if isinstance(use_rep, str) else obs_columns(adata, use_rep)
    pca = next((key for key in PCA_KEYS if key in adata.obsm), None)
    if n_pcs == 0 or (pca is None and adata.n_vars <= MAX_GENES_WITHOUT_PCA and not is_empty(adata.X)):
        return "X"
    if pca is None:
        raise KeyError(
            "adata.obsm has no 'X_pca'. Run `sc.pp.pca(adata)` first, or pass as `use_rep` one of its keys: "
            f"{listed(adata.obsm)}. Without expression, pass the obs columns that describe the state."
        )
    return pca


def read(adata: AnnData, use_rep: str, n_columns: int | None) -> Blocks:
    """The first `n_columns` columns, or all."""
    X: Any
    if use_rep in adata.obsm:
        X, name = adata.obsm[use_rep], f"adata.obsm[{use_rep!r}]"
    elif use_rep == "X" and adata.X is not None:
        X, name = adata.X, "adata.X"
    else:
        raise KeyError(
            f"`use_rep`: adata.obsm has no {use_rep!r}.{suggestion(use_rep, adata.obsm)} Its keys are "
            f"{listed(adata.obsm)}. It is no column of obs either.{suggestion(use_rep, adata.obs.columns)}"
        )
    if isinstance(X, pd.DataFrame):
        numeric = all(dtype.kind in "iufb" for dtype in X.dtypes)
        X = X.to_numpy("f8", na_value=float("nan")) if numeric else X.to_numpy()
    if len(X.shape) != 2 or X.shape[1] < 2 or X.dtype.kind not in "iufb":
        raise ValueError(f"{name} must be a matrix of numbers with at least 2 columns. Pass another `use_rep`.")
    if n_columns and n_columns > X.shape[1]:
        raise ValueError(f"{name} has {X.shape[1]} columns, and {n_columns} are needed. Check `n_pcs` and `use_rep`.")
    if (n_columns or X.shape[1]) > MAX_COLUMNS:
        raise ValueError(
            f"{name} has {X.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. Run `sc.pp.pca` and use that."
        )
    X = X.tocsr() if sp.issparse(X) else X
    X = X[:, :n_columns] if n_columns and n_columns < X.shape[1] else X
    if is_dask(X):
        from .._core.compute.dask_blocks import DaskBlocks

        return DaskBlocks(X, name)
    return Blocks(X, name)
