"""Lineage trees as users have them: networkx graphs, Newick, and the keys of a TreeData object."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import _log
from .._adapter.columns import listed, suggestion
from .._core.compute.arrays import Array
from .._core.trees.tree import Tree

FORMS = "a networkx DiGraph, Newick text or the path of a file with it, a key of `obst`, or a list or mapping of those"
CONVERT = (
    "Of a TreeData object, pass `tdata.obst`, and of a table of edges, "
    "`nx.from_pandas_edgelist(edges, 'parent', 'child', create_using=nx.DiGraph)`."
)
UNMATCHED = 0.2  # of the leaves and of the cells. QC removes some of each, but if more of both are left, names differ.
QUOTED = r"'[^']*'|\[[^\]]*\]"  # names and comments in Newick
# The parser would misread these without an error.
NO_NUMBER = r":(?! ?[+-]?\d*\.?\d+([eE][+-]?\d+)?\s*([,);]|$))[^,)]{0,20}"
SPACED_NAME = r"[^\s(),:;]{1,20} +[^\s(),:;]{1,20}"
SECOND_TREE = r"[^\s(,;]\s*\("


@dataclass(frozen=True)
class _Nodes:
    """Of one tree. Each follows its parent, and the root is first."""

    names: list[Any]
    parent: Array
    lengths: Array | None

    @cached_property
    def leaves(self) -> Array:
        return np.setdiff1d(np.arange(len(self.parent)), self.parent[1:])


def read(tree: Any, depth_key: str | None, obs_names: pd.Index, stored: Mapping[str, Any]) -> list[Tree]:
    """The trees that hold a cell. `stored` are a TreeData object's."""
    given = tree.values() if isinstance(tree, Mapping) else tree if isinstance(tree, list | tuple) else [tree]
    trees = [nodes for each in given for nodes in _one_source(each, depth_key, stored)]
    if not trees:
        raise ValueError("`tree` is empty.")
    if len({nodes.lengths is None for nodes in trees if len(nodes.leaves) > 2}) > 1:
        _log.warn("Only some of the trees have branch lengths, so none are used. The trees need one scale of time.")
        trees = [replace(nodes, lengths=None) for nodes in trees]
    return [
        Tree.of(nodes.parent, nodes.lengths, cell)
        for nodes, cell in zip(trees, _cells(trees, obs_names), strict=True)
        if (cell >= 0).any()
    ]


def _cells(trees: list[_Nodes], obs_names: pd.Index) -> list[Array]:
    """For each tree's nodes, the row of their cell or -1."""
    if not obs_names.is_unique:
        raise ValueError(
            "Leaves are matched with adata.obs_names, and some of those repeat. Put the sample before the "
            "name of each cell, and of its leaf too."
        )
    leaves = [pd.Index([nodes.names[leaf] for leaf in nodes.leaves], dtype=object).map(str) for nodes in trees]
    rows = [obs_names.get_indexer(each) for each in leaves]
    names, matched = leaves[0].append(leaves[1:]), np.concatenate(rows) >= 0

    def examples() -> str:
        leaves_alone, cells_alone = listed(names[~matched][:2]), listed(obs_names[~obs_names.isin(names)][:2])
        return f"Unmatched leaves are named like {leaves_alone}, and unmatched cells like {cells_alone}."

    if not matched.any():
        raise ValueError(f"No leaf of `tree` is in adata.obs_names. {examples()}")
    if len(twice := names[matched & names.duplicated()].unique()):
        raise ValueError(
            f"`tree`: a leaf stands twice, in one tree or in two: {listed(twice, 3)}. A cell has one place. Pass one "
            "tree of each tumour, and give the cells of different samples different names."
        )
    counts = f"{matched.sum():,} of the {len(names):,} leaves are among the {len(obs_names):,} cells."
    _log.info(f"    {counts}")
    if matched.sum() < (1 - UNMATCHED) * min(len(names), len(obs_names)):
        _log.warn(f"Only {counts} Check that adata.obs_names are the leaves' names. {examples()}")
    found = [np.full(len(nodes.parent), -1) for nodes in trees]
    for cell, nodes, own in zip(found, trees, rows, strict=True):
        cell[nodes.leaves] = own
    return found


def _one_source(source: Any, depth_key: str | None, stored: Mapping[str, Any]) -> list[_Nodes]:
    if isinstance(source, str) and source in stored:
        source = stored[source]
    if hasattr(source, "successors"):
        return _of_graph(source, depth_key)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"`tree` must be {FORMS}, not a {type(source).__name__}. {CONVERT}")
    is_text = isinstance(source, str) and source.lstrip().startswith(("(", "["))
    if not is_text and not os.path.isfile(os.path.expanduser(source)):
        keys = f" It is no key of `obst` either, which has {listed(stored)}.{suggestion(str(source), stored)}"
        raise FileNotFoundError(f"`tree`: there is no file {str(source)[:200]!r}.{keys if stored else ''}")
    if depth_key is not None:
        raise ValueError("`depth_key` is for graphs. Leave it out for Newick, whose branch lengths are used.")
    return _of_newick(str(source)) if is_text else _of_file(Path(source).expanduser())


def _of_graph(graph: Any, depth_key: str | None) -> list[_Nodes]:
    """Each root has a tree of its own."""
    import networkx as nx

    if not nx.is_directed_acyclic_graph(graph):
        looped = next((each for each in nx.strongly_connected_components(graph) if len(each) > 1), None)
        node = next(iter(looped or nx.nodes_with_selfloops(graph)))
        raise ValueError(f"`tree` has a cycle through {node!r}. Each edge must lead from a parent to its child.")
    if shared := [node for node, n_parents in graph.in_degree if n_parents > 1]:
        raise ValueError(
            f"`tree`: a node stands twice, under several parents: {listed(shared, 3)}. Each edge must lead from a "
            "parent to its child, and the nodes of different trees need different names."
        )
    found = []
    for root in (node for node, n_parents in graph.in_degree if not n_parents):
        names, parent = _unfolded(root, graph.successors)
        lengths = None if depth_key is None else _durations(graph, names, parent, depth_key)
        found.append(_Nodes(names, parent, lengths))
    return found


def _unfolded(root: Any, children_of: Any) -> tuple[list[Any], Array]:
    """The nodes, each clade in one run, and their parents' places. Trees are too deep for recursion."""
    nodes: list[Any] = []
    parent, pending = [], [(root, 0)]
    while pending:
        node, above = pending.pop()
        pending += [(child, len(nodes)) for child in children_of(node)]
        nodes.append(node)
        parent.append(above)
    return nodes, np.array(parent)


def _durations(graph: Any, names: list[Any], parent: Array, depth_key: str) -> Array:
    given = pd.Series([graph.nodes[name].get(depth_key) for name in names])
    times = pd.to_numeric(given, errors="coerce").to_numpy("f8", na_value=np.nan)
    if len(lacking := np.flatnonzero(~np.isfinite(times))):
        name = names[lacking[0]]
        raise ValueError(
            f"`depth_key`: {len(lacking):,} of the {len(names):,} nodes have no number in {depth_key!r}, such as "
            f"{name!r}, whose attributes are {listed(graph.nodes[name]) or 'none'}. Leave it out if there are no times."
        )
    lengths = times - times[parent]
    if lengths.min() < -1e-6 * np.ptp(times):  # beyond rounding
        raise ValueError(
            f"`depth_key`: {names[lengths.argmin()]!r} has a smaller {depth_key!r} than its parent. It must be the "
            "time since the root, and neither an age nor a branch's length."
        )
    if len(names) > 1 and not lengths.any():
        raise ValueError(f"`depth_key`: all nodes have the same {depth_key!r}. Leave it out if there are no times.")
    return lengths.clip(0)


def _of_file(path: Path) -> list[_Nodes]:
    from pandas.io.common import get_handle

    try:
        with get_handle(path, "r", encoding="utf-8-sig", compression="infer") as file:
            return _of_newick(file.handle.read())
    except UnicodeDecodeError:
        raise ValueError(f"`tree`: {path} is no text in UTF-8. Save the tree as Newick.") from None


def _of_newick(text: str) -> list[_Nodes]:
    from Bio.Phylo import NewickIO

    if not text.lstrip().startswith(("(", "[")):
        raise ValueError(f"`tree` is not Newick, which begins with a bracket: {text[:30]!r}. In R, use `write.tree`.")
    if odd := re.search(f"{NO_NUMBER}|{SPACED_NAME}|{SECOND_TREE}", re.sub(QUOTED, "", text)):
        raise ValueError(
            f"`tree` cannot be read as Newick at {odd[0]!r}. Put names with a space or colon into single quotes, write "
            "lengths as in 0.5, and end each tree with a semicolon."
        )
    try:
        roots = [each.root for each in NewickIO.parse(io.StringIO(text))]
    except (NewickIO.NewickError, ValueError) as error:
        raise ValueError(f"`tree` cannot be read as Newick: {error}") from None
    found = []
    for root in roots:
        clades, parent = _unfolded(root, lambda clade: clade.clades)
        lengths = np.array([0, *(clade.branch_length for clade in clades[1:])], "f8")
        is_timed = len(np.unique(lengths[1:][np.isfinite(lengths[1:])])) > 1
        if is_timed and (n_lacking := np.sum(~np.isfinite(lengths))):
            raise ValueError(f"`tree`: {n_lacking:,} of {len(clades) - 1:,} branches have no length. Give all or none.")
        if is_timed and lengths.sum() < np.abs(lengths).sum() / 2:  # Neighbour joining gives a few, which count as 0.
            raise ValueError("`tree`: many of the branch lengths are negative, so they are no times. Leave them out.")
        found.append(_Nodes([clade.name for clade in clades], parent, lengths.clip(0) if is_timed else None))
    return found
