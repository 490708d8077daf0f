"""List the samples of each root, and sum them up."""

import numpy as np

from ..common.primitives import LANES, add_to, lane, team_count, team_kernel, team_sum, team_tally
from ..common.samples import label_of, pack_sample, weight_of
from ..common.tiles import tile_range
from ..layout import ROWS, WEIGHT, Array, Samples, Search, Span
from ..objectives.interface import objective

FEW_COLUMNS = 33


def count_taken(weights: Array, first: int, end: int) -> int:
    count = 0
    row = np.uint64(first + lane())
    while row < np.uint64(end):
        count += weights[row] != 0
        row += np.uint64(LANES)
    return team_sum(count)


@team_kernel
def count_roots(tile: int, start: Array, weights: Array, counts: Array) -> None:
    """Count what `pack_roots` will list, into (trees,) int64 zeros."""
    tree, first, end = tile_range(tile, start)
    count = count_taken(weights[tree], first - start[tree], end - start[tree])
    if lane() == 0:
        add_to(counts, tree, count)


@team_kernel
def pack_roots(
    tile: int, start: Array, weights: Array, labels: Array, cursors: Array, samples: Samples
) -> None:
    """List each tree's rows of positive weight.

    start    (trees + 1,) int64   in      multiples of the number of rows
    weights  (trees, rows) int64  in
    cursors  (trees,) int64       in/out  each tree's next place in `samples`

    A team takes a tile of one tree's rows.
    """
    tree, first, end = tile_range(tile, start)
    tree_weights = weights[tree]
    base = first - start[tree]
    stop = np.uint32(end - start[tree])
    count = count_taken(tree_weights, base, end - start[tree])
    place = np.uint64(team_sum(add_to(cursors, tree, count) if lane() == 0 else 0))
    last = place + np.uint64(count)
    row = np.uint32(base + lane())
    for _ in range((end - first + LANES - 1) // LANES):
        weight = tree_weights[row] if row < stop else 0
        n_before, n_taken = team_count(weight != 0)
        if weight != 0 if LANES > 1 else place < last:  # a lone thread need not branch
            samples.row[place + n_before] = row
            samples.packed[place + n_before] = pack_sample(weight, labels[row])
        place = place + n_taken
        row = np.uint32(row + LANES)


def sum_by_class(samples: Samples, first: int, end: int, totals: Array) -> None:
    """A pass for each class, in which lanes need not talk."""
    for label in range(objective.weight_end(len(totals)) - WEIGHT):
        total = 0
        i = np.uint64(first + lane())
        while i < np.uint64(end):
            total += weight_of(samples.packed[i]) if label_of(samples.packed[i]) == label else 0
            i += np.uint64(LANES)
        total = team_sum(total)
        if lane() == 0:
            add_to(totals, WEIGHT + label, total)


def sum_weights(samples: Samples, first: int, end: int, totals: Array) -> None:
    if LANES > 1:
        repays_passes = len(totals) <= FEW_COLUMNS and end - first > LANES
    else:  # a lone thread's passes are vector loops
        repays_passes = objective.weight_end(len(totals)) - WEIGHT <= 2
    if repays_passes:
        sum_by_class(samples, first, end, totals)
    else:
        for base in range(first, end, LANES):
            inside = base + lane() < end
            packed = samples.packed[base + lane() if inside else first]
            team_tally(totals, WEIGHT + label_of(packed) if inside else -1, weight_of(packed))
    if lane() == 0:
        add_to(totals, ROWS, end - first)


@team_kernel
def weigh_roots(tile: int, search: Search) -> None:
    """Fill the rows and weights of the roots' totals, and their bounds. A team takes a tile."""
    roots = search.roots
    tree, first, end = tile_range(tile, roots.start)
    sum_weights(search.samples, first, end, roots.totals[tree])
    objective.bound_targets(search, Span(first, end), roots.bounds[tree])


@team_kernel
def scale_roots(tile: int, search: Search) -> None:
    """Fill the samples' amounts, and the roots' totals of them. A team takes a tile."""
    roots = search.roots
    tree, first, end = tile_range(tile, roots.start)
    objective.fill_amounts(search, Span(first, end), roots.bounds[tree], roots.totals[tree])
