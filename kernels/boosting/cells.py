"""A histogram's cells, and the Newton steps and gains that they give."""

from typing import Any, NamedTuple

import numpy as np

from ..common.primitives import LANES, lane, product, team_sum
from ..layout import Array
from ..splitters.limits import both_reach
from .layout import LINE, MAX_GRADIENT, MAX_HESSIAN, Round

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


def line_start(state: Round, line: int) -> int:
    return state.lines.place[line] * LINE


def per_hessian(state: Round, output: int) -> float:
    """A cell's steps in a hessian of 1, over `gradient_scale`."""
    return 1.0 / (state.scales.bounds[MAX_HESSIAN] * (1 << state.scales.shifts[output]))


def terms_of(state: Round, spot: Spot) -> Terms:
    settings = state.settings
    per_unit = per_hessian(state, spot.output)
    node = state.nodes.facts[spot.output, spot.node]
    return Terms(
        settings.row_bits,
        product(settings.l2 * per_unit, settings.gradient_scale),
        settings.min_rows,
        -settings.learning_rate * state.scales.bounds[MAX_GRADIENT] * per_unit,
        node.lower,
        node.upper,
    )


def hessian_in(terms: Terms, cell: Cell) -> float:
    return np.float64(cell.packed >> terms.row_bits)


def rows_in(terms: Terms, cell: Cell) -> int:
    return cell.packed & (1 << terms.row_bits) - 1


def penalised_hessian(terms: Terms, cell: Cell) -> float:
    return hessian_in(terms, cell) + terms.l2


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


def sum_cells(cells: Array, end: int) -> Cell:
    lane_sums = Cell(0, 0)
    for code in range(lane(), end, LANES):
        lane_sums = plus(lane_sums, cell_at(cells, code))
    return Cell(team_sum(lane_sums.gradient), team_sum(lane_sums.packed))
