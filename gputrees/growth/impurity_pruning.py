"""scikit-learn's two ways to shrink a tree: best splits first, and a price per leaf."""

import heapq
from dataclasses import dataclass

import numpy as np

from ..kernels.layout import Array, Trees
from ..kernels.objectives.criteria import criterion_of, objective_of
from ..model.draft import Draft, layers_of, parents_of, repack, unpack
from ..model.forest import split_gains
from .plan import Context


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


@dataclass(frozen=True)
class ImpurityPruning:
    max_leaf_nodes: int | None
    ccp_alpha: float
    trees_per_member = 1

    def grow_pruned(self, context: Context) -> Trees:
        trees = context.grow(context.recipe, context.draw)
        draft = unpack(trees)
        gains = split_gains(draft, criterion_of(context.recipe))
        is_split = draft.splits.n_branches > 0
        if self.max_leaf_nodes:
            is_split = best_first(draft, gains, self.max_leaf_nodes)
        if self.ccp_alpha:
            roots = draft.values[trees.node_start[:-1]]
            weights = objective_of(context.recipe).weights(roots)
            prices = self.ccp_alpha * weights[draft.tree] * (draft.splits.n_branches - 1)
            is_split = worth_their_price(draft, gains - prices, is_split)
        return repack(draft, trees, is_split)
