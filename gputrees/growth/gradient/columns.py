"""Encode a table once, and lay its codes out for each run of rounds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.binning import Binning
from ...data.levels import FEW_LEVELS, level_numbers
from ...data.table import Data, Encoded
from ...data.weights import to_fixed
from ...device import widened
from ...kernels.backend import Backend
from ...kernels.boosting.layout import GROUP, Columns, Lines
from ...kernels.boosting.splits import find_edges
from ...kernels.layout import MAX_RANKS, NUMERIC, ORDINAL, Array, TreeParams
from ...kernels.objectives.criteria import with_criterion
from ..config import FitConfig
from ..fitting import encode_data
from ..members import FeatureSubset, MemberSample, member_keys
from ..roots import init_roots
from .options import Interactions

WELL_FILLED = 20  # rows a level, under which its column may be cross-fitted
MIN_PAGED_ROWS = 8  # of a level that has a place on a page
MAX_PAGES = 4  # of one feature, for its commonest levels
RANKING = with_criterion(TreeParams(ranks_levels=True, shuffles=True), "squared_error")


class Coded(NamedTuple):
    """A table's codes, for its training rows and then those of `X_val`."""

    encoded: Encoded
    shared: Columns  # those that no target decides
    lines: Lines  # on the host, as is all below
    pages: dict[int, Array]  # by line: the level of each code
    edges: Array  # (bins,) float64, the threshold after each
    is_complete: Array  # (features,) bool, those with no gaps


def whole_groups(count: int) -> int:
    return -(-count // GROUP) * GROUP


def with_binned_orders(data: Data) -> Data:
    """Every code must fit a byte, so very many ordered levels are binned as their numbers."""
    features = tuple(
        replace(feature, kind=NUMERIC, levels=())
        if feature.kind == ORDINAL and len(feature.levels) > MAX_RANKS
        else feature
        for feature in data.schema.features
    )
    return replace(data, schema=replace(data.schema, features=features))


def choose_pages(backend: Backend, level: Array, n_levels: int) -> list[Array]:
    """The levels on each page. A few levels need none: two cuts set any one of them apart."""
    counts = backend.download(backend.xp.bincount(level + 1))[1:]
    commonest = np.argsort(-counts, kind="stable")[: MAX_PAGES * MAX_RANKS]
    paged = commonest[counts[commonest] >= MIN_PAGED_ROWS]
    if n_levels <= FEW_LEVELS or len(paged) < 2:
        return []
    return [np.sort(page) for page in np.array_split(paged, -(-len(paged) // MAX_RANKS))]


def page_codes(backend: Backend, page: Array, level: Array, n_levels: int) -> Array:
    codes = np.full(n_levels + 1, len(page), np.uint8)  # a gap reads the last
    codes[page] = np.arange(len(page))
    return backend.xp.asarray(codes)[level]


def with_more_rows(backend: Backend, encoded: Encoded, more: Data, edges: Array) -> Encoded:
    """New values are coded by the thresholds, so that they go as `predict` will send them."""
    xp = backend.xp
    codes, ranked = encoded.codes, encoded.ranked
    narrow = xp.zeros(len(more.X) * codes.narrow_stride, np.uint8)
    backend.encode(widened(more.X), codes._replace(narrow=narrow, greatest=edges))
    level = xp.empty((len(ranked.level), len(more.X)), np.int32)
    for place, index in enumerate(backend.download(ranked.feature).tolist()):
        level[place] = level_numbers(more, index)
    return encoded._replace(
        codes=codes._replace(narrow=xp.concatenate([codes.narrow, narrow])),
        ranked=ranked._replace(level=xp.concatenate([ranked.level, level], axis=1)),
    )


def group_bits(interactions: Interactions, n_features: int) -> Array:
    bits = np.zeros((n_features, -(-len(interactions.groups) // 64)), np.uint64)
    for number, group in enumerate(interactions.groups):
        bits[sorted(group), number // 64] |= np.uint64(1 << number % 64)
    return bits


def code_table(
    backend: Backend,
    tables: tuple[Data, ...],
    max_bins: int,
    directions: Array,
    interactions: Interactions,
) -> Coded:
    """`tables` has the training rows, and any of `X_val`."""
    xp = backend.xp
    data, *others = tables
    features = data.schema.features
    directions = np.zeros(len(features), np.int8) if directions is None else directions
    config = FitConfig(RANKING, Binning(max_bins, well_filled=WELL_FILLED))
    encoded = encode_data(backend, with_binned_orders(data), config, 0)._replace(X=None)
    edges = xp.empty(len(encoded.codes.least))
    backend.run(find_edges, len(features), encoded.codes, edges)
    is_ranked, n_values = backend.download((encoded.codes.rank_start >= 0, encoded.codes.n_values))
    is_complete = data.schema.complete_columns()
    varying = np.flatnonzero(n_values > is_complete).tolist() or [0]
    ranked = np.flatnonzero(is_ranked).tolist()
    pages = [
        (row, page)
        for row, index in enumerate(ranked)
        for page in choose_pages(backend, encoded.ranked.level[row], len(features[index].levels))
    ]
    n_rows = len(data.y)
    for validation in (table.on(backend) for table in others):
        encoded = with_more_rows(backend, encoded, validation, edges)
        is_complete[sorted(data.schema.find_gaps(validation.X))] = False
        n_rows += len(validation.y)
    n_plain = len(features) - len(ranked)
    n_shared = whole_groups(n_plain + len(pages))
    by_row = encoded.codes.narrow.reshape(n_rows, -1)
    if pages or by_row.shape[1] < n_shared:
        plain, by_row = by_row, xp.zeros((n_rows, n_shared), np.uint8)
        by_row[:, :n_plain] = plain[:, :n_plain]
    for column, (row, page) in enumerate(pages, n_plain):
        n_levels = len(features[ranked[row]].levels)
        by_row[:, column] = page_codes(backend, page, encoded.ranked.level[row], n_levels)
    places = np.where(is_ranked, n_shared + np.cumsum(is_ranked), np.cumsum(~is_ranked)) - 1
    feature = np.array(varying + [ranked[row] for row, _ in pages])
    lines = Lines(
        feature=feature,
        draw=np.searchsorted(varying, feature),
        place=np.append(places[varying], n_plain + np.arange(len(pages))),
        missing=np.array([*n_values[varying], *(len(page) for _, page in pages)], np.int64),
        direction=directions[feature],
        is_page=np.arange(len(feature)) >= len(varying),
        groups=group_bits(interactions, len(features))[feature],
    )
    n_codes = np.zeros(n_shared + whole_groups(len(ranked)), np.int64)
    n_codes[places], n_codes[lines.place] = n_values + 1, lines.missing + 1
    by_column = xp.ascontiguousarray(by_row[:, : 0 if ranked else None].T)
    return Coded(
        encoded._replace(codes=encoded.codes._replace(narrow=by_row[:0].ravel())),
        Columns(by_row, by_column, n_shared, xp.asarray(n_codes)),
        lines,
        {line: page for line, (_, page) in enumerate(pages, len(varying))},
        backend.download(edges),
        is_complete,
    )


def rank_output(
    backend: Backend, encoded: Encoded, target: Array, weights: Array, seed: int
) -> tuple[Array, Array]:
    """Order the levels as a forest's tree would, for all rounds.

    Returns the ranks, and the (ranked columns, rows) codes. A row of no weight is coded as new.
    """
    xp = backend.xp
    ranked = encoded.ranked
    n_features = len(encoded.codes.kind)
    draw = MemberSample(
        member_keys(seed, range(1)), to_fixed(weights)[None], FeatureSubset(n_features, n_features)
    )
    table = encoded._replace(labels=xp.zeros(len(weights), np.int32), target=target)
    batch = init_roots(backend, table, RANKING, draw).batch
    codes = batch.ranked_codes.reshape(ranked.level.shape)
    as_new = batch.ranks[0][ranked.level_start[:-1, None] + xp.maximum(ranked.level, 0)]
    return batch.ranks[0], xp.where((weights == 0) & (ranked.level >= 0), as_new, codes)


def with_ranked(backend: Backend, shared: Columns, ranked_codes: list[Array]) -> Columns:
    """`ranked_codes` has each output's, from `rank_output`."""
    if not ranked_codes:
        return shared
    xp = backend.xp
    n_per_output = len(shared.n_codes) - shared.n_shared
    width = shared.n_shared + len(ranked_codes) * n_per_output
    by_row = xp.zeros((len(shared.by_row), width), np.uint8)
    by_row[:, : shared.n_shared] = shared.by_row[:, : shared.n_shared]
    for output, codes in enumerate(ranked_codes):
        first = shared.n_shared + output * n_per_output
        by_row[:, first : first + len(codes)] = codes.T
    return shared._replace(by_row=by_row, by_column=xp.ascontiguousarray(by_row.T))
