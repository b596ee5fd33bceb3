from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter.columns import Labels, as_list, text
from .._adapter.question import Question
from .._core.assess.grouping import shares
from .._core.embed.heldout import MUTUAL
from .._core.predict.association import adjusted
from .._docs import shared_docs
from .._store.colors import vertex_palette
from .._store.stored import Stored
from ._shared import group_table
from ._shared.groupings import of_column
from ._shared.provenance import makers

IN_SAMPLE = "these groups come from flavor='paper', which saw the descendants"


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
        With ``per_subject``. It is missing in the rows for all together. A subject's own rows count its clones and have
        no p-value. If it lies in one arm, they are about that arm alone, which ``condition`` names.
    ``n_clones``, ``n_subjects``
        The clones that have a source cell in the group and a value of the outcome, and their subjects if those are
        counted.
    ``mean``, ``low``, ``high``
        Their mean as observed, and its 95% interval. With ``control``, the difference or the natural log ratio.
    ``effect``, ``effect_low``, ``effect_high``
        The group against the other source cells, with replicate, source time and covariates taken out, and for
        survival and growth the clone's size. It is a difference, and for growth a natural log ratio. With
        ``control``, it is the group's contrast less that of the others: a change that all groups share shows in
        ``mean`` alone.
    ``pvalue``, ``pvalue_adj``
        Two-sided, for the same comparison. For vertices it is never below the p-value of the fit that found them,
        which with few subjects may be all that you see. Adjusted by Benjamini–Hochberg over the table.
    ``note``
        Why values are missing, if they are.

    Examples
    --------
    >>> table = c2s.tl.vertex_fates(adata, "cell_type")
    >>> sorted(table.query("mean > 0.5 and pvalue_adj < 0.001")["outcome"])
    ['A', 'B', 'C', 'D']
    """
    fit = Stored(adata, key)
    if per_subject and not (fit.params["subject_key"] or fit.params["replicate_key"]):
        raise ValueError("`per_subject` needs subjects. Fit with `subject_key` or `replicate_key`.")
    conditions = [None] if condition is None else list(dict.fromkeys(as_list(condition))) or [None]
    futures = fit.adjusted()
    targets = [fit.target(Question(outcome, categories, arm, control), futures) for arm in conditions]
    groups, sources = _groups(fit, groupby)
    by_clone = shares(groups.codes, futures.units.clone, futures.units.n_clones, len(groups.names))

    inflation = MUTUAL if sources else 1

    tables = []
    for arm, target in zip(conditions, targets, strict=True):
        arms = {name: text(value) for name, value in (("condition", arm), ("control", control)) if value is not None}
        tables.append(group_table.overall(fit, target, by_clone, groups.names, inflation).assign(**arms))
        if per_subject:
            tables += group_table.of_subjects(fit, target, by_clone, groups.names, arms)
    table = pd.concat(tables, ignore_index=True)
    if per_subject:
        table.insert(2, "subject", table.pop("subject"))
        # Mice of the control are listed once, however many arms they are compared with.
        table = table.drop_duplicates(
            list(table.filter(["group", "outcome", "subject", "condition"])), ignore_index=True
        )

    table["pvalue"] = table["pvalue"].clip(max((source.pvalue for source in sources), default=0))
    if any(source.flavor.in_sample for source in sources) and groupby not in (None, fit.keys("vertex")):
        table["note"] = IN_SAMPLE
        table[["low", "high", "effect_low", "effect_high"]] = np.nan
    table.loc[table["note"] != "", "pvalue"] = np.nan
    table.insert(table.columns.get_loc("note"), "pvalue_adj", adjusted(table["pvalue"].to_numpy()))
    table["group"] = pd.Categorical(table["group"], groups.names)
    if groupby in (None, fit.keys("vertex")):
        table.attrs["colors"] = vertex_palette(fit)  # for its plot
    table.attrs["is_of_clones"] = Question(outcome).is_of_clones(adata)  # for its plot's unit
    if Question(outcome).is_of_arms(fit.record.arms):
        table.attrs["share_of"] = "the clone's amounts"
    return table


def _groups(fit: Stored, groupby: str | None) -> tuple[Labels, list[Stored]]:
    """The early cells' groups, and the fits that made them."""
    early = fit.futures.units.rows
    if groupby is not None and groupby != fit.keys("vertex"):
        return of_column(fit, groupby, early), makers(fit, groupby)
    fit.require_vertices()
    vertices = fit.vertices()
    codes = vertices.codes[early]
    if fit.flavor.in_sample and not fit.record.lens:
        codes = np.where(codes >= 0, fit.polytope.assign(fit.heldout[early])[1], -1)
    return Labels(codes, vertices.names), [fit]
