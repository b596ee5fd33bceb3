"""Checks of plain arguments."""

from numbers import Integral, Real

import numpy as np


def check_count(name: str, value: object, low: int, high: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"from {low} to {high}" if np.isfinite(high) else f"of at least {low}"
        raise ValueError(f"`{name}` must be a whole number {limits}, not {value!r}.")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def is_finite(value: object) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not (is_finite(value) and low <= value <= high):
        raise ValueError(f"`{name}` must be a number from {low} to {high}, not {value!r}.")
