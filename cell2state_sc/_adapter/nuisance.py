"""Source times and covariates, from the early cells' columns to a row for each clone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._core.assess.grouping import shares
from .._core.compute.arrays import Array, count_pairs
from .._core.design.futures import Futures
from .._core.design.libraries import alike
from .._core.design.observed import spline
from .columns import Labels, as_list, column
from .outcomes import as_floats, is_numeric

MAX_LEVELS = 50  # of a categorical covariate; more are replicates, or numbers stored as text
MAX_CELL_SAMPLES = 2000  # of late cells. Five plates of 384 wells stay below it.
MAX_COMPARED = 100  # samples. More are wells, which are seldom sequenced twice.
MAX_TIME_COLUMNS = 1000  # A fit then takes minutes, and its time grows with their cube.
CLONES_PER_LEVEL = 3  # With fewer clones in a well, its effect is confounded with their random effects.
N_BANDS = 5  # of a number, within which cells count as alike
CLONES_PER_COLUMN = 2  # With fewer, the covariates leave nothing to test.


def names_of(covariates: str | Sequence[str] | None) -> list[str]:
    return [] if covariates is None else list(dict.fromkeys(as_list(covariates)))


def check_times(futures: Futures, times: Labels, replicate_key: str | None) -> None:
    n_strata, n_times = futures.units.stratum.max() + 1, len(np.unique(times.codes[futures.units.rows]))
    n_targets = len(np.unique(times.codes[futures.late.rows])) if futures.cells else 1
    if n_strata * (n_times + n_targets - 2) > MAX_TIME_COLUMNS:
        raise ValueError(
            f"Each of the {n_strata:,} replicates of {replicate_key!r} gets its own effect of the {n_times} source and "
            f"{n_targets} target times, and the limit is {MAX_TIME_COLUMNS:,} such effects. Choose fewer times or, if "
            "these are founders, pass them as `subject_key` alone."
        )


def with_times(futures: Futures, times: Labels) -> Futures:
    """Cells are compared with those of their own source time and their own target time."""
    units, late = futures.units, futures.cells
    if (codes := pd.factorize(times.codes[units.rows])[0]).any():
        units = units.with_times(shares(codes, units.clone, units.n_clones).toarray().astype("f4"))
    if late is not None and (codes := pd.factorize(times.codes[late.rows])[0]).any():
        late = replace(late, time=codes)
    return replace(futures, units=units, cells=late)


def with_samples(futures: Futures, adata: AnnData, sample_key: str | None) -> Futures:
    """With each descendant's sample, which is its label within its arm."""
    if sample_key is None:
        return futures
    late = futures.late
    labels = Labels.of(column(adata, sample_key, "sample_key").iloc[late.rows])
    if n_missing := np.sum(labels.codes < 0):
        raise ValueError(
            f"`sample_key`: {n_missing:,} of the {len(late.rows):,} descendants have no value in {sample_key!r}. "
            "Fill it in, or leave those cells out."
        )
    sample, found = pd.factorize(labels.codes.astype("i8") * futures.n_arms + late.arm, sort=True)
    if len(found) > MAX_CELL_SAMPLES:
        raise ValueError(
            f"`sample_key`: {sample_key!r} gives {len(found):,} samples, and the limit is {MAX_CELL_SAMPLES:,}. "
            "Pass the column with the mouse or well of each late cell."
        )
    return replace(futures, cells=replace(late, sample=sample))


def warn_of_samples(futures: Futures, sample_key: str | None) -> None:
    if futures.cells is None or futures.cells.sample is None:
        return
    late, kind = futures.late, futures.late.kinds[1]
    if futures.samples is None:
        _log.warn(f"`sample_key`: {sample_key!r} gives each arm just one sample, so findings hold for those alone.")
    elif len(kind) <= MAX_COMPARED:
        counts = count_pairs(late.clone, futures.cells.sample, (futures.units.n_clones, len(kind))).astype("f8")
        if len(np.unique(alike(counts, futures.samples.peers))) < len(kind):
            _log.warn(
                f"Some samples in {sample_key!r} are far more alike than the others of their arm. If they are lanes or "
                "libraries of one mouse, p-values are too small: pass the column of mice as `sample_key`."
            )


def of_cells(values: pd.Series, which: str) -> tuple[Array, Array]:
    """Columns that take a covariate out, and a code for each cell that like cells share. `which` names the cells.

    A number gets a smooth curve, and each category a level of its own.
    """
    if is_numeric(values):
        numbers = as_floats(values)
        if (n_missing := np.sum(~np.isfinite(numbers))) == 0:
            return of_numbers(numbers)
    else:
        labels = Labels.of(values)
        if len(labels.names) > MAX_LEVELS:
            raise ValueError(
                f"`covariates`: {values.name!r} has {len(labels.names):,} categories, and the limit is {MAX_LEVELS}. "
                "Convert numbers with `pd.to_numeric`, and pass separately barcoded samples as `replicate_key`. "
                "Wells that clones are split over are no covariate."
            )
        if (n_missing := np.sum(labels.codes < 0)) == 0:
            return labels.codes[:, None] == np.arange(1, len(labels.names)), labels.codes
    raise ValueError(
        f"`covariates`: {n_missing:,} of the {len(values):,} {which} have no value in {values.name!r}. "
        "Fill them in, or leave those cells out."
    )


def with_numbered_categories(values: pd.Series) -> pd.Series:
    """A few whole numbers stand for batches or clusters. A curve through them would leave their effects in."""
    if not is_numeric(values):
        return values
    distinct = np.unique(as_floats(values))
    are_categories = len(distinct) <= min(MAX_LEVELS, len(values) / 10) and np.all(distinct % 1 == 0)
    return values.astype("category") if are_categories else values


def of_numbers(numbers: Array) -> tuple[Array, Array]:
    edges = np.quantile(numbers, np.arange(1, N_BANDS) / N_BANDS)
    return spline(numbers), np.searchsorted(edges, numbers)


def holds_many_clones(levels: Array, clone: Array) -> bool:
    """Whether the effect of each well, say, can be taken out without the signal of its clones."""
    n_levels, n_parts = len(np.unique(levels)), len(np.unique(clone.astype("i8") * (int(levels.max()) + 1) + levels))
    return n_parts >= CLONES_PER_LEVEL * n_levels


def with_covariates(futures: Futures, adata: AnnData, names: list[str]) -> Futures:
    """With these obs columns as further covariates. Only the early cells' values are read."""
    if not names:
        return futures
    columns = [column(adata, name, "covariates").iloc[futures.units.rows] for name in names]
    parts = [futures.units.clone_means(of_cells(values, "barcoded source cells")[0]) for values in columns]
    covariates = np.hstack(parts, dtype="f4")
    if CLONES_PER_COLUMN * covariates.shape[1] > futures.linked.sum():
        raise ValueError(
            f"`covariates` take up {covariates.shape[1]} degrees of freedom (three for a number, one for each further "
            f"category), which is too many for {futures.linked.sum():,} linked clones. Pass fewer."
        )
    return replace(futures, units=futures.units.with_covariates(covariates))
