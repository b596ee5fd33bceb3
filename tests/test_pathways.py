import anndata as ad
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import cell2state_sc as c2s

SETS = {
    "Neu/Mo": [f"PRIMEDA_{i}" for i in range(1, 16)] + ["OTHER_1", "unknown"],
    "housekeeping": [f"other_{i}" for i in range(1, 40)],
    "tiny": ["primedB_1"],
}


@pytest.fixture
def marked(simulated):
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    return simulated


def pathways(adata, gene_sets):
    return c2s.tl.vertex_pathways(adata, gene_sets, copy=True).uns["cell2state_pathways"]


def test_is_fishers_test_against_the_tested_genes(marked, tmp_path):
    table = pathways(marked, SETS)
    assert set(table["gene_set"]) == {"Neu/Mo", "housekeeping"}
    assert list(table.query("pvals_adj < 0.01")["gene_set"]) == ["Neu/Mo"]
    for row in table.itertuples():
        genes = c2s.get.markers(marked).query("group == @row.group")
        is_marker = (genes["pvals_adj"] < 0.05) & (genes["logfoldchanges"] > 0)
        in_set = genes["names"].str.upper().isin([gene.upper() for gene in SETS[row.gene_set]])
        assert row.pvals == pytest.approx(fisher_exact(pd.crosstab(is_marker, in_set), "greater").pvalue)
        assert row.genes == ",".join(genes["names"][is_marker & in_set])
    c2s.tl.vertex_pathways(marked, SETS)
    marked.write_h5ad(tmp_path / "a.h5ad")
    assert ad.read_h5ad(tmp_path / "a.h5ad").uns["cell2state_pathways"].values.tolist() == table.values.tolist()


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\t\t\r\n\r\n")])
def test_files_and_tables_give_the_same(marked, tmp_path, start, end):
    text = start + "".join("\t".join([name, "a description", *genes]) + end for name, genes in SETS.items())
    (tmp_path / "sets.gmt").write_bytes(text.encode())
    net = pd.DataFrame(
        [(name, gene, 1) for name in SETS for gene in SETS[name]], columns=["source", "target", "weight"]
    )
    for form in (tmp_path / "sets.gmt", net):
        pd.testing.assert_frame_equal(pathways(marked, form), pathways(marked, SETS))


def test_bad_sets_are_refused(marked, tmp_path):
    (tmp_path / "commas.gmt").write_text("name,description,a,b")
    for gene_sets, message in (
        ({"ids": ["ENSG1", "ENSG2", "ENSG3"]}, "sets hold 'ENSG1'.*tested genes are"),
        (tmp_path / "commas.gmt", "Line 1.*tabs"),
        ("hallmark", "datasets.gene_sets"),
        (pd.DataFrame({"set": [], "gene": []}), "'source'"),
        (["a", "b"], "must be a dict"),
    ):
        with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
            c2s.tl.vertex_pathways(marked, gene_sets)
