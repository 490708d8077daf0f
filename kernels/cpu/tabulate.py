"""Add up one node's samples by the codes of a feature with no list: in a histogram, or sorted."""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import (
    Column,
    code_in,
    listed_rows,
    narrow_code,
    narrow_place,
    plain_column,
    store,
)
from ..common.primitives import lowest_bit, outlined, prefetch, short_looped
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, NARROW_CODES, ROWS, WEIGHT, Array, Codes
from ..tree.layout import Workspace
from ..tree.tables import Summands, n_amounts_in, tabulate_sorted
from .intrinsics import LINE_BYTES, add_pair, take_flags
from .scoring import lead_for

SPARSEST = 16  # a histogram has at most this many codes per sample; beyond that, sorting wins
MAX_INSERTED = 40
DIGIT_BITS = 8
NODE, LISTED = range(2)  # the rows of `Counters.totals`
CHAINS = 4  # of those rows, which take the samples in turn so that no sum waits for the last
LAST_STAMP = 255
ALWAYS_READ = 64  # sparse rows, however small the node
MAX_LISTED = 8  # sparse rows for each in the node; beyond that, looking the node's rows up wins


class Counters(NamedTuple):
    """One thread's. `cells` and `seen` are all zero between jobs."""

    cells: Array  # int64, a row of sums for each code
    seen: Array  # uint8, a flag for each code
    max_codes: int
    keys: Array  # (2, samples + 1) int64, as in a sorted list
    digits: Array  # int64
    # For sparse codes.
    position: Array  # (rows,) uint32, of the open node's rows
    stamp: Array  # (rows + 1,) uint8; those rows have the last item's
    totals: Array  # (CHAINS, cells of a code) int64
    repeats_rows: bool  # whether a row has a sample for each of several targets


def new_counters(
    n_codes: int, n_columns: int, n_samples: int, n_sparse_rows: int, repeats_rows: bool
) -> Counters:
    return Counters(
        cells=np.zeros(n_codes * 2 * n_columns, np.int64),
        seen=np.zeros(n_codes + 64, np.uint8),
        max_codes=n_codes,
        keys=np.empty((2, n_samples + 1), np.int64),
        digits=np.zeros(1 << DIGIT_BITS, np.int64),
        position=np.zeros(n_sparse_rows, np.uint32),
        stamp=np.zeros(n_sparse_rows + 1, np.uint8),
        totals=np.zeros((CHAINS, 2 * n_columns), np.int64),
        repeats_rows=repeats_rows,
    )


def width_of(summands: Summands) -> int:
    """Of a code's cells: for each label its rows and its weight, which one instruction adds to.
    Amounts follow the one label's pair, so those cells are as the columns of a table."""
    return summands.n_columns if n_amounts_in(summands) else 2 * (summands.n_columns - WEIGHT)


def add_sample(cells: Array, first: Any, summands: Summands, i: Any) -> None:
    packed = summands.samples.packed[i]
    weight = weight_of(packed)
    add_pair(cells, first + np.uint64(2 * label_of(packed)), min(weight, 1), weight)
    for amount in range(n_amounts_in(summands)):
        cells[first + np.uint64(AMOUNT + amount)] += summands.samples.amounts[amount, i]


@outlined
def sort_samples(summands: Summands, column: Column, counters: Counters) -> int:
    """Make the node's part of a list that the feature lacks. Returns its row of `counters.keys`."""
    rows = summands.samples.row[summands.span.first : summands.span.end]
    count = len(rows)
    keys, spare = counters.keys[0][:count], counters.keys[1][:count]
    digits = counters.digits
    for i in range(count):
        keys[i] = code_in(column, rows[i]) << 32 | i
    if count <= MAX_INSERTED:
        for i in range(count):  # each key's rank, by counting: no branch to mispredict
            key = keys[i]
            rank = 0
            for j in range(count):
                rank += keys[j] < key
            spare[np.uint64(rank)] = key
        return 1
    shift = 32
    mask = len(digits) - 1
    while column.missing >> (shift - 32):
        for digit in range(len(digits)):
            digits[digit] = 0
        for i in range(count):
            digits[np.uint64(keys[i] >> shift & mask)] += 1
        place = 0
        for digit in range(len(digits)):
            n_keys = digits[digit]
            digits[digit] = place
            place += n_keys
        for i in range(count):
            bucket = np.uint64(keys[i] >> shift & mask)
            spare[np.uint64(digits[bucket])] = keys[i]
            digits[bucket] += 1
        keys, spare = spare, keys
        shift += DIGIT_BITS
    return (shift - 32) // DIGIT_BITS & 1


def open_samples(summands: Summands, workspace: Workspace) -> None:
    """For sparse codes, note where each row's first sample is, and the node's sums."""
    if store.is_sparse:
        counters = workspace.scratch.counters
        totals = counters.totals[NODE]
        for column in range(len(totals)):
            totals[column] = 0
        stamps = counters.stamp
        for row in range(len(stamps) * (stamps[-1] == LAST_STAMP)):
            stamps[np.uint64(row)] = 0
        stamp = stamps[-1] = stamps[-1] + 1
        for i in range(summands.span.end - 1, summands.span.first - 1, -1):
            row = summands.samples.row[np.uint64(i)]
            counters.position[row], stamps[row] = i, stamp
            add_sample(counters.totals[i & CHAINS - 1], np.uint64(0), summands, np.uint64(i))
        for chain in range(1, CHAINS):
            for column in range(len(totals)):
                totals[column] += counters.totals[chain, column]
                counters.totals[chain, column] = 0


def fetch_listed(codes: Codes, feature: int) -> None:
    """Ask for the start of a sparse column that will soon be counted."""
    offset = np.uint64(codes.offset[np.uint64(feature)])
    prefetch(codes.wide, offset)
    prefetch(codes.wide, offset + np.uint64(LINE_BYTES // 4))


def fetch_codes(codes: Codes, feature: int) -> None:
    """Ask for the rest of it, once the node is known to have some of its rows."""
    at = np.uint64(feature)
    first, end = listed_rows(plain_column(codes, feature))
    prefetch(codes.wide, np.uint64(end))
    prefetch(codes.wide, np.uint64(min(2 * end - first, end + LINE_BYTES // 4)))
    prefetch(codes.n_values, at)
    prefetch(codes.kind, at)


def is_all_zero(summands: Summands, column: Column, counters: Counters) -> bool:
    """Whether a short sparse column lists none of the node's rows, as most do far from the root."""
    first, end = listed_rows(column)
    node = summands.span
    if end - first > max(MAX_LISTED * (node.end - node.first), ALWAYS_READ):
        return False
    stamp, n_found = counters.stamp[-1], 0
    for entry in range(np.uint64(first), np.uint64(end)):
        n_found += counters.stamp[np.uint32(column.wide[entry])] == stamp
    return n_found == 0


def count_listed(summands: Summands, column: Column, counters: Counters) -> bool:
    """Read only the rows that a sparse column lists. False if the node has none of them."""
    first, end = listed_rows(column)
    node = summands.span
    rows = summands.samples.row
    position, stamps = counters.position, counters.stamp
    listed = counters.totals[LISTED]
    width = np.uint64(width_of(summands))
    present = counters.keys[0]
    stamp, n_present, n_found = stamps[-1], 0, 0
    for entry in range(first, end):  # with no branch to mispredict, so the waits overlap
        present[np.uint64(n_present)] = entry
        n_present += stamps[np.uint32(column.wide[np.uint64(entry)])] == stamp
    for entry in present[:n_present]:
        row = np.uint32(column.wide[np.uint64(entry)])
        code = np.uint64(column.wide[np.uint64(entry + end - first)])
        i = np.int64(position[row])
        while True:
            counters.seen[code] = 1
            add_sample(counters.cells, code * width, summands, np.uint64(i))
            add_sample(listed, np.uint64(0), summands, np.uint64(i))
            n_found += 1
            i += 1
            if not counters.repeats_rows or i == node.end or rows[np.uint64(i)] != row:
                break
    if n_found:
        zero = column.wide[first - 1]
        for sum_column in range(width_of(summands)):
            rest = counters.totals[NODE, sum_column] - listed[sum_column]
            counters.cells[zero * width_of(summands) + sum_column] += rest
            listed[sum_column] = 0
        counters.seen[zero] |= n_found < node.end - node.first
    return n_found > 0


def count_codes(summands: Summands, column: Column, counters: Counters) -> None:
    cells, seen = counters.cells, counters.seen
    width = np.uint64(width_of(summands))
    rows = summands.samples.row
    ahead = rows[lead_for(rows, summands.span.end) :]
    samples = range(np.uint64(summands.span.first), np.uint64(summands.span.end))
    if column.missing < NARROW_CODES and not store.is_sparse:
        for i in samples:
            prefetch(column.narrow, narrow_place(column, ahead[i]))
            code = np.uint64(narrow_code(column, rows[i]))
            seen[code] = 1
            add_sample(cells, code * width, summands, i)
    else:
        for i in samples:
            prefetch(column.wide, column.offset + np.uint64(ahead[i]))
            code = np.uint64(code_in(column, rows[i]))
            seen[code] = 1
            add_sample(cells, code * width, summands, i)


def list_counted(n_codes: int, summands: Summands, workspace: Workspace, first: int) -> int:
    """Empty the histogram into a table."""
    counters = workspace.scratch.counters
    counted, seen = counters.cells, counters.seen
    sums = workspace.sums
    code = workspace.code[first:]
    count = 0
    for word in range((n_codes + 63) >> 6):
        bits = take_flags(seen, word)
        while bits:
            code[np.uint64(count)] = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            count += 1
    width = width_of(summands)
    rows = sums.cells[ROWS * sums.stride + first :]
    for entry in range(count + 1):
        rows[entry] = 0
    for column in range(WEIGHT, summands.n_columns):
        cells = sums.cells[column * sums.stride + first :]
        is_weight = column == WEIGHT or not n_amounts_in(summands)
        offset = 2 * column - 1 if is_weight else column
        cells[0] = total = n_rows = 0
        for entry in range(count):
            cell = np.uint64(code[entry] * width + offset)
            total += counted[cell]
            cells[entry + 1] = total
            counted[cell] = 0
            if is_weight:
                n_rows += counted[cell - np.uint64(1)]
                rows[entry + 1] += n_rows
                counted[cell - np.uint64(1)] = 0
    return count


def is_sorted_sooner(n_rows: int, column: Column, counters: Counters) -> bool:
    return column.missing >= min(max(NARROW_CODES, SPARSEST * n_rows), counters.max_codes)


@short_looped
def tabulate_codes(summands: Summands, column: Column, workspace: Workspace, first: int) -> int:
    counters = workspace.scratch.counters
    n_rows = summands.span.end - summands.span.first
    if store.is_sparse:
        is_short = column.wide[column.offset] <= MAX_LISTED * n_rows
        if is_short and column.missing < counters.max_codes:
            if not count_listed(summands, column, counters):
                return 1
            return list_counted(column.missing + 1, summands, workspace, first)
    if is_sorted_sooner(n_rows, column, counters):
        keys = counters.keys[sort_samples(summands, column, counters)]
        return tabulate_sorted(summands, keys[:n_rows], workspace, first)
    count_codes(summands, column, counters)
    return list_counted(column.missing + 1, summands, workspace, first)
