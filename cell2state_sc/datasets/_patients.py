"""A simulated T-cell study: twelve patients, each sampled twice, whose receptors tell the clones."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._core.compute.arrays import Array
from ._counts import DAYS, N_MARKERS, background, counts

PATIENT_SIZES = (
    np.array([36, 10, 9, 8, 7, 6, 5, 5, 4, 4, 3, 3]) / 100
)  # The first can outvote the rest, clone by clone.
T_STATES = {"stem-like": 0.3, "interferon": 0.3, "resting": 0.4}  # Even a small patient has some clones of each.
T_FATES = {"effector": 0.65, "memory": 0.15, "exhausted": 0.2}  # of resting clones. Both effects draw on the first.
TO_MEMORY = (0.25, 0.55)  # the range of what stem-like clones gain: patients differ, and all gain
TO_EXHAUSTED = 0.5  # what the first patient's interferon clones gain, which is enough to show among all clones
NO_RECEPTOR = 0.15  # of the cells, as receptor libraries miss some
N_PUBLIC = 5  # receptors that two patients share, so that a sequence alone is not a clone


def patients(n_clones: int, rng: np.random.Generator) -> AnnData:
    n_patients = len(PATIENT_SIZES)
    patient = np.searchsorted(PATIENT_SIZES.cumsum(), (np.arange(n_clones) + 0.5) / n_clones)
    state = rng.choice(len(T_STATES), n_clones, p=list(T_STATES.values()))
    to_memory = (state == 0) * rng.uniform(*TO_MEMORY, n_patients)[patient]
    to_exhausted = (state == 1) * (patient == 0) * TO_EXHAUSTED
    law = np.column_stack([-to_memory - to_exhausted, to_memory, to_exhausted]) + list(T_FATES.values())

    early = np.repeat(np.arange(n_clones), 1 + rng.poisson(0.8, n_clones))
    late = np.repeat(np.arange(n_clones), rng.poisson(4, n_clones))
    clone, cell_type = np.r_[early, late], np.r_[np.zeros(len(early), int), 1 + rng.multinomial(1, law[late]).argmax(1)]
    is_early, donor = cell_type == 0, patient[clone]

    marked = np.eye(len(T_STATES))[state[clone], :-1] * is_early[:, None]
    X, genes = counts(
        [
            (0.9 * marked, N_MARKERS, ["stem", "interferon"]),
            (2.5 * np.eye(len(T_FATES) + 1)[cell_type, 1:] - 1.5, N_MARKERS, list(T_FATES)),
            (0.5 * rng.normal(size=(n_patients, 4))[donor], N_MARKERS // 2, [f"patient{i + 1}" for i in range(4)]),
            *background(np.arange(len(clone)), len(clone), rng),  # not inherited, or they would be vertices too
        ],
        rng,
    )

    names = [f"P{i + 1:02}" for i in range(n_patients)]
    sequenced = np.where(rng.random(len(clone)) < NO_RECEPTOR, -1, clone)
    receptor = np.r_[_receptors(patient, rng), -1][sequenced]
    columns = {
        "clone": _labels(sequenced, [f"clone{i}" for i in range(n_clones)]),
        "cdr3_alpha": _labels(receptor, _sequences("CAV", "KLTF", n_clones, rng)),
        "cdr3_beta": _labels(receptor, _sequences("CASS", "EQYF", n_clones, rng)),
        "day": np.where(is_early, *DAYS),
        "patient": _labels(donor, names),
        "sample": _labels(2 * donor + ~is_early, [f"{name}_day{day}" for name in names for day in DAYS]),
        "response": _labels(donor % 2, ["non-responder", "responder"]),
        "cell_type": _labels(cell_type, ["activated", *T_FATES]),
        "true_state": _labels(np.where(is_early, state[clone], -1), list(T_STATES)),
    }
    obs = pd.DataFrame(columns, index=[f"cell{i}" for i in range(len(clone))])
    block = np.arange(len(genes)) // N_MARKERS
    var = pd.DataFrame({"marker_of": _labels(np.where(block < marked.shape[1], block, -1), list(T_STATES))}, genes)
    truth = pd.DataFrame(law[early], obs.index[is_early], list(T_FATES)).reindex(obs.index)
    return AnnData(X, obs=obs, var=var, obsm={"true_fate": truth})


def _labels(codes: Array, names: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


def _receptors(patient: Array, rng: np.random.Generator) -> Array:
    """Each clone's receptor. A few clones of other patients have one of the first patient's."""
    receptor = np.arange(len(patient))
    givers, takers = np.flatnonzero(patient == 0), np.flatnonzero(patient > 0)
    count = min(N_PUBLIC, len(givers))
    receptor[rng.choice(takers, count, replace=False)] = givers[:count]
    return receptor


def _sequences(start: str, end: str, count: int, rng: np.random.Generator) -> list[str]:
    """Distinct CDR3s: seven random amino acids between fixed ends."""
    acids = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
    digits = np.unravel_index(rng.choice(len(acids) ** 7, count, replace=False), [len(acids)] * 7)
    return [start + "".join(middle) + end for middle in acids[np.column_stack(digits)]]
