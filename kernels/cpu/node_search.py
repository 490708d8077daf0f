"""Find one node's best plain cut, with the drawn features' candidates in one long list."""

import math
from typing import NamedTuple

import numpy as np

from ..common.columns import store, tree_column
from ..layout import NARROW_CODES, NO_SPLIT, ROWS, WEIGHT, Array, Candidates, Jobs, Search, Span
from ..objectives.interface import objective
from ..objectives.scoring import node_weight
from ..splitters.interface import splitter
from ..splitters.limits import limits_of
from .listing import (
    FEATURE,
    FIRST_CANDIDATE,
    FIRST_CODE,
    FLUSH,
    MISSING,
    SAW_MISSING,
    Cut,
    Listed,
    Listing,
    Node,
    better_cut,
    keep_one,
    list_entries,
)
from .tabulate import (
    MOST_TOGETHER,
    Summed,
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


class Walk(NamedTuple):
    """The order in which to try features: from `start`, in steps of `stride`, wrapping round."""

    features: Array
    start: int
    stride: int


def step(walk: Walk, place: int) -> int:
    onward = place + walk.stride
    return onward - (len(walk.features) if onward >= len(walk.features) else 0)


def scored_width(node: Node) -> int:
    return objective.term_columns(len(node.totals))[1] - WEIGHT


def list_columns(node: Node, summed: Summed, columns: Array) -> tuple[Array, Array]:
    """The columns that have terms to score, and all those that are added up."""
    low, high = objective.term_columns(len(node.totals))
    n_scored = 0
    for column in range(low, high):
        columns[n_scored] = column
        n_scored += node.totals[column] > 0 or objective.n_amounts > 0
    n_summed = n_scored
    for column in range(ROWS if summed.is_all else WEIGHT, low):
        columns[n_summed] = column
        n_summed += 1
    for column in range(high, len(node.totals) if summed.is_all else high):
        columns[n_summed] = column
        n_summed += 1
    return columns[:n_scored], columns[:n_summed]


def count_next(
    search: Search, node: Node, walk: Walk, most: int, summed: Summed, listing: Listing
) -> int:
    """Count a run of the next features together, if they are plain bytes. Returns its length."""
    codes = search.codes
    scratch = listing.scratch
    if node.end - node.first > NARROW_CODES:  # their histograms should fit the first cache
        fitting = max(2, CACHE_BYTES // (NARROW_CODES * summed.width * scratch.cells.itemsize))
        most = -(-most // -(-most // fitting))
    place = walk.start
    size = 0
    while size < min(most, MOST_TOGETHER):
        feature = walk.features[np.uint64(place)]
        is_wide = codes.n_values[feature] >= NARROW_CODES
        if store.is_sparse or is_wide or codes.rank_start[feature] >= 0:
            break
        listing.offsets[size] = codes.offset[feature]
        place = step(walk, place)
        size += 1
    if size:
        offsets = listing.offsets[:size]
        samples = Span(node.first, node.end)
        # Constant arguments give each case a loop of its own, with nothing left to decide.
        if summed.is_all:
            count_together(search, offsets, samples, Summed(summed.width, True), scratch)
        else:
            count_together(search, offsets, samples, Summed(scored_width(node), False), scratch)
    return size


def summed_in(search: Search, node: Node) -> Summed:
    counts_rows = search.recipe.min_rows_leaf > 1
    return Summed(len(node.totals) if counts_rows else scored_width(node), counts_rows)


def open_node(search: Search, node: Node, listing: Listing) -> None:
    """Before a node is searched."""
    samples = Span(node.first, node.end)
    store.open_node(search.samples, samples, summed_in(search, node), listing.scratch)


def best_node_cut(search: Search, node: Node, walk: Walk, listing: Listing) -> Cut:
    """Try the drawn features, then others until one can split."""
    scratch = listing.scratch
    samples = Span(node.first, node.end)
    n_drawn = min(search.recipe.n_drawn, len(walk.features))
    summed = summed_in(search, node)
    scored, columns = list_columns(node, summed, listing.columns)
    best = Cut(NO_SPLIT, 0, 0, 0, 0)
    place = walk.start
    n_candidates = n_segments = 0  # in the list
    n_counted = n_taken = 0  # features whose histograms were filled together
    for n_tried in range(1, len(walk.features) + 1):
        if n_taken >= n_counted:
            rest = Walk(walk.features, place, walk.stride)
            most = max(1, n_drawn - n_tried + 1)
            n_counted = count_next(search, node, rest, most, summed, listing)
            n_taken = 0
        feature = walk.features[np.uint64(place)]
        place = step(walk, place)
        missing = search.codes.n_values[feature]
        first_code = n_candidates
        code = listing.code[first_code:]
        streams = is_too_big(missing + 1, len(node.totals))
        keys = scratch.keys[0]
        if n_counted:
            count = list_seen(scratch, n_taken * NARROW_CODES, missing + 1, summed.width, code)
        else:
            column = tree_column(search, node.tree, feature)
            if streams:
                row = sort_samples(column, search.samples, samples, scratch)
                keys = scratch.keys[row][: node.end - node.first]
                count = list_runs(keys, scratch, code)
            else:
                count = count_codes(column, search.samples, samples, summed, scratch, code)
        n_taken += 1
        saw_missing = code[np.uint64(count - 1)] == missing
        n_known = count - saw_missing
        if streams:
            sum_runs(search.samples, keys, Span(n_known, count), summed, scratch)
        for own in columns[: len(columns) * saw_missing]:
            listing.sums[MISSING, own] = take_cell(scratch, n_known, own)

        drawn = 0  # the first entry on the right of the only cut to try
        if splitter.draws_cut and n_known:
            drawn = splitter.drawn_entry(search.codes, node.key, feature, code, Span(0, n_known))
        first = 0
        while True:  # a wide feature takes several segments
            size = min(FLUSH, n_known - first)
            if streams:
                sum_runs(search.samples, keys, Span(first, first + size), summed, scratch)
            list_entries(listing, columns, first, size, saw_missing, n_candidates)
            segment = listing.segments[n_segments]
            segment[FIRST_CANDIDATE] = n_candidates
            segment[FIRST_CODE] = first_code + first
            segment[FEATURE] = feature
            segment[SAW_MISSING] = saw_missing
            if splitter.draws_cut:
                if count > 1 and first < drawn <= first + size:
                    keep_one(listing, columns, n_candidates, drawn - 1 - first, saw_missing)
                    code[0], code[1] = code[drawn - 1], code[drawn]
                    segment[FIRST_CODE] = first_code
                    n_candidates += 2
                    n_segments += 1
            elif count > 1:
                n_candidates += size * (1 + saw_missing)
                n_segments += 1
            if n_candidates and (n_tried >= n_drawn or n_candidates >= FLUSH or first):
                listed = Listed(n_candidates, n_segments)
                best = better_cut(search, node, scored, listing, listed, best)
                n_candidates = n_segments = 0
            first += FLUSH
            if first >= n_known:
                break
        if n_tried >= n_drawn and best.gain >= 0.0:
            break
    return best


def find_plain_cuts(
    own: Span, search: Search, jobs: Jobs, listing: Listing, out: Candidates
) -> None:
    """The breadth-first engine's search, when it shares one tree's features among threads."""
    layer = search.layer
    for job in range(own.first, own.end):
        number = jobs.node[job]
        tree = layer.tree[number]
        totals = layer.totals[number]
        limits = limits_of(search.recipe, search.batch.weight[tree])
        first, end = layer.start[number], layer.start[number + 1]
        node = Node(tree, layer.key[number], first, end, totals, node_weight(totals), limits)
        if store.is_sparse and (job == own.first or jobs.node[job - 1] != number):
            open_node(search, node, listing)
        cut = best_node_cut(search, node, Walk(jobs.feature[job : job + 1], 0, 1), listing)
        out.score[job] = out.gain[job] = cut.gain
        out.low[job], out.high[job] = cut.low, cut.high
        out.fallback[job] = cut.fallback
        out.log_p[job] = math.nan
