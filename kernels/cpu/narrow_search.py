"""Find one node's best cut by gain, among features whose codes are bytes.

Several features' histograms lie end to end in one list, as *segments*. A big node's has an entry
for each code, and a small node's for each row, equal codes sharing the last of theirs. The node's
totals are taken from each segment's last entry, so that one running sum turns the whole list into
sums on the left. A segment with missing values gets a *twin* after all others, in which they come
first.
"""

from typing import Any, NamedTuple

import numpy as np

from ..common.columns import narrow_code, tree_column
from ..common.maths import count_below
from ..common.primitives import bits_of, float_of, outlined, prefetch, short_looped
from ..common.samples import label_of, weight_of
from ..layout import AMOUNT, NARROW_CODES, NO_SPLIT, ROWS, SURROGATES, WEIGHT, Array, Search, Span
from ..missing.learned import side_seen
from ..objectives.interface import objective
from ..objectives.scoring import node_weight
from ..splitters.interface import splitter
from ..splitters.limits import candidate_of, displaces
from .intrinsics import LINE_BYTES, add_up_eight, rank_thirty_two
from .scoring import (
    ROUND,
    BestCut,
    Cuts,
    NodeSums,
    first_with,
    keep_left,
    lead_for,
    list_scored,
    new_cuts,
    score_cuts,
    top_score,
    weight_left,
)

TOGETHER = 5  # features of a big node, which are counted in one pass over its rows
MAX_SEGMENTS = 32
SMALL_ENTRIES = 512  # in a small node's list
RANKED = 32  # codes at a time
FEATURE, FIRST, END, TWIN = range(4)  # of a segment; a twin's first entry, or 0


class ByteScratch(NamedTuple):
    """One thread's room. `cuts.left` is all zero between lists."""

    cuts: Cuts
    segments: Array  # (MAX_SEGMENTS, 4) int64
    code: Array  # uint8, of each entry
    gathered: Array  # uint8, a small node's codes, feature by feature
    ranks: Array  # uint8, likewise
    plain: Array  # (2, TOGETHER) uint64, the offsets and first entries of features counted together
    known: Array  # (columns,) int64, the sums of one feature's known values
    usual_codes: int  # of a feature


def new_byte_scratch(usual_codes: int, n_columns: int, dtype: Any) -> ByteScratch:
    return ByteScratch(
        cuts=new_cuts(n_columns, 2 * TOGETHER * NARROW_CODES, dtype),
        segments=np.zeros((MAX_SEGMENTS, 4), np.int64),
        code=np.zeros(TOGETHER * NARROW_CODES, np.uint8),
        gathered=np.zeros(SMALL_ENTRIES + RANKED, np.uint8),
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


@short_looped
def count_small(
    search: Search, node: NodeSums, scratch: ByteScratch, scored: Array, n_segments: int
) -> int:
    rows = search.samples.row[node.first : node.end]
    n_rows = len(rows)
    gathered, ranks, code = scratch.gathered, scratch.ranks, scratch.code
    for place in range(n_segments):
        segment = scratch.segments[place]
        segment[FIRST], segment[END] = place * n_rows, (place + 1) * n_rows
        column = tree_column(search, node.tree, segment[FEATURE])
        for i in range(n_rows):
            gathered[np.uint64(place * n_rows + i)] = narrow_code(column, rows[i])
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
    if splitter.draws_cut:  # its search for a code passes through empty entries
        for entry in range(n_segments * n_rows - 2, -1, -1):
            if weight_left(scratch.cuts, scored, entry) == 0:
                code[entry] = code[entry + 1]
    return n_segments * n_rows


def sets_aside(search: Search) -> bool:
    return search.params.missing == SURROGATES


def known_end(search: Search, scratch: ByteScratch, segment: Array) -> int:
    """Once the sums are made: the entry that has all that a split of this segment divides."""
    last = segment[END] - 1
    if sets_aside(search) and scratch.code[last] == search.codes.n_values[segment[FEATURE]]:
        return last - 1
    return last


@outlined
def score_known(search: Search, node: NodeSums, scratch: ByteScratch, about: Any) -> None:
    """Score the segments one by one, each without its missing values."""
    scored, columns, n_segments = about
    cuts = scratch.cuts
    for place in range(n_segments):
        segment = scratch.segments[place]
        last = known_end(search, scratch, segment)
        whole = node
        if last < segment[END] - 1:
            for column in range(len(node.totals)):
                scratch.known[column] = 0
            for column in columns[: len(columns) * (last >= segment[FIRST])]:
                scratch.known[column] = cuts.left[column, last]
            known = scratch.known[: len(node.totals)]
            whole = NodeSums(0, node.key, 0, known[ROWS], known, node_weight(known), node.limits)
        score_cuts(whole, scored, cuts, Span(segment[FIRST], segment[END]))


def add_twin(cuts: Cuts, scored: Array, columns: Array, segment: Array, twin: int) -> None:
    first, last = segment[FIRST], segment[END] - 1
    known = first
    while weight_left(cuts, scored, known) == 0:
        known += 1
    for column in columns:
        left = cuts.left[column]
        for entry in range(first, last):
            left[twin + entry - first] = left[entry]
        left[twin + known - first] += left[last]
    segment[TWIN] = twin


@short_looped
def sum_lefts(
    search: Search, node: NodeSums, scratch: ByteScratch, about: Any, n_entries: int
) -> int:
    """Turn the histograms into sums on the left of cuts. Returns their count, with the twins'."""
    scored, columns, n_segments = about
    cuts = scratch.cuts
    segments = scratch.segments
    for place in range(n_segments):
        segment = segments[place]
        last: Any = np.uint64(segment[END] - 1)
        segment[TWIN] = 0
        has_slot = scratch.code[last] == search.codes.n_values[np.uint64(segment[FEATURE])]
        if has_slot and weight_left(cuts, scored, last) and not sets_aside(search):
            add_twin(cuts, scored, columns, segment, n_entries)
            n_entries += segment[END] - segment[FIRST]
    for column in columns:
        left = cuts.left[np.uint64(column)]
        total = node.end - node.first if column == ROWS else node.totals[np.uint64(column)]
        for place in range(n_segments):
            end, twin = segments[place, END], segments[place, TWIN]
            left[np.uint64(end - 1)] -= total
            if twin:
                left[np.uint64(twin + end - segments[place, FIRST] - 1)] -= total
        total = 0
        for entry in range(0, n_entries, ROUND):
            total = add_up_eight(left, entry, total)
    return n_entries


def first_reaching(cuts: Cuts, scored: Array, entries: Span, weight: int) -> int:
    """The first of a segment's entries with so much weight on its left, or else their end."""
    low, size = entries.first, entries.end - entries.first
    while size:
        half = size >> 1
        is_short = (weight_left(cuts, scored, low + half) - weight) >> 63  # all ones, or none
        low += (size - half) & is_short
        size = half
    return low


def keep_drawn(
    search: Search, node: NodeSums, scratch: ByteScratch, scored: Array, segment: Array
) -> None:
    """Strike out all of a segment's cuts but one, which is drawn."""
    cuts = scratch.cuts
    first, end, feature = segment[FIRST], segment[END], segment[FEATURE]
    low = first_reaching(cuts, scored, Span(first, end - 1), 1)
    high = end - 1
    if low < high and scratch.code[high] == search.codes.n_values[feature]:
        high = first_reaching(cuts, scored, Span(low, high), weight_left(cuts, scored, high - 1))
    drawn = first
    if low < end - 1:
        known = Span(np.int64(scratch.code[low]), scratch.code[high] + 1)  # type: ignore[arg-type]
        code = splitter.drawn_code(search.codes, node.key, feature, known)
        drawn = count_below(scratch.code, low, high + 1, code + 1) - 1
    for start in (first, segment[TWIN] or first):
        scores = cuts.scores[start:]
        kept = scores[drawn - first]
        for entry in range(end - first):
            scores[entry] = bits_of(NO_SPLIT)
        scores[drawn - first] = kept


def best_listed(
    search: Search, node: NodeSums, scratch: ByteScratch, about: Any, top: int, n_earlier: int
) -> BestCut:
    """The first cut with that score, in the order of ties."""
    scored, _, n_segments = about
    cuts = scratch.cuts
    for place in range(n_segments):
        segment = scratch.segments[place]
        first, twin, size = segment[FIRST], segment[TWIN], segment[END] - segment[FIRST]
        low = first_with(cuts.scores, top, first, first + size) - first
        in_twin = first_with(cuts.scores, top, twin, twin + size) - twin if twin else size
        missing_left = candidate_of(in_twin, 1) < candidate_of(low, 0)
        low = min(low, in_twin)
        if low < size:
            break
    start = twin if missing_left else first
    lead = keep_left(node, cuts, scored, start + low)
    weight = weight_left(cuts, scored, start + low)
    last = known_end(search, scratch, segment)
    if last < segment[END] - 1:
        lead += node.weight - weight_left(cuts, scored, last)
    high = low + 1
    while weight_left(cuts, scored, start + high) == weight:
        high += 1
    if splitter.draws_cut:
        low = first_reaching(cuts, scored, Span(start, start + low), weight) - start
    codes: Any = np.int64(scratch.code[first + low]), np.int64(scratch.code[first + high])
    return BestCut(
        float_of(top),
        n_earlier + place,
        codes[0],
        codes[1],
        side_seen(twin > 0, missing_left),
        lead,
    )


@short_looped
def best_cut(search: Search, node: NodeSums, features: Array, scratch: ByteScratch) -> BestCut:
    """Of all these features."""
    cuts = scratch.cuts
    n_scored = n_summed = list_scored(node, cuts.columns)
    cuts.columns[n_summed] = WEIGHT
    n_summed += objective.n_amounts > 0
    cuts.columns[n_summed] = ROWS
    n_summed += node.limits.rows > 1.0
    scored, columns = cuts.columns[:n_scored], cuts.columns[:n_summed]
    n_rows = node.end - node.first
    # Leaving out empty entries costs time for each row, and saves it for each column.
    is_small = n_rows * (n_summed + 8) < scratch.usual_codes * (n_summed + 2)
    most = TOGETHER
    if is_small:
        most = min(MAX_SEGMENTS, SMALL_ENTRIES // n_rows)
    best = BestCut(NO_SPLIT, 0, 0, 0, 0, 0.0)
    n_tried = 0
    while n_tried < len(features):
        n_left = len(features) - n_tried
        n_segments = n_left if n_left <= most else -(-n_left // -(-n_left // most))
        for place in range(n_segments):
            scratch.segments[place, FEATURE] = features[np.uint64(n_tried + place)]
        n_tried += n_segments
        about = scored, columns, n_segments
        if is_small:
            count = count_small(search, node, scratch, scored, n_segments)
        else:
            count = count_big(search, node, scratch, n_segments)
        count = sum_lefts(search, node, scratch, about, count)
        if sets_aside(search):
            score_known(search, node, scratch, about)
        else:
            score_cuts(node, scored, cuts, Span(0, count))
        if splitter.draws_cut:
            for segment_number in range(n_segments):
                keep_drawn(search, node, scratch, scored, scratch.segments[segment_number])
        top = top_score(cuts.scores, count)
        if displaces(float_of(top), best.gain):
            best = best_listed(search, node, scratch, about, top, n_tried - n_segments)
        for column in columns:
            left = cuts.left[np.uint64(column)]
            for entry in range(count):
                left[entry] = 0
    return best
