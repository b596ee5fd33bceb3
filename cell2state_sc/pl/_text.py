"""The user's names as labels: never read as mathematics, and cut to the room there is."""

import math
import textwrap


def plain(label: object) -> str:
    """The user's text, which matplotlib must not read as mathematics."""
    return str(label).replace("$", r"\$")


def wrapped(label: object, width: int, n_lines: int = 2) -> str:
    """Plain text in a few lines. What is too long loses its middle, since like names differ at the end."""
    lines = textwrap.wrap(str(label), width)
    if len(lines) > n_lines:
        rest = " ".join(str(label).split())
        for line in lines[: n_lines - 1]:
            rest = rest.removeprefix(" ".join(line.split())).lstrip()
        lines[n_lines - 1 :] = [rest if len(rest) <= width else f"{rest[: width // 2]}…{rest[1 - width // 2 :]}"]
    return plain("\n".join(lines))


def words(column: str) -> str:
    return column.replace("_", " ").strip() or column


def p_equals(pvalue: float) -> str:
    if math.isnan(pvalue):
        return "no test"
    return "p < 1e-99" if pvalue < 1e-99 else f"p = {pvalue:.{1 if pvalue < 0.001 else 2}g}"
