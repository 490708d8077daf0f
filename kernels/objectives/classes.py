"""Gini impurity, and all that criteria of classes share: a node's values are its class weights."""

import math

import numpy as np

from ..common.maths import power_of_two_above
from ..common.primitives import product
from ..layout import CHI2, WEIGHT, Array, Samples, Search, Span, TreeParams
from . import squares
from .interface import Objective, objective

STEPS = 2.0**40  # terms and purities expect fixed point


def count_amounts(_samples: Samples) -> int:
    return objective.n_amounts


def no_bounds(_search: Search, _samples: Span, _bounds: Array) -> None:
    pass


def no_amounts(_search: Search, _samples: Span, _bounds: Array, _totals: Array) -> None:
    pass


def no_origin(_bounds: Array) -> float:
    return 0.0


def no_scale(_bounds: Array, _weight: float) -> float:
    return 1.0


def weight_end(n_columns: int) -> int:
    return n_columns


def term_columns(n_columns: int) -> tuple[int, int]:
    return WEIGHT, n_columns


def in_user_units(gain: float, weight: float, _per_amount: float) -> float:
    return gain / weight


def describe(
    params: TreeParams, totals: Array, _bounds: Array, values: Array
) -> tuple[float, float]:
    """The risk is the weight of the errors."""
    weight = most = n_present = 0
    for label in range(params.n_classes):
        class_weight = totals[WEIGHT + label]
        values[label] = class_weight * params.unit
        weight += class_weight
        most = max(most, class_weight)
        n_present += class_weight > 0
    most = most if n_present > params.n_targets else weight  # pure, with one class of each target
    return product(float(weight), params.unit), product(float(weight - most), params.unit)


def stored_purity(values: Array, first: int, end: int, scale: float) -> float:
    terms = weight = 0.0
    for label in range(values.shape[1]):
        cell = 0.0
        for node in range(first, end):
            cell += values[node, label] * scale
        terms += objective.term(cell)
        weight += cell
    return objective.purity(terms, max(weight, 1.0))


def stored_gain(values: Array, node: int, children: Span) -> float:
    gain = weight = 0.0
    for label in range(values.shape[1]):
        weight += values[node, label]
    scale = STEPS / power_of_two_above(weight)
    for child in range(children.first, children.end):
        gain += stored_purity(values, child, child + 1, scale)
    gain -= stored_purity(values, children.first, children.end, scale)
    return objective.in_user_units(max(gain, 0.0), scale, 1.0)


def weights(values: Array) -> Array:
    """Added in order, as the kernels add them."""
    return np.cumsum(values, axis=1, dtype=np.float64)[:, -1]


def answers(values: Array) -> Array:
    """NaN in an empty node."""
    with np.errstate(invalid="ignore"):
        return values / weights(values)[:, None]


GINI = Objective(
    n_amounts=0,
    count_amounts=count_amounts,
    bound_targets=no_bounds,
    fill_amounts=no_amounts,
    amount_range=1.0,
    origin=no_origin,
    target_per_amount=no_scale,
    min_target=-math.inf,
    weight_end=weight_end,
    term_columns=term_columns,
    in_user_units=in_user_units,
    test=CHI2,
    describe=describe,
    stored_gain=stored_gain,
    n_columns=lambda n_classes: WEIGHT + n_classes,
    n_values=lambda n_classes: n_classes,
    weights=weights,
    answers=answers,
    predictions=lambda values: values.argmax(axis=1),
    risks=lambda values: values.sum(axis=1) - values.max(axis=1),
    losses=np.not_equal,
    **squares.FIELDS,
)
