import numpy as np
import planted
import pytest
import screens
from scipy.stats import norm, t

import cell2state_sc as c2s
from cell2state_sc._adapter.question import Question
from cell2state_sc._core.assess import power
from cell2state_sc._store.stored import Stored
from cell2state_sc.tl._power import _ceiling

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

FIDELITY = 0.55


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(power, "MAX_DRAWS", 6)


@pytest.fixture(scope="module")
def pilot():
    return planted.fit(planted.states(300, fidelity=FIDELITY))


def true_r2(adata):
    """Of each state's own law, for the shares of three fates."""
    between = FIDELITY**2 * 2 / 3
    return between / (between + (2 / 3 - between) * np.mean(1 / c2s.get.clones(adata).query("linked")["n_cells_5"]))


@pytest.mark.filterwarnings("ignore:With .* clones", "ignore:.*(overshoots|may be noise)")
def test_the_table_matches_new_experiments(pilot):
    with pytest.warns(UserWarning, match="extrapolates"):
        table = c2s.tl.power(pilot, "fate", n_clones=[12, 60, 2000])
    assert table["extrapolated"].tolist() == [False, False, True]
    assert 0.5 < table["power"][0] < 0.9 < table["power"][1:].min()
    assert table["r2"].is_monotonic_increasing and table["r2"].max() <= table["ceiling"][0]
    assert table["ceiling"][0] == pytest.approx(true_r2(pilot), abs=0.07)
    assert table["r2"][2] == pytest.approx(true_r2(pilot), abs=0.07)

    small = planted.fit(planted.states(63, fidelity=FIDELITY, seed=1))
    c2s.tl.predict(small, "fate")
    new = c2s.tl.project(planted.states(1000, fidelity=FIDELITY, seed=2), small, use_rep="X_pca", copy=True)
    assert table["low"][1] < c2s.tl.evaluate(new, "fate")["score"][0] < table["high"][1]


@pytest.mark.seeds
@pytest.mark.filterwarnings("ignore:With .* clones", "ignore:.*(overshoots|may be noise|does not predict)")
def test_new_experiments_pass_as_often_as_promised(pilot):
    pvalues = []
    for seed in range(1, 81):
        new = planted.states(30, fidelity=FIDELITY, seed=seed)
        twelfth = new.obs.query("day == 5")["clone"].unique()[11]  # of the linked clones
        new = new[new.obs["clone"].str[1:].astype(int) <= int(twelfth[1:])].copy()
        c2s.tl.predict(planted.fit(new), "fate")
        pvalues.append(c2s.get.evidence(new).loc["fate", "pvalue"])
    promised = c2s.tl.power(pilot, "fate", n_clones=12)["power"].item()
    margin = norm.isf(0.005) * np.sqrt(0.25 / len(pvalues))  # 99%, for a share of so many experiments at any power
    assert np.mean(np.array(pvalues) < 0.05) == pytest.approx(promised, abs=margin)


def test_a_pilot_without_signal_promises_nothing(pilot):
    adata = pilot.copy()
    adata.obs["noise"] = np.random.default_rng(1).normal(size=adata.n_obs)
    with pytest.warns(UserWarning, match="extrapolates"):
        table = c2s.tl.power(adata, "noise", n_clones=[114, 2000])
    assert table["power"][0] < 0.15 and table["r2"][0] < 0.01 and table["ceiling"][0] < 0.2
    assert np.isnan(table["power"][1]) and "no signal" in table["note"][1]


def test_the_ceiling_of_survival_and_growth_is_that_of_poisson_sampling():
    hazards, mix = np.array([3, 1, 0.2]), [0.3, 0.3, 0.4]
    adata = planted.fit(screens.screen(4000, {"only": hazards}, mix=mix))
    counts = np.random.default_rng(0).poisson(hazards, (200_000, 3))
    for outcome, values in (("survival", counts > 0), ("growth", np.log1p(counts))):
        noise, between = values.var(0) @ mix, np.cov(values.mean(0), aweights=mix, ddof=0)
        fit = Stored(adata, "cell2state")
        found = _ceiling(fit.target(Question(outcome), fit.futures).working)
        assert found == pytest.approx(between / (between + noise), abs=0.08)


def test_an_outcome_that_the_replicates_fix_has_no_r2():
    adata = planted.states(80)
    adata.obs["batch"] = adata.obs["clone"].str[-1].astype(int) % 2
    planted.quick_fit(adata, replicate_key="batch")
    with pytest.warns(UserWarning, match="same for all clones of a replicate"), planted.one_fold_assignment():
        with pytest.raises(ValueError, match="nothing is left to predict"):
            c2s.tl.power(adata, "batch")
        assert c2s.tl.evaluate(adata, "batch", n_comps=2, n_splits=2).query("metric == 'r2'")["score"].isna().all()


@pytest.mark.parametrize("n_clones", [5, [], 12.5, range(10, 40)], ids=str)
def test_bad_sizes_are_refused(pilot, n_clones):
    with pytest.raises((ValueError, TypeError), match="n_clones"):
        c2s.tl.power(pilot, "fate", n_clones=n_clones)


@pytest.mark.filterwarnings("ignore:With .* clones")
def test_a_drawn_experiment_may_lack_an_arm():
    adata = screens.fit(screens.screen(400, screens.hazards() | {"harsh": np.full(3, 0.04)}))
    table = c2s.tl.power(adata, "survival", condition="DMSO", n_clones=12)
    assert table[["power", "r2"]].notna().all(axis=None)


@pytest.mark.parametrize(("z", "stops"), [(3.5, False), (8, True)])
def test_draws_that_agree_by_chance_do_not_end_the_drawing(z, stops):
    draws = [(z + step, 0.2, 0.01) for step in (-0.1, 0, 0.1)]
    assert power.is_enough(150, draws, 1500) == stops


def test_the_range_of_r2_allows_for_few_draws():
    plan = power.summarise(100, np.array([(5, r2, 0) for r2 in (0.1, 0.2, 0.3)]), 1000)
    assert (plan.low, plan.high) == pytest.approx(t.interval(0.95, 2, 0.2, 0.1))
