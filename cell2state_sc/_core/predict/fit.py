"""From the representation and the futures to the embedding of every cell."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..compute.arrays import Array, even_sample
from ..compute.blocks import Blocks
from ..design.futures import Futures
from ..embed.flavor import FLAVORS
from ..embed.kernel import KernelMap, by_fold
from ..embed.maps import Maps
from ..embed.settings import Settings
from .family import GROWTH
from .predictor import Predictor, cross_fit, predict
from .support import Support
from .target import Target

N_PROBES = 1000  # A state of 2% has twenty of them.


@dataclass(frozen=True)
class Cells:
    """A row for every cell. In `heldout` no row comes from a map that saw the cell's clone."""

    embedding: Array
    heldout: Array
    support: Array
    growth: Array
    fold: Array  # -1 outside the fit


@dataclass(frozen=True)
class Embedded:
    """Early cells, by a fit on some of their clones."""

    full: Array
    held_out: Array
    fold: Array
    n_predictive: int


@dataclass(frozen=True)
class Embedder:
    """All that is needed to embed a new cell."""

    map: KernelMap
    support: Support
    growth: Predictor

    def embed(self, blocks: Blocks) -> Cells:
        fold = np.full(blocks.n_rows, -1, "i1")
        embedding, support = _embed_all(blocks, self.map, self.support)
        return Cells(embedding, embedding, support, _growth([self.growth], embedding, fold), fold)


@dataclass(frozen=True)
class Fit:
    model: Embedder
    cells: Cells
    maps: Maps
    probes: Array  # maps x cells x components: some training cells by the full map, then without each fold


def _embed(block: Array, map: KernelMap, support: Support) -> tuple[Array, Array]:
    return map(block), support(block)


def _embed_all(blocks: Blocks, map: KernelMap, support: Support) -> tuple[Array, Array]:
    embedding, supports = np.empty((blocks.n_rows, map.width), "f4"), np.empty(blocks.n_rows, "f4")
    filled = 0
    for part in blocks.map(partial(_embed, map=map, support=support), np.arange(blocks.n_rows)):
        rows = slice(filled, filled + len(part[0]))
        embedding[rows], supports[rows] = part
        filled = rows.stop
    return embedding, supports


def _crossed(block: Array, folds: Array, maps: list[list[KernelMap]]) -> Array:
    return np.mean([by_fold(repeat)(block, fold) for repeat, fold in zip(maps, folds.T, strict=True)], axis=0)


def held_out_rows(blocks: Blocks, futures: Futures, maps: Maps) -> tuple[Array, Array]:
    """The early cells of the clones that the full map saw, and their mean rows from the maps that did not."""
    seen = (maps.folds[0] >= 0)[futures.units.clone]
    folds = maps.folds.T[futures.units.clone[seen]]
    return futures.units.rows[seen], blocks.stack(partial(_crossed, maps=maps.crossed), futures.units.rows[seen], folds)


def learn(
    blocks: Blocks, futures: Futures, settings: Settings, rng: np.random.Generator, *, quick: bool = False
) -> tuple[Maps, Array]:
    """The maps, and each clone's fold."""
    fold = futures.units.assign_folds(futures.linked, rng)
    return FLAVORS[settings.flavor].fit_maps(blocks, futures, fold, settings, rng, quick), fold


def embed(
    blocks: Blocks, futures: Futures, rows: Array, settings: Settings, rng: np.random.Generator, *, quick: bool = False
) -> Embedded:
    """The ascending `rows`, which hold the futures' early cells, by a fit to those futures alone."""
    maps, clone_fold = learn(blocks, futures, settings, rng, quick=quick)
    full, fold = np.zeros((rows[-1] + 1, maps.full.width), "f4"), np.full(rows[-1] + 1, -1, "i1")
    full[rows], fold[futures.units.rows] = blocks.stack(maps.full, rows), clone_fold[futures.units.clone]
    held_out = full.copy()
    seen, crossed = held_out_rows(blocks, futures, maps)
    held_out[seen] = crossed
    return Embedded(full, held_out, fold, maps.evidence.n_predictive)


def _growth(predictors: list[Predictor], embedding: Array, fold: Array) -> Array:
    return predict(predictors, Blocks(embedding), np.arange(len(fold)), embedding, fold)[:, 0, 0]


def fit(blocks: Blocks, futures: Futures, settings: Settings, rng: np.random.Generator) -> Fit:
    maps, clone_fold = learn(blocks, futures, settings, rng)
    fold = np.full(blocks.n_rows, -1, "i1")
    fold[futures.units.rows] = clone_fold[futures.units.clone]
    support = Support.learn(maps.cells, maps.full.center, maps.axes, maps.full.metric)
    embedding, supports = _embed_all(blocks, maps.full, support)
    heldout = embedding.copy() if FLAVORS[settings.flavor].in_sample else embedding
    rows, crossed = held_out_rows(blocks, futures, maps)
    heldout[rows] = crossed

    target = replace(Target.of(futures.pooled().beyond_filter().growth(0), GROWTH), n_parents=futures.units.n_cells)
    growth, _ = cross_fit(target.balanced(), None, heldout, maps.evidence.n_predictive, fold, rng.spawn(1)[0])
    cells = Cells(embedding, heldout, supports, _growth(growth, heldout, fold), fold)

    probes = maps.cells[even_sample(np.ones(len(maps.cells)), N_PROBES)[0]]
    placed = np.array([each(probes) for each in (maps.full, *maps.crossed[0])], "f4")
    return Fit(Embedder(maps.full, support, growth[-1]), cells, maps, placed)
