"""Add up the votes of the nodes that rows have come down to."""

from typing import NamedTuple

import numpy as np

from ..common.primitives import product
from ..layout import SPREAD, Array, Trees
from ..objectives import mean
from .routing import Probe, branch_at, children_of, descend, plain_probe, weight_in

# What a member adds to the vote.
SHARES, WINNER, MEAN, STEP = range(4)
ABSTAINS = -1  # in place of a node, for a row that a member does not vote on


class Votes(NamedTuple):
    """A running count of votes."""

    kind: int  # SHARES, WINNER, MEAN or STEP
    weights: Array  # (trees,) float64, the size of each WINNER vote
    totals: Array  # (rows, classes or 1) float64, in/out
    span: int  # the rows that one thread takes
    sole_class: Array  # (nodes,) int16, a leaf's only class or else -1; may be empty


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
    base = trees.node_start[tree]
    slots = trees.slot_start[tree]
    node = top
    fraction = 1.0
    while True:
        node, outcome = descend(trees, tree, node, probe)
        if outcome == SPREAD:
            fork = node
            following = trees.child[base + node]
        else:
            add_shares(trees, tree, node, fraction, shares)
            fork = -1
            following = 0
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
            parent = trees.parent[base + node]
            fork = -1
            if branch_at(trees, tree, slots + (trees.child[base + parent] >> 1), probe) == SPREAD:
                fraction /= weight_in(trees, base + node) / weight_in(trees, base + parent)
                fork = parent
                following = node + 1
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


def add_leaf_shares(leaf: Array, n_classes: int, shares: Array) -> None:
    """Only C4.5 has leaves of no weight."""
    weight = 0.0
    for label in range(n_classes):
        weight += np.float64(leaf[label])
    for label in range(n_classes):
        shares[label] += np.float64(leaf[label]) / weight


def add_means(reached: Array, means: Array, totals: Array) -> None:
    for row in range(len(reached)):
        if reached[row] != ABSTAINS:
            totals[row] += means[np.uint32(reached[row])]


def add_winners(reached: Array, values: Array, weight: float, totals: Array) -> None:
    for row in range(len(reached)):
        if reached[row] != ABSTAINS:
            totals[row, winner_of(values[np.uint32(reached[row])])] += weight


def add_two_shares(reached: Array, values: Array, totals: Array) -> None:
    """A constant length unrolls the loops."""
    for row in range(len(reached)):
        if reached[row] != ABSTAINS:
            add_leaf_shares(values[np.uint32(reached[row])], 2, totals[row])


def add_many_shares(reached: Array, values: Array, sole_class: Array, totals: Array) -> None:
    for row in range(len(reached)):
        if reached[row] == ABSTAINS:
            continue
        node = np.uint32(reached[row])
        if len(sole_class) and sole_class[node] >= 0:
            totals[row, np.uint32(sole_class[node])] += 1.0
        else:
            add_leaf_shares(values[node], values.shape[1], totals[row])


def add_votes(item: int, trees: Trees, first_tree: int, nodes: Array, votes: Votes) -> None:
    """For trees that route whole rows. A thread adds them in order for each of its rows.

    nodes  (some trees, rows) int32  in  from `find_nodes`, for the trees from `first_tree`
    """
    first, end = item * votes.span, (item + 1) * votes.span
    totals = votes.totals[first:end]
    width = totals.shape[1]
    for member in range(nodes.shape[0]):
        tree = first_tree + member
        reached = nodes[member][first:end]
        values = trees.values[trees.node_start[tree] :]
        if votes.kind == STEP:
            scores = totals[:, tree % width if width > 2 else width - 1]
            add_means(reached, values[:, mean.MEAN], scores)
        elif votes.kind == MEAN:
            for target in range(width):
                add_means(reached, values[:, mean.MEAN + target], totals[:, target])
        elif votes.kind == WINNER:
            add_winners(reached, values, votes.weights[tree], totals)
        elif values.shape[1] == 2:
            add_two_shares(reached, values, totals)
        else:
            add_many_shares(reached, values, votes.sole_class[trees.node_start[tree] :], totals)


def add_spread_votes(
    row: int, trees: Trees, first_tree: int, nodes: Array, votes: Votes, rows: tuple[Array, Array]
) -> None:
    """`add_votes` for C4.5, apart so that forests need not compile it. One thread per row.

    rows  the raw values, and scratch like `votes.totals`
    """
    X, scratch = rows
    row_totals = votes.totals[row]
    shares = scratch[row]
    for member in range(nodes.shape[0]):
        tree = first_tree + member
        node = nodes[member, row]
        if node == ABSTAINS:
            continue
        find_shares(trees, tree, node, plain_probe(X, row), shares)
        if votes.kind == WINNER:
            row_totals[winner_of(shares)] += votes.weights[tree]
        else:
            for label in range(len(shares)):
                row_totals[label] += shares[label]
