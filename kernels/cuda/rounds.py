"""Grow a boosting round's trees on the GPU, a layer at a time, with no word from the host.

Rows stay in their order. At each layer they move on to their next node, and those of each pair's
smaller sibling are listed; histograms count rows exactly, so each list's place is known beforehand.
Node i of a layer has table i, and the bigger sibling gets its own by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np

from ..boosting.cells import (
    Cell,
    Spot,
    cell_at,
    column_of,
    free_purity,
    gain_over,
    is_drawn,
    line_start,
    minus,
    monotone_purity,
    plus,
    row_cell,
    terms_of,
)
from ..boosting.draws import cut_draw, is_cut_drawn, is_tried
from ..boosting.layout import GROUP, LINE, LayerCuts, Round
from ..boosting.sets import search_page
from ..boosting.splits import (
    best_line,
    can_split,
    describe_root,
    has_open_child,
    side_at,
    smaller_child,
    split_node,
)
from ..common.primitives import lane, team_best, team_kernel, team_sync
from ..layout import NARROW_CODES, Array
from ..runtime.cuda_arguments import Flat
from ..runtime.cuda_compiler import LARGEST_BLOCK, Grid, launch, launch_grid
from ..splitters.limits import candidate_of, displaces
from .primitives import ALL_LANES, LANES, add_to_halves, running_sum, uint32
from .toolkit import cuda, cupy

TILE = 4096  # rows that a block adds up
OWN_CODES = NARROW_CODES // LANES
PLANE = GROUP * (
    NARROW_CODES + 1
)  # cells; the spare one keeps a row's equal codes on distinct banks
MOVED = 8  # rows for each thread
MAX_SHARED_PAIRS = 4096
MAX_BLIND = 64  # nodes; the host reads how many a wider layer really has
N_NODES, N_LISTED, N_TILES = range(3)  # a layer's counts


class RoundLayer(NamedTuple):
    """Of a batch of trees. A *pair* is two siblings, or the root."""

    first_output: int
    depth: int
    width: int  # the most nodes of a tree
    counts: Array  # (trees, depths, 3) int32; the root is not counted
    tables: Array  # (trees, width, cells of a histogram) int64
    parents: Array  # (trees, pairs) int32, their places in the layer above
    cursors: Array  # (trees, pairs) int32, where each list goes on
    tiles: Array  # (trees, most tiles, 3) int32: a table, and a span of `lists`
    lists: Array  # (trees, rows // 2) uint32


def first_node(layer: RoundLayer, tree: int) -> int:
    first = min(layer.depth, 1)
    for depth in range(1, layer.depth):
        first += layer.counts[tree, depth, N_NODES]
    return first


def fill_tables(state: Round, layer: RoundLayer) -> None:
    """Add up the listed rows, or all for a root, in tables that the caller has zeroed.

    A block takes a tile and a GROUP of columns, in shared memory. Neighbouring threads take one
    row, so its codes are fetched together, and their atomics go to different lines.
    """
    n_groups = uint32(len(state.columns.n_codes) // GROUP)
    rest, group = divmod(uint32(cuda.blockIdx.x), n_groups)
    tree, tile = divmod(rest, uint32(layer.tiles.shape[1]))
    table = first = uint32(0)
    if layer.depth:
        if tile >= layer.counts[tree, layer.depth, N_TILES]:
            return
        tile_record = layer.tiles[tree, tile]
        table, first, end = uint32(tile_record[0]), uint32(tile_record[1]), uint32(tile_record[2])
    else:
        first = uint32(tile * TILE)
        end = uint32(min(first + TILE, state.leaves.shape[1]))
    thread = uint32(cuda.threadIdx.x)
    cells = cuda.shared.array(0, np.int64)
    halves = cuda.shared.array(0, np.uint32)
    for cell in range(thread, 2 * PLANE, LARGEST_BLOCK):
        cells[uint32(cell)] = 0
    cuda.syncthreads()
    output = layer.first_output + tree
    place = uint32(group * GROUP + (thread & GROUP - 1))
    column = uint32(column_of(state, output, place))
    line = uint32((thread & GROUP - 1) * (NARROW_CODES + 1))
    gradients = state.gradients[output]
    rows = layer.lists[tree]
    shift = uint32(state.scales.shifts[output] & 63)
    row_bits = uint32(state.settings.row_bits & 63)
    i = uint32(first + thread // GROUP) if state.columns.n_codes[place] else end
    while i < end:
        row = uint32(rows[i]) if layer.depth else i
        half = uint32(2 * (line + state.columns.by_row[row, column]))
        if is_drawn(gradients, row):
            row_sums = row_cell(gradients, row, shift, row_bits)
            add_to_halves(halves, half, row_sums.gradient)
            add_to_halves(halves, uint32(half + 2 * PLANE), row_sums.packed)
        i = uint32(i + LARGEST_BLOCK // GROUP)
    cuda.syncthreads()
    histogram = layer.tables[tree, table, group * GROUP * LINE :]
    for member in range(GROUP):  # a thread for each code
        cell = uint32(member * (NARROW_CODES + 1) + thread)
        if cells[uint32(cell + PLANE)]:
            cuda.atomic.add(histogram, uint32(member * LINE + 2 * thread), cells[cell])
            cuda.atomic.add(
                histogram, uint32(member * LINE + 2 * thread + 1), cells[uint32(cell + PLANE)]
            )


def search_line(state: Round, spot: Spot, line: int, cells: Array) -> tuple[float, int]:
    """The gain of the best cut, and its candidate. A lane takes OWN_CODES codes in a row."""
    if state.lines.is_page[line]:
        return search_page(state, spot, line, cells)
    terms = terms_of(state, spot)
    missing = state.lines.missing[line]
    first = min(lane() * OWN_CODES, missing)
    end = min(first + OWN_CODES, missing)
    lane_sums = Cell(0, 0)
    for code in range(first, end):
        lane_sums = plus(lane_sums, cell_at(cells, code))
    through = Cell(running_sum(lane_sums.gradient), running_sum(lane_sums.packed))
    gaps = cell_at(cells, missing)
    last = (
        cuda.shfl_sync(ALL_LANES, through.gradient, 31),
        cuda.shfl_sync(ALL_LANES, through.packed, 31),
    )
    whole = plus(Cell(last[0], last[1]), gaps)
    known = minus(through, lane_sums)
    best = 0.0
    candidate = 0
    draw = cut_draw(state, spot, line)
    for code in range(first, end):
        cell = cell_at(cells, code)
        known = plus(known, cell)
        is_cut = cell.packed != 0 and is_cut_drawn(draw, code)
        for missing_left in range(1 + (gaps.packed != 0) if is_cut else 0):
            left = plus(known, gaps) if missing_left else known
            if state.settings.is_monotone:
                direction = state.lines.direction[line]
                purity = monotone_purity(terms, left, minus(whole, left), direction)
            else:
                purity = free_purity(terms, left, minus(whole, left))
            if displaces(purity, best):
                best = purity
                candidate = candidate_of(code, missing_left)
    best, candidate = team_best(best, candidate)
    return gain_over(state, terms, whole, best), candidate


def is_in(layer: RoundLayer, tree: int, index: int) -> bool:
    return layer.depth == 0 or index < layer.counts[tree, layer.depth, N_NODES]


@team_kernel
def search_nodes(item: int, state: Round, layer: RoundLayer, above: Array, cuts: LayerCuts) -> None:
    """One warp for each tree, node and line. `above` has the tables of the layer above.

    cuts  (trees * width, lines)  out
    """
    place, line = divmod(item, len(state.lines.place))
    tree, index = divmod(place, layer.width)
    if not is_in(layer, tree, index):
        return
    output = layer.first_output + tree
    spot = Spot(output, first_node(layer, tree) + index)
    cells = layer.tables[tree, index, line_start(state, line) :]
    found = 0.0, 0
    if layer.depth == 0 or can_split(state, spot):
        if layer.depth and smaller_child(state, output, spot.node - (index & 1)) != spot.node:
            whole = above[tree, layer.parents[tree, index >> 1], line_start(state, line) :]
            sibling = layer.tables[tree, index ^ 1, line_start(state, line) :]
            for cell in range(lane(), 2 * state.lines.missing[line] + 2, LANES):
                cells[cell] = whole[cell] - sibling[cell]
            team_sync()
        if is_tried(state, spot, line):
            found = search_line(state, spot, line, cells)
    if lane() == 0:
        cuts.gain[place, line], cuts.candidate[place, line] = found


def plan_list(state: Round, below: RoundLayer, tree: int, child: int, place: int) -> None:
    """Make room for the smaller child's rows, and cut them into tiles. `child` is at `place`."""
    output = below.first_output + tree
    counts = below.counts[tree, below.depth]
    small = smaller_child(state, output, child)
    n_rows = state.nodes.facts[output, small].rows
    first = cuda.atomic.add(counts, N_LISTED, n_rows)
    below.cursors[tree, place >> 1] = first
    tile = cuda.atomic.add(counts, N_TILES, (n_rows + TILE - 1) // TILE)
    for start in range(first, first + n_rows, TILE):
        tile_record = below.tiles[tree, tile]
        tile_record[0], tile_record[1], tile_record[2] = (
            place + small - child,
            start,
            min(start + TILE, first + n_rows),
        )
        tile += 1


def is_listed(state: Round, below: RoundLayer, output: int, child: int) -> bool:
    return below.depth < state.settings.max_depth and has_open_child(state, output, child)


@team_kernel
def split_nodes(
    place: int, state: Round, layer: RoundLayer, below: RoundLayer, cuts: LayerCuts
) -> None:
    """One warp for each tree and node."""
    tree, index = divmod(place, layer.width)
    if not is_in(layer, tree, index):
        return
    output = layer.first_output + tree
    histogram = layer.tables[tree, index]
    if layer.depth == 0:
        describe_root(state, output, histogram)
    spot = Spot(output, first_node(layer, tree) + index)
    line = best_line(cuts.gain[place])
    if line < 0:
        return
    first_child = cuda.atomic.add(below.counts[tree, below.depth], N_NODES, 2) if lane() == 0 else 0
    child = first_node(below, tree) + first_child
    split_node(state, spot, histogram, (cuts, place, line), child)
    if lane() == 0 and is_listed(state, below, output, child):
        below.parents[tree, first_child >> 1] = index
        plan_list(state, below, tree, child, first_child)


def move_row(state: Round, below: RoundLayer, output: int, row: Any) -> int:
    """Take a row one step. Returns its node, if it is to be listed there, or else 0."""
    node = uint32(state.leaves[output, row]) if below.depth > 1 else uint32(0)
    split = state.nodes.splits[output, node]
    child: Any = np.int64(split.child)
    if child == 0:
        state.leaves[output, row] = node
        return 0
    column = uint32(column_of(state, output, state.lines.place[split.feature]))
    reached = child + side_at(state, output, node, state.columns.by_column[column, row])
    state.leaves[output, row] = reached
    is_small = (
        is_listed(state, below, output, child) and smaller_child(state, output, child) == reached
    )
    return reached if is_small and is_drawn(state.gradients[output], row) else 0


def move_rows(state: Round, below: RoundLayer) -> None:
    """Take all rows to the layer below, and list some. A thread takes MOVED rows of one tree.

    A block counts its rows by pair in shared memory, and claims room for all of them at once.
    """
    n_rows = state.leaves.shape[1]
    block_rows = MOVED * LARGEST_BLOCK
    tree, block = divmod(uint32(cuda.blockIdx.x), uint32((n_rows + block_rows - 1) // block_rows))
    output = uint32(below.first_output + tree)
    thread = uint32(cuda.threadIdx.x)
    first_row = uint32(block * block_rows + thread)
    first = first_node(below, tree)
    n_shared = min(below.cursors.shape[1], MAX_SHARED_PAIRS)
    counts = cuda.shared.array(0, np.int32)
    for pair in range(thread, n_shared, LARGEST_BLOCK):
        counts[pair] = 0
    cuda.syncthreads()
    pairs = cuda.local.array(MOVED, np.int32)
    ranks = cuda.local.array(MOVED, np.int32)
    for step in range(MOVED):
        row = uint32(first_row + step * LARGEST_BLOCK)
        node = move_row(state, below, output, row) if row < n_rows else 0
        pairs[step] = node - first >> 1 if node else -1
        if pairs[step] >= n_shared:
            ranks[step] = cuda.atomic.add(below.cursors[tree], pairs[step], 1)
        elif node:
            ranks[step] = cuda.atomic.add(counts, uint32(pairs[step]), 1)
    cuda.syncthreads()
    for pair in range(thread, n_shared, LARGEST_BLOCK):
        if counts[pair]:
            counts[pair] = cuda.atomic.add(below.cursors[tree], pair, counts[pair])
    cuda.syncthreads()
    for step in range(MOVED):
        if pairs[step] >= 0:
            start = counts[uint32(pairs[step])] if pairs[step] < n_shared else 0
            below.lists[tree, uint32(start + ranks[step])] = first_row + step * LARGEST_BLOCK


def moving_grid(n_trees: int, n_rows: int, n_pairs: int) -> Grid:
    n_blocks = n_trees * -(-n_rows // (MOVED * LARGEST_BLOCK))
    return Grid(n_blocks, LARGEST_BLOCK, 4 * min(n_pairs, MAX_SHARED_PAIRS))


class RoundGrower:
    """Its buffers last the fit. Trees grow in batches that fit in `room` bytes."""

    def __init__(self, state: Round, room: int) -> None:
        self.state = Flat(state)
        self.n_outputs, self.n_rows = state.leaves.shape
        self.n_lines = len(state.lines.place)
        self.n_places = len(state.columns.n_codes)
        self.max_depth = state.settings.max_depth
        self.max_leaves = (state.nodes.steps.shape[1] + 1) // 2
        tree_bytes = 16 * LINE * self.n_places * self.max_leaves + 2 * self.n_rows
        self.batch_size = max(1, min(self.n_outputs, room // tree_bytes))
        self.counts = cupy.empty((self.batch_size, self.max_depth + 2, 3), np.int32)
        self.lists = cupy.empty((self.batch_size, self.n_rows // 2), np.uint32)
        self.kept: dict[tuple[int, int], tuple[Array, ...]] = {}

    def buffers(self, depth: int, width: int) -> tuple[Array, ...]:
        """Tables, parents, cursors, tiles and cuts. Those of a wide layer are not kept."""
        if (depth, width) in self.kept:
            return self.kept[depth, width]
        is_searched = depth < self.max_depth
        shape = self.batch_size, width * is_searched
        n_tiles = self.n_rows // 2 // TILE + shape[1] // 2 if depth else -(-self.n_rows // TILE)
        cuts = shape[0] * shape[1], self.n_lines
        buffers = (
            cupy.empty((*shape, self.n_places * LINE), np.int64),
            *cupy.empty((2, shape[0], shape[1] // 2), np.int32),
            cupy.empty((shape[0], n_tiles, 3), np.int32),
            LayerCuts(cupy.empty(cuts), cupy.empty(cuts, np.int64)),
        )
        if depth < MAX_BLIND.bit_length() or not is_searched:
            self.kept[depth, width * is_searched] = buffers
        return buffers

    def layer(self, first_output: int, depth: int, width: int) -> tuple[RoundLayer, LayerCuts]:
        *arrays, cuts = self.buffers(depth, width if depth < self.max_depth else 0)
        return RoundLayer(first_output, depth, width, self.counts, *arrays, self.lists), cuts  # type: ignore[call-arg]

    def grow_batch(self, first_output: int, n_trees: int) -> None:
        state = self.state
        self.counts.fill(0)
        layer, cuts = self.layer(first_output, 0, 1)
        above = layer.tables
        for depth in range(1, self.max_depth + 1):
            layer.tables.fill(0)
            n_blocks = n_trees * layer.tiles.shape[1] * (self.n_places // GROUP)
            flat = Flat(layer)
            launch_grid(fill_tables, Grid(n_blocks, LARGEST_BLOCK, 16 * PLANE), (state, flat))
            n_nodes = n_trees * layer.width
            launch(search_nodes, n_nodes * self.n_lines, (state, flat, above, cuts))
            n_above = layer.width
            if n_above > MAX_BLIND:
                n_above = int(self.counts[:, layer.depth, N_NODES].get().max())
            below, next_cuts = self.layer(
                first_output, depth, 2 * min(n_above, self.max_leaves // 2)
            )
            launch(split_nodes, n_nodes, (state, flat, below, cuts))
            grid = moving_grid(n_trees, self.n_rows, below.cursors.shape[1])
            launch_grid(move_rows, grid, (state, below))
            if not below.width:
                break
            above, layer, cuts = layer.tables, below, next_cuts

    def __call__(self) -> None:
        for first in range(0, self.n_outputs, self.batch_size):
            self.grow_batch(first, min(self.batch_size, self.n_outputs - first))
