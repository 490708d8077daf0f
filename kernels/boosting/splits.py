"""Open a round's nodes, and split each by its best line."""

import math
from typing import Any

import numpy as np

from ..common.maths import count_through
from ..common.primitives import LANES, lane, outlined, product, team_best, team_kernel, team_sum
from ..common.randomness import child_key
from ..layout import MIDPOINT, Array, Codes
from ..missing.learned import fallback, side_of_code, side_seen
from ..splitters.limits import place_of, sends_missing_left
from ..splitters.thresholds import threshold_between
from . import sets
from .cells import (
    Cell,
    Spot,
    Terms,
    cell_at,
    hessian_in,
    line_start,
    minus,
    per_hessian,
    plus,
    rows_in,
    step_of,
    sum_cells,
    terms_of,
)
from .gradients import round_key
from .layout import HESSIANS, MAX_GRADIENT, SQUARES, SQUARES_REST, LayerCuts, Round


def can_split(state: Round, spot: Spot) -> bool:
    return state.nodes.facts[spot.output, spot.node].rows >= 2 * state.settings.min_rows


def smaller_child(state: Round, output: int, child: int) -> int:
    """Of the siblings from `child`, the one whose histogram is filled and not subtracted."""
    facts = state.nodes.facts
    return np.int64(child) + (facts[output, child + 1].rows < facts[output, child].rows)


def has_open_child(state: Round, output: int, child: int) -> bool:
    first: Any = np.int64(child)
    return can_split(state, Spot(output, first)) or can_split(state, Spot(output, first + 1))


def side_at(state: Round, output: int, node: Any, code: Any) -> Any:
    """The branch of a row that has this code in the split's line."""
    split = state.nodes.splits[output, node]
    if state.lines.is_page[split.feature]:
        return sets.side_in_set(state.nodes.sets[output, node], code)
    missing = state.lines.missing[split.feature]
    side: Any = np.int64(split.fallback)
    return side_of_code(code, split.low, missing, side)


def find_edges(feature: int, codes: Codes, edges: Array) -> None:
    """edges (bins,) float64, out: the threshold after each bin. One thread per feature."""
    for code in range(codes.n_values[feature]):
        edge = threshold_between(MIDPOINT, codes, feature, code, code + 1)
        edges[codes.bin_start[feature] + code] = edge


def middle_cut(codes: Codes, feature: int, low: int, high: int) -> int:
    """The bin whose edge is nearest halfway. At an edge, any value goes as its code does."""
    middle = threshold_between(MIDPOINT, codes, feature, low, high)
    if middle == math.inf:
        return high - 1
    start = codes.bin_start[feature]
    return count_through(codes.least, start + low + 1, start + high, middle) - 1 - start


def open_node(state: Round, spot: Spot, terms: Terms, cell: Cell) -> None:
    output, node = spot
    facts = state.nodes.facts[output, node]
    facts.rows, facts.lower, facts.upper = rows_in(terms, cell), terms.lower, terms.upper
    state.nodes.steps[output, node] = step_of(terms, cell)
    state.nodes.splits[output, node].child = 0


def team_total(by_block: Array) -> int:
    total = 0
    for block in range(lane(), len(by_block), LANES):
        total += by_block[block]
    return team_sum(total)


@team_kernel
def open_roots(output: int, state: Round, number: int, shuffles: Array) -> None:
    """Choose each tree's fixed point for hessians, and make its root. One team per output.

    shuffles  like `state.shuffles`, which it fills
    """
    settings = state.settings
    totals = state.scales.totals[output]
    hessians = team_total(totals[HESSIANS])
    squares = product(np.float64(team_total(totals[SQUARES])), settings.gradient_scale)
    squares += np.float64(team_total(totals[SQUARES_REST]))
    shift = 0
    while hessians >> shift >> 62 - settings.row_bits:
        shift += 1
    for place in range(lane(), shuffles.shape[1], LANES):
        state.shuffles[output, place] = shuffles[output, place]
    if lane() == 0:
        state.scales.shifts[output] = shift
        state.scales.noise[output] = squares / np.float64(max(hessians >> shift, 1))
        state.nodes.facts[output, 0].key = child_key(~round_key(settings, number), output)
        most = settings.max_step
        open_node(state, Spot(output, 0), Terms(0, 0.0, 0, 0.0, -most, most), Cell(0, 0))


def best_line(gains: Array) -> int:
    """-1 if none gains anything. All lanes must call it."""
    best = 0.0
    chosen = -1
    for line in range(lane(), len(gains), LANES):
        if gains[line] > best:
            best = gains[line]
            chosen = line
    return team_best(best, chosen)[1]


def describe_root(state: Round, output: int, histogram: Array) -> None:
    """All lanes must call it."""
    whole = sum_cells(histogram[line_start(state, 0) :], state.lines.missing[0] + 1)
    if lane() == 0:
        open_node(state, Spot(output, 0), terms_of(state, Spot(output, 0)), whole)


def bound_children(state: Round, output: int, child: int, direction: int) -> None:
    """The two sides of a monotone split meet at the mean of their steps."""
    nodes = state.nodes
    middle = product(0.5, nodes.steps[output, child] + nodes.steps[output, child + 1])
    nodes.facts[output, child + (direction < 0)].upper = middle
    nodes.facts[output, child + (direction > 0)].lower = middle


def gap_side(state: Round, terms: Terms, missing_left: int, left: Cell, whole: Cell) -> int:
    """A cell has no weight, so under weights the hessian stands in until the tree is stored."""
    if state.settings.is_weighted:
        return fallback(missing_left, 2.0 * hessian_in(terms, left) - hessian_in(terms, whole))
    return fallback(missing_left, np.float64(2 * rows_in(terms, left) - rows_in(terms, whole)))


def divide_page(state: Round, spot: Spot, line: int, cells: Array, candidate: int) -> Any:
    """Write the node's set. Returns the left side's sums, and where the gaps were seen to go."""
    terms = terms_of(state, spot)
    page = sets.read_page(terms, cells, state.lines.missing[line])
    sign = sets.sign_of(candidate)
    bar = sets.bar_of(candidate, sets.extreme_key(terms, page, sign))
    left = sets.left_of(terms, page, sign, bar)
    gaps_left: Any = np.int64(sets.takes_gaps(terms, page, sign, bar))
    seen = side_seen(page.gaps.packed != 0, gaps_left)
    side = gap_side(state, terms, seen, left, page.whole)
    sets.write_set(terms, page, sign, bar, side, state.nodes.sets[spot.output, spot.node])
    return left, seen


def divide_line(state: Round, spot: Spot, line: int, cells: Array, candidate: int) -> Any:
    """As `divide_page`, for a cut."""
    missing = state.lines.missing[line]
    low = place_of(candidate)
    left, gaps = sum_cells(cells, low + 1), cell_at(cells, missing)
    if lane() == 0:
        high = low + 1
        while high < missing and cell_at(cells, high).packed == 0:
            high += 1
        cut = middle_cut(state.codes, state.lines.feature[line], low, high)
        state.nodes.splits[spot.output, spot.node].low = cut
    seen = side_seen(gaps.packed != 0, sends_missing_left(candidate))
    return plus(left, gaps) if sends_missing_left(candidate) else left, seen


@outlined
def split_node(
    state: Round, spot: Spot, histogram: Array, found: tuple[LayerCuts, int, int], child: int
) -> None:
    """At the best of `found`: the cuts, the node's place in them, and its best line.

    All lanes must call it.
    """
    nodes = state.nodes
    output, node = spot
    cuts, place, line = found
    cells = histogram[line_start(state, line) :]
    if state.lines.is_page[line]:
        left, seen = divide_page(state, spot, line, cells, cuts.candidate[place, line])
    else:
        left, seen = divide_line(state, spot, line, cells, cuts.candidate[place, line])
    whole = sum_cells(cells, state.lines.missing[line] + 1)
    if lane():
        return
    terms = terms_of(state, spot)
    split, facts = nodes.splits[output, node], nodes.facts[output, node]
    split.child, split.feature = child, line
    split.fallback, facts.missing_left = gap_side(state, terms, seen, left, whole), seen
    most = state.scales.bounds[MAX_GRADIENT]
    per_gain = 0.5 * most * most * per_hessian(state, output) / state.settings.gradient_scale
    facts.gain = product(cuts.gain[place, line], per_gain)
    for side in range(2):
        below = nodes.facts[output, child + side]
        below.key, below.parent = child_key(facts.key, side), node
        open_node(state, Spot(output, child + side), terms, minus(whole, left) if side else left)
    if state.lines.direction[line]:
        bound_children(state, output, child, state.lines.direction[line])
