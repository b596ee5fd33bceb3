from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.clones import cells_by_time
from .._adapter.columns import column, text
from .._adapter.outcomes import Outcome
from .._adapter.question import Question
from .._adapter.times import Times
from .._core.compute.arrays import Array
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
    Arms that have their own source cells are a level of the index too.
    ``n_cells_{time}`` counts its cells at each time, and ``linked`` says whether it has both source and target cells.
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
    found, times = fit.clones, Times.of(column(adata, fit.params["time_key"], "time_key")).labels
    counts = cells_by_time(found, times)
    barcoded = np.flatnonzero(found.codes >= 0)
    member = np.zeros(len(counts), int)
    member[found.codes[barcoded]] = barcoded
    levels = [
        pd.Index(labels.names[labels.codes[member]], name=fit.params[name])
        for name, labels in {
            "replicate_key": found.replicates,
            "condition_key": found.own_arms,
            "clone_key": found.barcodes,
        }.items()
        if fit.params[name] is not None and labels is not None
    ]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]

    table = pd.DataFrame(counts, index, [f"n_cells_{time}" for time in times.names])
    table["linked"] = np.bincount(found.codes[fit.design.late], minlength=len(table)) > 0
    if outcome is None:
        if any(argument is not None for argument in (categories, condition, control)):
            raise ValueError("`categories`, `condition` and `control` choose within an `outcome`. Pass that too.")
        return table

    first, values = _values(fit, Question(outcome, categories, condition, control), len(table))
    parts = {"": values[0]}
    if control is not None:
        parts = {f"_{text(condition)}": values[0], f"_{text(control)}": values[1]}
        if first.family != "survival":
            parts[""] = np.subtract(*(np.log1p(values) if first.family == "count" else values))
    tables = [pd.DataFrame(part, index, first.columns).add_suffix(suffix) for suffix, part in parts.items()]
    return pd.concat([table, *tables], axis=1)


def _values(fit: Stored, question: Question, n_clones: int) -> tuple[Outcome, Array]:
    """The outcome in the first arm, and arms x clones x columns. Clones without a source cell have descendants too."""
    found, design = fit.clones, fit.design
    if question.is_of_clones(fit.adata):
        outcomes = question.observe(fit.adata, design, found.arms)
        position = np.zeros(design.n_clones, int)
        position[design.early_clone] = found.codes[design.early]
    else:
        late = np.flatnonzero(fit.roles.mask("descendant", "target") & (found.codes >= 0))
        arm = np.zeros(len(late), int) if found.arm_labels is None else found.arm_labels.codes[late]
        numbers = question.arm_numbers(found.arms)
        outcomes = question.of_descendants(fit.adata, late, found.codes[late], arm, n_clones, numbers)
        position = np.arange(n_clones)
    values = np.full((len(outcomes), n_clones, len(outcomes[0].columns)), np.nan, outcomes[0].means.dtype)
    values[:, position] = [np.where(each.counts[:, None] > 0, each.means, np.nan) for each in outcomes]
    return outcomes[0], values
