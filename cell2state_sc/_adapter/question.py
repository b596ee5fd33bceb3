"""`outcome`, `categories`, `condition` and `control`, read in one way for every tool that takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .._core.design.futures import Futures, capped
from .._core.design.observed import Observed
from .._core.design.units import MIN_CLONES
from .._core.infer import counts
from .._core.infer.counts import Missed
from .._core.infer.model import Model, differences
from .._core.predict.comparison import Comparison
from .._core.predict.family import FATES, GROWTH, NUMBERS, SURVIVAL
from .._core.predict.target import Target
from .arms import Arms
from .clones import Clones
from .columns import Labels, listed, text
from .outcomes import as_fates, as_floats, chosen_fates, is_numeric, is_stored, values_of

OF_CLONES = ("survival", "growth")
MIN_IN_ARM = 2  # subjects. One does not show how subjects differ.
NEARLY_ALL = 0.95  # Even rich samples miss more than the rest of the source clones.


@dataclass(frozen=True)
class Question:
    outcome: str
    categories: Sequence[Any] | None = None
    condition: Any = None
    control: Any = None

    @property
    def name(self) -> str:
        """What its prediction is called by default."""
        condition = "" if self.condition is None else f"_{text(self.condition)}"
        control = "" if self.control is None else f"_vs_{text(self.control)}"
        return f"{self.outcome}{condition}{control}"

    def arm_numbers(self, arms: Arms | None) -> list[int]:
        """The condition's, and then the control's if there is one."""
        if self.condition is None and self.control is not None:
            raise ValueError("`control` is the arm that `condition` is compared with. Pass `condition` too.")
        if arms is None:
            if self.condition is not None:
                raise ValueError("`condition` names an arm, and the fit has none. Fit with `condition_key`.")
            return [0]
        if self.condition is None and len(arms.names) == 1:
            return [0]
        if self.condition is None:
            raise ValueError(
                f"The fit has the arms {listed(arms.names, 30)}, and {self.outcome!r} pooled over them would follow "
                "how deeply each was sampled. Pass one as `condition`."
            )
        numbers = [arms.index(self.condition, "condition")]
        numbers += [] if self.control is None else [arms.index(self.control, "control")]
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"`condition` and `control` are both {self.condition!r}. Pass two different arms.")
        return numbers

    def is_of_arms(self, arms: Arms | None) -> bool:
        """Whether it asks for the shares over the arms of bulk counts."""
        return arms is not None and arms.bulk_key is not None and self.outcome == arms.bulk_key

    def conditions(self, arms: Arms | None) -> Sequence[str | None]:
        """All in which the outcome can be asked for."""
        return [None] if arms is None or self.is_of_arms(arms) else arms.names

    def is_of_clones(self, adata: AnnData) -> bool:
        return isinstance(self.outcome, str) and self.outcome in OF_CLONES and not is_stored(adata, self.outcome)

    def observe(self, adata: AnnData, futures: Futures, arms: Arms | None, *, all_occur: bool = True) -> list[Target]:
        """The outcome in the condition, and then in the control if there is one.

        `all_occur` refuses `categories` that no descendant has.
        """
        if arms and self.is_of_arms(arms):
            return [self._of_arms(futures, arms)]
        if arms and arms.bulk_key and self.outcome in arms.names and not self.is_of_clones(adata):
            raise ValueError(
                f"{self.outcome!r} is an arm. Ask for {arms.bulk_key!r}, which has each clone's share of every arm, or "
                f"for 'growth' with `condition={self.outcome!r}`."
            )
        if arms and arms.bulk_key and not self.is_of_clones(adata):
            raise ValueError(
                f"{self.outcome!r} would be read from late cells, and the fit has only bulk counts: ask for 'growth', "
                f"'survival' or {arms.bulk_key!r}."
                + (" Rename your own column or gene of that name first." if self.outcome in OF_CLONES else "")
            )
        numbers = self.arm_numbers(arms)
        if self.is_of_clones(adata):
            return self._of_clones(futures, numbers)
        return self.of_descendants(adata, futures, numbers, all_occur=all_occur)

    def of_descendants(
        self, adata: AnnData, futures: Futures, numbers: list[int], *, all_occur: bool = True
    ) -> list[Target]:
        """The arms are read together, so that they have the same columns."""
        in_arms = np.isin(futures.late.arm, numbers)
        values = values_of(adata, self.outcome, "outcome").iloc[futures.late.rows[in_arms]]
        if is_numeric(values) and self.categories is None:
            of_cells = np.full(len(in_arms), np.nan)
            of_cells[in_arms] = as_floats(values)
            n_known = np.isfinite(of_cells).sum()
            targets = [Target.of(futures.means(of_cells, arm), NUMBERS, [self.outcome]) for arm in numbers]
        else:
            fates = chosen_fates(as_fates(values), self.outcome, self.categories, all_occur=all_occur)
            of_cells, names = np.full(len(in_arms), -1, "i4"), list(fates.names)
            of_cells[in_arms] = fates.codes
            n_known = np.sum(of_cells >= 0)
            targets = [Target.of(futures.shares(of_cells, len(names), arm), FATES, names) for arm in numbers]
        if not n_known:
            raise ValueError(
                f"No descendant has a value in {self.outcome!r}. Pass an `outcome` that is set for the late cells."
            )
        if n_lacking := len(values) - n_known:
            _log.info(
                f"    left out {n_lacking:,} of {len(values):,} descendants without such a value in {self.outcome!r}"
            )
        return targets

    def _of_arms(self, futures: Futures, arms: Arms) -> Target:
        if self.condition is not None or self.control is not None:
            raise ValueError(
                f"{self.outcome!r} is each clone's shares over all arms, so it takes no `condition` or `control`. "
                "Choose arms with `categories`, or ask for 'growth'."
            )
        if not arms.paired:
            raise ValueError("Each clone was counted in one arm alone, so it has no shares. Ask for 'growth'.")
        every = Labels(np.arange(len(arms.names)), np.array(arms.names, object))
        names = list(chosen_fates(every, self.outcome, self.categories, all_occur=True).names)
        return Target.of(futures.shares_of_arms(np.array([arms.names.index(name) for name in names])), FATES, names)

    def _of_clones(self, futures: Futures, numbers: list[int]) -> list[Target]:
        if self.categories is not None:
            raise ValueError(f"{self.outcome!r} has no categories. Leave `categories` out.")
        if self.outcome == "growth":
            return [Target.of(futures.growth(arm), GROWTH, ["growth"]) for arm in numbers]
        for exposed in futures.exposed.T[numbers]:
            if futures.cells and exposed.any() and (share := np.mean(futures.linked[exposed])) > NEARLY_ALL:
                _log.warn(
                    f"{share:.0%} of the source clones have a descendant. Your pipeline has probably dropped the "
                    "clones that vanished, and survival means little without them."
                )
        return [Target.of(futures.survival(arm), SURVIVAL, ["survival"]) for arm in numbers]

    def target(
        self, observed: list[Target], futures: Futures, clones: Clones, embedding: Array, minimum: int = MIN_CLONES
    ) -> Target:
        """What `observe` gave, as one target of at least `minimum` clones. A comparison shares the `embedding`."""
        for each in observed:
            self._require_clones(each, minimum, must_vary=len(observed) == 1 or each.family is not SURVIVAL)
        paired = len(observed) == 2 and clones.arms is not None and clones.arms.paired
        if paired:
            self._require_pairs(*observed, minimum=minimum)
        if observed[0].family.of_clones:
            target = _of_counts(observed[0], futures, self.arm_numbers(clones.arms), None, paired=paired)
        else:
            target = _of_means(observed[0], {"": [each.observed for each in observed]}, paired=paired)
        if len(observed) == 2:
            target = Comparison.between(target, observed[1], futures.units.clone_means(embedding[futures.units.rows]))
        self.warn_if_of_subjects(observed[0])
        return _counting_subjects(target, clones)

    def warn_if_of_subjects(self, target: Target) -> None:
        known, units = target.observed.is_known, target.units
        values = target.observed.values[known]
        for name, groups in (("subject", units.subject), ("replicate", units.stratum)):
            if groups is None or 2 * len(np.unique(groups[known])) > known.sum():  # Lone clones agree with themselves.
                continue
            first, group = np.unique(groups[known], return_index=True, return_inverse=True)[1:]
            if np.abs(values - values[first[group]]).max() <= 1e-12 * np.abs(values).max():
                _log.warn(
                    f"{self.outcome!r} is the same for all clones of a {name}, so it describes the {name} and not what "
                    f"a clone became. To compare such groups, fit with `condition_key={self.outcome!r}`, and ask for a "
                    "fate or growth with `condition` and `control`."
                )
                return

    def _require_pairs(self, condition: Target, control: Target, *, minimum: int) -> None:
        if (n_pairs := np.sum(condition.observed.is_known & control.observed.is_known)) < minimum:
            raise ValueError(
                f"Only {n_pairs} clones have {self.outcome!r} in both arms. They are compared in pairs, which "
                f"takes at least {minimum}. Leave `control` out to look at each arm alone."
            )

    def require_categories(self, target: Target) -> None:
        if not target.family.is_categorical:
            raise ValueError(
                f"{self.outcome!r} holds numbers, and this takes categories. Bin it with `pd.cut`, or convert it with "
                "`.astype('category')`."
            )

    def _require_clones(self, target: Target, minimum: int, *, must_vary: bool) -> None:
        name, values = self.outcome, target.observed.values[target.observed.is_known]
        if target.family.is_categorical and len(target.columns) < 2:
            raise ValueError(
                f"Predicting {name!r} takes at least two categories among the descendants, and there is only "
                f"{listed(target.columns)}. Pass another `outcome`, or more `categories`."
            )
        if must_vary and len(values) > 1 and np.ptp(values, axis=0).max() <= 1e-12 * np.abs(values).max():
            raise ValueError(f"{name!r} is the same for the descendants of all clones. Pass an `outcome` that varies.")
        if target.family.of_clones and (found := np.count_nonzero(values)) < minimum:
            raise ValueError(
                f"Only {found} clones have a descendant in the `condition` or the `control`, and this takes at least "
                f"{minimum}. Call this before subsetting."
            )
        if len(values) < minimum:
            raise ValueError(
                f"Only {len(values)} clones have a descendant with such a value in {name!r}, and this takes at least "
                f"{minimum}. Label more late cells, or pass more `categories`."
            )


def _of_counts(target: Target, futures: Futures, arms: list[int], missed: Missed | None, *, paired: bool) -> Target:
    """With the models and means of survival or growth."""
    is_survival = target.family is SURVIVAL
    models = (counts.survival if is_survival else counts.growth)(futures, arms, missed, paired=paired)
    seen = [target.observed]
    if not is_survival or len(arms) > 1:
        seen = [futures.growth(arm) for arm in arms]
        seen = [replace(each, values=capped(each.values[:, 0], each.is_known)[:, None]) for each in seen]
    return replace(target, models=tuple(models), means=(_in_pairs(seen) if paired else tuple(seen),))


def _of_means(target: Target, readings: dict[str, list[Observed]], *, paired: bool) -> Target:
    """With the models and means of a fate or a number. Each of the `readings` has it in each arm."""
    models = [Model((differences(*arms),) if paired else tuple(arms), doubt=doubt) for doubt, arms in readings.items()]
    means = [_in_pairs(arms) if paired else tuple(arms) for arms in readings.values()]
    return replace(target, models=tuple(models), means=tuple(means))


def _in_pairs(arms: list[Observed]) -> tuple[Observed, ...]:
    return tuple(arm.weighted(arms[0].is_known & arms[1].is_known) for arm in arms)


def _counting_subjects(target: Target, clones: Clones) -> Target:
    """With the subjects that a test of it counts, none of which outweighs the others."""
    known = target.observed.is_known
    subjects = clones.counted(target.units, known, compares_arms=len(target.arms) > 1)
    if subjects is None:
        return target
    units = replace(target.units.with_subjects(subjects.codes), is_alone=False)
    fewest = min(units.count_subjects(known & arm.observed.is_known) for arm in target.arms)
    is_alone = fewest < MIN_IN_ARM or not units.select(known).by_subject
    return target.with_units(lambda own: replace(own, subject=units.subject, is_alone=is_alone)).balanced()
