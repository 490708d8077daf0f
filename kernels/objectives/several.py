"""Squared error of several numeric targets, added up. A node predicts each one's mean.

A row has an amount for each target, and one for the mean of their squares. Each target has an
origin of its own, and all share the scale of the widest. Targets of classes need no objective: see
`growth/roots.py`.
"""

import math
from dataclasses import replace

import numpy as np

from ..common.maths import inverse_power_of_two, power_of_two_above
from ..common.primitives import LANES, add_to, lane, product, team_sum, team_widen
from ..common.samples import weight_of
from ..layout import AMOUNT, WEIGHT, Array, Samples, Search, Span, TreeParams
from . import squares
from .mean import MEAN, NODE_WEIGHT, SQUARED_ERROR, Scaling, amount_and_square, amount_scale


def count_amounts(samples: Samples) -> int:
    return len(samples.amounts)


def term_columns(n_columns: int) -> tuple[int, int]:
    return AMOUNT, n_columns - 1


def widest(bounds: Array) -> float:
    """`bounds` has each target's least and greatest."""
    width = 0.0
    for place in range(0, len(bounds), 2):
        width = max(width, bounds[place + 1] - bounds[place])
    return width


def target_span(bounds: Array) -> float:
    return power_of_two_above(max(widest(bounds), 1e-300))


def target_per_amount(bounds: Array, weight: float) -> float:
    return target_span(bounds) / amount_scale(weight)


def bound_targets(search: Search, samples: Span, bounds: Array) -> None:
    n_targets = len(bounds) // 2
    for target in range(n_targets):
        least, greatest = math.inf, -math.inf
        for i in range(samples.first + lane(), samples.end, LANES):
            value = search.target[search.samples.row[i] * n_targets + target]
            least, greatest = min(least, value), max(greatest, value)
        team_widen(bounds[2 * target :], least, greatest)


def fill_amounts(search: Search, span: Span, bounds: Array, totals: Array) -> None:
    samples = search.samples
    n_targets = len(bounds) // 2
    per_span = inverse_power_of_two(target_span(bounds))
    for target in range(n_targets):
        scaling = Scaling(bounds[2 * target], per_span, amount_scale(float(totals[WEIGHT])))
        all_amounts = all_squares = 0
        for i in range(span.first + lane(), span.end, LANES):
            value = search.target[samples.row[i] * n_targets + target]
            amount, square = amount_and_square(scaling, value, weight_of(samples.packed[i]))
            earlier = samples.amounts[n_targets, i] if target else 0
            samples.amounts[target, i] = amount
            samples.amounts[n_targets, i] = earlier + square // n_targets
            all_amounts += amount
            all_squares += square // n_targets
        all_amounts = team_sum(all_amounts)
        all_squares = team_sum(all_squares)
        if lane() == 0:
            add_to(totals, AMOUNT + target, all_amounts)
            add_to(totals, AMOUNT + n_targets, all_squares)


def describe(
    params: TreeParams, totals: Array, bounds: Array, values: Array
) -> tuple[float, float]:
    """The values are the weight, the means, and the sum of all targets' squares."""
    n_targets = len(bounds) // 2
    weight = float(totals[WEIGHT])
    span = target_span(bounds)
    scale = amount_scale(weight)
    spread = product(float(totals[AMOUNT + n_targets]), float(n_targets))
    for target in range(n_targets):
        height = totals[AMOUNT + target] / (weight * scale)
        spread -= product(float(totals[AMOUNT + target]), height)
        values[MEAN + target] = bounds[2 * target] + product(span, height)
    risk = product(max(spread, 0.0) / scale * params.unit * span, span)
    values[NODE_WEIGHT] = weight * params.unit
    values[MEAN + n_targets] = risk
    return product(weight, params.unit), max(risk, 5e-324) if widest(bounds) > 0.0 else 0.0


def stored_gain(values: Array, node: int, children: Span) -> float:
    gain = 0.0
    for child in range(children.first, children.end):
        weight = values[child, NODE_WEIGHT]
        for mean in range(MEAN, values.shape[1] - 1):
            amount = weight * (values[child, mean] - values[node, mean])
            gain += squares.purity(squares.term(amount), weight)
    return gain


SEVERAL = replace(
    SQUARED_ERROR,
    count_amounts=count_amounts,
    bound_targets=bound_targets,
    fill_amounts=fill_amounts,
    target_per_amount=target_per_amount,
    term_columns=term_columns,
    describe=describe,
    stored_gain=stored_gain,
    n_columns=lambda n_targets: AMOUNT + n_targets + 1,
    n_values=lambda n_targets: n_targets + 2,
    answers=lambda values: values[:, MEAN:-1],
    risks=lambda values: np.ascontiguousarray(values[:, -1]),
)
