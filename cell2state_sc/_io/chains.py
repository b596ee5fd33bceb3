"""Which chain of a receptor each barcode is, as `pp.add_clones` records it in `uns`. docs/data.md has the layout."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import loaded
from .._core.compute.arrays import Array
from .programs import JUNCTION

CHAINS_FORMAT = 1


def key(clone_key: str) -> str:
    return f"{clone_key}_chains"


def is_entry(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "chains_version" in entry


def entry(barcodes: Array, chains: Array) -> dict[str, Any] | None:
    known = chains != ""
    return (
        {"chains_version": CHAINS_FORMAT, "barcodes": barcodes[known], "chains": chains[known]} if known.any() else None
    )


def of(adata: AnnData, clone_key: str, barcodes: Array, is_combined: bool) -> Array:
    """Each barcode's chain, or "" if it is no receptor."""
    stored = loaded(adata.uns.get(key(clone_key)))
    if is_entry(stored) and stored["chains_version"] > CHAINS_FORMAT:
        raise ValueError(f"The chains of {clone_key!r} were stored by a newer cell2state_sc. Upgrade the package.")
    known = dict(zip(stored["barcodes"], stored["chains"], strict=True)) if is_entry(stored) else {}
    chains = pd.Series(barcodes, dtype=object).map(known).fillna("").to_numpy(object)
    n_unknown = sum(bool(re.fullmatch(f"(.+:)?{JUNCTION}", name)) for name in barcodes[chains == ""])
    if is_combined and 10 * n_unknown > len(barcodes):
        raise ValueError(
            f"The clones in {clone_key!r} join receptor sequences whose chains are not recorded, as after joining "
            "objects. Run `c2s.pp.add_clones` on this object, with the `chain` that was sequenced in bulk."
        )
    return np.asarray(chains)
