"""A block's histograms in shared memory: one for each warp, of one feature each.

A histogram has a *line* of cells for each column of sums from WEIGHT, then one for rows if their
number is limited. A lane owns 8 codes in a row, and a gap after them keeps lanes on distinct banks.
"""

from typing import Any

import numpy as np

from ...common.columns import narrow_code, tree_column
from ...layout import NARROW_CODES, Array, Search, TreeParams
from ..primitives import ALL_LANES, LANES, add_to_halves, float32, rough_inverse_root, uint32
from ..toolkit import cuda
from .cuts import walk_place
from .layout import NO_TABLE, Agenda
from .teams import from_lane, running_sum, this_lane
from .terms import Cell, has_amounts, read_sample

LANE_CODES = NARROW_CODES // LANES
LINE = LANES * (LANE_CODES + 1)
AHEAD = 4  # rows that a thread fetches before it adds any


def counts_rows(params: TreeParams) -> bool:
    return params.min_rows_leaf > 1


def lines_for(params: TreeParams, with_amount: bool) -> int:
    return (2 if with_amount else params.n_classes) + counts_rows(params)


def n_lines(params: TreeParams) -> int:
    return lines_for(params, has_amounts())


def this_warp() -> Any:
    return uint32(cuda.threadIdx.x >> 5)


def n_warps() -> Any:
    return uint32(cuda.blockDim.x >> 5)


def histogram_size(params: TreeParams) -> Any:
    return uint32(uint32(n_lines(params)) * LINE)


def cell_of(histogram: Any, line: Any, code: Any) -> Any:
    """`histogram` is where it starts."""
    return uint32(histogram + line * LINE + code + (code >> 3))


def lane_cell(histogram: Any, line: Any) -> Any:
    """The first of this lane's."""
    return uint32(histogram + line * LINE + this_lane() * (LANE_CODES + 1))


def after(first: Any, steps: int) -> Any:
    """In 64 bits this cannot wrap round, so a constant becomes part of the instruction."""
    return np.uint64(first) + np.uint64(steps)


def add_cell(cell: Any, value: Any) -> None:
    cells = cuda.shared.array(0, Cell)
    if cells.itemsize == 4:
        cuda.atomic.add(cells, cell, value)
    else:
        add_to_halves(cuda.shared.array(0, np.uint32), uint32(2 * cell), value)


def add_sample(search: Search, histogram: Any, code: Any, i: Any) -> None:
    weight, term, value = read_sample(search.samples, i)
    add_cell(cell_of(histogram, term, code), value)
    if has_amounts():
        add_cell(cell_of(histogram, 0, code), weight)
    if counts_rows(search.params):
        add_cell(cell_of(histogram, n_lines(search.params) - 1, code), Cell(1))


def clear(histogram: Any, size: Any) -> None:
    cells = cuda.shared.array(0, Cell)
    cell = uint32(histogram + this_lane())
    end = uint32(histogram + size)
    while cell < end:
        for step in range(0, LINE, LANES):
            cells[after(cell, step)] = 0
        cell = uint32(cell + LINE)


def group_feature(search: Search, task: Any, tried: Any) -> tuple[Any, Any]:
    """In lane w: warp w's feature, once the block has tried `tried`, and its place in a table."""
    place = walk_place(search, task, tried + this_lane())
    draws_all = search.params.n_drawn == search.batch.features.shape[1]
    feature = search.batch.features[task.tree, place]
    return feature, np.int32(place if draws_all else uint32(tried + this_lane()))


def fill(search: Search, task: Any, features: Any, n_features: Any, first: Any, end: Any) -> None:
    """Add up samples first:end. All threads of the block must call it.

    Neighbouring threads take the features of one row, so its codes are fetched together, and
    their atomics go to different histograms. `features` is from `group_feature`.
    """
    size = histogram_size(search.params)
    thread = uint32(cuda.threadIdx.x)
    clear(uint32(this_warp() * size), size)
    root = rough_inverse_root(float32(n_warps()))  # a quarter of the cost of dividing
    offset = uint32((float32(thread) + float32(0.5)) * root * root)
    warp_slot = uint32(thread - offset * n_warps())
    feature = uint32(from_lane(features, warp_slot))
    column = tree_column(search, task.tree, feature)
    rows = search.samples.row
    histogram = uint32(warp_slot * size)
    i = uint32(first + offset) if warp_slot < n_features else end
    cuda.syncthreads()
    codes = cuda.local.array(AHEAD, np.uint32)
    while uint32(i + (AHEAD - 1) * LANES) < end:
        for step in range(AHEAD):
            codes[step] = narrow_code(column, rows[after(i, step * LANES)])
        for step in range(AHEAD):
            add_sample(search, histogram, codes[step], after(i, step * LANES))
        i = uint32(i + AHEAD * LANES)
    while i < end:
        add_sample(search, histogram, narrow_code(column, rows[i]), i)
        i = uint32(i + LANES)
    cuda.syncthreads()


def fetch(task: Any, place: Any, histogram: Any, tables: Array, earlier_tables: Array) -> None:
    """Copy a warp's histogram from the task's table, or subtract for it and keep it there."""
    cells = cuda.shared.array(0, Cell)
    table = tables[uint32(task.table), place]
    first = this_lane()
    while first < uint32(len(table)):
        for step in range(0, LINE, LANES):
            cell = after(first, step)
            if task.parent_table != NO_TABLE:
                whole = earlier_tables[uint32(task.parent_table), place, cell]
                table[cell] = whole - tables[uint32(task.sibling_table), place, cell]
            cells[histogram + cell] = table[cell]
        first = uint32(first + LINE)
    cuda.syncwarp(ALL_LANES)


def accumulate(histogram: Any, line: Any) -> None:
    """Turn a line into running sums."""
    cells = cuda.shared.array(0, Cell)
    first = lane_cell(histogram, line)
    sums = cuda.local.array(LANE_CODES, Cell)
    total = Cell(0)
    for code in range(LANE_CODES):
        sums[code] = total = Cell(total + cells[after(first, code)])
    before = Cell(running_sum(total, uint32(LANES), this_lane(), Cell) - total)
    for code in range(LANE_CODES):
        cells[after(first, code)] = before + sums[code]


def fill_tables(search: Search, tile_rows: int, agenda: Agenda, tables: Array) -> None:
    """Add up the drawn features of big tasks.

    tables  (tables, drawn features, cells of a histogram)  out  zeroed by the caller

    A block takes a tile and as many features as it has warps; a tile's blocks are neighbours, so
    its rows come from memory once.
    """
    n_drawn = uint32(search.params.n_drawn)
    block = uint32(cuda.blockIdx.x)
    n_groups = uint32(uint32(n_drawn + n_warps() - 1) // n_warps())
    tile = agenda.tiles[uint32(block // n_groups)]
    task = agenda.tasks[tile.task]
    tried = uint32(block % n_groups * n_warps())
    features, places = group_feature(search, task, tried)
    place = uint32(from_lane(places, this_warp()))
    n_features = uint32(n_drawn - tried)
    end = uint32(min(tile.first + tile_rows, task.end))
    fill(search, task, features, n_features, tile.first, end)
    if this_warp() >= n_features:
        return
    cells = cuda.shared.array(0, Cell)
    table = tables[uint32(task.table), place]
    cell = this_lane()
    size = histogram_size(search.params)
    while cell < size:
        value = cells[uint32(this_warp() * size + cell)]
        if value:
            cuda.atomic.add(table, cell, value)
        cell = uint32(cell + LANES)
