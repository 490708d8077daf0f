"""One binary tree as the arrays of scikit-learn's `tree_`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ..kernels.layout import NUMERIC, Array, Trees
from .draft import layers_of, parents_of, unpack
from .fitted import Fitted
from .reading import read_tree

LEAF, UNDEFINED = -1, -2


@dataclass(frozen=True)
class TreeArrays:
    """Nodes are numbered breadth first. `n_node_samples` of an ensemble's member counts draws."""

    node_count: int
    max_depth: int
    n_leaves: int
    n_features: int
    n_outputs: int
    children_left: Array
    children_right: Array
    feature: Array
    threshold: Array
    missing_go_to_left: Array
    n_node_samples: Array
    weighted_n_node_samples: Array
    value: Array  # (nodes, targets, classes or 1)
    apply: Callable[[Any], Array]


def true_goes_first(fitted: Fitted, are_flags: Array) -> Array:
    """By node, whether it sends the True of a column of False and True to its first child."""
    nodes = read_tree(fitted) if are_flags.any() else []
    found = np.zeros(len(are_flags), bool)
    for number in np.flatnonzero(are_flags):
        levels = fitted.schema.features[nodes[number].feature].levels
        found[number] = levels.index(True) in nodes[number].tests[0].conditions[0].levels
    return found


def tree_arrays(fitted: Fitted, apply: Callable[[Any], Array]) -> TreeArrays:
    draft = unpack(fitted.forest.trees)
    splits = draft.splits
    is_split = splits.n_branches > 0
    n_features = len(fitted.schema.features)
    columns = list(enumerate(fitted.schema.features))
    flags = [index for index, feature in columns if set(map(type, feature.levels)) == {bool}]
    numbers = [index for index, feature in columns if feature.kind == NUMERIC]
    are_flags = is_split & np.isin(splits.feature, flags)
    are_cuts = np.isin(splits.feature, numbers) & ~np.isnan(splits.threshold)
    are_plain = (are_flags | are_cuts) & (splits.n_branches == 2) & (splits.fallback >= 0)
    if (is_split & ~are_plain).any() or (np.diff(draft.lookups.lookup_start) > are_flags).any():
        raise AttributeError("tree_ can hold only plain cuts of numbers and booleans. Use nodes_.")
    swaps = true_goes_first(fitted, are_flags)
    views = [fitted.for_target(target) for target in range(len(fitted.targets))] or [fitted]
    value = np.zeros((len(is_split), len(views), max(view.width for view in views)))
    for place, view in enumerate(views):
        values = view.forest.trees.values.astype(np.float64)
        answers = view.objective.answers(values)
        value[:, place, : view.width] = (
            view.classes.in_sorted_order(answers) if view.classes else answers
        )
    weights = view.objective.weights(values)
    return TreeArrays(
        node_count=len(is_split),
        max_depth=len(layers_of(draft)) - 1,
        n_leaves=int(np.count_nonzero(~is_split)),
        n_features=n_features,
        n_outputs=len(views),
        children_left=np.where(is_split, draft.child + swaps, LEAF),
        children_right=np.where(is_split, draft.child + ~swaps, LEAF),
        feature=np.where(is_split, splits.feature, UNDEFINED),
        threshold=np.select([are_flags, is_split], [0.5, splits.threshold], UNDEFINED),
        missing_go_to_left=(is_split & (splits.fallback == swaps)).astype(np.uint8),
        n_node_samples=np.rint(weights if fitted.node_rows is None else fitted.node_rows).astype(
            np.int64
        ),
        weighted_n_node_samples=weights,
        value=value,
        apply=apply,
    )


def paths_to(trees: Trees, leaves: Array) -> csr_matrix:
    """(rows, all trees' nodes), with a 1 for each node on the way to the (rows, trees) leaves."""
    parents = parents_of(unpack(trees))
    rows = np.repeat(np.arange(len(leaves)), leaves.shape[1])
    steps = [np.stack([rows, (leaves + trees.node_start[:-1]).ravel()])]
    while steps[-1].size:
        rows, nodes = steps[-1][:, parents[steps[-1][1]] >= 0]
        steps.append(np.stack([rows, parents[nodes]]))
    rows, nodes = np.concatenate(steps, axis=1)
    return csr_matrix((np.ones(len(rows), np.int64), (rows, nodes)), (len(leaves), len(parents)))
