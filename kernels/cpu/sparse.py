"""Add up a node's samples by a sparse feature, reading only the rows that it lists."""

import numpy as np

from ..common.columns import Column, listed_rows
from ..layout import ROWS, WEIGHT, Array, Codes, Samples, Span
from .intrinsics import LINE_BYTES, prefetch
from .tabulate import Scratch, Summed, add_sample, list_seen, read_sample

NODE, LISTED = range(2)  # the rows of `Scratch.totals`
MAX_LISTED = 8  # rows for each in the node; beyond that, looking the node's rows up wins


def open_node(samples: Samples, node: Span, summed: Summed, scratch: Scratch) -> None:
    """Note where each row's first sample is, and the node's sums."""
    totals = scratch.totals[NODE]
    for column in range(len(totals)):
        totals[column] = 0
    for i in range(node.end - 1, node.first - 1, -1):
        scratch.place[samples.row[i]] = i
        add_sample(totals, np.uint64(0), samples, read_sample(samples, np.uint64(i)), summed)


def fetch_listed(codes: Codes, feature: int) -> None:
    """Ask for the start of a column that will soon be counted."""
    offset = np.uint64(codes.offset[np.uint64(feature)])
    prefetch(codes.n_values, np.uint64(feature))
    prefetch(codes.wide, offset)
    prefetch(codes.wide, offset + np.uint64(LINE_BYTES // 4))


def count_listed(
    column: Column, samples: Samples, node: Span, summed: Summed, scratch: Scratch, code: Array
) -> int:
    """As `count_codes`, after `open_node`; -1 if that had better do it."""
    first, end = listed_rows(column)
    if end - first > MAX_LISTED * (node.end - node.first):
        return -1
    listed = scratch.totals[LISTED]
    width = np.uint64(summed.width)
    n_found = 0
    for entry in range(first, end):
        row = column.wide[np.uint64(entry)]
        i = np.int64(scratch.place[np.uint32(row)])
        while node.first <= i < node.end and samples.row[np.uint64(i)] == row:
            own = np.uint64(column.wide[entry + end - first])
            sample = read_sample(samples, np.uint64(i))
            scratch.seen[own] = 1
            add_sample(scratch.cells, own * width, samples, sample, summed)
            add_sample(listed, np.uint64(0), samples, sample, summed)
            n_found += 1
            i += 1
    zero = column.wide[first - 1]
    low = ROWS if summed.is_all else WEIGHT
    for own_column in range(low, low + summed.width):
        rest = scratch.totals[NODE, own_column] - listed[own_column]
        scratch.cells[zero * summed.width + own_column] += rest
        listed[own_column] = 0
    if n_found == 0:
        code[0] = zero
        scratch.cell_of[0] = zero * summed.width
        return 1
    scratch.seen[zero] |= n_found < node.end - node.first
    return list_seen(scratch, column.missing + 1, summed.width, code)


def open_dense_node(_samples: Samples, _node: Span, _summed: Summed, _scratch: Scratch) -> None:
    pass


def count_none_listed(
    _column: Column, _samples: Samples, _node: Span, _summed: Summed, _scratch: Scratch, _: Array
) -> int:
    return -1
