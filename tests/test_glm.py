"""The generalised linear fit, against scikit-learn and on data that could upset it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor
from tables import observe

from cell2state_sc._core.infer import glm
from cell2state_sc._core.predict import links


@given(st.integers(0, 10_000), st.sampled_from([0.05, 1, 30]))
def test_exposures_are_those_of_poisson_regression(seed, rate):
    rng, stratum = np.random.default_rng(seed), np.arange(3000) % 3
    index, covariate, weights = rng.normal(size=3000), rng.uniform(size=3000), rng.uniform(1, 4, 3000)
    counts = rng.poisson(rate * np.exp(0.3 * index + covariate + 0.5 * stratum)) * 1.0
    X = np.c_[index, covariate, np.eye(3)[stratum][:, 1:]]
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8).fit(X, counts, weights)
    ours = links._exposure(index, counts, observe(counts, weights, stratum, covariate[:, None]))
    expected = np.exp(X[:, 1:] @ model.coef_[1:])
    np.testing.assert_allclose(ours / ours.mean(), expected / expected.mean(), rtol=2e-3)


@pytest.mark.parametrize("link", [glm.CLOGLOG, glm.LOG], ids=["survival", "growth"])
def test_it_solves_its_equations_with_few_clones_and_with_strata_in_which_all_or_none_survive(link):
    rng = np.random.default_rng(0)
    for _ in range(300):
        n = 2 * rng.choice([10, 30, 200])
        stratum, covariates = np.arange(n) * 4 // n, rng.standard_t(3, (n, rng.integers(6)))
        linear = rng.normal(0, 3, 4)[stratum] + covariates.sum(1) * rng.uniform(0, 2) + rng.normal(size=n)
        counts = rng.poisson(np.exp(linear.clip(max=8)))
        values = counts > 0 if link is glm.CLOGLOG else counts
        found = glm.fit(observe(values, 1, stratum, covariates), link)
        left = np.c_[np.eye(4)[stratum], covariates].T @ (values - link.mean(found.linear))
        assert np.abs(left).max() <= 0.02 * max(values.sum(), 1)
