"""List one node's cuts from histograms of any size, and pick the best."""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import float_of
from ..layout import Array, Search
from ..splitters.limits import candidate_of, displaces, fallback_of, place_of, sends_missing_left
from .scoring import Cut, Cuts, Node, first_with, keep_left, new_cuts, score_cuts, top_score
from .tabulate import Scratch, take_cell

FLUSH = 384  # candidates are scored once there are this many, while they fit the first cache

# A segment of the list is one feature's, or part of it.
FIRST_CANDIDATE, FIRST_CODE, FEATURE, SAW_MISSING = range(4)
EARLIER, MISSING = range(2)


class Listing(NamedTuple):
    """Candidates waiting to be scored."""

    scratch: Scratch
    cuts: Cuts
    code: Array  # int32
    segments: Array  # (segments, 4) int64, from FIRST_CANDIDATE
    sums: Array  # (2, columns) int64: of earlier segments, and of missing values


class Listed(NamedTuple):
    n_candidates: int
    n_segments: int


def new_listing(scratch: Scratch, n_columns: int) -> Listing:
    return Listing(
        scratch=scratch,
        cuts=new_cuts(n_columns, 3 * FLUSH, scratch.cells.dtype),
        code=np.zeros(FLUSH + len(scratch.cell_of), np.int32),
        segments=np.zeros((FLUSH + 2, 4), np.int64),
        sums=np.zeros((2, n_columns), np.int64),
    )


def list_entries(
    listing: Listing, columns: Array, first: int, count: int, saw_missing: bool, place: int
) -> None:
    """Move entries out of the cells, as running sums, to the candidates from `place`."""
    for column in columns:
        running = listing.cuts.left[column, place:]
        total = listing.sums[EARLIER, column] if first else 0
        if saw_missing:
            missing = listing.sums[MISSING, column]
            for i in range(count):
                total += take_cell(listing.scratch, np.uint64(first + i), column)
                running[np.uint64(candidate_of(i, 0))] = total
                running[np.uint64(candidate_of(i, 1))] = total + missing
        else:
            for i in range(count):
                total += take_cell(listing.scratch, np.uint64(first + i), column)
                running[i] = total
        listing.sums[EARLIER, column] = total


def better_cut(
    search: Search, node: Node, scored: Array, listing: Listing, listed: Listed, best: Cut
) -> Cut:
    """The best of the listed cuts, if it beats `best`."""
    count, n_segments = listed
    score_cuts(node, scored, listing.cuts, count)
    top = top_score(listing.cuts.scores, count)
    if not displaces(float_of(top), best.gain):
        return best
    place = first_with(listing.cuts.scores, top, 0, count)
    while listing.segments[n_segments - 1, FIRST_CANDIDATE] > place:
        n_segments -= 1
    segment = listing.segments[n_segments - 1]
    saw_missing = segment[SAW_MISSING] > 0
    own = place - segment[FIRST_CANDIDATE]
    entry = segment[FIRST_CODE] + (place_of(own) if saw_missing else own)
    lead = keep_left(node, listing.cuts, scored, place)
    fallback = fallback_of(search.params.missing, saw_missing, sends_missing_left(own), lead)
    low: Any = np.int64(listing.code[entry])
    high: Any = np.int64(listing.code[entry + 1])
    return Cut(float_of(top), segment[FEATURE], low, high, fallback)


def keep_one(listing: Listing, columns: Array, place: int, entry: int, saw_missing: bool) -> None:
    """Of the candidates from `place`, move to the front the two of the cut after `entry`."""
    for column in columns:
        own = listing.cuts.left[column, place:]
        first = candidate_of(entry, 0) if saw_missing else entry
        own[0], own[1] = own[first], own[first + saw_missing]
