"""What the columns of known programs mean. Headers are compared in lower case and without punctuation."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .headers import bare

JUNCTION = r"C[AC-IK-NP-TV-Y]{4,30}[FW]"  # in amino acids
UNPRODUCTIVE = "(unproductive)"  # stands for all such rows of a sample


@dataclass(frozen=True)
class Program:
    """Each text lists headers between spaces, in the order of preference."""

    name: str
    marks: tuple[str, ...]  # A table is this program's if it has a header from each of these.
    amino_acids: str = ""  # of the junction
    bases: str = ""  # of the junction, or the barcode
    whole_read: str = ""  # bases around the junction too
    place: str = ""  # the junction's start in the whole read, then its length
    counts: dict[str, str] = field(default_factory=dict)  # for each unit. Cells come first, and reads last.
    chain: str = ""  # the locus, then the J, C and V genes. Some V genes serve both alpha and delta.
    productive: str = ""
    confident: str = ""  # Rows that say no here are noise, and do not even count toward depth.
    lineage: str = ""  # groups of mutated B cells, which hold within one run of the clustering
    ranks: str = ""  # numbers that hold within one file
    summaries: str = ""  # of the samples, which are no sample themselves
    has_samples: bool = False  # Its other columns are samples and counts, as in a table of no program.
    prefixes: dict[str, str] = field(default_factory=dict)  # where a row has several chains: the loci behind each
    is_receptor: bool = True
    blank_is_zero: bool = False

    def unit_of(self, header: object) -> str:
        return next((unit for unit, headers in self.counts.items() if bare(header) in split(headers)), "reads")


def split(*headers: str) -> list[str]:
    return list(map(bare, " ".join(headers).split()))


AIRR = Program(
    "AIRR or Change-O",
    (
        "junction_aa junction",
        "sequence_id productive FUNCTIONAL duplicate_count umi_count consensus_count DUPCOUNT CONSCOUNT",
    ),
    amino_acids="junction_aa cdr3_aa",
    bases="junction",
    counts={"molecules": "umi_count", "reads": "duplicate_count DUPCOUNT consensus_count CONSCOUNT"},
    chain="locus j_call c_call v_call",
    productive="productive FUNCTIONAL",
    confident="is_cell high_confidence putative_cell",
    lineage="clone_id CLONE",
)
RHAPSODY = Program(  # Its junctions lack the first and the last amino acid.
    "BD Rhapsody",
    ("CDR3_Translation_Dominant CDR3_Translation CDR3_Nucleotide_Dominant CDR3_Nucleotide",),
    amino_acids="CDR3_Translation_Dominant CDR3_Translation",
    bases="CDR3_Nucleotide_Dominant CDR3_Nucleotide",
    counts={"molecules": "Molecule_Count", "reads": "Read_Count"},
    chain="Chain_Type J_gene_Dominant J_gene C_gene_Dominant C_gene V_gene_Dominant V_gene",
    productive="Productive",
    confident="Putative Putative_Cell",
)
_LOCI_OF_PREFIX = {
    "TCR_Beta_Delta": "TRB TRD",
    "TCR_Alpha_Gamma": "TRA TRG",
    "BCR_Heavy": "IGH",
    "BCR_Light": "IGK IGL",
}
_SLOTS = {
    f"{old}{arm}_1": loci for old in ("", "IR_") for arm, loci in (("VDJ", "TRB TRD IGH"), ("VJ", "TRA TRG IGK IGL"))
}
_SHORT = "CDR3aa CDR3nt"  # as TRUST4, VDJtools and immunarch call the junction

# The first whose marks a table has.
PROGRAMS = (
    replace(
        AIRR,
        name="Cell Ranger's AIRR",
        marks=(*AIRR.marks, "is_cell"),
        counts={"molecules": "umi_count duplicate_count", "reads": "consensus_count"},
    ),
    AIRR,
    replace(
        AIRR,
        name="scirpy",
        marks=(" ".join(f"{slot}_{name}" for slot in _SLOTS for name in ("junction_aa", "junction")),),
        prefixes=_SLOTS,
    ),
    RHAPSODY,
    replace(
        RHAPSODY,
        marks=(
            " ".join(
                f"{arm}_CDR3_{name}_Dominant" for arm in _LOCI_OF_PREFIX for name in ("Translation", "Nucleotide")
            ),
        ),
        prefixes=_LOCI_OF_PREFIX,
    ),
    Program(
        "immunoSEQ's joined table",
        ("Amino_Acid Rearrangement", "Present_In"),
        amino_acids="Amino_Acid",
        whole_read="Rearrangement",
        counts={"cells": "Sum(Templates)"},
        summaries="Sum(Templates) Sum(Productive_Frequency) Present_In",
        has_samples=True,
    ),
    Program(
        "immunoSEQ",
        (
            "amino_acid cdr3_amino_acid rearrangement cdr3_rearrangement nucleotide",
            "templates seq_reads frame_type sequenceStatus estimatedNumberGenomes count(templates) count(reads) "
            "count(templates/reads)",
        ),
        amino_acids="amino_acid cdr3_amino_acid",
        bases="cdr3_rearrangement",
        whole_read="rearrangement nucleotide",
        place="v_index cdr3_length",
        counts={
            "cells": "templates count(templates) estimatedNumberGenomes",
            "reads": "count(templates/reads) count(reads) seq_reads reads count",
        },
        chain="locus j_resolved j_gene jMaxResolved jGeneName v_resolved v_gene vMaxResolved",
        productive="frame_type sequenceStatus",
    ),
    Program(
        "MiXCR",
        (
            "aaSeqCDR3 nSeqCDR3 aaSeqImputedCDR3 nSeqImputedCDR3 readCount cloneCount tagValueCELL",
            "cloneId readCount cloneCount uniqueMoleculeCount tagValueCELL",
        ),
        amino_acids="aaSeqCDR3 aaSeqImputedCDR3",
        bases="nSeqCDR3 nSeqImputedCDR3",
        counts={
            "molecules": "uniqueMoleculeCount uniqueUMICount uniqueTagCountMolecule",
            "reads": "readCount cloneCount",
        },
        chain="topChains allJHitsWithScore bestJHit bestJGene allCHitsWithScore allVHitsWithScore bestVHit bestVGene",
        ranks="cloneId",
    ),
    Program(
        "VDJtools' joined table",
        (_SHORT, "peak"),
        amino_acids="cdr3aa",
        bases="cdr3nt",
        chain="j v",
        summaries="count freq frequency d VEnd DStart DEnd JStart peak occurences occurrences sampling.p",
        has_samples=True,
    ),
    Program(
        "immunarch's joined table",
        (_SHORT, "Samples"),
        amino_acids="CDR3.aa",
        bases="CDR3.nt",
        chain="J.name V.name",
        summaries="Samples",
        has_samples=True,
        blank_is_zero=True,
    ),
    Program(
        "immunarch",
        (_SHORT, "Clones"),
        amino_acids="CDR3.aa",
        bases="CDR3.nt",
        counts={"reads": "Clones"},
        chain="J.name V.name",
    ),
    Program(
        "TRUST4 or VDJtools",
        ("CDR3aa", "CDR3nt V J", "count"),
        amino_acids="CDR3aa",
        bases="CDR3nt",
        counts={"reads": "count"},
        chain="chain J C V",
    ),
    Program(  # Its junctions lack the first and the last amino acid.
        "iRepertoire",
        ("CDR3(pep) CDR3(nuc)", "copy"),
        amino_acids="CDR3(pep)",
        bases="CDR3(nuc)",
        counts={"reads": "copy"},
        chain="J C V",
    ),
    Program(
        "MiTCR",
        ("CDR3_amino_acid_sequence CDR3_nucleotide_sequence", "Read_count"),
        amino_acids="CDR3_amino_acid_sequence",
        bases="CDR3_nucleotide_sequence",
        counts={"reads": "Read_count"},
        chain="J_segments V_segments",
    ),
    Program(
        "Cell Ranger",
        ("cdr3 cdr3_nt", "contig_id umis is_cell high_confidence raw_clonotype_id"),
        amino_acids="cdr3 cdr3_aa",
        bases="cdr3_nt",
        counts={"molecules": "umis", "reads": "reads count counts"},
        chain="chain locus j_gene c_gene v_gene",
        productive="productive",
        confident="is_cell high_confidence",
    ),
    Program(
        "Bartender",
        ("Cluster.ID",),
        bases="Center",
        ranks="Cluster.ID",
        summaries="Cluster.Score",
        has_samples=True,
        is_receptor=False,
    ),
)
_OWN_CHAINS = "chain locus j_gene j_call J c_gene c_call v_gene v_call V"
PLAIN = Program(  # of no program, but with receptors
    "a table",
    (f"cdr3 cdr3_nt junction junction_aa amino_acid {_SHORT}", f"{_OWN_CHAINS} productive"),
    amino_acids="cdr3 cdr3_aa junction_aa amino_acid",
    bases="cdr3_nt junction",
    chain=_OWN_CHAINS,
    productive="productive",
    lineage="clone_id CLONE",
    has_samples=True,
)
AMINO_ACIDS = set(split(*(each.amino_acids for each in PROGRAMS)))
JUNCTIONS = AMINO_ACIDS | set(split(*(f"{each.bases} {each.whole_read}" for each in PROGRAMS if each.is_receptor)))


def of_table(names: Iterable[object], chain: str | None = None) -> Program | None:
    """The program that writes these headers. Failing that, `PLAIN` if a chain is asked for."""
    headers = set(map(bare, names))
    for program in (*PROGRAMS, PLAIN):
        if all(headers.intersection(split(mark)) for mark in program.marks):
            return program
    return None if chain is None else PLAIN
