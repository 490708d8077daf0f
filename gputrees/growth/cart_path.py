"""The prices at which rpart's cost-complexity pruning takes each split away."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.layout import Array, Trees
from ..kernels.objectives.interface import Objective
from ..model.draft import Draft, layers_of, parents_of, repack, unpack
from ..model.editing import collapsed
from ..model.fitted import Fitted

ROUNDING = 1e-9  # so that a price read from the table prunes its own splits
CP_TABLE = np.dtype(
    [("cp", float), ("nsplit", int), ("rel_error", float), ("xerror", float), ("xstd", float)]
)


class PruningPath(NamedTuple):
    """A batch of trees, and the price per split at which each node would stop splitting."""

    trees: Trees
    draft: Draft
    risks: Array
    complexity: Array  # 0 for a leaf


def risks_of(objective: Objective, values: Array, costs: Array) -> Array:
    """`costs` is as in `Classes`."""
    return (
        objective.risks(values)
        if costs is None
        else (values[:, :, None] * costs).sum(axis=1).min(axis=1)
    )


def complexities(draft: Draft, parents: Array, risks: Array, floors: Array) -> Array:
    """rpart's single upward pass, which is close to, but not, weakest-link pruning."""
    layers = layers_of(draft)
    complexity = np.zeros(len(risks))
    leaf_risks = risks.copy()
    n_splits = np.zeros(len(risks))
    for layer in reversed(layers):
        nodes = layer[draft.splits.n_branches[layer] > 0]
        left = draft.child[nodes]
        left_is_weaker = complexity[left] < complexity[left + 1]
        children = np.stack([left + ~left_is_weaker, left + left_is_weaker])
        below = leaf_risks[children]
        splits = n_splits[children]
        for side in range(3):
            saving = (risks[nodes] - (below[0] + below[1])) / (splits[0] + splits[1] + 1)
            if side < 2:
                collapses = saving > complexity[children[side]]
                below[side, collapses] = risks[children[side, collapses]]
                splits[side, collapses] = 0
        pays = saving > floors[draft.tree[nodes]]
        nodes = nodes[pays]
        complexity[nodes] = saving[pays]
        leaf_risks[nodes] = below.sum(axis=0)[pays]
        n_splits[nodes] = splits.sum(axis=0)[pays] + 1
    for layer in layers[1:]:
        complexity[layer] = np.minimum(complexity[layer], complexity[parents[layer]])
    return complexity


def pruned_at(fitted: Fitted, cp: float) -> Fitted:
    """A lone tree without the splits that save no more than that share of the root's risk."""
    trees = fitted.forest.trees
    draft = unpack(trees)
    risks = risks_of(fitted.objective, draft.values, fitted.classes and fitted.classes.costs)
    parents = parents_of(draft)
    stays_split = complexities(draft, parents, risks, np.zeros(1)) > cp * risks[0] * (1 + ROUNDING)
    return collapsed(fitted, stays_split)


def list_prices(path: PruningPath, tree: int, cp: float) -> Array:
    """One tree's cp table, in units of risk, with nothing validated yet."""
    nodes = np.arange(*path.trees.node_start[tree : tree + 2])
    risk = path.risks[nodes[0]]
    nodes = nodes[path.complexity[nodes] > 0]
    left = path.draft.child[nodes]
    savings = path.risks[nodes] - (path.risks[left] + path.risks[left + 1])
    prices, step = np.unique(-path.complexity[nodes], return_inverse=True)
    table = np.zeros(len(prices) + 1, CP_TABLE)
    table["cp"] = [*-prices, cp * risk]
    table["xerror"] = np.nan
    table["xstd"] = np.nan
    table["nsplit"][1:] = np.cumsum(np.bincount(step))
    table["rel_error"] = risk - np.cumsum([0.0, *np.bincount(step, savings)])
    return table


def in_shares(table: Array) -> Array:
    """Of the root's risk, in place."""
    risk = table["rel_error"][0]
    for name in ("cp", "rel_error", "xerror", "xstd"):
        table[name] /= risk or 1.0
    return table


def table_of(fitted: Fitted, cp: float) -> Array:
    """The cp table of a lone tree as it stands, with nothing validated."""
    costs = fitted.classes and fitted.classes.costs
    path = path_above(fitted.forest.trees, fitted.objective, costs, np.zeros_like)
    table = in_shares(list_prices(path, 0, cp))
    table["cp"][-1] = min(cp, *table["cp"] / 2) if (table["cp"][:-1] <= cp).any() else cp
    return table


def path_above(
    trees: Trees, objective: Objective, costs: Array, floors_of: Callable[[Array], Array]
) -> PruningPath:
    """Without the splits that save no more than their trees' floors, given the roots' risks."""
    draft = unpack(trees)
    parents = parents_of(draft)
    risks = risks_of(objective, draft.values, costs)
    complexity = complexities(draft, parents, risks, floors_of(risks[trees.node_start[:-1]]))
    is_kept = (parents < 0) | (complexity[parents] > 0)
    trees = repack(draft, trees, complexity > 0)
    return PruningPath(trees, unpack(trees), risks[is_kept], complexity[is_kept])
