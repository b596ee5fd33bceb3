"""Does early state predict what clones did that the predictor never saw?"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import Units
from ..infer.jackknife import Jackknife
from ..infer.sandwich import Sandwich
from ..infer.variance import CROSS_FIT_INFLATION, ONE_SAMPLE, Clusters, SampleSpread, Variance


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
    samples: SampleSpread = ONE_SAMPLE  # of the sum of the scores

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
        samples = _of_samples(observed, adjusted)
        return cls(observed.units, scores * ~is_rounding, weights > 0, within + between, total * ~is_rounding, samples)

    def __add__(self, other: "Agreement") -> "Agreement":
        scores, known = self.scores + other.scores, self.known | other.known
        squares, total = self.squares + other.squares, self.total + other.total
        return Agreement(self.units, scores, known, squares, total, self.samples + other.samples)

    def test(self, *, over_replicates: bool = False) -> Test:
        """R² is 1 - sum w |y - p|^2 / sum w |y|^2. The p-value is one-sided, for the mean score against zero.

        `over_replicates`, it must also hold from one replicate to the next.
        """
        units, scores = self.units.select(self.known), self.scores[self.known]
        gains, total = 2 * scores - self.squares[self.known], self.total[self.known]
        r2, by_clone, pvalue, margin = 0.0, 1.0, 1.0, np.nan
        if total.any() and len(scores) > 1 and scores.any():
            r2 = float(gains.sum() / total.sum())
            spread = _spread_of_sum((gains - r2 * total) / total.sum(), units)
            margin = float(stdtrit(spread.freedom, 0.975) * np.sqrt(CROSS_FIT_INFLATION * spread.value))
            pvalue = by_clone = _pvalue(
                units.without_subjects(), scores, self.samples, over_replicates and not units.by_subject
            )
            if units.by_subject:
                pvalue = max(by_clone, _pvalue(units, scores, self.samples, over_replicates))
        pvalue = np.nan if units.lacks_subjects else pvalue
        return Test(len(scores), r2, pvalue, units.count_subjects(slice(None)), by_clone, margin)


def _of_samples(observed: Observed, predicted: Array) -> SampleSpread:
    """`predicted` is clones x columns, and was learned from the same samples."""
    if (jackknife := Jackknife.of(observed)) is None:
        return ONE_SAMPLE
    learned = jackknife.over_states(observed)[1].sum() * (observed.weights @ np.square(predicted).sum(1))
    return jackknife.spread_of_scores(predicted).at_least(learned)


def _spread_of_sum(scores: Array, units: Units) -> Variance:
    """From a score for each clone, the variance of their sum, by Welch over arms."""
    totals, arm = units.totals(scores), np.zeros(units.n_units, int)
    if units.by_subject:
        arm[units.unit] = pd.factorize(units.subject_arm)[0]
        arm *= np.bincount(arm).min() > 1  # One subject shows no spread of its own.
    in_arms = arm == np.arange(arm.max() + 1)[:, None]
    return reduce(add, (Sandwich.of(totals * own, own / own.sum()).spread for own in in_arms))


def _pvalue(units: Units, scores: Array, samples: SampleSpread, over_replicates: bool) -> float:
    """A subject with a large random effect is predicted by the others and shifts theirs, which evens out the scores.

    With f degrees of freedom, that shrinks the scores' standard deviation by (f - 1) / f.
    """
    by_clone, by_cluster = Variance(_spread_of_sum(scores, units.without_subjects()).value), None
    clusters = Clusters.of(units, np.ones(len(scores), bool))
    if units.by_subject:
        spread = _spread_of_sum(scores, units)
        by_cluster = replace(spread, value=spread.value / np.square(1 - 1 / spread.freedom).clip(1e-12))
    elif over_replicates and clusters.of_clones is not None:
        by_cluster = Sandwich.of_clones(scores[:, None], np.ones(len(scores)), clusters.of_clones).spread
    found = clusters.levels(by_clone, by_cluster, samples).estimate(np.array([scores.sum()]), CROSS_FIT_INFLATION)
    return float(ndtr(-found.z.item()))
