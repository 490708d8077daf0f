"""Read a decision graph. Each of its nodes is a tree of the forest: a stump, or a lone leaf."""

from typing import NamedTuple

import numpy as np

from ..device import array_module, beside
from ..kernels.backend import Backend
from ..kernels.layout import Array
from .fitted import Fitted
from .forest import split_gains
from .reading import Node, read_tree
from .voting import Router, by_rows
from .wording import branch_text


class GraphNode(NamedTuple):
    node: Node  # with the graph's number, depth and children
    parents: tuple[int, ...]
    conditions: tuple[str, ...]  # by branch


def read_graph(fitted: Fitted, max_levels: int | None = None) -> list[GraphNode]:
    """A node's depth is that of the longest way to it."""
    nodes: list[GraphNode] = []
    for number, links in enumerate(fitted.links.tolist()):
        root, *branches = stump = read_tree(fitted, number)
        conditions = tuple(branch_text(fitted, stump, branch, max_levels) for branch in branches)
        parents = tuple(np.flatnonzero((fitted.links == number).any(axis=1)).tolist())
        root.number = number
        root.depth = max((nodes[parent].node.depth + 1 for parent in parents), default=0)
        root.children = links[: len(branches)]
        nodes.append(GraphNode(root, parents, conditions))
    return nodes


def find_ends(backend: Backend, fitted: Fitted, X: Array) -> Array:
    """The leaf of each row."""
    router = Router(
        backend, fitted.forest, len(X), range(np.count_nonzero(fitted.links[:, 0] >= 0))
    )

    def task(alone: Backend, _: slice, chunk: Array) -> Array:
        xp = alone.xp
        links = xp.asarray(fitted.links)
        at = xp.zeros(len(chunk), np.int64)
        for first, nodes in router.reach_nodes(alone, chunk):
            for number, reached in enumerate(nodes, first):
                at = xp.where(at == number, links[number][reached - 1], at)
        return at

    with beside(X):
        out = array_module(X).empty(len(X), np.int64)
    return by_rows(backend, X, out, task)


def end_shares(fitted: Fitted) -> Array:
    """(nodes, classes)."""
    trees = fitted.forest.trees
    return fitted.objective.answers(trees.values[trees.node_start[:-1]].astype(np.float64))


def graph_importances(fitted: Fitted) -> Array:
    total = np.zeros(len(fitted.schema.features))
    for draft in fitted.forest.drafts():
        features = np.maximum(draft.splits.feature, 0)
        total += np.bincount(features, split_gains(draft, fitted.params), len(total))
    return total / (total.sum() or 1.0)
