"""Messages and progress bars that follow `scanpy.settings.verbosity`."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
_PACKAGE = str(Path(__file__).parent)


def verbose() -> bool:
    # Until scanpy is imported its verbosity is the quiet default, and importing it takes seconds.
    scanpy = sys.modules.get("scanpy")
    return scanpy is not None and scanpy.settings.verbosity.value >= scanpy.Verbosity.info.value


def info(message: str) -> None:
    if verbose():
        sys.modules["scanpy"].logging.info(message)


def added(**fields: Iterable[str]) -> None:
    """The closing line of a tool: `added(obs=["a"])` logs `added obs['a']`."""
    info("    added " + ", ".join(f"{slot}[{name!r}]" for slot, names in fields.items() for name in names))


def warn(message: str) -> None:
    """Warn at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def progress(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """Show a bar once the work has taken half a second."""
    if not verbose():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, desc=label, delay=0.5, leave=False)
