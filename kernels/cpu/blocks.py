"""Bulk prediction on small trees: every split is tested, on a block of rows at once.

A block's values become *channels* of bytes. A tree is then folded from the leaves up: a node's
answer is the leaf number of its left or its right child, by one compare and one blend of vectors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import outlined
from ..layout import Array
from .encode import FAN
from .intrinsics import BLENDED, LINE_BYTES, VECTOR, blend, under_of_sixteen

BLOCK = BLENDED  # rows
MAX_LEAVES = 256
MAX_CUTS = 255  # in a channel
GAP_ON_RIGHT = 255
# Memory has a vector for each leaf's number, then blocks: two for each depth, then the channels.
STACK_START = MAX_LEAVES * VECTOR
CHANNEL_START = STACK_START + 2 * MAX_LEAVES * BLOCK
CHANNEL, TEST, LEFT, RIGHT, OUT = range(5)  # of a step: places in memory, and mask << 8 | cut


class Channels(NamedTuple):
    """Those of numbers come in pairs, with missing values at 0 and at GAP_ON_RIGHT."""

    number_column: Array  # (pairs,) int64
    edges: Array  # (pairs, MAX_CUTS + 1 + FAN), in the type of the rows; as in `narrow_edges`
    level_column: Array  # (the other channels,) int64, ascending
    table_start: Array  # likewise, into `tables`
    tables: Array  # uint8: the byte of a missing value, and then that of each level


class Folds(NamedTuple):
    steps: Array  # (splits, 5) uint32, each tree's from the leaves up
    step_start: Array  # (trees + 1,) int64
    leaf_start: Array  # likewise
    worth: Array  # (columns of a vote, leaves) float64
    first_column: Array  # (trees,) int64, of the totals that it adds to


class Scratch(NamedTuple):
    memory: Array  # uint8, aligned to VECTOR
    sums: Array  # (columns of the totals, BLOCK) float64
    levels: Array  # (BLOCK,) uint32


@outlined
def code_numbers(values: Array, edges: Array, left: Array, right: Array) -> None:
    for place in range(len(values)):
        row = np.uint64(place)
        value = values[row]
        start = FAN * under_of_sixteen(edges, MAX_CUTS + 1, value)
        code = start + under_of_sixteen(edges, start, value)
        left[row] = code
        right[row] = GAP_ON_RIGHT if math.isnan(value) else code


@outlined
def code_levels(X: Array, channels: Channels, memory: Array, levels: Array) -> None:
    for number in range(len(channels.level_column)):
        column = channels.level_column[number]
        if number == 0 or column != channels.level_column[number - 1]:
            for row in range(len(X)):
                value = X[np.uint64(row), column]
                levels[np.uint64(row)] = 0 if math.isnan(value) else np.int32(value) + 1
        table, out = channels.tables[channels.table_start[number] :], memory[number * BLOCK :]
        for row in range(len(X)):
            out[np.uint64(row)] = table[levels[np.uint64(row)]]


@outlined
def add_leaves(worth: Array, leaves: Array, sums: Array) -> None:
    for place in range(BLOCK):
        row = np.uint64(place)
        sums[row] += worth[leaves[row]]


def fold_trees(folds: Folds, first_tree: int, end_tree: int, scratch: Scratch) -> None:
    memory = scratch.memory
    for tree in range(first_tree, end_tree):
        steps = folds.steps[folds.step_start[tree] : folds.step_start[tree + 1]]
        for place in range(len(steps)):
            step: Any = steps[np.uint64(place)]
            blend(memory, step[CHANNEL], step[TEST], step[LEFT], step[RIGHT], step[OUT])
        for column in range(len(folds.worth)):
            worth = folds.worth[column, folds.leaf_start[tree] :]
            add_leaves(worth, memory[STACK_START:], scratch.sums[folds.first_column[tree] + column])


def vote_by_blocks(
    X: Array,
    channels: Channels,
    folds: Folds,
    trees: tuple[int, int],
    totals: Array,
    scratch: Scratch,
) -> None:
    """Add the votes of those trees, in their order, to the (rows, columns) totals."""
    memory, sums = scratch.memory, scratch.sums
    n_pairs = len(channels.number_column)
    for first in range(0, len(X), BLOCK):
        rows = X[first : first + BLOCK]
        for pair in range(n_pairs):
            left = memory[CHANNEL_START + 2 * pair * BLOCK :]
            values = rows[:, channels.number_column[pair]]
            code_numbers(values, channels.edges[pair], left, left[BLOCK:])
        code_levels(rows, channels, memory[CHANNEL_START + 2 * n_pairs * BLOCK :], scratch.levels)
        for column in range(len(sums)):
            for row in range(len(rows)):
                sums[column, row] = totals[first + row, column]
        fold_trees(folds, trees[0], trees[1], scratch)
        for column in range(len(sums)):
            for row in range(len(rows)):
                totals[first + row, column] = sums[column, row]


def new_scratch(channels: Channels, width: int) -> Scratch:
    n_channels = 2 * len(channels.number_column) + len(channels.level_column)
    room = np.zeros(CHANNEL_START + n_channels * BLOCK + LINE_BYTES, np.uint8)
    memory = room[-room.ctypes.data % LINE_BYTES :]
    memory[:STACK_START] = np.repeat(np.arange(MAX_LEAVES), VECTOR)
    return Scratch(memory, np.zeros((width, BLOCK)), np.empty(BLOCK, np.uint32))
