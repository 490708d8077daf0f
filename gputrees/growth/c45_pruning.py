"""What J48 does to a grown tree: collapse useless subtrees, then prune pessimistically."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..device import count_threads
from ..kernels.backend import Backend
from ..kernels.cpu import compiler
from ..kernels.cpu.backend import CpuBackend
from ..kernels.cpu.pessimistic import Pessimism, Pour, prune_tree
from ..kernels.layout import Array, Trees
from ..model.draft import levels_of, node_risks, parents_of, repack, unpack
from ..model.forest import Forest, join_trees
from .plan import Context

LEAST_SAVING = 1e-3


def collapse(trees: Trees) -> Trees:
    """Make a leaf of each subtree that saves no training errors."""
    draft = unpack(trees)
    parents, as_leaf, is_split = (
        parents_of(draft),
        node_risks(draft, True),
        draft.splits.n_branches > 0,
    )
    as_tree = as_leaf * ~is_split
    for level in reversed(levels_of(draft)[1:]):
        np.add.at(as_tree, parents[level], as_tree[level])
    return repack(draft, trees, as_tree < as_leaf - LEAST_SAVING)


def prune_one(tree: Trees, X: Array, labels: Array, weights: Array, pessimism: Pessimism) -> Trees:
    rows, n_nodes, room = np.flatnonzero(weights), len(tree.child), 8 * len(weights)
    while True:
        pruned = tree._replace(child=tree.child.copy(), values=tree.values.copy())
        by_row = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int32)
        by_node = (
            np.empty((2 * n_nodes, 4), np.int64),
            np.empty(n_nodes),
            np.empty(n_nodes, np.int64),
        )
        pour = Pour(X, labels, *by_row, *by_node, np.empty(tree.values.shape[1]))
        pour.row[: len(rows)], pour.weight[: len(rows)] = rows, weights[rows]
        if compiler.compiled(prune_tree)(pruned, 0, len(rows), pour, pessimism, np.empty(n_nodes)):
            return pruned
        room *= 4


@dataclass(frozen=True)
class C45Pruning:
    confidence: float | None  # None only collapses
    subtree_raising: bool
    trees_per_member = 1

    def grow_pruned(self, context: Context) -> Trees:
        forest = Forest(collapse(context.grow(context.recipe, context.draw)))
        if self.confidence is None:
            return forest.trees
        backend, table = context.backend, context.table
        pessimism = Pessimism(
            self.confidence, -NormalDist().inv_cdf(self.confidence), self.subtree_raising
        )
        X, labels, weights = backend.download((table.X, table.labels, context.draw.weights))

        def task(_: Backend, tree: int) -> Trees:
            own = forest.part(tree, tree + 1).trees
            return prune_one(own, X, labels, weights[tree] * context.recipe.unit, pessimism)

        with CpuBackend(count_threads(None) if backend.wants_bulk else 1) as host:
            pruned = join_trees(host.map(task, range(len(forest)))).trees
        return repack(unpack(pruned), pruned, pruned.child > 0)
