"""From the representation and the design to the embedding of every cell."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..design.experiment import N_FOLDS, Design
from ..learn import heldout
from ..learn.flavor import FLAVORS
from ..learn.kernel import KernelMap
from ..learn.settings import Settings
from . import readout
from .support import Support


@dataclass(frozen=True)
class Model:
    """All that is needed to embed a new cell."""

    map: KernelMap
    support: Support
    growth: Array  # read-out coefficients

    def embed(self, blocks: Blocks) -> "Cells":
        fold = np.full(blocks.n_rows, -1, "i1")
        embedding, support = _embed_all(blocks, [self.map], self.support, fold)
        return Cells(embedding, embedding, support, readout.apply(self.growth, embedding, "rate")[:, 0], fold)


@dataclass(frozen=True)
class Cells:
    """A row for every cell. In `heldout` no row comes from a map that saw the cell's clone."""

    embedding: Array
    heldout: Array
    support: Array
    growth: Array
    fold: Array  # -1 outside the fit


@dataclass(frozen=True)
class Fit:
    model: Model
    cells: Cells
    test: heldout.HeldOut
    singular_values: Array
    settings: Settings


def _embed(block: Array, fold: Array, maps: list[KernelMap], support: Support) -> Array:
    out = np.empty((len(block), maps[0].width + 1), "f4")
    out[:, -1] = support(block)
    for i in np.unique(fold):
        out[fold == i, :-1] = maps[i](block[fold == i])
    return out


def _embed_all(blocks: Blocks, maps: list[KernelMap], support: Support, fold: Array) -> tuple[Array, Array]:
    embedding, supports = np.empty((blocks.n_rows, maps[0].width), "f4"), np.empty(blocks.n_rows, "f4")
    filled = 0
    for part in blocks.map(partial(_embed, maps=maps, support=support), np.arange(blocks.n_rows), fold):
        rows = slice(filled, filled := filled + len(part))
        embedding[rows], supports[rows] = part[:, :-1], part[:, -1]
    return embedding, supports


def _growth_readouts(embedding: Array, design: Design, fold: Array) -> list[Array]:
    """Descendants per early cell. The replicates' depths of sampling are evened out, and the total is kept."""
    n_early, n_late, replicate = design.n_early, design.n_late, design.replicate
    depth = np.bincount(replicate, n_late) / np.bincount(replicate, n_early)
    sampled = depth[replicate] > 0
    relative = n_late / n_early / np.where(sampled, depth[replicate], 1)
    rows, clone = design.early[sampled[design.early_clone]], design.early_clone[sampled[design.early_clone]]
    X = embedding[rows]
    readouts = readout.cross_fit(
        readout.Training(X, relative[clone, None], 1 / np.sqrt(n_early)[clone], fold[rows], "rate")
    )
    level = np.log(n_late.sum() / readout.apply(readouts[-1], X, "rate").sum(dtype="f8"))
    for coefficients in readouts:
        coefficients[0] += level
    return readouts


def fit(blocks: Blocks, design: Design, settings: Settings, rng: np.random.Generator) -> Fit:
    flavor = FLAVORS[settings.flavor]
    is_used = design.linked | flavor.uses_vanished
    used = design if is_used.all() else design.select(is_used)
    clone_fold = design.deal(N_FOLDS, rng)
    used_fold = clone_fold[is_used]
    maps = flavor.fit_maps(blocks, used, used_fold, settings, rng)
    full = maps.maps[-1]
    support = Support.learn(maps.cells, full.center, maps.axes, full.metric)

    fold = np.full(blocks.n_rows, -1, "i1")
    fold[design.early] = clone_fold[design.early_clone]
    crossed, supports = _embed_all(blocks, maps.maps, support, fold)
    test = heldout.score(blocks, used, used_fold, maps, crossed[used.early])
    for i in range(N_FOLDS):  # Procrustes on the descendant side turns each fold into the full map's frame.
        left, _, right = np.linalg.svd(maps.directions[i].T @ maps.directions[-1])
        crossed[fold == i] = crossed[fold == i] @ (left @ right).astype("f4")

    embedding = crossed
    if flavor.in_sample:
        embedding = crossed.copy()
        embedding[design.early] = blocks.stack(full, design.early)
    readouts = _growth_readouts(crossed, design, fold)
    cells = Cells(embedding, crossed, supports, readout.cross_apply(readouts, crossed, fold, "rate")[:, 0], fold)
    return Fit(Model(full, support, readouts[-1]), cells, test, maps.singular_values, maps.settings)
