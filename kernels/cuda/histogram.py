"""A warp's own table in shared memory, and the kernel that searches small nodes with it."""

from typing import NamedTuple

import numpy as np

from ..common.columns import Column, code_in, tree_column
from ..common.primitives import team_kernel
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, ROWS, WEIGHT, Array, Candidates, Jobs, Samples, Search, Span, Sums
from ..objectives.interface import objective
from ..splitters.cuts import search_cuts
from ..splitters.jobs import job_of
from .primitives import ALL_LANES, LANES, TILE, ballot, lane, lanes_below, peers_of
from .toolkit import cuda

MAX_ROWS = 2 * TILE  # a bigger node is spread over many warps


class Shared(NamedTuple):
    """Place p of column c is cell c * stride + 1 + p. Cell c * stride stays zero."""

    sums: Sums
    halves: Array  # the same cells as pairs of uint32
    code: Array  # int64, of each place


def shared_bytes(width: int, n_columns: int) -> int:
    return 8 * (width + 1) * (n_columns + 1)


def shared_table(width: int, n_columns: int) -> Shared:
    stride = width + 1
    first = np.int64(cuda.threadIdx.x >> 5) * stride * (n_columns + 1)
    cells = cuda.shared.array(0, np.int64)[first : first + stride * (n_columns + 1)]
    halves = cuda.shared.array(0, np.uint32)[2 * first : 2 * (first + stride * n_columns)]
    return Shared(Sums(cells, stride, n_columns), halves, cells[stride * n_columns :])


def clear_shared(table: Shared, n_places: int) -> None:
    for column in range(table.sums.n_columns):
        for cell in range(lane(), n_places + 1, LANES):
            table.sums.cells[column * table.sums.stride + cell] = 0
    cuda.syncwarp(ALL_LANES)


def add_to_halves(halves: Array, low_half: int, value: int) -> None:
    """Two 32-bit atomics and a carry: a 64-bit one on shared memory is a retry loop."""
    low = np.uint32(value)
    before = cuda.atomic.add(halves, low_half, low)
    high = np.uint32((value >> 32) + (np.uint32(before + low) < low))
    if high:
        cuda.atomic.add(halves, np.uint32(low_half + 1), high)


def add_shared(table: Shared, column: int, place: int, value: int) -> None:
    add_to_halves(table.halves, 2 * (column * table.sums.stride + 1 + place), value)


def sample_cell(samples: Samples, i: int, part: int) -> tuple[int, int]:
    """The column that one of a sample's `n_parts` adds to, and by how much."""
    if part == ROWS:
        return ROWS, 1
    if part == WEIGHT:
        return WEIGHT + label_of(samples.packed[i]), weight_of(samples.packed[i])
    return part, samples.amounts[part - AMOUNT, i]


def n_parts(samples: Samples) -> int:
    return AMOUNT + objective.count_amounts(samples)


def add_sample_shared(table: Shared, place: int, samples: Samples, i: int) -> None:
    for part in range(n_parts(samples)):
        column, value = sample_cell(samples, i, part)
        add_shared(table, column, place, value)


def fill_by_code(table: Shared, column: Column, samples: Samples, first: int, end: int) -> None:
    clear_shared(table, column.missing + 1)
    for i in range(first + lane(), end, LANES):
        add_sample_shared(table, code_in(column, samples.row[i]), samples, i)
    cuda.syncwarp(ALL_LANES)


def fill_by_rank(table: Shared, column: Column, samples: Samples, first: int, end: int) -> None:
    """For at most a row per lane, with no histogram: a row's place is how many codes are less.

    Codes 7, 3, 7, 200 go to places 1, 0, 1, 3, and place 2 stays empty.
    """
    clear_shared(table, end - first)
    i = min(first + lane(), end - 1)
    code = np.int32(code_in(column, samples.row[i]))
    place = 0
    for other in range(end - first):
        place += cuda.shfl_sync(ALL_LANES, code, other) < code
    if lanes_below(peers_of(code)) == 0:
        table.code[place] = code
    if i == first + lane():
        add_sample_shared(table, place, samples, i)
    cuda.syncwarp(ALL_LANES)


def running_sum(value: int) -> int:
    for distance in (1, 2, 4, 8, 16):
        before = cuda.shfl_up_sync(ALL_LANES, value, distance)
        if lane() >= distance:
            value += before
    return value


def compact_shared(table: Shared, n_places: int, by_code: bool) -> int:
    """Close up the empty places and turn the rest into running sums. Returns the entries."""
    cells = table.sums.cells
    stride = table.sums.stride
    count = 0
    for base in range(0, n_places, LANES):
        place = base + lane()
        is_used = place < n_places and cells[ROWS * stride + 1 + place] > 0
        used = ballot(is_used)
        if used == 0:
            continue
        entry = count + lanes_below(used)
        code = place if by_code or not is_used else table.code[place]
        for column in range(table.sums.n_columns):
            own = cells[column * stride + 1 + place] if is_used else 0
            total = cells[column * stride + count] + running_sum(own)
            cuda.syncwarp(ALL_LANES)
            if is_used:
                cells[column * stride + 1 + entry] = total
        if is_used:
            table.code[entry] = code
        count += cuda.popc(used)
        cuda.syncwarp(ALL_LANES)
    return count


@team_kernel
def search_small_nodes(
    index: int, search: Search, jobs: Jobs, width: int, is_done: Array, out: Candidates
) -> None:
    """Tabulate and score a job without leaving shared memory, if it fits a table of `width`.

    is_done  (jobs,) bool  in/out

    One warp per job; neighbouring warps share a node, and so its rows' cache lines. Lanes stride
    over the rows, then over the cuts.
    """
    layer = search.layer
    node = jobs.node[index]
    first, end = layer.start[node], layer.start[node + 1]
    column = tree_column(search, layer.tree[node], jobs.feature[index])
    by_code = end - first > LANES
    if ballot(is_done[index]) or (by_code and (column.missing >= width or end - first > MAX_ROWS)):
        return
    table = shared_table(width, layer.totals.shape[1])
    if by_code:
        fill_by_code(table, column, search.samples, first, end)
    else:
        fill_by_rank(table, column, search.samples, first, end)
    count = compact_shared(table, column.missing + 1 if by_code else end - first, by_code)
    job = job_of(search, jobs, index, table.sums, table.code, Span(0, count))
    search_cuts(search, job, Span(job.run.first, job.run.end), out, index)
    if lane() == 0:
        is_done[index] = True
