"""Send rows of raw values down fitted trees."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.maths import count_below
from ..common.primitives import product
from ..layout import NOMINAL, SPREAD, STOP, Array, Lookups, Trees, WeightedSums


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


def sum_of(sums: WeightedSums, number: int, probe: Probe) -> float:
    """Missing if a term is, or if it overflows."""
    total = 0.0
    for term in range(sums.term_feature.shape[1]):
        feature = sums.term_feature[number, term]
        if feature >= 0:
            total += product(sums.term_weight[number, term], probed(probe, feature))
    return math.nan if math.isinf(total) else total


def fill_sums(row: int, X: Array, sums: WeightedSums, columns: Array) -> None:
    """columns (sums, rows) float64, out. One thread per row."""
    for number in range(len(columns)):
        columns[number, row] = sum_of(sums, number, plain_probe(X, row))


def look_up(lookups: Lookups, lookup: int, value: float, is_nominal: bool) -> int:
    if not math.isnan(value):
        end = lookups.entry_start[lookup + 1]
        first = lookups.entry_start[lookup]
        entry = first + int(value) if is_nominal else end  # right if no earlier level is absent
        if not first <= entry < end or lookups.entry_key[entry] != value:
            entry = count_below(lookups.entry_key, first, end, value)
        if entry < end and (lookups.entry_key[entry] == value or not is_nominal):
            return lookups.entry_branch[entry]
    return lookups.lookup_default[lookup]


def side_of_value(value: float, threshold: float) -> int:
    return int(value > threshold)


def order_of(trees: Trees, tree: int) -> Any:
    """The row of `ranks` that the tree reads."""
    return np.uint32(np.uint32(tree) % np.uint32(len(trees.ranks)))


def cut_side(trees: Trees, tree: int, slot: int, value: float) -> int:
    """The branch of a known value at a threshold. A level stands for its rank, if it has one."""
    number = np.float64(value)
    if trees.ranks.shape[1] and trees.rank_start[trees.feature[slot]] >= 0:
        place = trees.rank_start[trees.feature[slot]] + int(value)
        number = np.float64(trees.ranks[order_of(trees, tree), place])
    return side_of_value(number, trees.threshold[slot])


def branch_at(trees: Trees, tree: int, slot: int, probe: Probe) -> int:
    """The branch that a row takes at a split, or STOP or SPREAD."""
    feature = trees.feature[slot]
    threshold = trees.threshold[slot]
    lookups = trees.lookups
    n_columns = probe.X.shape[1]
    is_plain = feature < n_columns
    value = probed(probe, feature) if is_plain else sum_of(trees.sums, feature - n_columns, probe)
    if not (math.isnan(value) or math.isnan(threshold)):
        return cut_side(trees, tree, slot, value)
    if len(lookups.lookup_feature):
        for lookup in range(lookups.lookup_start[slot], lookups.lookup_start[slot + 1]):
            other = lookups.lookup_feature[lookup]
            branch = look_up(lookups, lookup, probed(probe, other), trees.kind[other] == NOMINAL)
            if branch >= 0:
                return branch
    if trees.fallback[slot] == SPREAD and not math.isnan(value):
        return STOP  # a known level that has no branch here
    return trees.fallback[slot]


def find_branches(item: int, trees: Trees, slot: int, X: Array, rows: Array, out: Array) -> None:
    """out (rows,) int64: `branch_at` in the first tree. One thread per row."""
    out[item] = branch_at(trees, 0, slot, plain_probe(X, rows[item]))


def descend(trees: Trees, tree: int, node: int, probe: Probe) -> tuple[int, int]:
    """Go down from a node as far as the whole row goes. Return that node, and STOP or SPREAD."""
    base = trees.node_start[tree]
    slots = trees.slot_start[tree]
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


def follow_heaviest(item: int, trees: Trees, X: Array, first_tree: int, nodes: Array) -> None:
    """Take spread rows on to a leaf by their largest fractions. One thread per tree and row."""
    member = item // nodes.shape[1]
    row = item % nodes.shape[1]
    tree = first_tree + member
    probe = plain_probe(X, row)
    base = trees.node_start[tree]
    node = int(nodes[member, row])
    while True:
        node, outcome = descend(trees, tree, node, probe)
        if outcome != SPREAD:
            break
        node, end = children_of(trees, tree, node)
        for sibling in range(node + 1, end):
            if weight_in(trees, base + sibling) > weight_in(trees, base + node):
                node = sibling
    nodes[member, row] = node
