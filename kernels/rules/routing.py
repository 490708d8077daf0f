"""Send rows of raw values down fitted trees, and add up the trees' votes."""

import math
from typing import NamedTuple

import numpy as np

from ..layout import NOMINAL, SPREAD, STOP, Array, Rules, Trees
from .maths import count_below
from .primitives import product

# What a member adds to the vote.
SHARES, WINNER, MEAN = range(3)
ABSTAINS = -1  # in place of a node, for a row that a member does not vote on


class Probe(NamedTuple):
    """A row on its way down a tree. It may borrow one feature's value from a donor row."""

    X: Array
    row: int
    borrowed: int
    donor: int


def plain_probe(X: Array, row: int) -> Probe:
    return Probe(X, row, -1, row)


def probed(probe: Probe, feature: int) -> float:
    row = probe.donor if feature == probe.borrowed else probe.row
    return np.float64(probe.X[np.uint64(row), np.uint32(feature)])


def follow_rule(rules: Rules, rule: int, value: float, is_nominal: bool) -> int:
    if not math.isnan(value):
        end = rules.entry_start[rule + 1]
        entry = count_below(rules.entry_key, rules.entry_start[rule], end, value)
        if entry < end and (rules.entry_key[entry] == value or not is_nominal):
            return rules.entry_branch[entry]
    return rules.rule_default[rule]


def side_of_value(value: float, threshold: float) -> int:
    return int(value > threshold)


def branch_at(trees: Trees, tree: int, slot: int, probe: Probe) -> int:
    """The branch that a row takes at a split, or STOP or SPREAD."""
    feature, threshold, rules = trees.feature[slot], trees.threshold[slot], trees.rules
    value = probed(probe, feature)
    if not (math.isnan(value) or math.isnan(threshold)):
        if trees.rank_start[feature] >= 0:
            value = float(trees.ranks[tree, trees.rank_start[feature] + int(value)])
        return side_of_value(value, threshold)
    if len(rules.rule_feature):
        for rule in range(rules.rule_start[slot], rules.rule_start[slot + 1]):
            other = rules.rule_feature[rule]
            branch = follow_rule(rules, rule, probed(probe, other), trees.kind[other] == NOMINAL)
            if branch >= 0:
                return branch
    if trees.fallback[slot] == SPREAD and not math.isnan(value):
        return STOP  # a known level that has no branch here
    return trees.fallback[slot]


def descend(trees: Trees, tree: int, node: int, probe: Probe) -> tuple[int, int]:
    """Go down from a node as far as the whole row goes. Return that node, and STOP or SPREAD."""
    base, slots = trees.node_start[tree], trees.slot_start[tree]
    while trees.child[base + node]:
        child = trees.child[base + node]
        branch = branch_at(trees, tree, slots + (child >> 1), probe)
        if branch < 0:
            return node, branch
        node = child + branch
    return node, STOP


def weight_in(trees: Trees, place: int) -> float:
    weight = 0.0
    for label in range(trees.values.shape[1]):
        weight += np.float64(trees.values[place, label])
    return weight


def children_of(trees: Trees, tree: int, node: int) -> tuple[int, int]:
    child = trees.child[trees.node_start[tree] + node]
    return child, child + trees.n_branches[trees.slot_start[tree] + (child >> 1)]


def add_shares(trees: Trees, tree: int, node: int, fraction: float, shares: Array) -> None:
    place = trees.node_start[tree] + node
    weight = weight_in(trees, place)
    if weight == 0.0:  # an empty branch answers as its parent
        place = trees.node_start[tree] + trees.parent[place]
        weight = weight_in(trees, place)
    for label in range(len(shares)):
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


def add_answer(trees: Trees, tree: int, node: int, probe: Probe, shares: Array) -> None:
    """Add the class shares for a row that has come down to `node`."""
    if len(trees.parent) and trees.child[trees.node_start[tree] + node]:
        add_spread_shares(trees, tree, node, probe, shares)
    else:
        add_shares(trees, tree, node, 1.0, shares)


def class_at(trees: Trees, tree: int, node: int, probe: Probe, scratch: Array) -> int:
    for label in range(len(scratch)):
        scratch[label] = 0.0
    add_answer(trees, tree, node, probe, scratch)
    return winner_of(scratch)


def add_votes(
    row: int,
    trees: Trees,
    X: Array,
    first_tree: int,
    nodes: Array,
    voting: int,
    says: Array,
    scratch: Array,
    votes: Array,
) -> None:
    """One thread per row adds the trees in order, so the rounding is the same everywhere.

    nodes    (some trees, rows) int32  in      from `find_nodes`, for the trees from `first_tree`
    says     (trees,) float64          in      the size of each WINNER vote
    scratch  as `votes`
    votes    (rows, classes or 1)      in/out
    """
    probe, own = plain_probe(X, row), votes[row]
    for member in range(nodes.shape[0]):
        tree, node = first_tree + member, nodes[member, row]
        if node == ABSTAINS:
            continue
        if voting == MEAN:
            own[0] += trees.values[trees.node_start[tree] + node, 1]
        elif voting == WINNER:
            own[class_at(trees, tree, node, probe, scratch[row])] += says[tree]
        else:
            add_answer(trees, tree, node, probe, own)


def follow_heaviest(item: int, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
    """Take spread rows on to a leaf by their largest fractions. One thread per tree and row."""
    member, row = item // nodes.shape[1], item % nodes.shape[1]
    tree, probe = first_tree + member, plain_probe(X, row)
    base, node = trees.node_start[tree], int(nodes[member, row])
    while True:
        node, outcome = descend(trees, tree, node, probe)
        if outcome != SPREAD:
            break
        node, end = children_of(trees, tree, node)
        for sibling in range(node + 1, end):
            if weight_in(trees, base + sibling) > weight_in(trees, base + node):
                node = sibling
    nodes[member, row] = node
