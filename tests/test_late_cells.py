"""With few clones, a prediction also learns from the late cells what each fate looks like."""

import numpy as np
import planted
import pytest
import tables

import cell2state_sc as c2s
from cell2state_sc._core.compute.blocks import Blocks
from cell2state_sc._core.predict.family import NUMBERS
from cell2state_sc._core.predict.predictor import cross_fit
from cell2state_sc._core.predict.prior import LateCells
from cell2state_sc._core.predict.target import Target
from cell2state_sc.tl._shared import late_cells

N_CLONES, DIMS = 24, 40


def pilot(*, resembles=True, seed=0):
    """Of 400 clones, the first few have a barcode. A state leads to its fate, and may lie in that fate's direction."""
    rng = np.random.default_rng(seed)
    state, clone = np.arange(400) % 3, np.repeat(np.arange(400), 3)
    early = rng.normal(size=(400, DIMS)) + 2.5 * np.eye(3, DIMS, 0 if resembles else 3)[state]
    late = rng.normal(size=(len(clone), DIMS)) + 6 * np.eye(DIMS)[state[clone]]
    both = np.r_[np.arange(400), clone]
    fate = [None] * 400 + [f"F{each}" for each in state[clone]]
    adata = planted.pack(early, range(400), late, clone, fate=fate, subject=both % 8, truth=both % 3)
    adata.obs["clone"] = adata.obs["clone"].where(both < N_CLONES)
    return adata


def r2(adata):
    c2s.tl.predict(adata, "fate")
    truth = np.eye(3)[adata.obs["truth"][N_CLONES:400]]
    found = c2s.get.prediction(adata, "fate").to_numpy()[N_CLONES:400]
    return 1 - np.square(found - truth).mean() / truth.var()


@pytest.mark.filterwarnings("ignore:.*(noise|predict)")
@pytest.mark.parametrize(("resembles", "gain"), [(True, 0.15), (False, -0.03)])
def test_late_cells_help_where_early_cells_resemble_them_and_else_do_no_harm(monkeypatch, resembles, gain):
    adata = planted.quick_fit(pilot(resembles=resembles))
    with_them = r2(adata)
    monkeypatch.setattr(late_cells, "PRIOR_CLONES", 0)
    assert with_them > r2(adata) + gain


@pytest.mark.filterwarnings("ignore:.*(noise|predict)")
@pytest.mark.parametrize("subject_key", [None, "subject"])
def test_no_late_cell_of_its_own_unit_reaches_a_prediction(subject_key):
    adata = planted.quick_fit(pilot(), subject_key=subject_key)
    own = adata.obs["subject"] == 0 if subject_key else adata.obs["clone"] == "k0"
    c2s.tl.predict(adata, "fate")
    before = c2s.get.prediction(adata, "fate").to_numpy()
    adata.obs.loc[own & ~planted.early(adata), "fate"] = "F1"
    c2s.tl.predict(adata, "fate")
    changes = np.abs(c2s.get.prediction(adata, "fate").to_numpy() - before).max(1)
    assert changes[0] < 1e-6
    assert changes[1:N_CLONES].max() > 1e-3


@pytest.mark.filterwarnings("ignore:.*(noise|predict)")
def test_evaluate_scores_the_gain_and_leaves_out_the_late_cells_of_the_scored_half(monkeypatch):
    def score():
        table = c2s.tl.evaluate(adata, "fate", n_comps=1, n_splits=2)
        return table.query("method == 'cell2state' and sample == 'out' and metric == 'r2'")["score"].item()

    adata = pilot()
    with planted.one_fold_assignment():
        planted.fit(adata)
        with_them = score()
        monkeypatch.setattr(late_cells, "PRIOR_CLONES", 0)
        assert with_them > score() + 0.15

    late = LateCells(np.arange(4), np.arange(4), np.zeros(4, int), np.array([0, 2, -1, 1]))
    kept = late.select(np.array([False, True, True]))
    assert (kept.X.tolist(), kept.owner.tolist()) == ([1, 2, 3], [1, -1, 0])


@pytest.mark.seeds
def test_the_test_keeps_its_level_where_descendants_look_like_their_own_ancestor():
    """A clone's own late cells would give its chance outcome away."""
    pvalues, clone, none = [], np.repeat(np.arange(20), 3), np.zeros((20, 1), "f4")
    for rng in np.random.default_rng(0).spawn(200):
        X, values = rng.normal(size=(20, DIMS)).astype("f4"), rng.normal(size=20)
        late = LateCells(X[clone] + 0.3 * rng.normal(size=(60, DIMS)), values[clone, None], 0 * clone, clone)
        target = Target.of(tables.observe(values), NUMBERS)
        pvalues.append(cross_fit(target, Blocks(X), none, 0, np.arange(20) % 5, late=late)[1].pvalue)
    assert np.mean(np.less(pvalues, 0.05)) <= 0.07
