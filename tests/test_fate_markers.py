import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc
import scipy.sparse as sp
import screens
from scipy.stats import binom

import cell2state_sc as c2s
from cell2state_sc._adapter import expression
from cell2state_sc.tl import _fate_markers

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

GENES = [f"{kind}_{i}" for kind, n in (("primed", 5), ("cycle", 5), ("batch", 5), ("other", 285)) for i in range(n)]


@pytest.fixture(scope="module")
def traps_once():
    """Five genes double in state 0. Depth, a cycle score and the replicate each go with an outcome of their own."""
    adata, rng = planted.states(300), np.random.default_rng(0)
    obs, clone = adata.obs, adata.obs["clone"].str[1:].astype(int).to_numpy()
    depth, cycle, clone_effect = rng.normal(size=(3, 300))[:, clone]
    obs = obs.assign(
        cycle=cycle,
        batch=clone % 2,
        deep=depth + clone_effect,
        cycling=cycle + clone_effect,
        batched=clone % 2 + clone_effect,
    )
    rates = np.tile(np.r_[np.full(15, 3), rng.lognormal(-1, 1, 285)], (adata.n_obs, 1))
    rates[:, :15] *= np.repeat(np.c_[1 + (obs["state"] == 0), np.exp(0.4 * cycle), 1 + clone % 2], 5, axis=1)
    X = sp.csr_matrix(rng.poisson(rates * np.exp(0.4 * depth)[:, None]).astype("f4"))
    return planted.fit(ad.AnnData(X, obs, pd.DataFrame(index=GENES), obsm=dict(adata.obsm)), replicate_key="batch")


@pytest.fixture
def traps(traps_once):
    return traps_once.copy()


def found(table):
    return sorted(table.query("pvals_adj < 0.01 and scores > 0")["names"])


def test_planted_genes_come_first_with_their_fold_change(traps):
    before = planted.contents(traps)
    table = c2s.tl.fate_markers(traps, "fate")
    own = table.query("group == 'F0'")
    assert found(own) == sorted(own["names"][:5]) == GENES[:5]
    assert own["logfoldchanges"][:5].mean() == pytest.approx(1, abs=0.25)
    assert set(own["n_clones"]) == {traps.obs.query("day == 5")["clone"].nunique()}
    assert planted.contents(traps) == before


@pytest.mark.parametrize("outcome", ["deep", "batched"])
def test_depth_and_replicate_give_no_genes(traps, outcome):
    assert c2s.tl.fate_markers(traps, outcome)["pvals_adj"].min() > 0.01


def test_a_covariate_is_taken_out(traps):
    assert found(c2s.tl.fate_markers(traps, "cycling")) == GENES[5:10]
    assert found(c2s.tl.fate_markers(traps, "cycling", covariates="cycle")) == []


def test_gene_sets_are_tested_by_their_mean(traps):
    sc.pp.normalize_total(traps)
    sc.pp.log1p(traps)
    sets = {"primed": [*GENES[:5], "absent"], "cycle": GENES[5:10], "other": GENES[50:90]}
    table = c2s.tl.fate_markers(traps, "fate", gene_sets=sets).query("group == 'F0'")
    assert found(table) == ["primed"]

    X = traps.X.toarray()
    X[:, 0] = X[:, :5].mean(1)
    traps.X = X
    gene = c2s.tl.fate_markers(traps, "fate").query("group == 'F0' and names == 'primed_0'")
    assert table["correlation"].iloc[0] == pytest.approx(gene["correlation"].item(), abs=0.01)


@pytest.mark.parametrize("form", ["csr", "csc", "dense", "integers", "dask", "backed"])
def test_every_form_of_the_matrix_gives_the_same_and_stays_as_it_was(traps, form, tmp_path, monkeypatch):
    expected, counts = c2s.tl.fate_markers(traps, "fate"), traps.X.toarray()
    monkeypatch.setattr(expression, "CHUNK_VALUES", 5000)
    if form == "backed":
        traps.write_h5ad(tmp_path / "traps.h5ad")
        traps = ad.read_h5ad(tmp_path / "traps.h5ad", backed="r")
    else:
        forms = {"csr": sp.csr_matrix, "csc": sp.csc_matrix, "dense": np.array, "integers": np.int32}
        traps.X = forms.get(form, lambda X: da.from_array(X.copy(), (200, 100)))(counts)
    pd.testing.assert_frame_equal(c2s.tl.fate_markers(traps, "fate"), expected, rtol=1e-3, atol=1e-5)
    after = traps.X[:]
    np.testing.assert_array_equal(after.toarray() if sp.issparse(after) else after, counts)


def test_scaled_values_give_way_to_counts(traps):
    expected = c2s.tl.fate_markers(traps, "fate")
    counts, traps.X = traps.X, traps.X.toarray() - 1
    with pytest.raises(ValueError, match="scaled"):
        c2s.tl.fate_markers(traps, "fate")
    traps.layers["counts"] = counts
    pd.testing.assert_frame_equal(c2s.tl.fate_markers(traps, "fate"), expected)


def with_rare_fate(adata, n_clones):
    clones = adata.obs.query("day == 5")["clone"].unique()[:n_clones]
    adata.obs["fate"] = adata.obs["fate"].astype(object).mask(adata.obs["clone"].isin(clones), "rare")
    return adata


def test_too_few_clones_give_a_reason_and_no_number(traps):
    traps.X = traps.X.toarray() * np.r_[np.ones(299, "f4"), 0]
    table = c2s.tl.fate_markers(with_rare_fate(traps, 3), "fate")
    assert set(table.query("group == 'rare'")["note"]) == {"only 3 clones made this fate"}
    assert "fewer than 5 clones" in table.query("group == 'F0' and names == 'other_284'")["note"].item()
    numbers = table[["scores", "logfoldchanges", "pvals", "pvals_adj"]]
    assert numbers.isna().eq(table["note"] != "", axis=0).all(axis=None)


def test_a_rare_fate_is_counted_among_the_clones_that_are_tested(traps, monkeypatch):
    """A sample prefers the clones of a rare fate, but a tiny one has no room for all eight."""
    adata = with_rare_fate(traps, 8)
    monkeypatch.setattr(_fate_markers, "GENE_CELLS", 150)
    assert c2s.tl.fate_markers(adata, "fate").query("group == 'rare'")["pvals"].notna().any()
    monkeypatch.setattr(_fate_markers, "GENE_CELLS", 20)
    rare = c2s.tl.fate_markers(adata, "fate").query("group == 'rare'")
    assert rare["pvals"].isna().all() and rare["note"].str.match("only [1-4] clone").all()


def test_a_giant_clone_decides_nothing(traps):
    clone = with_rare_fate(traps, 5).obs.query("fate == 'rare'")["clone"].iloc[0]
    own = np.flatnonzero((traps.obs["clone"] == clone) & planted.early(traps))
    rows = np.r_[np.arange(traps.n_obs), np.full(2000, own[0])]
    X = traps.X.toarray()[rows]
    X[traps.n_obs :, -1] = 50
    giant = ad.AnnData(X, traps.obs.iloc[rows].reset_index(drop=True).rename(index=str), traps.var, traps.uns)
    giant.obsm["X_cell2state"] = traps.obsm["X_cell2state"][rows]
    table = c2s.tl.fate_markers(giant, "fate")
    assert found(table.query("group == 'F0'")) == GENES[:5]
    assert found(table.query("group == 'rare'")) == []


def test_a_fate_that_is_a_sliver_of_its_clones_has_a_bounded_fold_change():
    adata = planted.states(60, growth=400)
    adata.obs.loc[adata.obs.query("day == 5").drop_duplicates("clone").index[:8], "fate"] = "rare"
    X = np.random.default_rng(0).poisson(1, (adata.n_obs, 30))
    X[:, 0] += 20 * (adata.obs["clone"].str[1:].astype(int) < 8)
    table = c2s.tl.fate_markers(planted.fit(ad.AnnData(X, adata.obs, obsm=dict(adata.obsm))), "fate")
    assert 2 < table.query("group == 'rare'")["logfoldchanges"].iloc[0] < 6


def test_real_genes_go_with_real_fates(data_folder):
    table = c2s.tl.fate_markers(planted.fit(c2s.datasets.larry("subset")), "cell_type")
    assert {"Mpo", "Elane"} <= set(table.query("group == 'Neutrophil' and pvals_adj < 0.05")["names"][:15])


@pytest.mark.seeds
@pytest.mark.filterwarnings("ignore:With .* clones")
@pytest.mark.parametrize("name", ["larry", "biddy"])
def test_real_genes_do_not_go_with_shuffled_fates(data_folder, name):
    adata = getattr(c2s.datasets, name)("subset")
    if name == "biddy":
        adata.obsm["X_pca"] = sc.pp.pca(sc.pp.log1p(adata.X, copy=True), 20)
    planted.fit(adata)

    late = adata.obs[adata.obs["cell2state_role"] == "descendant"]
    fates = {clone: cells.to_numpy() for clone, cells in late.groupby("clone", observed=True)["cell_type"]}
    rng, smallest = np.random.default_rng(0), []
    for _ in range(40):
        shuffled = pd.Series(None, adata.obs_names, object)
        for clone, other in zip(fates, rng.permutation(list(fates)), strict=True):
            shuffled[late.index[late["clone"] == clone]] = np.resize(fates[other], len(fates[clone]))
        adata.obs["shuffled"] = shuffled
        smallest += c2s.tl.fate_markers(adata, "shuffled").groupby("group", observed=True)["pvals_adj"].min().tolist()
    tested = pd.Series(smallest).dropna()
    assert np.sum(tested < 0.05) <= binom.ppf(0.9, len(tested), 0.05)


@pytest.mark.parametrize("paired", [True, False], ids=["split clones", "own clones"])
def test_a_fit_state_that_the_embedding_misses_gives_no_resistance_genes(paired):
    """Half of the clones survive in the control, where the fit state's survival saturates."""
    adata = screens.screen(6000, screens.hazards(0.7, 0.1, 1), paired=paired, sisters=0)
    adata.obsm["X_pca"][:, 1:3] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    with pytest.warns(UserWarning, match="no vertices"):
        screens.fit(adata)
    table = c2s.tl.fate_markers(adata, "survival", condition=screens.DRUG, control="DMSO")
    assert screens.genes_of(table, "fit")["scores"].mean() < 1
    assert table[["condition", "control"]].drop_duplicates().to_numpy().tolist() == [[screens.DRUG, "DMSO"]]


def test_the_fittest_of_two_missed_states_does_not_make_the_other_look_resistant():
    fitness = np.array([4, 3, 1])
    adata = screens.screen(6000, {"DMSO": 0.7 * fitness, screens.DRUG: 0.1 * fitness}, sisters=0, n_markers=40)
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(size=(adata.n_obs, 6))
    with pytest.warns(UserWarning, match="no vertices"):
        screens.fit(adata)
    table = c2s.tl.fate_markers(adata, "survival", condition=screens.DRUG, control="DMSO")
    assert screens.genes_of(table, "fit")["scores"].mean() < 1.5
    assert table["pvals_adj"].min() > 0.05
