"""Squared error, and all that criteria of a numeric target share: a node predicts its mean.

A row's amounts are its weight times its target, and times that squared. They are in fixed point on
the node's own range, so that no outlier elsewhere costs bits.
"""

import math
from typing import NamedTuple

import numpy as np

from ..common.maths import inverse_power_of_two, power_of_two_above
from ..common.primitives import LANES, add_to, lane, product, team_sum, team_widen
from ..common.samples import weight_of
from ..layout import AMOUNT, F_TEST, WEIGHT, Array, Search, Span, TreeParams
from . import squares
from .classes import count_amounts
from .interface import Objective, objective

SQUARE = AMOUNT + 1  # a column of sums
NODE_WEIGHT, MEAN, SUM_OF_SQUARES = range(3)  # a node's values


class Scaling(NamedTuple):
    origin: float
    per_span: float
    scale: float


def least_in(bounds: Array) -> float:
    return bounds[0]


def amount_scale(weight: float) -> float:
    """The amount that one step of weight carries at the top of the node's span."""
    return product(objective.amount_range, inverse_power_of_two(power_of_two_above(weight)))


def target_span(bounds: Array) -> float:
    return power_of_two_above(max(bounds[1] - objective.origin(bounds), 1e-300))


def target_per_amount(bounds: Array, weight: float) -> float:
    return target_span(bounds) / amount_scale(weight)


def bound_targets(search: Search, samples: Span, bounds: Array) -> None:
    least, greatest = math.inf, -math.inf
    for i in range(samples.first + lane(), samples.end, LANES):
        value = search.target[search.samples.row[np.uint64(i)]]
        least, greatest = min(least, value), max(greatest, value)
    team_widen(bounds, least, greatest)


def scaling_of(bounds: Array, weight: int) -> Scaling:
    per_span = inverse_power_of_two(target_span(bounds))
    return Scaling(objective.origin(bounds), per_span, amount_scale(float(weight)))


def amount_and_square(scaling: Scaling, value: float, weight: int) -> tuple[int, int]:
    height = (value - scaling.origin) * scaling.per_span
    exact = product(height, weight * scaling.scale)
    return int(exact + 0.5), int(product(exact, height) + 0.5)


def fill_amounts(search: Search, span: Span, bounds: Array, totals: Array) -> None:
    samples = search.samples
    scaling = scaling_of(bounds, totals[WEIGHT])
    all_amounts = all_squares = 0
    for place in range(span.first + lane(), span.end, LANES):
        i = np.uint64(place)
        value = search.target[samples.row[i]]
        amount, square = amount_and_square(scaling, value, weight_of(samples.packed[i]))
        samples.amounts[0, i] = amount
        samples.amounts[1, i] = square
        all_amounts += amount
        all_squares += square
    all_amounts = team_sum(all_amounts)
    all_squares = team_sum(all_squares)
    if lane() == 0:
        add_to(totals, AMOUNT, all_amounts)
        add_to(totals, SQUARE, all_squares)


def weight_end(_n_columns: int) -> int:
    return WEIGHT + 1


def term_columns(_n_columns: int) -> tuple[int, int]:
    return AMOUNT, AMOUNT + 1


def in_user_units(gain: float, weight: float, per_amount: float) -> float:
    return gain / weight * per_amount * per_amount


def describe(
    params: TreeParams, totals: Array, bounds: Array, values: Array
) -> tuple[float, float]:
    """The risk is the sum of squares."""
    weight = float(totals[WEIGHT])
    span = target_span(bounds)
    scale = amount_scale(weight)
    height = totals[AMOUNT] / (weight * scale)
    spread = max(0.0, totals[SQUARE] - product(float(totals[AMOUNT]), height))
    risk = product(spread / scale * params.unit * span, span)
    values[NODE_WEIGHT] = weight * params.unit
    values[MEAN] = objective.origin(bounds) + product(span, height)
    values[SUM_OF_SQUARES] = risk
    # Squares of tiny targets underflow, but only a node of equal targets may look pure.
    return product(weight, params.unit), max(risk, 5e-324) if bounds[1] > bounds[0] else 0.0


def stored_gain(values: Array, node: int, children: Span) -> float:
    gain = 0.0
    for child in range(children.first, children.end):
        weight = values[child, NODE_WEIGHT]
        amount = weight * (values[child, MEAN] - values[node, MEAN])
        gain += squares.purity(squares.term(amount), weight)
    return gain


SQUARED_ERROR = Objective(
    n_amounts=2,
    count_amounts=count_amounts,
    bound_targets=bound_targets,
    fill_amounts=fill_amounts,
    amount_range=2.0**61,
    origin=least_in,
    target_per_amount=target_per_amount,
    min_target=-math.inf,
    weight_end=weight_end,
    term_columns=term_columns,
    in_user_units=in_user_units,
    test=F_TEST,
    describe=describe,
    stored_gain=stored_gain,
    n_columns=lambda _: SQUARE + 1,
    n_values=lambda _: SUM_OF_SQUARES + 1,
    weights=lambda values: values[:, NODE_WEIGHT],
    answers=lambda values: values[:, MEAN : MEAN + 1],
    predictions=lambda values: values[:, MEAN],
    risks=lambda values: values[:, SUM_OF_SQUARES],
    losses=lambda predictions, truth: (predictions - truth) ** 2,
    **squares.FIELDS,
)
