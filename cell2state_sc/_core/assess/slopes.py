"""How much an outcome changes with a feature of the clones, and how sure that is by the independent units."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri, stdtr, stdtrit

from ..compute.arrays import Array, slices
from ..design.observed import MAX_LEVERAGE, Observed
from ..predict.target import Target

DENSE_VALUES = 2**22  # in a chunk of features: 32 MB
ONE_SUBJECT_FREEDOM = 0.3  # Of two subjects, one then has seven eighths of the comparison.
MIN_FREEDOM = 0.05  # With so few degrees of freedom nothing is significant, and quantiles are still finite.


@dataclass(frozen=True)
class Slopes:
    """All are outcomes x features, and missing where the nuisance fixes the feature."""

    value: Array
    variance: Array  # the sandwich over the independent units
    freedom: Array  # its degrees of freedom
    floor: Array  # the variance if all clones were independent and equally noisy

    @classmethod
    def missing(cls, n_outcomes: int, n_features: int) -> "Slopes":
        return cls(*np.full((4, n_outcomes, n_features), np.nan))

    @classmethod
    def joined(cls, parts: list["Slopes"]) -> "Slopes":
        """With the features of all."""
        return cls(*(np.hstack([vars(part)[name] for part in parts]) for name in vars(parts[0])))

    def margin(self, inflation: float = 1) -> Array:
        """Half of the 95% interval. Units that agree by chance make it no narrower than the clones allow."""
        sandwich = stdtrit(self.freedom, 0.975) * np.sqrt(self.variance)
        return np.sqrt(inflation) * np.maximum(sandwich, ndtri(0.975) * np.sqrt(self.floor))

    def variance_for(self, level: float) -> Array:
        """That with which a normal test at this level is no surer than Student's."""
        return np.maximum(self.variance * np.square(stdtrit(self.freedom.clip(1), level) / ndtri(level)), self.floor)

    def pvalues(self, inflation: float = 1) -> Array:
        """Two-sided: a t-test over the units."""
        return 2 * stdtr(self.freedom, -np.abs(self.value) / np.sqrt(inflation * self.variance).clip(1e-300))


def _in_one_arm(observed: Observed, X: Array) -> tuple[Slopes, Array]:
    """The slopes, and each unit's part in their error: units x outcomes x features.

    With the nuisance taken out, unit s has u = sum w x y and d = sum w x^2. The slope is b = sum u / sum d, and the
    unit's error u - b d is scaled by its leverage h (Bell and McCaffrey). With the shares g = d / sum d there are
    (1 - sum g h) / sum g^2 degrees of freedom: one less than the units if they are alike, and none if one has all.
    """
    units, weights, Y = observed.units, observed.weights, observed.residuals
    x = observed.adjust(X)
    d = units.totals(np.square(x), weights)  # units x features
    total = np.where(d.sum(0) > 1e-9 * weights @ np.square(X), d.sum(0), np.nan)
    u = np.stack([units.totals(x, weights * y) for y in Y.T], axis=1)
    value, shares = u.sum(0) / total, d / total

    # A unit that differs from its stratum as a whole has also moved that stratum's mean, and the covariates' slopes.
    of_nuisance = units.totals(x, weights) * units.totals(x, observed.stratum_shares)
    for column in observed.basis.T:
        of_nuisance += np.square(units.totals(x, weights * column))
    leverage = (shares + of_nuisance / d.clip(1e-300)).clip(max=MAX_LEVERAGE)
    errors = (u - value * d[:, None]) / (total * np.sqrt(1 - leverage))[:, None]
    freedom = (1 - np.sum(shares * leverage, axis=0)) / np.square(shares).sum(0)

    unexplained = (weights @ np.square(Y))[:, None] - np.square(value) * total
    floor = unexplained.clip(0) / max(observed.freedom - 1, 1) / total
    freedom = np.broadcast_to(freedom.clip(MIN_FREEDOM), value.shape)
    return Slopes(value, np.square(errors).sum(0), freedom, floor), errors


def _between_arms(first: Observed, second: Observed, X: Array) -> Slopes:
    (one, errors), (other, others) = _in_one_arm(first, X), _in_one_arm(second, X)
    variance = np.square(errors - others).sum(0)
    parts = [np.maximum(each.variance, each.floor).clip(1e-100) for each in (one, other)]
    in_arm = [arm.units.totals(arm.weights) > 0 for arm in (first, second)]
    freedom = np.minimum(one.freedom, other.freedom)
    if not np.any(in_arm[0] & in_arm[1]):  # Welch's, unless one subject has an arm's feature and so shows no spread.
        welch = np.square(sum(parts)) / (np.square(parts[0]) / one.freedom + np.square(parts[1]) / other.freedom)
        freedom = np.where(freedom < ONE_SUBJECT_FREEDOM, freedom, welch)
    # What a clone shares between the arms cancels in the difference, and in its floor too.
    pair = np.sqrt(first.weights * second.weights)
    spreads = [np.sqrt(arm.weights @ np.square(arm.residuals)).clip(1e-150) for arm in (first, second)]
    correlation = (pair @ (first.residuals * second.residuals) / spreads[0] / spreads[1])[:, None]
    floor = one.floor + other.floor - 2 * correlation * np.sqrt(one.floor * other.floor)
    return Slopes(one.value - other.value, variance, freedom, floor.clip(0))


def slopes(arms: list[Observed], X: sp.csr_array) -> Slopes:
    """Of the values of one arm on each column of `X`, or those of the first of two arms less those of the second."""
    n_clones, n_outcomes = arms[0].values.shape
    step = max(1, DENSE_VALUES // max(n_clones, arms[0].units.n_units * n_outcomes))
    columns, parts = X.tocsc(), []
    for features in slices(X.shape[1], step):
        dense = columns[:, features].toarray(order="C").astype("f8")
        parts.append(_in_one_arm(arms[0], dense)[0] if len(arms) == 1 else _between_arms(arms[0], arms[1], dense))
    return Slopes.joined(parts)


def effects_of(target: Target, X: sp.csr_array) -> Slopes:
    """The slopes on a few features, on the scale where arms are compared. On a log scale each takes its own fit."""
    if not X.shape[0]:
        return Slopes.missing(len(target.columns), X.shape[1])
    if not target.arms[0].family.of_clones:
        return slopes(target.linearised(), X)

    def of_one(column: sp.csr_array) -> Slopes:
        feature = column.toarray()[:, 0]
        return slopes(target.linearised(feature), column) if np.ptp(feature) else Slopes.missing(1, 1)

    return Slopes.joined([of_one(X[:, [feature]]) for feature in range(X.shape[1])])
