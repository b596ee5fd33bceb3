"""A question about an outcome, answered by the clones of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._adapter.arms import Arms
from ..._adapter.columns import only_clones
from ..._adapter.outcomes import Outcome
from ..._adapter.question import Question, require_clones, target_of
from ..._core.compute.arrays import Array
from ..._core.design.experiment import MIN_CLONES, Design
from ..._core.model.target import Target
from ..._core.stats import association
from ..._store.stored import Stored


@dataclass(frozen=True)
class Answer:
    fit: Stored
    design: Design
    arms: Arms | None
    outcomes: list[Outcome]  # in the condition, and in the control if there is one

    @classmethod
    def of(cls, fit: Stored, question: Question, covariates: Sequence[str] = ()) -> "Answer":
        design = fit.adjusted(covariates)
        return cls(fit, design, fit.record.arms, question.observe(fit.adata, design, fit.record.arms))

    @property
    def columns(self) -> list[str]:
        return self.outcomes[0].columns

    @cached_property
    def target(self) -> Target:
        rows = self.fit.heldout[self.design.early, : self.fit.evidence.n_proven]
        return target_of(self.outcomes, self.design, self.arms, rows)

    def require_clones(self, minimum: int = MIN_CLONES) -> None:
        require_clones(self.outcomes, self.arms, minimum)

    def notes(self, tested: Array) -> list[str]:
        """For each column, why the clones in the mask `tested` cannot test it. Empty if they can."""
        first = self.outcomes[0]
        if first.family == "mean":
            return [""]
        values = np.array([np.where(each.counts[:, None] > 0, each.means, np.nan)[tested] for each in self.outcomes])
        having = (values > 0).any(0).sum(0)
        lacking = having if first.family == "count" else (values < 1).any(0).sum(0)
        words = ("made this fate", "made another") if first.family == "shares" else ("survived", "vanished")
        return [
            f"{only_clones(min(counts))} {words[np.argmin(counts)]}" if min(counts) < association.MIN_CLONES else ""
            for counts in zip(having, lacking, strict=True)
        ]
