"""From a question to its target: the outcome with a model for each reading of the data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .. import _log
from .._core.compute.arrays import Array
from .._core.design.futures import Futures
from .._core.design.giants import capped
from .._core.design.observed import Observed
from .._core.design.reads import FILTERED
from .._core.design.units import MIN_CLONES
from .._core.infer import counts
from .._core.infer.model import Model, differences
from .._core.infer.samples import Readings, with_samples
from .._core.predict.comparison import Comparison
from .._core.predict.family import SURVIVAL
from .._core.predict.geometry import smooth_features
from .._core.predict.target import Target
from .clones import Clones
from .columns import Labels, listed
from .missed import NOT_READ, Unbarcoded
from .outcomes import values_of
from .question import Question

MIN_IN_ARM = 2  # subjects. One does not show how subjects differ.
Read = Callable[[Array | None], Readings]  # from all samples, or from those in a mask


def target(
    question: Question,
    observed: list[Target],
    futures: Futures,
    cells: Unbarcoded,
    embedding: Array,
    minimum: int = MIN_CLONES,
) -> Target:
    """From what `Question.observe` gave, of at least `minimum` clones. A comparison shares the `embedding`."""
    clones, first = cells.clones, observed[0]
    for each in observed:
        _require_clones(question.outcome, each, minimum, must_vary=len(observed) == 1 or each.family is not SURVIVAL)
    paired = question.is_paired(clones.arms)
    if paired and (n_pairs := np.sum(first.observed.is_known & observed[1].observed.is_known)) < minimum:
        raise ValueError(
            f"Only {n_pairs} clones have {question.outcome!r} in both arms. They are compared in pairs, which "
            f"takes at least {minimum}. Leave `control` out to look at each arm alone."
        )
    states = futures.units.clone_means(embedding[futures.units.rows])
    if first.family.of_clones:
        read = _of_counts(first, question, question.at_risk(futures, clones.arms), cells, states)
    else:
        read = _of_means(observed, question, futures, cells)
    models, means = read(None if futures.samples is None else np.ones(len(futures.samples.arm), bool))
    arms = list(range(futures.n_arms)) if question.is_of_arms(clones.arms) else question.arm_numbers(clones.arms)
    if futures.samples is not None and (rounds := futures.samples.rounds(arms)):
        unlearned = states if cells.blocks is None else smooth_features(cells.blocks, futures.units)
        models, means = with_samples(
            (models, means), [read(~each) for each in rounds.samples], futures, rounds, unlearned
        )
    found = replace(first, models=tuple(models), means=tuple(means))
    if first.observed.offset is not None:  # As a covariate, the time would take along what else it says of a clone.
        found = replace(found, observed=replace(first.observed, units=futures.units))
    if len(observed) == 2:
        found = Comparison.between(found, observed[1], states)
    warn_if_of_subjects(question.outcome, first)
    return _counting_subjects(found, clones)


def _in_samples(futures: Futures, kept: Array | None) -> Futures:
    return futures if kept is None else futures.in_samples(kept)


def _of_counts(first: Target, question: Question, whole: Futures, cells: Unbarcoded, states: Array) -> Read:
    """Survival or growth."""
    arms, paired = question.arm_numbers(cells.clones.arms), question.is_paired(cells.clones.arms)
    missed = cells.in_counts(whole, of_early=not paired)  # Between the same clones' arms, their size cancels.
    if cells.clones.bulk is not None:  # Each arm's hidden reads move a comparison in its own direction.
        filled = (cells.clones.bulk.unfiltered(whole, [arm]) for arm in arms)
        missed += [counts.Missed(FILTERED, each, np.ones(len(each.amounts))) for each in filled if each]
    is_survival = first.family is SURVIVAL
    damping = counts.damping(whole, arms, states) if paired else None

    def read(kept: Array | None) -> Readings:
        futures = _in_samples(whole, kept)
        others = [replace(each, futures=_in_samples(each.futures, kept)) for each in missed]
        models = (counts.survival if is_survival else counts.growth)(futures, arms, others, damping)
        if is_survival and len(arms) == 1:
            seen = [futures.survival(arms[0])]
        else:
            seen = [futures.growth(arm) for arm in arms]
            seen = [replace(each, values=capped(each.values[:, 0], each.is_known)[:, None]) for each in seen]
        return models, [_counted_once(seen, seen, paired=paired)]

    return read


def _of_means(observed: list[Target], question: Question, futures: Futures, cells: Unbarcoded) -> Read:
    """A fate or a number."""
    clones, first, paired = cells.clones, observed[0], question.is_paired(cells.clones.arms)
    if clones.bulk is not None:
        doubt, other = FILTERED, clones.bulk.unfiltered(futures, list(range(futures.n_arms)))
    else:
        doubt, other = NOT_READ, cells.with_late(futures, _fate_codes(first, question, cells))
    again = replace(question, categories=first.columns if first.family.is_categorical else None)

    def observe(futures: Futures) -> list[Observed]:
        with _log.silenced():
            return [each.observed for each in again.observe(cells.adata, futures, clones, all_occur=False)]

    def read(kept: Array | None) -> Readings:
        plain = [each.observed for each in observed] if kept is None else observe(futures.in_samples(kept))
        readings = {"": plain} | ({} if other is None else {doubt: observe(_in_samples(other, kept))})
        models = [Model((differences(*arms),) if paired else tuple(arms), doubt=key) for key, arms in readings.items()]
        return models, [_counted_once(arms, plain, paired=paired) for arms in readings.values()]

    return read


def _fate_codes(first: Target, question: Question, cells: Unbarcoded) -> Array | None:
    """For every cell. Fates are the late cells' states, where the outcome has any."""
    if not first.family.is_categorical or (cells.clones.barcodes.codes[cells.is_target] >= 0).all():
        return None
    codes = np.full(len(cells.is_target), -1)
    values = values_of(cells.adata, question.outcome, "outcome")[cells.is_target]
    codes[cells.is_target] = Labels.sorted_of(values).select(list(first.columns)).codes
    return codes


def _counted_once(arms: list[Observed], plain: list[Observed], *, paired: bool) -> tuple[Observed, ...]:
    """In a group's mean each clone has the weight 1, or more where it stands for clones that were missed."""
    is_whole = arms[0].is_known & arms[1].is_known if paired else True
    return tuple(
        replace(arm, weights=is_whole * arm.weights / np.where(seen.is_known, seen.weights, np.inf))
        for arm, seen in zip(arms, plain, strict=True)
    )


def _require_clones(name: str, target: Target, minimum: int, *, must_vary: bool) -> None:
    values = target.observed.values[target.observed.is_known]
    if target.family.is_categorical and len(target.columns) < 2:
        raise ValueError(
            f"Predicting {name!r} takes at least two categories among the descendants, and there is only "
            f"{listed(target.columns)}. Pass another `outcome`, or more `categories`."
        )
    if must_vary and len(values) > 1 and np.ptp(values, axis=0).max() <= 1e-12 * np.abs(values).max():
        raise ValueError(f"{name!r} is the same for the descendants of all clones. Pass an `outcome` that varies.")
    if target.family.of_clones and (found := np.count_nonzero(values)) < minimum:
        raise ValueError(
            f"Only {found} clones have a descendant in the `condition` or the `control`, and this takes at least "
            f"{minimum}. Call this before subsetting."
        )
    if len(values) < minimum:
        raise ValueError(
            f"Only {len(values)} clones have a descendant with such a value in {name!r}, and this takes at least "
            f"{minimum}. Label more late cells, or pass more `categories`."
        )


def warn_if_of_subjects(outcome: str, target: Target) -> None:
    known, units = target.observed.is_known, target.units
    values = target.observed.values[known]
    for name, groups in (("subject", units.subject), ("replicate", units.stratum)):
        if groups is None or 2 * len(np.unique(groups[known])) > known.sum():  # Lone clones agree with themselves.
            continue
        first, group = np.unique(groups[known], return_index=True, return_inverse=True)[1:]
        if np.abs(values - values[first[group]]).max() <= 1e-12 * np.abs(values).max():
            _log.warn(
                f"{outcome!r} is the same for all clones of a {name}, so it describes the {name} and not what "
                f"a clone became. To compare such groups, fit with `condition_key={outcome!r}`, and ask for a "
                "fate or growth with `condition` and `control`."
            )
            return


def _counting_subjects(target: Target, clones: Clones) -> Target:
    """With the subjects that a test of it counts, none of which outweighs the others."""
    known = target.observed.is_known
    subjects = clones.counted(target.units, known, compares_arms=len(target.arms) > 1)
    if subjects is None:
        return target
    units = replace(target.units.with_subjects(subjects.codes), too_few_subjects=False)
    fewest = min(units.count_subjects(known & arm.observed.is_known) for arm in target.arms)
    too_few_subjects = fewest < MIN_IN_ARM or not units.select(known).by_subject
    return target.with_units(
        lambda own: replace(own, subject=units.subject, too_few_subjects=too_few_subjects)
    ).balanced()
