"""Every block of Python in the manual, run on files and objects like those that it is written for."""

import re
from pathlib import Path

import anndata as ad
import bulks
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")

ROOT = Path(__file__).parents[1]
BLOCKS = [
    (path.stem, block)
    for path in sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    for block in re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)
]
RNG = np.random.default_rng(0)


def sequences(count, length, letters="ACGT"):
    return np.array(["".join(row) for row in RNG.choice(list(letters), (count, length))], object)


CLONE, BASES, TAGS = np.arange(80) // 4, sequences(80, 16), sequences(80, 20)
NAMES, SAMPLE = BASES + "-1", np.tile(["pre", "post"], 40)


def saved(path, sep=",", **columns):
    Path(path).parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, sep=sep, index=False)


def tenx(sample="s1", clones=CLONE):
    """Cells as Cell Ranger names them. `clones` is what the recipe must find."""
    return {"adata": ad.AnnData(obs=pd.DataFrame({"sample": sample}, list(NAMES))), "clones": clones}


def cospar():
    saved("clones.csv", Cell_ID=NAMES, Clone_ID=CLONE)
    return tenx()


def trex():
    saved("joint_run/clones.txt", "\t", clone_nr=CLONE + 1, cell_id=BASES + "_" + SAMPLE.astype(object))
    return tenx(SAMPLE)


def trex_matrix():
    counts = 5 * np.eye(20, dtype=int)[CLONE] + np.eye(20, dtype=int)[RNG.integers(20, size=80)]
    pd.DataFrame(counts, BASES, TAGS[:20]).to_csv("umi_count_matrix.csv")
    return tenx()


def larry_matrix():
    found = tenx()
    found["adata"].obsm["X_clone"] = np.eye(20)[CLONE]
    return found


def bartab():
    saved("cell_barcode_annotation.tsv", "\t", cellid=BASES, barcode=TAGS[CLONE] + ";" + TAGS[20 + CLONE], umi="3;2")
    return tenx()


def umis():
    saved("umis.tsv", "\t", cell=[*NAMES] * 2, barcode=[*TAGS[CLONE], *TAGS[::-1]], UMI=np.repeat([9, 1], 80))
    return tenx()


def cassiopeia():
    cell = np.sort(np.r_[np.arange(80), RNG.integers(80, size=100)])
    own = TAGS[4 * CLONE[cell] + RNG.integers(4, size=len(cell))]
    saved("allele_table.txt", "\t", cellBC=NAMES[cell], intBC=own, r1="CCGAA[None]AAATG", lineageGrp=CLONE[cell], UMI=7)
    return tenx(clones=CLONE - 1)


def carlin():
    alleles = ["[]", "9_270del", *(f"{i}_50del,77_78insA" for i in range(18))]
    Path("AlleleAnnotations.txt").write_text("\n".join(alleles))
    Path("AlleleColonies.txt").write_text("\n".join(pd.Series(NAMES).groupby(CLONE).agg(",".join)))
    return tenx(clones=np.where(CLONE < 2, -1, CLONE - 2))


def junctions(count):
    return "CASS" + sequences(count, 9, "DEGKNRST") + "F"


def vdj():
    cdr3 = junctions(80)
    for sample in ("pre", "post"):
        own = np.flatnonzero(sample == SAMPLE)
        saved(
            f"{sample}/filtered_contig_annotations.csv",
            barcode=[*NAMES[own]] * 3,
            chain=np.repeat(["TRB", "TRA", "TRB"], 40),
            productive=np.repeat(["true", "True", "false"], 40),
            cdr3=np.r_[cdr3[CLONE[own]], cdr3[20 + CLONE[own]], cdr3[40:]],
            raw_clonotype_id=[f"clonotype{i % 7}" for i in range(120)],
        )
    return tenx(SAMPLE)


def t_cells():
    """The clones of stem-like cells expand fivefold, and those of effectors were large from the start."""
    kind, cdr3, patient = RNG.integers(3, size=400), junctions(400), np.repeat(["P1", "P2", "P3", "P4"], 100)
    obs = pd.DataFrame({"patient": patient, "cell_type": np.array(["stem-like", "effector", "naive"])[kind]})
    adata = ad.AnnData(
        RNG.poisson(1 + 4 * np.eye(30)[kind]).astype("f4"), obs.set_axis(list(sequences(400, 16) + "-1"))
    )
    adata.obsm["X_pca"] = 5 * np.eye(5)[kind] + RNG.normal(size=(400, 5))
    size = RNG.lognormal(4, 0.5, 400) * np.array([1, 4, 1])[kind]
    for name in np.unique(patient):
        own = patient == name
        saved(f"{name}/filtered_contig_annotations.csv", barcode=adata.obs_names[own], chain="TRB", cdr3=cdr3[own])
        for time, mean in (("pre", size), ("post", size * np.array([5, 1, 1])[kind])):
            saved(f"{name}_{time}.tsv", "\t", amino_acid=cdr3[own], templates=RNG.poisson(mean[own]), frame_type="In")
    return {"adata": adata, "holds": "states.query('subject.isna() and effect > 0')['group'].item() == 'stem-like'"}


def b_cells():
    """No two sequences of a lineage are alike."""
    lineage, mutated = np.r_[CLONE, CLONE, CLONE], junctions(240)
    columns = {"cell_id": [*NAMES, *[None] * 160], "sample_id": np.repeat(["cells", "pre", "post"], 80)}
    columns |= {"locus": "IGH", "junction_aa": mutated, "duplicate_count": 5 + lineage, "clone_id": 1 + lineage}
    saved("clustered_together.tsv", "\t", **columns)
    return tenx() | {"expected": 4 * (5 + CLONE), "holds": "(adata.obsm['bulk']['post'] == expected).all()"}


def sorted_bulk():
    sheet = pd.DataFrame({"arm": ["myeloid", "myeloid", "B", "B"] * 2, "month": np.repeat([3, 9], 4)})
    sheet.rename(index="s{}".format).to_csv("sorted_samples.csv", index_label="sample")
    lean = np.linspace(-2, 2, 80)
    reads = RNG.poisson(500 * np.exp(np.outer(lean, sheet["arm"] == "myeloid")))
    pd.DataFrame(reads, TAGS).add_prefix("s").to_csv("sorted_counts.tsv", sep="\t")
    return {"lean": lean, "holds": "np.allclose(bias[9], np.tanh((lean - np.log(np.exp(lean).mean())) / 2), atol=0.1)"}


def sorted_progenitors():
    """Clones that are mostly GMP make myeloid cells."""
    kind, tags, size = RNG.integers(3, size=300), sequences(300, 20), RNG.lognormal(6, 0.7, (300, 1))
    pd.DataFrame(RNG.poisson(size * (0.1 + np.eye(3)[kind])), tags, ["GMP", "CLP", "MEP"]).to_csv(
        "progenitors.tsv", sep="\t"
    )
    made = size * RNG.lognormal(0, 0.5, (300, 2)) * np.c_[1 + 4 * (kind == 0), np.ones(300)]
    pd.DataFrame(RNG.poisson(made), tags, ["myeloid", "B"]).to_csv("offspring.tsv", sep="\t")
    return {"holds": "fates.query('outcome == \"myeloid\" and effect > 0')['group'].item() == 'GMP'"}


def rhapsody():
    own = {"CDR3_Translation": junctions(20)[CLONE], "J_gene": "TRBJ2-7*01"}
    table = pd.DataFrame(
        {"Cell_Index": range(100, 180)} | {f"TCR_Beta_Delta_{name}_Dominant": own[name] for name in own}
    )
    Path("VDJ_perCell.csv").write_text("####\n## BD Rhapsody\n####\n" + table.to_csv(index=False))
    return {"adata": ad.AnnData(obs=pd.DataFrame(index=table["Cell_Index"].astype(str).to_list())), "clones": CLONE}


def two_samples():
    saved("all_samples.csv", sample=np.repeat(["day2", "day9"], 40), cell=NAMES, clone=TAGS[CLONE % 10])
    for name, part in (("day2", slice(40)), ("day9", slice(40, 80))):
        saved(f"{name}.csv", cell=NAMES[part], clone=TAGS[CLONE[part] % 10])
    return {"early": tenx()["adata"][:40].copy(), "late": tenx()["adata"][40:].copy(), "clones": CLONE % 10}


def study():
    """Counts, after `sc.pp.pca` and with all the columns that the manual speaks of."""
    adata = c2s.datasets.simulate(n_clones=250)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=15)
    number = adata.obs["clone"].cat.codes
    adata.obs = adata.obs.assign(experiment=number % 2, patient=number % 6, mouse=number % 6)
    adata.obs["genotype"] = np.where(number % 2, "KO", "WT")
    adata.obs["well"] = np.where(adata.obs["day"] == 6, RNG.integers(2, size=adata.n_obs), np.nan)
    adata.obsm["score_ulm"] = pd.DataFrame(adata.obsm["X_pca"], adata.obs_names).add_prefix("pathway")
    return {"adata": adata}


def predicted():
    adata = planted.fit(study()["adata"])
    c2s.tl.predict(adata, "cell_type")
    return {"adata": adata, "pilot": adata}


def celltags():
    adata = study()["adata"]
    number = adata.obs.pop("clone").cat.codes.where(lambda codes: codes >= 0)
    adata.obs["experiment"] = number // 5 % 2
    pd.DataFrame({"CellTagD0": number // 5, "CellTagD3": number}).to_csv("celltags.txt", sep=" ", index_label=False)
    return {"adata": adata, "warning": "subject_key"}


def seurat():
    adata = study()["adata"]
    adata.raw = c2s.datasets.simulate(n_clones=250)
    adata.obsm["pca"] = adata.obsm.pop("X_pca")
    adata.write_h5ad("cells.h5ad")
    return {}


def bulk():
    adata, reads = bulks.screen(300)
    adata.obs["experiment"] = np.where(adata.obs["batch"], "a", "b")
    barcodes = dict(zip(reads.index, sequences(len(reads), 20), strict=True))
    adata.obs["clone"] = adata.obs["clone"].map(barcodes)
    reads = reads.set_axis(["D1", "D2", "T1", "T2"], axis=1).rename(index=barcodes)
    reads.to_csv("counts.tsv", sep="\t")
    reads.rename(index=lambda tag: tag[::-1].translate(str.maketrans("ACGT", "TGCA"))).to_csv("gDNA.tsv", sep="\t")
    return {"adata": adata}


def tree():
    import networkx as nx
    import treedata as td

    graph = nx.relabel_nodes(nx.balanced_tree(2, 7, nx.DiGraph), str)
    leaves = [node for node in graph if not graph.out_degree(node)]
    rates = np.ones((128, 150))
    rates[:, 0] = np.repeat(RNG.choice([0.2, 8], 16), 8)
    tdata = td.TreeData(RNG.poisson(rates).astype("f4"), pd.DataFrame(index=leaves), obst={"tree": graph})
    tdata.write_h5td("tumours.h5td")
    return {"first": "0"}


def receptors():
    import mudata
    import scirpy as ir

    adata = study()["adata"]
    number, chains, cells = adata.obs.pop("clone").cat.codes, sequences(250, 45), []
    translated = junctions(250)
    for name, clone in number[number >= 0].items():
        cells.append(cell := ir.io.AirrCell(name))
        for locus, junction in (("TRA", chains[clone]), ("TRB", chains[clone][::-1])):
            fields = {"locus": locus, "junction": junction, "junction_aa": translated[clone], "productive": True}
            cell.add_chain(ir.io.AirrCell.empty_chain_dict() | fields)
    protein = pd.DataFrame(RNG.normal(size=(adata.n_obs, 5)), adata.obs_names).add_prefix("CD")
    protein["CD3"] += 4 * adata.obsm["true_fate"]["A"].fillna(0)
    modalities = {"gex": adata, "airr": ir.io.from_airr_cells(cells), "prot": ad.AnnData(protein[::-1][5:])}
    return {"mdata": mudata.MuData(modalities), "first": "CD3"}


def chains():
    return {
        "mdata": receptors()["mdata"],
        "holds": "adata.obs['clone'].nunique() == n",
        "n": study()["adata"].obs["clone"].nunique(),
    }


# The first of these texts that a block holds gives its setting.
SETTINGS = {
    "c2s.datasets.": dict,
    "blood =": t_cells,
    "clustered_together": b_cells,
    "ir.get.airr": chains,
    "progenitors.tsv": sorted_progenitors,
    "sorted_counts": sorted_bulk,
    '"clones.csv"': cospar,
    "joint_run": trex,
    "umi_count_matrix": trex_matrix,
    "celltags.txt": celltags,
    '"X_clone"': larry_matrix,
    "cell_barcode_annotation": bartab,
    "umis.tsv": umis,
    "lineageGrp": cassiopeia,
    "AlleleColonies": carlin,
    "filtered_contig": vdj,
    "VDJ_perCell": rhapsody,
    "all_samples.csv": two_samples,
    "cells.h5ad": seurat,
    "add_bulk": bulk,
    "import treedata": tree,
    "import scirpy": receptors,
    "c2s.tl.cell2state(": study,
    "c2s.get.clone_table(": study,
    "import cell2state_sc": dict,
    "c2s.tl.heritability(": study,
    "c2s.": predicted,
}


def case(page, block):
    marks = []
    if re.search("import (treedata|scirpy|cellrank)", block):
        marks = [pytest.mark.ecosystem, pytest.mark.filterwarnings("ignore")]  # those packages' own
    return pytest.param(block, marks=marks, id=f"{page}-{[each for name, each in BLOCKS if name == page].index(block)}")


@pytest.mark.filterwarnings("ignore:.*(non-interactive|does not predict|next to nothing)")
@pytest.mark.parametrize("block", [case(*each) for each in BLOCKS])
def test_recipe(block, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "datasets.larry" in block:
        request.getfixturevalue("data_folder")
    names = {"ad": ad, "c2s": c2s, "np": np, "pd": pd, "sc": sc}
    names |= next(setting for text, setting in SETTINGS.items() if text in block)()
    if "warning" in names:
        with pytest.warns(UserWarning) as said:
            exec(block, names)
        assert any(names["warning"] in str(each.message) for each in said)
    else:
        exec(block, names)
    if "clones" in names:
        np.testing.assert_array_equal(pd.factorize(names["adata"].obs["clone"])[0], names["clones"])
    assert eval(names.get("holds", "True"), names)
    if "first" in names:
        assert names["table"].nsmallest(1, "pvals")["names"].item() == names["first"]
    if "cell2state(" in block and "adata" in names:
        assert c2s.get.evidence(names["adata"]).loc["fit", "n_clones"] > 100
