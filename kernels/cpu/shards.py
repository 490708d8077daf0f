"""Grow a boosting round a layer at a time, where each process has only some of the rows.

Each fills histograms from its own rows. One process adds those up, and splits the nodes.
"""

from typing import Any

import numpy as np

from ..boosting.cells import Spot
from ..boosting.layout import LINE, Round
from ..boosting.splits import smaller_child
from ..layout import Array
from ..runtime.cpu_compiler import compiled
from .rounds import (
    DEPTH,
    DRAWN,
    IDLE,
    NODE,
    STACK_WIDTH,
    ThreadGroup,
    ThreadState,
    fill,
    goes_on,
    list_rows,
    mark_leaf,
    new_group,
    part_rows,
    split_pair,
)

# A node that was just searched. SMALLER is the child whose histogram is wanted next, or -1, and
# TABLE the place of the node's own histogram.
OUTPUT, SEARCHED, SMALLER, TABLE = range(4)


def copy_cells(source: Array, target: Array) -> None:
    for cell in range(len(source)):
        target[np.uint64(cell)] = source[np.uint64(cell)]


def move_cells(n_codes: Array, histogram: Array, message: Array, is_sending: bool) -> None:
    """A message has only the cells of each line that its column's codes can reach."""
    first = 0
    for place in range(len(n_codes)):
        size = 2 * n_codes[place]
        line, part = histogram[place * LINE :][:size], message[first:][:size]
        if is_sending:
            copy_cells(line, part)
        else:
            copy_cells(part, line)
        first += size


def write_messages(n_codes: Array, histograms: Array, messages: Array) -> None:
    for node in range(len(histograms)):
        move_cells(n_codes, histograms[node], messages[node], True)


def split_pairs(
    state: Round, group: ThreadGroup, thread: ThreadState, arrays: tuple[Array, ...], depth: int
) -> int:
    """Split a layer's nodes, and list them. Returns their count.

    `group.histograms` has two slots for each pair, and gets this layer's. `arrays` has:

    opened   (pairs, 4) int64          in      the parents; for roots, SMALLER is 0
    sums     (pairs, sent cells) int64 in      the messages of those smaller children
    above    (nodes, cells) int64      in      those of the layer above
    n_nodes  (outputs,) int64          in/out
    listed   (2 * pairs, 4) int64      out
    """
    opened, sums, above, n_nodes, listed = arrays
    count = 0
    for pair in range(len(opened)):
        output, node = opened[pair, OUTPUT], opened[pair, SMALLER]
        slot = 2 * pair + 1
        if node:
            copy_cells(above[opened[pair, TABLE]], group.histograms[slot - 1])
        move_cells(state.columns.n_codes, group.histograms[slot], sums[pair], False)
        spot = Spot(output, node)
        n_nodes[output] = split_pair(state, group, thread, spot, slot, n_nodes[output])
        for sibling in range(2 if node else 1):
            searched = (node - 1 ^ 1) + 1 if sibling else node
            child: Any = np.int64(state.nodes.splits[output, searched].child)
            listed[count, OUTPUT], listed[count, SEARCHED] = output, searched
            listed[count, SMALLER], listed[count, TABLE] = -1, slot - sibling
            if goes_on(state, output, child, depth):
                listed[count, SMALLER] = smaller_child(state, output, child)
            count += 1
    return count


def fill_layer(
    state: Round, group: ThreadGroup, thread: ThreadState, output: int, arrays: tuple[Array, ...]
) -> None:
    """As `Backend.layer_filler`, for one output. `tasks` keeps each node's place of a stack."""
    layer, tasks, tables = arrays
    n_filled = 0
    for place in range(max(len(layer), 1)):
        task = tasks[layer[place, SEARCHED] if len(layer) else 0]
        if len(layer) == 0:
            task[DRAWN + 1], task[IDLE] = list_rows(state, output, group, thread)
            task[IDLE + 1] = thread.lists.shape[1]
        elif state.nodes.splits[output, task[NODE]].child == 0:
            mark_leaf(state, output, thread, task)
            continue
        else:
            copy_cells(task, thread.stack[0])
            part_rows(state, output, thread, 0, layer[place, SMALLER] < 0)
            if layer[place, SMALLER] < 0:
                continue
            for side in range(2):  # the smaller is last
                task = tasks[thread.stack[side, NODE]]
                copy_cells(thread.stack[side], task)
        rows = thread.lists[task[DEPTH] & 1, task[DRAWN] : task[DRAWN + 1]]
        fill(state, output, rows, thread.cells, tables[n_filled])
        n_filled += 1


class Histograms:
    """Room that is used again: under Dask, each new big array costs a fault for every page."""

    def __init__(self, state: Round, n_cells: int = 0) -> None:
        self.room = np.zeros((0, n_cells or len(state.columns.n_codes) * LINE), np.int64)

    def first(self, count: int) -> Array:
        if count > len(self.room):
            self.room = np.zeros((count, self.room.shape[1]), np.int64)
        return self.room[:count]


class LayerFiller:
    def __init__(self, state: Round, stop: Array) -> None:
        self.state = state
        self.histograms = Histograms(state)
        self.group, (thread,) = new_group(state, 1, stop)
        self.threads = [thread._replace(lists=np.empty_like(thread.lists)) for _ in state.leaves]
        self.tasks = np.zeros((*state.nodes.steps.shape, STACK_WIDTH), np.int64)

    def __call__(self, layer: Array, _depth: int) -> Array:
        n_outputs = len(self.threads)
        wanted = layer[layer[:, SMALLER] >= 0, OUTPUT] if len(layer) else np.arange(n_outputs)
        tables = self.histograms.first(len(wanted))
        for output, thread in enumerate(self.threads):
            own = layer[layer[:, OUTPUT] == output]
            if len(own) or not len(layer):
                arrays = own, self.tasks[output], tables[np.searchsorted(wanted, output) :]
                compiled(fill_layer)(self.state, self.group, thread, output, arrays)
        return tables
