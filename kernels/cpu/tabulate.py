"""Add up one node's samples by the codes of one feature: in a histogram, or as ordered runs."""

from typing import Any, NamedTuple

import numpy as np

from ..layout import (
    AMOUNT,
    NARROW_CODES,
    ROWS,
    SQUARE,
    WEIGHT,
    Array,
    Candidates,
    Codes,
    Jobs,
    Samples,
    Search,
    Tables,
)
from ..rules.columns import Column, code_in, tree_column
from ..rules.cuts import job_of, search_cuts
from ..rules.nodes import label_of, weight_of
from ..rules.primitives import outlined
from .intrinsics import lowest_bit, prefetch, take_flags

CACHED_CODES = 4096
FEW_COLUMNS = 32
SPARSEST = 16  # a histogram has at most this many codes per sample; beyond that, sorting wins
MOST_INSERTED = 40
DIGIT_BITS = 8
MOST_TOGETHER = 16  # narrow features counted in one pass over the rows
AHEAD = 12  # rows
LINE_BYTES, CACHED_ROWS = 64, 256  # a smaller node's rows are still in the cache from its parent


class Scratch(NamedTuple):
    """One thread's room. `cells` and `seen` are all zero between jobs."""

    cells: Array  # int64 or int32, a row of sums for each code or run
    seen: Array  # uint8, a flag for each code
    cell_of: Array  # uint64, where each entry's row of `cells` starts
    keys: Array  # (2, samples) int64, code << 32 | sample
    digits: Array  # int64
    run_start: Array  # int64, where each entry's sorted samples begin, if they are streamed


def is_too_big(n_codes: int, n_columns: int) -> bool:
    """Whether a histogram of many classes is better summed a few entries at a time."""
    return n_columns > FEW_COLUMNS and n_codes > MOST_TOGETHER * NARROW_CODES


def new_scratch(n_codes: int, n_columns: int, dtype: Any, n_streamed: int) -> Scratch:
    """With `n_streamed`, the most samples in a node, no histogram that `is_too_big` fits."""
    n_places = max(0 if n_streamed else n_codes, MOST_TOGETHER * NARROW_CODES)
    return Scratch(
        np.zeros(n_places * n_columns, dtype),
        np.zeros(n_places + 64, np.uint8),
        np.empty(n_codes, np.uint64),
        np.empty((2, max(n_codes // SPARSEST + 1, n_streamed)), np.int64),
        np.empty(1 << DIGIT_BITS, np.int64),
        np.empty(n_streamed + 1, np.int64),
    )


def read_sample(samples: Samples, i: Array, adds_amount: bool, adds_all: bool) -> tuple[Any, ...]:
    load, amount = samples.load[i], samples.amount[i] if adds_amount else 0
    square = samples.square[i] if adds_amount and adds_all else 0
    return (
        np.uint64(WEIGHT + (0 if adds_amount else label_of(load))),
        weight_of(load),
        amount,
        square,
    )


def add_sample(
    cells: Array, cell: Array, sample: tuple[Any, ...], adds_amount: bool, adds_all: bool
) -> None:
    column, weight, amount, square = sample
    cells[cell + column] += weight
    if adds_amount:
        cells[cell + np.uint64(AMOUNT)] += amount
    if adds_all:
        cells[cell + np.uint64(ROWS)] += 1
        if adds_amount:
            cells[cell + np.uint64(SQUARE)] += square


@outlined
def sort_keys(both: Array, digits: Array, count: int, n_codes: int) -> int:
    """Sort the first row of `both`, and return which row the keys end up in."""
    keys, spare = both[0], both[1]
    if count <= MOST_INSERTED:
        for i in range(count):  # each key's rank, by counting: no branch to mispredict
            key, rank = keys[i], 0
            for j in range(count):
                rank += keys[j] < key
            spare[np.uint64(rank)] = key
        return 1
    shift, mask = 32, len(digits) - 1
    while (n_codes - 1) >> (shift - 32):
        for digit in range(len(digits)):
            digits[digit] = 0
        for i in range(count):
            digits[np.uint64(keys[i] >> shift & mask)] += 1
        place = 0
        for digit in range(len(digits)):
            place, digits[digit] = place + digits[digit], place
        for i in range(count):
            bucket = np.uint64(keys[i] >> shift & mask)
            spare[np.uint64(digits[bucket])] = keys[i]
            digits[bucket] += 1
        keys, spare, shift = spare, keys, shift + DIGIT_BITS
    return (shift - 32) // DIGIT_BITS & 1


@outlined
def sort_samples(column: Column, samples: Samples, first: int, end: int, scratch: Scratch) -> int:
    """By code. Returns the row of `scratch.keys` that holds them."""
    for i in range(end - first):
        scratch.keys[0, i] = code_in(column, samples.row[first + i]) << 32 | first + i
    return sort_keys(scratch.keys, scratch.digits, end - first, column.missing + 1)


def list_runs(keys: Array, scratch: Scratch, code: Array) -> int:
    """`count_codes` for sorted samples, leaving the sums to `sum_runs`."""
    count = 0
    for i in range(len(keys)):
        if i == 0 or keys[i] >> 32 != keys[i - 1] >> 32:
            code[count], scratch.run_start[count] = keys[i] >> 32, i
            count += 1
    scratch.run_start[count] = len(keys)
    return count


@outlined
def sum_runs(
    samples: Samples,
    keys: Array,
    first: int,
    end: int,
    n_summed: int,
    adds_all: bool,
    scratch: Scratch,
) -> None:
    """Fill the cells of entries first:end. The objective is classes, as it has many columns."""
    for entry in range(first, end):
        scratch.cell_of[entry] = cell = np.uint64((entry - first) * n_summed)
        for i in range(scratch.run_start[entry], scratch.run_start[entry + 1]):
            sample = read_sample(samples, np.uint32(keys[i]), False, adds_all)
            add_sample(scratch.cells, cell, sample, False, adds_all)


def count_codes(
    column: Column,
    samples: Samples,
    first: int,
    end: int,
    n_summed: int,
    adds_all: bool,
    scratch: Scratch,
    code: Array,
) -> int:
    """Fill `scratch.cells`, list the codes that occur, and return how many they are.

    Rows and squares are added only if `adds_all`; without them, rows of cells overlap, so that
    `n_summed` columns are all they take. The caller empties the cells with `take_cell`.
    """
    cells, seen, cell_of, width = scratch.cells, scratch.seen, scratch.cell_of, np.uint64(n_summed)
    n_codes, adds_amount, count = column.missing + 1, len(samples.amount) > 0, 0
    if n_codes > max(NARROW_CODES, SPARSEST * (end - first)):
        keys, previous = scratch.keys[sort_samples(column, samples, first, end, scratch)], -1
        for i in range(end - first):
            count += keys[i] >> 32 != previous
            previous, entry = keys[i] >> 32, np.uint64(count - 1)
            code[entry], cell_of[entry] = previous, entry * width
            sample = read_sample(samples, np.uint32(keys[i]), adds_amount, adds_all)
            add_sample(cells, entry * width, sample, adds_amount, adds_all)
        return count
    last = np.uint64(end - 1)
    for i in range(np.uint64(first), np.uint64(end)):
        if n_codes > CACHED_CODES:
            ahead = code_in(column, samples.row[min(i + np.uint64(AHEAD), last)])
            prefetch(cells, np.uint64(ahead) * width)
        own = np.uint64(code_in(column, samples.row[i]))
        seen[own] = 1
        add_sample(
            cells,
            own * width,
            read_sample(samples, i, adds_amount, adds_all),
            adds_amount,
            adds_all,
        )
    return list_seen(scratch, 0, n_codes, n_summed, code)


def count_together(
    codes: Codes,
    offsets: Array,
    samples: Samples,
    first: int,
    end: int,
    n_summed: int,
    adds_amount: bool,
    adds_all: bool,
    scratch: Scratch,
) -> None:
    """The forests' hottest loop: the histograms of several narrow features, side by side."""
    cells, seen, narrow, rows = scratch.cells, scratch.seen, codes.narrow, samples.row
    stride, width, last = np.uint64(codes.narrow_stride), np.uint64(n_summed), np.uint64(end - 1)
    is_scattered = stride > LINE_BYTES and end - first > CACHED_ROWS
    for i in range(np.uint64(first), np.uint64(end)):
        ahead = rows[min(i + np.uint64(AHEAD), last)] * stride
        prefetch(narrow, ahead + offsets[0])
        if is_scattered:
            for feature in range(1, len(offsets)):
                prefetch(narrow, ahead + offsets[feature])
        base, sample = rows[i] * stride, read_sample(samples, i, adds_amount, adds_all)
        for feature in range(len(offsets)):
            place = np.uint64(feature * NARROW_CODES) + narrow[base + offsets[feature]]
            seen[place] = 1
            add_sample(cells, place * width, sample, adds_amount, adds_all)


def list_seen(scratch: Scratch, first: int, n_codes: int, n_summed: int, code: Array) -> int:
    """List the codes of the histogram that starts at place `first`, and clear their flags."""
    count, cell_of = 0, scratch.cell_of
    for word in range(first >> 6, (first + n_codes + 63) >> 6):
        bits = take_flags(scratch.seen, word)
        while bits:
            place, entry = 64 * word + lowest_bit(bits), np.uint64(count)
            code[entry], cell_of[entry] = place - first, place * n_summed
            bits, count = bits & bits - 1, count + 1
    return count


def take_cell(scratch: Scratch, entry: Array, column: int) -> int:
    place = scratch.cell_of[entry] + np.uint64(column)
    value = scratch.cells[place]
    scratch.cells[place] = 0
    return value


def tabulate_job(
    search: Search, jobs: Jobs, job: int, scratch: Scratch, tables: Tables, at: int
) -> int:
    level, sums, node = search.level, tables.sums, jobs.node[job]
    column = tree_column(search, level.tree[node], jobs.feature[job])
    first, end, code = level.start[node], level.start[node + 1], tables.code[at:]
    count = count_codes(column, search.samples, first, end, sums.n_columns, True, scratch, code)
    cells, stride = sums.cells[at:], np.uint64(sums.stride)
    for own in range(sums.n_columns):
        cells[own * sums.stride] = 0
    for entry in range(count):  # one pass, since a wide feature's cells do not fit the cache
        prefetch(scratch.cells, scratch.cell_of[min(entry + AHEAD, count - 1)])
        for own in range(sums.n_columns):
            place = np.uint64(own) * stride + np.uint64(entry)
            cells[place + np.uint64(1)] = cells[place] + take_cell(scratch, entry, own)
    return at + count


def tabulate_jobs(
    first: int, end: int, search: Search, jobs: Jobs, scratch: Scratch, tables: Tables
) -> None:
    for job in range(first, end):
        tables.end[job] = tabulate_job(search, jobs, job, scratch, tables, tables.first[job])


def find_cuts(
    first: int,
    end: int,
    search: Search,
    jobs: Jobs,
    scratch: Scratch,
    table: Tables,
    out: Candidates,
) -> None:
    """Each job's table is scored while it is still in the cache, then overwritten."""
    for index in range(first, end):
        count = tabulate_job(search, jobs, index, scratch, table, 0)
        job = job_of(search, jobs, index, table.code, 0, count)
        search_cuts(search, table.sums, table.code, job, job.run, out, index)
