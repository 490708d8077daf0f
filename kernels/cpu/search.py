"""Search some of a node's features on one thread: byte columns together, the others one by one."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.columns import plain_column, store, tree_column
from ..common.maths import count_below
from ..common.primitives import float_of, outlined, prefetch, short_looped
from ..layout import BY_BYTES, GAIN, ROWS, Array, Search, Span
from ..objectives.scoring import node_weight
from ..splitters.cuts import Found, score_each_cut, search_cuts, write_candidate
from ..splitters.interface import splitter
from ..splitters.jobs import Job, job_of, with_entries
from ..splitters.limits import Limits
from ..tree.device import Device
from ..tree.features import feature_walk, is_grouped, is_tried
from ..tree.layout import Layer, Workspace
from ..tree.search import clear_candidate, group_entries, search_table
from ..tree.tables import summands_of, tabulate_sorted
from . import narrow_search
from .scoring import Cuts, NodeSums, first_with, list_scored, score_cuts, top_score
from .segments import ByteScratch
from .tabulate import (
    Counters,
    fetch_codes,
    fetch_listed,
    is_all_zero,
    is_sorted_sooner,
    open_samples,
    sort_samples,
    tabulate_codes,
)

COLUMNS_AHEAD = 12  # sparse ones, which are fetched while others are read
WINDOW = 1024  # samples, whose table stays in the first cache


class Scratch(NamedTuple):
    counters: Counters
    cuts: Cuts  # whose sums and scores are the workspace's
    totals: Array  # (3, columns) int64: of the cuts being scored, before a window, and missing
    of_bytes: ByteScratch
    drawn: Array  # (2, drawn features) int32: the features and slots of byte columns


def shift_cuts(left: Array, job: Job, cuts: Span, sign: int) -> None:
    """Put the missing values on the left of each cut, or take them off again."""
    for column in range(job.sums.n_columns):
        missing = sign * (left[column, job.run.end] - left[column, job.run.known_end])
        sums = left[column][cuts.first : min(cuts.end, job.run.known_end)]
        for place in range(len(sums)):
            sums[place] += missing


@outlined
def list_scores(
    statistic: int, job: Job, limits: Limits, which: tuple[Span, int], workspace: Workspace
) -> tuple[float, int]:
    """`score_each_cut`, with gains in vector loops."""
    cuts, missing_left = which
    if statistic != GAIN or job.direction:
        return score_each_cut(statistic, job, limits, which, workspace)
    room = workspace.scratch.cuts
    totals = workspace.scratch.totals[0][: job.sums.n_columns]
    for column in range(len(totals)):
        totals[column] = room.left[column, np.uint64(job.run.end)]
    whole = NodeSums(0, job.key, 0, totals[ROWS], totals, node_weight(totals), limits)
    if missing_left:
        shift_cuts(room.left, job, cuts, 1)
        cuts = Span(cuts.first, min(cuts.end, job.run.known_end))
    score_cuts(whole, room.columns[: list_scored(whole, room.columns)], room, cuts)
    if missing_left:
        shift_cuts(room.left, job, cuts, -1)
    top = top_score(room.scores[cuts.first :], cuts.end - cuts.first)
    return float_of(top), first_with(room.scores, top, cuts.first, cuts.end)


@outlined
def search_windows(
    search: Search, node: Any, keys: Array, layer: Layer, workspace: Workspace, out: Any
) -> None:
    """Search a long list a window at a time. One entry stands for all known values after it."""
    summands = summands_of(search, node)
    left, code = workspace.scratch.cuts.left, workspace.code
    before, missing = workspace.scratch.totals[1], workspace.scratch.totals[2]
    totals = layer.parents.totals[node.place]
    missing_code = search.codes.n_values[out.feature]
    n_known = count_below(keys, 0, len(keys), missing_code << 32)
    known = Span(keys[0] >> 32, (keys[max(n_known - 1, 0)] >> 32) + 1)
    tabulate_sorted(summands, keys[n_known:], workspace, 0)
    has_missing = n_known < len(keys)
    for column in range(summands.n_columns):
        before[column] = 0
        missing[column] = left[column, 1] * has_missing
    first = 0
    while first < n_known:
        end = min(first + WINDOW, n_known)
        while end < n_known and keys[end] >> 32 == keys[end - 1] >> 32:
            end += 1
        count = tabulate_sorted(summands, keys[first:end], workspace, 0)
        n_entries = count + (end < n_known) + has_missing
        code[count] = keys[min(end, len(keys) - 1)] >> 32
        code[n_entries - 1] = missing_code if has_missing else code[n_entries - 1]
        for column in range(summands.n_columns):
            sums = left[column][1:]
            carried = before[column]
            for entry in range(count):
                sums[entry] += carried
            before[column] = sums[count - 1]
            sums[count] = totals[column] - missing[column]
            sums[n_entries - 1] = totals[column]
        job = job_of(search, node, out.feature, workspace, Span(0, n_entries))
        cuts = Span(1, min(count + 1, job.run.end))
        search_cuts(search, with_entries(job, job.run, known), cuts, workspace, out)
        first = end


def search_feature(
    search: Search, node: Any, layer: Layer, workspace: Workspace, table: Any, candidate: Any
) -> None:
    feature = candidate.feature
    if splitter.cuts_at_best_gain:  # noqa: SIM102
        if node.end - node.first > WINDOW and not is_grouped(search, feature):
            method = search.method[feature]
            column = tree_column(search, node.tree, feature)
            counters = workspace.scratch.counters
            if method >= 0 or is_sorted_sooner(node.end - node.first, column, counters):
                if method >= 0:
                    keys = layer.lists[method][node.first : node.end]
                else:
                    row = sort_samples(summands_of(search, node), column, counters)
                    keys = counters.keys[row][: node.end - node.first]
                search_windows(search, node, keys, layer, workspace, candidate)
                return
    if search_table(search, node, layer.lists, workspace, table, candidate):
        group_entries(search, node, workspace, table, candidate)


def search_bytes(
    search: Search, node: Any, layer: Layer, scratch: Scratch, count: int, candidates: Array
) -> None:
    """Only the best of them gets a score."""
    limits = Limits(float(search.params.min_rows_leaf), node.min_weight)
    totals = layer.parents.totals[node.place]
    sums = NodeSums(node.tree, node.key, node.first, node.end, totals, node.weight, limits)
    cut = narrow_search.best_cut(search, sums, scratch.drawn[0][:count], scratch.of_bytes)
    candidate = candidates[scratch.drawn[1, cut.place]]
    write_candidate(
        candidate, Found(cut.gain, cut.gain, math.nan, 0), 2, cut.missing_left, cut.lead
    )
    candidate.low, candidate.high = cut.low, cut.high


def step(place: int, stride: int, count: int) -> int:
    return place + stride - (count if place + stride >= count else 0)


def is_empty(search: Search, node: Any, feature: int, workspace: Workspace) -> bool:
    column = plain_column(search.codes, feature)
    return is_all_zero(summands_of(search, node), column, workspace.scratch.counters)


def next_slot(search: Search, node: Any, slots: Span, workspace: Workspace) -> int:
    slot = slots.first
    if store.is_sparse:
        features = search.batch.features[node.tree]
        start, stride = feature_walk(search.params, search.batch, node.key)
        place = (start + slot * stride) % len(features)
        ahead = (place + COLUMNS_AHEAD * stride) % len(features)
        while slot < slots.end and is_empty(search, node, features[np.uint64(place)], workspace):
            fetch_listed(search.codes, features[np.uint64(ahead)])
            place, ahead = step(place, stride, len(features)), step(ahead, stride, len(features))
            slot += 1
    return slot


def drop_empty(search: Search, node: Any, count: int, workspace: Workspace) -> int:
    """From the drawn sparse columns. Returns how many stay. The time goes in waits for memory."""
    drawn = workspace.scratch.drawn
    for position in range(count):
        prefetch(search.codes.offset, np.uint64(drawn[0, position]))
    n_kept = 0
    for position in range(count):
        fetch_listed(search.codes, drawn[0, min(position + COLUMNS_AHEAD, count - 1)])
        feature = drawn[0, position]
        drawn[0, np.uint64(n_kept)], drawn[1, np.uint64(n_kept)] = feature, position
        if not is_empty(search, node, feature, workspace):
            prefetch(search.method, np.uint64(feature))
            fetch_codes(search.codes, feature)
            n_kept += 1
    return n_kept


@short_looped
def search_slots(
    search: Search, node: Any, slots: Span, layer: Layer, workspace: Workspace, out: tuple[Any, ...]
) -> None:
    """As `search_each_slot`."""
    table, candidates = out
    drawn = workspace.scratch.drawn
    features = search.batch.features[node.tree]
    place, stride = feature_walk(search.params, search.batch, node.key)
    if slots.first:
        place = (place + slots.first * stride) % len(features)
    count = n_bytes = slots.end - slots.first
    for position in range(count):
        feature = features[np.uint64(place)]
        place = step(place, stride, len(features))
        clear_candidate(candidates[position], slots.first + position, feature)
        drawn[0, position], drawn[1, position] = feature, position
    if not store.is_plain:
        n_bytes = 0
        if store.is_sparse:
            count = drop_empty(search, node, count, workspace)
        for index in range(count):
            feature, position = drawn[0, index], drawn[1, index]
            if not is_tried(search, node, feature):
                continue
            if search.method[np.uint64(feature)] == BY_BYTES:
                drawn[0, np.uint64(n_bytes)], drawn[1, np.uint64(n_bytes)] = feature, position
                n_bytes += 1
            else:
                search_feature(search, node, layer, workspace, table, candidates[position])
    if splitter.cuts_at_best_gain:  # noqa: SIM102
        if not store.is_sparse:  # noqa: SIM102
            if n_bytes:
                search_bytes(search, node, layer, workspace.scratch, n_bytes, candidates)


CPU = Device(
    open_samples=open_samples,
    tabulate_codes=tabulate_codes,
    list_scores=list_scores,
    search_slots=search_slots,
    next_slot=next_slot,
    screens=False,
)
