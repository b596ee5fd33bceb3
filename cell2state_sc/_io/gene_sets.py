"""Gene sets from a dict, a GMT file or a table."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import as_list, listed, text
from .reader import File

GeneSets: TypeAlias = Mapping[str, Iterable[str]] | pd.DataFrame | str | os.PathLike


def read_gmt(path: str | os.PathLike) -> dict[str, list[str]]:
    """A line is a set's name, a description and its genes, between tabs."""
    lines = File.open(Path(path).expanduser()).lines()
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


def _from_table(table: pd.DataFrame) -> dict[str, Any]:
    table = table.rename(columns=lambda name: str(name).strip().lower())
    if not {"source", "target"} <= set(table.columns):
        raise ValueError(
            "A table of gene sets needs the columns 'source' (the set) and 'target' (the gene), not "
            f"{listed(table.columns)}."
        )
    weights = pd.to_numeric(table.filter(["weight", "mor"]).assign(plain=1.0).iloc[:, 0], errors="coerce")
    if not np.isfinite(weights.to_numpy(float, na_value=np.nan)).all():
        raise ValueError(f"The column {weights.name!r} of the gene sets must hold a number in every row.")
    means = weights.groupby([table["source"].to_numpy(), table["target"].to_numpy()], sort=False).mean()
    return {name: genes.droplevel(0).to_dict() for name, genes in means.groupby(level=0, sort=False)}


def _weighted(genes: Any) -> dict[str, float]:
    weights = genes if isinstance(genes, Mapping) else dict.fromkeys(as_list(genes), 1)
    return {text(gene).upper(): float(weight) for gene, weight in weights.items() if pd.notna(gene) and weight}


def read(gene_sets: GeneSets) -> dict[str, dict[str, float]]:
    """For each set, its symbols in upper case and their weights."""
    if isinstance(gene_sets, str | os.PathLike):
        if not Path(gene_sets).expanduser().is_file():
            raise FileNotFoundError(
                f"There is no GMT file {str(gene_sets)!r}. For public sets, pass `c2s.datasets.gene_sets(name)`."
            )
        file = File.open(Path(gene_sets).expanduser(), {"source"})
        is_table = file.rows and {"source", "target"} <= {name.lower() for name in file.rows[0]}
        gene_sets = _from_table(file.table()) if is_table else read_gmt(gene_sets)
    elif isinstance(gene_sets, pd.DataFrame):
        gene_sets = _from_table(gene_sets)
    elif not isinstance(gene_sets, Mapping):
        raise TypeError("`gene_sets` must be a dict of gene lists, the path of a GMT file, or a source/target table.")
    return {text(name): _weighted(genes) for name, genes in gene_sets.items()}


def matched(gene_sets: GeneSets, genes: Iterable[str], min_size: int) -> dict[str, dict[str, float]]:
    """The sets that have enough of these genes, with those genes in upper case."""
    given, tested = read(gene_sets), {str(gene).upper() for gene in genes}
    shared = {name: {gene: own[gene] for gene in own.keys() & tested} for name, own in given.items()}
    sets = {name: members for name, members in shared.items() if len(members) >= min_size}
    if not sets:
        examples = sorted(set().union(*given.values()))
        raise ValueError(
            f"None of the {len(given):,} gene sets has {min_size} of the tested genes. The sets hold "
            f"{listed(examples, 4)}, and the tested genes are {listed(genes, 4)}. Case does not matter. Use "
            "larger sets, and the same kind of gene names in both."
        )
    _log.info(f"{len(sets):,} of {len(given):,} sets have {min_size} of the {len(tested):,} tested genes")
    return sets
