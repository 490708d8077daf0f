"""The course of a node: open, search, split, complete, divide.

The GPU takes each step for all tasks of a layer in one launch. A CPU thread takes them in turn for
the node on top of its stack. A *task* is an open node, and a *job* a task and one of its features.
"""

from typing import Any

import numpy as np

from ..common.columns import store
from ..common.primitives import claim, lane, outlined, team_kernel, team_sync
from ..layout import Array, Search
from ..missing.interface import missing
from .features import is_grouped
from .layout import N_MOVED, N_TASKS, Frontier, Layer, Pools, Table, Workspace
from .lists import fill_list, has_open_child, note_positions, part_list
from .lookups import add_lookup, store_grouping
from .nodes import open_node, sum_node
from .partition import move_samples, route_samples
from .split import is_worth_making, record_split


def node_of(layer: Layer, task: int) -> Any:
    return layer.parents.nodes[np.uint64(layer.parents.tasks[np.uint64(task)])]


def open_task(search: Search, frontier: Frontier, place: int, pools: Pools) -> int:
    """One thread opens a node. Returns its number as a task, or -1 for a leaf."""
    if not open_node(search, frontier, place, pools):
        return -1
    task = claim(frontier.counts, N_TASKS, 1)
    frontier.tasks[task] = place
    return task


def split_task(
    search: Search, task: int, layer: Layer, pools: Pools, workspace: Workspace, at: tuple[int, int]
) -> None:
    """Write the split and route its samples. `at` is the winner, and where its table starts."""
    winner, first = at
    node = node_of(layer, task)
    best = layer.candidates[task, max(winner, 0)]
    if winner < 0 or best.n_branches == 0 or not is_worth_making(search, node, best):
        return
    if store.is_plain:
        record_split(search, node, pools, best, True)
    else:
        is_cut = not is_grouped(search, best.feature)
        record_split(search, node, pools, best, is_cut)
        if not is_cut:
            entries = store_grouping(search, pools, best, workspace, first)
            if lane() == 0:
                add_lookup(pools, node, best, entries, 1.0)
            team_sync()
        n_undecided = route_samples(search, node, pools, layer, workspace.order[first:])
        if lane() == 0:
            node.n_undecided = n_undecided
            n_more = (1 if is_cut else best.n_entries - 1) * n_undecided * missing.spreads
            node.n_moved = node.end - node.first + n_more
        team_sync()
        missing.prepare(search, node, layer, pools)
    if lane() == 0:
        node.child_place = pools.splits[node.number].child - layer.first_child
        node.moved_first = mirrored(layer, node.first)
        if missing.spreads:
            node.moved_first = claim(pools.counts, N_MOVED, node.n_moved)


def mirrored(layer: Layer, first: int) -> int:
    """The same place in the other half of the samples."""
    return first + (layer.half if first < layer.half else -layer.half)


@outlined
def divide_task(
    search: Search, task: int, layer: Layer, pools: Pools, workspace: Workspace, table: Table
) -> None:
    """Complete the split, move its samples to its children, and sum those up."""
    node = node_of(layer, task)
    missing.complete(search, node, layer, pools, (layer.candidates[task], workspace, table))
    move_samples(search, node, layer, pools)
    for place in range(node.child_place, node.child_place + node.n_branches):
        sum_node(search, layer.children, place)


@team_kernel
def note_root(tree: int, search: Search, layer: Layer, positions: Array) -> None:
    """positions (trees, rows) int32, out. A team takes a root."""
    note_positions(search, layer.parents.nodes[tree], positions[tree])


@team_kernel
def fill_root_list(item: int, search: Search, layer: Layer, order: Array, positions: Array) -> None:
    """After `note_root`. A team takes a root and a list."""
    tree, number = item // len(order), item % len(order)
    fill_list(
        search, layer.parents.nodes[tree], order[number], positions[tree], layer.lists[number]
    )


def part_task_list(task: int, number: int, layer: Layer) -> None:
    """Once the children are opened."""
    node = node_of(layer, task)
    if has_open_child(node, layer):
        part_list(node, layer, number)
