"""Which fields of an AnnData object are a fit's own. A tool may replace or remove no others."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.clones import PROJECTED, ROLES, SOURCE_ROLES
from .._adapter.columns import Labels, column
from .._core.compute.arrays import Array
from .._core.compute.blocks import Blocks
from .._core.predict.predictor import predict
from . import format
from .keys import Keys, check_name
from .record import Field

DEFAULT_KEY = "cell2state"  # No one else names a field so, even where nothing else is left of a fit.
OWNERSHIP_CHECK_CELLS = 5000  # cells at even steps and at both ends, which meet any joined sample but a tiny one
SAME_GROWTH = 1e-3  # relative; far above the rounding of float32


def exists(adata: AnnData, field: Field) -> bool:
    slot, name = field
    return name in (adata.obs.columns if slot == "obs" else getattr(adata, slot))


def fit_keys(adata: AnnData) -> list[str]:
    return [key for key, entry in adata.uns.items() if format.is_fit(entry)]


def is_joined(adata: AnnData, key: str) -> bool:
    """Whether some cells' results come from another fit than the one in `uns`, as after `ad.concat`.

    A cell outside the folds has the growth that its own fit predicts from its embedding, in any subset or order.
    A column that the user has rounded, clipped or rescaled still rises with that.
    """
    keys = Keys(key)
    if not format.is_fit(adata.uns.get(key)):
        return False
    try:
        model = format.read(adata.uns[key], key).model
    except KeyError:  # `uns_merge="same"` keeps only what the fits had in common.
        return True
    needed = [("obs", keys("fold")), ("obs", keys("growth")), ("obsm", keys.embedding)]
    if not all(exists(adata, field) for field in needed):
        return False
    outside = np.flatnonzero(column(adata, keys("fold"), "key").to_numpy("f4", na_value=0) < 0)
    if not len(outside):
        return False
    rows = outside[np.linspace(0, len(outside) - 1, min(len(outside), OWNERSHIP_CHECK_CELLS)).astype(int)]
    embedding = np.asarray(adata.obsm[keys.embedding])[rows]
    if embedding.shape[1] != model.map.width or not np.isfinite(embedding).all():
        return True
    expected = predict([model.growth], Blocks(embedding), np.arange(len(rows)), embedding, np.full(len(rows), -1))
    growth = column(adata, keys("growth"), "key").iloc[rows].to_numpy("f8", na_value=np.nan)
    pairs = np.column_stack([expected[:, 0, 0], growth])[np.isfinite(growth)]
    if np.allclose(pairs[:, 0], pairs[:, 1], rtol=SAME_GROWTH):
        return False
    stored = pairs[np.lexsort((-pairs[:, 1], pairs[:, 0])), 1]  # Among ties, a difference shows as a fall.
    falls = np.maximum.accumulate(stored) - stored > SAME_GROWTH * np.abs(stored).max()
    return bool(falls.any() or np.allclose(stored, stored[0], rtol=SAME_GROWTH))  # Even growth shows no order.


def _fit_fields(keys: Keys) -> set[Field]:
    """Those that every fit writes."""
    columns = {("obs", keys(name)) for name in ("role", "fold", "support", "growth", "vertex")}
    matrices = {("obsm", keys.embedding), ("obsm", keys("membership"))}
    return columns | matrices | {("uns", keys.key), ("uns", keys("vertex_colors"))}


def _roles(adata: AnnData, keys: Keys) -> Labels | None:
    if not {keys("role"), keys("fold")} <= set(adata.obs.columns):
        return None
    roles = Labels.of(column(adata, keys("role"), "key"))
    return roles if len(roles.names) and set(roles.names) <= {*ROLES, PROJECTED} else None


def _source_fields(adata: AnnData, keys: Keys) -> set[Field]:
    """All that are named as clusters, a layout or predictions, which we write for source cells alone."""
    prefixes = (keys.prediction(""), keys.errors(""))
    fields = [("obs", str(name)) for name in adata.obs.columns] + [("obsm", name) for name in adata.obsm]
    return {field for field in fields if field in _single_fields(keys) or field[1].startswith(prefixes)}


def _single_fields(keys: Keys) -> set[Field]:
    return {("obs", keys("cluster")), ("obsm", keys.umap)}


def _is_blank(adata: AnnData, field: Field, cells: Array) -> bool:
    slot, name = field
    values = column(adata, name, "key") if slot == "obs" else np.asarray(adata.obsm[name])
    return bool(pd.isna(values.take(cells, axis=0)).all(axis=None))


def _recognised(adata: AnnData, keys: Keys, has_roles: bool) -> set[Field]:
    """The fields of a fit that has no list of them, as when `ad.concat` dropped its `uns`."""
    entry = adata.uns.get(keys.key)
    found = _fit_fields(keys) | _single_fields(keys) | {("obsm", keys("heldout"))}
    if format.is_ours(entry):
        outcomes = format.prediction_names(entry)
        found |= {(slot, keys.prediction(outcome)) for slot in ("obs", "obsm") for outcome in outcomes}
    elif has_roles or keys.key == DEFAULT_KEY:
        found = (found | _source_fields(adata, keys)) - {("uns", keys.key)}
    else:
        return set()

    if format.marker_params(adata.uns.get(keys("markers"))).get("groupby") == keys("vertex"):
        found |= {("uns", keys("markers")), ("uns", keys("pathways"))}
    return found if has_roles else found - _source_fields(adata, keys)


def owned(adata: AnnData, key: str) -> set[Field]:
    keys = Keys(key)
    roles = _roles(adata, keys)
    fields = format.listed_fields(adata.uns.get(key), key) or _recognised(adata, keys, roles is not None)
    unlisted = (_recognised(adata, keys, roles is not None) | _source_fields(adata, keys)) - fields
    if roles is not None and any(exists(adata, field) for field in unlisted) and is_joined(adata, key):
        fields |= unlisted  # The list is that of one sample, and the others may have had more results.
    if roles is not None:  # With values for other cells, such a field has become the user's.
        others = np.flatnonzero(~roles.mask(*SOURCE_ROLES))[:1000]
        fields -= {field for field in fields & _source_fields(adata, keys) if not _is_blank(adata, field, others)}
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


def check_key(adata: AnnData, key: str, use_rep: object) -> None:
    """Before the work starts, refuse a key that cannot be saved or whose fields are taken."""
    check_name("key_added", key)
    own = owned(adata, key) - {("obsm", str(use_rep))}
    require_free(adata, key, _fit_fields(Keys(key)), own)
