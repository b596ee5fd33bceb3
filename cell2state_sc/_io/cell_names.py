"""Find a table's cells among adata's, and say so where too few are found."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import repeat
from os.path import commonprefix

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import Labels, listed
from .._core.compute.arrays import Array

MIN_MATCHED_SHARE, LOW_MATCHED_SHARE = 0.1, 0.5  # matching names, as a share of the shorter list
CLEAR_GAIN = 1.2  # A change of the names must match this many times more of them, so that chance cannot explain it.
MAX_AFFIXES = 500  # More kinds of prefix or suffix than this are no samples.
BY_CHANCE = 1e-3  # A sample without a match is reported if the probability of that by chance is below this.
JOINTS = "-_:#.|"  # between a cell's barcode and its sample
BASES = r"[ACGTN]{8,}"  # Cell barcodes are at least this long.
_JOINT = re.compile(f"[{JOINTS}]")
_MADE_UNIQUE = r"-\d+$"  # what `obs_names_make_unique` appends
MISMATCHES = {
    "they differ in case": "^$",
    "a suffix such as '-1' is on one side only, or differs": r"[-._]\d+$",
    "a sample prefix is on one side only, or differs": r"^.*[-_:#.|](?=[^-_:#.|]{4})",
    "a sample suffix is on one side only, or differs": r"[-_:#.|].*$",
    "both a sample prefix and a suffix such as '-1' differ": r"^.*[-_:#.|](?=[^-_:#.|]{4})|[-._]\d+$",
}
# The part of a name that belongs to the cell: its bases, or else what follows a prefix or precedes a suffix.
_OWN_PARTS = (BASES, f"[^{JOINTS}]+$", f"(?<=[{JOINTS}]).+$", f"^[^{JOINTS}]+", f"^.+(?=[{JOINTS}])")


def as_index(names: Iterable[str]) -> pd.Index:
    return pd.Index(names, dtype=object)


def _replaced(names: pd.Index, pattern: str, by: str = "") -> pd.Index:
    compiled = re.compile(pattern)
    return as_index([compiled.sub(by, name) for name in names.tolist()])


def parts_of(names: Iterable[str]) -> set[str]:
    """What lies between the joints. Two lists of the same cells share many parts, whatever was added to either."""
    return set(_JOINT.split("-".join(names).upper())) - {""}


def _likely_cause(ours: pd.Index, theirs: pd.Index, n_matched: int) -> str:
    def overlap(pattern: str) -> int:
        left, right = (_replaced(names, pattern).str.upper() for names in (ours, theirs))
        return len(left.intersection(right))

    counts = {cause: overlap(pattern) for cause, pattern in MISMATCHES.items()}
    cause = next(cause for cause, count in counts.items() if count >= 0.9 * max(counts.values()))
    if counts[cause] > max(CLEAR_GAIN * n_matched, MIN_MATCHED_SHARE * min(len(ours), len(theirs))):
        return f"Likely cause: {cause}. Make the names agree, or pass `sample_key`."
    return ""


def _examples(ours: pd.Index, theirs: pd.Index, position: Array) -> str:
    unmatched = ours.delete(position[position >= 0])
    return f"The table has {listed(theirs[position < 0][:4], 3)} and adata has {listed(unmatched[:4], 3)}"


def _affixes(names: pd.Index) -> Labels | None:
    """Each name as "d2_*-1", if that sorts the cells into a few groups."""
    limit = min(MAX_AFFIXES, len(names) / 2)
    probe = names[:: 1 + len(names) // (10 * MAX_AFFIXES)]
    for pattern in _OWN_PARTS:
        if _replaced(probe, pattern, "*").nunique() <= limit:
            affixes = Labels.of(pd.Series(_replaced(names, pattern, "*")))
            if 2 <= len(affixes.names) <= limit:
                return affixes
    return None


def _lost_samples(names: pd.Index, is_matched: Array) -> str:
    """A sentence on the prefixes or suffixes whose cells match far less often than the others, if there are any."""
    affixes = _affixes(names)
    if affixes is None:
        return ""
    sizes = affixes.counts()
    hits = np.bincount(affixes.codes[is_matched] + 1, minlength=len(sizes) + 1)[1:]
    reports = np.array([f"{a!r} ({k:,} of {n:,})" for a, k, n in zip(affixes.names, hits, sizes, strict=True)])
    _log.info(f"    matched by the form of the name: {', '.join(reports)}")
    elsewhere = (hits.sum() - hits) / (sizes.sum() - sizes)
    is_lost = (sizes > 1) & (hits < MIN_MATCHED_SHARE * elsewhere * sizes) & ((1 - elsewhere) ** sizes < BY_CHANCE)
    return f"Hardly any cells named {', '.join(reports[is_lost][:12])} are in the table. " if is_lost.any() else ""


def _made_unique(names: pd.Index, is_matched: Array) -> str:
    """A sentence on the cells whose namesake got their rows, if there are any."""
    originals = _replaced(names[~is_matched], _MADE_UNIQUE)
    recurring = originals[originals.isin(names[is_matched])]
    if not len(recurring):
        return ""
    return (
        f"{len(recurring):,} cell names seem to recur in adata and to have been made unique ({listed(recurring[:4], 3)}"
        "), so a row of the table may go to a cell of the wrong sample. "
    )


def _refuse_shifted(ours: Collection[str], theirs: pd.Index) -> None:
    if "0" in ours and "0" not in theirs and str(len(ours)) in theirs and str(len(ours)) not in ours:
        raise ValueError(
            "The table seems to number its cells from 1, and adata from 0, so each would get its neighbour's clone. "
            "Subtract 1 from the table's numbers."
        )


def match(cells: pd.Series, names: pd.Index) -> Array:
    """The position among `names` of each row's cell, or -1. Names must agree exactly."""
    labels = Labels.of(cells, ("",))
    theirs = as_index(labels.names)
    position = names.get_indexer(theirs)
    is_matched = np.isin(np.arange(len(names)), position)
    n_matched, shorter = int(is_matched.sum()), min(len(names), len(theirs))
    report = f"{n_matched:,} of the {len(theirs):,} cells in the table's {cells.name!r} match adata's {len(names):,}"
    _log.info(report)
    doubts = _lost_samples(names, is_matched) + _made_unique(names, is_matched)
    cause = _likely_cause(names, theirs, n_matched) if n_matched < shorter / CLEAR_GAIN else ""
    _refuse_shifted(names, theirs)
    if cause or n_matched < LOW_MATCHED_SHARE * shorter:
        cause = cause or "The table may be of another sample, or `cell_column` may be another column."
        message = f"Only {report}. {doubts}{_examples(names, theirs, position)}\n{cause}"
        if n_matched < max(1, MIN_MATCHED_SHARE * shorter):
            raise ValueError(message)
        _log.warn(message)
    elif doubts:
        examples = f"{_examples(names, theirs, position)}. " if n_matched < len(theirs) else ""
        _log.warn(f"{doubts}{examples}Pass `sample_key`, or make the names agree.")
    return np.r_[position, -1][labels.codes]


def _trimmed(names: list[str]) -> list[list[str]]:
    """The names as they are, and without each prefix and suffix that all of them have."""
    prefix = commonprefix(names)
    reversed_suffix = commonprefix([name[::-1] for name in names])
    starts = [0, *(joint.end() for joint in _JOINT.finditer(prefix))]
    ends = [0, *(joint.end() for joint in _JOINT.finditer(reversed_suffix))]
    shortest = min(map(len, names))
    cuts = sorted(((start, end) for start in starts for end in ends if start + end < shortest), key=sum)
    return [[name[start : -end or None] for name in names] for start, end in cuts] or [names]


def _first_found(spellings: list[list[str]], theirs: dict[str, int]) -> Array:
    """For each of `theirs`, the one cell that has this name, in the first of its spellings that the table has."""
    position = np.full(len(theirs), -1)
    is_open = np.ones(len(spellings[0]), bool)
    for names in spellings:
        row = np.fromiter(map(theirs.get, names, repeat(-1)), int, len(names))
        cells = np.flatnonzero(is_open & (row >= 0))
        is_open[cells] = False
        is_alone = np.bincount(row[cells], minlength=len(theirs))[row[cells]] == 1
        cells = cells[is_alone & (position[row[cells]] < 0)]
        position[row[cells]] = cells
    return position


def _match_sample(ours: list[str], theirs: list[str]) -> Array:
    """The position among `ours` of each of `theirs`, by the least trimming that matches about as many as any."""
    # Two lone names share a part such as "1" too easily.
    trimmed = _trimmed(theirs) if max(len(ours), len(theirs)) > 1 else [theirs]
    their_forms = [{name: i for i, name in enumerate(form)} for form in trimmed]  # A dict misses quicker than an Index.
    shortened = partial(re.compile(_MADE_UNIQUE).sub, "")
    best = np.full(len(theirs), -1)
    for names in _trimmed(ours):
        once = list(map(shortened, names))
        spellings = [names, once, list(map(shortened, once))]  # "AAAC-1-2" may be the table's "AAAC-1" or "AAAC".
        for form in their_forms:
            position = _first_found(spellings, form)
            if np.sum(position >= 0) > CLEAR_GAIN * np.sum(best >= 0):
                best = position
            if CLEAR_GAIN * np.sum(best >= 0) >= min(len(ours), len(theirs)):
                return best
    return best


def _members(labels: Labels) -> dict[str, Array]:
    """The positions of each label."""
    order = np.argsort(labels.codes.astype(np.min_scalar_type(-1 - len(labels.names))), kind="stable")  # by radix
    groups = np.split(order[np.sum(labels.codes < 0) :], np.cumsum(labels.counts())[:-1])
    return dict(zip(labels.names, groups, strict=False))


def sample_advice(samples: Labels, key: str) -> str:
    return f"Pass a table for each sample, as in {{{samples.names[0]!r}: table}}, or name its sample column {key!r}"


def samples_in_names(cells: pd.Series, samples: Labels, key: str) -> Labels:
    """Each row's sample, where that ends or starts the name of its cell, as after a joint run of TREX."""
    labels = Labels.of(cells, ("",))
    choices = "|".join(map(re.escape, sorted(samples.names, key=len, reverse=True)))
    names = pd.Series(labels.names, dtype=object)
    # A "-1" ends the names of every sample, so a number counts only after another joint.
    patterns = (f"(?:[{JOINTS[1:]}]|-(?!\\d+$))({choices})$", f"^({choices})[{JOINTS}]")
    found = max((names.str.extract(pattern)[0] for pattern in patterns), key=pd.Series.count)
    if found.count() < MIN_MATCHED_SHARE * len(found):
        raise ValueError(f"{sample_advice(samples, key)}: the samples are not evident in the table.")
    of_names = Labels.of(found)
    return Labels(np.r_[of_names.codes, -1][labels.codes], of_names.names)


def warn_if_exchangeable(cells: pd.Series, their_samples: Labels, names: pd.Index, samples: Labels) -> None:
    """Of tables that were given sample by sample. The first two show whether names tell the samples apart."""
    ours, rows = _members(samples), _members(their_samples)
    if len(pair := [sample for sample in ours if sample in rows][:2]) < 2:
        return
    theirs = [list(Labels.of(cells.iloc[rows[sample]], ("",)).names) for sample in pair]
    if not all(theirs):
        return
    given, swapped = (
        sum(
            np.sum(_match_sample(names[ours[sample]].tolist(), own) >= 0)
            for sample, own in zip(pair, order, strict=True)
        )
        for order in (theirs, theirs[::-1])
    )
    is_unambiguous = len(rows) == 2 and given > CLEAR_GAIN * swapped  # Of more samples, any two could be swapped.
    possible = sum(min(len(ours[sample]), len(other)) for sample, other in zip(pair, theirs[::-1], strict=True))
    if CLEAR_GAIN * swapped >= possible and not is_unambiguous:
        _log.warn(
            f"The cells of {pair[0]!r} and {pair[1]!r} have the same names, such as numbers, so the tables would also "
            "match the wrong samples. Check that each is given for its own. One table with a sample column silences "
            "this."
        )


def match_within(cells: pd.Series, their_samples: Labels, names: pd.Index, samples: Labels) -> Array:
    """As `match`, within each sample. There, the names may differ by what joining the samples added."""
    labels = Labels.of(cells, ("",))
    rows_of = _members(their_samples)
    found = np.full(len(cells), -1)
    n_possible, n_found = 0, 0
    poor, absent = [], []
    for sample, members in _members(samples).items():
        rows = rows_of.get(sample, np.empty(0, int))
        rows = rows[labels.codes[rows] >= 0]
        if not len(rows):
            absent.append(sample)
            continue
        codes, used = pd.factorize(labels.codes[rows])
        ours, theirs = names[members], as_index(labels.names[used])
        if str(len(ours)) in theirs:
            _refuse_shifted(_trimmed(ours.tolist())[-1], theirs)
        position = _match_sample(ours.tolist(), theirs.tolist())
        found[rows] = np.r_[members, -1][position][codes]

        n_matched, shorter = int(np.sum(position >= 0)), min(len(ours), len(theirs))
        n_found += n_matched
        n_possible += shorter
        report = f"{n_matched:,} of the table's {len(theirs):,} cells match adata's {len(ours):,}"
        _log.info(f"    sample {sample!r}: {report}")
        if n_matched < LOW_MATCHED_SHARE * shorter:
            poor.append(f"In the sample {sample!r}, only {report}. {_examples(ours, theirs, position)}")

    problems = poor[:12]
    if absent:
        problems.append(
            f"`clones` has no rows for the samples {listed(absent)}, whose cells get no clone. Its samples are "
            f"{listed(their_samples.names)}."
        )
    if n_unknown := np.sum(samples.codes < 0):
        problems.append(f"{n_unknown:,} cells of adata have no sample, and get no clone.")
    if problems:
        message = "\n".join([*problems, "Check that each sample has its own rows, under the name that adata gives it."])
        if n_found < max(1, MIN_MATCHED_SHARE * n_possible):
            raise ValueError(message)
        _log.warn(message)
    return found
