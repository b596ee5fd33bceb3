"""Clones of several samples, in which the same cell barcode recurs."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cell2state_sc as c2s

pytestmark = pytest.mark.filterwarnings("ignore:Observation names are not unique")
SAMPLES = ["day_2", "day_9", "day_12"]
JOINS = {
    "repeated": lambda rows: rows["cell"],
    "made unique": lambda rows: ad.utils.make_index_unique(pd.Index(rows["cell"], dtype=object)),
    "prefix": lambda rows: rows["sample"] + "_" + rows["cell"],
    "suffix": lambda rows: rows["cell"] + "-" + rows["sample"],
    "loom": lambda rows: "run:" + rows["cell"].str[:-2],
    "aggr": lambda rows: rows["cell"].str[:-1] + rows["sample"].str[4:],
}


def experiment(seed=0, n_cells=30):
    """Each sample draws its cells from the same few barcodes."""
    rng = np.random.default_rng(seed)
    barcodes = ["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in range(2 * n_cells)]
    parts = [pd.DataFrame({"sample": s, "cell": rng.choice(barcodes, n_cells, replace=False)}) for s in SAMPLES]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(clone=[f"tag{i}" for i in rng.integers(12, size=len(rows))])


def cells(rows, join):
    return ad.AnnData(obs=rows[["sample"]].set_axis(list(JOINS[join](rows))))


def by_sample(rows):
    return {sample: part.drop(columns="sample") for sample, part in rows.groupby("sample")}


def added(adata, clones, **options):
    c2s.pp.add_clones(adata, clones, **options)
    return list(adata.obs["clone"].astype(object).fillna(""))


@pytest.mark.parametrize("join", JOINS)
@given(seed=st.integers(0, 1000))
def test_each_cell_gets_the_clone_of_its_own_sample(join, seed):
    rows = experiment(seed)
    kept, is_listed = rows.index % 7 > 0, rows.index % 5 > 0
    table = rows[is_listed].sample(frac=1, random_state=seed)
    expected = list(rows["clone"].where(is_listed, "")[kept])
    for clones in (table, by_sample(table)):
        assert added(cells(rows, join)[kept].copy(), clones, sample_key="sample") == expected


def test_other_forms_of_table(tmp_path):
    rows = experiment()
    matrix = pd.get_dummies(rows.set_index(["cell", "sample"])["clone"]).reset_index()
    paths = {sample: tmp_path / f"{sample}.csv" for sample in SAMPLES}
    for sample, part in by_sample(matrix).items():
        part.set_index("cell").T.astype(int).to_csv(paths[sample])
    renamed = rows.set_axis(["run", "droplet", "tag"], axis=1)
    prefixed = rows.assign(cell="lane.1#" + rows["cell"])
    for clones in (matrix, paths, renamed, prefixed):
        assert added(cells(rows, "suffix"), clones, sample_key="sample") == list(rows["clone"])


def test_a_clone_saved_as_a_float_is_the_same_clone():
    adata = ad.AnnData(obs=pd.DataFrame({"day": [2, 9, 9]}, index=["p", "q", "r"]))
    tables = {2: pd.Series({"p": "7"}), 9.0: pd.Series({"q": "7.0", "r": ""})}
    assert added(adata, tables, sample_key="day") == ["7", "7", ""]


def test_one_sample_cannot_hide_behind_the_others():
    rows = experiment()
    adata, tables = cells(rows, "prefix"), by_sample(rows)
    with pytest.warns(UserWarning, match="sample 'day_2', only 0 of"):
        added(adata.copy(), tables | {"day_2": by_sample(experiment(1))["day_2"]}, sample_key="sample")
    with pytest.warns(UserWarning, match="no rows for the samples 'day_2'"):
        added(adata.copy(), rows.replace("day_2", "D2"), sample_key="sample")
    misnamed = pd.Series(list(rows["clone"]), adata.obs_names.str.replace("day_2_", "D2_"))
    with pytest.warns(UserWarning, match=r"'day_2_\*-1' \(0 of 30\)"):
        added(adata.copy(), misnamed)


def test_forgetting_sample_key_is_pointed_out():
    rows = experiment()
    with pytest.raises(ValueError, match="duplicate cell names.*`sample_key`"):
        added(cells(rows, "repeated"), rows)
    with pytest.warns(UserWarning, match="made unique.*`sample_key`"):
        added(cells(rows, "made unique"), rows[["cell", "clone"]].drop_duplicates("cell"))
    with (
        pytest.warns(UserWarning, match="much the same"),
        pytest.warns(UserWarning, match="several samples.*`sample_key`"),
    ):
        added(cells(rows.drop_duplicates("cell"), "repeated"), rows, multiple="combine")
    with pytest.raises(TypeError, match="`sample_key`"):
        added(cells(rows, "prefix"), by_sample(rows))


def test_a_second_call_that_erases_the_first_warns():
    adata = ad.AnnData(obs=pd.DataFrame(index=["p", "q"]))
    added(adata, pd.Series({"p": "x"}))
    added(adata, pd.Series({"p": "y"}))
    with pytest.warns(UserWarning, match="1 cells lose the clone.*`sample_key`"):
        assert added(adata, pd.Series({"q": "y"})) == ["", "y"]


@pytest.mark.parametrize("header", ["raw_clonotype_id", "clone_id"])
def test_clonotypes_numbered_in_each_run_are_used_only_when_named(header):
    rows = experiment()
    rows[header] = rows.pop("clone").str.replace("tag", "clonotype")
    adata = cells(rows, "prefix")
    with pytest.raises(ValueError, match="cdr3_nt"):
        added(adata, by_sample(rows), sample_key="sample")
    assert added(adata, by_sample(rows), sample_key="sample", clone_column=header) == list(rows[header])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: {"day_3": rows}, "It has 'day_3', and adata 'day_2'"),
        (lambda rows: rows[["cell", "clone"]], "a table for each sample"),
        (lambda rows: {"day_9": rows[["cell"]]}, "Sample 'day_9': A clone table needs"),
        (lambda rows: experiment(1), "only 0 of"),
        (lambda rows: rows.set_axis(list(rows.iloc[0]), axis=1).iloc[1:], "no header"),
        (lambda rows: np.eye(len(rows)), "Leave out `sample_key`"),
    ],
)
def test_errors_change_nothing(change, message):
    adata = cells(experiment(), "prefix")
    with pytest.raises(ValueError, match=message):
        added(adata, change(experiment()), sample_key="sample")
    assert "clone" not in adata.obs


def three_cells():
    return ad.AnnData(obs=pd.DataFrame({"day": ["d2"] * 3}, index=["c1", "c2", "c3"]))


def test_samples_within_one_samples_table_are_pointed_out():
    table = pd.DataFrame({"cell": ["c1", "c1", "c2"], "library": ["x", "y", "x"], "clone": ["a", "b", "c"]})
    with pytest.warns(UserWarning, match="occur in several samples"):
        c2s.pp.add_clones(three_cells(), {"d2": table}, sample_key="day", multiple="merge")


def test_a_long_split_mark_takes_no_letters_from_barcodes():
    adata = three_cells()
    table = pd.DataFrame({"cell": ["c1", "c2", "c3"], "clone": ["a1_and_d1", "a1", "d1"]})
    c2s.pp.add_clones(adata, table, split="_and_", multiple="combine")
    assert list(adata.obs["clone"]) == ["a1+d1", "a1", "d1"]


def test_spaces_do_not_separate_where_rows_have_tabs(tmp_path):
    adata, path = three_cells(), tmp_path / "clones.txt"
    path.write_text("clone id\nc1\tclone 1\nc2\tclone 2\nc3\tclone 1\n")
    c2s.pp.add_clones(adata, path)
    assert list(adata.obs["clone"]) == ["clone 1", "clone 2", "clone 1"]


def test_a_few_cells_are_found_in_a_long_table():
    adata, table = three_cells(), pd.DataFrame({"id": [f"x{i}" for i in range(60_000)], "tag": "a"})
    table.loc[[1, 3, 5], "id"] = list(adata.obs_names)
    c2s.pp.add_clones(adata, table)
    assert list(adata.obs["clone"]) == ["a"] * 3
