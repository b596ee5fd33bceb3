"""The test of genes or groups against an outcome, by clone, with what a comparison of arms needs beside it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..compute.arrays import Array
from ..predict.association import Association, associate
from ..predict.target import Target


@dataclass(frozen=True)
class Findings:
    """Arrays are the target's columns x features."""

    association: Association
    unconfirmed: Array  # the p-values before the target's witnesses are heard
    pvalues: Array

    @classmethod
    def of(cls, target: Target, X: sp.csr_array, inflation: float = 1) -> "Findings":
        """`X` is clones x features, and all clones have weight. `inflation` multiplies the null's variance."""
        target = target.without_fitness(X)
        found = associate(X, target.working, target.information)
        own = found.pvalues(inflation)
        agreeing = [_agreeing(witness, X, found.scores, inflation) for witness in target.witnesses()]
        return cls(found, own, np.maximum(own, np.min(agreeing, axis=0)) if agreeing else own)


def _agreeing(witness: Target, X: sp.csr_array, scores: Array, inflation: float) -> Array:
    """Twice the one-sided p-value in the direction of the `scores`, which allows for up to two witnesses."""
    known = witness.observed.is_known
    witness = witness.select(known)
    found = associate(X[known], witness.working, witness.information)
    return np.where(found.scores * scores > 0, found.pvalues(inflation), 1)
