"""Send a split node's samples on to its children."""

from typing import Any

import numpy as np

from ..common.columns import code_in, store, tree_column, unlisted_around
from ..common.primitives import (
    LANES,
    lane,
    outlined,
    team_claim,
    team_count,
    team_scan,
    team_sum,
    team_sync,
    team_tally,
)
from ..common.randomness import child_key
from ..common.samples import weight_of
from ..common.tiles import clamped, is_inside
from ..layout import SPREAD, STOP, Array, Search, Span
from ..missing.fractions import fraction_of
from ..missing.interface import missing
from ..missing.learned import side_of_code
from .layout import NO_CUT, POSITION_MASK, Layer, Pools
from .lookups import branch_of_code

COUNTS, WEIGHTS = range(2)  # of the children's tallies


@outlined
def route_samples(search: Search, node: Any, pools: Pools, layer: Layer, branches: Array) -> int:
    """By the split alone. Returns how many it cannot route, which it marks STOP.

    `branches` is scratch, in which a node with more samples than codes lists each code's.
    """
    split = pools.splits[node.number]
    column = tree_column(search, node.tree, split.feature)
    rows, routes = search.samples.row, layer.routes
    low = split.low
    n_undecided = 0
    if low == NO_CUT:
        lookup = pools.lookups[pools.details[node.number].first_lookup]
        is_listed = column.missing < node.end - node.first
        for code in range(lane(), (column.missing + 1) * is_listed, LANES):
            branches[code] = branch_of_code(search.codes, pools.entries, lookup, code)
        team_sync()
        for i in range(node.first + lane(), node.end, LANES):
            code = code_in(column, rows[np.uint64(i)])
            if is_listed:
                branch = int(branches[np.uint64(code)])
            else:
                branch = branch_of_code(search.codes, pools.entries, lookup, code)
            routes[np.uint64(i)] = branch
            n_undecided += branch < 0
    elif LANES == 1 and search.method[split.feature] >= 0:  # its list is in the cache
        for key in layer.lists[search.method[split.feature]][node.first : node.end]:
            branch = side_of_code(key >> 32, low, column.missing, STOP)
            routes[np.uint64(node.first + (key & POSITION_MASK))] = branch
            n_undecided += branch < 0
    else:
        zeros, zero_branch = Span(0, 0), STOP
        if store.is_sparse:
            zero_branch = side_of_code(code_in(column, -1), low, column.missing, STOP)
        for i in range(node.first + lane(), node.end, LANES):
            row, branch = rows[np.uint64(i)], zero_branch
            if not zeros.first <= row < zeros.end:  # rows ascend, so few sparse ones are looked up
                branch = side_of_code(code_in(column, row), low, column.missing, STOP)
                if store.is_sparse:
                    zeros = unlisted_around(column, row)
            routes[np.uint64(i)] = branch
            n_undecided += branch < 0
    return team_sum(n_undecided)


def name_child(search: Search, node: Any, first_number: Any, branch: int, child: Any) -> None:
    guide = search.batch.guide_child
    child.key = child_key(node.key, branch)
    child.tree = node.tree
    child.number = first_number + branch
    child.guide = guide[node.guide] + branch if len(guide) else 0
    child.depth = node.depth + 1


def count_branches(search: Search, node: Any, layer: Layer, pools: Pools) -> None:
    """Settle the undecided samples' routes, and tally what each child takes whole."""
    counts = layer.children.tallies[COUNTS][node.child_place :]
    weights = layer.children.tallies[WEIGHTS][node.child_place :]
    routes = layer.routes
    packed = search.samples.packed
    for branch in range(lane(), node.n_branches, LANES):
        counts[branch] = weights[branch] = 0
    team_sync()
    end = node.end
    weighs = missing.spreads and node.n_undecided > 0
    is_counted = LANES == 1 and node.n_branches == 2 and not weighs
    for base in range(end if is_counted and not node.n_undecided else node.first, end, LANES):
        i = clamped(base + lane(), end)
        branch = STOP
        if is_inside(base + lane(), end):
            branch = routes[i]
            if branch < 0:
                routes[i] = branch = missing.route(search, pools, node, search.samples.row[i])
        if not is_counted:
            team_claim(counts, branch)
        if weighs:
            team_tally(weights, branch, weight_of(packed[i]))
    if is_counted:  # in a vector loop
        n_left = n_right = 0
        for sample in range(np.uint64(node.first), np.uint64(end)):
            n_left, n_right = n_left + (routes[sample] == 0), n_right + (routes[sample] == 1)
        counts[0], counts[1] = n_left, n_right
    team_sync()


def place_children(search: Search, node: Any, layer: Layer, pools: Pools) -> int:
    """Turn their counts into cursors. Returns the weight that they take whole, if it is needed."""
    children = layer.children
    start = node.moved_first + layer.moved_offset
    n_spread = node.n_undecided * missing.spreads
    known = 0
    for base in range(0, node.n_branches, LANES):
        branch = base + lane()
        place = node.child_place + branch
        count = children.tallies[COUNTS, place] if branch < node.n_branches else 0
        count += n_spread * (count > 0)
        through, total = team_scan(count)
        if branch < node.n_branches:
            child = children.nodes[place]
            name_child(search, node, np.int64(pools.splits[node.number].child), branch, child)
            children.tallies[COUNTS, place] = child.first = start + through - count
            child.end = start + through
            known += children.tallies[WEIGHTS, place]
        start += total
    team_sync()
    return team_sum(known)


@outlined
def move_samples(search: Search, node: Any, layer: Layer, pools: Pools) -> None:
    """Each child gets its whole samples, and then its fractions of the spread ones."""
    count_branches(search, node, layer, pools)
    known = place_children(search, node, layer, pools)
    rows, packed = search.samples.row, search.samples.packed
    routes = layer.routes
    children = layer.children.nodes[node.child_place :]
    cursors = layer.children.tallies[COUNTS][node.child_place :]
    weights = layer.children.tallies[WEIGHTS][node.child_place :]
    end = node.end
    n_spread = 0
    if LANES == 1 and node.n_branches == 2 and not (missing.spreads and node.n_undecided):
        left, right = children[0].first, children[1].first
        n_left = n_right = 0  # in registers, where cursors would wait for each other
        for sample in range(np.uint64(node.first), np.uint64(end)):
            side = routes[sample]
            if side >= 0:
                position = n_left + (n_right - n_left & -side)
                moved = np.uint64(left + (right - left & -side) + position)
                rows[moved], packed[moved] = rows[sample], packed[sample]
                routes[sample] = position << 32 | side
                n_left, n_right = n_left + 1 - side, n_right + side
        return
    for base in range(node.first, end, LANES):
        i = clamped(base + lane(), end)
        branch = routes[i] if is_inside(base + lane(), end) else STOP
        place = team_claim(cursors, branch)
        if branch >= 0:
            rows[np.uint64(place)] = rows[i]
            packed[np.uint64(place)] = packed[i]
            routes[i] = place - children[np.uint64(branch)].first << 32 | branch
        if missing.spreads:
            n_before, n_now = team_count(branch == SPREAD)
            if branch == SPREAD:
                rank = n_spread + n_before
                routes[i] = rank << 32 | SPREAD & POSITION_MASK
                for other in range(node.n_branches):
                    if weights[other]:
                        place = children[other].end - node.n_undecided + rank
                        rows[place] = rows[i]
                        packed[place] = fraction_of(packed[i], weights[other] / known)
            n_spread += n_now
    team_sync()
