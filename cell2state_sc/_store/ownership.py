"""Which fields of an AnnData object are a fit's own. A tool may replace or remove no others."""

from collections.abc import Iterable, Mapping

import numpy as np
from anndata import AnnData

from .._adapter.clones import PROJECTED, ROLES, SOURCE_ROLES
from .._adapter.columns import Labels, column, loaded
from . import format
from .keys import Keys, check_name
from .record import Field


def exists(adata: AnnData, field: Field) -> bool:
    slot, name = field
    return name in (adata.obs.columns if slot == "obs" else getattr(adata, slot))


def fit_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if format.is_fit(entry)]


def _fit_fields(keys: Keys) -> set[Field]:
    """Those that every fit writes."""
    columns = {("obs", keys(name)) for name in ("role", "fold", "support", "growth", "vertex")}
    matrices = {("obsm", keys.embedding), ("obsm", keys("membership"))}
    return columns | matrices | {("uns", keys.key), ("uns", keys("vertex_colors"))}


def _later_cell_fields(adata: AnnData, keys: Keys, roles: Labels) -> set[Field]:
    """Clusters, a layout and predictions. Ours have values for source cells alone."""
    others = ~roles.mask(*SOURCE_ROLES)
    found = set()
    for name in adata.obs.columns:
        is_named = name == keys("cluster") or str(name).startswith(keys.prediction(""))
        if is_named and column(adata, name, "key")[others].isna().all():
            found.add(("obs", name))
    for name in adata.obsm:
        is_named = name == keys.umap or name.startswith(keys.prediction(""))
        if is_named and np.isnan(np.asarray(adata.obsm[name], "f4")[others]).all():
            found.add(("obsm", name))
    return found


def _recognised(adata: AnnData, keys: Keys) -> set[Field]:
    """The fields of a fit that has no list of them: it is in format 1, or `ad.concat` dropped its `uns`."""
    entry = adata.uns.get(keys.key)
    is_ours = isinstance(entry, Mapping) and "format_version" in entry
    found = _fit_fields(keys) | {("obsm", keys("heldout"))}
    if not is_ours:
        found.remove(("uns", keys.key))

    markers = adata.uns.get(keys("markers"))
    if isinstance(markers, Mapping) and loaded(markers.get("params", {})).get("groupby") == keys("vertex"):
        found |= {("uns", keys("markers")), ("uns", keys("pathways"))}

    if keys("role") in adata.obs.columns:
        roles = Labels.of(column(adata, keys("role"), "key"))
        if len(roles.names) and set(roles.names) <= {*ROLES, PROJECTED}:
            return found | _later_cell_fields(adata, keys, roles)
    has_matrices = keys.embedding in adata.obsm and keys("membership") in adata.obsm
    return found if is_ours or has_matrices else set()


def owned(adata: AnnData, key: str) -> set[Field]:
    written = format.read(adata.uns[key], key).written if format.is_fit(adata.uns.get(key)) else None
    fields = _recognised(adata, Keys(key)) if written is None else set(written)
    for other in set(fit_keys(adata)) - {key}:  # The embedding of the fit "a_umap" is named as the layout of "a".
        fields -= _fit_fields(Keys(other))
    return {field for field in fields if exists(adata, field)}


def require_free(adata: AnnData, key: str, fields: Iterable[Field], own: set[Field]) -> None:
    taken = [f"adata.{slot}[{name!r}]" for slot, name in sorted(set(fields) - own) if exists(adata, (slot, name))]
    if taken:
        raise ValueError(
            f"This would overwrite {', '.join(taken)}, which the fit {key!r} did not write. Rename or delete that, "
            "or fit with another `key_added`."
        )


def check_key(adata: AnnData, key: str, use_rep: str | None) -> None:
    """Before the work starts, refuse a key that cannot be saved or whose fields are taken."""
    check_name("key_added", key)
    own = owned(adata, key) - {("obsm", str(use_rep))}
    require_free(adata, key, _fit_fields(Keys(key)), own)
