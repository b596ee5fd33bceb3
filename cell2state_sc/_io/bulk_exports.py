"""The counts of one receptor chain in the bulk tables of known programs."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import NO_BARCODE, Labels, listed
from .._core.compute.arrays import Array
from . import count_columns, counts, programs
from .count_columns import DESIGN_HEADERS, Wanted
from .counts import Counts
from .exports import B_CELLS, Export, is_numbered
from .headers import CLONE_HEADERS, among, bare, named, without
from .programs import AMINO_ACIDS, JUNCTIONS, UNPRODUCTIVE, Program
from .reader import of_sample

FILLED = 0.9  # of the rows with counts. Cells or molecules are preferred if they are known in so many.
STRAY_CHAINS = 0.05  # of a table's rows. Fewer of other chains are misread genes, and no second assay.


def needed(program: Program, head: pd.DataFrame, wanted: Wanted) -> list[str]:
    """Of an export's many columns, as its first rows show."""
    given = {bare(name) for name in (wanted.clone_column, wanted.count_column) if name is not None}
    bases = set(programs.split(program.bases, program.whole_read, program.place))
    if program.has_samples or not given <= {*map(bare, head.columns), *bases}:  # An error then lists them all.
        return list(head.columns)
    about_rows = program.chain, program.productive, program.confident, program.lineage, program.ranks
    headers = {*programs.split(program.amino_acids, *program.counts.values(), *about_rows)}
    headers |= {*DESIGN_HEADERS, *CLONE_HEADERS, *given}
    if wanted.are_bases or given & bases or Export(program, count_columns.columns(head)).amino_acids is None:
        headers |= bases  # They are long, and else not read.
    return [name for name in head.columns if bare(name) in headers]


def _chain(exports: Collection[Export], wanted: Wanted) -> str | None:
    """The one that was asked for, that the cells' clones match, or that the tables hold. None if no row tells."""
    if wanted.chain is not None:
        return wanted.chain
    sizes = pd.DataFrame([pd.Series(each.chains[each.chains != ""]).value_counts() for each in exports]).fillna(0)
    if sizes.empty:
        return None
    present = sizes.columns[(sizes.div(sizes.sum(axis=1), axis=0) > STRAY_CHAINS).any()]
    if len(sizes.columns) > 1 and wanted.barcodes is not None:
        hits = [each.chains[wanted.hits(_matching(each, wanted)).to_numpy()] for each in exports]
        matched = pd.Series(np.concatenate(hits)).value_counts().drop("", errors="ignore")
        return str(matched.index[0] if len(matched) else sizes.sum().idxmax())
    if len(present) > 1:
        raise ValueError(
            f"The tables have the chains {listed(present)}, and each has a total of its own. Pass one as `chain`."
        )
    return str(present[0])


def _matching(export: Export, wanted: Wanted) -> pd.Series:
    """The named column, or that which holds most of the cells' clones. Numbers hold within their own file alone."""
    if wanted.clone_column is not None:
        is_cut = bare(wanted.clone_column) in programs.split(export.program.bases) and not export.find(
            wanted.clone_column
        )
        if is_cut and (bases := export.bases) is not None and bare(bases.name) == bare(wanted.clone_column):
            return bases
        return named(export.columns, wanted.clone_column, "clone_column")
    others = [each for each in among(export.columns, CLONE_HEADERS) if not is_numbered(each)]
    junctions = export.junctions(as_bases=wanted.are_bases)
    return max([junctions, *others], key=wanted.n_hits) if others else junctions


def _barcodes(export: Export, wanted: Wanted, chain: str | None, is_only_table: bool) -> pd.Series:
    if wanted.clone_column is None and wanted.barcodes is None and (chain or "").startswith("IG"):
        if (lineage := export.lineage(is_only_table=is_only_table)) is None and (export.chains == chain).any():
            raise ValueError(B_CELLS)
        return export.junctions() if lineage is None else lineage
    found = _matching(export, wanted)
    if wanted.clone_column is not None or wanted.barcodes is None or not len(found):
        return found
    if bare(found.name) in programs.split(export.program.whole_read) and not wanted.n_hits(found):
        raise ValueError(
            f"{found.name!r} holds the whole read, in which the junction's place varies, and the cells' clones are "
            "junctions in bases. Make the clones from amino acids: call `c2s.pp.add_clones` with `chain` alone."
        )
    if (lineage := export.lineage(is_only_table=True)) is not None and is_numbered(wanted.barcodes.to_series()):
        raise ValueError(
            f"The cells' clones and the table's {lineage.name!r} are numbers, which hold within one run of the "
            "clustering. If the cells and all tables were clustered together, pass that column as `clone_column`."
        )
    return found


def _count_column(export: Export, wanted: Wanted) -> pd.Series:
    if wanted.count_column is not None:
        return named(export.columns, wanted.count_column, "count_column")
    known = export.find(*export.program.counts.values())  # A program also writes columns that it did not measure.
    n_filled = [(pd.to_numeric(values.replace(",", ".", regex=True), errors="coerce") > 0).sum() for values in known]
    if not any(n_filled) and (not known or len(known[0])):
        raise ValueError(
            "The export has no counts. If each row is one molecule, pass a column of ones as `count_column`."
        )
    return next(values for values, n in zip(known, n_filled, strict=True) if n >= FILLED * max(n_filled))


def _labels(export: Export, barcodes: pd.Series, is_counted: Array) -> Labels:
    """Of the rows that count toward depth. Those without a clone are `UNPRODUCTIVE`."""
    if not export.program.is_receptor:
        return Labels.of(barcodes, NO_BARCODE)
    values = barcodes.to_numpy(object, copy=True)
    if among([barcodes], JUNCTIONS):  # MiXCR writes what it imputed in lower case.
        values = np.array([name.upper() if isinstance(name, str) else None for name in values], object)
    values[~export.is_productive | pd.isna(values)] = UNPRODUCTIVE
    values[~is_counted] = None
    return Labels.of(pd.Series(values, copy=False), NO_BARCODE)


def _is_counted(export: Export, chain: str | None, sample: str | None, is_only_table: bool) -> Array:
    """For each row, whether it adds to the chain's total."""
    if chain is None or not (export.chains != "").any():
        return export.is_confident
    export.check_chain(chain, None if is_only_table else sample)
    is_chain = export.chains == chain
    return export.is_confident & (is_chain | (export.chains == "")) & is_chain.any()


def _sample_columns(export: Export, barcodes: pd.Series) -> list[pd.Series]:
    """Those that do not describe the receptor."""
    own = export.program
    described = export.find(own.whole_read, own.chain, own.productive, own.lineage, own.ranks, own.summaries)
    found = without(count_columns.others(export.columns, barcodes), *described)
    return [each.fillna(0) for each in found] if own.blank_is_zero else found


def _counts(
    export: Export, wanted: Wanted, barcodes: pd.Series, is_counted: Array, sample: str | None
) -> dict[str, Counts]:
    program = export.program
    if program.has_samples and bare(wanted.count_column) not in programs.split(program.summaries):
        unit = next((unit for unit, headers in program.counts.items() if export.find(headers)), "reads")
        labels = _labels(export, barcodes, is_counted)
        return counts.of_columns(labels, barcodes, _sample_columns(export, barcodes), wanted, sample, unit)
    values = _count_column(export, wanted)
    _log.info(f"{program.name}: barcodes from {barcodes.name!r}, and counts from {values.name!r}")
    is_empty_line = (values.isna() | (values == "")).to_numpy() & ~export.is_productive
    labels = counts.without_totals(_labels(export, barcodes, is_counted & ~is_empty_line), barcodes, [values])
    design, unit = among(export.columns, DESIGN_HEADERS), program.unit_of(values.name)
    column = count_columns.sample_column(barcodes, [*design, values], True) if design and sample is None else None
    samples = sample or str(values.name) if column is None else column
    return counts.long(labels, samples, values, without(design, column), unit)


def _refuse_mixed_kinds(barcodes: dict[str | None, pd.Series]) -> None:
    """Every clone would seem to vanish between a table of amino acids and one of bases."""
    in_amino_acids = [sample for sample, own in barcodes.items() if len(own) and among([own], AMINO_ACIDS)]
    in_bases = [sample for sample, own in barcodes.items() if len(own) and among([own], JUNCTIONS - AMINO_ACIDS)]
    if in_amino_acids and in_bases:
        raise ValueError(
            f"The junctions of {listed(in_amino_acids)} are amino acids, and those of {listed(in_bases)} are bases. "
            "Export all samples alike, or pass a `clone_column` that all have."
        )


def read(exports: dict[str | None, Export], wanted: Wanted) -> dict[str, Counts]:
    """From each sample's table, or from one that has all samples under None."""
    chain, is_only_table = _chain(exports.values(), wanted), len(exports) == 1
    barcodes: dict[str | None, pd.Series] = {}
    found: dict[str, Counts] = {}
    for sample, export in exports.items():
        with of_sample(sample):
            barcodes[sample] = _barcodes(export, wanted, chain, is_only_table)
            is_counted = _is_counted(export, chain, sample, is_only_table)
            found |= _counts(export, wanted, barcodes[sample], is_counted, sample)
    _refuse_mixed_kinds(barcodes)
    return found
