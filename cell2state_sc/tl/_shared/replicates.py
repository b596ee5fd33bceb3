"""What the tools say about subjects and replicates: how many were counted, and whether they agree."""

import numpy as np
import scipy.sparse as sp

from ... import _log
from ..._core.assess.disagreement import CLEAR, carriers, disagree
from ..._core.assess.slopes import effects_of
from ..._core.compute.arrays import Array
from ..._core.design.units import MIN_CLONES, Units
from ..._core.predict.target import Target
from ..._store.stored import Stored

ALONE = "too few subjects for a test: it holds for these animals or patients alone"


def counted(target: Target) -> str:
    """For the log."""
    known = target.observed.is_known
    return f"{known.sum():,} clones" + of_subjects(target.units.count_subjects(known))


def count_columns(units: Units) -> dict[str, int]:
    """For a table, where there are subjects."""
    return (
        {} if units.subject is None else {"n_clones": units.n_clones, "n_subjects": units.count_subjects(slice(None))}
    )


def of_subjects(n_subjects: int) -> str:
    return f" of {n_subjects:,} subject" + "s" * (n_subjects > 1) if n_subjects else ""


def warn_if_alone(units: Units, what: str) -> None:
    if units.lacks_subjects:
        _log.warn(
            f"There are too few subjects to test {what}: that takes three, and to compare two groups of them, two in "
            "each. The estimates count clones, and hold for these animals or patients alone."
        )


def warn_if_uneven(fit: Stored, target: Target, X: sp.csr_array, results: Array, share: float = 0) -> None:
    """Where clones are counted, warn if the replicates differ in more than this `share` of some column's results.

    `X` is clones x features, and `results` a mask of the target's columns x features.
    """
    key, units = fit.params["replicate_key"], target.units
    if key is None or units.subject is not None or not results.any():
        return
    replicates = fit.clones.replicates
    replicate = units.of_clones(replicates.codes[units.rows])
    sizes = np.bincount(replicate, target.observed.is_known)
    large = np.flatnonzero(sizes >= MIN_CLONES)  # Fewer clones do not tell their own noise.
    if len(large) < 2:
        return
    features = results.any(0)
    X, results = X[:, np.flatnonzero(features)], results[:, features]
    found = [effects_of(target.select(replicate == each), X[replicate == each]) for each in large]
    effects = np.array([each.value[results] for each in found])
    variances = np.array([each.variance_for(CLEAR)[results] for each in found])

    carrier, column = carriers(effects, variances), np.nonzero(results)[0]
    allowed = share * np.bincount(column)
    if np.any(np.bincount(column, carrier >= 0) > allowed):
        name = replicates.names[large[np.bincount(carrier[carrier >= 0]).argmax()]]
        fault = f"The replicate {name!r} of {key!r} alone carries a result here"
    elif np.any(np.bincount(column, disagree(effects, variances)) > allowed):
        fault = f"The replicates of {key!r} clearly disagree here"
    else:
        return
    _log.warn(
        f"{fault}, and the p-values count clones. For a claim about patients or animals, fit with "
        f"`subject_key={key!r}` too. `c2s.tl.vertex_fates(..., per_subject=True)` shows each replicate."
    )
