"""Grow whole trees of plain cuts on one thread, depth first, so a subtree stays in the cache.

The trees equal those that the breadth-first engine grows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.columns import Column, narrow_place, store, tree_column
from ..common.primitives import outlined
from ..common.randomness import child_key, feature_walk
from ..layout import Array, Samples, Search, Span, Trees
from ..objectives.interface import objective
from ..objectives.scoring import node_weight
from ..splitters.interface import splitter
from ..splitters.limits import limits_of
from ..stages.nodes import may_split, sum_weights
from ..stages.partition import side_of_code
from ..stages.selection import gains_enough
from .intrinsics import copy_items, prefetch
from .scoring import Cut, Node, Walk, lead_for

NUMBER, FIRST, END, DEPTH = range(4)


class Stack(NamedTuple):
    """Nodes that wait their turn, and room to partition one."""

    nodes: Array  # (depth, 4) int64, from NUMBER
    keys: Array  # (depth,) uint64
    totals: Array  # (depth, columns) int64
    bounds: Array  # (2 * targets,) float64
    spare_row: Array
    spare_packed: Array
    queue: Array  # (nodes,) int32
    stop: Array  # (1,) bool, which another thread may set


@outlined
def part_rows(samples: Samples, column: Column, cut: Cut, node: Span, stack: Stack) -> Array:
    """Stable, so rows stay in memory order, and free of branches. Returns the left side's end."""
    rows = samples.row
    spare_row = stack.spare_row
    packed = samples.packed
    spare_packed = stack.spare_packed
    n_right = np.uint64(0)
    ahead = rows[lead_for(rows, node.end) :]
    for i in range(np.uint64(node.first), np.uint64(node.end)):
        prefetch(column.narrow, narrow_place(column, ahead[i]))
        row = rows[i]
        own = packed[i]
        side = side_of_code(store.node_code(column, row), cut.low, column.missing, cut.fallback)
        rows[i - n_right] = spare_row[n_right] = row
        packed[i - n_right] = spare_packed[n_right] = own
        n_right += np.uint64(side)
    middle = np.uint64(node.end) - n_right
    copy_items(spare_row, rows[middle:], n_right)
    copy_items(spare_packed, packed[middle:], n_right)
    return np.int64(middle)


@outlined
def sum_node(search: Search, node: Span, totals: Array, bounds: Array) -> None:
    for column in range(len(totals)):
        totals[column] = 0
    for place in range(0, len(bounds), 2):
        bounds[place] = math.inf
        bounds[place + 1] = -math.inf
    sum_weights(search.samples, node.first, node.end, totals)
    objective.bound_targets(search, node, bounds)
    objective.fill_amounts(search, node, bounds, totals)


def push(stack: Stack, top: int, number: int, node: Span, depth: int, key: Array) -> None:
    stack.nodes[top, NUMBER] = number
    stack.nodes[top, FIRST] = node.first
    stack.nodes[top, END] = node.end
    stack.nodes[top, DEPTH] = depth
    stack.keys[top] = key


def record_split(
    search: Search, draft: Trees, number: int, child: int, cut: Cut, key: Array
) -> None:
    slot = child >> 1
    draft.child[number] = child
    draft.feature[slot] = cut.feature
    draft.fallback[slot] = cut.fallback
    draft.threshold[slot] = splitter.place_threshold(search, key, cut.feature, cut.low, cut.high)


def grow_tree(search: Search, tree: int, room: Any, stack: Stack, draft: Trees) -> None:
    """Write the tree to `draft`, its nodes in the order they were made."""
    params = search.params
    roots = search.layer
    push(stack, 0, 0, Span(roots.start[tree], roots.start[tree + 1]), 0, roots.key[tree])
    top = 0
    n_nodes = 1
    tree_weight = tree_risk = 0.0
    while top >= 0 and not stack.stop[0]:
        number = stack.nodes[top, NUMBER]
        first, end = stack.nodes[top, FIRST], stack.nodes[top, END]
        depth = stack.nodes[top, DEPTH]
        key = stack.keys[top]
        totals = stack.totals[top]
        top -= 1
        if depth == 0 or objective.n_amounts:  # a parent's search gives only the weights
            sum_node(search, Span(first, end), totals, stack.bounds)
        weight, risk = objective.describe(params, totals, stack.bounds, draft.values[number])
        if depth == 0:
            tree_weight = weight
            tree_risk = risk
        draft.child[number] = 0
        if depth == params.max_depth or not may_split(params, end - first, weight, risk, tree_risk):
            continue

        node = Node(
            tree, key, first, end, totals, node_weight(totals), limits_of(params, tree_weight)
        )
        start, stride = feature_walk(params, search.batch, key)
        store.open_search(search, node, room)
        cut = store.best_cut(search, node, Walk(search.batch.features[tree], start, stride), room)
        per_amount = objective.target_per_amount(stack.bounds, node.weight)
        if not gains_enough(params, cut.gain, per_amount, tree_weight):
            continue

        record_split(search, draft, number, n_nodes, cut, key)
        middle = first
        if depth + 1 < params.max_depth or objective.n_amounts:
            column = tree_column(search, tree, cut.feature)
            middle = part_rows(search.samples, column, cut, Span(first, end), stack)
        for own in range(len(totals)):
            left = room.cuts.best_left[own] if totals[own] else 0
            stack.totals[top + 2, own] = left
            totals[own] -= left
        push(stack, top + 1, n_nodes + 1, Span(middle, end), depth + 1, child_key(key, 1))
        push(stack, top + 2, n_nodes, Span(first, middle), depth + 1, child_key(key, 0))
        top += 2
        n_nodes += 2


def write_breadth_first(draft: Trees, queue: Array, tree: int, out: Trees) -> None:
    base = out.node_start[tree]
    slots = out.slot_start[tree]
    queue[0] = node = 0
    n_nodes = 1
    while node < n_nodes:
        drafted = queue[node]
        child = draft.child[drafted]
        out.child[base + node] = n_nodes if child else 0
        for column in range(out.values.shape[1]):
            out.values[base + node, column] = draft.values[drafted, column]
        if child:
            slot = slots + (n_nodes >> 1)
            out.feature[slot] = draft.feature[child >> 1]
            out.threshold[slot] = draft.threshold[child >> 1]
            out.fallback[slot] = draft.fallback[child >> 1]
            queue[n_nodes] = child
            queue[n_nodes + 1] = child + 1
            n_nodes += 2
        node += 1
    out.node_start[tree + 1] = base + n_nodes
    out.slot_start[tree + 1] = slots + (n_nodes >> 1)


def grow_trees(search: Search, room: Any, stack: Stack, draft: Trees, out: Trees) -> None:
    """Grow a tree from each root in `search.layer`, until `stack.stop` is set."""
    for tree in range(len(search.layer.tree)):
        grow_tree(search, tree, room, stack, draft)
        if stack.stop[0]:
            return
        write_breadth_first(draft, stack.queue, tree, out)
