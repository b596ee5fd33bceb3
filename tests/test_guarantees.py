"""Steps that a fit would hide, each against an answer worked out on arrays."""

from dataclasses import replace

import numpy as np
import pytest
from tables import observe

from cell2state_sc._core.compute.blocks import Blocks
from cell2state_sc._core.embed import heldout
from cell2state_sc._core.embed.evidence import Evidence
from cell2state_sc._core.infer.model import Model
from cell2state_sc._core.predict.comparison import Comparison
from cell2state_sc._core.predict.family import NUMBERS
from cell2state_sc._core.predict.predictor import cross_fit
from cell2state_sc._core.predict.target import Target


def test_a_comparison_of_arms_is_made_anew_without_each_fold():
    rng, n = np.random.default_rng(0), 200
    X, fold = rng.normal(size=(n, 3)).astype("f4"), np.arange(n) % 5
    drug, control = rng.normal(size=(2, n)) + X[:, 0]

    def without_first_fold(drug):
        arms = observe(drug, weights=np.arange(n) % 2), observe(control, weights=1 - np.arange(n) % 2)
        first, second = (Target.of(arm, NUMBERS) for arm in arms)
        target = Comparison.between(replace(first, models=(Model(arms),), means=(arms,)), second, X)
        stack = cross_fit(target, Blocks(X), X, 3, fold)[0][0].stack
        return np.r_[stack.mean, stack.coefficients.ravel()]

    changed = drug + 20 * (fold == 0) * X[:, 1]
    np.testing.assert_allclose(without_first_fold(changed), without_first_fold(drug), atol=1e-6)


@pytest.mark.parametrize(("pvalue", "n_predictive"), [(0.01, 2), (0.2, 0)])
def test_no_component_is_predictive_if_the_fit_fails_its_test(pvalue, n_predictive):
    test = heldout.Test(n_clones=100, r2=0.1, pvalue=pvalue, n_subjects=0, clone_pvalue=pvalue)
    assert Evidence({"fit": test}, np.array([0.1, 0.05, 0.001]), has_scale=True, n_arms=1).n_predictive == n_predictive
