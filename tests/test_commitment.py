"""The predicted, hidden and chance parts of fate."""

import numpy as np
import pandas as pd
import planted
import pytest
from anndata import AnnData

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

TRUE_PARTS = [0, 0.5, 0.5, 0.3, 0.2, 0.5]  # on day 1, and on day 3


def course(n_clones=1200, seed=0, *, shows=(0, 5), seen=(1, 1), hidden=0.2, well_effect=0.2, dims=8):
    """Days 1, 3 and 5. Of a late score's variance, 0.3 is a trait that `shows` on the early days.

    Another trait is `hidden`, and each clone has a random `well_effect` in each well. Day 3 lies in the wells too, and
    shows that effect. Batches and wells shift the score.
    """
    rng = np.random.default_rng(seed)
    trait, unseen, *by_well = rng.choice([-1.0, 1.0], (4, n_clones))
    counts = [(1 + rng.poisson(0.5, n_clones)) * (rng.random(n_clones) < share) for share in seen]
    counts.append(rng.poisson(5, n_clones))
    clone = np.concatenate([np.repeat(np.arange(n_clones), each) for each in counts])
    day, well = np.repeat([1, 3, 5], np.sum(counts, axis=1)), rng.integers(2, size=len(clone))
    in_well, batch = np.array(by_well)[well, clone], clone % 6
    parts = [trait[clone], unseen[clone], in_well, rng.normal(size=len(clone))]
    score = np.sqrt([0.3, hidden, well_effect, 0.7 - hidden - well_effect]) @ parts + batch + well
    X = rng.normal(size=(len(clone), dims))
    X[:, 0] += trait[clone] * np.select([day == 1, day == 3], shows) / 2
    X[:, 1] += 3 * in_well * (day == 3)
    X[:, 2] += 2 * (score - batch - well) * (day == 5)
    X[:, 3] += batch
    columns = {"clone": clone, "day": day, "batch": batch, "well": np.where(day > 1, well, np.nan)}
    obs = pd.DataFrame(columns | {"score": np.where(day == 5, score, np.nan)})
    return AnnData(obs=obs.rename(index=str), obsm={"X_pca": X.astype("f4")})


def fitted_course(*arguments, fit=None, **options):
    return planted.quick_fit(course(*arguments, **options), replicate_key="batch", **(fit or {}))


@pytest.fixture(scope="module")
def adata():
    return fitted_course()


def parts(adata, outcome="score", across="well", **options):
    return c2s.tl.commitment(adata, outcome, across=across, **options).set_index(["time", "part"])


def test_the_parts_are_the_planted_ones(adata):
    before, table = planted.contents(adata), parts(adata)
    np.testing.assert_allclose(table["share"], TRUE_PARTS, atol=0.05)
    np.testing.assert_allclose(table["share"].groupby("time").sum(), 1)
    assert list(table["pvalue"] < 0.001) == [False, False, False, True, True, False]
    assert planted.contents(adata) == before


@pytest.mark.seeds
def test_intervals_cover_the_planted_parts():
    tables = [parts(fitted_course(200, seed)) for seed in range(16)]
    covered = [(table["low"] <= TRUE_PARTS) & (table["high"] >= TRUE_PARTS) for table in tables]
    assert np.sum(covered, axis=0).min() >= 13  # 12 has a chance of 1%.


def test_without_across_shared_surroundings_count():
    adata = fitted_course(hidden=0, well_effect=0.5)
    adata.obs["score"] -= adata.obs["well"]
    chance = [parts(adata, across=across).loc[(3, "chance"), "share"] for across in (None, "well")]
    np.testing.assert_allclose(chance, [0.45, 0.7], atol=0.05)  # Half of all pairs share their well.


def test_the_effects_of_many_small_wells_are_taken_out():
    adata = course(shows=(5, 5), well_effect=0)
    adata.obs["well"] += 2 * (adata.obs["clone"] % 60)
    shift = np.random.default_rng(1).normal(size=120)[adata.obs["well"].fillna(0).astype(int)] * (adata.obs["day"] > 1)
    adata.obs["score"] += shift
    adata.obsm["X_pca"][:, 4] += 4 * shift
    table = parts(planted.fit(adata, replicate_key="batch"))
    np.testing.assert_allclose(table["share"], [0.3, 0.2, 0.5] * 2, atol=0.06)


def test_a_day_with_few_clones_is_no_day_without_signal():
    table = parts(fitted_course(1500, shows=(1.5, 1.5), seen=(0.05, 1), dims=50)).xs("predicted", level="part")
    assert table.loc[1, "share"] < table.loc[3, "share"] / 2 and table.loc[3, "share"] < table.loc[1, "high"]
    assert table.loc[3, "pvalue"] > 0.05


@pytest.mark.seeds
@pytest.mark.parametrize("seen", [(0.03, 1), (0.15, 1)])
def test_equal_days_seldom_differ(seen):
    tables = [parts(fitted_course(600, seed, shows=(2, 2), seen=seen, dims=30)) for seed in range(12)]
    assert np.sum([table.loc[3, "pvalue"] < 0.05 for table in tables], axis=0).max() <= 2  # 3 has a chance of 2%.


def test_too_few_clones_get_a_note_and_matched_takes_the_same_ones():
    table = parts(fitted_course(300, seen=(0.01, 1)))
    assert table.loc[1, "share"].isna().all() and table.loc[1, "note"].str.contains("this takes 10").all()
    assert table.loc[3, "share"].notna().all() and table["pvalue"].isna().all()
    assert len(c2s.pl.commitment(table.reset_index(), show=False).lines[-1].get_xdata()) == 3  # crosses

    adata = fitted_course(300, seen=(0.5, 0.5))
    n_everywhere = (adata.obs.groupby("clone")["day"].nunique() == 3).sum()
    assert list(parts(adata, across=None, matched=True).xs("predicted", level="part")["n_clones"]) == [n_everywhere] * 2


def test_fates_at_one_time():
    table = parts(planted.fit(planted.states(400, fidelity=0.8)), "fate", None)
    np.testing.assert_allclose(table["share"], [0.64, 0, 0.36], atol=0.06)


def test_single_descendants_leave_the_hidden_part_open(adata):
    is_late = adata.obs["day"] == 5
    table = parts(adata[~(is_late & adata.obs.duplicated(["clone", "day"]))].copy()).loc[3]
    assert table.loc["predicted", "share"] > 0.2 and table.loc[["hidden", "chance"], "share"].isna().all()
    assert "two descendants" in table.loc["hidden", "note"]


def test_subjects_are_counted(adata):
    table, by_clone = parts(fitted_course(fit={"subject_key": "batch"})), parts(adata)
    assert (table["n_subjects"] == 6).all()
    assert by_clone.loc[(3, "predicted"), "pvalue"] < table.loc[(3, "predicted"), "pvalue"] < 0.05


def test_an_arm_has_its_own_parts():
    adata = course(500)
    adata.obs["arm"] = np.where(adata.obs["day"] == 5, np.where(np.arange(adata.n_obs) % 2, "drug", "DMSO"), None)
    adata.obs.loc[adata.obs["arm"] == "drug", "score"] = np.random.default_rng(0).normal(
        size=(adata.obs["arm"] == "drug").sum()
    )
    planted.fit(adata, replicate_key="batch", condition_key="arm")
    chance = [parts(adata, condition=arm).loc[(3, "chance"), "share"] for arm in ("DMSO", "drug")]
    np.testing.assert_allclose(chance, [0.5, 1], atol=0.12)
    with pytest.raises(ValueError, match="condition"):
        parts(adata)


def test_what_belongs_to_a_whole_clone_is_refused(adata):
    with pytest.raises(ValueError, match="whole clone"):
        parts(adata, "growth")


def test_the_plot_draws_each_part(adata):
    table = c2s.tl.commitment(adata, "score", across="well")
    ax = c2s.pl.commitment(table, show=False)
    np.testing.assert_array_equal(np.transpose([line.get_ydata() for line in ax.lines]).ravel(), table["share"])
