"""Sum up the samples in each node, and decide whether it may split."""

import math
from typing import NamedTuple

import numpy as np

from ..layout import (
    AMOUNT,
    LABEL_BITS,
    LABEL_MASK,
    ROWS,
    SQUARE,
    WEIGHT,
    Array,
    Batch,
    Level,
    Recipe,
    Samples,
)
from .maths import inverse_power_of_two, power_of_two_above
from .primitives import (
    LANES,
    add_to,
    lane,
    product,
    team_count,
    team_kernel,
    team_sum,
    team_tally,
    team_widen,
)
from .tiles import tile_range

AMOUNT_RANGE = 2.0**61  # a node's amounts add up to less than this
FEW_COLUMNS = 33


class Ruler(NamedTuple):
    """Turns targets into fixed point on a node's own range, so no outlier elsewhere costs bits."""

    floor: float
    per_span: float
    scale: float


def weight_of(load: int) -> int:
    return load >> LABEL_BITS


def label_of(load: int) -> int:
    return load & LABEL_MASK


def load_of(weight: int, label: int) -> int:
    return weight << LABEL_BITS | label


def node_weight(recipe: Recipe, totals: Array) -> float:
    weight = 0
    for column in range(WEIGHT, WEIGHT + max(recipe.n_classes, 1)):
        weight += totals[column]
    return float(weight)


def amount_scale(weight: float) -> float:
    """The amount that one step of weight carries at the top of the node's span."""
    return product(AMOUNT_RANGE, inverse_power_of_two(power_of_two_above(weight)))


def target_span(bounds: Array) -> float:
    return power_of_two_above(max(bounds[1] - bounds[0], 1e-300))


def count_taken(weights: Array, first: int, end: int) -> int:
    count, row = 0, np.uint64(first + lane())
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
    own, base, stop = weights[tree], first - start[tree], np.uint32(end - start[tree])
    count = count_taken(own, base, end - start[tree])
    place = np.uint64(team_sum(add_to(cursors, tree, count) if lane() == 0 else 0))
    row = np.uint32(base + lane())
    for _ in range((end - first + LANES - 1) // LANES):
        weight = own[row] if row < stop else 0
        n_before, n_taken = team_count(weight != 0)
        if weight:
            samples.row[place + n_before] = row
            samples.load[place + n_before] = load_of(weight, labels[row])
        place, row = place + n_taken, np.uint32(row + LANES)


def sum_by_class(samples: Samples, first: int, end: int, totals: Array) -> None:
    """A pass for each class, in which lanes need not talk."""
    for label in range(len(totals) - WEIGHT if len(samples.amount) == 0 else 1):
        total, i = 0, np.uint64(first + lane())
        while i < np.uint64(end):
            total += weight_of(samples.load[i]) if label_of(samples.load[i]) == label else 0
            i += np.uint64(LANES)
        total = team_sum(total)
        if lane() == 0:
            add_to(totals, WEIGHT + label, total)


def sum_weights(samples: Samples, first: int, end: int, totals: Array) -> None:
    if LANES > 1 and len(totals) <= FEW_COLUMNS and end - first > LANES:
        sum_by_class(samples, first, end, totals)
    else:
        for base in range(first, end, LANES):
            inside = base + lane() < end
            load = samples.load[base + lane() if inside else first]
            team_tally(totals, WEIGHT + label_of(load) if inside else -1, weight_of(load))
    if lane() == 0:
        add_to(totals, ROWS, end - first)


def bound_targets(samples: Samples, first: int, end: int, target: Array, bounds: Array) -> None:
    least, greatest = math.inf, -math.inf
    for i in range(first + lane(), end, LANES):
        value = target[samples.row[np.uint64(i)]]
        least, greatest = min(least, value), max(greatest, value)
    team_widen(bounds, least, greatest)


def ruler_of(bounds: Array, weight: int) -> Ruler:
    return Ruler(bounds[0], inverse_power_of_two(target_span(bounds)), amount_scale(float(weight)))


def amount_and_square(ruler: Ruler, value: float, weight: int) -> tuple[int, int]:
    height = (value - ruler.floor) * ruler.per_span
    exact = product(height, weight * ruler.scale)
    return int(exact + 0.5), int(product(exact, height) + 0.5)


def scale_targets(
    samples: Samples, first: int, end: int, target: Array, bounds: Array, totals: Array
) -> None:
    ruler, amounts, squares = ruler_of(bounds, totals[WEIGHT]), 0, 0
    for place in range(first + lane(), end, LANES):
        i = np.uint64(place)
        value, weight = target[samples.row[i]], weight_of(samples.load[i])
        amount, square = amount_and_square(ruler, value, weight)
        samples.amount[i], samples.square[i] = amount, square
        amounts, squares = amounts + amount, squares + square
    amounts, squares = team_sum(amounts), team_sum(squares)
    if lane() == 0:
        add_to(totals, AMOUNT, amounts)
        add_to(totals, SQUARE, squares)


@team_kernel
def count_nodes(tile: int, level: Level, samples: Samples, target: Array) -> None:
    """Fill the rows and weights of `level.totals`, and `level.bounds`. A team takes a tile."""
    node, first, end = tile_range(tile, level.start)
    sum_weights(samples, first, end, level.totals[node])
    if len(target):
        bound_targets(samples, first, end, target, level.bounds[node])


@team_kernel
def scale_nodes(tile: int, level: Level, samples: Samples, target: Array) -> None:
    """Fill the samples' amounts and squares, and their totals. A team takes a tile."""
    node, first, end = tile_range(tile, level.start)
    scale_targets(samples, first, end, target, level.bounds[node], level.totals[node])


def describe(recipe: Recipe, totals: Array, bounds: Array, values: Array) -> tuple[float, float]:
    """Write the node's values. Return its weight and its risk: errors, or the sum of squares."""
    weight = node_weight(recipe, totals)
    if recipe.n_classes:
        most = 0
        for label in range(recipe.n_classes):
            values[label] = totals[WEIGHT + label] * recipe.unit
            most = max(most, totals[WEIGHT + label])
        return product(weight, recipe.unit), product(weight - most, recipe.unit)
    span, scale = target_span(bounds), amount_scale(weight)
    height = totals[AMOUNT] / (weight * scale)
    spread = max(0.0, totals[SQUARE] - product(float(totals[AMOUNT]), height))
    risk = product(spread / scale * recipe.unit * span, span)
    values[0], values[1], values[2] = weight * recipe.unit, bounds[0] + product(span, height), risk
    # Squares of tiny targets underflow, but only a node of equal targets may look pure.
    return product(weight, recipe.unit), max(risk, 5e-324) if bounds[1] > bounds[0] else 0.0


def least_leaf_weight(recipe: Recipe, tree_weight: float) -> float:
    """In fixed point."""
    return max(1.0, max(recipe.min_weight_leaf, recipe.min_share_leaf * tree_weight) / recipe.unit)


def may_split(recipe: Recipe, rows: int, weight: float, risk: float, tree_risk: float) -> bool:
    if rows < recipe.min_rows_split or weight < recipe.min_weight_split:
        return False
    if recipe.max_purity < 1.0 and (weight - risk) / weight >= recipe.max_purity:
        return False
    return risk > recipe.min_risk_share * tree_risk


def describe_nodes(
    node: int, recipe: Recipe, batch: Batch, level: Level, depth: int, values: Array, risks: Array
) -> None:
    """One thread per node.

    values  (nodes, classes or 3) float64  out
    risks   (nodes,) float64               out  0 for a node that may not split

    At depth 0 it also fills the batch's weights and risks.
    """
    totals, tree = level.totals[node], level.tree[node]
    bounds = level.bounds[0 if recipe.n_classes else node]
    weight, risk = describe(recipe, totals, bounds, values[node])
    if depth == 0:
        batch.weight[tree], batch.risk[tree] = weight, risk
    is_open = may_split(recipe, totals[ROWS], weight, risk, batch.risk[tree])
    risks[node] = risk if is_open and depth < recipe.max_depth else 0.0
