from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _log
from .._adapter.columns import as_list
from .._adapter.question import Question
from .._checks import check_count
from .._core.assess import power as core
from .._core.assess.evaluation import Experiment
from .._core.design.observed import Observed
from .._core.design.units import MIN_CLONES, Units
from .._docs import shared_docs
from .._store.stored import Stored
from ._shared.late_cells import late_cells

USUAL_SIZES = (25, 50, 100, 200, 500, 1000)
IN_CLONES = "plans in clones of these subjects, not in subjects"
MAX_SIZES = 20  # Each takes seconds.


@shared_docs
def power(
    adata: AnnData,
    outcome: str,
    *,
    categories: Sequence[str] | None = None,
    condition: str | None = None,
    control: str | None = None,
    n_clones: int | Sequence[int] | None = None,
    key: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """From a pilot, what to expect with other numbers of linked clones. Nothing is written.

    Smaller experiments are drawn from the pilot, fitted and tested. From four fifths of its size on, the figures are
    extrapolated, and only if the pilot shows a signal. A pilot whose signal is high by chance promises too much.

    It plans in clones, not in subjects or samples, and warns if there are subjects.
    :doc:`/planning` says how many those take.

    Parameters
    ----------
    adata
        The pilot, with a fit.
    {outcome}
    n_clones
        Numbers of linked clones that have the outcome, from 10. By default 25 to 1,000. Clones without a descendant
        come on top, as many for each as in the pilot.
    {key}
    {rng}

    Returns
    -------
    A row for each ``n_clones``:

    ``power``
        The chance that :func:`~cell2state_sc.tl.predict` finds the outcome predicted, at p < 0.05.
    ``r2``, ``low``, ``high``
        The R² to expect on other clones, as in :func:`~cell2state_sc.tl.evaluate`, and its 95% range.
    ``ceiling``
        The R² that knowing each clone perfectly would reach, as its few sampled descendants are noisy. More clones
        do not raise it; more late cells do. Missing with ``control``, or if no clone has two descendants.
    ``extrapolated``, ``note``
        Whether the row lies beyond the pilot's size, and why values are missing if they are.

    Examples
    --------
    >>> table = c2s.tl.power(adata, "cell_type", n_clones=300)
    >>> bool(table["power"][0] > 0.9)
    True
    """
    fit, rng = Stored(adata, key), np.random.default_rng(rng)
    sizes = list(USUAL_SIZES) if n_clones is None else as_list(n_clones)
    for size in sizes or [0]:
        check_count("n_clones", size, MIN_CLONES)
    if len(sizes := sorted(set(sizes))) > MAX_SIZES:
        raise ValueError(f"`n_clones` lists {len(sizes):,} sizes, and the limit is {MAX_SIZES}.")
    futures, question = fit.adjusted(), Question(outcome, categories, condition, control)
    target = fit.target(question, futures, 2 * MIN_CLONES)
    has_subjects = target.units.subject is not None
    if has_subjects:
        _log.warn(
            "`tl.power` plans in clones, not in subjects: it says what more clones of these same subjects would show, "
            "by a test that counts clones. It does not say how many subjects you need."
        )
        futures = replace(futures, units=futures.units.without_subjects())
        target = target.with_units(Units.without_subjects)
    if futures.samples is not None:
        _log.info(
            "    the table is for more clones in these same samples, and its R² holds whatever those share by chance"
        )
    observed = target.observed
    if observed.is_fixed:
        raise ValueError(f"The replicates, source times or covariates fix {outcome!r}, so nothing is left to predict.")
    n_pilot = int(np.count_nonzero(futures.linked * observed.weights))
    if n_clones is not None and sizes[-1] > n_pilot:
        _log.warn(f"The pilot has {n_pilot:,} such clones. For more, the table extrapolates: take it as a guess.")

    pilot = Experiment.gather(fit.blocks, futures, target, late_cells(fit, fit.blocks, question, target), rng)
    largest = int(core.DRAWN_SHARE * pilot.informative.sum())
    anchors = [max(MIN_CLONES, largest // 3), largest] if sizes[-1] > largest else []
    drawn: dict[int, list] = {size: [] for size in (*sizes, *anchors) if size <= largest}
    seed = int(rng.integers(2**31))  # Each size has draws of its own, whichever other sizes are asked for.
    for size, draws in _log.progress(drawn.items(), len(drawn), "sizes"):
        while not core.is_enough(size, draws, n_pilot):
            draws.append(core.draw(pilot, size, fit.record.settings, np.random.default_rng([seed, size, len(draws)])))
    found = {size: core.summarise(size, np.array(draws), n_pilot) for size, draws in drawn.items()}

    # With few descendants the noise is itself uncertain, and what was reached is a bound too.
    ceiling = float(np.max([_ceiling(target.working), *(estimate.r2 for estimate in found.values())]))
    for size in sizes:
        if size > largest and found[largest].z * np.sqrt(n_pilot / largest) > core.ONE_SIDED_CRITICAL:
            found[size] = core.extrapolate(size, found[anchors[0]], found[largest], np.nan_to_num(ceiling, nan=1))
    table = pd.DataFrame([vars(found[size]) if size in found else {"n_clones": size} for size in sizes])
    table = table.reindex(columns=["n_clones", "power", "r2", "low", "high"])
    notes = np.where(table["power"].isna(), "the pilot shows no signal to extrapolate from", IN_CLONES * has_subjects)
    return table.assign(ceiling=ceiling, extrapolated=table["n_clones"] > n_pilot, note=notes.astype(object))


def _ceiling(observed: Observed) -> float:
    variance = np.square(observed.residuals[observed.is_known]).sum(1).mean()
    return float(np.clip(1 - observed.noise / variance, 0, 1))
