"""Clones from the user's columns, and the role of each cell in a fit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array, count_pairs
from .._core.design.futures import Futures
from .._core.design.units import MIN_CLONES, Units
from .arms import Arms
from .bulk import Bulk
from .columns import NO_BARCODE, Labels, column, listed
from .placeholders import warn_of_odd

ROLES = ("ancestor", "source", "descendant", "target", "other")
MANY_LOST = 0.1  # of the barcoded cells. Fewer are strays, which the log counts.
PROJECTED = "projected"
SOURCE_ROLES = ("ancestor", "source", PROJECTED)


@dataclass(frozen=True)
class Clones:
    """A clone is a barcode within a replicate and a subject. A cell that lacks any of them has none."""

    codes: Array
    barcodes: Labels
    replicates: Labels
    subjects: Labels | None
    has_replicates: bool
    arms: Arms | None = None
    arm_labels: Labels | None = None
    bulk: Bulk | None = None

    @classmethod
    def read(
        cls, adata: AnnData, clone_key: str, replicate_key: str | None, subject_key: str | None = None
    ) -> "Clones":
        in_obsm = isinstance(clone_key, str) and clone_key in adata.obsm and clone_key not in adata.obs.columns
        if in_obsm or np.ndim(clone_key) == 2:
            given = repr(clone_key) if in_obsm else "matrix"
            raise ValueError(
                f"`clone_key` must name a column of adata.obs, and {given} is a cell x clone matrix. "
                f"Run `c2s.pp.add_clones(adata, {given})` first, then pass clone_key='clone'."
            )
        barcodes = Labels.of(column(adata, clone_key, "clone_key"), NO_BARCODE)
        codes, subjects = barcodes.codes, None
        replicates = Labels(np.zeros(adata.n_obs, "i1"), np.array(["all"], object))
        if replicate_key is not None:
            replicates = Labels.sorted_of(column(adata, replicate_key, "replicate_key"))
            codes = _within(codes, replicates)
        if subject_key is not None:  # Founders are barcodes too, and have their placeholders.
            subjects = Labels.sorted_of(column(adata, subject_key, "subject_key"), NO_BARCODE)
            codes = codes if subject_key == replicate_key and (subjects.codes >= 0).all() else _within(codes, subjects)
        return cls(codes, barcodes, replicates, subjects, replicate_key is not None)

    def in_arms(self, arms: Arms, labels: Labels) -> "Clones":
        """Where arms have source cells of their own, a clone also lies within one arm."""
        labels = labels.select(arms.names)
        return replace(
            self, codes=self.codes if arms.paired else _within(self.codes, labels), arms=arms, arm_labels=labels
        )

    def in_bulk(self, bulk: Bulk, arms: Arms) -> "Clones":
        return replace(self, arms=arms, bulk=bulk)

    @property
    def own_arms(self) -> Labels | None:
        """Each cell's arm, if that is also its clone's."""
        return self.arm_labels if self.arms and not self.arms.paired else None

    @property
    def strata(self) -> Array:
        return self.replicates.codes if self.own_arms is None else _within(self.replicates.codes, self.own_arms)

    def units(self, rows: Array) -> Units:
        """Of these ascending rows, which all have a clone."""
        units = Units.find(self.codes, self.replicates.codes, np.bincount(rows, minlength=len(self.codes)) > 0)
        return units if self.subjects is None else units.with_subjects(self.subjects.codes)

    def link(self, is_source: Array, is_target: Array) -> Futures:
        units = Units.find(self.codes, self.strata, is_source)
        if self.own_arms is not None:
            units = replace(units, arm=units.of_clones(self.own_arms.codes[units.rows]))
        if self.bulk is not None:
            futures = self.bulk.futures(units)
            if self.arms and not self.arms.paired:
                units = replace(units, arm=futures.exposed.argmax(1))
                futures = replace(futures, units=units)
        elif self.arm_labels is None:
            futures = Futures.link(units, self.codes, is_target.astype("i1") - 1, 1)
        else:
            arm = np.where(is_target, self.arm_labels.codes, -1)
            futures = Futures.link(units, self.codes, arm, len(self.arm_labels.names))
        if self.subjects is None:
            return futures
        units = units.with_subjects(self.subjects.codes)
        return replace(futures, units=replace(units, too_few_subjects=not units.select(futures.linked).by_subject))

    def counted(self, units: Units, known: Array, *, compares_arms: bool) -> Labels | None:
        """The subjects that a test of the `known` clones counts.

        Where replicates lie in one arm each, as mice do, an arm is no more than its replicates. A comparison of arms
        then counts those, unless the subjects hold several of them.
        """
        if not compares_arms or units.arm is None or not self.has_replicates:
            return self.subjects
        replicate = units.of_clones(self.replicates.codes[units.rows])[known]
        n_arms = pd.Series(units.arm[known]).groupby(replicate).nunique()
        if (n_arms > 1).mean() > 0.5 or 0 < units.count_subjects(known) <= len(n_arms):
            return self.subjects
        return self.replicates


def _within(codes: Array, groups: Labels) -> Array:
    """A code for each pair of code and group, and -1 where either is missing."""
    known = (codes >= 0) & (groups.codes >= 0)
    pairs = np.full(len(codes), -1, "i4")
    pairs[known] = pd.factorize(codes[known].astype("i8") * len(groups.names) + groups.codes[known])[0]
    return pairs


def check_design(futures: Futures, clones: Clones, params: dict) -> None:
    """Refuse clones that are too few to test, and warn of a label that looks like a placeholder."""
    clone_key, replicate_key = params["clone_key"], params["replicate_key"]
    counts = clones.barcodes.counts()
    if not len(counts):
        raise ValueError(f"No cell has a barcode in {clone_key!r}. Pass the `clone_key` that holds the clones.")
    if (n_linked := int(futures.linked.sum())) < MIN_CLONES:
        found = f"Only {n_linked} clones" if n_linked else "No clone"
        if clones.bulk is not None:
            raise ValueError(
                f"{found} in {clone_key!r} can be seen in both the source cells and the counts {clones.bulk.key!r}, "
                f"and holding clones out takes at least {MIN_CLONES}."
            )
        within = f" within one replicate of {replicate_key!r}" if replicate_key else ""
        spans = " and that each replicate spans the times" if replicate_key else ""
        if params["subject_key"] not in (None, replicate_key):
            within += f" within one subject of {params['subject_key']!r}"
            spans += ", and that its early and late cells have the same subject"
        raise ValueError(
            f"{found} in {clone_key!r} can be seen at both the source ({listed(params['source'])}) and the target "
            f"({listed(params['target'])}) of {params['time_key']!r}{within}, and holding clones out takes at least "
            f"{MIN_CLONES}. Choose other or more times for `source` and `target` (`c2s.pl.clones` shows which share "
            f"clones), and check that a clone has the same name at every time{spans}."
            + " Mice or wells that only the late cells have are the `sample_key`."
            * bool(within)
        )
    if (n_strata := len(np.unique(futures.units.stratum[futures.linked]))) > n_linked - MIN_CLONES / 2:
        _log.warn(
            f"The {n_linked:,} linked clones lie in {n_strata:,} replicates of {replicate_key!r}, and are compared "
            "only within them, which leaves next to nothing to learn from. Check `replicate_key`."
        )
    if clones.subjects is not None:
        n_lost = np.sum((clones.barcodes.codes >= 0) & (clones.subjects.codes < 0))
        if n_lost > MANY_LOST * counts.sum():
            _log.warn(
                f"{n_lost:,} of the {counts.sum():,} barcoded cells have no subject in {params['subject_key']!r}, and "
                "so no clone. Fill it in if you know it. To silence this, set their clone to NaN."
            )
    if counts.max() > min(counts.sum() / 2, max(counts.sum() / 10, 20 * np.sort(counts)[-2:][0])):
        _log.warn(
            f"The label {clones.barcodes.names[counts.argmax()]!r} holds {counts.max() / counts.sum():.0%} of the "
            f"barcoded cells in {clone_key!r}. If it stands for 'no barcode', set it to NaN and fit again."
        )
    else:
        warn_of_odd(clones.barcodes.names, counts, clone_key)


def roles(futures: Futures, is_source: Array, is_target: Array) -> pd.Categorical:
    codes = np.full(len(is_source), ROLES.index("other"), "i1")
    for role, rows in (
        ("source", is_source),
        ("target", is_target),
        ("ancestor", futures.ancestors),
        ("descendant", futures.late.rows if futures.cells else is_target),
    ):
        codes[rows] = ROLES.index(role)
    return pd.Categorical.from_codes(codes, pd.Index(ROLES, dtype=object))


def cells_by_time(clones: Clones, times: Labels) -> Array:
    """Clones x times: the number of cells."""
    known, shape = (clones.codes >= 0) & (times.codes >= 0), (clones.codes.max(initial=-1) + 1, len(times.names))
    return count_pairs(clones.codes[known], times.codes[known], shape).toarray()
