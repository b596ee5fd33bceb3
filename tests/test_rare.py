"""Many ordinary clones must not hide a rare outcome."""

import anndata as ad
import numpy as np
import planted
import pytest
import tables

import cell2state_sc as c2s
from cell2state_sc import _log
from cell2state_sc._core.assess import evaluation
from cell2state_sc._core.compute.blocks import Blocks
from cell2state_sc._core.design.sampling import draw_clones, draw_priority
from cell2state_sc._core.embed import auto
from cell2state_sc._core.predict import predictor
from cell2state_sc._core.predict.family import FATES, GROWTH, SURVIVAL
from cell2state_sc._core.predict.links import Curve
from cell2state_sc._core.predict.rare import with_steps
from cell2state_sc._core.predict.target import Target

N_RARE = 60


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(predictor, "STACK_CELLS", 700)
    monkeypatch.setattr(auto, "MAP_CELLS", 700)


def cells(rng, n_clones):
    X = rng.normal(size=(n_clones, 12)).astype("f4")
    X[:N_RARE, 1] += 7
    return X


def predicted(values, family, X):
    """Cells x (mean, standard error) x columns."""
    fold, none = np.arange(len(X)) % 5, np.zeros((len(X), 1), "f4")
    predictors, _ = predictor.cross_fit(Target.of(tables.observe(values), family), Blocks(X), none, 0, fold)
    return predictor.predict(predictors, Blocks(X), np.arange(len(X)), none, fold)


def test_the_draw_keeps_each_rare_outcome_and_its_weights_give_the_true_means():
    rng, n = np.random.default_rng(0), 20_000
    values = np.column_stack([np.arange(n) < 20, np.arange(n) % 200 == 199, rng.exponential(size=n)])
    priorities = draw_priority(values, np.ones(n))
    factors = np.array([draw_clones(np.ones(n, int), np.ones(n, bool), 1000, rng, priorities) for _ in range(40)])
    assert (factors[:, :20] > 0).all()
    assert np.count_nonzero(factors[:, priorities == 1], axis=1).min() > 700
    assert (factors @ values).sum(0) / factors.sum() == pytest.approx(values.mean(0), rel=0.04)


@pytest.mark.parametrize(("family", "count"), [(SURVIVAL, 1), (GROWTH, 4)], ids=["survival", "growth"])
def test_rare_survivors_get_their_true_rate(family, count):
    rng = np.random.default_rng(0)
    X, survived = cells(rng, 30_000), rng.random(30_000) < np.where(np.arange(30_000) < N_RARE, 0.7, 0.001)
    found = predicted(count * survived, family, X)[:, 0, 0] / count
    assert found[:N_RARE].mean() == pytest.approx(survived[:N_RARE].mean(), abs=0.12)
    assert found[N_RARE:].mean() == pytest.approx(0.001, abs=0.0007)


@pytest.mark.parametrize("share", [0.9, 0.4])
def test_a_rare_fate_gets_its_true_share_and_an_honest_error(share):
    rng = np.random.default_rng(1)
    X, is_rare = cells(rng, 30_000), np.arange(30_000) < N_RARE
    common = np.where(X[:, 0] > 0, 0.8, 0.2)
    law = np.column_stack([np.outer(1 - share * is_rare, [1, 1]) * np.c_[common, 1 - common], share * is_rare])
    mean, error = predicted(rng.multinomial(2, law) / 2, FATES, X).swapaxes(0, 1)
    assert mean[is_rare, 2].mean() == pytest.approx(share, abs=0.12)
    assert mean[~is_rare, 2].mean() < 0.001
    assert mean[X[:, 0] > 0.5, 0].mean() == pytest.approx(0.8, abs=0.08)
    assert 0.01 < np.median(error[is_rare, 2]) < 0.2
    np.testing.assert_allclose(mean.sum(1), 1, atol=1e-5)


def test_a_replicates_own_rare_fate_is_no_step_in_an_index_that_tells_replicates_apart():
    rng, is_odd = np.random.default_rng(0), np.arange(4000) < 400
    observed = tables.observe(is_odd & (rng.random(4000) < 0.15), stratum=is_odd * 1)
    shifts = observed.values - observed.residuals - observed.values.mean()
    index, plain = observed.values.mean() + 0.04 * (is_odd[None] - 0.1), Curve.between(0, 1)
    resamples = rng.standard_exponential((32, 4000))
    assert with_steps(plain, index, observed, 0 * shifts, resamples)(index)[0, 0] > 0.1
    assert with_steps(plain, index, observed, shifts, resamples)(index)[0, 0] < 0.03


def test_a_rare_fate_that_is_left_to_chance_stays_rare_everywhere():
    rng = np.random.default_rng(2)
    values = rng.multinomial(1, [0.5, 0.498, 0.002], 30_000)
    found = predicted(values, FATES, cells(rng, 30_000))[:, 0, 2]
    assert found.mean() == pytest.approx(0.002, rel=0.3)
    assert np.quantile(found, 0.999) < 0.02


@pytest.mark.filterwarnings("ignore:.*noise")
def test_the_tools_keep_a_rare_fate_say_what_they_left_out_and_save_it(monkeypatch, tmp_path):
    rng, lines = np.random.default_rng(0), []
    monkeypatch.setattr(_log, "info", lines.append)
    monkeypatch.setattr(evaluation, "MAX_CLONES", 300)
    X, law = cells(rng, 8000), np.where(np.arange(8000)[:, None] < N_RARE, [0.1, 0, 0.9], [0.5, 0.5, 0])
    adata = planted.quick_fit(planted.from_shares(X, law, rng, n_late=2))
    c2s.tl.predict(adata, "fate")
    c2s.tl.evaluate(adata, "fate", n_comps=1, n_splits=2)
    assert sum(": left out 7,300 of 8,000 clones" in line for line in lines) == 2
    assert any(f"on {n} clones" in line for line in lines for n in range(330, 450))  # 300 and the rare ones

    adata.write_h5ad(tmp_path / "fit.h5ad")
    new = planted.projected(ad.read_h5ad(tmp_path / "fit.h5ad"), cells(rng, 200))
    assert c2s.get.prediction(new, "fate")["F02"][:N_RARE].mean() == pytest.approx(0.9, abs=0.1)
