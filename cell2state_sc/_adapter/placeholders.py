"""Labels that stand for "no barcode" under a name that we do not know."""

from collections import Counter

import numpy as np

from .. import _log
from .._core.compute.arrays import Array
from .columns import listed

MIN_LABELS = 10  # Fewer show no common form.
N_SUSPECTS, N_SAMPLED_LABELS = 20, 2000  # the largest labels, and a sample of all that shows their form
RARE_CHARACTER = 0.05  # of the labels have it
ODD_CHARACTERS = 1 / 3  # of a label's own. A misread base or a stop codon is less.
MOST_ODD = 0.25  # of the labels. With more, there is no common form.
_ONE_DIGIT = str.maketrans("123456789", "0" * 9)


def odd_labels(names: Array, sizes: Array) -> list[str]:
    """Those among the largest that are written in other characters than the rest, or are words far shorter."""
    if len(names) < MIN_LABELS:
        return []
    usual = [name.translate(_ONE_DIGIT) for name in names[:: 1 + len(names) // N_SAMPLED_LABELS]]
    uses = Counter(character for name in usual for character in set(name))
    rare, short = max(2, RARE_CHARACTER * len(usual)), np.quantile(list(map(len, usual)), 0.25) / 3
    is_numbered = sum(name.replace(".", "").isdigit() for name in usual) > len(usual) / 2

    def is_odd(name: str) -> bool:
        form = name.translate(_ONE_DIGIT)
        if "0" in form and uses["0"] > len(usual) / 2:  # Numbers and alleles vary in length and in their letters.
            return form.isdigit() and not is_numbered
        return bool(len(form) < short or np.mean([uses[character] <= rare for character in form]) > ODD_CHARACTERS)

    largest = np.argsort(-sizes, kind="stable")[:N_SUSPECTS]
    found = [name for name in names[largest[sizes[largest] >= max(2, np.median(sizes))]] if is_odd(name)]
    return found if len(found) <= MOST_ODD * len(names) and len(found) < N_SUSPECTS / 2 else []


def warn_of_odd(names: Array, sizes: Array, column: object, *, has_option: bool = False) -> None:
    """`sizes` counts each label's cells."""
    if odd := odd_labels(names, sizes):
        advice = f"pass missing={odd!r}" if has_option else "set it to NaN"
        _log.warn(
            f"Unlike the barcodes around it in {column!r}, and yet taken for a clone: {listed(odd)}. If such a label "
            f"stands for 'no barcode', {advice}."
        )
