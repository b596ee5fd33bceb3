from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.columns import BLANKS, Labels, listed, suggestion, text
from .._adapter.question import Question
from .._core.compute.arrays import Array
from .._core.design.units import Units
from .._core.infer.estimate import SIGNIFICANT
from .._core.infer.multiple import adjusted
from .._docs import shared_docs
from .._store import format
from .._store.colors import palette, vertex_colors, vertex_palette
from .._store.stored import Stored
from .._store.write import Update, save
from ._shared import group_table

ENRICHED = "-enriched"  # for a fate that most of the descendants do not have
RESERVED = ("center", "all")  # rows of `get.summary`


@shared_docs
def rename_vertices(
    adata: AnnData, names: Mapping[str, str] | str, *, key: str = "cell2state", copy: bool = False
) -> AnnData | None:
    """Name the vertices. The names then stand in labels, markers, pathways, tables, plots and projections.

    A new fit, or :func:`~cell2state_sc.tl.vertices`, starts again from ``V1``.

    Parameters
    ----------
    {adata}
    names
        A mapping from present names to new ones. Or an obs column of fates: each vertex then takes the name of the
        fate for which its clones are most surely enriched, by the ``effect`` in
        :func:`~cell2state_sc.tl.vertex_fates`, and keeps its own if none is significant.
        If that is not the fate of most of their descendants, the name reads as in ``"Meg-enriched"``.
        Equal names get a number. A fit with arms takes a mapping only, or its ``bulk_key``.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. ``obs["cell2state_vertex"]``, the fit, and its markers and pathways get the names. A
    vertex named by a column of fates takes its fate's colour, and the others keep theirs.

    Examples
    --------
    >>> c2s.tl.rename_vertices(adata, "cell_type")
    >>> c2s.tl.rename_vertices(adata, {"A": "stem-like"})
    >>> sorted(adata.obs["cell2state_vertex"].cat.categories)
    ['B', 'C', 'D', 'center', 'stem-like']
    """
    fit = Stored(adata, key)
    fit.require_vertices()
    wanted = _by_fate(fit, names) if isinstance(names, str) else _checked(fit, names)
    new = _numbered([wanted.get(name, name) for name in fit.vertex_names])
    mapping = dict(zip(fit.vertex_names, new, strict=True))
    _log.info("vertices: " + ", ".join(f"{old} is now {name!r}" for old, name in mapping.items()))

    labels = Labels(fit.vertices().codes, np.array([*new, "center"], dtype=object))
    is_column = isinstance(names, str) and names in adata.obs.columns
    colors = _colors(fit, new, palette(adata, str(names)) if is_column else {})
    update = Update(obs={fit.keys("vertex"): labels.categorical()}, uns={fit.keys("vertex_colors"): colors})
    if fit.has_result("markers"):
        update.uns[fit.keys("markers")] = format.renamed_markers(fit.result("markers", "vertex_markers"), mapping)
    if fit.has_result("pathways"):
        table = fit.result("pathways", "vertex_pathways")
        update.uns[fit.keys("pathways")] = table.assign(group=table["group"].astype(object).map(mapping).astype(object))
    return save(adata, key, replace(fit.record, names=new), update, copy=copy)


def _colors(fit: Stored, names: list[str], of_fate: dict[str, str]) -> Array:
    """A vertex named after a fate has that fate's colour. The others keep theirs, unless it is now taken."""
    *old, center = vertex_palette(fit).values()
    of_fate = {fate + ENRICHED: color for fate, color in of_fate.items() if fate not in names} | of_fate
    taken = {of_fate[name] for name in names if name in of_fate}
    spare = (color for color in vertex_colors(3 * len(names)) if color not in (*taken, *old))
    colors = [of_fate.get(name) or (next(spare) if own in taken else own) for name, own in zip(names, old, strict=True)]
    return np.array([*colors, center], dtype=object)


def _checked(fit: Stored, names: Mapping[str, str]) -> dict[str, str]:
    if not hasattr(names, "items"):
        raise TypeError("`names` must be a mapping such as {'V1': 'stem-like'}, or the name of an obs column of fates.")
    for old, name in names.items():
        if old not in fit.vertex_names:
            raise KeyError(
                f"`names`: there is no vertex {old!r}.{suggestion(old, fit.vertex_names)} The vertices are "
                f"{listed(fit.vertex_names, 30)}."
            )
        if not isinstance(name, str) or text(name).lower() in BLANKS or text(name) in RESERVED:
            raise ValueError(
                f"`names`: {name!r} cannot name a vertex. It must be text that does not read as a missing value, and "
                f"not {listed(RESERVED)}."
            )
    return {old: text(name) for old, name in names.items()}


def _by_fate(fit: Stored, outcome: str) -> dict[str, str]:
    """By the lower end of the effect against the fate's share in all clones, so a rare fate does not win by chance."""
    question = Question(outcome)
    if question.conditions(fit.record.arms) != [None]:
        raise ValueError(
            "The fit has arms, and a vertex may have another fate in each. Look at `c2s.tl.vertex_fates` with a "
            "`condition`, and pass `names` as a mapping."
        )
    target = fit.target(question, fit.adjusted())
    question.require_categories(target)
    if target.units.lacks_subjects:  # The names then describe these subjects alone, as the vertices do.
        target = target.with_units(Units.without_subjects)
    overall = dict(zip(target.columns, target.observed.values[target.observed.is_known].mean(0), strict=True))
    table = group_table.overall(target, group_table.Groups.find(fit, None))
    table["enrichment"] = table["effect_low"] / table["outcome"].map(overall)
    table = table[(adjusted(table["pvalue"].to_numpy()) < SIGNIFICANT) & (table["effect"] > 0)]
    if not table["group"].isin(fit.vertex_names).any():
        _log.warn(f"No vertex is significantly enriched for a fate in {outcome!r}, so all keep their names.")
    best = table.sort_values("enrichment").drop_duplicates("group", keep="last")
    names = best["outcome"].where(best["mean"] > 0.5, best["outcome"] + ENRICHED)
    return dict(zip(best["group"], names, strict=True))


def _numbered(names: list[str]) -> list[str]:
    counts = Counter([*names, *RESERVED])
    unique: list[str] = []
    for name in names:
        numbered = (f"{name} {number}" for number in range(1, 2 * len(names) + 1))
        unique.append(name if counts[name] == 1 else next(n for n in numbered if n not in (*counts, *unique)))
    return unique
