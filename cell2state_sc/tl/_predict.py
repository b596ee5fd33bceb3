from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.outcomes import Outcome
from .._core.design.experiment import training_cells
from .._core.model import readout
from .._store import predictions
from .._store.record import Prediction
from .._store.stored import SIGNIFICANT, Stored
from .._store.write import save


def predict(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Predict what each source cell's descendants will be, barcoded or not.

    The prediction is a linear read-out of the embedding: multinomial logistic for categories, least squares for
    numbers. A barcoded cell gets it from a read-out that never saw its clone's outcome. The other cells' rows did
    see its descendants' expression, so take scores from :func:`~cell2state_sc.tl.evaluate`.

    With replicates the prediction is for an average one. For cells with low ``obs["cell2state_support"]`` it means
    little.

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
    key
        The fit.
    copy
        Return a changed copy, and leave ``adata`` alone.

    Returns
    -------
    ``None``, or the copy. Read the result with :func:`~cell2state_sc.get.prediction`. An earlier prediction of the
    same outcome is replaced. These fields are written, with missing values for cells that are not source cells:

    ``obs["cell2state_predicted_{outcome}"]``
        The most likely fate of a descendant, or the descendants' expected mean.
    ``obsm["cell2state_predicted_{outcome}"]``
        For categories: the probability of each. Rows sum to 1.
    ``uns["cell2state"]["predictions"]``
        The read-out, for :func:`~cell2state_sc.tl.project`.

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type", categories=["A", "B"])
    >>> list(adata.obs["cell2state_predicted_cell_type"].cat.categories)
    ['A', 'B']
    """
    fit = Stored(adata, key)
    design = fit.linked
    observed = Outcome.of(adata, design.late, design.late_clone, design.n_clones, outcome, categories)
    observed.require_clones()
    rows, clone, weights = training_cells(design, observed.counts)
    if len(np.unique(fit.fold[rows])) < 2:
        raise ValueError(f"The clones with a value in {outcome!r} all lie in one fold. Use more of the cells.")
    if fit.pvalue >= SIGNIFICANT:
        _log.warn(
            f"Early state did not predict held-out clones (p = {fit.pvalue:.2g}): these predictions may be noise."
        )
    _log.info(f"predicting {outcome!r} from {np.count_nonzero(observed.counts):,} clones")
    data = readout.Training(fit.heldout[rows], observed.means[clone], weights, fit.fold[rows], observed.family)
    readouts = readout.cross_fit(data, design.replicate[clone])
    predicted = readout.cross_apply(readouts, fit.heldout[fit.is_source], fit.fold[fit.is_source], observed.family)

    prediction = Prediction(outcome, observed.columns if observed.family == "shares" else [], readouts[-1])
    record = replace(fit.record, predictions=fit.record.predictions | {outcome: prediction})
    return save(adata, key, record, predictions.fields(fit.keys, prediction, predicted, fit.is_source), copy=copy)
