"""Write results into an AnnData object. Tools compute everything first, so an error leaves it as it was."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.columns import in_memory, loaded
from .._core.compute.arrays import Array
from .._core.predict.fit import Cells
from . import format, ownership
from .colors import default_vertex_palette
from .keys import Keys
from .record import Field, Record


@dataclass
class Update:
    """Entries to set. `None` removes an entry."""

    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Update") -> "Update":
        return Update(self.obs | other.obs, self.obsm | other.obsm, self.uns | other.uns)

    def fields(self, *, removed: bool) -> set[Field]:
        slots = vars(self).items()
        return {
            (slot, name) for slot, entries in slots for name, value in entries.items() if (value is None) == removed
        }

    def apply(self, adata: AnnData, copy: bool) -> AnnData | None:
        if copy:
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        if adata.is_view and adata.isbacked:
            raise ValueError(
                "A view of a backed object cannot take results. Call `.to_memory()` on it, or pass copy=True."
            )
        if adata.is_view or not isinstance(adata.obs, pd.DataFrame):
            adata.obs = in_memory(adata.obs).copy()  # This also cuts a view loose from its parent.
        _load_tables(adata)
        for slot, entries in vars(self).items():
            target = getattr(adata, slot)
            for name, value in entries.items():
                if value is not None:
                    target[name] = value
                elif name in target:
                    del target[name]
        _log.added(**{slot: [n for n, v in entries.items() if v is not None] for slot, entries in vars(self).items()})
        return adata if copy else None


def _load_tables(adata: AnnData) -> None:
    """anndata cannot save a lazy table. Matrices stay lazy."""
    if not isinstance(adata.var, pd.DataFrame):
        adata.var = adata.var.to_memory()
    if adata.raw is not None and not isinstance(adata.raw.var, pd.DataFrame):
        adata.raw = AnnData(adata.raw.X, var=adata.raw.var.to_memory(), varm=dict(adata.raw.varm))
    for entries in (adata.obsm, adata.varm):
        for name, value in list(entries.items()):
            if hasattr(value, "columns") and not isinstance(value, pd.DataFrame):
                entries[name] = value.to_memory()


def save(adata: AnnData, key: str, record: Record, update: Update, *, copy: bool, anew: bool = False) -> AnnData | None:
    """Store a fit's record with an update of its fields. `anew` removes all else that the key held.

    Fields that are not the fit's own are never removed, and to replace one is refused.
    """
    own = ownership.owned(adata, key)
    added = update.fields(removed=False) | {("uns", key)}
    ownership.require_free(adata, key, added, own)
    removed = own if anew else own & update.fields(removed=True)

    final = Update()
    for slot, name in removed - added:
        getattr(final, slot)[name] = None
    for slot, name in removed | (own & added):
        if slot == "obs":  # What scanpy derived from a column goes with it.
            final.uns |= dict.fromkeys([f"{name}_colors", f"dendrogram_{name}"])
    for slot, entries in vars(update).items():
        getattr(final, slot).update({name: entries[name] for name in entries if (slot, name) in added})
    notes = {} if anew else loaded(adata.uns[key])  # what the user may have put beside our entries
    final.uns[key] = notes | format.write(record, key, (own - removed) | added)
    return final.apply(adata, copy)


def cell_fields(keys: Keys, cells: Cells, roles: pd.Categorical) -> Update:
    return Update(
        obs={
            keys("role"): roles,
            keys("fold"): cells.fold,
            keys("support"): cells.support,
            keys("growth"): cells.growth,
        },
        obsm={keys.embedding: cells.embedding},
    )


def vertex_fields(keys: Keys, record: Record, placed: Array, labelled: Array) -> Update:
    """Memberships and labels of cells in the space of the vertices. Results about earlier vertices are removed."""
    membership, codes = record.polytope.assign(placed)
    names = record.vertex_names
    labels = pd.Categorical.from_codes(np.where(labelled, codes, -1), pd.Index([*names, "center"], dtype=object))
    return Update(
        obs={keys("vertex"): labels},
        obsm={keys("membership"): membership},
        uns={
            keys("vertex_colors"): np.array(list(default_vertex_palette(names).values()), dtype=object),
            keys("markers"): None,
            keys("pathways"): None,
        },
    )
