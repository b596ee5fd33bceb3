"""Messages and progress bars that follow `scanpy.settings.verbosity`."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
_PACKAGE = str(Path(__file__).parent)
_is_silenced = ContextVar("is_silenced", default=False)


def verbose() -> bool:
    # Until scanpy is imported its verbosity is the quiet default, and importing it takes seconds.
    scanpy = sys.modules.get("scanpy")
    return scanpy is not None and scanpy.settings.verbosity.value >= scanpy.Verbosity.info.value


def info(message: str) -> None:
    if verbose() and not _is_silenced.get():
        sys.modules["scanpy"].logging.info(message)


def detail(message: str) -> None:
    """What many calls would each say again. It shows from scanpy's next level of verbosity on."""
    if verbose() and not _is_silenced.get():
        sys.modules["scanpy"].logging.hint(message.strip())


@contextmanager
def silenced() -> Iterator[None]:
    """For a step that is repeated, and has said all that it has to say."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def added(**fields: Iterable[str]) -> None:
    """The closing line of a tool: `added(obs=["a"])` logs `added obs['a']`."""
    info("    added " + ", ".join(f"{slot}[{name!r}]" for slot, names in fields.items() for name in names))


def warn(message: str) -> None:
    """Warn at the user's own line."""
    if _is_silenced.get():
        return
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
