"""Finish a round's trees: weigh their leaves, refit them, and store them."""

from typing import NamedTuple

import numpy as np

from ..common.maths import count_below
from ..common.primitives import (
    LANES,
    lane,
    product,
    team_count,
    team_kernel,
    team_sync,
    team_tally,
)
from ..common.tiles import tile_range
from ..layout import Array, Trees
from ..objectives.mean import MEAN, NODE_WEIGHT
from ..objectives.newton import SPLIT_GAIN
from .layout import Round
from .splits import is_drawn


class Residuals(NamedTuple):
    """Of all rows, ascending within each leaf."""

    leaf: Array  # (rows,) int32, ascending
    value: Array  # (rows,) float64
    running: Array  # (rows + 1,) int64, sums of the drawn rows' fixed-point weights


class RoundStore(NamedTuple):
    """Trees that wait on the device. Each has room for the most nodes."""

    trees: Trees
    sizes: Array  # (trees,) int64
    queue: Array  # (outputs, most nodes) int32 scratch
    weights: Array  # (outputs, most nodes) int64, of leaves


@team_kernel
def weigh_leaves(tile: int, start: Array, state: Round, weights: Array, out: Array) -> None:
    """Add up the drawn rows' fixed-point weights. A team takes a tile of one output's rows.

    start  (outputs + 1,) int64         in   multiples of the number of rows
    out    (outputs, most nodes) int64  out  zeroed by the caller
    """
    output, first, end = tile_range(tile, start)
    for base in range(first, end, LANES):
        row = min(base + lane(), end - 1) - start[output]
        counts = base + lane() < end and is_drawn(state.gradients[output], row)
        team_tally(out[output], state.leaves[output, row] if counts else -1, weights[row])


def quantile_of(values: Array, running: Array, first: int, end: int, quantile: float) -> float:
    """Of ascending values, with the running sums of their weights; between two, their mean."""
    wanted = running[first] + product(quantile, np.float64(running[end] - running[first]))
    low = count_below(running, first + 1, end, max(wanted, running[first] + 1.0))
    high = count_below(running, first + 1, end, min(int(wanted) + 1, running[end]))
    return product(0.5, values[low - 1] + values[high - 1])


def refit_leaves(node: int, state: Round, residuals: Residuals) -> None:
    """Step toward the quantile of a leaf's residuals. One thread per node of the one output."""
    settings = state.settings
    first = count_below(residuals.leaf, 0, len(residuals.leaf), node)
    end = count_below(residuals.leaf, first, len(residuals.leaf), node + 1)
    if residuals.running[end] > residuals.running[first]:
        best = quantile_of(residuals.value, residuals.running, first, end, settings.quantile)
        state.nodes.step[0, node] = product(settings.learning_rate, best)


@team_kernel
def store_trees(
    output: int, state: Round, store: RoundStore, first_tree: int, starts: Array
) -> None:
    """Number a tree breadth first. Only its leaves get their values.

    starts  (outputs,) float64  in  added to the steps: the first scores, or zeros

    One team per output; its lanes take the next nodes in the queue.
    """
    nodes = state.nodes
    trees = store.trees
    tree = first_tree + output
    queue = store.queue[output]
    done = 0
    size = 1
    while done < size:
        place = done + lane()
        node = queue[place] if 0 < place < size else 0
        is_split = place < size and nodes.child[output, node] > 0
        before, count = team_count(is_split)
        child = size + 2 * int(before) if is_split else 0
        if place < size:
            values = trees.values[trees.node_start[tree] + place]
            trees.child[trees.node_start[tree] + place] = child
            values[NODE_WEIGHT] = store.weights[output, node]
            values[MEAN] = starts[output] + nodes.step[output, node]
            values[SPLIT_GAIN] = nodes.gain[output, node] if is_split else 0.0
        if is_split:
            slot = trees.slot_start[tree] + (child >> 1)
            trees.feature[slot] = nodes.feature[output, node]
            trees.threshold[slot] = nodes.threshold[output, node]
            trees.fallback[slot] = nodes.fallback[output, node]
            queue[child] = nodes.child[output, node]
            queue[child + 1] = nodes.child[output, node] + 1
        done = min(done + LANES, size)
        size += 2 * int(count)
        team_sync()
    if lane() == 0:
        store.sizes[tree] = size
