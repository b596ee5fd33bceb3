"""Does early state predict what clones did that the predictor never saw?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import Units
from ..infer.sandwich import Sandwich, has_replicates, welch

# Unit A helps to predict B and B to predict A, so a sum of scores varies up to twice as much as independent ones.
MUTUAL = 2


@dataclass(frozen=True)
class Test:
    n_clones: int
    r2: float
    pvalue: float  # missing if there are subjects, but too few
    n_subjects: int  # 0 if clones are the units
    clone_pvalue: float  # as if clones were the units
    margin: float = np.nan  # half of R²'s 95% interval

    @property
    def units(self) -> str:
        """What was held out."""
        return "subjects" if self.n_subjects and np.isfinite(self.pvalue) else "clones"

    @property
    def decisive(self) -> float:
        """The p-value that decides about vertices. Of too few subjects, those describe these subjects alone."""
        return self.clone_pvalue if np.isnan(self.pvalue) else self.pvalue


@dataclass(frozen=True)
class Agreement:
    """Between held-out predictions p and observed values y, both without the nuisance. Those of other values add."""

    units: Units
    scores: Array  # for each clone, w p.y
    known: Array  # for each clone, whether it has a value
    squares: Array  # for each clone, w |p|^2
    total: Array  # for each clone, w |y|^2

    @classmethod
    def of(cls, observed: Observed, predicted: Array) -> "Agreement":
        """`predicted` has a row for each cell."""
        means = observed.units.clone_means(predicted)
        adjusted, weights = observed.adjust(means), observed.weights
        within = weights * observed.units.clone_means(np.square(predicted - means[observed.units.clone]).sum(1))
        between = weights * np.square(adjusted).sum(1)
        total = weights * np.square(observed.residuals).sum(1)
        is_rounding = total.sum() <= 1e-20 * weights @ np.square(observed.values).sum(1)
        scores = weights * np.sum(adjusted * observed.residuals, axis=1)
        return cls(observed.units, scores * ~is_rounding, weights > 0, within + between, total * ~is_rounding)

    def __add__(self, other: "Agreement") -> "Agreement":
        scores, known = self.scores + other.scores, self.known | other.known
        return Agreement(self.units, scores, known, self.squares + other.squares, self.total + other.total)

    def test(self, *, over_replicates: bool = False) -> Test:
        """R² is 1 - sum w |y - p|^2 / sum w |y|^2. The p-value is one-sided, for the mean score against zero.

        `over_replicates`, it must also hold from one replicate to the next.
        """
        units, scores = self.units.select(self.known), self.scores[self.known]
        gains, total = 2 * scores - self.squares[self.known], self.total[self.known]
        r2, by_clone, pvalue, margin = 0.0, 1.0, 1.0, np.nan
        if total.any() and len(scores) > 1 and scores.any():
            r2 = float(gains.sum() / total.sum())
            spread, freedom = _spread_of_sum((gains - r2 * total) / total.sum(), units)
            margin = float(stdtrit(freedom, 0.975) * np.sqrt(MUTUAL * spread))
            variance, freedom = _spread_of_sum(scores, units.without_subjects())[0], 1e9
            if over_replicates and has_replicates(units, total):
                sandwich = Sandwich.of_clones(scores[:, None], np.ones(len(scores)), units.stratum)
                variance, freedom = (each.item() for each in sandwich.beyond(np.array([variance])))
            pvalue = by_clone = float(stdtr(freedom, -scores.sum() / np.sqrt(MUTUAL * variance)))
            if units.by_subject:  # Subjects that agree by chance are no surer than their clones.
                pvalue = max(by_clone, _by_subject(units, scores))
        pvalue = np.nan if units.lacks_subjects else pvalue
        return Test(len(scores), r2, pvalue, units.count_subjects(slice(None)), by_clone, margin)


def _spread_of_sum(scores: Array, units: Units) -> tuple[float, float]:
    """From a score for each clone, the variance of their sum and its degrees of freedom, by Welch over arms."""
    totals, arm = units.totals(scores), np.zeros(units.n_units, int)
    if units.by_subject:
        arm[units.unit] = pd.factorize(units.subject_arm)[0]
        arm *= np.bincount(arm).min() > 1  # One subject shows no spread of its own.
    parts = [Sandwich.of(totals * own, own / own.sum()) for own in arm == np.arange(arm.max() + 1)[:, None]]
    variance, freedom = welch(parts)
    return float(variance), float(freedom)


def _by_subject(units: Units, scores: Array) -> float:
    """Student's test. A lucky subject is predicted by the others and lifts theirs, which evens out their scores.

    With f degrees of freedom, that shrinks the scores' spread by (f - 1) / f.
    """
    variance, freedom = _spread_of_sum(scores, units)
    return float(stdtr(freedom, -scores.sum() / np.sqrt(MUTUAL * variance) * (freedom - 1) / freedom))
