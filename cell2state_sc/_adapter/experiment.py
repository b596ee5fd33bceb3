"""From the user's columns to the design of an experiment."""

from dataclasses import dataclass
from typing import Any

from anndata import AnnData

from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from . import nuisance
from .arms import Arms, check_arms
from .clones import Clones, check_design
from .columns import Labels, column
from .times import Times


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
        nuisance.check_times(futures, times.labels, params["replicate_key"])
        futures = nuisance.with_times(futures, times.labels)
        futures = nuisance.with_covariates(futures, adata, nuisance.names_of(params["covariates"]))
        return cls(clones, times.labels, source, target, is_source, is_target, futures)
