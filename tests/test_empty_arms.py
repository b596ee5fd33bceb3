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
def test_they_are_named_and_skipped(paired):
    with pytest.warns(UserWarning, match="'donor': 'd0' in the arm 'drug'. They"):
        adata = planted.quick_fit(donors(paired=paired), **OPTIONS)
    assert survival(adata) == [0.5, 0.5]
    assert "('d0' in the arm 'drug'), its clones were left out" in c2s.get.methods(adata)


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
