"""What clone mates have in common."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cell2state_sc as c2s
from cell2state_sc._core.clonal.mates import Mates
from cell2state_sc._core.compute import spool

KINDS = {"memory": 10, "batch": 10, "type": 10, "well": 10, "null": 260}


def dish(n_clones=300, seed=0, *, giant=0, memory=0.7):
    """Only memory_* are inherited. Depth, batch, type and a clone's effect in each well are shared by mates too."""
    rng = np.random.default_rng(seed)
    sizes = 1 + rng.poisson(3 * rng.lognormal(0, 0.6, n_clones))
    sizes[0] += giant
    clone = np.repeat(np.arange(n_clones), sizes)
    batch, well = rng.integers(2, size=n_clones)[clone], rng.integers(2, size=len(clone))
    kind = rng.random(len(clone)) < rng.beta(0.5, 0.5, n_clones)[clone]
    logs = np.tile(np.r_[np.zeros(40), rng.normal(-2.5, 1.5, 260)], (len(clone), 1))
    logs[:, :10] += memory * rng.normal(size=(n_clones, 10))[clone]
    logs[:, 10:20] += np.outer(batch - 0.5, [2, -2] * 5)
    logs[:, 20:30] += np.outer(kind - 0.5, [4, -4] * 5) - 1
    logs[:, 30:40] += 0.7 * rng.normal(size=(n_clones, 2, 10))[clone, well]
    if giant:
        logs[clone == 0, 40:] += rng.normal(0, 1.5, 260)
    depth = np.exp(0.5 * rng.normal(size=n_clones)[clone] + 0.2 * rng.normal(size=len(clone)))
    X = sp.csr_matrix(rng.poisson(rng.gamma(5, np.exp(logs) * depth[:, None] / 5)).astype("f4"))
    obs = pd.DataFrame({"clone": clone, "batch": batch, "well": well, "type": np.where(kind, "A", "B")})
    genes = [f"{name}_{i}" for name, count in KINDS.items() for i in range(count)]
    return ad.AnnData(X, obs.rename(index=str), pd.DataFrame(index=genes))


@pytest.fixture(scope="module")
def cells():
    return dish()


ALL = {"replicate_key": "batch", "covariates": "type", "across": "well"}


def found(adata, **options):
    table = c2s.tl.heritability(adata, "clone", **options).query("pvals_adj < 0.05")
    return table["names"].str.split("_").str[0].value_counts().reindex(list(KINDS), fill_value=0)


def test_only_memory_is_left_once_the_rest_is_taken_out(cells):
    counts = found(cells, **ALL)
    assert counts["memory"] == 10 and counts.sum() <= 12


@pytest.mark.parametrize(("option", "kind"), [("replicate_key", "batch"), ("covariates", "type"), ("across", "well")])
def test_each_option_takes_out_its_own_genes(cells, option, kind):
    assert found(cells, **ALL | {option: None})[kind] >= 9


def test_a_giant_clone_is_no_inheritance():
    assert found(dish(100, giant=2000, memory=0), **ALL).sum() == 0
    adata = scores(200, 0, share=0)
    adata.obs["clone"] = adata.obs["clone"].clip(upper=60)
    adata.obs["score"] += 3 * (adata.obs["clone"] == 60)
    row = of_keys(adata).loc["score"]
    assert row["pvals"] > 0.05 and row["low"] == 0


def test_few_cells_give_the_genes_that_some_clones_share_and_no_numpy_warning():
    """Each gene is raised in three of thirty clones. Trimming the top one would lose most of them."""
    rng, clone = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    raised = np.argsort(rng.random((30, 100)), axis=0) < 3
    rare = rng.poisson(0.01, (150, 2000))
    X = np.c_[rng.poisson(0.3 + 4 * raised[clone]), rng.poisson(1, (150, 900)), rare].astype("f4")
    table = c2s.tl.heritability(ad.AnnData(X, obs=pd.DataFrame({"clone": clone}).rename(index=str)), "clone")
    found = table.query("pvals_adj < 0.05")["names"].astype(int)
    assert (found < 100).sum() >= 85 and (found >= 100).mean() < 0.1


def test_mates_that_are_alike_within_wells_leave_the_scores_standard():
    rng, place = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    obs = pd.DataFrame({"clone": place // 2, "well": place % 2}).rename(index=str)
    adata = ad.AnnData(obs=obs, obsm={"y": rng.normal(size=(1000, 300)) + rng.normal(size=(200, 300))[place]})
    assert 0.8 < c2s.tl.heritability(adata, "clone", modality="y", across="well")["scores"].std() < 1.15


@pytest.mark.seeds
@pytest.mark.parametrize(("n_clones", "giant"), [(25, 0), (100, 500), (2000, 0)])
def test_nuisances_alone_give_no_genes(n_clones, giant):
    tables = [c2s.tl.heritability(dish(n_clones, seed, giant=giant, memory=0), "clone", **ALL) for seed in range(20)]
    assert sum((table["pvals_adj"] < 0.05).any() for table in tables) <= 3  # 4 has a chance of 2%.
    assert (pd.concat(tables)["pvals"].dropna() < 0.05).mean() < 0.06


def scores(n_clones, seed, share=0.3, size=4, n_subjects=1):
    rng, clone = np.random.default_rng(seed), np.repeat(np.arange(n_clones), size)
    shared = rng.normal(size=n_clones)[clone]
    score = 1e4 + np.sqrt(share) * shared + np.sqrt(1 - share) * rng.normal(size=len(clone))
    copies = rng.random(len(clone)) < np.sqrt(share)  # Two mates then both copy with the probability `share`.
    fate = np.where(copies, rng.integers(4, size=n_clones)[clone], rng.integers(4, size=len(clone)))
    obs = pd.DataFrame({"clone": clone, "score": score, "fate": pd.Categorical(fate), "mouse": clone % n_subjects})
    return ad.AnnData(obs=obs.rename(index=str))


def of_keys(adata, keys=("score", "fate"), **options):
    return c2s.tl.heritability(adata, "clone", keys=list(keys), **options).set_index("names")


@pytest.mark.seeds
def test_intervals_cover_the_planted_share():
    tables = pd.concat([of_keys(scores(150, seed)) for seed in range(30)])
    assert ((tables["low"] < 0.3) & (tables["high"] > 0.3)).mean() > 0.88
    np.testing.assert_allclose(tables.groupby("names")["heritability"].mean(), 0.3, atol=0.02)


@pytest.mark.seeds
def test_the_scores_are_standard_without_inheritance_in_many_small_replicates():
    tables = pd.concat([of_keys(scores(80, seed, 0, n_subjects=10), replicate_key="mouse") for seed in range(50)])
    assert -0.45 < tables["scores"].mean() < 0.15 and 0.75 < tables["scores"].std() < 1.15


@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ("both", {"replicate_key": "batch", "covariates": "type"}),
        ("well", {"across": "well"}),
        ("run", {"covariates": "run"}),
    ],
)
def test_what_many_small_groups_share_is_no_inheritance(groups, options):
    rng, clone = np.random.default_rng(0), np.repeat(np.arange(200), 6)
    obs = pd.DataFrame({"clone": clone, "batch": clone % 8, "type": (clone // 8 % 8).astype(str), "both": clone % 64})
    obs = obs.assign(well=2 * (clone % 30) + np.arange(len(clone)) % 2, run=clone % 12).rename(index=str)
    values = rng.normal(size=(1200, 200)) + rng.normal(size=(64, 200))[obs[groups]]
    table = c2s.tl.heritability(ad.AnnData(obs=obs, obsm={"y": values}), "clone", modality="y", **options)
    assert table["pvals_adj"].min() > 0.05


def test_one_subject_cannot_carry_a_finding():
    adata = scores(600, 0, 0, n_subjects=6)
    own = adata.obs["mouse"] == 0
    adata.obs["score"] += 2 * own * np.random.default_rng(1).normal(size=600)[adata.obs["clone"]]
    options = {"replicate_key": "mouse", "subject_key": "mouse"}
    assert of_keys(adata, replicate_key="mouse").loc["score", "pvals"] < 1e-6
    assert of_keys(adata, **options).loc["score", "pvals"] > 0.05
    everywhere = of_keys(scores(600, 0, n_subjects=6), **options)
    assert (everywhere["pvals"] < 0.01).all() and (everywhere["n_subjects"] == 6).all()
    with pytest.warns(UserWarning, match="pass `replicate_key='mouse'` too"):
        of_keys(adata, subject_key="mouse")
    with pytest.warns(UserWarning, match="three subjects"):
        assert of_keys(scores(600, 0, n_subjects=2), **options)["pvals"].isna().all()


@given(st.integers(0, 10**6), st.booleans())
def test_pairs_agree_with_the_whole_matrix(seed, has_wells):
    rng = np.random.default_rng(seed)
    clone, well, kind, Y = *rng.integers(4, size=(3, 20)), rng.poisson(0.7, (20, 3)) * 1.0
    mates = Mates.of(clone, well if has_wells else None)
    differ = well[:, None] != well if has_wells else ~np.eye(20, dtype=bool)
    A, classes = (clone[:, None] == clone) * differ / np.bincount(clone)[clone], np.eye(4)[kind]
    np.testing.assert_allclose(mates.times(Y), A @ Y, atol=1e-12)
    np.testing.assert_allclose(mates.products(sp.csr_array(Y))[0], np.diag(Y.T @ A @ Y), atol=1e-12)
    np.testing.assert_allclose(mates.triangles, np.diag(A @ A @ A), atol=1e-12)
    np.testing.assert_allclose(mates.within(kind), (A * (kind[:, None] == kind)).sum(1), atol=1e-12)
    np.testing.assert_allclose(
        mates.between(sp.csr_array(classes), 3).toarray(), classes.T @ A**3 @ classes, atol=1e-12
    )


@pytest.mark.parametrize("form", ["dense", "csc", "dask", "backed", "on disk"])
def test_every_form_of_the_counts_gives_the_same_table(cells, form, tmp_path, monkeypatch):
    expected, adata = c2s.tl.heritability(cells, "clone", **ALL), cells.copy()
    if form == "backed":
        adata.write_h5ad(tmp_path / "a.h5ad")
        adata = ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    elif form == "on disk":
        monkeypatch.setattr(spool, "SPOOLED_BYTES", 100)
        monkeypatch.setattr("cell2state_sc._core.clonal.values.BATCH_ENTRIES", 500)
    else:
        dense = adata.X.toarray()
        adata.X = {"dense": dense, "csc": adata.X.tocsc(), "dask": da.from_array(dense, chunks=(200, -1))}[form]
    before = planted.contents(adata)
    table = c2s.tl.heritability(adata, "clone", **ALL)
    pd.testing.assert_frame_equal(*(each.set_index("names").sort_index() for each in (table, expected)), atol=1e-5)
    assert planted.contents(adata) == before


def test_gene_sets_and_notes(cells):
    sets = {kind: [f"{kind}_{i}" for i in range(10)] for kind in ("memory", "null")}
    table = c2s.tl.heritability(cells, "clone", gene_sets=sets, **ALL)
    assert list(table["names"]) == ["memory", "null"] and list(table["pvals_adj"] < 0.05) == [True, False]
    assert "does not vary" in of_keys(cells, ["type"], covariates="type")["note"].item()
    notes = c2s.tl.heritability(cells[:100], "clone").set_index("names")["note"]
    assert notes[cells.var_names[np.asarray(cells.X[:100].sum(0)).ravel() < 5]].str.contains("fewer than 5").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"across": "batch"}, "Only 0 clones.*differ in `across`"),
        ({"keys": "type", "layer": "counts"}, "take no"),
        ({"keys": "tpye"}, "Did you mean 'type'"),
        ({"keys": []}, "empty"),
    ],
)
def test_wrong_calls_are_refused(cells, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        c2s.tl.heritability(cells, "clone", **options)


def test_the_plot_draws_the_table(cells):
    table = c2s.tl.heritability(cells, "clone", **ALL).replace({"names": {"null_0": "$odd"}})
    ax = c2s.pl.heritability(table, var_names=["$odd", "memory_1"], show=False)
    solid, hollow = (line.get_xdata().item() for line in ax.lines)
    assert [hollow, solid] == list(table.set_index("names").loc[["$odd", "memory_1"], "heritability"])
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$odd", "memory_1"]
