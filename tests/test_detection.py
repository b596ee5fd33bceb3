"""A barcode that is read less often in one state."""

import numpy as np
import planted
import pytest

import cell2state_sc as c2s
from cell2state_sc._core.design.detection import fold_difference


def read(clone, rate, rng):
    return np.where(rng.random(len(clone)) < rate, clone, -1)


def test_the_fold_is_that_of_the_rates_within_samples():
    rng, clone = np.random.default_rng(0), np.arange(40_000) // 2
    sample = clone % 2
    state = 1 * (rng.random(20_000) < np.array([0.2, 0.8])[sample[::2]])[clone]
    by_state, by_sample = (read(clone, np.array([0.8, 0.4])[codes], rng) for codes in (state, sample))
    assert fold_difference(by_state, state, 0 * sample) == pytest.approx(2, abs=0.1)
    assert fold_difference(by_state, state, sample) == pytest.approx(2, abs=0.1)
    assert fold_difference(by_sample, state, sample) == 1


def test_large_clones_without_a_barcode_are_chance():
    rng, clone = np.random.default_rng(0), np.arange(6000) // 50
    for _ in range(20):
        assert fold_difference(read(np.arange(120), 0.6, rng)[clone], clone % 6, 0 * clone) == 1


@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_survival_and_growth_warn_where_detection_differs(rate):
    adata = planted.states(400, sisters=2, growth=1)
    rates = np.where(adata.obs["state"] == 1, rate, 0.9)
    is_read = np.random.default_rng(0).random(adata.n_obs) < rates
    adata.obs["clone"] = adata.obs["clone"].where(is_read | ~planted.early(adata))
    c2s.tl.vertex_fates(planted.quick_fit(adata), "fate")
    for tool, outcome in ((c2s.tl.vertex_fates, "survival"), (c2s.get.clones, "growth")):
        if rate == 0.9:
            tool(adata, outcome)
        else:
            with pytest.warns(UserWarning, match=r"detected about [23]\.\d times"):
                tool(adata, outcome)
