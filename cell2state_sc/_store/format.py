"""The layout of a fit in `uns`, which no other module knows. docs/data.md describes it.

Names here are those in users' files, and never change. To add a field, raise `VERSION` and add a migration.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._adapter.columns import loaded
from .._core.compute.arrays import Array
from .._core.learn.heldout import HeldOut
from .._core.learn.kernel import KernelMap
from .._core.model.fit import Model
from .._core.model.polytope import Polytope
from .._core.model.support import Support
from .keys import storable
from .record import Prediction, Record

VERSION = 2
SLOTS = ("obs", "obsm", "uns")
Entry = dict[str, Any]

# For each part of a fit, the stored name of each attribute.
LAYOUT: dict[type, dict[str, str]] = {
    KernelMap: {
        "center": "center",
        "metric": "metric",
        "points": "points",
        "phases": "phases",
        "weights": "weights",
        "offset": "offset",
    },
    Support: {
        "center": "center",
        "axes": "axes",
        "metric": "metric",
        "points": "points",
        "typical": "typical",
        "far": "far",
    },
    Polytope: {"positions": "positions", "cutoffs": "cutoffs"},
}
# Older versions of anndata do not save a None.
OPTIONAL_PARAMS = ("replicate_key", "n_pcs")


def is_fit(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "heldout" in entry


def _texts(values: Iterable[str]) -> Array:
    return np.array(list(values), dtype=object)


def _pack(part: Any) -> Entry:
    return {name: getattr(part, attribute) for attribute, name in LAYOUT[type(part)].items()}


def _unpack(kind: type, entry: Entry) -> Any:
    return kind(**{attribute: entry[name] for attribute, name in LAYOUT[kind].items()})


def _write_prediction(prediction: Prediction) -> Entry:
    entry = {"outcome": prediction.outcome, "coefficients": prediction.coefficients}
    if prediction.categories:
        entry["categories"] = _texts(prediction.categories)
    return entry


def _read_prediction(entry: Entry) -> Prediction:
    return Prediction(str(entry["outcome"]), list(entry.get("categories", [])), entry["coefficients"])


def write(record: Record) -> Entry:
    written = sorted(record.written or ())
    return {
        "format_version": VERSION,
        "params": record.params | {"ridge": np.array(record.params["ridge"], "f8")},
        "given": _texts(record.given),
        "heldout": {"r2": record.test.r2, "pvalue": record.test.pvalue},
        "spectrum": record.test.spectrum,
        "singular_values": record.singular_values,
        "map": _pack(record.model.map),
        "support": _pack(record.model.support),
        "growth": record.model.growth,
        "vertices": _pack(record.polytope),
        "cluster_centers": record.cluster_centers,
        "predictions": {storable(name): _write_prediction(found) for name, found in record.predictions.items()},
        "written": {slot: _texts(name for place, name in written if place == slot) for slot in SLOTS},
    }


def _from_1(entry: Entry) -> Entry:
    """Format 1 kept neither the centers of clusters nor a list of its fields."""
    return {"predictions": {}} | entry | {"cluster_centers": np.empty((0, 0)), "written": None}


MIGRATIONS: dict[int, Callable[[Entry], Entry]] = {1: _from_1}  # each to the next version


def read(stored: Any, key: str) -> Record:
    entry = loaded(stored)
    if entry["format_version"] > VERSION:
        raise ValueError(f"The fit {key!r} was stored by a newer cell2state_sc. Upgrade the package to read it.")
    for version in range(entry["format_version"], VERSION):
        entry = MIGRATIONS[version](entry)

    written = entry["written"]
    predictions = [_read_prediction(part) for part in entry["predictions"].values()]
    return Record(
        params=dict.fromkeys(OPTIONAL_PARAMS) | entry["params"],
        given=list(entry["given"]),
        test=HeldOut(float(entry["heldout"]["r2"]), float(entry["heldout"]["pvalue"]), entry["spectrum"]),
        singular_values=entry["singular_values"],
        model=Model(_unpack(KernelMap, entry["map"]), _unpack(Support, entry["support"]), entry["growth"]),
        polytope=_unpack(Polytope, entry["vertices"]),
        predictions={prediction.outcome: prediction for prediction in predictions},
        cluster_centers=entry["cluster_centers"],
        written=None if written is None else frozenset((slot, name) for slot in SLOTS for name in written[slot]),
    )
