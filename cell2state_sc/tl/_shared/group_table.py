"""The rows of `tl.vertex_fates`: for all clones together, and for each subject."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ... import _log
from ..._adapter.columns import Labels, listed, only_clones
from ..._core.assess.findings import Findings
from ..._core.assess.grouping import shares
from ..._core.assess.intervals import group_intervals
from ..._core.assess.slopes import ONE_SUBJECT_FREEDOM, Slopes, effects_of
from ..._core.compute.arrays import Array
from ..._core.design.units import MIN_CLONES, Units
from ..._core.embed.evidence import SIGNIFICANT
from ..._core.predict.association import MIN_WITNESSES
from ..._core.predict.target import Target
from ..._store.stored import Stored
from . import replicates
from .notes import SIZE_ALONE, column_notes

NO_CONTRAST = "nothing to compare with, within replicates and covariates"
ONE_SUBJECT = "nearly all of the comparison lies in one subject"
PLAIN_ARTEFACT = 0.001  # It is tested unasked in every vertex, so it must seldom speak by chance.


def _grouped(target: Target, by_clone: sp.csr_array) -> tuple[Array, sp.csr_array]:
    """The clones with a value and a group, and the shares of their labelled cells in each group."""
    grouped = target.observed.is_known & (by_clone.sum(1) > 0)
    return grouped, sp.csr_array(by_clone[grouped].multiply(1 / by_clone[grouped].sum(1)[:, None]))


def _rows(
    target: Target, by_clone: sp.csr_array, names: Array, effects: Slopes, inflation: float, notes: list[str]
) -> pd.DataFrame:
    """Without the test. `notes` are those of the outcome's columns."""
    known, n_columns = target.observed.is_known, len(target.columns)
    mean, low, high = group_intervals(target, by_clone)
    effect, margin = effects.value.T, effects.margin(inflation).T  # groups x columns

    fewest = np.min([(by_clone[known & arm.observed.is_known] > 0).sum(0) for arm in target.arms], axis=0)
    where = " in one of the arms" * (len(target.arms) > 1)
    is_small = fewest < MIN_WITNESSES
    note = np.tile(np.array(notes, dtype=object), (len(names), 1))
    note[is_small] = np.array([f"{only_clones(count)} in this group{where}" for count in fewest[is_small]], object)[
        :, None
    ]
    note[(note == "") & np.isnan(effect)] = NO_CONTRAST
    is_confined = (note == "") & (effects.freedom.T < ONE_SUBJECT_FREEDOM) & target.units.by_subject
    note[is_confined] = ONE_SUBJECT
    low[is_small] = high[is_small] = margin[note != ""] = np.nan
    effect = np.where(is_small[:, None], np.nan, effect)

    columns = {
        "group": np.repeat(names, n_columns),
        "outcome": np.tile(np.array(target.columns, dtype=object), len(names)),
        "n_clones": np.repeat((by_clone[known] > 0).sum(0), n_columns),
    }
    if target.units.subject is not None:
        members = by_clone.multiply(known[:, None]).tocsc()
        members.eliminate_zeros()
        counts = [target.units.count_subjects(each) for each in np.split(members.indices, members.indptr[1:-1])]
        columns["n_subjects"] = np.repeat(counts, n_columns)
    numbers = {"mean": mean, "low": low, "high": high}
    numbers |= {"effect": effect, "effect_low": effect - margin, "effect_high": effect + margin, "note": note}
    return pd.DataFrame(columns | {name: values.ravel() for name, values in numbers.items()})


def overall(fit: Stored, target: Target, by_clone: sp.csr_array, names: Array, inflation: float) -> pd.DataFrame:
    """`by_clone` is clones x groups, and `inflation` multiplies the variance of the effects."""
    grouped, parts = _grouped(target, by_clone)
    tested = target.select(grouped)
    effects = effects_of(tested.on_effect_scale(), parts)
    table = _rows(target, by_clone, names, effects, inflation, column_notes(target, grouped))

    pvalues = unconfirmed = np.full(effects.value.shape, np.nan)  # columns x groups
    if grouped.any():
        findings = Findings.of(tested, parts, inflation)
        pvalues, unconfirmed = findings.pvalues, findings.unconfirmed
    is_set_aside = (unconfirmed < SIGNIFICANT) & (pvalues >= SIGNIFICANT)
    if tested.units.by_subject:
        pvalues = np.maximum(pvalues, effects.pvalues(inflation))
    table.insert(table.columns.get_loc("note"), "pvalue", pvalues.T.ravel())
    is_fixed = (table["note"] == "") & table["pvalue"].isna()
    table.loc[is_fixed, ["effect", "effect_low", "effect_high"]] = np.nan
    table.loc[is_fixed, "note"] = NO_CONTRAST
    table.loc[(table["note"] == "") & is_set_aside.T.ravel(), "note"] = SIZE_ALONE

    is_tested = (table["note"] == "").to_numpy()
    if tested.units.lacks_subjects:
        table.loc[is_tested, "note"] = replicates.ALONE
    replicates.warn_if_alone(tested.units, "groups")
    replicates.warn_if_uneven(fit, tested, parts, is_tested.reshape(len(names), -1).T)
    return table


def of_subjects(
    fit: Stored, target: Target, by_clone: sp.csr_array, names: Array, arms: dict[str, str]
) -> Iterator[pd.DataFrame]:
    """A table for each subject or, without any, each replicate. `arms` names the target's condition and control."""
    units, known = target.units, target.observed.is_known
    labels = fit.clones.counted(fit.futures.units, known, compares_arms=len(target.arms) > 1) or fit.clones.replicates
    subject = units.of_clones(labels.codes[units.rows])
    for code in np.unique(subject[known]):
        own = known & (subject == code)
        part = target.select(own).with_units(Units.without_subjects)
        scaled, named = part.on_effect_scale(), arms
        present = [i for i, arm in enumerate(part.arms) if arm.observed.is_known.any()]
        if len(present) < len(part.arms):  # Its effect stays on the scale on which the arms are compared.
            part = scaled = part.arms[present[0]]
            named = {"condition": list(arms.values())[present[0]]}
        grouped, parts = _grouped(part, by_clone[own])
        effects = Slopes.missing(len(target.columns), len(names))
        notes = max((column_notes(arm, grouped) for arm in part.arms), key=any)
        is_empty = part.arms[0].family.of_clones and any(notes)  # A ratio to next to no survivors means nothing.
        if grouped.sum() >= MIN_CLONES and not is_empty:  # Fewer give effects that are all noise.
            effects = effects_of(scaled.select(grouped), parts)
        table = _rows(part, by_clone[own], names, effects, 1, notes)
        if is_empty and len(part.arms) > 1:
            table[["mean", "low", "high"]] = np.nan
        counts = {} if units.subject is None else {"n_subjects": (table["n_clones"] > 0) * 1}
        yield table.assign(subject=labels.names[code], **counts, **named)


def warn_of_slow_vertices(fit: Stored, target: Target) -> None:
    """A prediction is tested as a whole, so a state that resists could carry one that merely grows slowly."""
    if not target.arms[0].family.saturates or len(target.arms) < 2 or not fit.vertex_names:
        return
    units, labels = target.units, Labels.of(fit.obs("vertex"))
    grouped, parts = _grouped(target, shares(labels.codes[units.rows], units.clone, units.n_clones, len(labels.names)))
    found = Findings.of(target.select(grouped), parts)
    is_slow = (found.association.scores > 0) & (found.unconfirmed < PLAIN_ARTEFACT) & (found.pvalues >= SIGNIFICANT)
    if is_slow.any():
        _log.warn(
            f"The prediction may rank the cells of {listed(labels.names[is_slow[0]])} as resistant, but growth does "
            "not agree: they may merely grow slowly. Predict 'growth' to tell."
        )
