"""Split criteria, on tables of fixed-point sums.

Every criterion adds up a term for each cell of a branch, turns that into the branch's purity, and
adds up the branches. A split's gain is how far this exceeds the purity of the undivided table.
"""

import math
from typing import NamedTuple

import numpy as np

from ..layout import (
    AMOUNT,
    CHI2,
    ENTROPY,
    F_TEST,
    GAIN_RATIO,
    GINI,
    ROWS,
    SQUARE,
    SQUARED_ERROR,
    TSCHUPROW,
    WEIGHT,
    Array,
    Sums,
)
from .maths import LN2, x_log_x
from .primitives import outlined, product
from .tails import log_chi2_tail, log_f_tail

GREATEST_F = 1e200  # stands for the infinite F of groups with no variance of their own


class Scale(NamedTuple):
    """What a node's fixed-point sums stand for."""

    unit: float  # the weight of one step
    amount: float  # see `amount_scale`


class Whole(NamedTuple):
    """A table before it is divided."""

    criterion: int
    purity: float
    weight: float
    n_classes: int  # those present
    spread: float  # the sum of squares about the mean
    unit: float


def between(sums: Sums, column: int, first: int, end: int) -> int:
    base = column * sums.stride  # unsigned indices spare Numba's test for negative ones
    return sums.cells[np.uint64(base + end)] - sums.cells[np.uint64(base + first)]


def is_regression(criterion: int) -> bool:
    return criterion >= SQUARED_ERROR


def uses_entropy(criterion: int) -> bool:
    return criterion == ENTROPY or criterion == GAIN_RATIO


def uses_chi2(criterion: int) -> bool:
    return criterion == CHI2 or criterion == TSCHUPROW


def impurity_behind(criterion: int) -> int:
    if is_regression(criterion):
        return SQUARED_ERROR
    return ENTROPY if uses_entropy(criterion) else GINI


def test_behind(criterion: int) -> int:
    return F_TEST if is_regression(criterion) else CHI2


def term_columns(criterion: int, n_columns: int) -> tuple[int, int]:
    return (AMOUNT, AMOUNT + 1) if is_regression(criterion) else (WEIGHT, n_columns)


def weight_between(criterion: int, sums: Sums, first: int, end: int) -> float:
    weight = 0
    for column in range(WEIGHT, AMOUNT if is_regression(criterion) else sums.n_columns):
        weight += between(sums, column, first, end)
    return float(weight)


def cell_term(criterion: int, cell: float, column_total: float) -> float:
    if uses_entropy(criterion):
        return x_log_x(cell)
    if uses_chi2(criterion):
        return cell * cell / max(column_total, 1.0)
    return product(cell, cell)


def branch_purity(criterion: int, terms: float, weight: float) -> float:
    return terms - x_log_x(weight) if uses_entropy(criterion) else terms / weight


def pair_gain(
    criterion: int,
    whole_purity: float,
    left_terms: float,
    left_weight: float,
    right_terms: float,
    right_weight: float,
) -> float:
    if uses_entropy(criterion):
        left = branch_purity(criterion, left_terms, left_weight)
        purity = left + branch_purity(criterion, right_terms, right_weight)
    else:  # with one division, cuts that tie as fractions tie as floats too
        both = product(left_terms, right_weight) + product(right_terms, left_weight)
        purity = both / (left_weight * right_weight)
    return max(purity - whole_purity, 0.0)


@outlined
def whole_of(criterion: int, sums: Sums, first: int, end: int, scale: Scale) -> Whole:
    terms, n_classes, spread = 0.0, 0, 0.0
    low, high = term_columns(criterion, sums.n_columns)
    for column in range(low, high):
        total = float(between(sums, column, first, end))
        terms += cell_term(criterion, total, total)
        n_classes += total > 0.0
    weight = weight_between(criterion, sums, first, end)
    purity = branch_purity(criterion, terms, max(weight, 1.0))
    if criterion == F_TEST:
        squares = product(float(between(sums, SQUARE, first, end)), scale.amount)
        rounding = product(float(between(sums, ROWS, first, end)), 2.0 * scale.amount)
        if squares - purity > rounding + product(squares, 1e-14):
            spread = squares - purity
    return Whole(criterion, purity, weight, n_classes, spread, scale.unit)


def freedom_within(whole: Whole, n_branches: int) -> float:
    return product(whole.weight, whole.unit) - n_branches


def score_of(whole: Whole, gain: float, size_terms: float, n_branches: int) -> float:
    """`size_terms` is the sum of x log x over the branches' weights; only gain ratio reads it."""
    if whole.criterion == GAIN_RATIO:  # Quinlan (1993), chapter 2
        return gain / max(x_log_x(whole.weight) - size_terms, 1e-300)
    if uses_chi2(whole.criterion):
        if whole.n_classes < 2 or n_branches < 2:
            return 0.0
        if whole.criterion == CHI2:
            return product(gain * whole.weight, whole.unit)
        return math.sqrt(gain / math.sqrt(float((n_branches - 1) * (whole.n_classes - 1))))
    if whole.criterion == F_TEST:
        within = freedom_within(whole, n_branches)
        if within <= 0.0 or whole.spread == 0.0 or n_branches < 2:
            return 0.0
        if whole.spread - gain <= whole.spread * 1e-14:
            return GREATEST_F
        return gain / (n_branches - 1) / ((whole.spread - gain) / within)
    return gain


@outlined
def table_score(whole: Whole, sums: Sums, first: int, end: int) -> float:
    """The score of giving each entry its own branch."""
    criterion, purity, size_terms = whole.criterion, 0.0, 0.0
    low, high = term_columns(criterion, sums.n_columns)
    for entry in range(first, end):
        terms, weight = 0.0, weight_between(criterion, sums, entry, entry + 1)
        for column in range(low, high):
            cell = float(between(sums, column, entry, entry + 1))
            terms += cell_term(criterion, cell, float(between(sums, column, first, end)))
        purity += branch_purity(criterion, terms, weight)
        if criterion == GAIN_RATIO:
            size_terms += x_log_x(weight)
    return score_of(whole, max(purity - whole.purity, 0.0), size_terms, end - first)


@outlined
def log_p_value(whole: Whole, statistic: float, n_branches: int) -> float:
    """For a `whole` of CHI2 or F_TEST."""
    if statistic <= 0.0:
        return 0.0
    if whole.criterion == F_TEST:
        return log_f_tail(statistic, n_branches - 1.0, freedom_within(whole, n_branches))
    return log_chi2_tail(statistic, float((n_branches - 1) * (whole.n_classes - 1)))


def in_user_units(criterion: int, score: float, weight: float, per_amount: float) -> float:
    """A gain per unit of `weight`, entropy in bits. Other scores stand as they are."""
    if criterion == GINI:
        return score / weight
    if criterion == ENTROPY:
        return score / weight / LN2
    if criterion == SQUARED_ERROR:
        return score / weight * per_amount * per_amount
    return score


def score_one_table(_: int, criterion: int, sums: Sums, unit: float, score: Array) -> None:
    """score (1,) float64, out. One thread."""
    whole = whole_of(criterion, sums, 0, sums.stride - 1, Scale(unit, 1.0))
    raw = table_score(whole, sums, 0, sums.stride - 1)
    score[0] = in_user_units(criterion, raw, whole.weight, 1.0)
