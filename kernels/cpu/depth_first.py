"""Take a node to its leaves on one thread, depth first, so that a subtree stays in the cache."""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import narrow_code, narrow_place, store, tree_column
from ..common.primitives import outlined, prefetch
from ..layout import Array, Search, Span
from ..missing.interface import missing
from ..missing.learned import side_of_code
from ..missing.surrogates import relabelled_summands
from ..objectives.interface import objective
from ..tree.layout import Layer, Pools, Table, Workspace
from ..tree.lists import fill_list, has_open_child, note_positions, part_list
from ..tree.loop import Step
from ..tree.nodes import open_node, sum_node
from ..tree.partition import name_child
from ..tree.split import choose_winner
from ..tree.steps import (
    divide_task,
    fill_root_list,
    mirrored,
    node_of,
    note_root,
    open_task,
    part_task_list,
    split_task,
)
from ..tree.tables import summands_of
from .intrinsics import copy_items
from .scoring import lead_for
from .search import search_slots
from .tabulate import open_samples

OPEN, NOTE_POSITIONS, FILL_LISTS, SEARCH, SPLIT, SURROGATES, DIVIDE, PART_LISTS = map(int, Step)
SUBTREES = len(Step)
DONE, STOPPED, SHORT_OF_POOLS, SHORT_OF_STACK, SHORT_OF_SAMPLES = range(5)


class Source(NamedTuple):
    """Where subtrees come from. Unless `Search.is_plain`, a thread takes a copy of each."""

    nodes: Array  # NODE
    row: Array
    packed: Array
    lists: Array  # for all but roots
    order: Array  # as in `Methods`; with no lists if they need no filling
    positions: Array  # (trees or 1, rows) int32 scratch
    max_claimed: Array  # (3,) int64: with more of the pools claimed, a node might not fit
    n_shares: int  # of a task's features, when threads share a layer
    stop: Array  # (1,) bool, which another thread may set


def part_rows(search: Search, node: Any, split: Any) -> int:
    """With no branch: the left side fills up, and the right side down. Returns where they meet."""
    rows, packed = search.samples.row, search.samples.packed
    column = tree_column(search, node.tree, split.feature)
    low, fallback = split.low, split.fallback
    left = node.moved_first
    right = left + node.end - node.first - 1
    ahead = rows[lead_for(rows, node.end) :]
    for i in range(np.uint64(node.first), np.uint64(node.end)):
        prefetch(column.narrow, narrow_place(column, ahead[i]))
        row = rows[i]
        side = side_of_code(narrow_code(column, row), low, column.missing, fallback)
        rows[np.uint64(left)] = rows[np.uint64(right)] = row
        packed[np.uint64(left)] = packed[np.uint64(right)] = packed[i]
        left += 1 - side
        right -= side
    return left


@outlined
def divide_plainly(search: Search, node: Any, layer: Layer, pools: Pools, best_left: Array) -> None:
    """`best_left` has the left side's sums, if this thread's last search found the split."""
    split = pools.splits[np.uint64(node.number)]
    children = layer.children
    place: Any = np.uint32(node.child_place)
    is_summed = len(best_left) > 0 and not objective.n_amounts
    middle = node.moved_first
    if node.depth + 1 < search.params.max_depth or not is_summed:
        middle = part_rows(search, node, split)
    left, right = children.nodes[place], children.nodes[place + 1]
    left.first, left.end = node.moved_first, middle
    right.first, right.end = middle, node.moved_first + node.end - node.first
    for branch in range(2):
        name_child(search, node, np.int64(split.child), branch, children.nodes[place + branch])
        if not is_summed:
            sum_node(search, children, place + branch)
    totals = layer.parents.totals[node.place]
    for column in range(len(totals) * is_summed):
        on_left = best_left[column] if totals[column] else 0
        children.totals[place, column] = on_left
        children.totals[place + 1, column] = totals[column] - on_left


def search_share(
    search: Search, task: int, slots: Span, layer: Layer, workspace: Workspace
) -> None:
    node = node_of(layer, task)
    open_samples(summands_of(search, node), workspace)
    candidates = layer.candidates[np.uint64(task)][np.uint64(slots.first) :]
    search_slots(search, node, slots, layer, workspace, (Table(0, 0), candidates))


@outlined
def split_best(search: Search, task: int, layer: Layer, pools: Pools, workspace: Workspace) -> None:
    out = Table(0, 0), layer.candidates[np.uint64(task)], False
    winner = choose_winner(search, node_of(layer, task), layer, workspace, out)
    split_task(search, task, layer, pools, workspace, (winner, 0))


def search_surrogates(
    search: Search, task: int, slots: Span, layer: Layer, workspace: Workspace
) -> None:
    node = node_of(layer, task)
    if node.n_branches and node.left_weight:
        open_samples(relabelled_summands(search, node, layer), workspace)
        for slot in range(slots.first, slots.end):
            job = slot, layer.candidates[task, slot]
            missing.search(search, node, layer, job, (workspace, Table(0, 0)))


def divide(
    search: Search, task: int, layer: Layer, pools: Pools, workspace: Workspace, is_searcher: bool
) -> None:
    """`is_searcher` tells that this thread's last search found the split."""
    if store.is_plain:
        best_left = workspace.scratch.of_bytes.cuts.best_left
        divide_plainly(
            search, node_of(layer, task), layer, pools, best_left[: len(best_left) * is_searcher]
        )
    else:
        divide_task(search, task, layer, pools, workspace, Table(0, 0))


def load_subtree(search: Search, layer: Layer, source: Source, place: int) -> None:
    root = source.nodes[place]
    node = layer.parents.nodes[0]
    node.key, node.tree, node.depth = root.key, root.tree, root.depth
    node.number, node.guide = root.number, root.guide
    node.first, node.end = root.first, root.end
    if store.is_plain:
        return
    count = np.uint64(root.end - root.first)
    node.first, node.end = 0, count
    copy_items(source.row[root.first :], search.samples.row, count)
    copy_items(source.packed[root.first :], search.samples.packed, count)
    if root.depth == 0 and len(source.order):
        note_positions(search, node, source.positions[0])
    for number in range(len(source.order)):
        if root.depth:
            copy_items(source.lists[number][root.first :], layer.lists[number], count)
        else:
            fill_list(search, node, source.order[number], source.positions[0], layer.lists[number])


def grow_subtree(
    search: Search, layer: Layer, pools: Pools, workspace: Workspace, source: Source
) -> int:
    """From the node at the bottom of the stack."""
    stack = layer.parents
    slots = Span(0, layer.candidates.shape[1])
    sum_node(search, stack, 0)
    open_node(search, stack, 0, pools)
    top = 0
    while top >= 0:
        node = stack.nodes[np.uint64(top)]
        if node.risk == 0.0:
            top -= 1
            continue
        if source.stop[0]:
            return STOPPED
        if not store.is_plain:
            for pool in range(len(source.max_claimed)):
                if pools.counts[pool] > source.max_claimed[pool]:
                    return SHORT_OF_POOLS
        stack.tasks[0] = top
        search_share(search, 0, slots, layer, workspace)
        split_best(search, 0, layer, pools, workspace)
        node.risk = 0.0
        if node.n_branches == 0:
            continue
        node.child_place = top + 1
        node.moved_first = mirrored(layer, node.first)
        if top + node.n_branches >= len(stack.nodes):
            return SHORT_OF_STACK
        # Samples that multiply run on past their node's, which is free: the last child goes first.
        if missing.spreads and node.first % layer.half + node.n_moved >= layer.half:
            return SHORT_OF_SAMPLES
        if missing.has_surrogates:
            search_surrogates(search, 0, slots, layer, workspace)
        divide(search, 0, layer, pools, workspace, True)
        for _ in range(node.n_branches):
            top += 1
            open_node(search, stack, top, pools)
        if not store.is_plain:
            for number in range(len(layer.lists) * has_open_child(node, layer)):
                part_list(node, layer, number)
    return DONE


def take_steps(
    step: int,
    items: Span,
    search: Search,
    layer: Layer,
    pools: Pools,
    workspace: Workspace,
    source: Source,
) -> int:
    """The one kernel of CPU growth, so that it compiles once."""
    for item in range(items.first, items.end):
        if step == SUBTREES:
            load_subtree(search, layer, source, item)
            outcome = grow_subtree(search, layer, pools, workspace, source)
            if outcome != DONE:
                return outcome
        elif step == OPEN:
            open_task(search, layer.children, item, pools)
        elif step == SPLIT:
            split_best(search, item, layer, pools, workspace)
        elif step == DIVIDE:
            if node_of(layer, item).n_branches:
                divide(search, item, layer, pools, workspace, False)
        elif step == SEARCH or step == SURROGATES:
            task, share = item // source.n_shares, item % source.n_shares
            width = layer.candidates.shape[1]
            slots = Span(width * share // source.n_shares, width * (share + 1) // source.n_shares)
            if step == SEARCH:
                search_share(search, task, slots, layer, workspace)
            elif missing.has_surrogates:
                search_surrogates(search, task, slots, layer, workspace)
        elif not store.is_plain:
            if step == NOTE_POSITIONS:
                note_root(item, search, layer, source.positions)
            elif step == FILL_LISTS:
                fill_root_list(item, search, layer, source.order, source.positions)
            else:
                part_task_list(item // len(layer.lists), item % len(layer.lists), layer)
    return DONE
