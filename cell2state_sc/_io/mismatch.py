"""Why the barcodes of a count table are not those of the clones. Causes are named, and never mended."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from .cell_names import BASES
from .programs import JUNCTION

N_COMPARED = 2000  # barcodes of a list, which is enough to see a cause that most of them share
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "They differ in upper and lower case.": str.upper,
    "They are numbers that differ in leading zeros or a decimal point, as a spreadsheet can leave them.": (
        lambda name: name.removesuffix(".0").lstrip("0")
    ),
    "The clones' names start with their column, as in 'column:barcode', and the table's must too.": (
        lambda name: name.rpartition(":")[2]
    ),
}


def _spread(barcodes: Sequence[str]) -> Sequence[str]:
    return barcodes[:: 1 + len(barcodes) // N_COMPARED]


def _turned(sequence: str) -> str:
    return sequence[::-1].translate(_COMPLEMENT)


def _usual_length(barcodes: Sequence[str]) -> int:
    """0 if most are no sequences."""
    lengths = [len(name) if re.fullmatch(BASES, name.upper()) else 0 for name in _spread(barcodes)]
    return int(np.bincount(lengths).argmax())


def _n_holding(longer: Sequence[str], shorter: set[str], length: int) -> int:
    return sum(any(name[i : i + length] in shorter for i in range(len(name) - length + 1)) for name in longer)


def _of_lengths(ours: Sequence[str], theirs: Sequence[str], our_length: int, their_length: int) -> str:
    longer, shorter = (ours, set(theirs)) if our_length > their_length else (theirs, set(ours))
    length = min(our_length, their_length)
    n_forward = _n_holding(_spread(longer), shorter, length)
    n_turned = _n_holding([_turned(name) for name in _spread(longer)], shorter, length)
    also = " They also seem to be the reverse complement." if n_turned > 2 * n_forward + 1 else ""
    return (
        f"They differ in length: {their_length} bases in the table, and {our_length} in adata. Trim both to the same "
        f"stretch.{also}"
    )


def cause(ours: Sequence[str], theirs: Sequence[str], samples: Collection[str] = ()) -> str:
    """A sentence, or nothing if no cause shows. `ours` are the clones' barcodes, and `theirs` the table's."""
    if not theirs:
        return ""
    known, some = set(theirs), _spread(ours)
    n_to_beat = 2 * sum(name in known for name in some)  # A cause explains more than matches as it is.
    if sum(name in samples for name in some) > n_to_beat:
        return "The table has the barcodes as its columns: transpose it."
    our_length, their_length = _usual_length(ours), _usual_length(theirs)
    if our_length and sum(_turned(name) in known for name in some) > n_to_beat:
        return "The table holds their reverse complement, as genomic DNA often gives. Turn one of the two around."
    for sentence, respell in _RESPELLINGS.items():
        respelled = set(map(respell, theirs))
        if sum(respell(name) in respelled for name in some) > n_to_beat:
            return sentence
    if our_length == their_length:
        return ""
    if our_length and their_length:
        return _of_lengths(ours, theirs, our_length, their_length)
    if any(re.fullmatch(JUNCTION, name) for name in (theirs if our_length else ours)[:20]):
        return "One has a receptor's amino acids, and the other its bases. Choose like columns with `clone_column`."
    named, spelled = ("The table", "adata") if our_length else ("adata", "the table")
    return f"{named} has names where {spelled} has sequences. Translate one with your barcode library."
