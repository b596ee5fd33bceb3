"""Steps that a fit would hide, each against an answer worked out on arrays."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import ttest_1samp
from tables import compare, mean_of, observe

from cell2state_sc._core.assess import intervals
from cell2state_sc._core.compute.blocks import Blocks
from cell2state_sc._core.embed import heldout
from cell2state_sc._core.embed.evidence import Evidence
from cell2state_sc._core.predict.association import associate
from cell2state_sc._core.predict.family import GROWTH, NUMBERS, SURVIVAL
from cell2state_sc._core.predict.predictor import cross_fit


def test_clones_are_permuted_among_those_of_their_size():
    """Large clones vary more in their outcome, and weigh more. Among all clones the null would be too narrow."""
    rng, sizes = np.random.default_rng(0), np.repeat([1, 9], 400)
    x, y = rng.normal(size=800), rng.normal(size=800) * np.repeat([0.2, 1], 400)
    observed = observe(y, np.sqrt(sizes), clone=np.repeat(np.arange(800), sizes))
    a, b = observed.weights * observed.adjust(x[:, None])[:, 0], observed.residuals[:, 0]
    shuffled = np.hstack([rng.permuted(np.tile(half, (5000, 1)), axis=1) for half in np.split(b, 2)])
    score = associate(sp.csr_array(x[:, None]), observed).scores.item()
    assert score == pytest.approx(a @ b / np.std(shuffled @ a), rel=0.04)


def test_scores_allow_for_the_degrees_of_freedom_of_the_nuisance():
    rng, n = np.random.default_rng(0), 40
    observed = observe(rng.normal(size=(n, 200)), stratum=np.arange(n) % 10, covariates=rng.normal(size=(n, 10)))
    scores = associate(sp.csr_array(rng.normal(size=(n, 200))), observed).scores
    assert scores.std() == pytest.approx(1, abs=0.05)


def test_a_difference_between_arms_is_as_unsure_as_the_smaller_arm():
    """The large arm has no noise, so the interval is Student's for the four clones of the small one."""
    values = np.r_[1, 2, 4, 9, np.zeros(400)][:, None]
    small, large = mean_of(values, np.arange(404) < 4), mean_of(values, np.arange(404) >= 4)
    expected = ttest_1samp(values[:4, 0], 0).confidence_interval()
    np.testing.assert_allclose(np.ravel(intervals.difference(small, large, NUMBERS)[1:]), expected)
    np.testing.assert_allclose(np.ravel(intervals.difference(large, small, NUMBERS)[1:]), -np.flip(expected))


def test_a_comparison_of_arms_is_made_anew_without_each_fold():
    rng, n = np.random.default_rng(0), 200
    X, fold = rng.normal(size=(n, 3)).astype("f4"), np.arange(n) % 5
    drug, control = rng.normal(size=(2, n)) + X[:, 0]

    def without_first_fold(drug):
        arms = observe(drug, weights=np.arange(n) % 2), observe(control, weights=1 - np.arange(n) % 2)
        stack = cross_fit(compare(arms, NUMBERS, X, paired=False), Blocks(X), X, 3, fold)[0][0].stack
        return np.r_[stack.mean, stack.coefficients.ravel()]

    np.testing.assert_allclose(
        without_first_fold(drug + 20 * (fold == 0) * X[:, 1]), without_first_fold(drug), atol=1e-6
    )


@pytest.mark.parametrize("family", [NUMBERS, GROWTH, SURVIVAL])
def test_arms_are_compared_within_replicates(family):
    """The drug's arm was sampled nine times as deeply in one replicate. Within each, the arms are alike."""
    rng, replicate = np.random.default_rng(0), np.arange(4000) % 2
    counts = rng.poisson(np.where(replicate, 0.9, 0.1)), rng.poisson(0.3, 4000)
    arms = tuple(observe(n > 0 if family == SURVIVAL else n, stratum=replicate) for n in counts)
    difference = compare(arms, family, np.empty((4000, 0))).observed
    means = [
        np.average(difference.values[replicate == r, 0], weights=difference.weights[replicate == r]) for r in (0, 1)
    ]
    assert means[0] == pytest.approx(means[1], abs=0.15)


@pytest.mark.parametrize(("pvalue", "n_proven"), [(0.01, 2), (0.2, 0)])
def test_no_component_is_proven_if_the_fit_fails_its_test(pvalue, n_proven):
    test = heldout.Test(n_clones=100, r2=0.1, pvalue=pvalue, n_subjects=0, clone_pvalue=pvalue)
    assert Evidence({"fit": test}, np.array([0.1, 0.05, 0.001]), has_scale=True, n_arms=1).n_proven == n_proven
