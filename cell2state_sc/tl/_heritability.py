from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter import nuisance
from .._adapter.clones import Clones
from .._adapter.columns import Labels, check_object, column
from .._adapter.outcomes import is_numeric
from .._adapter.placeholders import warn_of_odd
from .._core.clonal.heritability import crossed, inherited, refined
from .._core.clonal.mates import Mates
from .._core.clonal.values import Values
from .._core.compute.arrays import Array, sample_within
from .._core.design.units import MIN_CLONES, Units
from .._core.infer.estimate import MIN_TESTED
from .._core.infer.multiple import adjusted
from .._docs import shared_docs
from .._io.gene_sets import GeneSets
from ._shared import features, on_trees, replicates
from ._shared.notes import ALONE

FEWEST_IN_CLASS = 4  # cells on average, of which the class's mean takes one
# Cells used per clone, or per clone and well. More add little, as they do not average out the clone's random effect.
MATE_CELLS = 50
BY_EVIDENCE = {"by": ["pvals", "scores"], "ascending": [True, False], "kind": "stable", "ignore_index": True}


@shared_docs
def heritability(
    adata: AnnData,
    clone_key: str | None = None,
    *,
    tree: Any = None,
    depth_key: str | None = None,
    keys: str | Sequence[str] | None = None,
    replicate_key: str | None = None,
    subject_key: str | None = None,
    covariates: str | Sequence[str] | None = None,
    across: str | None = None,
    gene_sets: GeneSets | None = None,
    modality: str | AnnData | None = None,
    layer: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Find the genes that clone mates, or relatives in a tree, share. One sample will do, and nothing is written.

    The heritability is the share of a gene's variance that clone mates have in common or, in a tree, a cell and its
    closest relative. Replicate, covariates and the number of detected genes are taken out. Large clones are sampled,
    and no single clone can make a finding. All cells of ``adata`` are compared, so pass those of one time, or the time
    as ``across``. See :doc:`/inheritance` and :doc:`/trees`.

    Parameters
    ----------
    adata
        Barcoded cells.
    clone_key
        Column of ``obs`` with the clones. Pass this or ``tree``.
    {tree}
    keys
        Columns of ``obs`` to test in place of genes: scores, or categories such as cell types. Depth is taken out of
        numbers, and not of categories. Cells without a value are left out.
    replicate_key
        Column of ``obs`` with separately barcoded experiments or batches. A clone is a barcode within one of them, and
        what tells them apart is no inheritance. Within a tree, they are taken out as categories.
    subject_key
        Column of ``obs`` with the patients, animals or founders that hold the clones or trees. Tests and intervals then
        count them. It takes nothing out, so pass patients as ``replicate_key`` too.
    covariates
        Columns of ``obs`` to take out. With the cell type, you get what is inherited within types. Whole numbers
        count as categories, of which there may be 50.
    across
        Column of ``obs``, such as the well, animal or time. Only mates that differ in it count, so that shared
        surroundings do not pass for inheritance. Cells without a value are left out. It is not for trees.
    {features}
    {rng}

    Returns
    -------
    A row for each gene, set, feature or key, the smallest p-value first:

    ``names``, ``heritability``, ``low``, ``high``
        The share, from 0 to 1, and its 95% interval.
    ``scores``, ``pvals``, ``pvals_adj``
        The z-score against shuffled cells, and a one-sided p-value that allows for the long tail of sparse genes. It
        is adjusted by Benjamini–Hochberg.
    ``n_clones``, ``n_subjects``, ``note``
        The clones with a pair of mates, their subjects if those are counted, and why values are missing.
    ``memory``, ``n_cells``, ``n_trees``
        For trees. The counts are of those in which the gene varies. The memory is the path between two cells at which
        their likeness has fallen to 37%. It is given where p < 0.05, and only ranks genes. The p-value of a tree comes
        from a likelihood ratio, and ``scores`` is the normal score whose two tails give it.

    Examples
    --------
    >>> late = adata[adata.obs["day"] == 6]
    >>> table = c2s.tl.heritability(late, "clone", keys="cell_type")
    >>> bool(table["low"][0] > 0.2)
    True
    >>> tumour = c2s.datasets.simulate("tree", n_clones=300)
    >>> table = c2s.tl.heritability(tumour, tree=tumour.uns["tree"], keys="true_state")
    >>> bool(table["low"][0] > 0.2)
    True
    """
    check_object(adata)
    choice = features.Choice(keys, gene_sets, modality, layer)
    if (clone_key is None) == (tree is None) or hasattr(clone_key, "successors"):
        raise ValueError("Pass either a `clone_key` or `tree=...`, which for a TreeData object is `tdata.obst`.")
    if clone_key is None:
        if across is not None:
            raise ValueError(f"`across` is for clones. With a `tree`, pass `covariates={across!r}`.")
        study = on_trees.Study.read(adata, tree, depth_key, covariates, subject_key, replicate_key)
        return study.table(choice).sort_values(**BY_EVIDENCE)
    if depth_key is not None:
        raise ValueError("`depth_key` names the times in a `tree`. Leave it out for clones.")
    clones = Clones.read(adata, clone_key, replicate_key, subject_key)
    warn_of_odd(clones.barcodes.names, clones.barcodes.counts(), clone_key)
    places = None if across is None else Labels.of(column(adata, across, "across")).codes
    columns = [column(adata, name, "covariates") for name in nuisance.names_of(covariates)]
    mates = _Study(clones, places, columns, np.random.default_rng(rng))
    barcoded = np.flatnonzero(clones.codes >= 0)
    if places is not None:
        _log.info(f"    left out {np.sum(places[barcoded] < 0):,} barcoded cells without a value in {across!r}")
        barcoded = barcoded[places[barcoded] >= 0]

    tables = choice.tables(adata, barcoded, mates.paired)
    table = pd.concat([mates.test(*each) for each in tables], ignore_index=True)
    if (
        subject_key is not None
        and replicate_key is None
        and (table["n_clones"] > MIN_CLONES * table["n_subjects"]).any()
    ):
        _log.warn(
            f"What tells the subjects in {subject_key!r} apart counts as inherited, which is right for founders. For "
            f"patients or animals, pass `replicate_key={subject_key!r}` too."
        )
    if (table["note"] == ALONE).any():
        _log.warn(replicates.TOO_FEW_SUBJECTS)
    table.insert(table.columns.get_loc("pvals") + 1, "pvals_adj", adjusted(table["pvals"].to_numpy()))
    return table.sort_values(**BY_EVIDENCE)


@dataclass(frozen=True)
class _Study:
    clones: Clones
    places: Array | None  # of every cell
    covariates: list[pd.Series]
    rng: np.random.Generator

    def _mates(self, rows: Array) -> Mates:
        return Mates.of(self.clones.codes[rows], None if self.places is None else self.places[rows])

    def paired(self, rows: Array, what: str) -> Array:
        """Those of these cells that have a mate, and of large clones a sample.

        The largest clones are cut to the fifth. A giant would else shift the mean, and all others would share that.
        """
        mates = self._mates(rows)
        kept = sample_within(mates.clone if self.places is None else mates.place, MATE_CELLS, self.rng)
        usual = np.sort(np.bincount(mates.clone[kept], minlength=MIN_TESTED))[-MIN_TESTED]
        rows = rows[np.sort(kept[sample_within(mates.clone[kept], max(usual, 2), self.rng)])]
        rows = rows[self._mates(rows).n_mates > 0]
        if (n_clones := len(np.unique(self.clones.codes[rows]))) < MIN_CLONES:
            differing = "" if self.places is None else " that differ in `across`"
            cut = " A clone lies within one replicate and subject." * (
                self.clones.has_replicates or self.clones.subjects is not None
            )
            raise ValueError(
                f"Only {n_clones} clones have two cells with {what}{differing}, and this takes at least "
                f"{MIN_CLONES}.{cut}"
            )
        _log.info(f"heritability of {what}: {len(rows):,} cells of the {n_clones:,} clones that have a pair of mates")
        return rows

    def _nuisance(self, units: Units, detected: Array, n_features: int) -> tuple[Array, Array]:
        """Each cell's class and covariates. A batch can act on each cell type in its own way, so they are crossed."""
        rows, classes = units.rows, units.stratum[units.clone]
        if self.places is not None and nuisance.holds_many_clones(self.places[rows], units.clone):
            classes = crossed(classes, self.places[rows])
        parts = []
        for values in (each.iloc[rows] for each in self.covariates):
            values = nuisance.with_numbered_categories(values)
            parts.append(nuisance.of_cells(values, "cells with a clone mate"))
            if is_numeric(values):
                continue
            finer = crossed(classes, parts[-1][1])
            if FEWEST_IN_CLASS * finer.max() < len(rows):
                classes = finer
            elif finer.max() > classes.max() > 0:
                _log.warn(
                    f"There are too few cells to take out {values.name!r} within each replicate, well and other "
                    "category. What they do to one category alone may pass for inheritance. Use fewer categories."
                )
        parts += [nuisance.of_numbers(depth) for depth in np.log1p(detected).T]
        covariates = np.hstack([columns for columns, _ in parts], dtype="f4")
        return refined(classes, [codes for _, codes in parts], n_features), covariates

    def test(self, table: Values, rows: Array, detected: Array, names: Sequence[str] | Array) -> pd.DataFrame:
        """The rows of the `table` and of `detected` are these cells."""
        units = self.clones.units(rows)
        classes, covariates = self._nuisance(units, detected, table.n_features)
        found = inherited(table, units, self._mates(rows), classes, covariates, self.rng)

        notes = np.where(np.isnan(found.share), features.FIXED, "").astype(object)
        notes[found.n_clones < MIN_TESTED] = f"detected in fewer than {MIN_TESTED} clones"
        if len(np.unique(units.stratum)) > units.n_clones - MIN_TESTED:
            notes[:] = "nearly every clone is alone in its replicate"
        numbers = {"heritability": found.share, "low": found.low, "high": found.high}
        result = pd.DataFrame(numbers | {"scores": found.scores, "pvals": found.pvalues})
        result[notes != ""] = np.nan
        if units.lacks_subjects:
            result[["low", "high", "pvals"]] = np.nan
            notes[notes == ""] = ALONE
        result.insert(0, "names", np.array([table.column] if table.column else names, dtype=object))
        return result.assign(**{"n_clones": units.n_clones} | replicates.count_columns(units), note=notes)
