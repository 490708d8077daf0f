"""Lay a forest of small trees out for `kernels/cpu/blocks.py`."""

import numpy as np

from ..kernels.backend import starts_of
from ..kernels.cpu import blocks
from ..kernels.cpu.blocks import BLOCK, CHANNEL_START, MAX_CUTS, STACK_START, Channels, Folds
from ..kernels.cpu.encode import FAN
from ..kernels.cpu.intrinsics import CONSTANT, VECTOR
from ..kernels.layout import NOMINAL, Array, Trees
from ..kernels.objectives.mean import MEAN as MEAN_COLUMN
from ..kernels.prediction.voting import MEAN, SHARES, STEP
from .draft import Draft, layers_of, spans, unpack

MAX_VOTE_COLUMNS = 12  # with more, adding them all costs more than walking saves
MAX_TABLE_BYTES = 1 << 26
SETS_A_CHANNEL = 8
ALL_BITS = 255 << 8

Tests = tuple[Array, Array]  # of some splits: their channels, and mask << 8 | cut


def can_fold(trees: Trees) -> bool:
    """Binary splits that send every row one way: cuts, or sets of levels."""
    if np.diff(trees.node_start).max() >= 2 * blocks.MAX_LEAVES or len(trees.sums.term_weight):
        return False
    if not 0 <= trees.ranks.min(initial=0) <= trees.ranks.max(initial=0) < MAX_CUTS:
        return False
    if not trees.is_detailed:
        return True
    is_split = trees.n_branches > 0
    is_set = is_split & np.isnan(trees.threshold)
    return bool(
        (trees.n_branches <= 2).all()
        and (np.diff(trees.lookups.lookup_start) == is_set).all()
        and (trees.kind[trees.feature[is_set]] == NOMINAL).all()
        and (trees.fallback[is_split & ~is_set] >= 0).all()
        and (np.maximum(trees.fallback[is_set], trees.lookups.lookup_default) >= 0).all()
    )


def rounded_down(thresholds: Array, dtype: Array) -> Array:
    """To a type of float, which then routes values of that type exactly."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(dtype)
    return np.where(near > thresholds, np.nextafter(near, -np.inf), near)


def number_channels(draft: Draft, at: Array, dtype: Array) -> tuple[Tests, Array, Array]:
    """And each pair's column and edges."""
    features, thresholds = draft.splits.feature[at], rounded_down(draft.splits.threshold[at], dtype)
    order = np.lexsort((thresholds, features))
    features, thresholds = features[order], thresholds[order]
    is_first = np.diff(features, prepend=-1) != 0
    count = np.cumsum(is_first | (thresholds != np.roll(thresholds, 1)))
    cut = (count - np.maximum.accumulate(count * is_first)) % MAX_CUTS
    pair = np.cumsum((cut == 0) & (np.diff(count, prepend=0) != 0)) - 1
    columns = np.zeros(pair[-1] + 1 if len(at) else 0, np.int64)
    edges = np.full((len(columns), MAX_CUTS + 1), np.inf, dtype)
    columns[pair], edges[pair, cut] = features, thresholds
    back = np.argsort(order)
    tests = 2 * pair[back] + draft.splits.fallback[at], ALL_BITS | cut[back]
    return tests, columns, np.concatenate([edges, edges[:, FAN - 1 :: FAN]], axis=1)


def rank_channels(
    trees: Trees, draft: Draft, at: Array, n_levels: Array
) -> tuple[Tests, list[Array], Array]:
    """And each channel's table and column: one for each order, feature and side of the gaps."""
    splits = draft.splits
    keys = np.stack([splits.feature[at], draft.tree[at] % len(trees.ranks), splits.fallback[at]])
    distinct, channel = np.unique(keys, axis=1, return_inverse=True)
    tables = [
        np.append(
            side * blocks.GAP_ON_RIGHT,
            trees.ranks[order, trees.rank_start[feature] :][: n_levels[feature]],
        )
        for feature, order, side in distinct.T.tolist()
    ]
    # An infinite threshold parts the gaps from all ranks, of which the greatest is 254.
    cuts = np.clip(splits.threshold[at], 0, MAX_CUTS - 1).astype(np.int64)
    return (channel.ravel(), ALL_BITS | cuts), tables, distinct[0]


def set_channels(draft: Draft, at: Array, n_levels: Array) -> tuple[Tests, list[Array], Array]:
    """Likewise. Sets of one feature share a channel, with a bit for each."""
    lookups, features = draft.lookups, draft.splits.feature[at]
    lookup = lookups.lookup_start[at]
    other = np.where(
        lookups.lookup_default[lookup] >= 0,
        lookups.lookup_default[lookup],
        draft.splits.fallback[at],
    )
    channel, bit = np.zeros((2, len(at)), np.int64)
    tables: list[Array] = []
    columns: list[int] = []
    for feature in np.unique(features).tolist():
        own = np.flatnonzero(features == feature)
        place, bit[own] = np.divmod(np.arange(len(own)), SETS_A_CHANNEL)
        channel[own] = len(tables) + place
        table = np.zeros((place[-1] + 1, n_levels[feature] + 1), np.uint8)
        table[:] = np.bincount(place, other[own].astype(np.int64) << bit[own])[:, None]
        first = lookups.entry_start[lookup[own]]
        counts = lookups.entry_start[lookup[own] + 1] - first
        entries, owner = spans(first, counts), np.repeat(np.arange(len(own)), counts)
        flips = (lookups.entry_branch[entries] != other[own][owner]) << bit[own][owner]
        cells = place[owner], lookups.entry_key[entries].astype(np.int64) + 1
        np.bitwise_xor.at(table, cells, flips.astype(np.uint8))
        tables += list(table)
        columns += [feature] * len(table)
    return (channel, 1 << bit << 8), tables, np.array(columns, np.int64)


def channels_of(
    trees: Trees, draft: Draft, n_levels: Array, dtype: Array
) -> tuple[Channels, Array] | None:
    """And (2, nodes) each split's channel and test. None if the tables would be too big."""
    splits = draft.splits
    is_split = splits.n_branches > 0
    is_set = is_split & np.isnan(splits.threshold)
    is_ranked = is_split & ~is_set & (trees.rank_start[splits.feature] >= 0)
    if (
        n_levels[splits.feature[is_set]].sum() > SETS_A_CHANNEL * MAX_TABLE_BYTES
        or trees.ranks.size > MAX_TABLE_BYTES
    ):
        return None
    numbers, ranked, sets = map(
        np.flatnonzero, (is_split & ~is_set & ~is_ranked, is_ranked, is_set)
    )
    tests = np.zeros((2, len(is_split)), np.int64)
    tests[:, numbers], columns, edges = number_channels(draft, numbers, dtype)
    tests[:, ranked], by_rank, rank_columns = rank_channels(trees, draft, ranked, n_levels)
    tests[:, sets], by_set, set_columns = set_channels(draft, sets, n_levels)
    tests[0, is_ranked | is_set] += 2 * len(columns)
    tests[0, sets] += len(by_rank)
    tables = [np.zeros(0, np.uint8), *by_rank, *by_set]
    start = np.cumsum(list(map(len, tables)))[:-1]
    level_columns = np.concatenate([rank_columns, set_columns]).astype(np.int64)
    joined = np.concatenate(tables, dtype=np.uint8, casting="unsafe")
    return Channels(columns, edges, level_columns, start, joined), tests


def steps_of(draft: Draft, node_start: Array, tests: Array) -> tuple[Array, Array]:
    """And where each tree's start. A tree that is one leaf has a step that names it."""
    is_split = draft.splits.n_branches > 0
    is_step = is_split.copy()
    is_step[node_start[:-1]] = True
    layers = [layer[is_split[layer]] for layer in layers_of(draft)]
    size = is_step.astype(np.int64)  # the steps of a subtree
    for nodes in reversed(layers):
        size[nodes] += size[draft.child[nodes]] + size[draft.child[nodes] + 1]
    step_start = starts_of(np, size[node_start[:-1]])
    end, out = np.zeros((2, len(size)), np.int64)
    end[node_start[:-1]], out[node_start[:-1]] = step_start[1:], STACK_START
    for depth, nodes in enumerate(layers, 1):
        left = draft.child[nodes]
        end[left + 1] = end[nodes] - 1
        end[left] = end[left + 1] - size[left + 1]
        out[left] = STACK_START + 2 * depth * BLOCK
        out[left + 1] = out[left] + BLOCK
    leaf = starts_of(np, ~is_split)[:-1]
    place = np.where(is_split, out, (leaf - leaf[node_start[draft.tree]]) * VECTOR | CONSTANT)
    nodes = np.flatnonzero(is_step)
    left = np.where(is_split[nodes], draft.child[nodes], nodes)
    sides = place[left], place[left + is_split[nodes]]
    channel = np.where(is_split, CHANNEL_START + tests[0] * BLOCK, STACK_START)[nodes]
    steps = np.empty((len(nodes), 5), np.uint32)
    steps[end[nodes] - 1] = np.column_stack([channel, tests[1, nodes], *sides, out[nodes]])
    return steps, step_start


def worth_of(draft: Draft, kind: int, weights: Array, width: int) -> Array:
    """(columns, leaves): what `add_votes` adds."""
    is_leaf = draft.splits.n_branches == 0
    values = draft.values[is_leaf].T
    if kind in (STEP, MEAN):
        return values[MEAN_COLUMN : MEAN_COLUMN + (1 if kind == STEP else width)]
    if kind == SHARES:
        return values / np.cumsum(values, axis=0)[-1]
    return (np.arange(width)[:, None] == values.argmax(axis=0)) * weights[draft.tree[is_leaf]]


def beats_walking(channels: Channels, folds: Folds) -> bool:
    """In steps of a walk. A few trees on many columns do not repay their channels."""
    walked = np.log2(np.diff(folds.leaf_start)).sum() + 1.5 * len(folds.first_column)
    filled = 2.5 * len(channels.number_column) + 0.6 * len(channels.level_column)
    return filled + len(folds.steps) / 60 + len(folds.first_column) * len(folds.worth) / 2 < walked


def fold(
    trees: Trees, votes: tuple[int, Array, int], n_levels: Array, dtype: Array
) -> tuple[Channels, Folds] | None:
    """`votes` has their kind and weights, as in `Votes`, and their width. None if it cannot be."""
    kind, _, width = votes
    if not can_fold(trees) or (kind != STEP and width > MAX_VOTE_COLUMNS):
        return None
    draft = unpack(trees)
    if not (found := channels_of(trees, draft, n_levels, dtype)):
        return None
    channels, tests = found
    numbers = np.arange(len(trees.node_start) - 1)
    first_column = (numbers % width if width > 2 else numbers * 0 + width - 1) * (kind == STEP)
    leaf_start = starts_of(np, draft.splits.n_branches == 0)[trees.node_start]
    worth = np.ascontiguousarray(worth_of(draft, *votes))
    folds = Folds(*steps_of(draft, trees.node_start, tests), leaf_start, worth, first_column)
    return (channels, folds) if beats_walking(channels, folds) else None
