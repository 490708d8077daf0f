"""Count the two sides of each drawn cut in vector loops, which is quicker than a histogram."""

from typing import Any

import numpy as np

from ..common.primitives import outlined
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, ROWS, WEIGHT, Array, Search, Span
from ..objectives.interface import objective
from ..splitters.interface import splitter
from .scoring import (
    NodeSums,
)
from .segments import (
    END,
    FEATURE,
    FIRST,
    WINDOW,
    ByteScratch,
    add_sample,
    adder_for,
    gather_codes,
    read_sample,
)

MIN_ROWS_A_PASS = 8
MAX_PASSES = 12  # with more columns of sums, adding the samples one by one wins


def codes_around(codes: Array, code: int) -> tuple[Any, Any]:
    """The greatest up to that code and the least above it. If there is none, bytes wrap around."""
    greatest, least = np.uint8(0), np.uint8(255)
    for i in range(len(codes)):
        turned = np.uint8(np.int64(codes[i]) - code - 1 & 255)
        greatest, least = max(greatest, turned), min(least, turned)
    return np.int64(greatest) + code + 1 & 255, np.int64(least) + code + 1 & 255


def draw_cut(search: Search, node: NodeSums, scratch: ByteScratch, place: int, first: int) -> int:
    """Lay out a segment, with an entry for each side and one for any gaps. Returns its end."""
    segment = scratch.segments[place]
    codes = scratch.gathered[place * (node.end - node.first) :][: node.end - node.first]
    gap = search.codes.n_values[segment[FEATURE]]
    greatest, least = codes_around(codes, gap)
    has_gaps = greatest == gap
    if has_gaps:
        greatest, _ = codes_around(codes, gap - 1)
    low, high = 0 if least == gap else least, gap
    if least < greatest:
        known = Span(least, greatest + 1)
        low, high = codes_around(
            codes, splitter.drawn_code(search.codes, node.key, segment[FEATURE], known)
        )
    scratch.code[first], scratch.code[first + 1], scratch.code[first + 2] = low, high, gap
    segment[FIRST], segment[END] = first, first + 2 + has_gaps
    return segment[END]


def list_summands(search: Search, samples: Span, column: int, summands: Array) -> None:
    packed = search.samples.packed[samples.first : samples.end]
    if objective.n_amounts and column >= AMOUNT:
        amounts = search.samples.amounts[column - AMOUNT][samples.first :]
        for i in range(len(packed)):
            summands[i] = amounts[i]
    else:
        for i in range(len(packed)):
            weight = weight_of(packed[i]) if label_of(packed[i]) == column - WEIGHT else 0
            summands[i] = 1 if column == ROWS else weight


def sum_up_to(codes: Array, summands: Array, code: Any) -> Any:
    total = summands.dtype.type(0)
    for i in range(len(codes)):
        total = summands.dtype.type(total + summands[i] * (codes[i] <= code))
    return total


def add_column(
    search: Search, node: NodeSums, scratch: ByteScratch, column: int, n_segments: int
) -> None:
    n_rows = node.end - node.first
    left, code = scratch.cuts.left[column], scratch.code
    for start in range(node.first, node.end, WINDOW):
        end = min(start + WINDOW, node.end)
        list_summands(search, Span(start, end), column, scratch.summands)
        for place in range(n_segments):
            codes = scratch.gathered[place * n_rows + start - node.first :][: end - start]
            first, last = scratch.segments[place, FIRST], scratch.segments[place, END] - 1
            left[first] += sum_up_to(codes, scratch.summands, code[first])
            if last > first + 1:
                left[first + 1] += sum_up_to(
                    codes, scratch.summands, np.uint8(code[last] - 1 & 255)
                )
    for place in range(n_segments):
        first, last = scratch.segments[place, FIRST], scratch.segments[place, END] - 1
        left[last] = (n_rows if column == ROWS else node.totals[column]) - left[last - 1]
        if last > first + 1:
            left[first + 1] -= left[first]


@outlined
def count_drawn(
    search: Search, node: NodeSums, scratch: ByteScratch, columns: Array, n_segments: int
) -> int:
    """Returns the count of entries, as `count_big` does."""
    n_rows = node.end - node.first
    for start in range(0, n_rows, WINDOW):
        gather_codes(search, node, scratch, n_segments, Span(start, min(start + WINDOW, n_rows)))
    count = 0
    for place in range(n_segments):
        count = draw_cut(search, node, scratch, place, count)
    if len(columns) <= min(MAX_PASSES, n_rows // MIN_ROWS_A_PASS):
        for column in columns:
            add_column(search, node, scratch, column, n_segments)
        return count
    adder = adder_for(search, node, scratch, node.limits.rows > 1.0)
    code, segments = scratch.code, scratch.segments
    for i in range(n_rows):
        sample = read_sample(adder, np.uint64(node.first + i))
        for place in range(n_segments):
            first, last = np.uint64(segments[place, FIRST]), np.uint64(segments[place, END] - 1)
            found = scratch.gathered[np.uint64(place * n_rows + i)]
            entry = last if found == code[last] else first + np.uint64(found > code[first])
            add_sample(adder, entry, sample)
    return count
