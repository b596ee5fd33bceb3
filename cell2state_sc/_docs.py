"""Text that many docstrings share."""

import re
from collections.abc import Callable
from textwrap import indent
from typing import TypeVar

F = TypeVar("F", bound=Callable)

SHARED = {
    "adata": "adata\n    Cells with a fit.",
    "key": "key\n    The fit.",
    "rng": "rng\n    Seed or generator.",
    "copy": "copy\n    Return a changed copy, and leave ``adata`` alone.",
    "basis": "basis\n    An embedding in ``obsm``, named as in ``sc.pl.embedding``.",
    "size": "size\n    Of the dots, in points².",
    "ax": "ax\n    Axes to draw on.",
    "ax_panels": "ax\n    Axes to draw on, one for each panel.",
    "show": "show\n    Show the figure. By default ``sc.settings.autoshow``.",
    "return_fig": "return_fig\n    Return the figure.",
    "returns_plot": "The figure with ``return_fig``, else the axes if it is not shown.",
}


def shared_docs(function: F) -> F:
    """Replace each docstring line that holds only `{name}` by the shared text. Other braces stay as they are."""
    if function.__doc__:  # `python -OO` drops docstrings.
        function.__doc__ = re.sub(
            r"^( *)\{(\w+)\}$", lambda line: indent(SHARED[line[2]], line[1]), function.__doc__, flags=re.MULTILINE
        )
    return function
