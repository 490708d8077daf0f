"""Find one node's best cut by gain, among the features of `segments.py`.

The node's totals are taken from each segment's last entry, so that one running sum turns the whole
list into sums on the left. A segment with missing values gets a *twin* after all others, in which
they come first.
"""

from typing import Any

import numpy as np

from ..common.primitives import bits_of, float_of, outlined, short_looped
from ..layout import NO_SPLIT, ROWS, SURROGATES, WEIGHT, Array, Search, Span
from ..missing.learned import side_seen
from ..objectives.interface import objective
from ..objectives.scoring import node_weight
from ..splitters.interface import splitter
from ..splitters.limits import candidate_of, displaces
from .drawn_cuts import count_drawn
from .intrinsics import add_up_eight
from .scoring import (
    ROUND,
    BestCut,
    Cuts,
    NodeSums,
    first_with,
    keep_left,
    list_scored,
    score_cuts,
    top_score,
    weight_left,
)
from .segments import (
    END,
    FEATURE,
    FIRST,
    MAX_SEGMENTS,
    SMALL_ENTRIES,
    TOGETHER,
    TWIN,
    ByteScratch,
    count_big,
    count_small,
)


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
        if splitter.draws_cut:
            count = count_drawn(search, node, scratch, columns, n_segments)
        elif is_small:
            count = count_small(search, node, scratch, n_segments)
        else:
            count = count_big(search, node, scratch, n_segments)
        count = sum_lefts(search, node, scratch, about, count)
        if sets_aside(search):
            score_known(search, node, scratch, about)
        else:
            score_cuts(node, scored, cuts, Span(0, count))
        if splitter.draws_cut:  # the second cut would part the known values from the missing
            for place in range(n_segments):
                cuts.scores[scratch.segments[place, FIRST] + 1] = bits_of(NO_SPLIT)
        top = top_score(cuts.scores, count)
        if displaces(float_of(top), best.gain):
            best = best_listed(search, node, scratch, about, top, n_tried - n_segments)
        for column in columns:
            left = cuts.left[np.uint64(column)]
            for entry in range(count):
                left[entry] = 0
    return best
