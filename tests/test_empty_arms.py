"""Replicates whose clones have no descendant in an arm."""

import anndata as ad
import numpy as np
import planted
import pytest

import cell2state_sc as c2s

pytestmark = pytest.mark.filterwarnings("ignore:.*overshoots")  # The late cells' states are noise.
OPTIONS = {"condition_key": "arm", "replicate_key": "donor"}


def donors(*, paired):
    """Each of four donors has 60 clones. Half survive in each arm, but none of d0 under the drug.

    Unless they are `paired`, d0 and d1 got only the drug, and the others only DMSO.
    """
    rng, clone = np.random.default_rng(0), np.arange(240)
    donor, state = clone // 60, clone % 2
    given = np.ones((240, 2), bool) if paired else np.column_stack([donor > 1, donor < 2])
    late, arm = np.nonzero(given & (state == 1)[:, None] & np.column_stack([donor >= 0, donor > 0]))
    names = np.array(["DMSO", "drug"])
    return planted.pack(
        rng.normal(size=(240, 4)) + 6 * state[:, None],
        clone,
        rng.normal(size=(len(late), 4)),
        late,
        donor=[f"d{d}" for d in donor[np.r_[clone, late]]],
        arm=[*(["none"] * 240 if paired else names[1 * (donor < 2)]), *names[arm]],
        state=[f"s{s}" for s in state[np.r_[clone, late]]],
    )


def survival(adata):
    return c2s.get.summary(adata).loc["all", ["survival_DMSO", "survival_drug"]].tolist()


@pytest.mark.parametrize("paired", [True, False])
def test_where_nothing_tells_the_question_is_refused(paired):
    adata = planted.quick_fit(donors(paired=paired), **OPTIONS)
    np.testing.assert_array_equal(survival(adata), [0.5, np.nan])
    for tool in (c2s.tl.predict, c2s.tl.vertex_fates, c2s.get.clones):
        with pytest.raises(ValueError, match="'d0' in the arm 'drug'.*empty_arms"):
            tool(adata, "survival", condition="drug")
    assert c2s.get.clones(adata, "survival", condition="DMSO")["survival"].mean() == 0.5


def test_an_arm_of_which_any_cell_was_sequenced_was_run():
    adata = donors(paired=True)
    adata.obs.loc[adata.obs.query("donor == 'd0' and day == 5").index[0], ["arm", "clone"]] = "drug", None
    assert survival(planted.quick_fit(adata, **OPTIONS))[1] == 0.375


@pytest.mark.parametrize(
    ("said", "truth"),
    [({"d/0": "skip"}, 0.5), ({"d/0": "vanished"}, 0.375), ({("d/0", "drug"): "vanished", "d/0": "skip"}, 0.375)],
)
def test_a_mapping_says_it_for_each_and_is_saved(tmp_path, said, truth):
    adata = donors(paired=True)
    adata.obs["donor"] = adata.obs["donor"].replace({"d0": "d/0"})
    planted.quick_fit(adata, empty_arms=said, **OPTIONS).write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert survival(adata) == [0.5, truth]
    c2s.tl.cell2state(adata, **adata.uns["cell2state"]["params"])
    assert survival(adata) == [0.5, truth]
    with pytest.raises(ValueError, match="'d9' is no replicate"):
        planted.fit(adata, empty_arms={"d9": "skip"}, **OPTIONS)


@pytest.mark.parametrize(("paired", "truth"), [(True, 0.375), (False, 0.25)])
def test_vanished_clones_count_as_dead_after_saving(tmp_path, paired, truth):
    planted.quick_fit(donors(paired=paired), empty_arms="vanished", **OPTIONS).write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert survival(adata) == [0.5, truth]
    assert c2s.get.clones(adata, "survival", condition="drug")["survival"].mean() == truth
    assert "counted as vanished" in c2s.get.methods(adata)


def test_skip_is_quiet_and_other_words_are_refused():
    assert survival(planted.quick_fit(donors(paired=True), empty_arms="skip", **OPTIONS)) == [0.5, 0.5]
    with pytest.raises(ValueError, match="empty_arms"):
        planted.fit(donors(paired=True), empty_arms="dead", **OPTIONS)


def test_empty_arms_takes_replicates(raw):
    with pytest.raises(ValueError, match="`empty_arms` is about replicates"):
        planted.fit(raw, empty_arms="skip")
