from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from .._adapter.columns import as_list, text
from .._adapter.question import Question
from .._core.infer.multiple import adjusted
from .._docs import shared_docs
from .._store.colors import vertex_palette
from .._store.stored import Stored
from ._shared import group_table, replicates
from ._shared.group_table import Groups


@shared_docs
def vertex_fates(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | Sequence[str] | None = None,
    control: str | None = None,
    groupby: str | None = None,
    per_subject: bool = False,
    key: str = "cell2state",
) -> pd.DataFrame:
    """What the clones of each vertex were seen to become, with intervals and a test. Nothing is written.

    A clone's weight is split among the groups of its source cells. A cell's vertex comes from maps that never saw
    its clone, and the test allows for the clones' having placed each other. With subjects, no subject weighs more than
    the median one, and the intervals and the test count subjects.

    Parameters
    ----------
    {adata}
    {outcome}
        ``condition`` may list several arms here.
    groupby
        A column of ``obs`` that groups the source cells in place of the vertices.
    per_subject
        Add a row for each subject, or for each replicate if the fit has no subjects.
        :func:`~cell2state_sc.pl.vertex_fates` draws that table as a forest plot.
    {key}

    Returns
    -------
    A row for each ``group`` and ``outcome`` (a fate, or the outcome). With arms, ``condition`` and ``control``
    name them.

    ``subject``
        With ``per_subject``. It is missing in the rows for all together. A subject's own rows count its clones, and
        their p-values are not adjusted. If it lies in one arm, they are about that arm, which ``condition`` names.
    ``n_clones``, ``n_subjects``
        The clones that have a source cell in the group and a value of the outcome, and their subjects if those are
        counted.
    ``mean``, ``low``, ``high``
        Their mean as observed, and its 95% interval. With ``control``, the difference or, for survival and growth,
        the natural log ratio of the amounts.
    ``effect``, ``effect_low``, ``effect_high``
        The group against the other source cells, with replicate, times and covariates taken out. It is a difference,
        and for growth the natural log ratio of descendants per early cell, which is infinite if a side has none.
        With ``control``, it is the group's change less that of the others. If ``groupby`` has one value for all
        cells, it is the change in a fate or a number that they share.
    ``pvalue``, ``pvalue_adj``
        Two-sided, and below 0.05 exactly where the effect's interval excludes zero. Adjusted by Benjamini–Hochberg
        over the table.
    ``note``
        Why values are missing, or which other reading of the data took a finding away. See :doc:`/results`.

    Examples
    --------
    >>> table = c2s.tl.vertex_fates(adata, "cell_type")
    >>> sorted(table.query("mean > 0.5 and pvalue_adj < 0.001")["outcome"])
    ['A', 'B', 'C', 'D']
    """
    fit = Stored(adata, key)
    if per_subject and not (fit.params["subject_key"] or fit.params["replicate_key"]):
        raise ValueError(
            "`per_subject` needs subjects with clones of their own: fit with `subject_key` or `replicate_key`. Leave "
            "it out for mice that share a pool of clones."
        )
    conditions = [None] if condition is None else list(dict.fromkeys(as_list(condition))) or [None]
    futures = fit.adjusted()
    targets = [fit.target(Question(outcome, categories, arm, control), futures) for arm in conditions]
    groups = Groups.find(fit, groupby)

    tables = []
    for arm, target in zip(conditions, targets, strict=True):
        arms = {name: text(value) for name, value in (("condition", arm), ("control", control)) if value is not None}
        tables.append(group_table.overall(target, groups).assign(**arms))
        if per_subject:
            tables += group_table.of_subjects(fit, target, groups, arms)
    replicates.warn_if_alone(max((each.units for each in targets), key=lambda units: units.lacks_subjects), "groups")
    table = pd.concat(tables, ignore_index=True)
    if per_subject:
        table.insert(2, "subject", table.pop("subject"))
        # Mice of the control are listed once, however many arms they are compared with.
        table = table.drop_duplicates(
            list(table.filter(["group", "outcome", "subject", "condition"])), ignore_index=True
        )

    overall = table["pvalue"].where(table["subject"].isna()) if per_subject else table["pvalue"]
    table.insert(table.columns.get_loc("note"), "pvalue_adj", adjusted(overall.to_numpy()))
    table["group"] = pd.Categorical(table["group"], groups.names)
    if groupby in (None, fit.keys("vertex")):
        table.attrs["colors"] = vertex_palette(fit)  # for its plot
    table.attrs["is_of_clones"] = Question(outcome).is_of_clones(adata)  # for its plot's unit
    if Question(outcome).is_of_arms(fit.record.arms):
        table.attrs["share_of"] = "the clone's amounts"
    return table
