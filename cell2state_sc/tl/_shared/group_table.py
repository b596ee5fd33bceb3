"""The rows of `tl.vertex_fates`: for all clones together, and for each subject."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..._adapter.columns import Labels, only_clones
from ..._core.assess.grouping import shares
from ..._core.compute.arrays import Array
from ..._core.design.units import MIN_CLONES, Units
from ..._core.infer import means
from ..._core.infer.estimate import MIN_TESTED, SIGNIFICANT, Estimate
from ..._core.infer.score import GROUPS, LEARNED, FeatureKind
from ..._core.infer.shift import shift
from ..._core.predict.target import Target
from ..._store.stored import Stored
from .groupings import of_column
from .notes import column_notes, concluded
from .provenance import makers

NO_CONTRAST = "nothing to compare with, within replicates and covariates"
IN_SAMPLE = "these groups come from flavor='paper', which saw the descendants"
FIT_NOT_SIGNIFICANT = "these groups come from a fit that did not predict held-out clones"
LIKE_DEPTH = "a change in the amounts of all cells cannot be told from sampling depth"


@dataclass(frozen=True)
class Groups:
    names: Array
    shares: sp.csr_array  # clones x groups
    replicate: Array  # of each clone
    kind: FeatureKind
    untestable: str  # why they cannot be tested, if they cannot

    @classmethod
    def find(cls, fit: Stored, groupby: str | None) -> "Groups":
        """Of the early cells. Groups that come from a fit were placed by the other clones' futures."""
        units, untestable = fit.futures.units, ""
        if groupby is not None and groupby != fit.keys("vertex"):
            labels, sources = of_column(fit, groupby, units.rows), makers(fit, groupby)
            untestable = IN_SAMPLE * any(source.flavor.in_sample for source in sources)
        else:
            labels, sources = _vertices(fit, units.rows), [fit]
        untestable = untestable or FIT_NOT_SIGNIFICANT * any(source.pvalue >= SIGNIFICANT for source in sources)
        by_clone = shares(labels.codes, units.clone, units.n_clones, len(labels.names))
        replicate = units.of_clones(fit.clones.replicates.codes[units.rows])
        return cls(labels.names, by_clone, replicate, LEARNED if sources else GROUPS, untestable)

    def select(self, clones: Array) -> "Groups":
        return replace(self, shares=self.shares[clones], replicate=self.replicate[clones])


def _vertices(fit: Stored, rows: Array) -> Labels:
    """By maps that never saw the cells' clones."""
    fit.require_vertices()
    vertices = fit.vertices()
    codes = vertices.codes[rows]
    if fit.flavor.in_sample and not fit.record.lens:
        codes = np.where(codes >= 0, fit.polytope.assign(fit.heldout[rows])[1], -1)
    return Labels(codes, vertices.names)


def _group_notes(target: Target, groups: Groups) -> Array:
    known = target.observed.is_known
    fewest = np.min([(groups.shares[known & arm.observed.is_known] > 0).sum(0) for arm in target.arms], axis=0)
    where = " in one of the arms" * (len(target.arms) > 1)
    return np.array([f"{only_clones(n)} in this group{where}" * int(n < MIN_TESTED) for n in fewest], object)


def _effects(target: Target, groups: Groups, notes: Array) -> tuple[Estimate, Array]:
    """Columns x groups. They are of the clones with a value and a group, by the shares of their labelled cells."""
    labelled = groups.shares.sum(1)
    grouped = target.observed.is_known & (labelled > 0)
    family, is_compared = target.arms[0].family, len(target.means[0]) > 1
    if not grouped.any():
        return Estimate.missing(len(target.columns), len(notes)), np.tile(notes, (len(target.columns), 1))
    target, X = target.select(grouped), sp.csc_array(groups.shares[grouped].multiply(1 / labelled[grouped, None]))
    notes = np.where(notes == "", column_notes(target)[:, None], notes)
    notes[notes == ""] = groups.untestable
    if grouped.sum() < MIN_CLONES:  # Fewer give effects that are all noise.
        notes[notes == ""] = f"{only_clones(grouped.sum())} to compare"

    is_whole = is_compared and len(groups.names) == 1
    if is_whole and family.of_clones:
        notes[notes == ""] = LIKE_DEPTH
    if (notes != "").all():
        readings = [Estimate.missing(*notes.shape)] * len(target.models)
    elif is_whole:
        readings = [shift(model, groups.replicate[grouped]) for model in target.weighted_models]
    else:
        readings = target.readings(X, solved=True, are_groups=True, features=groups.kind)
    found, notes = concluded(target, readings, notes, NO_CONTRAST)
    is_share = family.is_probability and target.models[0].link is None
    return found.within(1 + (is_compared and not is_whole) if is_share else np.inf), notes


def overall(target: Target, groups: Groups) -> pd.DataFrame:
    known, n_columns = target.observed.is_known, len(target.columns)
    columns = {
        "group": np.repeat(groups.names, n_columns),
        "outcome": np.tile(np.array(target.columns, dtype=object), len(groups.names)),
        "n_clones": np.repeat((groups.shares[known] > 0).sum(0), n_columns),
    }
    if target.units.subject is not None:
        members = groups.shares.multiply(known[:, None]).tocsc()
        members.eliminate_zeros()
        counts = [target.units.count_subjects(each) for each in np.split(members.indices, members.indptr[1:-1])]
        columns["n_subjects"] = np.repeat(counts, n_columns)

    family, small = target.arms[0].family, _group_notes(target, groups)
    scale = "count" if family.of_clones and len(target.means[0]) > 1 else family.scale
    seen = np.array([means.of_groups(arms, scale, groups.shares, target.factor) for arms in target.means])
    mean, low, high = seen[0, 0], seen[:, 1].min(0), seen[:, 2].max(0)
    is_unsure = (small != "") | (groups.untestable == IN_SAMPLE)
    found, notes = _effects(target, groups, small)
    numbers = {"mean": mean, "low": np.where(is_unsure, np.nan, low), "high": np.where(is_unsure, np.nan, high)}
    numbers |= {"effect": found.effect, "effect_low": found.low, "effect_high": found.high}
    numbers |= {"pvalue": found.pvalue, "note": notes}
    return pd.DataFrame(columns | {name: values.T.ravel() for name, values in numbers.items()})


def of_subjects(fit: Stored, target: Target, groups: Groups, arms: dict[str, str]) -> Iterator[pd.DataFrame]:
    """A table for each subject or, without any, each replicate. `arms` names the target's condition and control."""
    units, known = target.units, target.observed.is_known
    labels = fit.clones.counted(fit.futures.units, known, compares_arms=len(target.arms) > 1) or fit.clones.replicates
    subject = units.of_clones(labels.codes[units.rows])
    for code in np.unique(subject[known]):
        own = known & (subject == code)
        part, named = target.select(own).with_units(Units.without_subjects), arms
        present = [i for i, arm in enumerate(part.arms) if arm.observed.is_known.any()]
        if len(present) < len(part.arms):
            part, named = _in_one_arm(part, present[0]), {"condition": list(arms.values())[present[0]]}
        table = overall(part, groups.select(own))
        survivors = min(int(np.count_nonzero(arm.values[arm.is_known])) for arm in part.means[0])
        if len(part.arms) > 1 and part.arms[0].family.of_clones and survivors < MIN_TESTED:
            table[["mean", "low", "high", "effect", "effect_low", "effect_high", "pvalue"]] = np.nan
            table["note"] = f"{only_clones(survivors)} survived in one of the arms"
        counts = {} if units.subject is None else {"n_subjects": (table["n_clones"] > 0) * 1}
        yield table.assign(subject=labels.names[code], **counts, **named)


def _in_one_arm(comparison: Target, arm: int) -> Target:
    """Its effects stay on the scale on which the arms are compared."""
    own = comparison.arms[arm]
    models = tuple(replace(model, arms=(model.arms[arm],)) for model in comparison.models)
    seen = (
        (replace(own.observed, weights=own.observed.is_known * 1.0),)
        if own.family.is_probability
        else (comparison.means[0][arm],)
    )
    return replace(Target.of(own.observed, own.family, own.columns), models=models, means=(seen,))
