"""Find one node's best plain cut, with the drawn features' candidates in one long list.

It applies the rules of `rules/cuts.py` a column at a time, so that the loops vectorise even in a
node of a few rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..layout import (
    AMOUNT,
    ENTROPY,
    GINI,
    NARROW_CODES,
    NO_SPLIT,
    ROWS,
    SQUARE,
    WEIGHT,
    Array,
    Candidates,
    Jobs,
    Search,
)
from ..rules.columns import tree_column
from ..rules.criteria import branch_purity, cell_term, pair_gain
from ..rules.cuts import both_reach, fallback_of
from ..rules.nodes import least_leaf_weight, node_weight
from ..rules.primitives import bits_of, float_of
from .tabulate import (
    MOST_TOGETHER,
    Scratch,
    count_codes,
    count_together,
    is_too_big,
    list_runs,
    list_seen,
    sort_samples,
    sum_runs,
    take_cell,
)

CACHE_BYTES = 40_000
ROUND = 8  # loops run to a multiple of this, so that they have no slow remainder
FLUSH = 384  # candidates are scored once there are this many, while they fit the first cache


class Listing(NamedTuple):
    """Candidates waiting to be scored, in segments of one feature each."""

    left: Array  # (columns, candidates), typed as the cells: the sums on the left of each cut
    terms: Array  # (4, candidates) float64: left terms, right terms, left weight, score
    code: Array  # int32
    segments: Array  # (segments, 4) int64: first candidate and code, feature, any missing
    summed: Array  # (columns,) int64, the columns that this node needs
    carried: Array  # (2, columns) int64: the sums before this segment, and of the missing values
    offsets: Array  # uint64, of the features being counted together


class Cut(NamedTuple):
    gain: float
    feature: int
    low: int
    high: int
    fallback: int


class Node(NamedTuple):
    tree: int
    first: int
    end: int
    totals: Array
    weight: float
    least_weight: float


class Walk(NamedTuple):
    """The order in which to try features: from `start`, in steps of `stride`, wrapping round."""

    features: Array
    start: int
    stride: int


def new_listing(n_codes: int, n_columns: int, dtype: Any) -> Listing:
    size = 3 * FLUSH + 2 * ROUND
    return Listing(
        np.zeros((n_columns, size), dtype),
        np.zeros((4, size)),
        np.zeros(FLUSH + n_codes, np.int32),
        np.zeros((FLUSH + 2, 4), np.int64),
        np.zeros(n_columns, np.int64),
        np.zeros((2, n_columns), np.int64),
        np.zeros(MOST_TOGETHER, np.uint64),
    )


def list_entries(
    scratch: Scratch,
    listing: Listing,
    summed: Array,
    first: int,
    count: int,
    saw_missing: bool,
    used: int,
) -> None:
    """Move entries out of the cells, as running sums. With missing values each cut comes twice:
    with them on the right, then on the left."""
    for column in summed:
        running = listing.left[column, used:]
        total = listing.carried[0, column] if first else 0
        if saw_missing:
            missing = listing.carried[1, column]
            for i in range(count):
                total += take_cell(scratch, np.uint64(first + i), column)
                running[2 * i], running[2 * i + 1] = total, total + missing
        else:
            for i in range(count):
                total += take_cell(scratch, np.uint64(first + i), column)
                running[i] = total
        listing.carried[0, column] = total


def score_listed(
    criterion: int, search: Search, node: Node, scored: Array, listing: Listing, count: int
) -> None:
    left_terms, right_terms = listing.terms[0], listing.terms[1]
    left_weight, scores = listing.terms[2], listing.terms[3]
    padded, whole_terms = (count + ROUND - 1) & -ROUND, 0.0
    for i in range(padded):
        left_terms[i] = right_terms[i] = left_weight[i] = 0.0
    for column in scored:
        left, total = listing.left[column], float(node.totals[column])
        whole_terms += cell_term(criterion, total, total)
        for i in range(padded):
            own = np.float64(left[i])
            left_terms[i] += cell_term(criterion, own, total)
            right_terms[i] += cell_term(criterion, total - own, total)
            left_weight[i] += own
    if not search.recipe.n_classes:
        for i in range(padded):
            left_weight[i] = listing.left[WEIGHT, i]
    purity = branch_purity(criterion, whole_terms, node.weight)
    for i in range(padded):
        on_left, on_right = left_weight[i], node.weight - left_weight[i]
        gain = pair_gain(criterion, purity, left_terms[i], on_left, right_terms[i], on_right)
        scores[i] = gain if both_reach(on_left, on_right, node.least_weight) else NO_SPLIT
    if search.recipe.min_rows_leaf > 1:
        left, rows = listing.left[ROWS], float(node.end - node.first)
        least = float(search.recipe.min_rows_leaf)
        for i in range(padded):
            own = np.float64(left[i])
            scores[i] = scores[i] if both_reach(own, rows - own, least) else NO_SPLIT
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
    segment = n_segments - 1
    while listing.segments[segment, 0] > place:
        segment -= 1
    first, saw_missing = listing.segments[segment, 0], listing.segments[segment, 3]
    entry = listing.segments[segment, 1] + ((place - first) >> saw_missing)
    left = listing.terms[2, place]
    lead = left - (node.weight - left)
    fallback = fallback_of(search.recipe.missing, saw_missing > 0, (place - first) & 1, lead)
    low, high = np.int64(listing.code[entry]), np.int64(listing.code[entry + 1])
    return Cut(listing.terms[3, place], listing.segments[segment, 2], low, high, fallback)  # type: ignore[arg-type]


def list_columns(search: Search, node: Node, summed: Array) -> tuple[Array, Array]:
    """The columns that have terms to score, and all those that `count_codes` fills."""
    n_scored = 0
    for column in range(WEIGHT, WEIGHT + search.recipe.n_classes):
        summed[n_scored] = column
        n_scored += node.totals[column] > 0
    n_summed = n_scored
    if not search.recipe.n_classes:
        summed[0], summed[1], summed[2] = AMOUNT, WEIGHT, SQUARE
        n_scored, n_summed = 1, 2 + (search.recipe.min_rows_leaf > 1)
    if search.recipe.min_rows_leaf > 1:
        summed[n_summed] = ROWS
        n_summed += 1
    return summed[:n_scored], summed[:n_summed]


def step(walk: int, stride: int, n_features: int) -> int:
    return walk + stride - (n_features if walk + stride >= n_features else 0)


def count_next(
    search: Search,
    node: Node,
    walk: Walk,
    most: int,
    width: int,
    scratch: Scratch,
    listing: Listing,
) -> int:
    """Count a run of the next features together, if they are plain bytes. Returns its length."""
    codes, features, place, size = search.codes, walk.features, walk.start, 0
    if node.end - node.first > NARROW_CODES:  # their histograms should fit the first cache
        fitting = max(2, CACHE_BYTES // (NARROW_CODES * width * scratch.cells.itemsize))
        most = -(-most // -(-most // fitting))
    while size < min(most, MOST_TOGETHER):
        feature = features[np.uint64(place)]
        if codes.n_values[feature] >= NARROW_CODES or codes.rank_start[feature] >= 0:
            break
        listing.offsets[size], place = (
            codes.offset[feature],
            step(place, walk.stride, len(features)),
        )
        size += 1
    if size:
        offsets, samples, first, end = listing.offsets[:size], search.samples, node.first, node.end
        adds_amount = search.recipe.n_classes == 0
        # Constant arguments give each case a loop of its own, with nothing left to decide.
        if search.recipe.min_rows_leaf > 1:
            count_together(codes, offsets, samples, first, end, width, adds_amount, True, scratch)
        elif adds_amount:
            count_together(codes, offsets, samples, first, end, 2, True, False, scratch)
        else:
            count_together(codes, offsets, samples, first, end, width, False, False, scratch)
    return size


def better_cut(
    search: Search,
    node: Node,
    scored: Array,
    listing: Listing,
    used: int,
    n_segments: int,
    best: Cut,
    left_totals: Array,
) -> Cut:
    if search.recipe.criterion == ENTROPY:
        score_listed(ENTROPY, search, node, scored, listing, used)
    else:  # squared error has Gini's terms
        score_listed(GINI, search, node, scored, listing, used)
    place = first_best(listing.terms[3], used)
    if listing.terms[3, place] <= best.gain:
        return best
    for column in scored:
        left_totals[column] = listing.left[column, place]
    return listed_cut(search, node, listing, place, n_segments)


def best_node_cut(
    search: Search, node: Node, walk: Walk, scratch: Scratch, listing: Listing, left_totals: Array
) -> Cut:
    """Try the drawn features, then others until one can split. Fills the classes' `left_totals`."""
    recipe, features, place = search.recipe, walk.features, walk.start
    adds_all, n_drawn = recipe.min_rows_leaf > 1, min(recipe.n_drawn, len(features))
    width = len(node.totals) if adds_all else recipe.n_classes or 2
    scored, summed = list_columns(search, node, listing.summed)
    best, used, n_segments, n_counted, n_listed = Cut(NO_SPLIT, 0, 0, 0, 0), 0, 0, 0, 0
    for n_tried in range(1, len(features) + 1):
        if n_listed >= n_counted:
            rest, most = Walk(features, place, walk.stride), max(1, n_drawn - n_tried + 1)
            n_listed, n_counted = 0, count_next(search, node, rest, most, width, scratch, listing)
        feature, place = features[np.uint64(place)], step(place, walk.stride, len(features))
        missing, first_code, code = search.codes.n_values[feature], used, listing.code[used:]
        streams, keys = is_too_big(missing + 1, len(node.totals)), scratch.keys[0]
        if n_counted:
            count = list_seen(scratch, n_listed * NARROW_CODES, missing + 1, width, code)
        else:
            column = tree_column(search, node.tree, feature)
            if streams:
                row = sort_samples(column, search.samples, node.first, node.end, scratch)
                keys = scratch.keys[row][: node.end - node.first]
                count = list_runs(keys, scratch, code)
            else:
                count = count_codes(
                    column, search.samples, node.first, node.end, width, adds_all, scratch, code
                )
        saw_missing, n_listed = code[np.uint64(count - 1)] == missing, n_listed + 1
        n_known, first = count - saw_missing, 0
        if streams:
            sum_runs(search.samples, keys, n_known, count, width, adds_all, scratch)
        for own in summed[: len(summed) * saw_missing]:
            listing.carried[1, own] = take_cell(scratch, n_known, own)
        while True:  # a wide feature takes several segments
            size = min(FLUSH, n_known - first)
            if streams:
                sum_runs(search.samples, keys, first, first + size, width, adds_all, scratch)
            list_entries(scratch, listing, summed, first, size, saw_missing, used)
            segment = listing.segments[n_segments]
            segment[0], segment[1], segment[2], segment[3] = (
                used,
                first_code + first,
                feature,
                saw_missing,
            )
            if count > 1:
                used, n_segments = used + size * (1 + saw_missing), n_segments + 1
            if used and (n_tried >= n_drawn or used >= FLUSH or first):
                best = better_cut(
                    search, node, scored, listing, used, n_segments, best, left_totals
                )
                used = n_segments = 0
            first += FLUSH
            if first >= n_known:
                break
        if n_tried >= n_drawn and best.gain >= 0.0:
            break
    return best


def find_plain_cuts(
    first: int,
    end: int,
    search: Search,
    jobs: Jobs,
    scratch: Scratch,
    listing: Listing,
    left_totals: Array,
    out: Candidates,
) -> None:
    """The level-by-level engine's search, when it shares one tree's features among threads."""
    recipe, level = search.recipe, search.level
    for job in range(first, end):
        own = jobs.node[job]
        tree, totals = level.tree[own], level.totals[own]
        least = least_leaf_weight(recipe, search.batch.weight[tree])
        node = Node(
            tree, level.start[own], level.start[own + 1], totals, node_weight(recipe, totals), least
        )
        cut = best_node_cut(
            search, node, Walk(jobs.feature[job : job + 1], 0, 1), scratch, listing, left_totals
        )
        out.score[job], out.gain[job], out.low[job], out.high[job] = (
            cut.gain,
            cut.gain,
            cut.low,
            cut.high,
        )
        out.fallback[job], out.log_p[job] = cut.fallback, math.nan
