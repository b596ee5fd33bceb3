"""The barcodes of cells in a receptor pipeline's table."""

import numpy as np
import pandas as pd

from .._adapter.columns import listed
from .._core.compute.arrays import Array
from . import loci
from .exports import B_CELLS, Export
from .headers import among, bare
from .programs import JUNCTIONS, Program


def _own_part(export: Export, values: pd.Series | None, chain: str | None) -> Export:
    """Where a row has several chains, the columns that go with these values, or else those of the chain."""
    for prefix, chains in export.program.prefixes.items():
        is_own = chain in chains.split() if values is None else bare(values.name).startswith(bare(prefix))
        if is_own and (part := export.behind(prefix)).columns:
            return part
    if export.program.prefixes and values is None:
        raise ValueError(f"{export.program.name}'s table has several chains in a row. Pass a `chain` that it has.")
    return export


def _default(export: Export, chain: str | None, is_only_table: bool) -> pd.Series:
    """A B cell's lineage, and any other cell's junction."""
    present = pd.Series(export.chains[export.chains != ""], dtype=object).value_counts()
    if chain is None and len(present) > 1 and not export.find(export.program.ranks):
        raise ValueError(f"The table has the chains {listed(present.index)}. Pass one as `chain`, or a `clone_column`.")
    chain = chain or next(iter(present.index), "")
    if not chain.startswith("IG") or not (chain in present or present.empty):
        return export.junctions()
    if (lineage := export.lineage(is_only_table=is_only_table)) is None:
        raise ValueError(B_CELLS)
    return lineage


def _kept(
    whole: Export, values: pd.Series | None, chain: str | None, sample: str | None
) -> tuple[pd.Series, Array | None]:
    """A column of barcodes or the default one, blank in the rows that make no clone. And its chains, if junctions."""
    export = _own_part(whole, values, chain)
    values = _default(export, chain, sample is None) if values is None else values
    is_junction = bool(among([values], JUNCTIONS)) or export is not whole
    is_kept, chains = export.is_confident, export.chains
    if is_junction or chain is not None:
        is_kept &= export.is_productive
    if chain is not None and (chains != "").any():
        export.check_chain(chain, sample)
        is_kept &= chains == chain
    elif chain is not None and export is not whole:  # The headers identified the chain.
        chains = np.full(len(values), chain, object)
    return values.astype(object).where(is_kept), chains if is_junction and (chains != "").any() else None


def barcodes(
    program: Program, columns: list[pd.Series], named: list[pd.Series], chain: str | None, sample: str | None
) -> tuple[list[pd.Series], Array | None]:
    """The `named` columns or the default one, and the chains of a single one. `sample` is that of the table, if any."""
    whole = Export(program, columns)
    if chain is not None and not program.prefixes and not (whole.chains != "").any():  # Only the headers can tell.
        is_named, headed = bool(named), [each for each in columns if loci.chain_in(each.name)]
        named = loci.named_after(named or headed or columns, chain)
        if chain.startswith("IG") and not is_named:
            raise ValueError(B_CELLS)
    if len(named) > 1:
        return [_kept(whole, values, chain, sample)[0] for values in named], None
    values, chains = _kept(whole, next(iter(named), None), chain, sample)
    return [values], chains
