"""Describe a layer's nodes, and list those that may split as tasks, by size."""

import math
from typing import Any, NamedTuple

from ...common.randomness import child_key
from ...layout import NO_SPLIT, Array, Search
from ...objectives.interface import objective
from ...objectives.scoring import node_weight
from ...splitters.limits import min_weight_of
from ...tree.features import feature_walk
from ...tree.layout import Frontier, Pools
from ...tree.nodes import describe_node
from ..primitives import LANES, int32, int64, team_claim, uint32
from ..steps import open_place
from ..toolkit import cuda
from .layout import (
    MIN_TEAM_BITS,
    N_BLOCKS,
    N_COUNTS,
    N_PIECES,
    N_TABLES,
    N_TASKS,
    N_TILES,
    NO_TABLE,
    PIECE_ROWS,
    Agenda,
    PlainLayer,
)
from .partition import middle_of
from .teams import across, this_lane
from .terms import has_amounts, terms_and_purity


class OpenedNode(NamedTuple):
    tree: Any
    drafted: Any
    first: Any
    end: Any
    key: Any
    parent_table: Any
    totals: Array
    bounds: Array


def root(search: Search, tree: Any) -> OpenedNode:
    roots = search.roots
    first, end = uint32(roots.start[tree]), uint32(roots.start[tree + 1])
    bounds = roots.bounds[tree]
    return OpenedNode(
        tree, tree, first, end, roots.key[tree], int32(NO_TABLE), roots.totals[tree], bounds
    )


def child(parents: Agenda, place: Any, drafted: Any) -> OpenedNode:
    parent = parents.tasks[uint32(place >> 1)]
    side = place & 1
    middle = middle_of(parents, uint32(place >> 1))
    first, end = (middle, parent.end) if side else (parent.first, middle)
    key = child_key(parent.key, side)
    bounds = parents.bounds[place if has_amounts() else uint32(0)]
    return OpenedNode(
        parent.tree, drafted, first, end, key, parent.table, parents.totals[place], bounds
    )


def write_task(search: Search, node: OpenedNode, agenda: Agenda, number: Any) -> None:
    """All but its node and tables. This also empties the places for its results."""
    params = search.params
    task = agenda.tasks[number]
    weight = node_weight(node.totals)
    min_weight = min_weight_of(params, search.batch.weight[node.tree])
    task.key = node.key
    task.tree = node.tree
    task.first = node.first
    task.end = node.end
    task.weight = weight
    task.min_weight = math.ceil(min_weight)
    task.terms, task.purity = terms_and_purity(node.totals, weight)
    task.per_amount = objective.target_per_amount(node.bounds, weight)
    task.walk_start, task.walk_stride = feature_walk(params, search.batch, node.key)
    agenda.n_moved[number] = 0
    for child_place in (uint32(2 * number), uint32(2 * number + 1)):
        for column in range(len(node.totals)):
            agenda.totals[child_place, column] = 0
        if has_amounts():
            agenda.bounds[child_place, 0], agenda.bounds[child_place, 1] = math.inf, -math.inf


def list_spans(agenda: Agenda, count: int, spans: Array, number: Any, rows: Any) -> None:
    task = agenda.tasks[number]
    n_spans = uint32(uint32(task.end - task.first + rows - 1) // rows)
    place = cuda.atomic.add(agenda.counts, count, int32(n_spans))
    for step in range(n_spans):
        span = spans[uint32(place + step)]
        span.task = number
        span.first = task.first + step * rows


def size_class(n_rows: Any) -> Any:
    """Of the smallest team with a lane for each row."""
    return int32(max(32 - cuda.clz(int32(n_rows - 1)), MIN_TEAM_BITS) - MIN_TEAM_BITS)


def list_task(
    search: Search, node: OpenedNode, number: Any, agenda: Agenda, tile_rows: int
) -> None:
    """Every lane of a warp calls this, with a negative number if it has no task.

    If neighbouring lanes are siblings that both need a table of all features, the one with more
    rows gets it by subtraction; amounts are on each node's own scale, so not in regression.
    """
    is_open = number >= 0
    n_rows = int32(node.end - node.first) if is_open else int32(0)
    listing = int32(N_BLOCKS) if n_rows > LANES else size_class(n_rows)
    listed = uint32(team_claim(agenda.counts, listing if is_open else int32(-1)))
    table = int32(NO_TABLE)
    if n_rows > tile_rows:
        table = cuda.atomic.add(agenda.counts, N_TABLES, 1)
    sibling_table = across(table, 1)
    sibling_rows = across(n_rows, 1)
    if not is_open:
        return
    write_task(search, node, agenda, uint32(number))
    subtracts = not has_amounts() and search.params.n_drawn == search.batch.features.shape[1]
    subtracts &= sibling_table != NO_TABLE and n_rows + (this_lane() & 1) > sibling_rows
    task = agenda.tasks[uint32(number)]
    task.node = node.drafted
    task.table = table
    task.sibling_table = sibling_table
    task.parent_table = node.parent_table if subtracts and table != NO_TABLE else NO_TABLE
    if n_rows <= LANES:
        agenda.team_tasks[listing, listed] = number
        return
    agenda.block_tasks[listed] = number
    list_spans(agenda, N_PIECES, agenda.pieces, uint32(number), uint32(PIECE_ROWS))
    if table != NO_TABLE and task.parent_table == NO_TABLE:
        list_spans(agenda, N_TILES, agenda.tiles, uint32(number), uint32(tile_rows))


def open_nodes(
    search: Search, layer: PlainLayer, parents: Agenda, agenda: Agenda, out: tuple[Array, Array]
) -> None:
    """Write the nodes of `layer` to the draft's splits and values, and fill `agenda` from zero.

    One thread per node: a root, or else a child of `parents`, whose counts it clears for the next
    layer. Siblings are neighbouring lanes.
    """
    splits, values = out
    thread = uint32(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
    if thread < N_COUNTS:
        parents.counts[thread] = 0
    place = min(thread, uint32(layer.n_nodes - 1))
    drafted = uint32(layer.first_node + place)
    node = root(search, place) if layer.depth == 0 else child(parents, place, drafted)
    exists = place == thread
    if layer.depth and not splits[parents.tasks[uint32(place >> 1)].node].child:
        exists = False
    is_open = False
    if exists:
        splits[drafted].child = 0
        n_rows, sums = int64(node.end - node.first), (node.totals, node.bounds)
        is_open = describe_node(search, node.tree, layer.depth, n_rows, sums, values[drafted]) > 0.0
    number = team_claim(agenda.counts, int32(N_TASKS if is_open else -1))
    list_task(search, node, int32(number if is_open else -1), agenda, layer.tile_rows)


def open_frontier(
    search: Search, frontier: Frontier, pools: Pools, agenda: Agenda, rest: tuple[Any, ...]
) -> None:
    """`open_places`, which also fills `agenda`. `rest` is its sizing, the rows of a tile, and
    the layer's candidates, of which it clears each task's last.
    """
    sizing, tile_rows, candidates = rest
    thread = int64(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
    place = min(thread, len(frontier.nodes) - 1)
    number = open_place(search, frontier, place, pools, sizing) if place == thread else -1
    if number >= 0:
        candidates[number, candidates.shape[1] - 1].score = NO_SPLIT
    at = frontier.nodes[place]
    span = uint32(at.tree), uint32(at.number), uint32(at.first), uint32(at.end)
    node = OpenedNode(
        *span, at.key, int32(NO_TABLE), frontier.totals[place], frontier.bounds[place]
    )
    list_task(search, node, int32(number), agenda, tile_rows)
