from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.clones import cells_by_time
from .._adapter.columns import column, text
from .._adapter.question import Question
from .._adapter.times import Times
from .._core.compute.arrays import Array
from .._core.predict.family import SURVIVAL
from .._core.predict.target import Target
from .._docs import shared_docs
from .._store.stored import Stored


@shared_docs
def clones(
    adata: AnnData,
    outcome: str | None = None,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    key: str = "cell2state",
) -> pd.DataFrame:
    """What was observed of each clone: its cells at each time, and its descendants' outcomes.

    Parameters
    ----------
    {adata}
    {outcome}
    {key}

    Returns
    -------
    A row for each clone, indexed by its barcode or, if the fit has replicates, by replicate and barcode.
    Subjects, and arms that have their own source cells, are levels of the index too.
    ``n_cells_{time}`` counts its cells at each time, and ``linked`` says whether it has both source and target cells.
    A fit of bulk counts without times has ``n_cells``, and a clone is linked if it survived in any arm.
    With an ``outcome``, the share of each category, or the mean, among the clone's target cells follows,
    missing if none has a value. Survival and growth are missing for clones without a source cell. With ``control``,
    each arm has its columns, ``{name}_{arm}``, and the difference follows, or for growth log((1 + n) / (1 + n₀)).
    One clone's survival has no ratio.

    Examples
    --------
    >>> list(c2s.get.clones(adata, "cell_type").columns)
    ['n_cells_2', 'n_cells_6', 'linked', 'A', 'B', 'C', 'D']
    """
    fit = Stored(adata, key)
    found, time_key = fit.clones, fit.params["time_key"]
    if time_key is None:
        counts, names = np.bincount(found.codes[found.codes >= 0])[:, None], ["n_cells"]
    else:
        times = Times.of(column(adata, time_key, "time_key")).labels
        counts, names = cells_by_time(found, times), [f"n_cells_{time}" for time in times.names]
    barcoded = np.flatnonzero(found.codes >= 0)
    member = np.zeros(len(counts), int)
    member[found.codes[barcoded]] = barcoded
    nesting = {"replicate_key": found.replicates, "subject_key": found.subjects}
    nesting |= {"condition_key": found.own_arms, "clone_key": found.barcodes}
    by_column = {fit.params[name]: labels for name, labels in nesting.items() if fit.params[name] is not None}
    levels = [
        pd.Index(labels.names[labels.codes[member]], name=name)
        for name, labels in by_column.items()
        if labels is not None
    ]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]

    table = pd.DataFrame(counts, index, names)
    table["linked"] = np.bincount(found.codes[fit.futures.ancestors], minlength=len(table)) > 0
    if outcome is None:
        if any(argument is not None for argument in (categories, condition, control)):
            raise ValueError("`categories`, `condition` and `control` choose within an `outcome`. Pass that too.")
        return table

    first, values = _values(fit, Question(outcome, categories, condition, control), member)
    parts = {"": values[0]}
    if control is not None:
        parts = {f"_{text(condition)}": values[0], f"_{text(control)}": values[1]}
        if first.family is not SURVIVAL:
            parts[""] = np.subtract(*(first.family.working(values)))
    tables = [pd.DataFrame(part, index, first.columns).add_suffix(suffix) for suffix, part in parts.items()]
    return pd.concat([table, *tables], axis=1)


def _values(fit: Stored, question: Question, member: Array) -> tuple[Target, Array]:
    """The outcome in the first arm, and arms x clones x columns. `member` is the row of one cell of each clone."""
    found, futures = fit.clones, fit.futures
    if futures.cells and not question.is_of_clones(fit.adata):  # Clones without a source cell have descendants too.
        is_member = np.bincount(member, minlength=fit.adata.n_obs) > 0
        futures = found.link(is_member, fit.is_target)
    targets = fit.observe(question, futures)
    observed, position = [each.observed for each in targets], futures.units.of_clones(found.codes[futures.units.rows])
    values = np.full((len(observed), len(member), len(targets[0].columns)), np.nan, observed[0].values.dtype)
    values[:, position] = [np.where(each.is_known[:, None], each.values, np.nan) for each in observed]
    return targets[0], values
