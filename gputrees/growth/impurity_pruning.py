"""scikit-learn's two ways to shrink a tree: best splits first, and a price per leaf."""

import heapq
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..kernels.layout import Array, TreeParams, Trees
from ..kernels.objectives.criteria import objective_of
from ..model.draft import Draft, layers_of, parents_of, repack, unpack
from ..model.forest import split_gains
from .config import Context

FLOOR_SHARES = (2.0**-5, 2.0**-8, 2.0**-11)  # of the impurity over the leaves, tried in turn
ROWS_A_LEAF = 50  # with fewer, a whole tree is as quick
SAMPLED_TARGETS = 10_000
ROUNDING = 1e-12  # so that a price read from the path prunes its own splits


def best_first(draft: Draft, gains: Array, max_leaf_nodes: int) -> Array:
    """The splits that best-first growth would make. A split does not depend on when it is made."""
    is_made = np.zeros(len(gains), np.bool_)
    n_branches = draft.splits.n_branches
    for root in np.flatnonzero(np.diff(draft.tree, prepend=-1)).tolist():
        frontier = [(0.0, root)]
        n_leaves = 1
        while frontier and n_leaves < max_leaf_nodes:
            node = heapq.heappop(frontier)[1]
            if n_branches[node] and n_leaves + n_branches[node] - 1 <= max_leaf_nodes:
                is_made[node] = True
                n_leaves = n_leaves + n_branches[node] - 1
                for child in range(draft.child[node], draft.child[node] + n_branches[node]):
                    heapq.heappush(frontier, (-gains[child], child))
    return is_made


def worth_their_price(draft: Draft, profits: Array, is_split: Array) -> Array:
    """Minimal cost-complexity pruning (Breiman et al., 1984), in one pass from the leaves up."""
    parents = parents_of(draft)
    totals = profits.copy()
    for layer in reversed(layers_of(draft)[1:]):
        np.add.at(totals, parents[layer], np.maximum(totals[layer], 0.0) * is_split[layer])
    return is_split & (totals > 0.0)


def pruning_path(draft: Draft, gains: Array) -> tuple[Array, Array]:
    """Of one tree: each price per leaf at which splits go, ascending, and their gain."""
    savings: list[list[tuple[float, float, int]]] = [[] for _ in gains]  # heaps, dearest first
    for node in np.flatnonzero(draft.splits.n_branches)[::-1].tolist():
        children = range(draft.child[node], draft.child[node] + draft.splits.n_branches[node])
        heap, *others = sorted((savings[child] for child in children), key=len, reverse=True)
        for step in chain(*others):
            heapq.heappush(heap, step)
        gain, n_leaves = gains[node], len(children) - 1
        while heap and -heap[0][0] >= gain / n_leaves:  # those would outlast this node
            _, more_gain, more_leaves = heapq.heappop(heap)
            gain, n_leaves = gain + more_gain, n_leaves + more_leaves
        heapq.heappush(heap, (-gain / n_leaves, gain, n_leaves))
        savings[node] = heap
    steps = np.array(sorted(savings[0], reverse=True)).reshape(-1, 3)
    return -steps[:, 0], steps[:, 1]


def typical_impurity(context: Context) -> float:
    """Any positive number gives the same trees, and a near one gives them soonest."""
    target = context.encoded.target[:SAMPLED_TARGETS]
    return float(context.backend.download(target).var()) if len(target) else 0.5


@dataclass(frozen=True)
class ImpurityPruning:
    max_leaf_nodes: int | None
    ccp_alpha: float
    trees_per_member = 1
    needs_left_out = False

    def grow_enough(self, context: Context) -> tuple[Trees, Draft, Array]:
        """The trees, their draft and their gains.

        Best-first growth makes no split of less gain than a floor while it has others to make. So
        if the splits above the floor give enough leaves, the rest need not be grown.
        """
        params = context.params
        floors = [params.min_gain]
        if self.max_leaf_nodes and self.max_leaf_nodes * ROWS_A_LEAF < len(context.encoded.labels):
            first = typical_impurity(context) / self.max_leaf_nodes
            floors[:0] = [
                share * first for share in FLOOR_SHARES if share * first > params.min_gain
            ]
        for floor in floors:
            trees = context.grow(params._replace(min_gain=floor), context.sample)
            draft = unpack(trees)
            gains = split_gains(draft, params)
            if not self.max_leaf_nodes or floor == floors[-1]:
                break
            is_split = best_first(draft, gains, self.max_leaf_nodes)
            n_leaves = 1 + np.bincount(draft.tree, (draft.splits.n_branches - 1) * is_split)
            if (n_leaves == self.max_leaf_nodes).all():
                break
        return trees, draft, gains

    def kept_splits(self, trees: Trees, draft: Draft, gains: Array, params: TreeParams) -> Array:
        is_split = draft.splits.n_branches > 0
        if self.max_leaf_nodes:
            is_split = best_first(draft, gains, self.max_leaf_nodes)
        if self.ccp_alpha:
            weights = objective_of(params).weights(draft.values[trees.node_start[:-1]])
            prices = self.ccp_alpha * weights[draft.tree] * (draft.splits.n_branches - 1)
            is_split = worth_their_price(draft, gains - prices * (1 + ROUNDING), is_split)
        return is_split

    def grow_pruned(self, context: Context) -> Trees:
        trees, draft, gains = self.grow_enough(context)
        return repack(draft, trees, self.kept_splits(trees, draft, gains, context.params))
