import pandas as pd
from anndata import AnnData

from .._docs import shared_docs
from .._store.stored import Stored


@shared_docs
def evidence(adata: AnnData, *, key: str = "cell2state") -> pd.DataFrame:
    """The tests on held-out clones: what early state predicts, and what it does not.

    A small p-value for ``fit`` says that something about the future is predicted. It can be a trait that clone mates
    merely share. For a claim about an outcome, cite that outcome's own row.

    Parameters
    ----------
    {adata}
    {key}

    Returns
    -------
    The columns ``n_clones``, ``r2`` and ``pvalue``, and these rows:

    ``fit``
        The descendants' state and number together.
    ``fit:state``, ``fit:growth``
        Each of the two alone. A fit with ``flavor="paper"`` or from version 0.1 does not tell them apart.
    ``fit:growth:{arm}``
        The number in each arm.
    the name of each prediction
        That outcome, as :func:`~cell2state_sc.tl.predict` tested it.

    Examples
    --------
    >>> c2s.tl.predict(adata, "cell_type")
    >>> list(c2s.get.evidence(adata).index)
    ['fit', 'fit:state', 'fit:growth', 'cell_type']
    """
    fit = Stored(adata, key)
    if not fit.has_clones:
        raise ValueError(
            "These cells were projected, and the tests are not about them. Call this on the reference, or score "
            "their own clones with `c2s.tl.evaluate`."
        )
    tests = dict(fit.evidence.tests)
    for name, prediction in fit.record.predictions.items():
        if prediction.test:
            tests[f"outcome:{name}" if name in tests else name] = prediction.test
    rows = [(test.n_clones, test.r2, test.pvalue) for test in tests.values()]
    return pd.DataFrame(rows, list(tests), ["n_clones", "r2", "pvalue"])
