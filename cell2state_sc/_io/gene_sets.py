"""Gene sets from a dict, a GMT file or a table."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from .. import _log
from .._adapter.columns import as_list, listed, text

GeneSets: TypeAlias = Mapping[str, Iterable[str]] | pd.DataFrame | str | os.PathLike


def read_gmt(path: str | os.PathLike) -> dict[str, list[str]]:
    """A line is a set's name, a description and its genes, between tabs."""
    try:
        lines = Path(path).expanduser().read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Unpack it, or save it with the UTF-8 encoding.") from None
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        fields = [field.strip().strip('"') for field in line.split("\t")]
        if not any(fields):
            continue
        if len(fields) < 2 or not fields[0]:
            raise ValueError(
                f"Line {number} of {path} is not a gene set: {line[:60]!r}. Each line of a GMT file is a name, a "
                "description and genes, with tabs as the separator, and there is no title or header."
            )
        sets.setdefault(fields[0], []).extend(filter(None, fields[2:]))
    return sets


def _from_table(table: pd.DataFrame) -> dict[str, list[str]]:
    table = table.rename(columns=lambda name: str(name).strip().lower())
    if not {"source", "target"} <= set(table.columns):
        raise ValueError(
            "A table of gene sets needs the columns 'source' (the set) and 'target' (the gene), not "
            f"{listed(table.columns)}."
        )
    return {name: list(genes) for name, genes in table.groupby("source", observed=True, sort=False)["target"]}


def read(gene_sets: GeneSets) -> dict[str, set[str]]:
    """Symbols in upper case."""
    if isinstance(gene_sets, str | os.PathLike):
        if not Path(gene_sets).expanduser().is_file():
            raise FileNotFoundError(
                f"There is no GMT file {str(gene_sets)!r}. For public sets, pass `c2s.datasets.gene_sets(name)`."
            )
        gene_sets = read_gmt(gene_sets)
    elif isinstance(gene_sets, pd.DataFrame):
        gene_sets = _from_table(gene_sets)
    elif not isinstance(gene_sets, Mapping):
        raise TypeError("`gene_sets` must be a dict of gene lists, the path of a GMT file, or a source/target table.")
    return {
        text(name): {text(gene).upper() for gene in as_list(genes) if pd.notna(gene)}
        for name, genes in gene_sets.items()
    }


def matched(gene_sets: GeneSets, genes: Iterable[str], min_size: int) -> dict[str, set[str]]:
    """The sets that have enough of these genes, with those genes in upper case."""
    given, tested = read(gene_sets), {str(gene).upper() for gene in genes}
    sets = {name: shared for name, members in given.items() if len(shared := members & tested) >= min_size}
    if not sets:
        examples = sorted(set().union(*given.values()))
        raise ValueError(
            f"None of the {len(given):,} gene sets has {min_size} of the tested genes. The sets hold "
            f"{listed(examples, 4)}, and the tested genes are {listed(genes, 4)}. Case does not matter. Use "
            "larger sets, and the same kind of gene names in both."
        )
    _log.info(f"{len(sets):,} of {len(given):,} sets have {min_size} of the {len(tested):,} tested genes")
    return sets
