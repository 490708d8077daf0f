"""Add up the votes of the nodes that rows have come down to."""

import numpy as np

from ..layout import SPREAD, Array, Trees
from .primitives import product
from .routing import Probe, branch_at, children_of, descend, plain_probe, weight_in

# What a member adds to the vote.
SHARES, WINNER, MEAN = range(3)
ABSTAINS = -1  # in place of a node, for a row that a member does not vote on


def add_shares(trees: Trees, tree: int, node: int, fraction: float, shares: Array) -> None:
    place: Array = np.uint64(trees.node_start[tree] + node)
    weight = weight_in(trees, place)
    if weight == 0.0:  # an empty branch answers as its parent
        place = np.uint64(trees.node_start[tree] + trees.parent[place])
        weight = weight_in(trees, place)
    for label in range(trees.values.shape[1]):
        shares[label] += product(fraction, np.float64(trees.values[place, label]) / weight)


def add_spread_shares(trees: Trees, tree: int, top: int, probe: Probe, shares: Array) -> None:
    """Visit every leaf that part of the row reaches. Parent links stand in for a stack."""
    base, slots = trees.node_start[tree], trees.slot_start[tree]
    node, fraction = top, 1.0
    while True:
        node, outcome = descend(trees, tree, node, probe)
        if outcome == SPREAD:
            fork, following = node, trees.child[base + node]
        else:
            add_shares(trees, tree, node, fraction, shares)
            fork, following = -1, 0
        while True:
            if fork >= 0:
                end = children_of(trees, tree, fork)[1]
                while following < end and weight_in(trees, base + following) == 0.0:
                    following += 1
                if following < end:
                    break
                node = fork
            if node == top:
                return
            parent, fork = trees.parent[base + node], -1
            if branch_at(trees, tree, slots + (trees.child[base + parent] >> 1), probe) == SPREAD:
                fraction /= weight_in(trees, base + node) / weight_in(trees, base + parent)
                fork, following = parent, node + 1
            node = parent
        node = following
        fraction *= weight_in(trees, base + node) / weight_in(trees, base + fork)


def winner_of(shares: Array) -> int:
    winner = 0
    for label in range(1, len(shares)):
        if shares[label] > shares[winner]:
            winner = label
    return winner


def find_shares(trees: Trees, tree: int, node: int, probe: Probe, shares: Array) -> None:
    """The class shares of a row that has come down to `node`, and may spread from there."""
    for label in range(len(shares)):
        shares[label] = 0.0
    add_spread_shares(trees, tree, node, probe, shares)


def add_votes(
    item: int,
    trees: Trees,
    first_tree: int,
    nodes: Array,
    voting: int,
    says: Array,
    votes: Array,
    span: int,
) -> None:
    """For trees that route whole rows. A thread adds them in order for each of its `span` rows.

    nodes  (some trees, rows) int32  in      from `find_nodes`, for the trees from `first_tree`
    says   (trees,) float64          in      the size of each WINNER vote
    votes  (rows, classes or 1)      in/out
    """
    first, end = np.uint64(item * span), np.uint64(min(item * span + span, len(votes)))
    for member in range(nodes.shape[0]):
        tree, reached = first_tree + member, nodes[member]
        values = trees.values[trees.node_start[tree] :]
        for row in range(first, end):
            node, own = reached[row], votes[row]
            if node == ABSTAINS:
                continue
            if voting == MEAN:
                own[0] += values[np.uint32(node), 1]
            elif voting == WINNER:
                own[winner_of(values[np.uint32(node)])] += says[tree]
            else:
                add_shares(trees, tree, node, 1.0, own)


def add_spread_votes(
    row: int,
    trees: Trees,
    first_tree: int,
    nodes: Array,
    voting: int,
    says: Array,
    votes: Array,
    X: Array,
    scratch: Array,
) -> None:
    """`add_votes` for C4.5, apart so that forests need not compile it. `scratch` is as `votes`."""
    own, shares = votes[row], scratch[row]
    for member in range(nodes.shape[0]):
        tree, node = first_tree + member, nodes[member, row]
        if node == ABSTAINS:
            continue
        find_shares(trees, tree, node, plain_probe(X, row), shares)
        if voting == WINNER:
            own[winner_of(shares)] += says[tree]
        else:
            for label in range(len(shares)):
                own[label] += shares[label]
