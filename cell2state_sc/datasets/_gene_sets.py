from typing import Literal

import pandas as pd

from .._checks import check_choice
from .._io.gene_sets import read_gmt
from ._files import fetch

CELL_CYCLE = {"cell_cycle_mouse": "mus_musculus", "cell_cycle_human": "homo_sapiens"}


def gene_sets(name: Literal["hallmark", "cell_cycle_mouse", "cell_cycle_human"] = "hallmark") -> dict[str, list[str]]:
    """Public gene sets, for :func:`~cell2state_sc.tl.vertex_pathways` and ``sc.tl.score_genes``.

    Parameters
    ----------
    name
        ``"hallmark"``: the 50 hallmark sets of MSigDB 7.0, in human symbols (CC BY 4.0, Broad Institute).
        ``"cell_cycle_mouse"``, ``"cell_cycle_human"``: the ``"S"`` and ``"G2M"`` genes of Tirosh et al. 2016,
        as scib lists them.

    Returns
    -------
    The genes of each set.

    Examples
    --------
    >>> sorted(c2s.datasets.gene_sets("cell_cycle_mouse"))
    ['G2M', 'S']
    """
    check_choice("name", name, ("hallmark", *CELL_CYCLE))
    if name == "hallmark":
        return read_gmt(fetch("h.all.v7.0.symbols.gmt"))
    table = pd.read_csv(fetch(f"cell_cycle_genes_{CELL_CYCLE[name]}.tsv"), sep="\t")
    return {phase.replace("/", ""): list(genes) for phase, genes in table.groupby("phase")["gene_name"]}
