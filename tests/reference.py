"""A slow tree builder that is plainly right: every cut of every column, in exact arithmetic."""

from fractions import Fraction

import numpy as np


def impurity(y, weights, classifies):
    """Weight times Gini, or the sum of squares."""
    total = sum(weights)
    if classifies:
        return total - Fraction(sum(sum(weights[y == c]) ** 2 for c in set(y)), total)
    mean = Fraction(sum(weights * y), total)
    return sum(weights * (y - mean) ** 2)


def cuts(column):
    """Each threshold and side for missing values, in the order that breaks ties."""
    values = np.unique(column[~np.isnan(column)])
    has_gaps = np.isnan(column).any()
    for threshold in values[:-1] / 2 + values[1:] / 2:
        for missing_left in (False, True) if has_gaps else (False,):
            yield threshold, (column <= threshold) | (np.isnan(column) & missing_left)
    if has_gaps and len(values):
        yield np.inf, ~np.isnan(column)


def grow(X, y, weights, classifies, max_depth=None, min_samples_leaf=1):
    """Nested (column, threshold, left, right), with a leaf's weight in place of a subtree.

    y and the weights must be integers.
    """
    y, weights, best = y.astype(object), weights.astype(object), None
    if max_depth != 0 and len(set(y)) > 1:
        for column in range(X.shape[1]):
            for threshold, left in cuts(X[:, column]):
                if min(left.sum(), (~left).sum()) >= min_samples_leaf:
                    loss = sum(
                        impurity(y[side], weights[side], classifies) for side in (left, ~left)
                    )
                    if best is None or loss < best[0]:
                        best = loss, column, threshold, left
    if best is None:
        return sum(weights)
    _, column, threshold, left = best
    deeper = max_depth and max_depth - 1
    children = (
        grow(X[s], y[s], weights[s], classifies, deeper, min_samples_leaf) for s in (left, ~left)
    )
    return column, threshold, *children


def nested(tree, node=0, nodes=None):
    """A fitted tree in the same form."""
    nodes = tree.nodes_ if nodes is None else nodes
    record = nodes[node]
    if record["is_leaf"]:
        return record["weight"]
    children = (nested(tree, child, nodes) for child in np.flatnonzero(nodes["parent"] == node))
    return int(record["feature"][1:]), record["threshold"], *children
