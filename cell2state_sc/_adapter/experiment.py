"""From the user's columns to the design of an experiment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from . import nuisance
from .arms import Arms, check_arms
from .bulk import Bulk
from .clones import Clones, check_design
from .columns import Labels, column, listed
from .times import Times

NAMED_REPLICATES = 30  # in each arm; more than most studies have


@dataclass(frozen=True)
class Reading:
    clones: Clones
    times: Labels
    source: list[str]
    target: list[str]
    is_source: Array
    is_target: Array
    futures: Futures

    @classmethod
    def of(cls, adata: AnnData, params: dict[str, Any]) -> "Reading":
        """`params` are arguments of `tl.cell2state`. An experiment too small to test is refused."""
        clones = Clones.read(adata, params["clone_key"], params["replicate_key"], params["subject_key"])
        if params["bulk_key"] is not None:
            return cls._in_bulk(adata, clones, params)
        times = Times.of(column(adata, params["time_key"], "time_key"))
        source, target = times.choose(params["source"], params["target"])
        is_source, is_target = times.labels.mask(*source), times.labels.mask(*target)
        if (key := params["condition_key"]) is not None:
            labels, barcoded = Labels.sorted_of(column(adata, key, "condition_key")), clones.codes >= 0
            clones = clones.in_arms(Arms.find(labels, is_source & barcoded, is_target & barcoded, key), labels)

        futures = clones.link(is_source, is_target)
        check_design(futures, clones, params | {"source": source, "target": target})
        if clones.arms is not None:
            check_arms(futures, clones.arms, key)
        if params["empty_arms"] is None and (empty := empty_samples(futures, clones)):
            _log.warn(
                f"No clone has a descendant in these replicates of {params['replicate_key']!r}: {empty}. They are left "
                "out of survival and growth there. If their clones all died, that overstates both: fit with "
                "empty_arms='vanished'. If they were not run or not sampled, empty_arms='skip' silences this."
            )
        futures = _with_nuisance(with_empty_arms(futures, params), adata, times.labels, params)
        return cls(clones, times.labels, source, target, is_source, is_target, futures)

    @classmethod
    def _in_bulk(cls, adata: AnnData, clones: Clones, params: dict[str, Any]) -> "Reading":
        bulk = Bulk.read(adata, params["bulk_key"])
        labels, is_source = Labels(np.zeros(adata.n_obs, "i1"), np.array([""], object)), np.ones(adata.n_obs, bool)
        source: list[str] = []
        if params["time_key"] is not None:
            times = Times.of(column(adata, params["time_key"], "time_key"))
            labels, source = times.labels, times.some(params["source"])
            is_source = labels.mask(*source)
        clones = clones.in_bulk(bulk, bulk.arms(is_source, params["replicate_key"]))
        is_target = np.zeros(adata.n_obs, bool)
        futures = clones.link(is_source, is_target)
        check_design(futures, clones, params)
        if not futures.exposed.any(0).all():
            raise ValueError(
                f"No source cell has a count in {listed(np.compress(~futures.exposed.any(0), bulk.sheet.arm_names))}. "
                "Leave those samples out of `samples` in `c2s.pp.add_bulk`."
            )
        return cls(clones, labels, source, [], is_source, is_target, _with_nuisance(futures, adata, labels, params))


def _with_nuisance(futures: Futures, adata: AnnData, times: Labels, params: dict[str, Any]) -> Futures:
    nuisance.check_times(futures, times, params["replicate_key"])
    futures = nuisance.with_times(futures, times)
    return nuisance.with_covariates(futures, adata, nuisance.names_of(params["covariates"]))


def with_empty_arms(futures: Futures, params: dict[str, Any]) -> Futures:
    return futures.with_unseen_as_vanished() if params["empty_arms"] == "vanished" else futures


def empty_samples(futures: Futures, clones: Clones) -> str:
    """The replicates that have source clones and no descendant, arm by arm, in words. Empty if there are none."""
    if futures.cells is None:  # The sample sheet says which arms were run.
        return ""
    replicate = futures.units.of_clones(clones.replicates.codes[futures.units.rows])
    places = [f" in the arm {name!r}" for name in clones.arms.names] if clones.arms else [""]
    return "; ".join(
        listed(clones.replicates.names[np.unique(replicate[unseen])], NAMED_REPLICATES) + place
        for place, unseen in zip(places, futures.unseen.T, strict=True)
        if unseen.any()
    )
