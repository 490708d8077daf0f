"""Bulk prediction on trees of plain cuts, whose nodes are packed into two words each.

A leaf leads to itself, so a step has no branch, and sixteen rows' places stay out of arrays. For
float32 rows a threshold is rounded down to float32, which routes them exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import bits_of, float_of, prefetch
from ..layout import Array, Span, Trees
from ..prediction.routing import order_of, side_of_value
from .intrinsics import LINE_BYTES
from .predict import SPAN_BYTES, WIDE_ROW_BYTES

TOGETHER = 16  # rows
LATER_STEPS = 4  # between two looks at which rows have arrived
USUAL, GREATEST = range(2)


class Packed(NamedTuple):
    """Two views of one array: node i has links[2 i] and thresholds[2 i + 1]."""

    links: Array  # (first child << 1 | the side of a missing value) << feature_bits | feature
    thresholds: Array
    feature_bits: int
    depths: Array  # (trees, 2) int64, the steps after which most rows have arrived, and all
    sole_class: Array  # (nodes,) int16, as in `Votes`


class PackedRows(NamedTuple):
    X: Array  # read only, as a user's may be
    writable: Array  # the same if it has ranked columns, which each tree overwrites; or else empty
    ranked: Array  # (ranked,) int64, those columns
    levels: Array  # (ranked, rows) int32; -1 where missing
    has_gaps: bool
    span: int  # of the rows that go through all trees together
    voted: Array  # (rows + TOGETHER,) uint32 scratch: the rows that a tree votes on


class Walker(NamedTuple):
    links: Array
    thresholds: Array
    feature_bits: Any
    values: Array  # the rows, end to end
    has_gaps: bool


def sole_class_of(leaf: Array) -> int:
    n_present = last = 0
    for label in range(len(leaf)):
        n_present += leaf[label] != 0
        last = label if leaf[label] != 0 else last
    return last if n_present == 1 else -1


def round_down(packed: Packed, place: Any, threshold: float) -> None:
    """The float below is the next in its bits, or the one before, by its sign."""
    packed.thresholds[place] = threshold
    is_above = packed.thresholds[place] > threshold
    packed.links[place] += np.uint32(is_above & (threshold < 0.0))
    packed.links[place] -= np.uint32(is_above & (threshold > 0.0))


def pack_tree(tree: int, trees: Trees, packed: Packed) -> None:
    """Fill in `packed`. Masks spare it a branch on each node's kind. One thread per tree."""
    base, end = trees.node_start[tree], trees.node_start[tree + 1]
    slots = trees.slot_start[tree]
    depth = all_depths = 0
    layer_end = next_end = 1
    for node in range(end - base):
        if node == layer_end:
            depth += 1
            layer_end = next_end
        all_depths += depth
        child: Any = np.int64(trees.child[np.uint64(base + node)])
        next_end = max(next_end, child + 2)
        link, threshold = node << 1 << packed.feature_bits, math.inf
        if end - base > 1:  # a leaf reads the root's slot
            slot = np.uint64(slots + (child >> 1))
            onward = (child << 1 | trees.fallback[slot]) << packed.feature_bits
            mask = -np.int64(child > 0)
            link += (onward | trees.feature[slot]) - link & mask
            threshold = float_of(bits_of(trees.threshold[slot]) & mask | bits_of(math.inf) & ~mask)
        place = np.uint64(2 * (base + node))
        packed.links[place] = link
        round_down(packed, place + np.uint64(1), threshold)
    for node in range(base, end * (len(packed.sole_class) > 0)):
        if not trees.child[node]:
            packed.sole_class[node] = sole_class_of(trees.values[node])
    packed.depths[tree, USUAL] = min(depth, 1 + -(-all_depths // next_end))
    packed.depths[tree, GREATEST] = depth


def step(walker: Walker, row: Any, node: Any) -> Any:
    link = np.uint64(walker.links[node + node])
    onward = link >> walker.feature_bits
    value = walker.values[row + (link & (np.uint64(1) << walker.feature_bits) - np.uint64(1))]
    side = np.uint64(side_of_value(value, walker.thresholds[node + node + np.uint64(1)]))
    if walker.has_gaps:
        side |= onward & np.uint64(math.isnan(value))
    return (onward >> np.uint64(1)) + side


def step_four(walker: Walker, rows: tuple[Any, ...], nodes: tuple[Any, ...]) -> tuple[Any, ...]:
    return (
        step(walker, rows[0], nodes[0]),
        step(walker, rows[1], nodes[1]),
        step(walker, rows[2], nodes[2]),
        step(walker, rows[3], nodes[3]),
    )


def step_all(walker: Walker, rows: tuple[Any, ...], nodes: tuple[Any, ...]) -> tuple[Any, ...]:
    return (
        step_four(walker, rows[0], nodes[0]),
        step_four(walker, rows[1], nodes[1]),
        step_four(walker, rows[2], nodes[2]),
        step_four(walker, rows[3], nodes[3]),
    )


def four_starts(rows: Array, width: Any) -> tuple[Any, ...]:
    return rows[0] * width, rows[1] * width, rows[2] * width, rows[3] * width


def four_nodes(reached: Array, rows: Array) -> tuple[Any, ...]:
    return (
        np.uint64(reached[rows[0]]),
        np.uint64(reached[rows[1]]),
        np.uint64(reached[rows[2]]),
        np.uint64(reached[rows[3]]),
    )


def note_four(reached: Array, rows: Array, nodes: tuple[Any, ...]) -> None:
    reached[rows[0]], reached[rows[1]], reached[rows[2]], reached[rows[3]] = nodes


def walk(walker: Walker, rows: Array, width: Any, n_steps: int, reached: Array) -> None:
    """`rows` has a multiple of TOGETHER."""
    for first in range(0, len(rows), TOGETHER):
        span_rows = rows[first:]
        starts = (
            four_starts(span_rows, width),
            four_starts(span_rows[4:], width),
            four_starts(span_rows[8:], width),
            four_starts(span_rows[12:], width),
        )
        nodes = (
            four_nodes(reached, span_rows),
            four_nodes(reached, span_rows[4:]),
            four_nodes(reached, span_rows[8:]),
            four_nodes(reached, span_rows[12:]),
        )
        for _ in range(n_steps):
            nodes = step_all(walker, starts, nodes)
        note_four(reached, span_rows, nodes[0])
        note_four(reached, span_rows[4:], nodes[1])
        note_four(reached, span_rows[8:], nodes[2])
        note_four(reached, span_rows[12:], nodes[3])


def write_ranks(trees: Trees, tree: int, given: PackedRows, span: Span) -> None:
    for index in range(len(given.ranked)):
        feature = given.ranked[index]
        ranks = trees.ranks[order_of(trees, tree), trees.rank_start[feature] :]
        for row in range(span.first, span.end):
            level = given.levels[index, row]
            given.writable[row, feature] = ranks[np.uint32(level)] if level >= 0 else math.nan


def take_down(walker: Walker, given: PackedRows, span: Span, depths: Array, reached: Array) -> None:
    width = np.uint64(given.X.shape[1])
    links, thresholds, bits, values, _ = walker
    count = 0
    for row in range(np.uint64(span.first), np.uint64(span.end)):
        given.voted[np.uint64(count)] = row
        count += reached[row] == 0
    n_steps = depths[USUAL]
    n_left = depths[GREATEST]
    while count:
        rows = given.voted[: -(-count // TOGETHER) * TOGETHER]
        for place in range(count, len(rows)):
            rows[place] = rows[count - 1]
        # A constant gives each case a loop of its own.
        if walker.has_gaps:
            walk(Walker(links, thresholds, bits, values, True), rows, width, n_steps, reached)
        else:
            walk(Walker(links, thresholds, bits, values, False), rows, width, n_steps, reached)
        n_left -= n_steps
        n_steps = min(LATER_STEPS, n_left)
        n_moving = 0
        for place in range(count if n_left else 0):
            node = np.uint64(reached[rows[place]])
            rows[np.uint64(n_moving)] = rows[place]
            n_moving += links[node + node] >> bits + np.uint64(1) != node
        count = n_moving


def find_leaves(
    trees: Trees, packed: Packed, given: PackedRows, values: Array, first_tree: int, nodes: Array
) -> None:
    """As `Backend.find_nodes`. `values` is `given.X` in one dimension."""
    n_rows, width = given.X.shape
    bits = np.uint64(packed.feature_bits & 63)
    for first in range(0, n_rows, given.span):
        span = Span(first, min(first + given.span, n_rows))
        if given.span < n_rows:
            for place in range(first * width, span.end * width, LINE_BYTES // values.itemsize):
                prefetch(values, np.uint64(place))
        for member in range(len(nodes)):
            tree = first_tree + member
            if member == 0 or len(trees.ranks) > 1:
                write_ranks(trees, tree, given, span)
            start = 2 * trees.node_start[tree]
            links, thresholds = packed.links[start:], packed.thresholds[start:]
            walker = Walker(links, thresholds, bits, values, given.has_gaps)
            take_down(walker, given, span, packed.depths[tree], nodes[member])


def room_to_pack(trees: Trees, dtype: Any) -> Packed | None:
    """For rows of that type; None if the trees do not fit its words."""
    feature_bits = (len(trees.kind) - 1).bit_length()
    node_bits = int(np.diff(trees.node_start).max()).bit_length()
    word = np.dtype(f"u{np.dtype(dtype).itemsize}")
    if (
        trees.is_detailed
        or len(trees.sums.term_weight)
        or node_bits + 1 + feature_bits > 8 * word.itemsize
    ):
        return None
    links = np.empty(2 * len(trees.child), word)
    sole_class = np.empty(len(trees.child) * (trees.values.shape[1] > 2), np.int16)
    depths = np.empty((len(trees.node_start) - 1, 2), np.int64)
    return Packed(links, links.view(dtype), feature_bits, depths, sole_class)


def rows_for(trees: Trees, X: Array) -> PackedRows:
    is_wide = X[0].nbytes > WIDE_ROW_BYTES
    span = TOGETHER * (1 + SPAN_BYTES // (TOGETHER * X[0].nbytes)) if is_wide else len(X)
    has_gaps = is_wide or bool(np.isnan(X.min()))  # looking would cost more than it saves
    ranked = np.flatnonzero(trees.rank_start >= 0)
    levels = np.nan_to_num(X.T[ranked], nan=-1).astype(np.int32, order="C")
    voted = np.empty(len(X) + TOGETHER, np.uint32)
    writable = X[: None if len(ranked) else 0].copy()
    X = (writable if len(ranked) else X).view()
    X.flags.writeable = False
    return PackedRows(X, writable, ranked, levels, has_gaps, span, voted)
