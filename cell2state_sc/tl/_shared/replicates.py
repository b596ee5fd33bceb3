"""What the tools say about subjects and replicates: how many were counted."""

from ... import _log
from ..._core.design.units import Units
from ..._core.predict.target import Target

TOO_FEW_SUBJECTS = "A test takes three subjects. The estimates count clones, and hold for these subjects alone."


def counted(target: Target) -> str:
    """For the log."""
    known = target.observed.is_known
    return f"{known.sum():,} clones" + of_subjects(target.units.count_subjects(known))


def count_columns(units: Units) -> dict[str, int]:
    """For a table, where there are subjects."""
    return (
        {} if units.subject is None else {"n_clones": units.n_clones, "n_subjects": units.count_subjects(slice(None))}
    )


def of_subjects(n_subjects: int) -> str:
    return f" of {n_subjects:,} subject" + "s" * (n_subjects > 1) if n_subjects else ""


def warn_if_alone(units: Units, what: str) -> None:
    if units.lacks_subjects:
        _log.warn(
            f"There are too few subjects to test {what}: that takes three, and to compare two groups of them, two in "
            "each. The estimates count clones, and hold for these animals or patients alone."
        )
