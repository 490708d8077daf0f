"""Score a long list of one node's cuts, a column at a time, so that the loops vectorise."""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import bits_of, float_of
from ..layout import NO_SPLIT, ROWS, WEIGHT, Array, Search
from ..objectives.interface import objective
from ..splitters.limits import (
    Limits,
    both_reach,
    candidate_of,
    displaces,
    fallback_of,
    place_of,
    sends_missing_left,
)
from .tabulate import MOST_TOGETHER, Scratch, take_cell

ROUND = 8  # loops run to a multiple of this, so that they have no slow remainder
FLUSH = 384  # candidates are scored once there are this many, while they fit the first cache

# A segment of the list is one feature's, or part of it.
FIRST_CANDIDATE, FIRST_CODE, FEATURE, SAW_MISSING = range(4)
LEFT_TERMS, RIGHT_TERMS, LEFT_WEIGHT, SCORE = range(4)
EARLIER, MISSING, BEST_LEFT = range(3)


class Listing(NamedTuple):
    """Candidates waiting to be scored."""

    scratch: Scratch
    left: Array  # (columns, candidates), typed as the cells: the sums on the left of each cut
    terms: Array  # (4, candidates) float64, from LEFT_TERMS
    code: Array  # int32
    segments: Array  # (segments, 4) int64, from FIRST_CANDIDATE
    columns: Array  # (columns,) int64, those that this node needs
    sums: Array  # (3, columns) int64: of earlier segments, of missing values, left of the best cut
    offsets: Array  # uint64, of the features being counted together


class Cut(NamedTuple):
    gain: float
    feature: int
    low: int
    high: int
    fallback: int


class Node(NamedTuple):
    tree: int
    key: Any
    first: int
    end: int
    totals: Array
    weight: float
    limits: Limits


class Listed(NamedTuple):
    n_candidates: int
    n_segments: int


def new_listing(scratch: Scratch, n_columns: int) -> Listing:
    size = 3 * FLUSH + 2 * ROUND
    return Listing(
        scratch=scratch,
        left=np.zeros((n_columns, size), scratch.cells.dtype),
        terms=np.zeros((4, size)),
        code=np.zeros(FLUSH + len(scratch.cell_of), np.int32),
        segments=np.zeros((FLUSH + 2, 4), np.int64),
        columns=np.zeros(n_columns, np.int64),
        sums=np.zeros((3, n_columns), np.int64),
        offsets=np.zeros(MOST_TOGETHER, np.uint64),
    )


def list_entries(
    listing: Listing, columns: Array, first: int, count: int, saw_missing: bool, place: int
) -> None:
    """Move entries out of the cells, as running sums, to the candidates from `place`."""
    for column in columns:
        running = listing.left[column, place:]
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


def score_listed(node: Node, scored: Array, listing: Listing, count: int) -> None:
    left_terms, right_terms = listing.terms[LEFT_TERMS], listing.terms[RIGHT_TERMS]
    left_weight = listing.terms[LEFT_WEIGHT]
    scores = listing.terms[SCORE]
    padded = (count + ROUND - 1) & -ROUND
    whole_terms = 0.0
    for i in range(padded):
        left_terms[i] = right_terms[i] = left_weight[i] = 0.0
    for column in scored:
        left = listing.left[column]
        total = float(node.totals[column])
        whole_terms += objective.term(total)
        for i in range(padded):
            own = np.float64(left[i])
            left_terms[i] += objective.term(own)
            right_terms[i] += objective.term(total - own)
            left_weight[i] += own
    if objective.n_amounts:  # then the scored columns are not those of the weights
        for i in range(padded):
            left_weight[i] = listing.left[WEIGHT, i]
    purity = objective.purity(whole_terms, node.weight)
    for i in range(padded):
        on_left, on_right = left_weight[i], node.weight - left_weight[i]
        gain = objective.pair_gain(purity, left_terms[i], on_left, right_terms[i], on_right)
        scores[i] = gain if both_reach(on_left, on_right, node.limits.weight) else NO_SPLIT
    if node.limits.rows > 1.0:
        left = listing.left[ROWS]
        n_rows = float(node.end - node.first)
        for i in range(padded):
            own = np.float64(left[i])
            scores[i] = scores[i] if both_reach(own, n_rows - own, node.limits.rows) else NO_SPLIT
    for i in range(ROUND):
        scores[np.uint64(count + i)] = NO_SPLIT


def first_best(scores: Array, count: int) -> int:
    """Scores order as their bits do, and a maximum of integers vectorises."""
    best = -1
    for i in range((count + ROUND - 1) & -ROUND):
        best = max(best, bits_of(scores[i]))
    place = 0
    if best >= 0:
        while scores[np.uint64(place)] != float_of(best):
            place += 1
    return place


def listed_cut(search: Search, node: Node, listing: Listing, place: int, n_segments: int) -> Cut:
    while listing.segments[n_segments - 1, FIRST_CANDIDATE] > place:
        n_segments -= 1
    segment = listing.segments[n_segments - 1]
    saw_missing = segment[SAW_MISSING] > 0
    own = place - segment[FIRST_CANDIDATE]
    entry = segment[FIRST_CODE] + (place_of(own) if saw_missing else own)
    left = listing.terms[LEFT_WEIGHT, place]
    lead = left - (node.weight - left)
    fallback = fallback_of(search.recipe.missing, saw_missing, sends_missing_left(own), lead)
    low: Any = np.int64(listing.code[entry])
    high: Any = np.int64(listing.code[entry + 1])
    return Cut(listing.terms[SCORE, place], segment[FEATURE], low, high, fallback)


def better_cut(
    search: Search, node: Node, scored: Array, listing: Listing, listed: Listed, best: Cut
) -> Cut:
    """The best of the listed cuts, if it beats `best`. Then its sums go to BEST_LEFT."""
    score_listed(node, scored, listing, listed.n_candidates)
    place = first_best(listing.terms[SCORE], listed.n_candidates)
    if not displaces(listing.terms[SCORE, place], best.gain):
        return best
    for column in scored:
        listing.sums[BEST_LEFT, column] = listing.left[column, place]
    return listed_cut(search, node, listing, place, listed.n_segments)


def keep_one(listing: Listing, columns: Array, place: int, entry: int, saw_missing: bool) -> None:
    """Of the candidates from `place`, move to the front the two of the cut after `entry`."""
    for column in columns:
        own = listing.left[column, place:]
        first = candidate_of(entry, 0) if saw_missing else entry
        own[0], own[1] = own[first], own[first + saw_missing]
