"""Subjects as the independent units, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, ttest_1samp, ttest_ind
from tables import observe

from cell2state_sc._core.assess.disagreement import carriers, disagree
from cell2state_sc._core.assess.grouping import permutation_test
from cell2state_sc._core.assess.slopes import slopes
from cell2state_sc._core.embed.heldout import Agreement
from cell2state_sc._core.embed.ridge import Ridge

seeds = st.integers(0, 10_000)


def of_subjects(observed, subject, arm=None):
    return replace(observed, units=replace(observed.units, subject=subject, arm=arm))


def at_most_by_chance(pvalues):
    return np.sum(np.array(pvalues) < 0.05) <= binom.ppf(0.99, len(pvalues), 0.05)


@given(seeds, st.integers(4, 30), st.booleans())
def test_no_fold_half_sign_or_resample_splits_a_subject(seed, n_subjects, are_strata):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(n_subjects), rng.integers(1, 9, n_subjects)))
    units = of_subjects(observe(subject, stratum=subject * are_strata), subject, subject % 2).units
    known = np.ones(len(subject), bool)
    fold, half = units.deal(known, rng), units.halve(known, rng)
    for values in (fold, half, units.signs(1, rng)[:, 0], units.resamples(1, rng)[0]):
        assert len(set(zip(subject, values, strict=True))) == n_subjects
    assert len(set(fold)) == min(5, n_subjects)
    assert all(set(half[subject % 2 == arm]) == {True, False} for arm in (0, 1))


def test_no_subject_weighs_more_than_the_median_one():
    subject = np.repeat(np.arange(5), [600, 60, 50, 40, 2])
    balanced = of_subjects(observe(subject), subject).balanced()
    np.testing.assert_allclose(np.bincount(subject, balanced.weights), [50, 50, 50, 40, 2])


@given(seeds, st.integers(3, 12))
def test_slopes_of_like_patients_give_students_test_of_their_effects(seed, n_subjects):
    rng, subject, x = (
        np.random.default_rng(seed),
        np.repeat(np.arange(n_subjects), 20),
        np.tile([0, 1], 10 * n_subjects),
    )
    y = rng.normal(size=n_subjects)[subject] * x + rng.normal(size=len(x)) + subject
    found = slopes([of_subjects(observe(y, stratum=subject), subject)], sp.csr_array(x[:, None]))
    effects = np.diff(y.reshape(n_subjects, 10, 2)).mean((1, 2))
    assert found.value.item() == pytest.approx(effects.mean())
    assert found.pvalues().item() == pytest.approx(ttest_1samp(effects, 0).pvalue)


@given(seeds)
def test_slopes_in_two_arms_of_mice_give_welchs_test(seed):
    rng, subject, x = np.random.default_rng(seed), np.repeat(np.arange(8), 20), np.tile([0, 1], 80)
    y = rng.normal(size=8)[subject] * x + 0.01 * rng.normal(size=160)
    arms = [of_subjects(observe(y, own, subject), subject) for own in (subject < 3, subject >= 3)]
    effects = np.diff(y.reshape(8, 10, 2)).mean((1, 2))
    expected = ttest_ind(effects[:3], effects[3:], equal_var=False).pvalue
    assert slopes(arms, sp.csr_array(x[:, None])).pvalues().item() == pytest.approx(expected)


def test_a_feature_that_one_mouse_of_an_arm_has_gives_no_finding():
    rng, subject, x = np.random.default_rng(0), np.repeat(np.arange(10), 200), np.tile([0, 1], 1000)
    x *= subject < 6
    y = (3 * (subject == 5) + rng.normal(0, 0.1, 10)[subject]) * x + rng.normal(0, 0.1, 2000)
    arms = [of_subjects(observe(y, own, subject), subject) for own in (subject < 5, subject >= 5)]
    assert slopes(arms, sp.csr_array(x[:, None])).pvalues().item() > 0.5


def test_an_even_draw_takes_its_loss_from_the_largest_subjects():
    subject = np.repeat(np.arange(4), [5000, 300, 60, 40])
    drawn = of_subjects(observe(subject), subject).units.draw_evenly(500, np.random.default_rng(0))
    assert np.bincount(subject[drawn]).tolist() == [200, 200, 60, 40]


def test_slopes_between_founders_give_students_test_of_their_means():
    means, subject = np.random.default_rng(0).normal(size=8), np.repeat(np.arange(8), 5)
    found = slopes([of_subjects(observe(means[subject]), subject)], sp.csr_array(subject[:, None] < 4))
    assert found.pvalues().item() == pytest.approx(ttest_ind(means[:4], means[4:]).pvalue)


@pytest.mark.parametrize(
    "arms", [[0] * 3, [0] * 4, [0] * 12, [0, 0, 1, 1], [0, 0, 0, 1, 1, 1], [0] * 3 + [1] * 9], ids=len
)
def test_the_held_out_test_keeps_its_level_where_subjects_differ_in_one_effect(arms):
    """The worst case: each subject has many clones, and is predicted by the others' mean effect."""
    rng, arm, n = np.random.default_rng(0), np.array(arms), len(arms)
    subject, fold = np.repeat(np.arange(n), 100), np.arange(n) % 5
    units = of_subjects(observe(subject), subject, arm[subject]).units
    code = arm - arm.mean() if arm.any() else np.ones(n)

    def pvalue(difference):
        effects = rng.normal(size=n) + difference * (arm if arm.any() else 1)
        means = [[effects[(fold != own) & (arm == each)].mean() for each in set(arms)] for own in fold]
        predicted = np.diff(means, prepend=0)[:, -1]
        scores = predicted * code * (effects - effects.mean() * arm.any())
        return Agreement(units, scores[subject], subject >= 0, *np.ones((2, len(subject)))).test().pvalue

    assert at_most_by_chance([pvalue(0) for _ in range(500)])
    assert np.median([pvalue(30) for _ in range(30)]) < 0.05


def test_ridge_leaves_out_whole_founders():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(12), [2, 5, 9] * 4)
    features, y = rng.normal(size=(12, 8))[subject], rng.normal(size=12)[subject] + rng.normal(size=len(subject))
    weights = rng.uniform(0.5, 2, len(y))
    errors = Ridge(features, of_subjects(observe(y, weights), subject)).left_out(np.array([0.5]))[1].ravel()
    X = np.c_[features, np.ones(len(y))]
    for founder in range(12):
        weighted = X.T * weights * (subject != founder)
        coefficients = np.linalg.solve(weighted @ X + np.diag([0.5] * 8 + [0]), weighted @ y)
        np.testing.assert_allclose(errors[subject == founder], (X @ coefficients - y)[subject == founder], atol=2e-3)


def test_the_test_of_a_grouping_keeps_its_level_among_founders_and_finds_a_link():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(16), 8)
    units, groups = of_subjects(observe(subject), subject).units, sp.csr_array(np.eye(2)[subject % 2])

    def pvalue(link):
        rows = (rng.normal(size=16) + link * (np.arange(16) % 2))[subject, None] + 0.3 * rng.normal(size=(128, 1))
        return permutation_test([groups], [rows], units, lambda sums: np.ptp(sums[..., 0], axis=-1), rng)[2].item()

    assert at_most_by_chance([pvalue(0) for _ in range(20)])
    assert pvalue(4) < 0.01


def test_replicates_that_agree_are_left_alone():
    rng, variances = np.random.default_rng(0), np.tile(np.array([[0.01], [0.01], [0.04]]), 3000)
    effects = np.linspace(0, 1, 3000) + np.sqrt(variances) * rng.normal(size=variances.shape)
    assert not disagree(effects, variances).any()
    assert np.mean(carriers(effects, variances) >= 0) < 0.01


def test_replicates_disagree_by_sign_or_by_much_and_one_may_carry_a_result():
    effects = np.array([[0.5, -0.5, 0.5], [0.9, 0, 0], [0.5, 0.6, 0.7]]).T
    assert disagree(effects, np.full((3, 3), 1e-4)).tolist() == [True, True, False]
    assert carriers(effects, np.full((3, 3), 1e-2))[1:].tolist() == [0, -1]


def test_the_interval_of_r2_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        signal = rng.normal(size=(150, 1))
        test = Agreement.of(observe(signal + rng.normal(size=(150, 1))), signal).test()
        covered.append(abs(test.r2 - 0.5) < test.margin / np.sqrt(2))  # These predictions were not learned.
    assert 0.9 < np.mean(covered) < 0.99


def test_a_state_without_survivors_by_luck_is_no_prediction():
    """One clone in twenty survives, so 30 clones have none by a chance of 21%. Their own spread is then nil."""
    in_state = np.arange(600) < 30
    observed = observe((np.arange(600) % 20 == 0) * ~in_state * 20.0)
    predicted = -1.0 * in_state[:, None]
    assert Agreement.of(observed, predicted).test().pvalue < 0.01
    assert Agreement.of(observed, predicted, np.ones(600)).test().pvalue > 0.1
