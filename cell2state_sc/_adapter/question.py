"""`outcome`, `categories`, `condition` and `control`, read in one way for every tool that takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _log
from .._core.design.futures import Futures
from .._core.design.units import MIN_CLONES
from .._core.predict.family import FATES, GROWTH, NUMBERS, SURVIVAL
from .._core.predict.target import Target
from . import empty_arms
from .arms import Arms
from .clones import Clones
from .columns import Labels, listed, text
from .outcomes import as_fates, as_floats, chosen_fates, is_numeric, is_stored, values_of

OF_CLONES = ("survival", "growth")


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
                raise ValueError(
                    "`condition` names an arm, and the fit has none. To ask about the fit's target time, leave out "
                    "`condition` and `control`. For drugs, fit with `condition_key`."
                )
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

    def is_paired(self, arms: Arms | None) -> bool:
        """Whether it compares the same clones in two arms."""
        return self.control is not None and arms is not None and arms.paired

    def at_risk(self, futures: Futures, arms: Arms | None) -> Futures:
        """For survival and growth. A filter on clone size treats the two arms of a clone alike."""
        return futures if self.is_paired(arms) else futures.beyond_filter()

    def is_of_clones(self, adata: AnnData) -> bool:
        return isinstance(self.outcome, str) and self.outcome in OF_CLONES and not is_stored(adata, self.outcome)

    def observe(self, adata: AnnData, futures: Futures, clones: Clones, *, all_occur: bool = True) -> list[Target]:
        """The outcome in the condition, and then in the control if there is one.

        `all_occur` refuses `categories` that no descendant has, and an outcome that none has.
        """
        arms = clones.arms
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
            empty_arms.require_decided(futures, clones, numbers)
            return self._of_clones(self.at_risk(futures, arms), numbers, paired=self.is_paired(arms))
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
        if not n_known and all_occur:
            raise ValueError(
                f"No descendant has a value in {self.outcome!r}. Pass an `outcome` that is set for the late cells."
            )
        if n_lacking := len(values) - n_known:
            _log.detail(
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

    def _of_clones(self, futures: Futures, numbers: list[int], *, paired: bool) -> list[Target]:
        if self.categories is not None:
            raise ValueError(f"{self.outcome!r} has no categories. Leave `categories` out.")
        totals = futures.totals[futures.exposed[:, numbers].any(1)]
        if futures.cells and not paired and totals.all() and np.sum(totals == 1) >= MIN_CLONES:
            _log.warn(
                "Every source clone has a descendant, though many have just one. So the clones that vanished were "
                f"dropped, and this is {self.outcome} among those that were seen again. Keep all barcoded early cells."
            )
        if self.outcome == "growth":
            return [Target.of(futures.growth(arm), GROWTH, ["growth"]) for arm in numbers]
        return [Target.of(futures.survival(arm), SURVIVAL, ["survival"]) for arm in numbers]

    def require_categories(self, target: Target) -> None:
        if not target.family.is_categorical:
            raise ValueError(
                f"{self.outcome!r} holds numbers, and this takes categories. Bin it with `pd.cut`, or convert it with "
                "`.astype('category')`."
            )
