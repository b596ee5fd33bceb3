"""`outcome`, `categories`, `condition` and `control`, read in one way for every tool that takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _log
from .._core.compute.arrays import Array
from .._core.design.experiment import MIN_CLONES, Design
from .._core.model.contrast import Contrast
from .._core.model.target import Target
from .arms import Arms
from .columns import listed, text
from .outcomes import Outcome, is_stored

OF_CLONES = ("survival", "growth")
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

    def is_of_clones(self, adata: AnnData) -> bool:
        return isinstance(self.outcome, str) and self.outcome in OF_CLONES and not is_stored(adata, self.outcome)

    def observe(self, adata: AnnData, design: Design, arms: Arms | None) -> list[Outcome]:
        """For the clones of `design`, the outcome in the condition, and then in the control if there is one."""
        numbers = self.arm_numbers(arms)
        if self.is_of_clones(adata):
            return [self._of_clones(design, arm) for arm in numbers]
        return self.of_descendants(adata, design.late, design.late_clone, design.late_arm, design.n_clones, numbers)

    def of_descendants(
        self, adata: AnnData, rows: Array, clone: Array, arm: Array, n_clones: int, numbers: list[int]
    ) -> list[Outcome]:
        """The arms are read together, so that they have the same columns."""
        unit = np.select([arm == number for number in numbers], range(len(numbers)), -1)
        kept = unit >= 0
        unit = unit[kept] * n_clones + clone[kept]
        found = Outcome.of(adata, rows[kept], unit, len(numbers) * n_clones, self.outcome, self.categories)
        return [found.select(slice(i * n_clones, (i + 1) * n_clones)) for i in range(len(numbers))]

    def _of_clones(self, design: Design, arm: int) -> Outcome:
        if self.categories is not None:
            raise ValueError(f"{self.outcome!r} has no categories. Leave `categories` out.")
        counts, exposed = design.n_late_in(arm), design.exposed[:, arm]
        if self.outcome == "growth":
            return Outcome("growth", ["growth"], "count", counts[:, None] * 1.0, exposed * 1, counts)
        if exposed.any() and (share := np.mean(design.linked[exposed])) > NEARLY_ALL:
            _log.warn(
                f"{share:.0%} of the source clones have a descendant. Your pipeline has probably dropped the clones "
                "that vanished, and survival means little without them."
            )
        return Outcome("survival", ["survival"], "survival", (counts[:, None] > 0) * 1.0, exposed * 1, counts)


def target_of(outcomes: list[Outcome], design: Design, arms: Arms | None, rows: Array) -> Target:
    """`rows` are the early cells' proven components, which only a comparison of arms reads."""
    first, *others = (outcome.target(design) for outcome in outcomes)
    if not others or arms is None:
        return first
    pair = first.observed, others[0].observed
    contrast = Contrast(pair, first.family, design.early_means(rows), arms.paired)
    return replace(first, family="mean", contrast=contrast).refitted()


def require_clones(outcomes: list[Outcome], arms: Arms | None, minimum: int = MIN_CLONES) -> None:
    for outcome in outcomes:
        outcome.require_clones(minimum)
    if len(outcomes) == 2 and arms is not None and arms.paired:
        n_pairs = np.count_nonzero(outcomes[0].counts * outcomes[1].counts)
        if n_pairs < minimum:
            raise ValueError(
                f"Only {n_pairs} clones have {outcomes[0].name!r} in both arms. They are compared in pairs, which "
                f"takes at least {minimum}. Leave `control` out to look at each arm alone."
            )
