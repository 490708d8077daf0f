"""Score a cut by its Newton steps, and split a node at the best one."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.maths import count_through
from ..common.primitives import LANES, lane, outlined, product, team_best, team_kernel, team_sum
from ..common.randomness import below, child_key
from ..layout import MIDPOINT, Array, Codes
from ..missing.learned import fallback, side_seen
from ..splitters.limits import both_reach, place_of, sends_missing_left
from ..splitters.thresholds import threshold_between
from .layout import LINE, LayerCuts, Round
from .losses import round_key

ROUNDING = 1e-12  # of a node's purity, which a gain must exceed


class Cell(NamedTuple):
    gradient: Any
    packed: Any


class Terms(NamedTuple):
    """What the cuts of one node are scored by, in its tree's fixed point."""

    row_bits: int
    l2: float
    min_rows: int
    step_scale: float  # a step is this times gradient over hessian
    lower: float
    upper: float


class Spot(NamedTuple):
    output: int
    node: int


def minus(a: Cell, b: Cell) -> Cell:
    return Cell(a.gradient - b.gradient, a.packed - b.packed)


def plus(a: Cell, b: Cell) -> Cell:
    return Cell(a.gradient + b.gradient, a.packed + b.packed)


def cell_at(line: Array, code: Any) -> Cell:
    return Cell(line[np.uint64(2 * code)], line[np.uint64(2 * code + 1)])


def row_cell(gradients: Array, row: Any, shift: int, row_bits: int) -> Cell:
    """Curvature is rounded up, so that no drawn row has none."""
    pair = cell_at(gradients, np.int64(row))
    return Cell(pair.gradient, (pair.packed + (1 << shift) - 1) >> shift << row_bits | 1)


def is_drawn(gradients: Array, row: Any) -> bool:
    return cell_at(gradients, np.int64(row)).packed > 0


def column_of(state: Round, output: int, place: int) -> int:
    columns = state.columns
    n_per_output = len(columns.n_codes) - columns.n_shared
    return place if place < columns.n_shared else place + output * n_per_output


def line_start(state: Round, feature: int) -> int:
    return state.columns.place[feature] * LINE


def per_hessian(state: Round, output: int) -> float:
    """A cell's steps in a hessian of 1, over `gradient_scale`."""
    return 1.0 / (state.settings.max_hessian * (1 << state.shifts[output]))


def terms_of(state: Round, spot: Spot) -> Terms:
    settings = state.settings
    per_unit = per_hessian(state, spot.output)
    return Terms(
        settings.row_bits,
        product(settings.l2 * per_unit, settings.gradient_scale),
        settings.min_rows,
        -settings.learning_rate * settings.max_gradient * per_unit,
        state.nodes.lower[spot.output, spot.node],
        state.nodes.upper[spot.output, spot.node],
    )


def rows_in(terms: Terms, cell: Cell) -> int:
    return cell.packed & (1 << terms.row_bits) - 1


def penalised_hessian(terms: Terms, cell: Cell) -> float:
    return np.float64(cell.packed >> terms.row_bits) + terms.l2


def step_of(terms: Terms, cell: Cell) -> float:
    free = product(terms.step_scale, np.float64(cell.gradient)) / max(
        penalised_hessian(terms, cell), 1.0
    )
    return max(terms.lower, min(free, terms.upper))


def bounded_purity(terms: Terms, cell: Cell) -> float:
    """Twice the drop in loss at the cell's step. Within its bounds, gradient**2 / hessian."""
    ratio = step_of(terms, cell) / terms.step_scale
    return product(ratio, 2.0 * cell.gradient - product(ratio, penalised_hessian(terms, cell)))


def free_purity(terms: Terms, left: Cell, right: Cell) -> float:
    """Of both sides, with one division; 0 if they are too small."""
    a, b = np.float64(left.gradient), np.float64(right.gradient)
    of_a, of_b = penalised_hessian(terms, left), penalised_hessian(terms, right)
    purity = (product(a * a, of_b) + product(b * b, of_a)) / (of_a * of_b)
    fits = both_reach(rows_in(terms, left), rows_in(terms, right), terms.min_rows)
    return purity if fits else 0.0


def monotone_purity(terms: Terms, left: Cell, right: Cell, direction: int) -> float:
    purity = max(bounded_purity(terms, left) + bounded_purity(terms, right), 0.0)
    fits = both_reach(rows_in(terms, left), rows_in(terms, right), terms.min_rows)
    goes_right_way = direction * (step_of(terms, right) - step_of(terms, left)) >= 0.0
    return purity if fits & goes_right_way else 0.0


def gain_over(state: Round, terms: Terms, whole: Cell, purity: float) -> float:
    """Of the best purity of a feature's cuts; 0 if that gains nothing."""
    gradient = np.float64(whole.gradient)
    whole_purity = product(gradient, gradient) / penalised_hessian(terms, whole)
    whole_purity = bounded_purity(terms, whole) if state.settings.is_monotone else whole_purity
    return (
        purity - whole_purity if purity > max(product(whole_purity, 1.0 + ROUNDING), 0.0) else 0.0
    )


def is_tried(state: Round, spot: Spot, feature: int) -> bool:
    """The node's key shuffles the features by a start and a stride, and it tries the first."""
    n_features = len(state.columns.place)
    if state.settings.n_drawn == n_features:
        return True
    key = state.nodes.key[spot.output, spot.node]
    strides = state.columns.strides
    stride = strides[below(key << np.uint64(32), len(strides))]
    return (below(key, n_features) + feature * stride) % n_features < state.settings.n_drawn


def can_split(state: Round, spot: Spot) -> bool:
    return state.nodes.rows[spot.output, spot.node] >= 2 * state.settings.min_rows


def smaller_child(state: Round, output: int, child: int) -> int:
    """Of the siblings from `child`, the one whose histogram is filled and not subtracted."""
    return child + (state.nodes.rows[output, child + 1] < state.nodes.rows[output, child])


def has_open_child(state: Round, output: int, child: int) -> bool:
    return can_split(state, Spot(output, child)) or can_split(state, Spot(output, child + 1))


def side_of_code(code: Any, cut: Any, missing: Any, fallback: Any) -> Any:
    return fallback if code == missing else np.int64(code > cut)


def sum_cells(line: Array, end: int) -> Cell:
    lane_sums = Cell(0, 0)
    for code in range(lane(), end, LANES):
        lane_sums = plus(lane_sums, cell_at(line, code))
    return Cell(team_sum(lane_sums.gradient), team_sum(lane_sums.packed))


def place_cut(codes: Codes, feature: int, low: int, high: int) -> tuple[int, float]:
    """Halfway between two codes, or at the nearest edge of a bin: codes route as values do."""
    threshold = threshold_between(MIDPOINT, codes, feature, low, high)
    if threshold == math.inf:
        return high - 1, threshold
    start = codes.bin_start[feature]
    cut = count_through(codes.least, start + low + 1, start + high, threshold) - 1 - start
    if threshold < codes.greatest[start + cut]:
        threshold = threshold_between(MIDPOINT, codes, feature, cut, cut + 1)
    return cut, threshold


def open_node(state: Round, spot: Spot, terms: Terms, cell: Cell) -> None:
    nodes = state.nodes
    output, node = spot
    nodes.rows[output, node] = rows_in(terms, cell)
    nodes.step[output, node] = step_of(terms, cell)
    nodes.lower[output, node] = terms.lower
    nodes.upper[output, node] = terms.upper
    nodes.child[output, node] = 0


@team_kernel
def open_roots(output: int, state: Round, number: int) -> None:
    """Choose each tree's fixed point for hessians, and make its root. One team per output."""
    settings = state.settings
    total = 0
    for block in range(lane(), state.hessians.shape[1], LANES):
        total += state.hessians[output, block]
    total = team_sum(total)
    shift = 0
    while total >> shift >> 62 - settings.row_bits:
        shift += 1
    if lane() == 0:
        state.shifts[output] = shift
        state.nodes.key[output, 0] = child_key(~round_key(settings, number), output)
        most = settings.max_step
        open_node(state, Spot(output, 0), Terms(0, 0.0, 0, 0.0, -most, most), Cell(0, 0))


def best_feature(gains: Array) -> int:
    """-1 if none gains anything. All lanes must call it."""
    best = 0.0
    chosen = -1
    for feature in range(lane(), len(gains), LANES):
        if gains[feature] > best:
            best = gains[feature]
            chosen = feature
    return team_best(best, chosen)[1]


def describe_root(state: Round, output: int, histogram: Array) -> None:
    """All lanes must call it."""
    whole = sum_cells(histogram[line_start(state, 0) :], state.codes.n_values[0] + 1)
    if lane() == 0:
        open_node(state, Spot(output, 0), terms_of(state, Spot(output, 0)), whole)


def bound_children(state: Round, output: int, child: int, direction: int) -> None:
    """The two sides of a monotone split meet at the mean of their steps."""
    nodes = state.nodes
    middle = product(0.5, nodes.step[output, child] + nodes.step[output, child + 1])
    nodes.upper[output, child + (direction < 0)] = middle
    nodes.lower[output, child + (direction > 0)] = middle


@outlined
def split_node(
    state: Round, spot: Spot, histogram: Array, found: tuple[LayerCuts, int, int], child: int
) -> None:
    """At the best cut of `found`: the cuts, the node's place in them, and its best feature.

    All lanes must call it.
    """
    nodes = state.nodes
    output, node = spot
    cuts, place, feature = found
    line = histogram[line_start(state, feature) :]
    missing = state.codes.n_values[feature]
    candidate = cuts.candidate[place, feature]
    low = place_of(candidate)
    left = sum_cells(line, low + 1)
    whole = sum_cells(line, missing + 1)
    if lane():
        return
    high = low + 1
    while high < missing and cell_at(line, high).packed == 0:
        high += 1
    gaps = cell_at(line, missing)
    left = plus(left, gaps) if sends_missing_left(candidate) else left
    terms = terms_of(state, spot)
    lead = 2 * rows_in(terms, left) - rows_in(terms, whole)
    nodes.child[output, node] = child
    nodes.feature[output, node] = feature
    nodes.cut[output, node], nodes.threshold[output, node] = place_cut(
        state.codes, feature, low, high
    )
    nodes.fallback[output, node] = fallback(
        side_seen(gaps.packed != 0, sends_missing_left(candidate)), lead
    )
    most = state.settings.max_gradient
    per_gain = 0.5 * most * most * per_hessian(state, output) / state.settings.gradient_scale
    nodes.gain[output, node] = product(cuts.gain[place, feature], per_gain)
    for side in range(2):
        nodes.key[output, child + side] = child_key(nodes.key[output, node], side)
        open_node(state, Spot(output, child + side), terms, minus(whole, left) if side else left)
    if state.columns.directions[feature]:
        bound_children(state, output, child, state.columns.directions[feature])
