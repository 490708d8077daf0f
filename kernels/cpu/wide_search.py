"""Find one node's best plain cut, where codes are sparse or some do not fit a byte."""

import numpy as np

from ..common.columns import store, tree_column
from ..layout import NO_SPLIT, ROWS, WEIGHT, Array, Search, Span
from ..objectives.interface import objective
from ..splitters.interface import splitter
from . import sparse
from .listing import (
    FEATURE,
    FIRST_CANDIDATE,
    FIRST_CODE,
    FLUSH,
    MISSING,
    SAW_MISSING,
    Listed,
    Listing,
    better_cut,
    keep_one,
    list_entries,
)
from .scoring import Cut, Node, Walk, list_scored, step
from .tabulate import Summed, count_codes, is_too_big, list_runs, sort_samples, sum_runs, take_cell


def list_columns(node: Node, summed: Summed, columns: Array) -> tuple[Array, Array]:
    """The columns that have terms to score, and all those that are added up."""
    low, high = objective.term_columns(len(node.totals))
    n_scored = n_summed = list_scored(node, columns)
    for column in range(ROWS if summed.is_all else WEIGHT, low):
        columns[n_summed] = column
        n_summed += 1
    for column in range(high, len(node.totals) if summed.is_all else high):
        columns[n_summed] = column
        n_summed += 1
    return columns[:n_scored], columns[:n_summed]


def summed_in(search: Search, node: Node) -> Summed:
    counts_rows = search.params.min_rows_leaf > 1
    scored_width = objective.term_columns(len(node.totals))[1] - WEIGHT
    return Summed(len(node.totals) if counts_rows else scored_width, counts_rows)


def open_sparse_search(search: Search, node: Node, listing: Listing) -> None:
    samples = Span(node.first, node.end)
    sparse.open_node(search.samples, samples, summed_in(search, node), listing.scratch)


def open_dense_search(_search: Search, _node: Node, _room: object) -> None:
    pass


def best_cut(search: Search, node: Node, walk: Walk, listing: Listing) -> Cut:
    """Try the drawn features, then others until one can split."""
    scratch = listing.scratch
    samples = Span(node.first, node.end)
    n_drawn = min(search.params.n_drawn, len(walk.features))
    summed = summed_in(search, node)
    scored, columns = list_columns(node, summed, listing.cuts.columns)
    best = Cut(NO_SPLIT, 0, 0, 0, 0)
    place = walk.start
    n_candidates = n_segments = 0  # in the list
    for n_tried in range(1, len(walk.features) + 1):
        feature = walk.features[np.uint64(place)]
        place = step(walk, place)
        if store.is_sparse:
            sparse.fetch_listed(search.codes, walk.features[np.uint64(step(walk, place))])
        missing = search.codes.n_values[feature]
        first_code = n_candidates
        code = listing.code[first_code:]
        streams = is_too_big(missing + 1, len(node.totals))
        keys = scratch.keys[0]
        column = tree_column(search, node.tree, feature)
        if streams:
            row = sort_samples(column, search.samples, samples, scratch)
            keys = scratch.keys[row][: node.end - node.first]
            count = list_runs(keys, scratch, code)
        else:
            count = count_codes(column, search.samples, samples, summed, scratch, code)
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
