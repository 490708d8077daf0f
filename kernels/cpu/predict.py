"""Take many rows down a tree together, so that one row's wait for memory is another's turn."""

import math

import numpy as np

from ..common.primitives import prefetch
from ..layout import Array, Trees
from ..prediction.routing import branch_at, plain_probe, probed, side_of_value

BLOCK = 256
FIRST_STEPS = 8  # before a look at which rows have arrived
LATER_STEPS = 3
# Wide rows cost more to fetch again than trees do, so a span of them stays in the cache
# while it goes through all trees.
WIDE_ROW_BYTES = 512
SPAN_BYTES = 800_000


def step_down(trees: Trees, tree: int, X: Array, rows: Array, reached: Array) -> None:
    """For trees of bare cuts. A row at a leaf reads the root's split, and stays where it is."""
    child = trees.child[trees.node_start[tree] :]
    slots = trees.slot_start[tree]
    feature = trees.feature[slots:]
    threshold = trees.threshold[slots:]
    for i in range(len(rows)):
        node = reached[i]
        first_child = np.uint32(child[node])
        slot = np.uint64(first_child >> 1)
        value = probed(plain_probe(X, rows[i]), feature[slot])
        branch = side_of_value(value, threshold[slot])
        if math.isnan(value):
            branch = trees.fallback[slots + np.int64(slot)]
        reached[i] = max(node, np.uint32(first_child + branch))
        prefetch(child, np.uint64(reached[i]))


def take_down(trees: Trees, tree: int, X: Array, nodes: Array, scratch: Array) -> None:
    """At most BLOCK rows."""
    are_bare_cuts = not (trees.is_detailed or trees.ranks.shape[1] or len(trees.sums.term_weight))
    child = trees.child[trees.node_start[tree] :]
    slots = trees.slot_start[tree]
    rows = scratch[0]
    reached = scratch[1]
    count = 0
    n_steps = FIRST_STEPS
    for row in range(len(X) if child[0] else 0):
        rows[np.uint64(count)] = row
        reached[np.uint64(count)] = 0
        count += nodes[row] == 0
    while count:
        for _ in range(n_steps * are_bare_cuts):
            step_down(trees, tree, X, rows[:count], reached)
        n_left = 0
        n_steps = LATER_STEPS
        for i in range(count):
            moving_row = rows[i]
            node = reached[i]
            if not are_bare_cuts:
                branch = branch_at(
                    trees, tree, slots + (child[node] >> 1), plain_probe(X, moving_row)
                )
                if branch < 0:
                    continue
                node = np.uint32(child[node] + branch)
            nodes[moving_row] = node
            rows[np.uint64(n_left)] = moving_row
            reached[np.uint64(n_left)] = node
            n_left += child[node] != 0
        count = n_left


def find_nodes(trees: Trees, X: Array, first_tree: int, nodes: Array, scratch: Array) -> None:
    """`scratch` (2, BLOCK) uint32 holds the rows still on their way, and where they are."""
    row_bytes = X.shape[1] * X.itemsize
    span = 1 + (SPAN_BYTES // row_bytes if row_bytes > WIDE_ROW_BYTES else len(X))
    for start in range(0, len(X), span):
        end = min(start + span, len(X))
        for member in range(len(nodes)):
            for first in range(start, end, BLOCK):
                last = min(first + BLOCK, end)
                take_down(
                    trees, first_tree + member, X[first:last], nodes[member, first:last], scratch
                )
