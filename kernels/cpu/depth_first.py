"""Grow whole trees of plain cuts on one thread, depth first, so a subtree stays in the cache.

The trees equal those that the level-by-level engine grows.
"""

import math
from typing import NamedTuple

import numpy as np

from ..layout import NARROW_CODES, Array, Samples, Search, Trees
from ..rules.columns import Column, code_in, narrow_place, tree_column
from ..rules.cuts import threshold_between
from ..rules.nodes import (
    bound_targets,
    describe,
    least_leaf_weight,
    may_split,
    node_weight,
    scale_targets,
    sum_weights,
)
from ..rules.partition import side_of_code
from ..rules.randomness import child_key, feature_walk
from ..rules.selection import gains_enough, target_per_amount
from .intrinsics import prefetch
from .node_search import Cut, Listing, Node, Walk, best_node_cut
from .tabulate import AHEAD, Scratch


class Stack(NamedTuple):
    """Nodes that wait their turn, and room to partition one."""

    nodes: Array  # (depth, 4) int64: number, first sample, end, depth
    keys: Array  # (depth,) uint64
    totals: Array  # (depth, columns) int64
    bounds: Array  # (2,) float64
    spare_row: Array
    spare_load: Array
    queue: Array  # (nodes,) int32


def part_rows(
    samples: Samples, column: Column, cut: Cut, first: int, end: int, stack: Stack
) -> Array:
    """Stable, so rows stay in memory order, and free of branches. Returns the left side's end."""
    rows, loads, spare_row, spare_load = (
        samples.row,
        samples.load,
        stack.spare_row,
        stack.spare_load,
    )
    middle, n_right, last = np.uint64(first), np.uint64(0), np.uint64(end - 1)
    for i in range(np.uint64(first), np.uint64(end)):
        prefetch(column.narrow, narrow_place(column, rows[min(i + np.uint64(2 * AHEAD), last)]))
        row, load = rows[i], loads[i]
        side = np.uint64(side_of_code(code_in(column, row), cut.low, column.missing, cut.fallback))
        rows[middle], loads[middle], spare_row[n_right], spare_load[n_right] = row, load, row, load
        middle, n_right = middle + (side ^ np.uint64(1)), n_right + side
    for i in range(n_right):
        rows[middle + np.uint64(i)], loads[middle + np.uint64(i)] = spare_row[i], spare_load[i]
    return np.int64(middle)


def partition(search: Search, tree: int, cut: Cut, first: int, end: int, stack: Stack) -> int:
    column = tree_column(search, tree, cut.feature)
    if column.missing < NARROW_CODES:  # a loop of its own lets the compiler drop the test
        return part_rows(search.samples, column, cut, first, end, stack)
    return part_rows(search.samples, column, cut, first, end, stack)


def sum_node(
    search: Search, first: int, end: int, target: Array, totals: Array, bounds: Array
) -> None:
    for column in range(len(totals)):
        totals[column] = 0
    sum_weights(search.samples, first, end, totals)
    if len(target):
        bounds[0], bounds[1] = math.inf, -math.inf
        bound_targets(search.samples, first, end, target, bounds)
        scale_targets(search.samples, first, end, target, bounds, totals)


def push(stack: Stack, top: int, number: int, first: int, end: int, depth: int, key: Array) -> None:
    own = stack.nodes[top]
    own[0], own[1], own[2], own[3], stack.keys[top] = number, first, end, depth, key


def grow_tree(
    search: Search,
    tree: int,
    target: Array,
    scratch: Scratch,
    listing: Listing,
    stack: Stack,
    draft: Trees,
    stop: Array,
) -> None:
    """Write the tree to `draft`, its nodes in the order they were made."""
    recipe, roots = search.recipe, search.level
    push(stack, 0, 0, roots.start[tree], roots.start[tree + 1], 0, roots.key[tree])
    top, n_nodes, tree_weight, tree_risk = 0, 1, 0.0, 0.0
    while top >= 0 and not stop[0]:
        number, first, end, depth = (
            stack.nodes[top, 0],
            stack.nodes[top, 1],
            stack.nodes[top, 2],
            stack.nodes[top, 3],
        )
        key, totals, left_totals = stack.keys[top], stack.totals[top], stack.totals[top + 1]
        top -= 1
        if depth == 0 or len(target):
            sum_node(search, first, end, target, totals, stack.bounds)
        weight, risk = describe(recipe, totals, stack.bounds, draft.values[number])
        if depth == 0:
            tree_weight, tree_risk = weight, risk
        draft.child[number] = 0
        if depth == recipe.max_depth or not may_split(recipe, end - first, weight, risk, tree_risk):
            continue
        weight, least = node_weight(recipe, totals), least_leaf_weight(recipe, tree_weight)
        for column in range(len(totals)):
            left_totals[column] = 0
        node = Node(tree, first, end, totals, weight, least)
        start, stride = feature_walk(recipe, search.batch, key)
        walk = Walk(search.batch.features[tree], start, stride)
        cut = best_node_cut(search, node, walk, scratch, listing, left_totals)
        per_amount = target_per_amount(stack.bounds, weight) if len(target) else 1.0
        if cut.gain < 0.0 or not gains_enough(recipe, cut.gain, per_amount, tree_weight):
            continue
        slot, middle = n_nodes >> 1, first
        draft.child[number], draft.feature[slot], draft.fallback[slot] = (
            n_nodes,
            cut.feature,
            cut.fallback,
        )
        draft.threshold[slot] = threshold_between(
            recipe.placement, search.codes, cut.feature, cut.low, cut.high
        )
        if depth + 1 < recipe.max_depth or len(target):  # class totals are known already
            middle = partition(search, tree, cut, first, end, stack)
        for column in range(len(totals)):
            totals[column] -= left_totals[column]
        push(stack, top + 1, n_nodes + 1, middle, end, depth + 1, child_key(key, 1))
        push(stack, top + 2, n_nodes, first, middle, depth + 1, child_key(key, 0))
        top, n_nodes = top + 2, n_nodes + 2


def write_breadth_first(draft: Trees, queue: Array, tree: int, out: Trees) -> None:
    base, slots = out.node_start[tree], out.slot_start[tree]
    queue[0], node, n_nodes = 0, 0, 1
    while node < n_nodes:
        drafted = queue[node]
        child = draft.child[drafted]
        out.child[base + node] = n_nodes if child else 0
        for column in range(out.values.shape[1]):
            out.values[base + node, column] = draft.values[drafted, column]
        if child:
            slot, old = slots + (n_nodes >> 1), child >> 1
            out.feature[slot], out.threshold[slot] = draft.feature[old], draft.threshold[old]
            out.fallback[slot] = draft.fallback[old]
            queue[n_nodes], queue[n_nodes + 1] = child, child + 1
            n_nodes += 2
        node += 1
    out.node_start[tree + 1], out.slot_start[tree + 1] = base + n_nodes, slots + (n_nodes >> 1)


def grow_trees(
    search: Search,
    target: Array,
    scratch: Scratch,
    listing: Listing,
    stack: Stack,
    draft: Trees,
    out: Trees,
    stop: Array,
) -> None:
    """Grow a tree from each root in `search.level`, until `stop[0]` is set."""
    for tree in range(len(search.level.tree)):
        grow_tree(search, tree, target, scratch, listing, stack, draft, stop)
        if stop[0]:
            return
        write_breadth_first(draft, stack.queue, tree, out)
