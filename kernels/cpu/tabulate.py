"""Add up one node's samples by the codes of one feature: in a histogram, or as ordered runs."""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import Column, code_in, store, tree_column
from ..common.primitives import outlined
from ..common.samples import label_of, weight_of
from ..layout import (
    AMOUNT,
    NARROW_CODES,
    ROWS,
    WEIGHT,
    Array,
    Candidates,
    Histograms,
    Samples,
    Search,
    Span,
)
from ..objectives.interface import objective
from ..splitters.cuts import search_cuts
from ..splitters.jobs import job_of
from .intrinsics import lowest_bit, prefetch, take_flags

CACHED_CODES = 4096
FEW_COLUMNS = 32
SPARSEST = 16  # a histogram has at most this many codes per sample; beyond that, sorting wins
MAX_INSERTED = 40
DIGIT_BITS = 8
AHEAD = 12  # entries
GATHERED = (1 << DIGIT_BITS) - AHEAD  # codes at a time, in the room of the digits


class Scratch(NamedTuple):
    """One thread's room. `cells` and `seen` are all zero between jobs."""

    cells: Array  # int64 or int32, a row of sums for each code or run
    seen: Array  # uint8, a flag for each code
    cell_of: Array  # uint64, where each entry's row of `cells` starts
    keys: Array  # (2, samples) int64, code << 32 | sample
    digits: Array  # int64
    run_start: Array  # int64, where each entry's sorted samples begin, if they are streamed
    place: Array  # (rows,) int64, and
    totals: Array  # (2, columns + 1) int64, for sparse codes


class Summed(NamedTuple):
    """Which columns are added up: all, or else only the weights and those that are scored.

    Without the column of rows, rows of cells overlap, so that `width` cells are all they take.
    """

    width: int
    is_all: bool


def is_too_big(n_codes: int, n_columns: int) -> bool:
    """Whether a histogram of many classes is better summed a few entries at a time."""
    return n_columns > FEW_COLUMNS and n_codes > CACHED_CODES


def new_scratch(
    n_codes: int, n_columns: int, dtype: Any, n_streamed: int, n_sparse_rows: int
) -> Scratch:
    """With `n_streamed`, the most samples in a node, no histogram that `is_too_big` fits."""
    n_places = max(0 if n_streamed else n_codes, CACHED_CODES)
    return Scratch(
        cells=np.zeros(n_places * n_columns, dtype),
        seen=np.zeros(n_places + 64, np.uint8),
        cell_of=np.empty(n_codes, np.uint64),
        keys=np.empty((2, max(n_codes // SPARSEST + 1, n_streamed)), np.int64),
        digits=np.empty(1 << DIGIT_BITS, np.int64),
        run_start=np.empty(n_streamed + 1, np.int64),
        place=np.zeros(n_sparse_rows, np.int64),
        totals=np.zeros((2, n_columns + 1), np.int64),
    )


def read_sample(samples: Samples, i: Array) -> tuple[Any, ...]:
    """What is kept in registers while a sample is added to several histograms."""
    packed = samples.packed[i]
    if objective.n_amounts:
        return i, np.uint64(WEIGHT), weight_of(packed), samples.amounts[0, i]
    return i, np.uint64(WEIGHT + label_of(packed)), weight_of(packed), 0


def add_sample(
    cells: Array, cell: Array, samples: Samples, sample: tuple[Any, ...], summed: Summed
) -> None:
    i, column, weight, amount = sample
    cells[cell + column] += weight
    if objective.n_amounts:
        cells[cell + np.uint64(AMOUNT)] += amount
        n_amounts = objective.count_amounts(samples) if summed.is_all else summed.width - 1
        for later in range(1, n_amounts):
            cells[cell + np.uint64(AMOUNT + later)] += samples.amounts[later, i]
    if summed.is_all:
        cells[cell + np.uint64(ROWS)] += 1


@outlined
def sort_keys(both: Array, digits: Array, count: int, n_codes: int) -> int:
    """Sort the first row of `both`, and return which row the keys end up in."""
    keys = both[0]
    spare = both[1]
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
    while (n_codes - 1) >> (shift - 32):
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


@outlined
def sort_samples(column: Column, samples: Samples, node: Span, scratch: Scratch) -> int:
    """By code. Returns the row of `scratch.keys` that holds them."""
    for i in range(node.first, node.end):
        scratch.keys[0, i - node.first] = code_in(column, samples.row[i]) << 32 | i
    return sort_keys(scratch.keys, scratch.digits, node.end - node.first, column.missing + 1)


def list_runs(keys: Array, scratch: Scratch, code: Array) -> int:
    """`count_codes` for sorted samples, leaving the sums to `sum_runs`."""
    count = 0
    for i in range(len(keys)):
        if i == 0 or keys[i] >> 32 != keys[i - 1] >> 32:
            code[count] = keys[i] >> 32
            scratch.run_start[count] = i
            count += 1
    scratch.run_start[count] = len(keys)
    return count


@outlined
def sum_runs(
    samples: Samples, keys: Array, entries: Span, summed: Summed, scratch: Scratch
) -> None:
    """Fill the cells of some entries."""
    for entry in range(entries.first, entries.end):
        scratch.cell_of[entry] = cell = np.uint64((entry - entries.first) * summed.width)
        for i in range(scratch.run_start[entry], scratch.run_start[entry + 1]):
            sample = read_sample(samples, np.uint32(keys[i]))
            add_sample(scratch.cells, cell, samples, sample, summed)


def count_codes(
    column: Column, samples: Samples, node: Span, summed: Summed, scratch: Scratch, code: Array
) -> int:
    """Fill `scratch.cells`, list the codes that occur, and return how many they are.

    The caller empties the cells with `take_cell`.
    """
    count = store.count_listed(column, samples, node, summed, scratch, code)
    if count >= 0:
        return count
    cells = scratch.cells
    seen = scratch.seen
    width = np.uint64(summed.width)
    n_codes = column.missing + 1
    if n_codes > max(NARROW_CODES, SPARSEST * (node.end - node.first)):
        keys = scratch.keys[sort_samples(column, samples, node, scratch)]
        count = 0
        previous = -1
        for i in range(node.end - node.first):
            count += keys[i] >> 32 != previous
            entry = np.uint64(count - 1)
            code[entry] = previous = keys[i] >> 32
            scratch.cell_of[entry] = entry * width
            sample = read_sample(samples, np.uint32(keys[i]))
            add_sample(cells, entry * width, samples, sample, summed)
        return count
    gathered = scratch.digits
    # Codes are gathered apart from their use, since a load may wait for earlier stores' addresses.
    for first in range(node.first, node.end, GATHERED):
        rows = samples.row[first : min(first + GATHERED, node.end)]
        for i in range(len(rows)):
            gathered[i] = code_in(column, rows[i])
        own = np.uint64(gathered[0])
        for i in range(len(rows)):
            if n_codes > CACHED_CODES:
                prefetch(cells, np.uint64(gathered[i + AHEAD]) * width)
            following = np.uint64(gathered[i + 1])
            sample = read_sample(samples, np.uint64(first + i))
            seen[own] = 1
            add_sample(cells, own * width, samples, sample, summed)
            own = following
    return list_seen(scratch, n_codes, summed.width, code)


def list_seen(scratch: Scratch, n_codes: int, width: int, code: Array) -> int:
    """List the histogram's codes, and clear their flags."""
    count = 0
    cell_of = scratch.cell_of
    for word in range((n_codes + 63) >> 6):
        bits = take_flags(scratch.seen, word)
        while bits:
            place = 64 * word + lowest_bit(bits)
            code[np.uint64(count)] = place
            cell_of[np.uint64(count)] = place * width
            bits &= bits - 1
            count += 1
    return count


def take_cell(scratch: Scratch, entry: Array, column: int) -> int:
    place = scratch.cell_of[entry] + np.uint64(column)
    value = scratch.cells[place]
    scratch.cells[place] = 0
    return value


def tabulate_job(
    search: Search, job: int, is_first: bool, scratch: Scratch, out: Histograms, at: int
) -> int:
    """Write the job's entries from `at`, and return their end."""
    layer = search.layer
    sums = out.sums
    node = out.jobs.node[job]
    column = tree_column(search, layer.tree[node], out.jobs.feature[job])
    samples = Span(layer.start[node], layer.start[node + 1])
    summed = Summed(sums.n_columns, True)
    if store.is_sparse and (is_first or out.jobs.node[job - 1] != node):
        store.open_node(search.samples, samples, summed, scratch)
    count = count_codes(column, search.samples, samples, summed, scratch, out.code[at:])
    cells = sums.cells[at:]
    for own in range(sums.n_columns):
        cells[own * sums.stride] = 0
    for entry in range(count):  # one pass, since a wide feature's cells do not fit the cache
        prefetch(scratch.cells, scratch.cell_of[min(entry + AHEAD, count - 1)])
        for own in range(sums.n_columns):
            place = np.uint64(own * sums.stride + entry)
            cells[place + np.uint64(1)] = cells[place] + take_cell(scratch, entry, own)
    return at + count


def tabulate_jobs(jobs: Span, search: Search, scratch: Scratch, out: Histograms) -> None:
    for job in range(jobs.first, jobs.end):
        out.end[job] = tabulate_job(search, job, job == jobs.first, scratch, out, out.first[job])


def find_cuts(
    jobs: Span, search: Search, scratch: Scratch, room: Histograms, out: Candidates
) -> None:
    """Each job's histogram is scored while it is still in the cache, then overwritten."""
    for index in range(jobs.first, jobs.end):
        entries = Span(0, tabulate_job(search, index, index == jobs.first, scratch, room, 0))
        job = job_of(search, room.jobs, index, room.sums, room.code, entries)
        search_cuts(search, job, Span(job.run.first, job.run.end), out, index)
