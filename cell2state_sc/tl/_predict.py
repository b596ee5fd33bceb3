from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.outcomes import Outcome
from .._core.compute.blocks import Blocks
from .._core.learn.evidence import SIGNIFICANT
from .._core.model import predictor
from .._docs import shared_docs
from .._store import predictions
from .._store.record import Prediction
from .._store.stored import Stored
from .._store.write import save


@shared_docs
def predict(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Predict what each source cell's descendants will be, barcoded or not.

    The prediction mixes three regressions: on the embedding, on the representation, and on distances in the
    representation. Held-out clones decide the mix. A barcoded cell's prediction never saw its clone's outcome.
    It warns if the outcome of held-out clones is not predicted; :func:`~cell2state_sc.get.evidence` has that test.

    With replicates, several source times or covariates, the prediction is for their average. For cells with low
    ``obs["cell2state_support"]`` it means little.

    Parameters
    ----------
    adata
        Cells with a fit.
    outcome
        An obs column, such as cell types or a score from ``sc.tl.score_genes``, or a gene. Only the descendants'
        values are read. A column of numbers is a measurement, unless it is categorical or you give ``categories``.
    categories
        Predict the bias among these alone. Descendants of other kinds are left out, so it means little for
        cells that are bound for none of them.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. Read the result with :func:`~cell2state_sc.get.prediction`. An earlier prediction of the
    same outcome is replaced. These fields are written, with missing values for cells that are not source cells:

    ``obs["cell2state_predicted_{outcome}"]``
        The most likely fate of a descendant, or the descendants' expected mean.
    ``obsm["cell2state_predicted_{outcome}"]``
        For categories: the probability of each. Rows sum to 1.
    ``obsm["cell2state_se_{outcome}"]``
        The standard errors.
    ``uns["cell2state"]["predictions"]``
        The predictor, for :func:`~cell2state_sc.tl.project`.

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type", categories=["A", "B"])
    >>> list(adata.obs["cell2state_predicted_cell_type"].cat.categories)
    ['A', 'B']
    """
    fit = Stored(adata, key)
    design = fit.adjusted()
    observed = Outcome.of(adata, design.late, design.late_clone, design.n_clones, outcome, categories)
    observed.require_clones()
    if len(np.unique(fit.fold[design.early[observed.counts[design.early_clone] > 0]])) < 2:
        raise ValueError(f"The clones with a value in {outcome!r} all lie in one fold. Use more of the cells.")
    blocks = _representation(fit)
    _log.info(f"predicting {outcome!r} from {np.count_nonzero(observed.counts):,} clones")
    target = observed.target(design)
    predictors, test = predictor.cross_fit(target, blocks, design.early, fit.heldout, fit.evidence.n_proven, fit.fold)
    if test.pvalue >= SIGNIFICANT:
        _log.warn(
            f"Early state does not predict {outcome!r} for held-out clones (p = {test.pvalue:.2g}, "
            f"{test.n_clones:,} clones): these predictions may be noise."
        )
    cells = np.flatnonzero(fit.is_source)
    predicted = predictor.predict(predictors, blocks or Blocks(fit.heldout), cells, fit.heldout, fit.fold)

    prediction = Prediction(outcome, observed.columns if observed.family == "shares" else [], predictors[-1], test)
    record = replace(fit.record, predictions=fit.record.predictions | {outcome: prediction})
    return save(adata, key, record, predictions.fields(fit.keys, prediction, predicted, fit.is_source), copy=copy)


def _representation(fit: Stored) -> Blocks | None:
    if fit.has_representation and not fit.representation_changed:
        return fit.blocks
    state = "no longer what the fit saw" if fit.has_representation else "gone"
    _log.warn(
        f"The representation {fit.params['use_rep']!r} is {state}, so the prediction falls back to the embedding "
        "alone. It may be less accurate, and has no standard errors."
    )
    return None
