"""Cells x genes matrices, dense, sparse, backed or lazy, read a chunk of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .columns import in_memory, is_dask, listed, loaded, suggestion

CHUNK_VALUES = 2**23
MAX_LOG = 20  # log1p of a count never comes near this; normalised counts pass it.
COUNTS, NORMALISED, LOGGED, SCALED = "raw counts", "normalised counts", "logs", "scaled values"
STAND_INS = ("logcounts", "data", "counts")  # the layers in which converters from R leave what belongs in X
ROUNDING_TOLERANCE = 1e-3  # Normalised totals differ by less than this share, which is rounding.


def scale_of(values: Array) -> str:
    """What was done to the counts, as far as the values tell."""
    if (values < 0).any():
        return SCALED
    if (np.abs(values - np.round(values)) < 1e-3).all():
        return COUNTS
    return LOGGED if values.max() < MAX_LOG else NORMALISED


def is_empty(X: Any) -> bool:
    """Converters from R leave X out, or put a matrix of zeros in its place."""
    if X is None or not X.shape[1]:
        return True
    if sp.issparse(X):
        return not X.nnz
    return isinstance(X, np.ndarray) and not any(row.any() for row in X)


def raw_genes(adata: AnnData) -> pd.Index:
    """Converters from R number the genes of `raw`, and keep their names in a column."""
    if adata.raw is None:
        return pd.Index([], dtype=object)
    genes = pd.Index(adata.raw.var_names)
    if "_index" in adata.raw.var.columns and genes.astype(str).str.isdigit().all():
        return pd.Index(np.asarray(in_memory(adata.raw.var)["_index"], dtype=object))
    return genes


def _log_base(adata: AnnData) -> float | None:
    """What `sc.pp.log1p` recorded, if anything."""
    record = loaded(adata.uns.get("log1p"))
    return float(record.get("base") or np.e) if isinstance(record, dict) else None


def _evident_base(logs: sp.csr_array) -> float | None:
    """The one usual base under which a cell's values are whole multiples of its smallest, as counts are."""
    cells = (np.unique(values[values > 0]) for values in np.split(logs.data.astype("f8"), logs.indptr[1:-1])[:50])
    pairs = np.array([(values[0], value) for values in cells for value in values[1:4]]).reshape(-1, 2)
    fitting = []
    for base in (np.e, 2, 10):
        smallest, larger = np.expm1(np.log(base) * pairs.T)
        is_whole = np.abs(larger / smallest - np.round(larger / smallest)) < ROUNDING_TOLERANCE
        fitting += [float(base)] * (len(pairs) >= 10 and bool(is_whole.mean() > 0.8))
    return fitting[0] if len(fitting) == 1 else None


@dataclass(frozen=True)
class Expression:
    X: Any
    genes: pd.Index
    var: Any
    name: str
    layer: str | None
    recorded_base: float | None  # of the logarithm
    has_values: Array | None = None  # for each row. By default all have.

    @classmethod
    def of(cls, adata: AnnData, layer: str | None = None, *, raw: bool = False) -> "Expression":
        layers = [name for name in adata.layers if name is not None]
        if layer is not None and layer not in layers:
            raise KeyError(f"adata.layers has no {layer!r}.{suggestion(layer, layers)} Its keys are {listed(layers)}.")
        if layer is None and not raw and is_empty(adata.X):
            layer = next((name for name in STAND_INS if name in layers), None)
            raw = layer is None and adata.raw is not None
        source = adata.raw if raw else adata
        X = source.X if layer is None else adata.layers[layer]
        if is_empty(X):
            raise ValueError(
                f"adata holds no gene expression there. Put it into `X`, or name a layer. Its layers: {listed(layers)}."
            )
        name = "adata.raw.X" if raw else "adata.X" if layer is None else f"adata.layers[{layer!r}]"
        genes = raw_genes(adata) if raw else pd.Index(adata.var_names)
        return cls(X, genes, source.var, name, layer, _log_base(adata))

    @classmethod
    def unscaled(cls, adata: AnnData, layer: str | None) -> "Expression":
        """The layer, or the first of X, the counts and raw that is not scaled."""
        found = cls.of(adata, layer)
        if layer is None and found.is_scaled and "counts" in adata.layers:
            return cls.of(adata, "counts")
        if layer is None and found.is_scaled and adata.raw is not None:
            return cls.of(adata, raw=True)
        return found

    @classmethod
    def counts(cls, adata: AnnData) -> "Expression":
        """The counts in X or else in raw. Without any, the unscaled expression."""
        found = cls.unscaled(adata, None)
        if found.scale == COUNTS or adata.raw is None or is_empty(adata.raw.X):
            return found
        raw = cls.of(adata, raw=True)
        return raw if raw.scale == COUNTS else found

    @cached_property
    def base(self) -> float | None:
        """Of the logarithm. The values come first, since the record may be missing or be that of another layer."""
        return (_evident_base(self.head) if self.scale == LOGGED else None) or self.recorded_base

    @property
    def log_unit(self) -> float:
        """Logs times this are natural logs."""
        return float(np.log(self.base)) if self.base else 1.0

    @property
    def target_sum(self) -> float | None:
        """The total to which every cell was normalised. Scaling hides it, and so does dropping genes."""
        if self.scale not in (NORMALISED, LOGGED):
            return None
        totals = self.linear(self.head).sum(1)
        totals = totals[totals > 0]
        is_even = len(totals) > 1 and np.ptp(totals) < ROUNDING_TOLERANCE * totals.max()
        return float(totals.mean()) if is_even else None

    def linear(self, block: sp.csr_array) -> sp.csr_array:
        """Some of its rows, with the logarithm undone if there is one."""
        return (block * self.log_unit).expm1() if self.scale == LOGGED else block

    def require_unique_genes(self) -> None:
        if not self.genes.is_unique:
            repeated = listed(self.genes[self.genes.duplicated()].unique(), 3)
            raise ValueError(f"Gene names repeat in {self.name} ({repeated}). Run `adata.var_names_make_unique()`.")

    def _edges(self, dense: bool) -> Array:
        if is_dask(self.X) and not dense:
            return np.cumsum([0, *self.X.chunks[0]])
        # A sparse chunk has about a tenth of its entries, and cutting one from columns reads them all.
        step = {"csr": 8 * CHUNK_VALUES, "csc": 64 * CHUNK_VALUES}.get(
            "" if dense else getattr(self.X, "format", ""), CHUNK_VALUES
        )
        return np.r_[0 : self.X.shape[0] : max(1, step // self.X.shape[1]), self.X.shape[0]]

    def chunks(self, rows: Array, *, dense: bool = False) -> Iterator[tuple[slice, sp.csr_array]]:
        """Positions within the ascending `rows`, and those rows. `dense` keeps them few enough to densify."""
        for part, block in self._blocks(rows, dense=dense):
            if not np.isfinite(block.data).all():
                raise ValueError(f"{self.name} holds non-finite values (NaN or infinity). Remove those cells or genes.")
            yield part, block

    def _blocks(self, rows: Array, *, dense: bool) -> Iterator[tuple[slice, sp.csr_array]]:
        edges = np.unique(np.searchsorted(rows, self._edges(dense)))
        for low, high in _log.progress(zip(edges[:-1], edges[1:], strict=True), len(edges) - 1, "expression"):
            block = self._rows(rows[low:high])
            yield slice(low, high), sp.csr_array(block.astype(np.result_type(block.dtype, np.float32), copy=False))

    def _rows(self, rows: Array) -> Any:
        """A copy. What is not in memory row by row is quicker to read as one stretch."""
        if isinstance(self.X, np.ndarray) or (sp.issparse(self.X) and self.X.format == "csr"):
            return self.X[rows]
        block = self.X[int(rows[0]) : int(rows[-1]) + 1]
        block = block.compute() if is_dask(block) else block
        return (sp.csr_array(block) if sp.issparse(block) else np.asarray(block))[rows - rows[0]]

    def take(self, rows: Array) -> sp.csr_array:
        return sp.vstack([block for _, block in self.chunks(rows)], format="csr")

    @cached_property
    def head(self) -> sp.csr_array:
        """The first cells, which show what was done to all."""
        rows = np.arange(self.X.shape[0]) if self.has_values is None else np.flatnonzero(self.has_values)
        return self.take(rows[:500])

    @cached_property
    def scale(self) -> str:
        scale, totals = scale_of(self.head.data), self.head.sum(1)
        evened = scale == LOGGED and len(totals) > 1 and np.ptp(totals[totals > 0]) < ROUNDING_TOLERANCE * totals.max()
        return NORMALISED if evened else scale

    @cached_property
    def is_scaled(self) -> bool:
        """Also without centring, which leaves no negative value. The deviations are then 1, and not those in var."""
        if self.scale in (SCALED, COUNTS) or self.var is None or "std" not in self.var.columns:
            return self.scale == SCALED
        spread = np.sqrt((self.head.power(2).mean(0) - np.square(self.head.mean(0))).clip(0))
        recorded = pd.to_numeric(in_memory(self.var)["std"], errors="coerce").to_numpy("f8")
        known = (spread > 0) & (recorded > 0)
        scaled, unscaled = (np.abs(np.log(each[known])) for each in (spread, spread / recorded.clip(1e-30)))
        return bool(np.sum(scaled < unscaled) > np.sum(scaled > unscaled))

    def with_gaps(self) -> "Expression":
        """Knowing which of its rows hold nothing but missing values."""
        if self.X.dtype.kind != "f" or (sp.issparse(self.X) and np.isfinite(self.X.data).all()):
            return self
        blocks = (block for _, block in self._blocks(np.arange(self.X.shape[0]), dense=False))
        n_missing = [sp.csr_array((np.isnan(b.data) * 1, b.indices, b.indptr), b.shape).sum(1) for b in blocks]
        return replace(self, has_values=np.concatenate(n_missing) < self.X.shape[1])

    def gene(self, name: str) -> Array:
        (positions,) = np.nonzero(self.genes == name)
        if not len(positions):
            raise KeyError(f"adata.X is empty, and {self.name} has no gene {name!r}.")
        if len(positions) > 1:
            self.require_unique_genes()
        columns = slice(int(positions[0]), int(positions[0]) + 1)
        if sp.issparse(self.X) or isinstance(self.X, np.ndarray):
            values = self.X[:, columns]
        else:
            values = sp.vstack([block[:, columns] for _, block in self.chunks(np.arange(self.X.shape[0]))])
        return np.asarray(values.toarray() if sp.issparse(values) else values, dtype="f8").ravel()
