"""Keep each node's samples in the order of a feature, from one sort for the whole ensemble."""

from typing import Any

import numpy as np

from ..common.primitives import LANES, lane, outlined, team_claim, team_count, team_sync
from ..common.tiles import clamped, is_inside
from ..layout import SPREAD, STOP, Array, Search, samples_a_row
from ..missing.interface import missing
from .layout import POSITION_MASK, Layer

CODE_MASK = ~POSITION_MASK


def note_positions(search: Search, root: Any, positions: Array) -> None:
    """positions (rows,) int32, out: of each row's first sample, or -1."""
    rows = search.samples.row
    for row in range(lane(), len(positions), LANES):
        positions[row] = -1
    team_sync()
    for position in range(lane(), root.end - root.first, LANES):
        row = rows[root.first + position]
        if position == 0 or rows[root.first + position - 1] != row:
            positions[row] = position


@outlined
def fill_list(search: Search, root: Any, order: Array, positions: Array, keys: Array) -> None:
    """Keep those of all rows' code << 32 | row that the tree drew."""
    n_copies = samples_a_row(search.params)
    kept = keys[root.first : root.end]
    n_kept = 0
    for base in range(0, len(order), LANES):
        key = order[clamped(base + lane(), len(order))]
        position = positions[np.uint64(key & POSITION_MASK)]
        is_drawn = is_inside(base + lane(), len(order)) & (position >= 0)
        n_before, n_drawn = team_count(is_drawn)
        place = (n_kept + n_before) * n_copies
        if is_drawn if LANES > 1 else place < len(kept):  # a lone thread need not branch
            kept[np.uint64(place)] = key & CODE_MASK | position
        n_kept += n_drawn
    if n_copies > 1:
        team_sync()
        for first in range(lane() * n_copies, len(kept), LANES * n_copies):
            for copy in range(1, n_copies):
                kept[first + copy] = kept[first] + copy


def moved_key(keys: Array, routes: Array, i: Any, end: Any) -> tuple[int, Any]:
    """A sample's key with its new position, and its branch."""
    if not is_inside(i, end):
        return 0, np.int32(STOP)
    key = keys[np.uint64(i)]
    route = routes[np.uint32(key)]
    return key & CODE_MASK | route >> 32, np.int32(route)


def part_in_two(node: Any, children: Array, routes: Array, keys: Array) -> None:
    left, right = children[0].first, children[1].first
    left_whole = children[0].end - left - node.n_undecided
    right_whole = children[1].end - right - node.n_undecided
    sources = keys[np.uint64(node.first) :]
    targets = keys[np.uint64(left) :]
    on_left, on_right = np.uint32(0), np.uint32(right - left)
    size = np.uint32(node.end - node.first)
    base = np.uint32(0)
    while base < size:
        key, branch = moved_key(sources, routes, np.uint32(base + lane()), size)
        is_spread = missing.spreads and branch == SPREAD
        left_before, n_left = team_count((branch == 0) | is_spread)
        right_before, n_right = team_count((branch == 1) | is_spread)
        left_place, right_place = (
            np.uint32(on_left + left_before),
            np.uint32(on_right + right_before),
        )
        if branch >= 0:
            targets[np.uint32(left_place + (right_place - left_place & -branch))] = key
        elif is_spread:
            targets[left_place], targets[right_place] = key + left_whole, key + right_whole
        on_left, on_right = np.uint32(on_left + n_left), np.uint32(on_right + n_right)
        base = np.uint32(base + LANES)


def part_in_many(node: Any, children: Array, routes: Array, keys: Array, cursors: Array) -> None:
    for branch in range(lane(), node.n_branches, LANES):
        cursors[branch] = children[branch].first
    end = node.end
    for base in range(node.first, end, LANES):
        team_sync()
        key, branch = moved_key(keys, routes, base + lane(), end)
        _, n_spread = team_count(missing.spreads and branch == SPREAD)
        if n_spread:
            for other in range(node.n_branches):
                n_whole = children[other].end - children[other].first - node.n_undecided
                if n_whole > 0:
                    takes = branch == other or branch == SPREAD
                    place = team_claim(cursors, np.int32(other if takes else STOP))
                    if takes:
                        keys[place] = key + n_whole * (branch == SPREAD)
        else:
            place = team_claim(cursors, branch)
            if branch >= 0:
                keys[np.uint64(place)] = key


@outlined
def part_list(node: Any, layer: Layer, number: int) -> None:
    """Share a list out among the children, in order."""
    children = layer.children.nodes[node.child_place :]
    routes = layer.routes[node.first :]
    if node.n_branches == 2:
        part_in_two(node, children, routes, layer.lists[number])
    else:
        cursors = layer.children.tallies[number][node.child_place :]
        part_in_many(node, children, routes, layer.lists[number], cursors)


def has_open_child(node: Any, layer: Layer) -> bool:
    for place in range(node.child_place, node.child_place + node.n_branches):
        if layer.children.nodes[place].risk:
            return True
    return False
