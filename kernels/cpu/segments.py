"""Count one node's samples by several features whose codes are bytes.

Their histograms lie end to end in one list, as *segments*. A big node's has an entry for each code,
and a small node's for each row, equal codes sharing the last of theirs.
"""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import narrow_code, tree_column
from ..common.primitives import outlined, prefetch, short_looped
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, NARROW_CODES, ROWS, WEIGHT, Array, Search, Span
from ..objectives.interface import objective
from .intrinsics import LINE_BYTES, rank_thirty_two
from .scoring import (
    Cuts,
    NodeSums,
    lead_for,
    new_cuts,
)

TOGETHER = 5  # features of a big node, which are counted in one pass over its rows
MAX_SEGMENTS = 32
SMALL_ENTRIES = 512  # in a small node's list
WINDOW = 512  # samples, whose rows and summands stay in the first cache
RANKED = 32  # codes at a time
FEATURE, FIRST, END, TWIN = range(4)  # of a segment; a twin's first entry, or 0


class ByteScratch(NamedTuple):
    """One thread's room. `cuts.left` is all zero between lists."""

    cuts: Cuts
    segments: Array  # (MAX_SEGMENTS, 4) int64
    code: Array  # uint8, of each entry
    gathered: Array  # uint8, a small node's or a drawn cut's codes, feature by feature
    summands: Array  # (WINDOW,), some samples' parts of one column
    ranks: Array  # uint8, likewise
    plain: Array  # (2, TOGETHER) uint64, the offsets and first entries of features counted together
    known: Array  # (columns,) int64, the sums of one feature's known values
    usual_codes: int  # of a feature


def new_byte_scratch(
    usual_codes: int, n_columns: int, dtype: Any, n_drawn_rows: int
) -> ByteScratch:
    return ByteScratch(
        cuts=new_cuts(n_columns, 2 * TOGETHER * NARROW_CODES, dtype),
        segments=np.zeros((MAX_SEGMENTS, 4), np.int64),
        code=np.zeros(TOGETHER * NARROW_CODES, np.uint8),
        gathered=np.zeros(max(SMALL_ENTRIES, TOGETHER * n_drawn_rows) + RANKED, np.uint8),
        summands=np.zeros(WINDOW, dtype),
        ranks=np.zeros(SMALL_ENTRIES + RANKED, np.uint8),
        plain=np.zeros((2, TOGETHER), np.uint64),
        known=np.zeros(n_columns, np.int64),
        usual_codes=usual_codes,
    )


class Adder(NamedTuple):
    """What adds samples to entries, kept in registers."""

    left: Array
    packed: Array
    amounts: Array
    n_summed: int  # amounts
    counts_rows: bool


def adder_for(search: Search, node: NodeSums, scratch: ByteScratch, counts_rows: bool) -> Adder:
    samples = search.samples
    n_summed = objective.term_columns(len(node.totals))[1] - AMOUNT if objective.n_amounts else 0
    return Adder(scratch.cuts.left, samples.packed, samples.amounts, n_summed, counts_rows)


def read_sample(adder: Adder, i: Any) -> tuple[Any, ...]:
    packed = adder.packed[i]
    if objective.n_amounts:
        return i, np.uint64(WEIGHT), weight_of(packed), adder.amounts[0, i]
    return i, np.uint64(WEIGHT + label_of(packed)), weight_of(packed), 0


def add_sample(adder: Adder, entry: Any, sample: tuple[Any, ...]) -> None:
    i, column, weight, amount = sample
    adder.left[column, entry] += weight
    if objective.n_amounts:
        adder.left[AMOUNT, entry] += amount
        for later in range(1, adder.n_summed):
            adder.left[AMOUNT + later, entry] += adder.amounts[later, i]
    if adder.counts_rows:
        adder.left[ROWS, entry] += 1


def count_together(search: Search, node: NodeSums, adder: Adder, plain: Array, count: int) -> None:
    """The forests' hottest loop. A constant `count` unrolls it."""
    narrow = search.codes.narrow
    rows = search.samples.row
    stride = np.uint64(search.codes.narrow_stride)
    offsets = plain[0, 0], plain[0, 1], plain[0, 2], plain[0, 3], plain[0, 4]
    firsts = plain[1, 0], plain[1, 1], plain[1, 2], plain[1, 3], plain[1, 4]
    ahead = rows[lead_for(rows, node.end) :]
    for i in range(np.uint64(node.first), np.uint64(node.end)):
        later = ahead[i] * stride
        prefetch(narrow, later + offsets[0])
        if stride > LINE_BYTES:
            prefetch(narrow, later + offsets[1])
            prefetch(narrow, later + offsets[2])
            prefetch(narrow, later + offsets[3])
            prefetch(narrow, later + offsets[4])
        base = rows[i] * stride
        sample = read_sample(adder, i)
        for feature in range(count):
            add_sample(adder, firsts[feature] + narrow[base + offsets[feature]], sample)


@outlined
def count_big(search: Search, node: NodeSums, scratch: ByteScratch, n_segments: int) -> int:
    """Returns the count of entries, as `count_small` does."""
    codes = search.codes
    n_entries = n_plain = 0
    for place in range(n_segments):
        segment = scratch.segments[place]
        feature = np.uint64(segment[FEATURE])
        code = scratch.code[n_entries:]
        for code_number in range(codes.n_values[feature] + 1):
            code[code_number] = code_number
        segment[FIRST] = scratch.plain[1, n_plain] = n_entries
        scratch.plain[0, n_plain] = codes.offset[feature]
        n_plain += codes.rank_start[feature] < 0
        n_entries += codes.n_values[feature] + 1
        segment[END] = n_entries
    adder = adder_for(search, node, scratch, node.limits.rows > 1.0)
    if n_plain == TOGETHER:
        count_together(search, node, adder, scratch.plain, TOGETHER)
    elif n_plain == TOGETHER - 1:
        count_together(search, node, adder, scratch.plain, TOGETHER - 1)
    elif n_plain == TOGETHER - 2:
        count_together(search, node, adder, scratch.plain, TOGETHER - 2)
    rows = search.samples.row
    for place in range(n_segments):
        feature = scratch.segments[place, FEATURE]
        if n_plain < TOGETHER - 2 or codes.rank_start[feature] >= 0:
            column = tree_column(search, node.tree, feature)
            first = np.uint64(scratch.segments[place, FIRST])
            for i in range(np.uint64(node.first), np.uint64(node.end)):
                add_sample(adder, first + narrow_code(column, rows[i]), read_sample(adder, i))
    return n_entries


def gather_codes(
    search: Search, node: NodeSums, scratch: ByteScratch, n_segments: int, part: Span
) -> None:
    rows = search.samples.row[node.first : node.end]
    for place in range(n_segments):
        column = tree_column(search, node.tree, scratch.segments[place, FEATURE])
        first = np.uint64(place * len(rows))
        for i in range(np.uint64(part.first), np.uint64(part.end)):
            scratch.gathered[first + i] = narrow_code(column, rows[i])


@short_looped
def count_small(search: Search, node: NodeSums, scratch: ByteScratch, n_segments: int) -> int:
    n_rows = node.end - node.first
    gathered, ranks, code = scratch.gathered, scratch.ranks, scratch.code
    for place in range(n_segments):
        segment = scratch.segments[place]
        segment[FIRST], segment[END] = place * n_rows, (place + 1) * n_rows
    gather_codes(search, node, scratch, n_segments, Span(0, n_rows))
    for first in range(0, n_segments * n_rows, n_rows):
        for start in range(0, n_rows, RANKED):
            rank_thirty_two(gathered[first : first + n_rows], start, ranks[first:])
    adder = adder_for(search, node, scratch, node.limits.rows > 1.0)
    for i in range(n_rows):
        sample = read_sample(adder, np.uint64(node.first + i))
        for place in range(n_segments):
            gathered_at = np.uint64(place * n_rows + i)
            entry = np.uint64(place * n_rows) + ranks[gathered_at]
            code[entry] = gathered[gathered_at]
            add_sample(adder, entry, sample)
    return n_segments * n_rows
