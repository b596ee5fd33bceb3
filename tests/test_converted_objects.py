"""What converters from R, and scanpy's options, leave in an object."""

import inspect
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc
import scipy.sparse as sp

import cell2state_sc as c2s
from cell2state_sc._adapter.columns import NO_BARCODE, Labels
from cell2state_sc._adapter.outcomes import as_floats
from cell2state_sc._adapter.times import Times

R_NA = -(2**31)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8", "Int32", "category", str])
def test_the_integer_na_of_r_is_missing(dtype):
    values = pd.Series([4, R_NA, 2], name="x").astype(dtype)
    assert list(Labels.of(values, NO_BARCODE).codes < 0) == [False, True, False]
    assert list(Times.of(values).labels.codes) == [1, -1, 0]
    np.testing.assert_array_equal(as_floats(values), [4, np.nan, 2])


def test_placeholders_are_no_clone():
    labels = ["No_contig", "Unassigned", "NA_character_", "no clone", "contig", "0"]
    assert list(Labels.of(pd.Series(labels), NO_BARCODE).names) == ["contig", "0"]


def test_a_fate_named_na_is_announced(simulated):
    simulated.obs["cell_type"] = simulated.obs["cell_type"].cat.rename_categories({"A": "NA"})
    with pytest.warns(UserWarning, match="the text 'NA' in 'cell_type'"):
        c2s.tl.predict(simulated, "cell_type")
    with pytest.warns(UserWarning, match="the text 'NA' in 'cell_type'"):
        c2s.tl.clone_bias(simulated, "clone", "cell_type")


def move_counts_to_raw(adata):
    var = pd.DataFrame({"_index": list(adata.var_names)}).rename(index=str)
    adata.raw = ad.AnnData(adata.layers.pop("counts"), var=var)


def test_deseq2_finds_the_counts_in_raw(simulated):
    adata = simulated[:, :30].copy()
    expected = c2s.get.markers(c2s.tl.vertex_markers(adata, copy=True))
    move_counts_to_raw(adata)
    c2s.tl.vertex_markers(adata)
    pd.testing.assert_frame_equal(c2s.get.markers(adata), expected)


@pytest.mark.parametrize("empty", [lambda shape: None, sp.csr_matrix, np.zeros])
@pytest.mark.parametrize("in_raw", [False, True])
def test_an_empty_x_gives_way(simulated, empty, in_raw):
    expected = c2s.tl.fate_markers(simulated, "cell_type", layer="counts")
    simulated.X = empty(simulated.shape)
    if in_raw:
        move_counts_to_raw(simulated)
    pd.testing.assert_frame_equal(c2s.tl.fate_markers(simulated, "cell_type"), expected)
    c2s.tl.predict(simulated, "matureA_1")


def test_fold_changes_do_not_depend_on_the_base(simulated):
    other = simulated.copy()
    other.X = other.X.expm1()
    del other.uns["log1p"]
    sc.pp.log1p(other, base=2)
    changes = []
    for adata in (simulated, other):
        del adata.layers["counts"]
        c2s.tl.vertex_markers(adata, method="wilcoxon")
        tables = c2s.get.markers(adata), c2s.tl.fate_markers(adata, "cell_type")
        changes.append(np.concatenate([table.sort_values(["group", "names"])["logfoldchanges"] for table in tables]))
    np.testing.assert_allclose(*changes, atol=1e-3)


def preprocessed(counts, target_sum=None, base=None):
    adata = ad.AnnData(counts.layers["counts"].copy(), counts.obs[["clone", "day"]], counts.var[[]])
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata, base=base)
    return adata


@pytest.mark.parametrize("n_genes", [500, 400])
def test_projection_names_another_depth_or_base(simulated, n_genes):
    reference = preprocessed(simulated, 1234, base=2)[:, :n_genes].copy()
    sc.pp.pca(reference, n_comps=20)
    reference.obsm["pca"] = reference.obsm.pop("X_pca")
    assert planted.quick_fit(reference).uns["cell2state"]["params"]["use_rep"] == "pca"
    rows = (simulated.obs["clone"].isna() & planted.early(simulated)).to_numpy()
    new = preprocessed(simulated[rows], 1234, base=2)
    c2s.tl.project(new, reference)
    np.testing.assert_allclose(new.obsm["X_cell2state"], reference.obsm["X_cell2state"][rows], atol=2e-3)
    with pytest.warns(UserWarning, match="target_sum=1234" if n_genes == 500 else "same `target_sum`"):
        c2s.tl.project(preprocessed(simulated[rows], 1020, base=2), reference)
    with pytest.raises(ValueError, match="same `base`"):
        c2s.tl.project(preprocessed(simulated[rows], 1234), reference)


FUNCTIONS = [getattr(space, name) for space in (c2s.pp, c2s.tl, c2s.get, c2s.pl) for name in space.__all__]


@pytest.mark.parametrize("function", [f for f in FUNCTIONS if "adata" in inspect.signature(f).parameters])
def test_the_error_for_mudata_says_which_modality_to_pass(function):
    mdata = SimpleNamespace(mod={"airr": None, "gex": None}, obs=pd.DataFrame(), obsm={}, uns={})
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    with pytest.raises(TypeError, match=r"MuData.*mdata\['gex'\]"):
        function(mdata, **{p.name: p.name for p in required[1:] if p.kind is not p.VAR_KEYWORD})


@pytest.mark.parametrize("base", [2, 10])
def test_the_base_of_a_logged_layer_is_read_from_its_values(simulated, base):
    expected = c2s.tl.fate_markers(simulated, "cell_type")
    simulated.layers["logs"] = simulated.X / np.log(base)
    table = c2s.tl.fate_markers(simulated, "cell_type", layer="logs")
    np.testing.assert_allclose(*(np.sort(each["logfoldchanges"]) for each in (table, expected)), atol=1e-3)
