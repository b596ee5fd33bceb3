"""What a test of genes takes of each cell: its genes, gene sets, or the features of another modality."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .._core.compute.blocks import total
from .columns import column, in_memory, is_dask, listed, suggestion
from .expression import COUNTS, LOGGED, ROUNDING_TOLERANCE, Expression, is_empty, scale_of

MANY_FEATURES = 100  # Among fewer, a cell's total or its detected features follow single ones, and not its depth.
SAME_TOTAL = 1e-5  # Totals that were normalised alike differ by the rounding of float32.
TOTALS = ["total_counts", "n_counts", "nCount_RNA"]  # as scanpy and Seurat name them
SPARSE = 0.9  # Values of which a larger share is not zero are scores or levels, and no counts of a sparse assay.


def genes_if_any(adata: AnnData) -> Expression | None:
    """The unscaled expression, from which depth can be computed."""
    if is_empty(adata.X) and adata.raw is None and not any(name is not None for name in adata.layers):
        return None
    found = Expression.unscaled(adata, None)
    if found.is_scaled and len(found.genes) >= MANY_FEATURES:
        _log.warn(
            f"{found.name} is scaled, so sequencing depth cannot be taken out, and may pass for a finding. Put the "
            "counts into `layers['counts']`."
        )
    return found if _is_like_genes(found) else None


def detected_in(genes: Expression, rows: Array) -> Array:
    """The number of detected genes in each of the ascending `rows`."""
    return np.concatenate([_detected(block) for _, block in genes.chunks(rows)])


def _detected(block: sp.csr_array) -> Array:
    block.eliminate_zeros()
    return np.diff(block.indptr)


def _is_like_genes(found: Expression) -> bool:
    is_sparse = np.count_nonzero(found.head.data) < SPARSE * np.prod(found.head.shape)
    return not found.is_scaled and len(found.genes) >= MANY_FEATURES and bool(is_sparse)


@dataclass(frozen=True)
class Measured:
    matrix: Expression
    row: Array  # for each cell of adata, its row of the matrix, or -1
    is_logged: bool  # The values are given as log expression. Otherwise they stay as they are.
    depth_from: Expression | None  # adata's genes, if the matrix is another
    names: Array
    averaging: sp.csr_array | None = None  # features x sets
    as_amounts: bool = False  # What would be logged is given as normalised counts, whose mean is free of depth.
    totals: Array | None = None  # of each row before genes were dropped, where amounts come from raw counts

    @classmethod
    def read(cls, adata: AnnData, modality: Any, layer: str | None) -> "Measured":
        if modality is None:
            matrix, row = Expression.unscaled(adata, layer), np.arange(adata.n_obs)
            if matrix.is_scaled:
                raise ValueError(f"{matrix.name} holds scaled values. Pass the `layer` with counts or log expression.")
        elif isinstance(modality, str):
            matrix, row = _in_obsm(adata, modality, layer)
        else:
            matrix, row = _in_object(adata, modality, layer)
        matrix.require_unique_genes()
        matrix = matrix if modality is None else matrix.with_gaps()
        if matrix.has_values is not None:
            row = np.where((row >= 0) & matrix.has_values[row], row, -1)
            if (row < 0).all():
                raise ValueError(f"`modality`: {matrix.name} holds only missing values for the cells of adata.")
        is_logged = modality is None or _is_like_genes(matrix)
        if not is_logged and matrix.scale == COUNTS and matrix.head.max() > 1 and len(matrix.genes) > 1:
            raise ValueError(
                f"{matrix.name} seems to hold raw counts, so each cell's depth would pass for a finding. Normalise it "
                "first, as by a centred log ratio. If these whole numbers are no counts, subtract their mean."
            )
        return cls(
            matrix, row, is_logged, None if modality is None else genes_if_any(adata), matrix.genes.to_numpy(object)
        )

    def in_sets(self, sets: dict[str, dict[str, float]]) -> "Measured":
        """With the weighted mean of each set, whose members are in upper case. Weights keep their sign."""
        symbols = pd.Index(self.matrix.genes.astype(str).str.upper())
        members = [symbols.get_indexer_for(sorted(genes)) for genes in sets.values()]
        weights = [
            np.array([genes[name] for name in symbols[own]]) for genes, own in zip(sets.values(), members, strict=True)
        ]
        shares, ends = (
            np.concatenate([each / np.abs(each).sum() for each in weights]),
            np.cumsum([0, *map(len, members)]),
        )
        averaging = sp.csc_array((shares, np.concatenate(members), ends), shape=(len(symbols), len(sets))).tocsr()
        return replace(self, names=np.array(list(sets), dtype=object), averaging=averaging)

    def with_totals(self, adata: AnnData, panel_size: int) -> "Measured":
        """Of adata's own genes. Raw counts of chosen genes are shares of all that the cell had, if obs tells that."""
        head = self.matrix.linear(self.matrix.head)
        if scale_of(head.data) != COUNTS:
            return self
        for name in adata.obs.columns.intersection(TOTALS):
            totals = pd.to_numeric(column(adata, name, "adata"), errors="coerce").to_numpy("f8", na_value=np.nan)
            first, own = totals[: head.shape[0]], head.sum(1)
            is_raw = (
                scale_of(first) == COUNTS and (totals > 0).all() and np.ptp(first) > ROUNDING_TOLERANCE * first.max()
            )
            if is_raw and (first >= own - 0.5).all():
                return replace(self, totals=totals)
        if len(self.matrix.genes) < panel_size:
            _log.warn(
                f"{self.matrix.name} has raw counts of only {len(self.matrix.genes)} genes, so each is a share of "
                "those, and falls where the others rise. If the cells had more genes, normalise before you choose "
                "these, or keep their totals in `obs['total_counts']`."
            )
        return self

    def in_amounts(self, rows: Array, n_further: int) -> "Measured":
        """With sets as multiples of their level in these cells, and after them up to so many single genes.

        A member counts by its own relative change, unless it is faint and therefore noisy.
        """
        plain = replace(self, as_amounts=True, depth_from=None)
        if self.averaging is None or not self.is_logged:
            return plain
        # Cells count by their detected genes. Else a shallow side's noise would weigh the genes, and bias the set.
        detected = np.zeros((len(rows), 2))
        blocks = replace(plain, averaging=None).chunks(rows, detected)
        means = total(block.T @ detected[cells, 0] for cells, block in blocks) / max(detected.sum(), 1)
        weights = self.averaging.multiply(1 / (means + means.mean() + 1e-30)[:, None])
        expressed = np.argsort(-means)[: max(n_further, min(np.count_nonzero(means), 10 * n_further))]
        further = expressed[np.linspace(0, len(expressed) - 1, min(n_further, len(means))).astype(int)]
        sets, genes = weights.multiply(1 / (abs(weights).T @ means).clip(1e-30)), sp.identity(len(means), format="csc")
        return replace(plain, averaging=sp.csr_array(sp.hstack([sets, genes[:, further]])))

    @property
    def n_columns(self) -> int:
        return len(self.names) if self.averaging is None else self.averaging.shape[1]

    @property
    def has_fold_changes(self) -> bool:
        """A set with negative weights is a contrast, and no amount."""
        return self.is_logged and (self.averaging is None or self.averaging.min() >= 0)

    def has(self, rows: Array) -> Array:
        """Which of these cells were measured. The log counts the others."""
        found = self.row[rows] >= 0
        if not found.all():
            _log.info(f"    left out {np.sum(~found):,} of {len(rows):,} cells, which {self.matrix.name} lacks")
        return found

    @cached_property
    def _usual_total(self) -> float:
        totals = self.matrix.linear(self.matrix.head).sum(1)
        return float(np.median(totals[totals > 0])) if totals.any() else 1

    def chunks(self, rows: Array, detected: Array) -> Iterator[tuple[Array, sp.csr_array]]:
        """Positions within the ascending `rows`, and those cells' values.

        `detected` is cells x 2, and is filled with their numbers of detected features and of `depth_from`'s genes.
        """
        if self.depth_from is not None:
            detected[:, 1] = detected_in(self.depth_from, rows)
        order = np.argsort(self.row[rows], kind="stable")
        for part, block in self.matrix.chunks(self.row[rows][order]):
            if self.is_logged:
                detected[order[part], 0] = _detected(block)
                block = self._normalised(block, rows[order[part]]) if self.as_amounts else self._logged(block)
            yield order[part], block if self.averaging is None else block @ self.averaging

    def _logged(self, block: sp.csr_array) -> sp.csr_array:
        if self.matrix.scale == LOGGED:
            block.data *= self.matrix.log_unit
            return block
        block = self._to_usual_total(block, block.sum(1)) if self.matrix.scale == COUNTS else block
        np.log1p(block.data, out=block.data)
        return block

    def _normalised(self, block: sp.csr_array, rows: Array) -> sp.csr_array:
        block = self.matrix.linear(block)
        if self.totals is not None:
            return self._to_usual_total(block, self.totals[rows])
        return self._to_usual_total(block, block.sum(1)) if self._holds_whole_cells else block

    @cached_property
    def _holds_whole_cells(self) -> bool:
        """Whether a cell's total is its depth, or the target of its sample, rather than that of some chosen genes."""
        head = self.matrix.linear(self.matrix.head)
        totals = np.sort(head.sum(1, dtype="f8"))
        n_targets = 1 + np.sum(np.diff(totals) > SAME_TOTAL * totals[1:])
        return scale_of(head.data) == COUNTS or 10 * n_targets < len(totals)

    def _to_usual_total(self, block: sp.csr_array, totals: Array) -> sp.csr_array:
        """As scanpy does."""
        factors = self._usual_total / totals.clip(1e-20)
        block.data *= np.repeat(factors.astype(block.dtype), np.diff(block.indptr))
        return block


def _in_obsm(adata: AnnData, key: str, layer: str | None) -> tuple[Expression, Array]:
    if key not in adata.obsm:
        raise KeyError(
            f"`modality`: adata.obsm has no {key!r}.{suggestion(key, adata.obsm)} Its keys are {listed(adata.obsm)}. "
            f"Of a MuData object, pass the modality itself, as in `mdata[{key!r}]`."
        )
    if layer is not None:
        raise ValueError("An `obsm` key has no layers. Leave `layer` out.")
    X, name = adata.obsm[key], f"adata.obsm[{key!r}]"
    if len(X.shape) != 2 or not X.shape[1]:
        raise ValueError(f"`modality`: {name} must have a column for each feature, and has the shape {X.shape}.")
    names = pd.Index([f"{key}_{i}" for i in range(X.shape[1])])
    if hasattr(X, "columns"):
        table = in_memory(X)
        if texts := [name for name, dtype in table.dtypes.items() if dtype.kind not in "iufb"]:
            raise ValueError(f"`modality`: the columns {listed(texts, 3)} of {name} hold no numbers. Drop them.")
        X, names = table.to_numpy("f8", na_value=np.nan), table.columns.astype(str)
    elif not (sp.issparse(X) or is_dask(X)):
        X = np.asarray(X)
    return Expression(X, names, None, name, None, None), np.arange(adata.n_obs)


def _in_object(adata: AnnData, modality: Any, layer: str | None) -> tuple[Expression, Array]:
    if isinstance(getattr(modality, "mod", None), Mapping):
        raise TypeError(f"`modality` is a whole MuData object. Pass `mdata[name]` for one of {listed(modality.mod)}.")
    if not isinstance(modality, AnnData):
        raise TypeError(
            f"`modality` must be a key of adata.obsm or an AnnData object, not a {type(modality).__name__}."
        )
    if not (adata.obs_names.is_unique and modality.obs_names.is_unique):
        raise ValueError("`modality` is matched by cell name, and some names repeat. Make them unique, alike in both.")
    row = modality.obs_names.get_indexer(adata.obs_names)
    if (row < 0).all():
        raise ValueError(
            f"`modality` has none of adata's cells. Its names are like {listed(modality.obs_names[:2])}, and adata's "
            f"like {listed(adata.obs_names[:2])}."
        )
    found = Expression.of(modality, layer)
    return replace(found, name=found.name.replace("adata", "modality", 1)), row
