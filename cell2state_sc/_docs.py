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
    "outcome": """outcome
    An obs column, such as cell types or a score, or a gene. Only the descendants' values are read. A column of
    numbers is a measurement, unless it is categorical or you give ``categories``. Where no column or gene has
    the name: ``"survival"``, whether a clone has a sampled descendant, or ``"growth"``, how many it has.
    A fit of bulk counts has these two and its ``bulk_key``, which is each clone's shares over the arms.
categories
    Only these fates. Descendants of other kinds are left out.
condition, control
    Arms of the fit: the outcome in ``condition``, and against ``control`` if that is given.
    Fates and numbers are compared by their difference, and survival and growth by the natural log ratio of the
    clones' amounts. For survival, the chances of being sampled again must agree.""",
    "fates": (
        "adata\n    Barcoded cells.\n"
        "clone_key, fate_key\n    Columns of ``obs``. Cells that lack either value are left out.\n"
        "replicate_key\n    Column of ``obs`` with separately barcoded experiments. Clones are compared within them."
    ),
    "features": """gene_sets
    Test these sets in place of single genes, each by the mean of its genes. They are given as in
    :func:`~cell2state_sc.tl.vertex_pathways`, and a ``weight`` keeps its sign.
    Sets with fewer than three measured genes are left out.
modality
    Other features than genes: a key of ``obsm``, or an AnnData object that is matched by cell name, such as
    ``mdata["prot"]``. Cells that it lacks are left out. See :doc:`/modalities`.
layer
    The expression. By default ``X`` or, if that is scaled, ``layers["counts"]`` or ``raw``. Counts are
    normalised. With an object as ``modality``, a layer of that.""",
    "tree": """tree
    A networkx ``DiGraph`` whose leaves are ``obs_names``, Newick text or the path of a file with it, a key of a
    ``TreeData`` object's ``obst``, or a list or mapping of those. Each tree is a replicate. Leaves without a cell, and
    cells without a leaf, are left out.
depth_key
    The attribute of a graph's nodes with their time since the root. Newick's branch lengths are used where they
    vary. Without either, times are guessed from the sizes of the clades.""",
    "basis": "basis\n    An embedding in ``obsm``, named as in ``sc.pl.embedding``.",
    "ranked": """n_genes
    Draw so many of the rows with the smallest p-values, up to 60.
var_names
    Draw these rows instead, in this order.""",
    "size": "size\n    Of the dots, in points².",
    "title": "title\n    In place of the plot's own, or a list with one for each panel.",
    "legend_loc": (
        'legend_loc\n    ``"right margin"``, a place inside such as ``"upper left"``, or ``None`` for no legend.'
    ),
    "palette": "palette\n    The groups' colours: a list, a mapping from their names, or the name of a colour map.",
    "limits": 'vmin, vmax\n    The ends of the colour scale: numbers, or percentiles such as ``"p99"``.',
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
