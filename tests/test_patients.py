"""The simulated T-cell study."""

import numpy as np
import pandas as pd
import pytest

import cell2state_sc as c2s


@pytest.fixture(scope="module")
def study():
    return c2s.datasets.simulate("patients", n_clones=2000)


def test_one_effect_holds_in_all_patients_and_one_in_the_largest(study):
    obs = study.obs
    early = obs[obs["day"] == 2].dropna(subset="clone").drop_duplicates("clone")
    late = obs.loc[obs["day"] == 6, ["clone", "cell_type"]]
    pairs = early[["clone", "patient", "true_state"]].merge(late, on="clone")
    shares = pd.crosstab([pairs["true_state"], pairs["patient"]], pairs["cell_type"], normalize="index")
    memory = (shares.loc["stem-like"] - shares.loc["resting"])["memory"]
    exhausted = (shares.loc["interferon"] - shares.loc["resting"])["exhausted"]
    assert len(memory) == 12 and memory.min() > 0.1
    assert exhausted["P01"] > 0.4 and abs(exhausted.drop("P01").mean()) < 0.05
    sizes = early["patient"].value_counts()
    assert sizes.index[0] == "P01" and sizes.max() > 10 * sizes.min()
    truth = study.obsm["true_fate"].loc[early.index].groupby(early["true_state"], observed=True).mean()
    seen = pd.crosstab(pairs["true_state"], pairs["cell_type"], normalize="index")
    np.testing.assert_allclose(seen[truth.columns], truth, atol=0.03)


def test_genes_mark_states_and_patients(study):
    early = study[study.obs["day"] == 2]
    by_state = early.to_df().groupby(early.obs["true_state"], observed=True).mean()
    for state in ("stem-like", "interferon"):
        is_higher = by_state.loc[state] > 1.6 * by_state.loc["resting"]
        assert is_higher.sum() == 20 and (study.var["marker_of"][is_higher] == state).all()
    by_patient = np.log(early.to_df().groupby(early.obs["patient"], observed=True).mean()).std()
    assert by_patient.filter(like="patient").mean() > 2 * by_patient.filter(like="other").mean()
    assert (study.obs.groupby("patient", observed=True)[["response", "sample"]].nunique() == [1, 2]).all(axis=None)


def test_receptors_give_the_clones_within_patients(study):
    obs = c2s.pp.add_clones(study, ["cdr3_alpha", "cdr3_beta"], multiple="combine", key_added="tcr", copy=True).obs
    assert obs["tcr"].isna().equals(obs["clone"].isna()) and 0.1 < obs["tcr"].isna().mean() < 0.2
    found = obs[["patient", "tcr", "clone"]].dropna().drop_duplicates()
    assert found["clone"].is_unique and not found.duplicated(["patient", "tcr"]).any()
    assert found["tcr"].duplicated().sum() == 5


def test_the_smallest_study_is_reproducible():
    first, second = (c2s.datasets.simulate("patients", n_clones=3, rng=1) for _ in range(2))
    assert first.obs.equals(second.obs) and (first.X != second.X).nnz == 0
