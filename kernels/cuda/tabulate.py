"""Add up a node's samples by the codes of a feature with no list, with no sort.

A team marks the codes that occur as bits, so a code's entry is the count of bits below its own:
codes 7, 3, 7, 200 go to entries 1, 0, 1, 2. The sums are made in shared memory if they fit.
"""

from typing import Any

import numpy as np

from ..common.columns import Column, code_in
from ..common.primitives import LANES, add_to, lane, outlined, team_index, team_scan, team_sync
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, ROWS, WEIGHT, Array
from ..tree.layout import Workspace
from ..tree.tables import Summands, n_amounts_in
from .primitives import add_to_halves, uint32
from .toolkit import cuda

TEAM_CELLS = 768  # of shared memory: two classes of a byte's codes
TEAM_BYTES = 8 * TEAM_CELLS


def open_samples(_summands: Summands, _workspace: Workspace) -> None:
    pass


def mark_codes(summands: Summands, column: Column, bits: Array, n_below: Array) -> int:
    """Both arrays get a word for each 32 codes. Returns how many codes occur."""
    n_words = (column.missing >> 5) + 1
    for word in range(lane(), n_words, LANES):
        bits[word] = 0
    team_sync()
    rows = summands.samples.row
    for i in range(summands.span.first + lane(), summands.span.end, LANES):
        code = uint32(code_in(column, rows[np.uint64(i)]))
        if not bits[uint32(code >> 5)] >> (code & 31) & 1:
            cuda.atomic.or_(bits, uint32(code >> 5), np.int32(1 << (code & 31)))
    team_sync()
    count = 0
    for base in range(0, n_words, LANES):
        word = base + lane()
        n_set = cuda.popc(uint32(bits[word])) if word < n_words else 0
        through, total = team_scan(n_set)
        if word < n_words:
            n_below[word] = count + through - n_set
        count += total
    team_sync()
    return count


def add_cell(
    cells: Array, stride: int, is_shared: bool, place: tuple[int, Any], value: int
) -> None:
    column, entry = place
    if is_shared:
        cell = uint32(team_index() * TEAM_CELLS + column * stride + entry)
        add_to_halves(cuda.shared.array(0, np.uint32), uint32(2 * cell), value)
    else:
        add_to(cells, np.uint64(column * stride + entry), value)


@outlined
def tabulate_codes(summands: Summands, column: Column, workspace: Workspace, first: int) -> int:
    bits, n_below = workspace.order[first:], workspace.branch[first:]
    count = mark_codes(summands, column, bits, n_below)
    table = workspace.sums.cells[first + 1 :]
    is_shared = LANES > 1 and count * summands.n_columns <= TEAM_CELLS
    counted = cuda.shared.array(0, np.int64)[team_index() * TEAM_CELLS :] if is_shared else table
    stride = count if is_shared else workspace.sums.stride
    for sum_column in range(summands.n_columns):
        for entry in range(lane(), count, LANES):
            counted[np.uint64(sum_column * stride + entry)] = 0
    team_sync()
    samples = summands.samples
    for place in range(summands.span.first + lane(), summands.span.end, LANES):
        i = np.uint64(place)
        code = uint32(code_in(column, samples.row[i]))
        entry = entry_of(bits, n_below, code)
        workspace.code[np.uint64(first + entry)] = code
        packed = samples.packed[i]
        if weight_of(packed):
            add_cell(table, stride, is_shared, (ROWS, entry), 1)
            add_cell(
                table, stride, is_shared, (WEIGHT + label_of(packed), entry), weight_of(packed)
            )
        for amount in range(n_amounts_in(summands)):
            add_cell(table, stride, is_shared, (AMOUNT + amount, entry), samples.amounts[amount, i])
    team_sync()
    for sum_column in range(summands.n_columns):
        sums = workspace.sums.cells[sum_column * workspace.sums.stride + first :]
        total = 0
        for base in range(0, count, LANES):
            entry = base + lane()
            cell = counted[np.uint64(sum_column * stride + entry)] if entry < count else 0
            through, added = team_scan(cell)
            if entry < count:
                sums[np.uint64(entry + 1)] = total + through
            total += added
        if lane() == 0:
            sums[0] = 0
    team_sync()
    return count


def entry_of(bits: Array, n_below: Array, code: Any) -> Any:
    word = uint32(code >> 5)
    return np.int64(n_below[word] + cuda.popc(uint32(bits[word] & (1 << (code & 31)) - 1)))
