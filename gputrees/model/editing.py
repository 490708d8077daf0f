"""Change a lone tree's shape: make leaves of nodes, or put subtrees in their places."""

from dataclasses import replace

import numpy as np

from ..kernels.layout import Array, Splits, Trees
from .draft import Draft, join_lookups, layers_of, move_lookups, parents_of, repack, unpack
from .fitted import Fitted
from .forest import Forest, split_gains


def collapsed(fitted: Fitted, stays_split: Array) -> Fitted:
    """Every other node becomes a leaf."""
    trees = fitted.forest.trees
    draft = unpack(trees)
    splits = draft.splits._replace(n_branches=draft.splits.n_branches * stays_split)
    reached = np.concatenate(layers_of(draft._replace(splits=splits)))
    rows = None if fitted.node_rows is None else fitted.node_rows[reached]
    forest = Forest(repack(draft, trees, stays_split))
    return replace(fitted, members=forest, node_rows=rows, unpruned=None)


def scored(fitted: Fitted, trees: Trees) -> Draft:
    """Plain trees keep no scores."""
    draft = unpack(trees)
    if trees.is_detailed:
        return draft
    scores = split_gains(draft, fitted.params) / fitted.objective.weights(draft.values)
    return draft._replace(splits=draft.splits._replace(score=scores))


def grafted(fitted: Fitted, subtrees: dict[int, Draft]) -> tuple[Fitted, Array]:
    """And which of its nodes are the old tree's splits. The nodes' rows are not counted."""
    like = fitted.forest.trees
    drafts = [scored(fitted, like), *subtrees.values()]
    starts = np.cumsum([0, *(len(draft.child) for draft in drafts)])
    source = np.arange(starts[-1])
    source[list(subtrees)] = starts[1:-1]
    child = np.concatenate([d.child + start for d, start in zip(drafts, starts, strict=False)])
    fields = zip(*(draft.splits for draft in drafts), strict=True)
    lookups = join_lookups([draft.lookups for draft in drafts])
    whole = Draft(
        tree=np.zeros(len(source), np.int64),
        child=child[source],
        values=np.concatenate([draft.values for draft in drafts]),
        splits=Splits(*(np.concatenate(parts)[source] for parts in fields)),
        lookups=move_lookups(lookups, source, np.arange(len(source)), len(source)),
    )
    like = like._replace(is_detailed=like.is_detailed or len(lookups.lookup_feature) > 0)
    reached = np.concatenate(layers_of(whole))
    is_old = ((source < starts[1]) & (whole.splits.n_branches > 0))[reached]
    forest = Forest(repack(whole, like, np.full(len(source), True)))
    return replace(fitted, members=forest, node_rows=None, unpruned=None), is_old


def way_to(draft: Draft, node: int) -> list[int]:
    """The branches from the root."""
    parents, branches = parents_of(draft), []
    while parents[node] >= 0:
        branches.append(int(node - draft.child[parents[node]]))
        node = parents[node]
    return branches[::-1]
