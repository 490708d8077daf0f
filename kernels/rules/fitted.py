"""Measures of fitted nodes, from their stored values."""

from ..layout import CHI2, Array, Sums
from .criteria import Scale, branch_purity, cell_term, impurity_behind, in_user_units, is_regression
from .grouping import table_log_p
from .maths import power_of_two_above

STEPS = 2.0**40  # the criteria expect fixed point


def class_purity(criterion: int, values: Array, first: int, end: int, scale: float) -> float:
    terms = weight = 0.0
    for label in range(values.shape[1]):
        cell = 0.0
        for node in range(first, end):
            cell += values[node, label] * scale
        terms, weight = terms + cell_term(criterion, cell, cell), weight + cell
    return branch_purity(criterion, terms, max(weight, 1.0))


def measure_gain(
    node: int, criterion: int, child: Array, n_branches: Array, values: Array, gains: Array
) -> None:
    """gains (nodes,) float64, out: the drop in impurity times weight. One thread per node."""
    first, end, impurity = child[node], child[node] + n_branches[node], impurity_behind(criterion)
    gain = weight = 0.0
    if first == end:
        return
    if is_regression(criterion):
        for own in range(first, end):
            amount = values[own, 0] * (values[own, 1] - values[node, 1])
            gain += branch_purity(impurity, cell_term(impurity, amount, 0.0), values[own, 0])
        gains[node] = gain
        return
    for label in range(values.shape[1]):
        weight += values[node, label]
    scale = STEPS / power_of_two_above(weight)
    for own in range(first, end):
        gain += class_purity(impurity, values, own, own + 1, scale)
    gain -= class_purity(impurity, values, first, end, scale)
    gains[node] = in_user_units(impurity, max(gain, 0.0), scale, 1.0)


def find_log_p(
    node: int, child: Array, n_branches: Array, sums: Sums, unit: float, log_p: Array
) -> None:
    """log_p (nodes,) float64, out. `sums` has an entry for each node. One thread per node."""
    first, end = child[node], child[node] + n_branches[node]
    if first < end:
        log_p[node] = table_log_p(CHI2, sums, first, end, Scale(unit, 1.0))
