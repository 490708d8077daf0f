"""What J48 does to a grown tree: collapse useless subtrees, then prune pessimistically."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..data.sparse import SparseRows, dense
from ..device import count_threads
from ..kernels.backend import Backend
from ..kernels.cpu.backend import CpuBackend
from ..kernels.cpu.pessimistic import Descent, Pessimism, prune_tree
from ..kernels.layout import Array, Trees
from ..kernels.objectives.entropy import ENTROPY
from ..kernels.runtime import cpu_compiler
from ..model.draft import layers_of, parents_of, repack, unpack
from ..model.forest import Forest, join_trees
from .config import Context

MIN_SAVING = 1e-3


def collapse(trees: Trees) -> Trees:
    """Make a leaf of each subtree that saves no training errors."""
    draft = unpack(trees)
    parents = parents_of(draft)
    as_leaf = ENTROPY.risks(draft.values)
    is_split = draft.splits.n_branches > 0
    as_tree = as_leaf * ~is_split
    for layer in reversed(layers_of(draft)[1:]):
        np.add.at(as_tree, parents[layer], as_tree[layer])
    return repack(draft, trees, as_tree < as_leaf - MIN_SAVING)


def prune_one(tree: Trees, X: Array, labels: Array, weights: Array, pessimism: Pessimism) -> Trees:
    rows = np.flatnonzero(weights)
    n_nodes = len(tree.child)
    room = 8 * len(weights)
    while True:
        pruned = tree._replace(child=tree.child.copy(), values=tree.values.copy())
        by_row = np.empty(room, np.int64), np.empty(room), np.empty(room), np.empty(room, np.int32)
        by_node = (
            np.empty((2 * n_nodes, 4), np.int64),
            np.empty(n_nodes),
            np.empty(n_nodes, np.int64),
        )
        work = Descent(X, labels, *by_row, *by_node, np.empty(tree.values.shape[1]))
        work.row[: len(rows)] = rows
        work.weight[: len(rows)] = weights[rows]
        if cpu_compiler.compiled(prune_tree)(pruned, len(rows), work, pessimism, np.empty(n_nodes)):
            return pruned
        room *= 4


@dataclass(frozen=True)
class C45Pruning:
    confidence: float | None  # None only collapses
    subtree_raising: bool
    trees_per_member = 1
    needs_left_out = False

    def grow_pruned(self, context: Context) -> Trees:
        forest = Forest(collapse(context.grow(context.params, context.sample)))
        if self.confidence is None:
            return forest.trees
        backend = context.backend
        encoded = context.encoded
        pessimism = Pessimism(
            self.confidence, -NormalDist().inv_cdf(self.confidence), self.subtree_raising
        )
        X, labels, weights = backend.download((encoded.X, encoded.labels, context.sample.weights))

        def task(_: Backend, tree: int) -> Trees:
            member = forest.part(tree, tree + 1).trees
            row_weights = weights[tree] * context.params.unit
            if not isinstance(X, SparseRows):
                return prune_one(member, X, labels, row_weights, pessimism)
            used, places = np.unique(member.feature, return_inverse=True)  # all that is made dense
            narrowed = member._replace(feature=places.astype(np.int32))
            pruned = prune_one(narrowed, dense(X[:, used]), labels, row_weights, pessimism)
            return pruned._replace(feature=member.feature)

        with CpuBackend(count_threads(None) if backend.is_gpu else 1) as host:
            pruned = join_trees(host.map(task, range(len(forest)))).trees
        return repack(unpack(pruned), pruned, pruned.child > 0)
