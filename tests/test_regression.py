"""Closed forms against plain least squares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from sklearn import linear_model
from tables import observe

from cell2state_sc._core.design.observed import KNOTS, spline
from cell2state_sc._core.embed.ridge import Ridge

N_CLONES, N_FEATURES = 40, 5
seeds, n_strata, n_covariates, ridges = st.integers(0, 10_000), st.integers(1, 3), st.integers(0, 2), st.floats(0.1, 99)


def experiment(seed, n_strata, n_covariates, sizes):
    """Features of cells in any order, and their clones. The first three have no weight."""
    rng = np.random.default_rng(seed)
    clone = rng.permutation(np.repeat(np.arange(N_CLONES), rng.choice(sizes, N_CLONES)))
    stratum, covariates = np.arange(N_CLONES) % n_strata, rng.normal(size=(N_CLONES, n_covariates))
    state = rng.normal(size=(N_CLONES, N_FEATURES)) + stratum[:, None] + covariates.sum(1, keepdims=True)
    values = state[:, :2] + rng.normal(size=(N_CLONES, 2))
    weights = rng.uniform(0.5, 2, N_CLONES) * (np.arange(N_CLONES) >= 3)
    features = state[clone] + 0.5 * rng.normal(size=(len(clone), N_FEATURES))
    return features, observe(values, weights, stratum, covariates, clone)


def nuisance(observed):
    return np.hstack([np.eye(observed.units.stratum.max() + 1)[observed.units.stratum], observed.units.covariates])


def by_cells(features, observed, ridge, without=-1):
    """The slopes and each cell's error, from one row for each cell and one for each penalty."""
    clone = observed.units.clone
    X, Y = np.hstack([features, nuisance(observed)[clone]]), observed.values[clone]
    roots = np.sqrt(observed.weights[clone] / np.bincount(clone)[clone] * (clone != without))[:, None]
    penalty = np.sqrt(ridge) * np.eye(features.shape[1], X.shape[1])
    solution = np.linalg.lstsq(np.vstack([roots * X, penalty]), np.pad(roots * Y, ((0, len(penalty)), (0, 0))), None)[0]
    return solution[: features.shape[1]], X @ solution - Y


def refitted_errors(features, observed, ridge):
    errors = np.empty((len(features), 2))
    for clone in range(N_CLONES):
        own = observed.units.clone == clone
        errors[own] = by_cells(features, observed, ridge, without=clone)[1][own]
    return errors[observed.weights[observed.units.clone] > 0]


@given(seeds, ridges)
def test_slopes_are_those_of_scikit_learn(seed, ridge):
    features, observed = experiment(seed, 1, 0, [1])
    regression, clone = Ridge(features, observed), observed.units.clone
    expected = linear_model.Ridge(ridge).fit(features, observed.values[clone], observed.weights[clone]).coef_.T
    np.testing.assert_allclose(regression.slopes(regression.observed.residuals, ridge), expected, atol=1e-4)


@given(seeds, n_strata, n_covariates, ridges)
def test_slopes_are_fitted_together_with_the_nuisance(seed, n_strata, n_covariates, ridge):
    features, observed = experiment(seed, n_strata, n_covariates, [1, 2, 7])
    regression, before = Ridge(features.astype("f4"), observed), features.copy()
    ours = regression.mean_slopes(regression.observed.residuals, np.array([ridge, 9 * ridge]), np.array([0.75, 0.25]))
    expected = 0.75 * by_cells(features, observed, ridge)[0] + 0.25 * by_cells(features, observed, 9 * ridge)[0]
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    np.testing.assert_array_equal(features, before)


@given(seeds, n_strata, n_covariates, ridges)
def test_leaving_out_a_clone_of_one_cell_is_refitting_without_it(seed, n_strata, n_covariates, ridge):
    features, observed = experiment(seed, n_strata, n_covariates, [1])
    regression = Ridge(features, observed)
    target, errors = regression.left_out(np.array([ridge]))
    expected, plain = refitted_errors(features, observed, ridge), refitted_errors(features[:, :0], observed, ridge)
    np.testing.assert_allclose(errors[0].T, expected, atol=1e-3)
    np.testing.assert_allclose(target.T, -plain, atol=1e-3)
    gains = regression.observed.cell_weights @ (np.square(plain) - np.square(expected))
    np.testing.assert_allclose(regression.gains(np.array([ridge]))[0], gains, atol=1e-2)


@given(seeds, n_strata, n_covariates, st.floats(0.1, 10))
def test_leaving_out_a_larger_clone_is_close_to_refitting(seed, n_strata, n_covariates, ridge):
    features, observed = experiment(seed, n_strata, n_covariates, [1, 2, 7])
    ours = Ridge(features, observed).left_out(np.array([ridge]))[1][0].T
    expected = refitted_errors(features, observed, ridge)
    in_sample = by_cells(features, observed, ridge)[1][observed.weights[observed.units.clone] > 0]
    assert np.linalg.norm(ours - expected) < 0.2 * np.linalg.norm(in_sample - expected)


@given(seeds, n_strata, n_covariates, st.sampled_from([1e-6, 1, 1e6]))
def test_adjusting_leaves_the_residuals_of_weighted_least_squares(seed, n_strata, n_covariates, unit):
    """Also for clones without weight, in any unit, and with a column that repeats another or the strata."""
    _, plain = experiment(seed, n_strata, n_covariates, [1])
    columns = np.column_stack([unit * plain.units.covariates, plain.units.covariates[:, :1], plain.units.stratum])
    observed = observe(plain.values, plain.weights, plain.units.stratum, columns, plain.units.clone)
    N, roots = nuisance(plain), np.sqrt(plain.weights)[:, None]
    hat = N @ np.linalg.lstsq(roots * N, np.diag(roots[:, 0]), None)[0]
    np.testing.assert_allclose(observed.adjust(observed.values), plain.values - hat @ plain.values, atol=1e-6)
    np.testing.assert_allclose(observed.leverage, np.diag(hat), atol=1e-6)


def unexplained(columns, y):
    X = np.column_stack([np.ones(len(y)), columns])
    return np.abs(y - X @ np.linalg.lstsq(X, y, None)[0]).max()


@given(seeds, st.sampled_from([1e-4, 1, 1e5]))
def test_spline_spans_the_natural_cubic_splines(seed, unit):
    rng = np.random.default_rng(seed)
    x = unit * rng.lognormal(0, 0.5, 200)
    knots = np.quantile(x, KNOTS, method="lower")
    curve, inside = CubicSpline(knots, rng.normal(size=4), bc_type="natural"), x.clip(knots[0], knots[-1])
    assert spline(x).shape == (200, 3)
    assert unexplained(spline(x), curve(inside) + curve(inside, 1) * (x - inside)) < 1e-3


@pytest.mark.parametrize("n_values", [1, 2, 3, 4])
def test_spline_fits_any_function_of_a_few_tied_values(n_values):
    x = np.r_[np.zeros(100), np.arange(n_values)]
    assert unexplained(spline(x), np.cos(3 * x)) < 1e-5
