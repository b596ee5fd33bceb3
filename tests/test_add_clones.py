import gzip

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import mmwrite

import cell2state_sc as c2s
from cell2state_sc._io import named_matrix

CLEAN = "cell_id,clone_id\nAAAC-1,007\nCCCG-1,7\nCCCG-1,7\nGGGT-1,NA\nACGT-1,9\nTTTA-1,007\n"
EXPECTED = ["007", "7", None, "007", None]


def cells(names=("AAAC-1", "CCCG-1", "GGGT-1", "TTTA-1", "unlisted")):
    return ad.AnnData(obs=pd.DataFrame(index=list(names)))


def added(adata, clones, **options):
    c2s.pp.add_clones(adata, clones, **options)
    assert isinstance(adata.obs["clone"].dtype, pd.CategoricalDtype)
    return [None if pd.isna(label) else label for label in adata.obs["clone"]]


def written(folder, text, name="clones.csv"):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


@pytest.mark.parametrize("columns", [{}, {"cell_column": "cell_id", "clone_column": "clone_id"}])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", mark) for mark in (";", "\t", " ", "|", ", ", " ; ")),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n,\n" + CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("cell_id,clone_id", " Cell_ID , CLONE_ID "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("clone_id,", "clone_id"),
        CLEAN.replace("NA", "#N/A"),
        CLEAN.replace("\n", ',"a; b"\n'),
    ],
)
def test_tables_as_they_are_saved(tmp_path, text, columns):
    assert added(cells(), written(tmp_path, text), **columns) == EXPECTED


def test_row_names_compression_and_frames(tmp_path):
    from_r = '"tag"\n"AAAC-1" "007"\n"CCCG-1" 7\n"GGGT-1" NA\n"TTTA-1" "007"\n'
    assert added(cells(), str(written(tmp_path, from_r, "r.txt.gz"))) == EXPECTED
    frame = pd.read_csv(written(tmp_path, CLEAN), dtype=str).set_axis(["cell.barcode", "clone.id"], axis=1)
    frame.assign(umis=3).to_csv(tmp_path / "indexed.csv")
    indexed = frame.set_index("cell.barcode")
    for form in (frame, frame.iloc[::-1, ::-1], indexed, indexed["clone.id"], tmp_path / "indexed.csv"):
        assert added(cells(), form) == EXPECTED


@pytest.mark.parametrize("form", ["{}", "Lineage\n{}", "Run 3,clone\n{}"])
@pytest.mark.parametrize("end", ["", ","])
def test_counts_are_never_taken_for_clones(tmp_path, form, end):
    text = form.format(f"cell,clone,umi\nAAAC-1,a;b;c;d,5{end}\nCCCG-1,e;f;g;h,6{end}\n")
    assert added(cells(), written(tmp_path, text))[:2] == ["a;b;c;d", "e;f;g;h"]


def test_a_value_is_not_taken_for_the_header(tmp_path):
    text = "name,droplet,clone\nAAAC-1,cell,a\nCCCG-1,cell,b\n"
    assert added(cells(), written(tmp_path, text))[:2] == ["a", "b"]


def test_numbered_cells_are_not_taken_for_clones():
    table = pd.DataFrame({"clone": [1, 1, 2], "cell": [2, 0, 1]})
    assert added(cells("012"), table) == ["1", "2", "1"]


@pytest.mark.parametrize("title", ["Clones\n", "Clones of run 3, June\n\n", "Clones,,\n", "# a, b, c, d\n"])
@pytest.mark.parametrize("columns", [{}, {"cell_column": "cell_id", "clone_column": "clone_id"}])
def test_a_title_gives_the_clean_result_or_is_named(tmp_path, title, columns):
    try:
        assert added(cells(), written(tmp_path, title + CLEAN), **columns) == EXPECTED
    except (ValueError, KeyError) as error:
        assert "title" in error.args[0]


@pytest.mark.filterwarnings("ignore:.*(several barcodes|Merging chained)")
@given(arrays(bool, (8, 5), fill=None).filter(np.any))
def test_several_barcodes_against_brute_force(matrix):
    sets = [frozenset(np.flatnonzero(row)) for row in matrix]
    reach = np.linalg.matrix_power(matrix @ matrix.T, 8)
    same = {
        "drop": lambda i, j: len(sets[i]) == 1 and sets[i] == sets[j],
        "combine": lambda i, j: bool(sets[i]) and sets[i] == sets[j],
        "merge": lambda i, j: reach[i, j],
    }
    long = pd.DataFrame(np.argwhere(matrix), columns=["cell", "clone"])
    for multiple, expected in same.items():
        for form in (matrix, long):
            found = added(cells("01234567"), form, multiple=multiple)
            assert all((found[i] is not None and found[i] == found[j]) == expected(i, j) for i, j in np.ndindex(8, 8))


def test_obs_columns_are_separate_rounds():
    adata = cells("abcd")
    adata.obs["D0"], adata.obs["D3"] = [1.0, 1.0, np.nan, np.nan], ["NA", "1", "1", ""]
    with pytest.warns(UserWarning, match="1 of the 3 barcoded cells have several"):
        assert added(adata, ["D0", "D3"]) == ["D0:1", None, "D3:1", None]
    assert added(adata, ["D0", "D3"], multiple="combine") == ["D0:1", "D0:1+D3:1", "D3:1", None]
    assert added(adata, ["D0", "D3"], multiple="merge") == ["D0:1+D3:1"] * 3 + [None]


def test_likely_mistakes_are_named():
    adata = cells("abcde")
    adata.obs["x"], adata.obs["y"] = [1, 1, 0, 0, 0], [0, 0, 1, 0, 0]
    with pytest.raises(ValueError, match="cell x clone matrix"):
        added(adata, ["x", "y"], multiple="merge")
    with pytest.warns(UserWarning, match="chained 5 of the 5"):
        added(adata, np.eye(5) + np.eye(5, k=1), multiple="merge")
    table = pd.DataFrame({"cell": ["AAAA-1", "CCCC-1", "GGGG-1", "TTTT-1"], "clone": "k"})
    with pytest.warns(UserWarning, match="Only 3 of the 4(?s:.*)suffix"):
        added(cells(["AAAA-1", "CCCC-1", "GGGG-1", "TTTT-2"]), table)


def test_matrices(tmp_path):
    matrix, adata = sp.csr_matrix([[0, 3], [1, 0], [0, 0]]), cells("abc")
    adata.obsm["X_clone"], adata.obs["day"] = matrix, [1, 2, 2]
    mmwrite(tmp_path / "m.mtx", matrix)
    for form in ("X_clone", matrix, matrix.toarray(), tmp_path / "m.mtx"):
        assert added(adata, form) == ["clone1", "clone0", None]
    with pytest.raises(ValueError, match="transpose"):
        added(adata, matrix.T)
    with pytest.raises(ValueError, match=r"pp.add_clones\(adata, 'X_clone'\)"):
        c2s.tl.cell2state(adata, "X_clone", "day")


@pytest.mark.parametrize(
    ("names", "text", "message"),
    [
        (["AAAC", "CCCG", "TTTA"], CLEAN, "table has 'AAAC-1'.*adata has 'AAAC'.*\\n.*suffix such as '-1'"),
        (["d2_AAAC-1", "d2_CCCG-1"], CLEAN, "sample prefix"),
        (["x", "y"], CLEAN, "another sample"),
        (["AAAC-1", "AAAC-1"], CLEAN, "duplicate cell names"),
        (["AAAC-1", "CCCG-1"], CLEAN.split("\n", 1)[1], "no header"),
        (["AAAC-1"], "cell,intBC,allele\nAAAC-1,a,b\n", "Pass `clone_column`.*'intBC', 'allele'"),
        (["AAAC-1"], "cell,clone\nAAAC-1,NA\n", "No cell of adata has a barcode"),
        (["AAAC-1"], "", "no rows|not a table"),
    ],
)
@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_errors_name_the_cause_and_change_nothing(tmp_path, names, text, message):
    adata = cells(names)
    with pytest.raises(ValueError, match=message):
        c2s.pp.add_clones(adata, written(tmp_path, text))
    assert adata.obs.empty


@pytest.mark.parametrize(
    "block", ["####\n## Pipeline 2.0, with a, b; c\n####\n", "# made today\n", "## line\n" * 200, '"# a\t b"\n#\n\n']
)
@pytest.mark.parametrize("header", ["cell_id,clone_id", "name,tag", "#name,tag"])
def test_comments_above_the_header(tmp_path, block, header):
    assert added(cells(), written(tmp_path, block + CLEAN.replace("cell_id,clone_id", header))) == EXPECTED


def test_a_named_separator(tmp_path):
    path = written(tmp_path, CLEAN.replace(",", ":"))
    assert added(cells(), path, sep=":") == EXPECTED
    with pytest.raises(ValueError, match="`sep`"):
        added(cells(), path)


@pytest.mark.parametrize("n_before", [0, 1, 3])
def test_a_long_row_never_shifts_the_columns(tmp_path, n_before):
    rows = ["AAAC-1,a,5", "CCCG-1,b,6", "GGGT-1,b,6"]
    rows.insert(n_before, "TTTA-1,c,7,d")
    with pytest.raises(ValueError, match="differ in length"):
        added(cells(), written(tmp_path, "\n".join(["cell,clone,umi", *rows])))


@pytest.mark.parametrize(("names", "text"), [(["11", "12"], "11,a\n12,b\n"), (["p", "q"], "d0,p,a\nd0,q,b\n")])
@pytest.mark.parametrize("options", [{}, {"clone_column": "tag"}])
def test_a_missing_header_is_named(tmp_path, names, text, options):
    with pytest.raises(ValueError, match="no header"):
        added(cells(names), written(tmp_path, text), **options)


def unique_largest(row, low):
    best = np.flatnonzero((row == row.max()) & (row >= max(low, 1)))
    return f"tag{best[0]}" if len(best) == 1 else None


@pytest.mark.filterwarnings("ignore:.*several barcodes")
@given(arrays(int, (4, 3), elements=st.integers(0, 3), fill=None).filter(lambda m: m.max() > 1), st.integers(0, 2))
def test_counts_agree_in_every_form(counts, low):
    counts = np.hstack([counts, np.zeros_like(counts)])
    names = ["p", "q", "r", "s"]
    wide = pd.DataFrame(counts, names, [f"tag{i}" for i in range(6)])
    long = wide.rename_axis("cell").reset_index().melt("cell", var_name="tag", value_name="n")
    one_row_each = long.loc[long.index.repeat(long["n"])].assign(n=1)
    joined = long.astype(str).groupby("cell").agg(";".join)
    forms = [(wide, {}), (wide.T, {}), (wide.iloc[::-1].astype(str).reset_index(), {})]
    forms += [(table, {"count_column": "n"}) for table in (long, one_row_each)]
    forms += [(joined, {"count_column": "n", "split": ";"})]
    for table, options in forms:
        found = added(cells(names), table, multiple="largest", min_count=low, **options)
        assert found == [unique_largest(row, low) for row in counts]


@pytest.mark.parametrize(
    "text",
    [
        ",x,y,z\nr,0,0,0\nq,0,4,0\np,2,0,0\n",
        '"x" "y" "z"\n"r" 0 0 0\n"q" 0 4 0\n"p" 2 0 0\n',
        "tag\tq\tp\nx\t0.0\t2.0\ny\t4.0\t0.0\n",
        '"","Cell.BC","x","y"\n"1","q",FALSE,TRUE\n"2","p",TRUE,FALSE\n',
        "cell,x,y,\nq,0,1,\n,,,\np,1,0,\n",
    ],
)
def test_matrices_with_names(tmp_path, text):
    assert added(cells("pqr"), written(tmp_path, text)) == ["x", "y", None]


def test_a_matrix_past_the_limit_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "matrix.csv"
    pd.DataFrame(np.eye(10, dtype=int), list("abcdefghij")).add_prefix("tag").to_csv(path)
    monkeypatch.setattr(named_matrix, "MAX_MATRIX_ENTRIES", 100)
    assert added(cells("ba"), path) == ["tag1", "tag0"]
    monkeypatch.setattr(named_matrix, "MAX_MATRIX_ENTRIES", 99)
    with pytest.raises(ValueError, match="limit for text is 99 entries"):
        added(cells("ba"), path)


def test_numbered_rounds_do_not_pass_for_counts():
    rounds = pd.DataFrame({"D0": np.arange(30), "D3": 0}, index=[f"c{i}" for i in range(30)])
    with pytest.warns(UserWarning, match="If its numbers name clones"):
        added(cells(rounds.index), rounds)
    with pytest.raises(ValueError, match="Pass `clone_column`"):
        added(cells(rounds.index), rounds.replace(0, np.nan))


def test_several_barcodes_in_a_field():
    table = pd.Series({"p": "x;y", "q": "y; x;", "r": "x;NA", "s": None}, name="tags")
    assert added(cells("pqrs"), table, split=";", multiple="combine") == ["x+y", "x+y", "x", None]
    with pytest.warns(UserWarning, match="split=';'"):
        added(cells("pqrs"), table)
    slots = pd.DataFrame({"cell": ["p", "q"], "first": ["x", "y"], "second": ["y", "x"]})
    with pytest.warns(UserWarning, match="'x', 'y'.*several columns"):
        added(cells("pq"), slots, clone_column=["first", "second"], multiple="combine")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"multiple": "largest"}, "`count_column`"),
        ({"min_count": 2}, "`count_column`"),
        ({"count_column": "words"}, "plain numbers.*'many'"),
        ({"count_column": "dotted"}, "'1.500'.*thousands"),
        ({"count_column": "n", "split": "/"}, "a count for each barcode"),
        ({"count_column": "n", "min_count": 9}, "highest count is 4"),
        ({"count_column": "n", "min_count": -1}, "`min_count` must be"),
        ({"split": ""}, "`split` must be"),
        ({"sep": "tab"}, "`sep` must be"),
    ],
)
def test_bad_options_change_nothing(options, message):
    adata = cells("pq")
    table = pd.DataFrame({"cell": ["p", "q"], "clone": ["x/y", "z"], "n": [3, 4], "words": ["1", "many"]})
    with pytest.raises(ValueError, match=message):
        added(adata, table.assign(dotted=["2", "1.500"]), **options)
    assert adata.obs.empty


def test_real_pipelines(data_folder):
    if not (folder := data_folder / "clone_tables").is_dir():
        pytest.skip("the data folder has no clone_tables")
    subset, spring = c2s.datasets.larry("subset"), c2s.datasets.larry("spring")
    c2s.pp.add_clones(spring, folder / "larry_clone_matrix.mtx.gz", key_added="again")
    assert spring.obs["again"].equals(spring.obs["clone"])
    table = pd.read_csv(folder / "cospar_table.txt")
    assert added(cells(table["Cell_ID"]), folder / "cospar_table.txt") == list(table["Clone_ID"])
    assert table["Clone_ID"].nunique() == subset.obs["clone"].nunique()
    contigs = pd.read_csv(folder / "filtered_contig_annotations.csv.gz").groupby("barcode")["raw_clonotype_id"].first()
    with pytest.warns(UserWarning, match="cdr3_nt"):
        found = added(cells(contigs.index), folder / "filtered_contig_annotations.csv.gz")
    assert found == [label if isinstance(label, str) else None for label in contigs]
    tags = pd.read_csv(folder / "biddy_celltags.txt", sep=" ")["CellTagD0"]
    found = added(cells(tags.index), folder / "biddy_celltags.txt", clone_column="CellTagD0")
    assert found == [None if np.isnan(tag) else f"{tag:.0f}" for tag in tags]


def test_a_tag_that_all_cells_share_and_a_column_of_counts_are_pointed_out():
    names = [f"c{i}" for i in range(40)]
    adata = ad.AnnData(obs=pd.DataFrame(index=names))
    table = pd.DataFrame({"cell": names * 2, "tag": [f"t{i % 10}" for i in range(40)] + ["t99"] * 40})
    with pytest.warns(UserWarning, match="chained 40 of the 40"):
        c2s.pp.add_clones(adata, table, multiple="merge")
    with pytest.raises(ValueError, match="holds counts"):
        c2s.pp.add_clones(adata, pd.DataFrame({"cell": names, "umi_count": range(1, 41)}))
