"""Predict a row or a few. The trees take their steps in turn, so that their waits overlap."""

import math

import numpy as np

from ..layout import Array, Trees
from ..prediction.exponentials import exponentiate, soften
from ..prediction.routing import branch_at, plain_probe
from ..prediction.voting import Votes, add_votes

TOGETHER = 32  # trees
NO_LINK, EXPONENTIAL, SOFTMAX = range(3)


def walk_trees(trees: Trees, X: Array, row: int, nodes: Array) -> None:
    """nodes (trees, rows) int32, out."""
    for first in range(0, len(nodes), TOGETHER):
        end = min(first + TOGETHER, len(nodes))
        for tree in range(first, end):
            nodes[np.uint64(tree), row] = 0
        is_moving = True
        while is_moving:
            is_moving = False
            for tree in range(first, end):
                at = np.uint64(tree)
                child = trees.child[np.uint64(trees.node_start[at] + nodes[at, row])]
                if child:
                    slot = np.uint64(trees.slot_start[at] + (child >> 1))
                    branch = branch_at(trees, tree, slot, plain_probe(X, row))  # type: ignore[arg-type]
                    if branch >= 0:
                        nodes[at, row] = child + branch
                        is_moving = True


def vote_on_few(trees: Trees, X: Array, nodes: Array, votes: Votes, link: int) -> bool:
    """Add all trees' votes, and apply the link. Returns False at once if a value is infinite."""
    for row in range(len(X)):
        for column in range(X.shape[1]):
            if math.isinf(X[row, column]):
                return False
        walk_trees(trees, X, row, nodes)
    add_votes(0, trees, 0, nodes, votes)
    for row in range(len(X)):
        if link == EXPONENTIAL:
            exponentiate(0, votes.totals[row])
        elif link == SOFTMAX:
            soften(row, votes.totals)
    return True
