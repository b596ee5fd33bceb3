"""A question about an outcome, answered by the clones of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._adapter.arms import Arms
from ..._adapter.outcomes import Outcome
from ..._adapter.question import Question, require_clones, target_of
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

    def notes(self) -> list[str]:
        """For each column, why it cannot be tested. Empty if it can."""
        first, known = self.outcomes[0], self.target.observed.weights > 0
        if first.family == "mean":
            return [""]
        values = np.vstack([outcome.means[known & (outcome.counts > 0)] for outcome in self.outcomes])
        having = np.sum(values > 0, axis=0)
        lacking = having if first.family == "count" else np.sum(values < 1, axis=0)
        words = ("made this fate", "made another") if first.family == "shares" else ("survived", "vanished")
        return [
            f"only {min(counts)} clones {words[np.argmin(counts)]}" if min(counts) < association.MIN_CLONES else ""
            for counts in zip(having, lacking, strict=True)
        ]
