"""Receptor exports and chains. All sequences are invented."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cell2state_sc as c2s

RNG = np.random.default_rng(0)


def words(count, start, letters, length, end):
    return np.array([start + "".join(row) + end for row in RNG.choice(list(letters), (count, length))], object)


ALPHA, BETA = words(24, "CAV", "DEGKNRST", 8, "F"), words(24, "CASS", "DEGKNRST", 8, "F")
BASES, READS = words(24, "TGT", "ACGT", 33, "TTC"), RNG.integers(200, 3000, 24)


def cells(clones=BETA):
    return ad.AnnData(obs=pd.DataFrame({"clone": clones}, [f"cell{i}" for i in range(len(clones))]))


def bulk(source, adata=None, **options):
    adata = cells() if adata is None else adata
    c2s.pp.add_bulk(adata, source, **options)
    return adata.obsm["bulk"]


def export(aa, nt, count, **others):
    """Two rows for each receptor, and one with a stop codon."""
    columns = {aa: [*BETA, *BETA, "CASS*GF"], nt: [*BASES, *BASES, "TGTGCCTAATTC"], count: [*READS - 9, *[9] * 24, 500]}
    return pd.DataFrame(others | columns)


RANK = np.arange(49)
EXPORTS = {
    "AIRR": export("junction_aa", "junction", "duplicate_count", sequence="ACGT", clone_id=RANK, umi_count=None),
    "immunoSEQ": export("amino_acid", "cdr3_rearrangement", "templates", sample_name="s", seq_reads=7),
    "older immunoSEQ": export("aminoAcid", "nucleotide", "count (templates/reads)", sequenceStatus="In"),
    "MiXCR": export("aaSeqImputedCDR3", "nSeqImputedCDR3", "uniqueMoleculeCount", cloneId=RANK, readCount=9999.0),
    "VDJtools": export("cdr3aa", "cdr3nt", "#count", freq=0.01),
    "immunarch": export("CDR3.aa", "CDR3.nt", "Clones", Proportion=0.01),
    "iRepertoire": export("CDR3(pep)", "CDR3(nuc)", "copy").pipe(
        lambda t: t.assign(**{"CDR3(pep)": t["CDR3(pep)"].str[1:-1], "CDR3(nuc)": t["CDR3(nuc)"].str[3:-3].str.lower()})
    ),
}


@pytest.mark.parametrize("clones", [BETA, BASES], ids=["amino acids", "bases"])
@pytest.mark.parametrize("program", EXPORTS)
def test_an_export_is_read_as_it_is(program, clones, tmp_path):
    EXPORTS[program].to_csv(path := tmp_path / "blood.tsv.gz", sep="\t", index=False)
    for source in ({"blood": path}, path, EXPORTS[program]):
        np.testing.assert_array_equal(bulk(source, cells(clones)).squeeze(), READS)


@pytest.mark.parametrize("above", ["# Exported from immunarch\n", "sep=;\n", "Blood; week 4\n\n", "Barcodes\n"])
def test_lines_above_the_header_change_nothing(above, tmp_path):
    wide = pd.DataFrame({"lineage tag": BETA, "pre": READS, "mid": READS, "post": READS})
    for table in (EXPORTS["immunarch"], wide)[: 1 if above == "Barcodes\n" else 2]:
        (path := tmp_path / "blood.csv").write_text(above + table.to_csv(sep=";", index=False))
        np.testing.assert_array_equal(bulk(path).iloc[:, 0], READS)


def test_a_workbook_is_read_if_it_has_one_sheet(tmp_path):
    EXPORTS["AIRR"].to_excel(path := tmp_path / "blood.xlsx", index=False, startrow=2)
    np.testing.assert_array_equal(bulk({"blood": path})["blood"], READS)
    with pd.ExcelWriter(path, mode="a") as book:
        EXPORTS["AIRR"].to_excel(book, sheet_name="week 4")
    with pytest.raises(ValueError, match="week 4"):
        bulk({"blood": path})


def test_unproductive_rows_count_toward_depth_alone():
    table = EXPORTS["AIRR"].assign(productive=["T"] * 24 + ["F"] * 25)
    read = c2s.pp.read_bulk({"blood": table})
    assert set(read.obs["clone"]) == set(BETA) and read.var["n_unproductive"].item() == 24 * 9 + 500
    direct, through = cells(), cells()
    np.testing.assert_array_equal(bulk({"blood": table}, direct)["blood"], READS - 9)
    pd.testing.assert_frame_equal(bulk(read, through), direct.obsm["bulk"])
    assert through.uns["bulk"]["average"] == pytest.approx(direct.uns["bulk"]["average"])


def test_the_same_receptor_in_two_patients_is_two_clones():
    sheet = pd.DataFrame({"arm": "post", "patient": [1, 2], "site": "blood"}, ["a", "b"])
    tables = {"a": pd.Series(READS, BETA), "b": pd.Series(2 * READS[:20], BETA[:20])}
    read = c2s.pp.read_bulk(tables, samples=sheet, replicate_key="patient")
    assert read.shape == (44, 2) and list(read.var["site"]) == ["blood"] * 2
    adata = cells(np.tile(BETA[:20], 2))
    adata.obs["patient"] = np.repeat([1, 2], 20)
    np.testing.assert_array_equal(bulk(read, adata).sum(axis=1), np.r_[READS[:20], 2 * READS[:20]])


def test_ranks_are_barcodes_only_if_named():
    table, adata = pd.DataFrame({"cloneId": range(24), "readCount": READS}), cells(np.arange(24).astype(str))
    with pytest.raises(ValueError, match="clone_column"):
        bulk({"blood": table}, adata)
    np.testing.assert_array_equal(bulk({"blood": table}, adata, clone_column="cloneId")["blood"], READS)
    with pytest.raises(ValueError, match="rank"):
        c2s.pp.add_clones(adata, table.assign(tagValueCELL=adata.obs_names))


def test_rows_of_a_barcode_are_summed_unless_they_are_samples():
    lanes = pd.DataFrame({"barcode": np.tile(BASES, 2), "count": np.tile(READS, 2), "lane": np.repeat([1, 2], 24)})
    np.testing.assert_array_equal(bulk({"s": lanes}, cells(BASES))["s"], 2 * READS)
    with pytest.raises(ValueError, match="mouse"):
        bulk({"s": lanes.rename(columns={"lane": "mouse"})}, cells(BASES))


def contigs(n_beta=20):
    """Two cells of each clone. The last clones have no beta chain, and the first cell has an unproductive one too."""
    adata, clone = cells([None] * 48), np.arange(48) // 2
    has_beta = clone < n_beta
    rows = {"barcode": [*adata.obs_names, *adata.obs_names[has_beta], "cell0"]}
    rows["chain"] = ["TRA"] * 48 + ["TRB"] * (has_beta.sum() + 1)
    rows["cdr3"] = [*ALPHA[clone], *BETA[clone[has_beta]], "CASSLLLLF"]
    rows["productive"] = [True] * (48 + has_beta.sum()) + [False]
    return adata, pd.DataFrame(rows).assign(raw_clonotype_id="clonotype1")


def test_one_chain_makes_the_clones():
    adata, table = contigs()
    c2s.pp.add_clones(adata, table, chain="TRB")
    assert list(adata.obs["clone"].dropna()) == list(np.repeat(BETA[:20], 2))
    with pytest.raises(ValueError, match="IGH"):
        c2s.pp.add_clones(adata, table, chain="IGH")


def test_a_clone_without_the_sequenced_chain_has_not_vanished(tmp_path):
    adata, table = contigs()
    c2s.pp.add_clones(adata, table[:-1], clone_column="cdr3", multiple="combine")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    blood = {"blood": pd.Series(READS[1:], BETA[1:])}
    found = bulk(blood, ad.read_h5ad(tmp_path / "cells.h5ad"))["blood"]
    np.testing.assert_array_equal(found[::2], [0, *READS[1:20], *[np.nan] * 4])
    with pytest.raises(ValueError, match="chain"):
        bulk(blood, ad.concat([adata[:10], adata[10:]]))


def test_clones_that_share_a_chain_do_not_each_get_its_reads():
    adata, table = contigs()
    c2s.pp.add_clones(adata, table[1:-1], clone_column="cdr3", multiple="combine")
    with pytest.raises(ValueError, match="chain='TRB'"):
        bulk({"blood": pd.Series(READS, BETA)}, adata)


@pytest.mark.parametrize("names", [("TRA_cdr3", "TRB_cdr3"), ("cdr3_alpha", "cdr3_beta"), ("CDR3a", "CDR3b")])
def test_columns_name_their_chains(names):
    adata = cells()
    adata.obs[list(names)] = np.c_[ALPHA, [*BETA[:-1], None]]
    c2s.pp.add_clones(adata, list(names), multiple="combine")
    np.testing.assert_array_equal(bulk({"b": pd.Series(READS, BETA)}, adata)["b"], [*READS[:-1], np.nan])
    c2s.pp.add_clones(adata, list(names), chain="TRB")
    assert list(adata.obs["clone"].dropna()) == list(BETA[:-1])


def test_a_sample_without_rows_has_no_clones(tmp_path):
    adata = cells()
    adata.obs["run"] = np.repeat(["a", "b"], 12)
    (tmp_path / "b.csv").write_text("cell,clone\n")
    tables = {"a": pd.DataFrame({"cell": adata.obs_names[:12], "clone": BETA[:12]}), "b": tmp_path / "b.csv"}
    with pytest.warns(UserWarning, match="no rows for the samples 'b'"):
        c2s.pp.add_clones(adata, tables, sample_key="run", key_added="found")
    assert adata.obs["found"].notna().sum() == 12


def test_alleles_with_commas_can_be_declared_whole():
    adata = cells(["9del,12ins", "9del,30ins"] * 3)
    with pytest.warns(UserWarning, match="split=False"):
        c2s.pp.add_clones(adata, "clone")
    c2s.pp.add_clones(adata, "clone", split=False)
    assert adata.obs["clone"].nunique() == 2


def test_cells_can_be_renamed_after_the_counts_are_added(tmp_path):
    bulk({"blood": pd.Series(READS, BETA)}, adata := cells())
    adata.obs_names = "p1_" + adata.obs_names
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert ad.read_h5ad(tmp_path / "cells.h5ad").obsm["bulk"].loc["p1_cell3", "blood"] == READS[3]
    adata.obs.index = "day0_" + adata.obs.index
    c2s.pp.add_clones(adata, "clone")
    adata.write_h5ad(tmp_path / "cells.h5ad")


def test_a_table_of_ones_own_is_no_export():
    long = pd.DataFrame(
        {"cdr3": np.tile(BETA, 2), "tissue": np.repeat(["blood", "tumor"], 24), "count": np.r_[READS, 2 * READS]}
    )
    np.testing.assert_array_equal(bulk(long)["tumor"], 2 * READS)
    with pytest.raises(ValueError, match="tissue"):
        bulk({"one": long.rename(columns={"count": "templates"})})


def test_an_export_without_counts_is_refused():
    with pytest.raises(ValueError, match="count_column"):
        bulk({"blood": pd.DataFrame({"sequence_id": range(24), "junction_aa": BETA, "junction_length": 39})})


def test_a_table_of_both_chains_gives_one():
    adata, table = contigs(24)
    c2s.pp.add_clones(adata, table[:-1], clone_column="cdr3", multiple="combine")
    both = pd.Series([*READS, *[3] * 12], [*BETA, *ALPHA[:12]])
    np.testing.assert_array_equal(bulk({"blood": both}, adata)["blood"][::2], READS)


def test_samples_of_two_programs_share_their_clones():
    assert c2s.pp.read_bulk({name: EXPORTS[name] for name in ("AIRR", "iRepertoire")}).n_obs == 24


def test_a_row_that_lists_cells_is_no_header(tmp_path):
    adata = cells()
    rows = [f"c{i}\t" + ",".join(adata.obs_names[4 * i : 4 * i + 4]) for i in range(6)]
    (tmp_path / "clones.tsv").write_text("\n".join(["clone\tcells", *rows]))
    c2s.pp.add_clones(adata, tmp_path / "clones.tsv", split=",")
    assert adata.obs["clone"].notna().all()
