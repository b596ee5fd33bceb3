from typing import Literal

import pandas as pd
from anndata import AnnData

from .._checks import check_choice
from .._docs import shared_docs
from .._store import predictions
from .._store.stored import Stored


@shared_docs
def prediction(
    adata: AnnData, outcome: str, *, statistic: Literal["mean", "se"] = "mean", key: str = "cell2state"
) -> pd.DataFrame:
    """The result of :func:`~cell2state_sc.tl.predict` as a labelled table.

    Parameters
    ----------
    adata
        Cells with a prediction, made there or projected.
    outcome
        The prediction's name: the outcome as it was given to ``tl.predict``, unless that had arms or a ``key_added``.
    statistic
        ``"se"`` gives the same table with standard errors: how far each value would move if the experiment were
        repeated with other clones. They do not cover bias, and few clones pull predictions toward the mean.
    {key}

    Returns
    -------
    A row for each source cell. The columns are the probability of each category or, for numbers, one named after
    the prediction with the expected value.

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type")
    >>> list(c2s.get.prediction(adata, "cell_type").columns)
    ['A', 'B', 'C', 'D']
    """
    check_choice("statistic", statistic, ("mean", "se"))
    return predictions.read(Stored(adata, key), outcome, statistic)
