"""Subjects as the independent units, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from tables import observe

from cell2state_sc._core.assess.grouping import permutation_test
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
    fold, half = units.assign_folds(known, rng), units.halve(known, rng)
    for values in (fold, half, units.signs(1, rng)[:, 0], units.resamples(1, rng)[0]):
        assert len(set(zip(subject, values, strict=True))) == n_subjects
    assert len(set(fold)) == min(5, n_subjects)
    assert all(set(half[subject % 2 == arm]) == {True, False} for arm in (0, 1))


def test_no_subject_weighs_more_than_the_median_one():
    subject = np.repeat(np.arange(5), [600, 60, 50, 40, 2])
    balanced = of_subjects(observe(subject), subject).balanced()
    np.testing.assert_allclose(np.bincount(subject, balanced.weights), [50, 50, 50, 40, 2])


def test_an_even_draw_takes_its_loss_from_the_largest_subjects():
    subject = np.repeat(np.arange(4), [5000, 300, 60, 40])
    drawn = of_subjects(observe(subject), subject).units.draw_evenly(500, np.random.default_rng(0))
    assert np.bincount(subject[drawn]).tolist() == [200, 200, 60, 40]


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


def test_the_interval_of_r2_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        signal = rng.normal(size=(150, 1))
        test = Agreement.of(observe(signal + rng.normal(size=(150, 1))), signal).test()
        covered.append(abs(test.r2 - 0.5) < test.margin / np.sqrt(2))  # These predictions were not learned.
    assert 0.9 < np.mean(covered) < 0.99
