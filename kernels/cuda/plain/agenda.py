"""Describe a layer's nodes, and list those that may split as tasks, by size."""

import math
from typing import Any, NamedTuple

from ...common.randomness import child_key, feature_walk
from ...layout import Array, Search
from ...objectives.interface import objective
from ...objectives.scoring import node_weight
from ...splitters.limits import limits_of
from ...stages.nodes import may_split
from ..primitives import LANES, int32, int64, team_claim, uint32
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
    Draft,
    Layer,
)
from .partition import middle_of
from .teams import across
from .terms import has_amounts, terms_and_purity


class Node(NamedTuple):
    tree: Any
    first: Any
    end: Any
    key: Any
    parent_table: Any
    totals: Array
    bounds: Array


def root(search: Search, tree: Any) -> Node:
    roots = search.layer
    first, end = uint32(roots.start[tree]), uint32(roots.start[tree + 1])
    bounds = roots.bounds[tree if has_amounts() else uint32(0)]
    return Node(tree, first, end, roots.key[tree], int32(NO_TABLE), roots.totals[tree], bounds)


def child(parents: Agenda, place: Any) -> Node:
    parent = parents.tasks[uint32(place >> 1)]
    side = place & 1
    middle = middle_of(parents, uint32(place >> 1))
    first, end = (middle, parent.end) if side else (parent.first, middle)
    key = child_key(parent.key, side)
    bounds = parents.bounds[place if has_amounts() else uint32(0)]
    return Node(parent.tree, first, end, key, parent.table, parents.totals[place], bounds)


def settle(search: Search, depth: int, node: Node, values: Array) -> bool:
    """Write the node's values, and tell whether it may split."""
    params = search.params
    batch = search.batch
    weight, risk = objective.describe(params, node.totals, node.bounds, values)
    if depth == 0:
        batch.weight[node.tree] = weight
        batch.risk[node.tree] = risk
    n_rows = int64(node.end - node.first)
    return depth < params.max_depth and may_split(
        params, n_rows, weight, risk, batch.risk[node.tree]
    )


def write_task(search: Search, node: Node, agenda: Agenda, number: Any) -> None:
    """All but its node and tables. This also empties the places for its results."""
    params = search.params
    task = agenda.tasks[number]
    weight = node_weight(node.totals)
    min_weight = limits_of(params, search.batch.weight[node.tree]).weight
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
    for own in (uint32(2 * number), uint32(2 * number + 1)):
        for column in range(len(node.totals)):
            agenda.totals[own, column] = 0
        if has_amounts():
            agenda.bounds[own, 0], agenda.bounds[own, 1] = math.inf, -math.inf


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


def open_nodes(search: Search, layer: Layer, parents: Agenda, agenda: Agenda, draft: Draft) -> None:
    """Write the nodes of `layer` to the draft, and fill `agenda`, whose counts start at zero.

    One thread per node: a root, or else a child of `parents`, whose counts it clears for the next
    layer. Siblings are neighbouring lanes. If they both need a table of all features, the one with
    more rows gets it by subtraction; amounts are on each node's own scale, so not in regression.
    """
    place = uint32(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
    if place < N_COUNTS:
        parents.counts[place] = 0
    own = min(place, uint32(layer.n_nodes - 1))
    node = root(search, own) if layer.depth == 0 else child(parents, own)
    exists = own == place
    if layer.depth and not draft.splits[parents.tasks[uint32(own >> 1)].node].child:
        exists = False
    drafted = uint32(layer.first_node + own)
    is_open = False
    if exists:
        draft.splits[drafted].child = 0
        is_open = settle(search, layer.depth, node, draft.values[drafted])
    n_rows = int32(node.end - node.first) if is_open else int32(0)
    number = uint32(team_claim(agenda.counts, int32(N_TASKS if is_open else -1)))
    listing = int32(N_BLOCKS) if n_rows > LANES else size_class(n_rows)
    listed = uint32(team_claim(agenda.counts, listing if is_open else int32(-1)))
    table = int32(NO_TABLE)
    if n_rows > layer.tile_rows:
        table = cuda.atomic.add(agenda.counts, N_TABLES, 1)
    sibling_table = across(table, 1)
    sibling_rows = across(n_rows, 1)
    if not is_open:
        return
    write_task(search, node, agenda, number)
    subtracts = not has_amounts() and search.params.n_drawn == search.batch.features.shape[1]
    subtracts &= sibling_table != NO_TABLE and n_rows + (place & 1) > sibling_rows
    task = agenda.tasks[number]
    task.node = drafted
    task.table = table
    task.sibling_table = sibling_table
    task.parent_table = node.parent_table if subtracts and table != NO_TABLE else NO_TABLE
    if n_rows <= LANES:
        agenda.team_tasks[listing, listed] = number
        return
    agenda.block_tasks[listed] = number
    list_spans(agenda, N_PIECES, agenda.pieces, number, uint32(PIECE_ROWS))
    if table != NO_TABLE and task.parent_table == NO_TABLE:
        list_spans(agenda, N_TILES, agenda.tiles, number, uint32(layer.tile_rows))
