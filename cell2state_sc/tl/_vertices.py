from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.question import Question
from .._checks import check_count
from .._core.predict.lens import Lens
from .._core.predict.polytope import Polytope
from .._docs import shared_docs
from .._store import write
from .._store.stored import Stored


@shared_docs
def vertices(
    adata: AnnData,
    *,
    n_vertices: int | None = None,
    outcome: str | None = None,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Find the meta-states again: the corners of the simplex that the source cells fill.

    :func:`~cell2state_sc.tl.cell2state` has already done so once. The simplex is fitted to all source cells, so a few
    cannot move it. ``V1`` has the most cells.

    Parameters
    ----------
    {adata}
    n_vertices
        From 2 to ``n_comps + 1``. By default one more than the components that stand out in
        :func:`~cell2state_sc.pl.spectrum`, and none if the held-out test failed or explained next to nothing. With few
        clones, only as many as hold. An ``outcome`` allows at most one more than it has values in all arms.
    outcome
        ``"survival"``, ``"growth"``, an obs column that describes the descendants, or the ``bulk_key``. The vertices
        are then the extremes of this outcome alone, over all arms, and not of the whole future. It is read from the
        embedding, for a barcoded cell without its own clone's outcome. Markers, plots and projections follow them.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. Markers and pathways of the earlier vertices are removed, and these fields are written:

    ``obsm["cell2state_membership"]``
        Cells × vertices. Rows are not negative and sum to 1.
    ``obs["cell2state_vertex"]``
        ``V1`` … ``Vk`` for the source cells that are over halfway to a vertex or in a state that stands apart
        there, and ``center`` for the rest. Missing for other cells, and for source cells unlike the training cells.
    ``uns["cell2state"]["vertices"]``, ``uns["cell2state_vertex_colors"]``
        Positions and colours.

    Examples
    --------
    >>> c2s.tl.vertices(adata, n_vertices=3)
    >>> list(adata.obs["cell2state_vertex"].cat.categories)
    ['V1', 'V2', 'V3', 'center']
    """
    fit = Stored(adata, key)
    familiar = fit.is_familiar
    lens = None if outcome is None else _lens(fit, outcome)
    record = replace(fit.record, lens=lens, names=())
    placed = lens(fit.heldout, fit.fold) if lens else fit.embedding
    if n_vertices is not None:
        if lens and not lens.readouts.any():
            raise ValueError(f"{outcome!r} has no extremes, as {record.vertex_weakness}. Leave `outcome` out.")
        check_count("n_vertices", n_vertices, 2, placed.shape[1] + 1)
    if weakness := record.vertex_weakness:
        verdict = "These vertices may be noise" if n_vertices else "No vertices are named (`n_vertices` forces them)"
        _log.warn(f"{verdict}: {weakness}.")
    most = n_vertices or (0 if weakness else (lens or fit.evidence).n_vertices)
    if familiar.sum() < most:
        raise ValueError(f"{familiar.sum()} source cells are like the training cells: too few for {most} vertices.")
    weights = fit.source_weights()[familiar]
    if n_vertices or lens:
        polytope = Polytope.find(placed[familiar], weights, most)
    else:
        polytope = Polytope.supported(placed[familiar], weights, fit.evidence)
    _log.info(f"vertices: found {len(polytope.positions)}")
    record = replace(record, polytope=polytope)
    return write.save(adata, key, record, write.vertex_fields(fit.keys, record, placed, familiar), copy=copy)


def _lens(fit: Stored, outcome: str) -> Lens:
    """An arm that cannot answer, as when no clone survived it, is left out."""
    futures, arms = fit.adjusted(), fit.record.arms
    targets, refusals = [], {}
    for arm in Question(outcome).conditions(arms):
        try:
            target = fit.target(Question(outcome, condition=arm), futures)
            if len(np.unique(fit.fold[target.units.rows[target.observed.cell_weights > 0]])) < 2:
                raise ValueError(f"The clones with a value in {outcome!r} lie in one subject or fold.")
            targets.append(target)
        except ValueError as refusal:
            refusals[arm] = refusal
    if not targets:
        raise next(iter(refusals.values()))
    for arm, reason in refusals.items():
        _log.warn(f"The vertices of {outcome!r} leave out the arm {arm!r}. {reason}")
    return Lens.learn(outcome, targets, fit.heldout, fit.evidence, fit.fold)
