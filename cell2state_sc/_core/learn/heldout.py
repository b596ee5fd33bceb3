"""Does early state predict what clones did that the predictor never saw?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..compute.arrays import Array
from ..design.observed import Observed
from ..design.units import Units

# Clone A helps to predict B and B to predict A, so a sum of scores varies up to twice as much as independent ones.
MUTUAL = 2


@dataclass(frozen=True)
class Test:
    n_clones: int
    r2: float
    pvalue: float


@dataclass(frozen=True)
class Agreement:
    """Between held-out predictions p and observed values y, both without the nuisance. Those of other values add."""

    units: Units
    scores: Array  # for each clone, w p.y
    known: Array  # for each clone, whether it has a value
    squares: float  # the sum of w |p|^2
    total: float  # the sum of w |y|^2

    @classmethod
    def of(cls, observed: Observed, predicted: Array) -> "Agreement":
        """`predicted` has a row for each cell."""
        means = observed.units.clone_means(predicted)
        adjusted, weights = observed.adjust(means), observed.weights
        within = observed.cell_weights @ np.square(predicted - means[observed.units.clone]).sum(1)
        between = weights @ np.square(adjusted).sum(1)
        total = weights @ np.square(observed.residuals).sum(1)
        is_rounding = total <= 1e-20 * weights @ np.square(observed.values).sum(1)
        scores = weights * np.sum(adjusted * observed.residuals, axis=1)
        return cls(observed.units, scores * ~is_rounding, weights > 0, within + between, total * ~is_rounding)

    def __add__(self, other: "Agreement") -> "Agreement":
        scores, known = self.scores + other.scores, self.known | other.known
        return Agreement(self.units, scores, known, self.squares + other.squares, self.total + other.total)

    def test(self) -> Test:
        """R² is 1 - sum w |y - p|^2 / sum w |y|^2. The p-value is one-sided, for the mean score against zero."""
        clones = np.flatnonzero(self.known)
        scores = self.scores[clones]
        if self.total <= 0 or len(scores) < 2 or not scores.any():
            return Test(len(scores), 0.0, 1.0)
        mean = self.units.mean(scores[:, None], np.ones(len(scores)), clones)
        r2 = (2 * scores.sum() - self.squares) / self.total
        return Test(len(scores), float(r2), ndtr(-mean.value / np.sqrt(MUTUAL * mean.variance)).item())
