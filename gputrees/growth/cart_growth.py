"""Grow CART's trees with few surrogates, and find the rest for the splits that pruning keeps.

Surrogates cost as much as the splits. So a node finds them at first only if one of its own rows
needs one. What is left after pruning is then grown again, trying one feature a node.
"""

import numpy as np

from ..kernels.layout import NOMINAL, Array, TreeParams, Trees
from ..model.draft import unpack
from ..model.forest import Forest, join_trees
from .config import Context
from .members import MemberSample


def guide_of(trees: Trees) -> tuple[Array, Array]:
    """As in `Batch`."""
    draft = unpack(trees)
    roots = trees.node_start[:-1]
    child = (draft.child + len(roots)) * (draft.splits.n_branches > 0)
    feature = draft.splits.feature
    return np.concatenate([child[roots], child]), np.concatenate([feature[roots], feature])


class CartGrower:
    """`weights` has each member's trees' rows."""

    def __init__(
        self,
        context: Context,
        params: TreeParams,
        weights: list[list[Array]],
        defers: bool,
        has_priors: bool,
    ) -> None:
        self.context = context
        self.params = params
        # Under priors, the majority that takes a row with no surrogate is found along with them.
        self.defers = defers and (params.max_surrogates > 0 or has_priors)
        self.keys = np.repeat(context.sample.keys, [len(member) for member in weights])
        self.weights = np.stack([tree for member in weights for tree in member])

    def sample(self, trees: Array) -> MemberSample:
        weights = self.context.backend.upload(self.weights[trees])
        return MemberSample(self.keys[trees], weights, self.context.sample.subset)

    def grow(self) -> Trees:
        params = self.params._replace(defers_surrogates=self.defers)
        return self.context.grow(params, self.sample(slice(None)))

    def with_surrogates(self, trees: Trees, numbers: Array, is_for_new_rows: bool) -> Trees:
        """The table's own rows need none at a split by a complete column that knows all levels."""
        context = self.context
        if not (self.defers and trees.child.any()):
            return trees
        sample = self.sample(numbers)._replace(guide=context.backend.upload(guide_of(trees)))
        if not is_for_new_rows:
            complete = context.backend.xp.tile(context.encoded.complete, (len(numbers), 1))
            sample = sample._replace(complete=complete)
        return context.grow(self.params, sample)

    def for_held_out_rows(self, trees: Trees, is_validated: Array) -> list[Forest]:
        """Each tree, with the surrogates that the table's rows need if it `is_validated`."""
        encoded = self.context.encoded
        complete, kind = self.context.backend.download((encoded.complete, encoded.codes.kind))
        forest = Forest(trees)
        parts = [forest.part(tree, tree + 1) for tree in range(len(forest))]
        may_need = ~complete | (kind == NOMINAL)
        numbers = [
            tree
            for tree in np.flatnonzero(is_validated).tolist()
            if may_need[parts[tree].trees.feature].any()
        ]
        if numbers:
            chosen = join_trees(parts[tree].trees for tree in numbers).trees
            forest = Forest(self.with_surrogates(chosen, np.array(numbers), is_for_new_rows=False))
            for place, tree in enumerate(numbers):
                parts[tree] = forest.part(place, place + 1)
        return parts
