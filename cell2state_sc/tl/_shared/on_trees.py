"""What the tools for whole trees share: each tree's covariates, the subjects, and the table with its notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from ... import _log
from ..._adapter import nuisance
from ..._adapter.columns import Labels, check_object, column
from ..._adapter.measured import MANY_FEATURES
from ..._core.clonal.values import Values
from ..._core.compute.arrays import Array
from ..._core.compute.threads import thread_map
from ..._core.infer.estimate import MIN_TESTED
from ..._core.infer.multiple import adjusted
from ..._core.infer.variance import MIN_REPLICATES
from ..._core.trees.growth import Growth
from ..._core.trees.inheritance import Inheritance
from ..._core.trees.likelihood import Design, Grid, Residuals, effective_cells
from ..._core.trees.replicates import Replicates
from ..._core.trees.tree import Tree
from ..._io import trees as reader
from . import features
from .notes import ALONE

MIN_FREEDOM = 10  # cells of a tree beyond its covariates, from which its noise is estimated
BLOCK_FEATURES = 128  # are fitted at once. Fewer would repeat the work on the tree too often.
FEW_SUBJECTS = "too few subjects hold its variance for a test"
RARE = f"too rare for a test: fewer than {MIN_TESTED} cells hold most of its variance"


@dataclass(frozen=True)
class Study:
    adata: AnnData
    trees: list[Tree]
    covariates: list[pd.Series]
    subjects: Labels | None

    @classmethod
    def read(
        cls,
        adata: AnnData,
        tree: Any,
        depth_key: str | None,
        covariates: str | Sequence[str] | None,
        subject_key: str | None,
        replicate_key: str | None = None,
    ) -> "Study":
        check_object(adata)
        columns = [column(adata, name, "covariates") for name in nuisance.names_of(covariates)]
        if replicate_key is not None:
            columns.append(column(adata, replicate_key, "replicate_key").astype("category"))
        subjects = None if subject_key is None else Labels.of(column(adata, subject_key, "subject_key"))
        return cls(adata, reader.read(tree, depth_key, adata.obs_names, getattr(adata, "obst", {})), columns, subjects)

    def table(self, choice: features.Choice, *, of_growth: bool = False) -> pd.DataFrame:
        rows = np.sort(np.concatenate([tree.cells for tree in self.trees]))
        if choice.keys is None and choice.modality is None and self.adata.n_vars < MANY_FEATURES:
            _log.warn(
                f"adata has only {self.adata.n_vars} genes. Their number in a cell is taken out as its depth, and that "
                "removes what they have in common. Test all genes, and then look up yours in the table."
            )
        parts = [self._test(*each, of_growth) for each in choice.tables(self.adata, rows, _enough)]
        table = pd.concat(parts, ignore_index=True)
        if table["note"].isin([ALONE, FEW_SUBJECTS]).mean() > 0.5:
            _log.warn(
                "A test takes three subjects, of which none has nearly all cells. Leave `subject_key` out for one that "
                "holds for these trees alone."
            )
        table.insert(table.columns.get_loc("pvals") + 1, "pvals_adj", adjusted(table["pvals"].to_numpy()))
        return table

    def _design(self, whole: Tree, covariates: list[pd.Series], depths: pd.DataFrame, of_growth: bool) -> Design | None:
        """Of those of its cells that have a row in the `covariates` and `depths`, or None if they can show nothing."""
        places = depths.index.get_indexer(whole.cells)
        has_value = places >= 0
        if has_value.sum() <= MIN_FREEDOM:
            return None
        tree = whole if has_value.all() else whole.of_cells(whole.cells[has_value])
        if not tree.has_clades:
            return None
        own = places[has_value]
        covariates = [nuisance.with_numbered_categories(each.iloc[own]) for each in covariates]
        columns = [nuisance.of_cells(each, "cells of a tree")[0] for each in covariates]
        columns += [nuisance.of_numbers(each)[0] for each in depths.to_numpy()[own].T]
        design = Design.of(tree.with_least_tips(), np.hstack(columns), whole.growth[has_value] if of_growth else None)
        return design if design is not None and design.freedom >= MIN_FREEDOM else None

    def _designs(self, rows: Array, detected: Array, of_growth: bool) -> list[Design]:
        depths = pd.DataFrame(np.log1p(detected), rows)
        covariates = [nuisance.with_numbered_categories(each.iloc[rows]) for each in self.covariates]
        designs = [found for tree in self.trees if (found := self._design(tree, covariates, depths, of_growth))]
        needs = (
            f"about {MIN_FREEDOM + 5} cells, more with covariates, and clades" + " that differ in growth" * of_growth
        )
        if not designs:
            raise ValueError(
                f"No tree can be tested: each needs {needs}. The largest has "
                f"{max(tree.n_cells for tree in self.trees):,} cells. Small or flat trees can be passed to "
                "`tl.heritability` as clones."
            )
        n_timed = sum(tree.is_timed for tree in self.trees)
        _log.info(f"    {n_timed:,} of {len(self.trees):,} trees have times, from `depth_key` or their branch lengths")
        n_cells = sum(design.tree.n_cells for design in designs)
        left_out = f"left out {len(self.trees) - len(designs):,} of {len(self.trees):,} trees, as each needs {needs}"
        if 2 * n_cells < len(rows):
            _log.warn(f"Only {n_cells:,} of {len(rows):,} cells are tested. We {left_out}.")
        elif len(designs) < len(self.trees):
            _log.info(f"    {left_out}")
        return designs

    def _replicates(self, designs: list[Design]) -> Replicates:
        if self.subjects is None:
            return Replicates()
        codes = [np.unique(self.subjects.codes[design.tree.cells]) for design in designs]
        if any(len(each) > 1 or each[0] < 0 for each in codes):
            raise ValueError(
                "`subject_key`: all cells of a tree need one and the same subject. If a tree spans animals, pass those "
                "as `covariates`."
            )
        subject, found = pd.factorize(np.concatenate(codes))
        return Replicates(subject if len(found) >= MIN_REPLICATES else None)

    def _test(
        self, values: Values, rows: Array, detected: Array, names: Sequence[str] | Array, of_growth: bool
    ) -> pd.DataFrame:
        """The rows of the `values` and of `detected` are these cells."""
        designs = self._designs(rows, detected, of_growth)
        places = [np.searchsorted(rows, design.tree.cells) for design in designs]
        grid, replicates = Grid.of([design.tree for design in designs]), self._replicates(designs)
        model = Growth(grid, replicates) if of_growth else Inheritance(grid, replicates)
        are_one = bool(values.column) and not of_growth

        def of_block(block: sp.csc_array) -> pd.DataFrame:
            dense = block.toarray(order="C")
            trees = [Residuals.of(design, dense[own], are_one) for design, own in zip(designs, places, strict=True)]
            varies = np.array([each.varies for each in trees])  # trees x features
            counts = {"n_cells": [len(own) for own in places] @ varies, "n_trees": varies.sum(0)}
            return pd.DataFrame({"note": ""} | model.test(trees) | counts | {"n_effective": effective_cells(trees)})

        width = values.n_features if are_one else BLOCK_FEATURES
        blocks = thread_map(of_block, values.columns(len(rows), width))
        table = pd.concat(_log.progress(blocks, -(-values.n_features // width), "blocks of genes"), ignore_index=True)

        notes, n_effective = table.pop("note").to_numpy(object, copy=True), table.pop("n_effective")
        notes[(notes == "") & table["pvals"].isna()] = FEW_SUBJECTS
        if self.subjects is not None and replicates.subject is None:
            table[table.columns.intersection(["low", "high", "scores", "pvals"])] = np.nan
            notes[:] = ALONE
        notes[n_effective < MIN_TESTED] = RARE
        notes[n_effective == 0] = features.FIXED
        table.loc[n_effective < MIN_TESTED, :"pvals"] = np.nan
        table.insert(0, "names", np.array([values.column] if are_one else names, dtype=object))
        return table.assign(note=notes)


def _enough(rows: Array, what: str) -> Array:
    if len(rows) <= MIN_FREEDOM:
        raise ValueError(f"Only {len(rows)} cells in `tree` have {what}, and this takes more than {MIN_FREEDOM}.")
    return rows
