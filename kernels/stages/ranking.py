"""Order a nominal column's levels once for each tree, so that the tree can cut them as numbers.

A level's key is its mean target, less the overall mean, shrunk toward zero. With many levels that
mean is mostly the row's own target, so such a column is cross-fitted: a tree's rows are hashed into
folds, and each is placed by its level's key on the other folds. New rows are placed by the key on
all folds. One scale turns all these keys into codes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.columns import narrow_code, tree_column
from ..common.primitives import (
    LANES,
    add_to,
    lane,
    product,
    team_best,
    team_kernel,
    team_sum,
    team_sync,
)
from ..common.randomness import mix
from ..common.samples import label_of, weight_of
from ..common.tiles import tile_range
from ..layout import (
    AMOUNT,
    MAX_RANKS,
    ROWS,
    WEIGHT,
    Array,
    RankedColumns,
    Search,
    Span,
    Sums,
    Trees,
)
from ..objectives.interface import objective
from ..objectives.scoring import node_weight, weight_between
from ..prediction.routing import side_of_value
from ..splitters.ordering import (
    POWER_STEPS,
    precedes,
    projected,
    pull_strand,
    start_axis,
    turn_axis,
)

FOLD_BITS = 2
N_FOLDS = 1 << FOLD_BITS
ALL_FOLDS = N_FOLDS  # in place of the fold that a key leaves out
PRIOR_ROWS = 10.0  # how far a level's mean is shrunk toward the overall mean
MIDDLE_CODE = MAX_RANKS // 2


class Ranking(NamedTuple):
    """The orders of a batch of trees. `levels` counts those of all ranked columns."""

    fold_keys: Array  # (trees,) uint64
    axes: Array  # (trees, ranked columns, 1 + strands, columns of sums): the axis, and scratch
    keys: Array  # (trees, N_FOLDS + 1, levels) float64, by the fold left out
    codes: Array  # likewise, uint8


def fold_of(key: Any, row: int) -> Any:
    return np.int64(mix(key + np.uint64(row)) >> np.uint64(64 - FOLD_BITS))


def first_entry(ranked: RankedColumns, tree: int, index: int) -> int:
    """In the table of sums, which has an entry for each tree, level and fold."""
    return (tree * ranked.level_start[len(ranked.level)] + ranked.level_start[index]) * N_FOLDS


@team_kernel
def sum_levels(
    tile: int, search: Search, ranked: RankedColumns, ranking: Ranking, cells: Array
) -> None:
    """Add up the roots' samples by level and fold. A team takes a tile of one tree's samples.

    cells  (columns of sums, 1 + entries) int64  out  zeroed by the caller
    """
    samples = search.samples
    tree, first, end = tile_range(tile, search.roots.start)
    for i in range(first + lane(), end, LANES):
        row = samples.row[i]
        packed = samples.packed[i]
        fold = fold_of(ranking.fold_keys[tree], row)
        for index in range(len(ranked.level)):
            level = ranked.level[index, row]
            if level >= 0:
                place = 1 + first_entry(ranked, tree, index) + level * N_FOLDS + fold
                add_to(cells[WEIGHT + label_of(packed)], place, weight_of(packed))
                low, high = objective.term_columns(len(cells))
                for column in range(low, high if objective.n_amounts else low):
                    add_to(cells[column], place, samples.amounts[column - AMOUNT, i])


@team_kernel
def choose_axes(
    item: int, search: Search, ranked: RankedColumns, sums: Sums, ranking: Ranking
) -> None:
    """Fill `ranking.axes`. A team takes a tree's column, and its lanes strands of the levels."""
    tree, index = item // len(ranked.level), item % len(ranked.level)
    first, end = first_entry(ranked, tree, index), first_entry(ranked, tree, index + 1)
    axes = ranking.axes[tree, index]
    is_plain = team_sum(int(start_axis(sums.n_columns, axes[0])) if lane() == 0 else 0)
    for _ in range(0 if is_plain else POWER_STEPS):
        team_sync()
        for strand in range(lane(), len(axes) - 1, LANES):
            pull_strand(sums, Span(first, end), N_FOLDS, axes, strand)
        team_sync()
        if lane() == 0:
            turn_axis(sums.n_columns, axes)


def write_keys(search: Search, tree: int, sums: Sums, first: int, axis: Array, keys: Array) -> None:
    """`keys` is (N_FOLDS + 1, one column's levels), whose entries begin at `first`."""
    totals = search.roots.totals[tree]
    prior = product(PRIOR_ROWS, node_weight(totals) / totals[ROWS])
    end = first + keys.shape[1] * N_FOLDS
    centre = projected(sums, first, end, axis)
    centre /= max(weight_between(sums, first, end), 1.0)
    for level in range(lane(), keys.shape[1], LANES):
        level_first = first + level * N_FOLDS
        weight = weight_between(sums, level_first, level_first + N_FOLDS)
        total = projected(sums, level_first, level_first + N_FOLDS, axis)
        keys[ALL_FOLDS, level] = (total - product(weight, centre)) / (weight + prior)
        for fold in range(N_FOLDS):
            rest = weight - weight_between(sums, level_first + fold, level_first + fold + 1)
            key = 0.0
            if rest:
                others = total - projected(sums, level_first + fold, level_first + fold + 1, axis)
                key = (others - product(rest, centre)) / (rest + prior)
            keys[fold, level] = key


def code_by_rank(keys: Array, codes: Array) -> None:
    """For well-filled levels. Each keeps a code of its own, the same in every fold."""
    for level in range(lane(), keys.shape[1], LANES):
        rank = 0
        for other in range(keys.shape[1]):
            rank += other != level and precedes(keys[ALL_FOLDS], other, level)
        for fold in range(N_FOLDS + 1):
            codes[fold, level] = rank


def code_by_key(keys: Array, codes: Array) -> None:
    """Steps are finest near zero, where most keys lie, so that one far level costs few codes."""
    below = above = 0.0
    for level in range(lane(), keys.shape[1], LANES):
        for fold in range(N_FOLDS + 1):
            below, above = max(below, -keys[fold, level]), max(above, keys[fold, level])
    below, above = team_best(below, 0)[0], team_best(above, 0)[0]
    for level in range(lane(), keys.shape[1], LANES):
        for fold in range(N_FOLDS + 1):
            key = keys[fold, level]
            steps = 0
            if key:
                share = key / (above if key > 0.0 else -below)
                steps = int(product(math.sqrt(share), float(MIDDLE_CODE)) + 0.5)
            codes[fold, level] = MIDDLE_CODE + (steps if key > 0.0 else -steps)


@team_kernel
def code_levels(
    item: int, search: Search, ranked: RankedColumns, sums: Sums, ranking: Ranking
) -> None:
    """Fill `ranking.keys` and `ranking.codes`. A team takes a tree's column, lanes its levels."""
    tree, index = item // len(ranked.level), item % len(ranked.level)
    first, end = ranked.level_start[index], ranked.level_start[index + 1]
    keys = ranking.keys[tree, :, first:end]
    codes = ranking.codes[tree, :, first:end]
    axis = ranking.axes[tree, index, 0]
    write_keys(search, tree, sums, first_entry(ranked, tree, index), axis, keys)
    if not ranked.is_cross_fitted[index]:
        for level in range(lane(), end - first, LANES):
            for fold in range(N_FOLDS):
                keys[fold, level] = keys[ALL_FOLDS, level]
    team_sync()
    if ranked.is_cross_fitted[index] or end - first > MAX_RANKS:
        code_by_key(keys, codes)
    else:
        code_by_rank(keys, codes)


@team_kernel
def code_rows(tile: int, start: Array, ranked: RankedColumns, ranking: Ranking, out: Array) -> None:
    """Give every row the code of its level and fold. A team takes a tile of one tree's rows.

    start  (trees + 1,) int64                     in   multiples of the number of rows
    out    (trees, ranked columns, rows) uint8    out
    """
    tree, first, end = tile_range(tile, start)
    for row in range(first - start[tree] + lane(), end - start[tree], LANES):
        codes = ranking.codes[tree, fold_of(ranking.fold_keys[tree], row)]
        for index in range(len(ranked.level)):
            level = ranked.level[index, row]
            level_start = ranked.level_start[index]
            out[tree, index, row] = (
                codes[level_start + level] if level >= 0 else ranked.n_codes[index]
            )


def find_training_leaves(row: int, search: Search, tree: Trees, X: Array, leaves: Array) -> None:
    """leaves (rows,) int64, out: in a lone tree of plain cuts, as it grew. One thread per row."""
    node = 0
    while tree.child[node]:
        slot = tree.child[node] >> 1
        feature = tree.feature[slot]
        value = np.float64(X[row, feature])
        side = side_of_value(value, tree.threshold[slot])
        if search.codes.rank_start[feature] >= 0:
            rank = narrow_code(tree_column(search, 0, feature), row)
            side = side_of_value(np.float64(rank), tree.threshold[slot])
        node = tree.child[node] + (tree.fallback[slot] if math.isnan(value) else side)
    leaves[row] = node
