from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter.columns import text
from .._adapter.question import Question
from .._core.compute.arrays import Array
from .._core.compute.blocks import Blocks
from .._core.embed.heldout import Test
from .._core.infer.estimate import SIGNIFICANT
from .._core.predict import predictor
from .._core.predict.target import Target
from .._docs import shared_docs
from .._store import predictions
from .._store.record import Prediction
from .._store.stored import Stored
from .._store.write import save
from ._shared import replicates
from ._shared.late_cells import late_cells


@shared_docs
def predict(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    key_added: str | None = None,
    key: str = "cell2state",
    copy: bool = False,
) -> AnnData | None:
    """Predict what each source cell's descendants will be, barcoded or not.

    The prediction mixes three regressions: on the embedding, on the representation, and on distances in the
    representation. Held-out clones decide the mix. A barcoded cell's prediction never saw its clone's outcome,
    nor, where there are enough subjects to hold out, any outcome of its subject.
    It warns if the outcome of held-out clones is not predicted; :func:`~cell2state_sc.get.evidence` has that test.

    With up to 500 clones it also learns what each fate looks like from the late cells, barcoded or not, so keep those.

    With replicates, several source times or covariates, the prediction is for their average. For cells with low
    ``obs["cell2state_support"]`` it means little, and so does a bias among ``categories`` for cells bound for none.

    Parameters
    ----------
    {adata}
    {outcome}
    key_added
        The prediction's name, which getters and plots take as their ``outcome``. By default the outcome's own, or
        ``{outcome}_{condition}``, or ``{outcome}_{condition}_vs_{control}``.
    {key}
    {copy}

    Returns
    -------
    ``None``, or the copy. Read the result with :func:`~cell2state_sc.get.prediction`. An earlier prediction of the
    same name is replaced. These fields are written, with missing values for cells that are not source cells:

    ``obs["cell2state_predicted_{name}"]``
        The most likely fate of a descendant, the descendants' expected mean, the probability of survival, or the
        expected descendants of a clone of average size. With ``control``, the fate that gains most, or the change.
    ``obsm["cell2state_predicted_{name}"]``
        For categories: the probability of each, so that rows sum to 1, or with ``control`` its change.
    ``obsm["cell2state_se_{name}"]``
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
    question = Question(outcome, categories, condition, control)
    target = fit.target(question, fit.adjusted())
    name = question.name if key_added is None else key_added
    if not isinstance(name, str) or not name:
        raise ValueError(f"`key_added` must be a name, not {name!r}.")
    fold = _folds(fit, target)
    if len(np.unique(fold[target.units.rows[target.observed.cell_weights > 0]])) < 2:
        raise ValueError(f"The clones with a value in {outcome!r} all lie in one fold. Use more of the cells.")
    blocks = _representation(fit)
    _log.info(f"predicting {name!r} from {replicates.counted(target)}")
    late = late_cells(fit, blocks, question, target)
    predictors, test = predictor.cross_fit(
        target, blocks, fit.heldout, fit.evidence.n_predictive, fold, fit.params["rng"], late, "for the prediction"
    )
    if target.working.is_fixed:
        test = replace(test, pvalue=np.nan, clone_pvalue=np.nan)
    _warn_of_noise(question.name, test)
    replicates.warn_if_alone(target.units, f"the prediction of {question.name!r}")
    cells = np.flatnonzero(fit.is_source)
    predicted = predictor.predict(predictors, blocks or Blocks(fit.heldout), cells, fit.heldout, fold)

    prediction = Prediction(
        name=name,
        outcome=outcome,
        condition=None if condition is None else text(condition),
        control=None if control is None else text(control),
        categories=list(target.columns) if target.arms[0].family.is_categorical else [],
        predictor=predictors[-1],
        test=test,
    )
    record = replace(fit.record, predictions=fit.record.predictions | {name: prediction})
    return save(adata, key, record, predictions.fields(fit.keys, prediction, predicted, fit.is_source), copy=copy)


def _folds(fit: Stored, target: Target) -> Array:
    """Each cell's fold: that of the fit, unless the target counts other units."""
    units, fold = target.units, fit.fold.copy()
    if units.lacks_subjects or units.splits_a_unit(fold[units.rows]):
        fold[units.rows] = units.assign_folds(target.observed.is_known, np.random.default_rng(fit.params["rng"]))[
            units.clone
        ]
    return fold


def _warn_of_noise(name: str, test: Test) -> None:
    if np.isnan(test.decisive):
        _log.warn(
            f"Early state does not predict {name!r}, as the replicates, source times or covariates leave nothing of "
            "it: these predictions may be noise."
        )
    elif test.decisive >= SIGNIFICANT:
        _log.warn(
            f"Early state does not predict {name!r} for held-out {test.units} (p = {test.decisive:.2g}, "
            f"{test.n_clones:,} clones{replicates.of_subjects(test.n_subjects)}): these predictions may be noise."
        )
    elif test.r2 < 0:
        _log.warn(
            f"The prediction of {name!r} points the right way (p = {test.decisive:.2g}), but is worse than the "
            f"mean for held-out {test.units} (R² = {test.r2:.2g}): these predictions may be noise."
        )


def _representation(fit: Stored) -> Blocks | None:
    if fit.has_representation and not fit.representation_changed:
        return fit.blocks
    state = "no longer what the fit saw" if fit.has_representation else "gone"
    _log.warn(
        f"The representation {fit.params['use_rep']!r} is {state}, so the prediction falls back to the embedding "
        "alone. It may be less accurate, and has no standard errors."
    )
    return None
