"""The embedding as one outcome sees it: a linear read-out of that outcome in every arm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compute.arrays import Array, descending_eigh, with_width
from ..embed.evidence import Evidence
from ..infer.estimate import SIGNIFICANT
from .predictor import cross_fit
from .target import Target


@dataclass(frozen=True)
class Lens:
    outcome: str
    readouts: Array  # (folds + 1) x (1 + components) x axes: without each fold, and last from all clones
    pvalue: float  # of the outcome in held-out clones
    n_vertices: int  # that those support

    @classmethod
    def learn(cls, outcome: str, arms: Sequence[Target], heldout: Array, evidence: Evidence, fold: Array) -> "Lens":
        """`heldout` and `fold` have a row for every cell."""
        fits = [cross_fit(arm, None, heldout, evidence.n_predictive, fold) for arm in arms]
        of_arms = [[predictor.stack.coefficients for predictor in predictors] for predictors, _ in fits]
        readouts = np.concatenate(of_arms, axis=2).astype("f8")  # The columns of all arms stand side by side.
        cells = arms[0].units.rows
        predicted = _read(readouts, heldout[cells], fold[cells])

        variances, axes = descending_eigh(np.atleast_2d(np.cov(predicted.T)))
        rank = min(evidence.n_predictive, np.sum(variances > 1e-8 * variances[0]))  # Shares that sum to 1 lack an axis.
        axes = with_width(axes[:, :rank], max(1, rank))
        tests = [test for (_, test), arm in zip(fits, arms, strict=True) if not arm.working.is_fixed]
        # The surest arm speaks for all, and pays for their number.
        pvalue = min([1.0, *(len(tests) * test.decisive for test in tests)])
        n_vertices = 0
        if pvalue < SIGNIFICANT and rank:
            spectrum = _spectrum(arms, predicted, axes)
            own = Evidence({"fit": min(tests, key=lambda test: test.decisive)}, spectrum, True, len(arms))
            n_vertices = 1 + max(1, int(np.sum(spectrum > own.line)))
        return cls(outcome, (readouts @ axes).astype("f4"), pvalue, n_vertices)

    @property
    def weakness(self) -> str:
        """Why the outcome deserves no vertices. Empty if it does."""
        if self.n_vertices:
            return ""
        return f"the embedding does not predict {self.outcome!r} in held-out clones or subjects (p = {self.pvalue:.2g})"

    def __call__(self, heldout: Array, fold: Array | int = -1) -> Array:
        """Cells x axes, each cell by the read-out that did not see its fold."""
        return _read(self.readouts, heldout, fold)


def _read(readouts: Array, rows: Array, fold: Array | int) -> Array:
    placed = readouts[-1, 0] + rows @ readouts[-1, 1:]
    for i, readout in enumerate(readouts[:-1]):
        own = np.flatnonzero(np.equal(fold, i))
        placed[own] = readout[0] + rows[own] @ readout[1:]
    return placed


def _spectrum(arms: Sequence[Target], predicted: Array, axes: Array) -> Array:
    """The share of the outcome's variance that the held-out predictions explain along each axis."""
    seen = [arm.working for arm in arms]
    residuals = np.hstack([each.residuals for each in seen])  # clones x columns
    weights = np.hstack([np.broadcast_to(each.weights[:, None], each.values.shape) for each in seen])
    of_clones = seen[0].units.clone_means(predicted)
    borders = np.cumsum([each.values.shape[1] for each in seen])[:-1]
    gains = []
    for axis in axes.T:
        parts = np.split(np.outer(of_clones @ axis, axis), borders, axis=1)
        part = np.hstack([each.adjust(own) for each, own in zip(seen, parts, strict=True)])
        gains.append(np.sum(weights * part * (2 * residuals - part)))
    return np.array(gains) / np.sum(weights * np.square(residuals))
