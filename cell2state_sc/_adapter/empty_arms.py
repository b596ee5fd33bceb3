"""Replicates whose clones have no descendant in an arm. They died out there, or the arm was not run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import check_choice
from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from .clones import Clones
from .columns import listed, suggestion, text

NAMED_REPLICATES = 30  # in each arm; more than most studies have
EMPTY_ARM_CHOICES = ("vanished", "skip")
ALL_ARMS = ""


def as_stored(empty_arms: Any) -> str | Array | None:
    """One word, or rows of replicate, arm and word. A dict could not be saved with a slash in a key."""
    if isinstance(empty_arms, Mapping):
        keys = [key if isinstance(key, tuple) and len(key) == 2 else (key, ALL_ARMS) for key in empty_arms]
        empty_arms = [[*map(text, key), word] for key, word in zip(keys, empty_arms.values(), strict=True)]
        empty_arms = np.array(empty_arms, dtype=object) if empty_arms else None
    for word in empty_arms[:, 2] if isinstance(empty_arms, np.ndarray) else [empty_arms] * (empty_arms is not None):
        check_choice("empty_arms", word, EMPTY_ARM_CHOICES)
    return empty_arms


def check_names(empty_arms: str | Array | None, clones: Clones) -> None:
    known = {"replicate": list(clones.replicates.names), "arm": [ALL_ARMS, *(clones.arms.names if clones.arms else [])]}
    for row in empty_arms if isinstance(empty_arms, np.ndarray) else []:
        for name, (kind, names) in zip(row, known.items(), strict=False):
            if name not in names:
                raise ValueError(
                    f"`empty_arms`: {name!r} is no {kind} of the fit.{suggestion(name, names)} Its keys are "
                    f"replicates, such as {listed(clones.replicates.names, 3)}, or pairs of a replicate and an arm."
                )


def decided(futures: Futures, clones: Clones, is_target: Array, empty_arms: str | Array | None) -> Futures:
    """What the user said holds. Else an arm was run if any of its cells was sequenced, with or without a barcode."""
    if futures.cells is None or not futures.unseen.any():  # Of bulk counts, the sample sheet says which were run.
        return futures
    replicates, arms = clones.replicates, clones.arms.names if clones.arms else [ALL_ARMS]
    arm = np.zeros(len(is_target), int) if clones.arm_labels is None else clones.arm_labels.codes
    cells = is_target & (replicates.codes >= 0) & (arm >= 0)
    words = np.full((len(replicates.names), len(arms)), "", object)
    words[replicates.codes[cells], arm[cells]] = "vanished"
    if isinstance(empty_arms, str):
        words[:] = empty_arms
    elif empty_arms is not None:
        for replicate, own_arm, word in sorted(map(tuple, empty_arms), key=lambda row: row[1] != ALL_ARMS):
            words[np.ix_(replicates.names == replicate, [own_arm in (ALL_ARMS, each) for each in arms])] = word
    words = words[futures.units.of_clones(replicates.codes[futures.units.rows])]  # clones x arms
    exposed = futures.exposed | (futures.unseen & (words == "vanished"))
    return replace(futures, exposed=exposed, undecided=futures.unseen & (words == ""))


def in_words(places: Array, futures: Futures, clones: Clones) -> str:
    """The replicates in a mask of clones x arms, arm by arm. Empty if there are none."""
    replicate = futures.units.of_clones(clones.replicates.codes[futures.units.rows])
    arms = [f" in the arm {name!r}" for name in clones.arms.names] if clones.arms else [""]
    return "; ".join(
        listed(clones.replicates.names[np.unique(replicate[own])], NAMED_REPLICATES) + arm
        for arm, own in zip(arms, places.T, strict=True)
        if own.any()
    )


def require_decided(futures: Futures, clones: Clones, arms: list[int]) -> None:
    if futures.undecided is None:
        return
    if empty := in_words(futures.undecided & np.isin(np.arange(futures.n_arms), arms), futures, clones):
        raise ValueError(
            f"These replicates have no late cell at all: {empty}. Survival and growth depend on why. Fit again with "
            "empty_arms='vanished' if their clones all died, or empty_arms='skip' if they were not run or sampled. A "
            "mapping from replicates to these words says it for each."
        )
