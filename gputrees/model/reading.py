"""One tree as plain records: the single reading of the flat arrays that every export uses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.schema import Feature
from ..kernels.layout import NOMINAL, NUMERIC, SPREAD, STOP, Array
from .draft import Draft, parents_of, unpack
from .fitted import Fitted
from .forest import split_gains

Range = tuple[float, float]  # above the first, up to the second


@dataclass(frozen=True)
class Condition:
    """The known values of a feature that take a branch: ranges of numbers, or level numbers."""

    feature: int
    ranges: tuple[Range, ...] = ()
    levels: tuple[int, ...] = ()


class Test(NamedTuple):
    conditions: list[Condition]  # by branch
    agreement: float


@dataclass
class Node:
    number: int
    parent: int  # -1 for the root
    depth: int
    weight: float
    values: Array  # class weights in the order of ties; or weight, mean and sum of squares
    answer: Array  # class shares in that order; or the mean alone
    rows: float | None = None  # known only in a lone tree
    children: Sequence[int] = range(0)
    tests: list[Test] = field(default_factory=list)  # the split, then its surrogates
    fallback: int = STOP  # for a row that no test routes: a branch, STOP or SPREAD
    threshold: float = math.nan
    ranks: Array = None  # of all its feature's levels, if the split is a cut of their order
    rank_threshold: float = math.nan
    score: float = math.nan
    p_value: float = math.nan

    @property
    def feature(self) -> int:
        return self.tests[0].conditions[0].feature

    @property
    def spreads(self) -> bool:
        return self.fallback == SPREAD


def conditions_from(
    index: int, feature: Feature, keys: list[float], branches: list[int], n_branches: int
) -> list[Condition]:
    """From entries as `Lookups` has them."""
    parts: list[list[Any]] = [[] for _ in range(n_branches)]
    for low, key, branch in zip([-math.inf, *keys], keys, branches, strict=False):
        if feature.kind == NOMINAL:
            parts[branch].append(int(key))
        elif feature.kind == NUMERIC:
            parts[branch] += [(low, key)] * (low < key)
        else:
            first, last = (
                math.floor(min(max(bound, -1), len(feature.levels) - 1)) for bound in (low, key)
            )
            parts[branch] += range(first + 1, last + 1)
    name = "ranges" if feature.kind == NUMERIC else "levels"
    return [Condition(index, **{name: tuple(part)}) for part in parts]


class LevelOrders:
    """One tree's cuts of levels. A split lists only those levels that can reach its node."""

    def __init__(self, fitted: Fitted, tree: int) -> None:
        self._fitted = fitted
        self._tree = tree
        self._orders: dict[int, tuple[Array, Array, Array]] = {}
        self._spans: dict[int, dict[int, tuple[int, int]]] = {}  # by node, then feature

    def _order(self, index: int) -> tuple[Array, Array, Array]:
        """The levels by ascending rank, those ranks, and the ranks by level."""
        if index not in self._orders:
            trees = self._fitted.forest.trees
            ranks = np.arange(len(self._fitted.split_schema.features[index].levels))
            if trees.rank_start[index] >= 0:
                ranks = trees.ranks[self._tree % len(trees.ranks), trees.rank_start[index] + ranks]
            order = np.argsort(ranks, kind="stable")
            self._orders[index] = order, ranks[order], ranks
        return self._orders[index]

    def complete(self, node: Node) -> None:
        """Give the levels that a set does not list to the branch that they take."""
        conditions = node.tests[0].conditions
        index = conditions[0].feature
        order = self._order(index)[0]
        first, end = self._spans.get(node.number, {}).get(index, (0, len(order)))
        is_listed = np.isin(
            reached := np.sort(order[first:end]), conditions[1 - node.fallback].levels
        )
        conditions[node.fallback] = Condition(index, levels=tuple(reached[~is_listed].tolist()))

    def pass_on(self, node: Node) -> None:
        self._spans.update(dict.fromkeys(node.children, self._spans.get(node.number, {})))

    def cut(self, node: Node, index: int, threshold: float) -> list[Condition]:
        (order, ranks, node.ranks) = self._order(index)
        spans = self._spans.get(node.number, {})
        node.rank_threshold = threshold
        first, end = spans.get(index, (0, len(order)))
        middle = first + int(np.count_nonzero(ranks[first:end] <= threshold))
        sides = (first, middle), (middle, end)
        for child, side in zip(node.children, sides, strict=False):
            self._spans[child] = spans | {index: side}
        return [Condition(index, levels=tuple(np.sort(order[a:b]).tolist())) for a, b in sides]


def add_split(fitted: Fitted, orders: LevelOrders, draft: Draft, node: Node) -> None:
    number = node.number
    splits = draft.splits
    lookups = draft.lookups
    n_branches = int(splits.n_branches[number])
    index = int(splits.feature[number])
    node.children = range(draft.child[number], draft.child[number] + n_branches)
    node.fallback = int(splits.fallback[number])
    node.p_value = math.exp(splits.log_p[number])
    feature = fitted.split_schema.features[index]
    threshold = float(splits.threshold[number])
    orders.pass_on(node)
    if not math.isnan(threshold) and feature.kind == NUMERIC:
        conditions = conditions_from(index, feature, [threshold, math.inf], [0, 1], 2)
        node.tests.append(Test(conditions, 1.0))
        node.threshold = threshold
    elif not math.isnan(threshold):
        node.tests.append(Test(orders.cut(node, index, threshold), 1.0))
    for lookup in range(*lookups.lookup_start[number : number + 2]):
        index = int(lookups.lookup_feature[lookup])
        entries = slice(*lookups.entry_start[lookup : lookup + 2])
        keys = lookups.entry_key[entries].tolist()
        branches = lookups.entry_branch[entries].tolist()
        conditions = conditions_from(
            index, fitted.split_schema.features[index], keys, branches, n_branches
        )
        node.tests.append(Test(conditions, float(lookups.lookup_agreement[lookup])))
        if len(node.tests) == 1 and n_branches == len(keys) == 2 and conditions[0].ranges:
            node.threshold = keys[0]
        if lookups.lookup_default[lookup] >= 0:
            node.fallback = int(lookups.lookup_default[lookup])
        if fitted.criterion == "newton":
            orders.complete(node)


def read_tree(fitted: Fitted, tree: int = 0) -> list[Node]:
    """The nodes in their numbered order, which is breadth first."""
    trees = fitted.forest.part(tree, tree + 1).trees
    draft = unpack(trees)
    nodes = list[Node]()
    orders = LevelOrders(fitted, tree)
    weights = fitted.objective.weights(draft.values)
    answers = fitted.objective.answers(draft.values)
    scores = (
        draft.splits.score if trees.is_detailed else split_gains(draft, fitted.params) / weights
    )
    for number, parent in enumerate(parents_of(draft).tolist()):
        values = draft.values[number]
        weight = float(weights[number])
        answer = answers[number] if weight else nodes[parent].answer
        nodes.append(
            Node(number, parent, nodes[parent].depth + 1 if number else 0, weight, values, answer)
        )
        if fitted.node_rows is not None:
            nodes[-1].rows = float(fitted.node_rows[number])
        if draft.splits.n_branches[number]:
            nodes[-1].score = float(scores[number])
            add_split(fitted, orders, draft, nodes[-1])
    return nodes


def depth_first(nodes: list[Node], max_depth: int | None = None) -> list[Node]:
    listed = []
    waiting = [0]
    while waiting:
        listed.append(nodes[waiting.pop()])
        if listed[-1].depth != max_depth:
            waiting += reversed(listed[-1].children)
    return listed


def branch_into(nodes: list[Node], node: Node) -> tuple[Node, int]:
    """The parent, and which of its branches leads to the node."""
    parent = nodes[node.parent]
    return parent, node.number - parent.children[0]


def meet(a: Condition, b: Condition) -> Condition:
    """The values that satisfy two conditions on one feature."""
    pairs = ((max(x[0], y[0]), min(x[1], y[1])) for x in a.ranges for y in b.ranges)
    ranges = tuple(pair for pair in pairs if pair[0] < pair[1])
    levels = set(b.levels)
    return replace(a, ranges=ranges, levels=tuple(level for level in a.levels if level in levels))
