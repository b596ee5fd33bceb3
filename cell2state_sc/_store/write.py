"""Write results into an AnnData object. Tools compute everything first, so an error leaves it as it was."""

import colorsys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.columns import in_memory
from .._core.compute.arrays import Array
from .._core.model.fit import Cells
from .._core.model.polytope import Polytope
from .keys import Keys, check_name
from .stored import is_fit, loaded, vertex_names

# scanpy's first colours. Grey is kept for the center.
VERTEX_COLORS = ("#1f77b4", "#ff7f0e", "#279e68", "#d62728", "#aa40fc", "#8c564b", "#e377c2", "#b5bd61", "#17becf")
CENTER_COLOR = "#bdbdbd"


@dataclass
class Update:
    """Entries to set. `None` removes an entry."""

    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Update") -> "Update":
        return Update(self.obs | other.obs, self.obsm | other.obsm, self.uns | other.uns)

    def apply(self, adata: AnnData, copy: bool) -> AnnData | None:
        if copy:
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        if adata.is_view and adata.isbacked:
            raise ValueError(
                "A view of a backed object cannot take results. Call `.to_memory()` on it, or pass copy=True."
            )
        if adata.is_view or not isinstance(adata.obs, pd.DataFrame):
            adata.obs = in_memory(adata.obs).copy()  # This also cuts a view loose from its parent.
        if not isinstance(adata.var, pd.DataFrame):
            adata.var = adata.var.to_memory()  # anndata cannot save a lazy table.
        for slot, entries in vars(self).items():
            target = getattr(adata, slot)
            for name, value in entries.items():
                if value is not None:
                    target[name] = value
                elif name in target:
                    del target[name]
        _log.added(**{slot: [n for n, v in entries.items() if v is not None] for slot, entries in vars(self).items()})
        return adata if copy else None


def check_key(adata: AnnData, key: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuse a key that cannot be saved, or whose fields would replace something that is not an earlier fit's."""
    check_name("key_added", key)
    owner, _, suffix = key.rpartition("_")
    of_another_fit = suffix in ("markers", "pathways", "umap") and is_fit(adata.uns.get(owner))
    if of_another_fit or (key in adata.uns and not is_fit(adata.uns[key])) or Keys(key).embedding in inputs:
        raise ValueError(
            f"The key {key!r} would overwrite adata.uns[{key!r}] or adata.obsm['X_{key}']. Choose another."
        )


def without_derived(adata: AnnData, keys: Keys) -> Update:
    """Remove what was computed from an earlier fit under the same key."""
    earlier = loaded(adata.uns.get(keys.key, {}).get("predictions", {}))
    predictions = [keys.prediction(str(entry["outcome"])) for entry in earlier.values()]
    columns = [keys("cluster"), *predictions]
    return Update(
        obs=dict.fromkeys(columns),
        obsm=dict.fromkeys([keys.umap, keys("heldout"), *predictions]),
        uns=dict.fromkeys(f"{name}_colors" for name in (*columns, keys("role"))),
    )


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


def vertex_colors(n_vertices: int) -> list[str]:
    more = (colorsys.hsv_to_rgb(0.382 * i % 1, 0.5, 0.7) for i in range(len(VERTEX_COLORS), n_vertices))
    return [*VERTEX_COLORS[:n_vertices], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)]


def vertex_fields(keys: Keys, entry: dict, polytope: Polytope, embedding: Array, labelled: Array) -> Update:
    """Memberships and labels, and `entry` as the fit in `uns`. Results about earlier vertices are removed."""
    membership, codes = polytope.assign(embedding)
    names = vertex_names(polytope)
    labels = pd.Categorical.from_codes(np.where(labelled, codes, -1), pd.Index([*names, "center"], dtype=object))
    return Update(
        obs={keys("vertex"): labels},
        obsm={keys("membership"): membership},
        uns={
            keys.key: entry | {"vertices": dict(vars(polytope))},
            keys("vertex_colors"): np.array([*vertex_colors(len(names)), CENTER_COLOR], dtype=object),
            keys("markers"): None,
            keys("pathways"): None,
            f"dendrogram_{keys('vertex')}": None,
        },
    )
