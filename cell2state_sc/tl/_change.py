from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.clone_table import two_sides
from .._adapter.clones import Clones
from .._adapter.columns import Labels, column, only_clones, text
from .._adapter.nuisance import MAX_CELL_SAMPLES
from .._core.clonal import change as core
from .._core.clonal.contrasts import ChangeDesign
from .._core.clonal.values import Values
from .._core.compute.arrays import Array
from .._core.design.units import MIN_CLONES
from .._core.infer.estimate import MIN_TESTED, Estimate
from .._core.infer.multiple import adjusted
from .._docs import shared_docs
from .._io.gene_sets import GeneSets
from ._shared import features, replicates
from ._shared.notes import ALONE, ONE_SUBJECT, note_doubts

MAX_REPLICATES = 500  # Each takes a number for every gene.
CONSTANT = "it is the same in all cells"


@shared_docs
def change(
    adata: AnnData,
    clone_key: str,
    groupby: str,
    *,
    condition: Any,
    control: Any,
    keys: str | Sequence[str] | None = None,
    replicate_key: str | None = None,
    subject_key: str | None = None,
    sample_key: str | None = None,
    gene_sets: GeneSets | None = None,
    modality: str | AnnData | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Did the clones change, or did other clones take over? It needs no fit, and nothing is written.

    The ``overall`` change is that of all barcoded cells, each counting once. The change ``within`` compares each clone
    with itself, so it speaks for the clones that were seen on both sides. ``selection`` is what remains of the overall
    change once each clone's own change is taken out. Genes are compared as shares of a cell's counts, without a
    logarithm, so sequencing depth moves no effect. See :doc:`/clones`.

    Parameters
    ----------
    adata
        Barcoded cells.
    clone_key
        Column of ``obs`` with the clones.
    groupby
        Column of ``obs`` with the times, arms or tissues.
    condition, control
        Two of its values. A positive effect is a rise in ``condition``.
    keys
        Columns of ``obs`` to test in place of genes: scores, or categories such as cell types, which get a row for the
        share of each. They are taken as they are, so a score that follows depth will change with it. Cells without a
        value are left out.
    replicate_key
        Column of ``obs`` with separately barcoded experiments. Cells are compared within them, and one without a clone
        on both sides is left out.
    subject_key
        Column of ``obs`` with the patients, animals or founders that hold the clones. Tests and intervals then count
        them. Pass patients as ``replicate_key`` too.
    sample_key
        Column of ``obs`` with the mouse or well of each cell, where one pool of clones went into several. A finding
        must then stand against the differences between the samples of a side. A side may have no values at all.
    {features}

    Returns
    -------
    A row for each ``part`` and gene, set, feature or key. In each part the smallest p-value comes first.

    ``names``, ``effect``, ``low``, ``high``
        The change and its 95% interval. For genes and their sets it is a fraction of the mean of the two sides: 0.1 is
        a rise by a tenth, 0.67 a doubling, and 2 a gene that only ``condition`` has. Keys, and a ``modality`` that is
        taken as it is, keep their own units.
    ``pvals``, ``pvals_adj``
        Two-sided, and adjusted by Benjamini–Hochberg within the part.
    ``n_clones``, ``n_subjects``, ``note``
        All clones for ``overall``, and else those that were seen on both sides. Their subjects if those are counted,
        and why values are missing or in doubt.
    ``condition``, ``control``
        As given.

    Examples
    --------
    >>> table = c2s.tl.change(adata, "clone", "day", condition=6, control=2, keys="cell_type")
    >>> list(table["part"].unique())
    ['overall', 'within', 'selection']
    """
    clones = Clones.read(adata, clone_key, replicate_key, subject_key)
    side = two_sides(Labels.sorted_of(column(adata, groupby, "groupby")), groupby, condition, control)
    study = _Sides(
        clones, side, _samples(adata, sample_key, side, clones), f"both {condition!r} and {control!r} of {groupby!r}"
    )
    rows = np.flatnonzero((clones.codes >= 0) & (side >= 0))
    if (n_replicates := np.count_nonzero(np.bincount(clones.replicates.codes[rows]))) > MAX_REPLICATES:
        raise ValueError(
            f"`replicate_key`: {replicate_key!r} has {n_replicates:,} replicates, and the limit is {MAX_REPLICATES}. "
            "It takes the separately barcoded experiments or patients. Pass founders as `subject_key` alone."
        )
    tables = features.Choice(keys, gene_sets, modality, layer).tables(adata, rows, study.paired, as_amounts=True)
    table = pd.concat([study.test(values, cells, names) for values, cells, _, names in tables], ignore_index=True)
    if (table["note"] == ALONE).any():
        _log.warn(replicates.TOO_FEW_SUBJECTS)
    table.insert(table.columns.get_loc("pvals") + 1, "pvals_adj", table["pvals"])
    table["pvals_adj"] = table.groupby("part", observed=True)["pvals"].transform(lambda own: adjusted(own.to_numpy()))
    table = table.sort_values(["part", "pvals"], kind="stable", ignore_index=True)
    return table.assign(condition=text(condition), control=text(control))


def _samples(adata: AnnData, sample_key: str | None, side: Array, clones: Clones) -> Array | None:
    if sample_key is None:
        return None
    labels, is_used = Labels.of(column(adata, sample_key, "sample_key")), (side >= 0) & (clones.codes >= 0)
    if any(0 < np.sum(labels.codes[own] < 0) < own.sum() for own in (is_used & (side == 0), is_used & (side == 1))):
        raise ValueError(
            f"`sample_key`: only some barcoded cells of a side have a value in {sample_key!r}. Fill it in."
        )
    if len(labels.names) > MAX_CELL_SAMPLES:
        raise ValueError(
            f"`sample_key`: {sample_key!r} has {len(labels.names):,} values, and the limit is {MAX_CELL_SAMPLES:,}."
        )
    return 2 * (labels.codes + 1) + side.clip(0)


@dataclass(frozen=True)
class _Sides:
    clones: Clones
    side: Array  # of every cell: 1 in the condition and 0 in the control
    sample: Array | None  # of every cell
    both: str  # in words

    def paired(self, rows: Array, what: str) -> Array:
        """Those of these cells whose replicate has a clone on both sides."""
        clone, replicate = self.clones.codes[rows], self.clones.replicates.codes[rows]
        shared = np.intersect1d(clone[self.side[rows] == 0], clone[self.side[rows] == 1])
        if len(shared) < MIN_CLONES:
            raise ValueError(
                f"{only_clones(len(shared)).capitalize() if len(shared) else 'No clone'} can be seen in {self.both} "
                f"with {what}, and this takes at least {MIN_CLONES}. Check that a clone has the same name, replicate "
                "and subject on both sides. Mice that share one pool of clones are the `sample_key`."
            )
        rows = rows[np.isin(replicate, replicate[np.isin(clone, shared)])]
        _log.info(f"change in {what}: {len(rows):,} cells; {len(shared):,} clones were seen in {self.both}")
        return rows

    def test(self, table: Values, rows: Array, names: Sequence[str] | Array) -> pd.DataFrame:
        """The rows of the `table` are these cells. Its features beyond the `names` only show what is typical."""
        units = self.clones.units(rows)
        design = ChangeDesign.of(units, self.side[rows])
        paired = units.select(design.is_paired)
        readings, n_detected = core.change(design, table, None if self.sample is None else self.sample[rows])
        found = Estimate.spanning([reading for _, reading in readings])

        notes = np.where(np.isnan(found.effect), CONSTANT, "").astype(object)
        notes[:, n_detected < MIN_TESTED] = f"it varies in fewer than {MIN_TESTED} clones"
        found = Estimate(*np.where(notes == "", found.stacked, np.nan))
        if design.is_balanced:
            notes[2] = "each clone has the same share of the cells on both sides"
        notes[(notes == "") & paired.lacks_subjects] = ALONE
        notes[(notes == "") & np.isnan(found.z)] = ONE_SUBJECT
        found = found.withheld(notes != "")
        note_doubts(notes, found, readings)
        found, notes = Estimate(*found.stacked[..., : len(names)]), notes[:, : len(names)]
        numbers = {"effect": found.effect, "low": found.low, "high": found.high, "pvals": found.pvalue}
        parts = []
        for i, counted in enumerate((units, paired, paired)):
            columns = {
                "names": np.array(names, object),
                "part": pd.Categorical.from_codes([i] * len(names), core.PARTS),
            }
            columns |= {name: each[i] for name, each in numbers.items()} | {"n_clones": counted.n_clones}
            parts.append(pd.DataFrame(columns | replicates.count_columns(counted) | {"note": notes[i]}))
        return pd.concat(parts)
