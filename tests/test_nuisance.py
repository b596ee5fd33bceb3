"""What clone mates merely share is no evidence about their fate, and `get.evidence` tells the two apart."""

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
from scipy.stats import binom, norm

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


@pytest.fixture(scope="module")
def inherited_once():
    return planted.fit(planted.inherited(300))


@pytest.fixture
def inherited(inherited_once):
    return inherited_once.copy()


def test_an_outcome_left_to_chance_warns_although_the_fit_passes(inherited):
    c2s.tl.predict(inherited, "trait")
    with pytest.warns(UserWarning, match="does not predict 'fate'"):
        c2s.tl.predict(inherited, "fate")
    table = c2s.get.evidence(inherited)
    assert list(table.index) == ["fit", "fit:state", "fit:growth", "trait", "fate"]
    assert list(table["pvalue"] < 0.05) == [True, True, False, True, False]
    assert (table["n_clones"] == 300).all()
    assert table.loc["fit", "pvalue"] == planted.pvalue(inherited)
    assert table.loc[["trait", "fate"], "r2"].tolist() == pytest.approx([0.9, 0], abs=0.04)


@pytest.mark.seeds
@pytest.mark.filterwarnings("ignore:Early state does not predict 'fate'")
def test_an_outcomes_test_holds_its_level_where_only_a_trait_is_inherited():
    """The fate shows in the descendants, so in components of noise other cells' rows know a clone's fate."""
    pvalues = []
    for seed in range(10):
        adata = planted.fit(planted.inherited(300, seed, dims=20), rng=seed)
        c2s.tl.predict(adata, "fate")
        pvalues.append(c2s.get.evidence(adata).loc["fate", "pvalue"])
    assert np.sum(np.array(pvalues) < 0.05) <= binom.ppf(0.9, len(pvalues), 0.05)
    assert norm.isf(pvalues).mean() < 0.7


def test_evidence_tells_growth_from_state(tmp_path):
    adata = planted.fit(planted.states(400, 2, fidelity=0, growth=[1, 5], sisters=0))
    table = c2s.get.evidence(adata)
    assert table.loc["fit:growth", "pvalue"] < 1e-6 and table.loc["fit:state", "pvalue"] > 0.05
    assert table.loc[["fit:growth", "fit:state"], "n_clones"].tolist() == [400, c2s.get.clones(adata)["linked"].sum()]
    adata.write_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(c2s.get.evidence(ad.read_h5ad(tmp_path / "a.h5ad")), table)
    with pytest.raises(ValueError, match="Call this on the reference"):
        c2s.get.evidence(planted.projected(adata, adata.obsm["X_pca"][:50]))


def test_a_significant_but_tiny_trait_gets_no_vertices():
    adata = planted.states(12_000, fidelity=0.1, sisters=0)
    with pytest.warns(UserWarning, match="predicts too little"):
        planted.fit(adata)
    assert planted.pvalue(adata) < 0.01
    assert adata.obsm["cell2state_membership"].shape[1] == 0


@pytest.mark.parametrize("form", [np.asarray, lambda x: 5000 * np.exp(x / 6), lambda x: pd.qcut(x, 25).astype(str)])
def test_a_covariate_is_no_signal(inherited, form):
    assert planted.pvalue(inherited) < 1e-6
    inherited.obs["depth"] = pd.Series(
        form(inherited.obs["trait"][planted.early(inherited)]), inherited.obs_names[:300]
    )
    with pytest.warns(UserWarning, match="no vertices are named"):
        planted.fit(inherited, covariates="depth")
    assert list(inherited.uns["cell2state"]["params"]["covariates"]) == ["depth"]
    if form is np.asarray:  # The other forms leave a little of the trait, which is really predicted.
        with pytest.warns(UserWarning, match="does not predict 'trait'"):
            c2s.tl.predict(inherited, "trait")


def test_a_covariate_that_goes_with_the_state_hides_none_of_it():
    adata = planted.states(500)
    adata.obs["depth"] = adata.obs["state"] + np.random.default_rng(0).normal(size=adata.n_obs)
    c2s.tl.predict(planted.fit(adata, covariates=["depth"]), "fate")
    shares = c2s.get.prediction(adata, "fate").groupby(adata.obs["state"]).mean()
    np.testing.assert_allclose(shares, 0.9 * np.eye(3) + 0.1 / 3, atol=0.05)


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ("State", "Did you mean 'state'"),
        (["state", "fate"], "barcoded source cells have no value in 'fate'"),
        ("gap", "1 of the .* have no value in 'gap'"),
        ("endless", "1 of the .* have no value in 'endless'"),
        ("text", "categories, and the limit is 50.*pd.to_numeric"),
        (["a", "b", "c"], "too many for .* linked clones"),
    ],
)
def test_bad_covariates_say_what_to_do(raw, covariates, message):
    numbers = np.arange(raw.n_obs)
    raw.obs = raw.obs.assign(
        gap=np.r_[np.nan, numbers[1:]],
        endless=np.r_[np.inf, numbers[1:]],
        text=numbers.astype(str),
        **dict.fromkeys("abc", (numbers % 40).astype(str)),
    )
    before = planted.contents(raw)
    with pytest.raises((KeyError, ValueError), match=message):
        planted.fit(raw, covariates=covariates)
    assert planted.contents(raw) == before


@pytest.mark.parametrize("options", [{}, {"flavor": "paper", "n_features": 100, "n_basis": 20}], ids=["auto", "paper"])
def test_the_source_day_alone_is_no_signal(options):
    """Each state is sampled on a day of its own, and decides both fate and growth."""
    adata = planted.states(300, 2, growth=[2, 6])
    adata.obs["day"] = np.where(planted.early(adata), 1 + adata.obs["state"], 5)
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(adata, **options)
    with pytest.warns(UserWarning, match="does not predict 'fate'"):
        c2s.tl.predict(adata, "fate")


def test_signal_within_source_days_is_found(raw):
    early = planted.early(raw)
    second = early & (raw.obs["clone"].str[-1].astype(int) < 5).to_numpy()
    raw.obs.loc[second, "day"] = 2
    raw.obsm["X_pca"][second, 5] += 4
    c2s.tl.predict(planted.fit(raw), "fate")
    assert raw.obsm["cell2state_membership"].shape[1] == 3
    assert np.mean(c2s.get.prediction(raw, "fate").to_numpy().argmax(1) == raw.obs["state"][early]) > 0.97
