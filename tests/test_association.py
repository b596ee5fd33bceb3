"""The test by clone behind `fate_markers` and `vertex_fates`, and the intervals, on arrays."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import binom, false_discovery_control
from tables import compare, mean_of, observe

from cell2state_sc._core.assess import intervals
from cell2state_sc._core.predict.association import adjusted, adjusted_by_side, associate
from cell2state_sc._core.predict.family import FATES, GROWTH, NUMBERS, SURVIVAL


@pytest.mark.parametrize("n_strata", [1, 2])
def test_pvalues_follow_brute_force_permutation_for_sparse_genes_and_rare_fates(n_strata):
    rng, n = np.random.default_rng(0), 50
    stratum = np.arange(n) * n_strata // n
    fate = (np.arange(n) % 9 == 0) * rng.uniform(0.3, 1, n)
    detected = rng.random((n, 400)) < 0.12 + fate[:, None] * np.linspace(0, 0.9, 400)
    X = (detected * rng.gamma(3, 0.5, detected.shape))[:, detected.sum(0) >= 5]
    ours = associate(sp.csr_array(X), observe(fate, stratum=stratum)).pvalues()[0]

    centred = fate - (np.bincount(stratum, fate) / np.bincount(stratum))[stratum]
    shuffled = np.hstack([rng.permuted(np.tile(centred[stratum == s], (50_000, 1)), axis=1) for s in range(n_strata)])
    exact = 2 * np.mean(shuffled @ X >= centred @ X, axis=0)
    tail = (exact > 2e-4) & (exact < 0.05)
    assert tail.sum() > 100
    ratio = ours[tail] / exact[tail]
    assert ratio.min() > 0.6
    assert np.median(ratio) < 2


def test_slopes_and_correlations_are_those_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    stratum, weights, covariates = np.arange(80) % 3, rng.uniform(0.5, 1, 80), rng.normal(size=(80, 2))
    y, X = rng.normal(size=80) + covariates[:, 0] + stratum, rng.poisson(1 + stratum[:, None], (80, 4))
    found = associate(sp.csr_array(X), observe(y, weights, stratum, covariates))

    roots = np.sqrt(weights)[:, None]
    nuisance, both = roots * np.c_[np.eye(3)[stratum], covariates], roots * np.c_[y, X]
    left = both - nuisance @ np.linalg.lstsq(nuisance, both, rcond=None)[0]
    products = left.T @ left
    np.testing.assert_allclose(found.slopes[0], products[0, 1:] / products[0, 0])
    np.testing.assert_allclose(found.correlations[0], products[0, 1:] / np.sqrt(products[0, 0] * np.diag(products)[1:]))


def test_what_the_strata_fix_has_no_pvalue():
    stratum = np.arange(40) % 2
    X = np.c_[np.zeros(40), 1 + stratum, np.arange(40)]
    found = associate(sp.csr_array(X), observe(np.c_[np.arange(40) % 7, stratum], stratum=stratum))
    assert np.isnan(found.pvalues()).tolist() == [[True, True, False], [True, True, True]]


@pytest.mark.parametrize(
    ("family", "control", "is_embedded"), [(SURVIVAL, 0.1, True), (SURVIVAL, 0.7, True), (GROWTH, 0.3, False)]
)
def test_a_rare_fit_state_is_no_difference_between_arms(family, control, is_embedded):
    rng, pvalues = np.random.default_rng(0), []
    is_fit = np.arange(1000) < 50
    for _ in range(120):
        counts = (rng.poisson(hazard * (1 + 2 * is_fit)) for hazard in (0.1, control))
        arms = tuple(observe(n > 0 if family == SURVIVAL else n) for n in counts)
        target = compare(arms, family, 1.0 * is_fit[:, None] * is_embedded)
        pvalues.append(associate(sp.csr_array(is_fit[:, None]), target.observed, target.information).pvalues())
    assert np.sum(np.array(pvalues) < 0.05) <= binom.ppf(0.95, len(pvalues), 0.05)


def test_adjusted_pvalues_are_scipys():
    pvalues = np.random.default_rng(0).random(200).round(2) ** 3
    np.testing.assert_allclose(adjusted(pvalues), false_discovery_control(pvalues))
    np.testing.assert_allclose(adjusted(np.r_[np.nan, pvalues]), np.r_[np.nan, false_discovery_control(pvalues)])
    np.testing.assert_allclose(adjusted(pvalues, 300), false_discovery_control(np.r_[pvalues, np.ones(100)])[:200])
    assert np.isnan(adjusted(np.full(2, np.nan))).all()


def test_many_lower_genes_do_not_let_a_higher_one_in():
    pvalues = np.r_[np.full(99, 1e-9), 0.01]
    assert adjusted_by_side(pvalues, pvalues > 1e-3)[-1] == pytest.approx(1)


def experiments(values):
    """Each column is an experiment. A third of the clones lie only partly in the group."""
    return mean_of(values, np.where(np.arange(len(values)) % 3, 1, 0.4))


@pytest.mark.parametrize(
    ("family", "truth", "draw"),
    [
        (NUMBERS, 3, lambda rng, shape: rng.normal(3, 2, shape)),
        (SURVIVAL, 0.05, lambda rng, shape: rng.random(shape) < 0.05),
        (FATES, 0.2, lambda rng, shape: rng.binomial(5, rng.beta(0.3, 1.2, shape)) / 5),
        (GROWTH, 1.5, lambda rng, shape: rng.negative_binomial(0.5, 0.25, shape)),
    ],
)
@pytest.mark.parametrize("n_clones", [15, 100])
def test_intervals_cover_the_truth(family, truth, draw, n_clones):
    found = experiments(draw(np.random.default_rng(0), (n_clones, 3000)))
    mean, (low, high) = found.value, family.interval(found)
    assert ((low <= mean) & (mean <= high)).all()
    assert 0.91 < np.mean((low <= truth) & (truth <= high)) < 0.985


@pytest.mark.parametrize("family", [NUMBERS, GROWTH, SURVIVAL])
def test_intervals_of_a_difference_cover_the_truth_in_pairs(family):
    rng, shape = np.random.default_rng(0), (150, 3000)
    shared = rng.gamma(1, 1, shape)
    first, second = {
        NUMBERS: lambda: (3 * shared + rng.normal(np.log(3), 1, shape), 3 * shared + rng.normal(0, 1, shape)),
        GROWTH: lambda: (rng.poisson(6 * shared), rng.poisson(2 * shared)),
        SURVIVAL: lambda: (shared < 0.9, shared < 0.3),
    }[family]()
    _, low, high = intervals.difference(experiments(first), experiments(second), family)
    assert 0.925 < np.mean((low <= np.log(3)) & (np.log(3) <= high)) < 0.975
