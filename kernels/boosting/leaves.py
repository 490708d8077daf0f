"""Finish a round's trees: weigh their leaves, refit them, and store them."""

from typing import Any, NamedTuple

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
from ..layout import Array
from .cells import Spot, is_drawn
from .layout import SET_BYTES, Round


class Residuals(NamedTuple):
    """Of all rows, ascending within each leaf."""

    leaf: Array  # (rows,) int32, ascending
    value: Array  # (rows,) float64
    running: Array  # (rows + 1,) int64, sums of the drawn rows' fixed-point weights


class RoundStore(NamedTuple):
    """Trees that wait on the device. Each has room for the most nodes."""

    nodes: Array  # (trees, most nodes) STORED
    sets: Array  # as in `Nodes`, for these nodes
    sizes: Array  # (trees,) int64
    queue: Array  # (outputs, most nodes) int32 scratch
    weights: Array  # (outputs, most nodes) int64, of leaves; no columns if rows weigh alike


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
        best = quantile_of(residuals.value, residuals.running, first, end, settings.parameter)
        state.nodes.steps[0, node] = product(settings.learning_rate, best)


def store_node(state: Round, store: RoundStore, spot: Spot, tree: int, place: int) -> None:
    nodes = state.nodes
    output, node = spot
    split, facts = nodes.splits[output, node], nodes.facts[output, node]
    stored = store.nodes[tree, place]
    stored.weight = store.weights[output, node] if state.settings.is_weighted else facts.rows
    stored.step, stored.gain = nodes.steps[output, node], facts.gain if split.child else 0.0
    stored.line, stored.cut = split.feature, split.low
    stored.fallback, stored.missing_left = split.fallback, facts.missing_left
    for byte in range(SET_BYTES if split.child and state.lines.is_page[split.feature] else 0):
        store.sets[tree, place, byte] = nodes.sets[output, node, byte]


@team_kernel
def store_trees(output: int, state: Round, store: RoundStore, first_tree: int) -> None:
    """Number a tree breadth first. One team per output; its lanes take the queue's next nodes."""
    tree = first_tree + output
    queue = store.queue[output]
    done = 0
    size = 1
    while done < size:
        place = done + lane()
        node: Any = np.int64(queue[place] if 0 < place < size else 0)
        first_child = np.int64(state.nodes.splits[output, node].child if place < size else 0)
        before, count = team_count(first_child > 0)
        child = size + 2 * int(before) if first_child else 0
        if place < size:
            store_node(state, store, Spot(output, node), tree, place)
            store.nodes[tree, place].child = child
        if first_child:
            queue[child], queue[child + 1] = first_child, first_child + 1
        done = min(done + LANES, size)
        size += 2 * int(count)
        team_sync()
    if lane() == 0:
        store.sizes[tree] = size
