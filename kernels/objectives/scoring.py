"""Score tables of fixed-point sums: by the objective's gain, or by a statistic.

Chi-square and F are sums of terms and purities too, so one set of loops serves them all.
"""

import math
from typing import NamedTuple

import numpy as np

from ..common.maths import x_log_x
from ..common.primitives import outlined, product
from ..common.tails import log_chi2_tail, log_f_tail
from ..layout import (
    CHI2,
    F_TEST,
    GAIN,
    GAIN_RATIO,
    NO_SPLIT,
    ROWS,
    WEIGHT,
    Array,
    Sums,
    TreeParams,
)
from . import squares
from .interface import objective
from .mean import SQUARE, amount_scale

GREATEST_F = 1e200  # stands for the infinite F of groups with no variance of their own


class Scale(NamedTuple):
    """What a node's fixed-point sums stand for."""

    unit: float  # the weight of one step
    amount: float  # see `amount_scale`


class Undivided(NamedTuple):
    """A table before it is split."""

    statistic: int
    purity: float
    weight: float
    n_classes: int  # those present
    spread: float  # the sum of squares about the mean
    unit: float


def scale_of(params: TreeParams, weight: float) -> Scale:
    return Scale(params.unit, amount_scale(weight))


def between(sums: Sums, column: int, first: int, end: int) -> int:
    base = column * sums.stride  # unsigned indices spare Numba's test for negative ones
    return sums.cells[np.uint64(base + end)] - sums.cells[np.uint64(base + first)]


def weight_between(sums: Sums, first: int, end: int) -> float:
    weight = 0
    for column in range(WEIGHT, objective.weight_end(sums.n_columns)):
        weight += between(sums, column, first, end)
    return float(weight)


def node_weight(totals: Array) -> float:
    weight = 0
    for column in range(WEIGHT, objective.weight_end(len(totals))):
        weight += totals[column]
    return float(weight)


def is_a_test(statistic: int) -> bool:
    return statistic != GAIN and statistic != GAIN_RATIO


def cell_term(statistic: int, cell: float, column_total: float) -> float:
    if not is_a_test(statistic):
        return objective.term(cell)
    return cell * cell / max(column_total, 1.0) if objective.test == CHI2 else squares.term(cell)


def branch_purity(statistic: int, terms: float, weight: float) -> float:
    return (
        squares.purity(terms, weight) if is_a_test(statistic) else objective.purity(terms, weight)
    )


@outlined
def undivided(statistic: int, sums: Sums, first: int, end: int, scale: Scale) -> Undivided:
    terms = spread = 0.0
    n_classes = 0
    low, high = objective.term_columns(sums.n_columns)
    for column in range(low, high):
        total = float(between(sums, column, first, end))
        terms += cell_term(statistic, total, total)
        n_classes += total > 0.0
    weight = weight_between(sums, first, end)
    purity = branch_purity(statistic, terms, max(weight, 1.0))
    if statistic == F_TEST:
        all_squares = product(float(between(sums, SQUARE, first, end)), scale.amount)
        rounding = product(float(between(sums, ROWS, first, end)), 2.0 * scale.amount)
        if all_squares - purity > rounding + product(all_squares, 1e-14):
            spread = all_squares - purity
    return Undivided(statistic, purity, weight, n_classes, spread, scale.unit)


def freedom_within(whole: Undivided, n_branches: int) -> float:
    return product(whole.weight, whole.unit) - n_branches


def chi2_score(whole: Undivided, gain: float, n_branches: int) -> float:
    if whole.n_classes < 2 or n_branches < 2:
        return 0.0
    if whole.statistic == CHI2:
        return product(gain * whole.weight, whole.unit)
    return math.sqrt(gain / math.sqrt(float((n_branches - 1) * (whole.n_classes - 1))))


def f_score(whole: Undivided, gain: float, n_branches: int) -> float:
    within = freedom_within(whole, n_branches)
    if within <= 0.0 or whole.spread == 0.0 or n_branches < 2:
        return 0.0
    if whole.spread - gain <= whole.spread * 1e-14:
        return GREATEST_F
    return gain / (n_branches - 1) / ((whole.spread - gain) / within)


def score_of(whole: Undivided, gain: float, size_terms: float, n_branches: int) -> float:
    """`size_terms` is the sum of x log x over the branches' weights; only gain ratio reads it."""
    if whole.statistic == GAIN:
        return gain
    if whole.statistic == GAIN_RATIO:  # Quinlan (1993), chapter 2
        return gain / max(x_log_x(whole.weight) - size_terms, 1e-300)
    if objective.test == CHI2:
        return chi2_score(whole, gain, n_branches)
    return f_score(whole, gain, n_branches)


@outlined
def table_score(whole: Undivided, sums: Sums, first: int, end: int) -> float:
    """The score of giving each entry its own branch."""
    purity = size_terms = 0.0
    low, high = objective.term_columns(sums.n_columns)
    for entry in range(first, end):
        terms = 0.0
        for column in range(low, high):
            cell = float(between(sums, column, entry, entry + 1))
            terms += cell_term(whole.statistic, cell, float(between(sums, column, first, end)))
        weight = weight_between(sums, entry, entry + 1)
        purity += branch_purity(whole.statistic, terms, weight)
        if whole.statistic == GAIN_RATIO:
            size_terms += x_log_x(weight)
    if purity == -math.inf:
        return NO_SPLIT
    return score_of(whole, max(purity - whole.purity, 0.0), size_terms, end - first)


def chi2_of_pair(cells: Sums, a: int, b: int, unit: float) -> tuple[Undivided, float]:
    """`undivided` and `table_score` in one pass, for two places that hold plain sums of classes."""
    terms = a_terms = b_terms = a_weight = b_weight = 0.0
    n_classes = 0
    for column in range(WEIGHT, cells.n_columns):
        base = column * cells.stride
        of_a, of_b = (
            float(cells.cells[np.uint64(base + a)]),
            float(cells.cells[np.uint64(base + b)]),
        )
        terms += cell_term(CHI2, of_a + of_b, of_a + of_b)
        a_terms += cell_term(CHI2, of_a, of_a + of_b)
        b_terms += cell_term(CHI2, of_b, of_a + of_b)
        a_weight += of_a
        b_weight += of_b
        n_classes += of_a + of_b > 0.0
    weight = a_weight + b_weight
    whole = Undivided(CHI2, squares.purity(terms, weight), weight, n_classes, 0.0, unit)
    purity = squares.purity(a_terms, a_weight) + squares.purity(b_terms, b_weight)
    return whole, chi2_score(whole, max(purity - whole.purity, 0.0), 2)


@outlined
def log_p_value(whole: Undivided, score: float, n_branches: int) -> float:
    """For a `whole` of the objective's test."""
    if score <= 0.0:
        return 0.0
    if objective.test == F_TEST:
        return log_f_tail(score, n_branches - 1.0, freedom_within(whole, n_branches))
    return log_chi2_tail(score, float((n_branches - 1) * (whole.n_classes - 1)))


@outlined
def judge_table(statistic: int, sums: Sums, first: int, end: int, scale: Scale) -> float:
    return table_score(undivided(statistic, sums, first, end, scale), sums, first, end)


@outlined
def table_log_p(sums: Sums, first: int, end: int, scale: Scale) -> float:
    whole = undivided(objective.test, sums, first, end, scale)
    return log_p_value(whole, table_score(whole, sums, first, end), end - first)


def in_user_units(statistic: int, score: float, weight: float, per_amount: float) -> float:
    """A gain per unit of `weight`. Other scores stand as they are."""
    return objective.in_user_units(score, weight, per_amount) if statistic == GAIN else score


def score_one_table(_: int, params: TreeParams, sums: Sums, score: Array) -> None:
    """score (1,) float64, out. One thread."""
    whole = undivided(params.statistic, sums, 0, sums.stride - 1, Scale(params.unit, 1.0))
    raw = table_score(whole, sums, 0, sums.stride - 1)
    score[0] = in_user_units(params.statistic, raw, whole.weight, 1.0)
